"""A study in a temporary folder, and the files to import into it."""

import hashlib
import io
import zipfile

from PIL import Image
from sqlalchemy import select

from bafis.core.description import Description
from bafis.core.progress import Progress
from bafis.core.study.schema import prompts, samples
from bafis.core.tables import Naming
from bafis_generator.importing.importer import import_images


def picture(seed, kind="PNG", **options):
    out = io.BytesIO()
    pixels = hashlib.shake_128(str(seed).encode()).digest(8 * 8 * 3)
    Image.frombytes("RGB", (8, 8), pixels).save(out, kind, **options)
    return out.getvalue()


class Messages(Progress):
    def __init__(self):
        self.notes, self.warnings = "", ""

    def note(self, message):
        self.notes += message + "\n"

    def warn(self, message):
        self.warnings += message + "\n"


class Scene:
    def __init__(self, root, study, suite):
        self.root, self.study, self.suite = root, study, suite

    def put(self, name, content=None):
        """By default a picture that no other name gets."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = picture(name) if content is None else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def fill(self, folder, *names):
        for name in names:
            self.put(f"{folder}/{name}")

    def zip(self, name, members):
        with zipfile.ZipFile(self.root / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in members.items():
                archive.writestr(member, content)
        return self.root / name

    def run(self, *names, layout=None, columns=(), values=(), in_use=(), **flags):
        self.told = Messages()
        summary = import_images(
            self.study,
            [self.root / name for name in names],
            suite=self.suite,
            defaults=Description(**flags),
            progress=self.told,
            layout=layout,
            naming=Naming(dict(columns), dict(values)),
            tables_in_use=in_use,
        )
        self.skipped = {one.file: one.reason for one in summary.skipped}
        return summary.added, summary.already_there

    def rows(self, *names):
        columns = [samples.c[name] if name in samples.c else prompts.c[name] for name in names]
        query = select(*columns).select_from(samples.join(prompts)).order_by(samples.c.id)
        with self.study.engine.connect() as connection:
            return [row[0] if len(row) == 1 else tuple(row) for row in connection.execute(query)]

    def described(self):
        return self.rows("model", "occupation", "language", "group")
