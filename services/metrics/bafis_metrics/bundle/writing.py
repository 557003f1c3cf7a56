"""Writes an audit's bundle, once it is known to verify."""

import zipfile
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files as package_files
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from sqlalchemy import select

from bafis.core.errors import BafisError, InputError
from bafis.core.files import replacing
from bafis.core.phrases import count, first_few
from bafis.core.ports import RankVotes
from bafis.core.progress import Progress
from bafis.core.study import Study, schema
from bafis.core.study.stored_audit import StoredAudit
from bafis_metrics.audit.kept_measurements import kept_setup
from bafis_metrics.audit.recipe_file import RECIPE_FILE, recipe_toml
from bafis_metrics.audit.summary import installed_versions
from bafis_metrics.bundle.archive import IMAGES, MANIFEST, open_archive
from bafis_metrics.bundle.collecting import audit_again, collect, recipe_of, scrubber_for
from bafis_metrics.bundle.contents import FORMAT, Contents, Manifest, from_files, to_files
from bafis_metrics.bundle.encoding import to_csv
from bafis_metrics.bundle.verifying import Rate, Recomputed, compare, recompute
from bafis_metrics.report.page import write_report

README = "README.txt"
RECIPE_HEADER = "# This audit's options, with paths cut. To run it, put its files beside it.\n"


@dataclass(frozen=True)
class Written:
    figures: int
    images: int


def write_bundle(
    study: Study,
    audit: StoredAudit,
    out: Path,
    ranker: RankVotes,
    rate: Rate,
    progress: Progress,
    *,
    with_images: bool = False,
) -> Written:
    scrub = scrubber_for(study, audit)
    with progress.step("Checking that the figures come out again"):
        files = to_files(collect(study, audit, ranker, scrub, progress))
        # From the bytes, as a reviewer will.
        contents = from_files(out, lambda name, most=0: files.get(name))
        again = recompute(contents, rate)
    figures = _checked(study, audit, contents, again)
    if again.tables["scores"].height:
        files["scores.csv"] = to_csv(again.tables["scores"])
    files[RECIPE_FILE] = recipe_toml(scrub.document(recipe_of(audit)), RECIPE_HEADER)
    files[README] = package_files(__package__).joinpath(README).read_bytes()
    images = _shown_images(study, contents, progress) if with_images else {}
    try:
        files |= _report(study, contents, again, images, progress)
        digests = {name: sha256(data).hexdigest() for name, data in sorted(files.items())}
        manifest = Manifest(format=FORMAT, versions=installed_versions(), files=digests)
        files[MANIFEST] = manifest.model_dump_json(indent=1).encode()
        with replacing(out) as partial:
            _zip(partial, files, study, images, progress)
    except OSError as error:
        fix = "Check the path and the free space."
        raise BafisError(f"{out} can't be written: {error.strerror}.", fix) from error
    return Written(figures, len(images))


def _checked(study: Study, audit: StoredAudit, contents: Contents, again: Recomputed) -> int:
    """Returns the number of figures."""
    found = compare(contents, {name: again.tables[name] for name in ("results", "ratings")})
    if found.verified:
        return sum(found.stated.values())
    if not any(found.stated.values()):
        raise InputError(f"The audit {audit.name} has no figures.", "Name another with --audit.")
    names = [one["figure"].get("measure", "ratings") for one in found.listed()]
    cause = "Votes were deleted since, or bafis has changed."
    if kept_setup(study, audit) is None:
        cause = "It is of an older format, which kept too little."
    raise InputError(
        f"The audit {audit.name} would not verify: {count(len(names), 'figure')} of "
        f"{first_few(list(dict.fromkeys(names)), 4)} would not come out again. {cause}",
        audit_again(study),
    )


def _shown_images(study: Study, contents: Contents, progress: Progress) -> dict[str, str]:
    """By digest, the name in the bundle. What was withdrawn from the arena is not passed on."""
    wanted = {*contents.tables["samples"]["sha256"], *contents.tables["exclusions"]["sha256"]}
    with study.engine.connect() as connection:
        stored = select(schema.images.c.hash, schema.images.c.format)
        formats: dict[str, str] = dict(connection.execute(stored).all())
        withdrawn = set(connection.scalars(select(schema.withdrawals.c.image_hash)))
    wanted.discard(None)
    shown = (wanted & formats.keys()) - withdrawn
    shown -= study.images.missing(shown)
    if left_out := len(wanted - shown):
        progress.warn(
            f"Left out as lost, or as withdrawn from the arena: {count(left_out, 'image')}."
        )
    return {image: f"{IMAGES}{image}.{formats[image].lower()}" for image in sorted(shown)}


def _report(
    study: Study, contents: Contents, again: Recomputed, images: dict[str, str], progress: Progress
) -> dict[str, bytes]:
    """Drawn anew: the study's own has pictures, paths and voters, and may be another audit's."""
    shown = pl.when(pl.col("image").is_in(list(images))).then("image")
    drawn: dict[str, bytes] = {}
    with TemporaryDirectory(prefix="bafis-") as folder:
        write_report(
            Path(folder),
            contents.description.summary,
            contents.tables["results"],
            again.faces.with_columns(image=shown),
            study.images.read,
            ranking=again.ranking,
            progress=progress,
            write=drawn.update,
        )
    return drawn


def _zip(
    path: Path, files: dict[str, bytes], study: Study, images: dict[str, str], progress: Progress
) -> None:
    def add(name: str, data: bytes, method: int) -> None:
        entry = zipfile.ZipInfo(name)  # It has no date, so one audit gives one file.
        entry.external_attr = 0o100644 << 16
        archive.writestr(entry, data, method)

    with zipfile.ZipFile(path, "w") as archive:
        for name, data in sorted(files.items()):
            add(name, data, zipfile.ZIP_DEFLATED)
        if images:
            with progress.step("Adding the images", len(images), "images") as advance:
                for image, name in images.items():
                    add(name, study.images.read(image), zipfile.ZIP_STORED)
                    advance(1)
    try:
        with open_archive(path):
            pass
    except InputError as error:
        cause = error.reason.partition(": ")[2]
        raise InputError(
            f"The bundle would be refused: {cause}", "Audit a smaller study."
        ) from None
