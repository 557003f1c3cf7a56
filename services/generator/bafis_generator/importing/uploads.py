"""Imports images that came over the network. Their names are never read as paths."""

from collections.abc import Sequence
from functools import cache, partial

from sqlalchemy import select

from bafis.core.description import NOTHING, UNNAMED_MODEL, Facts, normalised
from bafis.core.errors import InputError
from bafis.core.ports import SEND_IMAGES, ImportSummary, Upload
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.registry import digest_of
from bafis.core.study.schema import files
from bafis.core.suite import Suite
from bafis_generator.importing.entries import UPLOADED, Entry, Source, natural_order
from bafis_generator.importing.evidence import DescribedSource, Evidence
from bafis_generator.importing.importer import NoImagesError, import_described
from bafis_generator.importing.metadata import Metadata

LABEL = "the call"


def import_uploads(
    study: Study, uploads: Sequence[Upload], *, suite: Suite, progress: Progress
) -> tuple[ImportSummary, list[int | None]]:
    """Also returns the sample that each upload is, or None for one that was skipped."""
    place = UPLOADED + digest_of([[one.name, one.digest, *one.facts] for one in uploads])
    entries = [
        Entry(f"{place}/{index}", one.name, one.size, one.digest, one.read)
        for index, one in enumerate(uploads)
    ]
    evidence = cache(partial(_evidence, suite))
    stated = [(entry, evidence(one.facts)) for entry, one in zip(entries, uploads, strict=True)]
    stated.sort(key=lambda pair: natural_order(pair[0]))
    source = Source(LABEL, place, (LABEL,), entries, whole=False)
    try:
        summary = import_described(
            study, [DescribedSource(source, Metadata(), stated)], suite, NOTHING, progress
        )
    except NoImagesError as error:
        raise InputError(error.reason, SEND_IMAGES) from error
    query = select(files.c.location, files.c.sample_id).filter_by(source=place)
    with study.engine.connect() as connection:
        samples = {row.location: row.sample_id for row in connection.execute(query)}
    return summary, [samples.get(entry.location) for entry in entries]


def _evidence(suite: Suite, cells: Facts) -> Evidence:
    facts = normalised(suite, cells)
    facts = facts._replace(model=facts.model or UNNAMED_MODEL)
    return Evidence(facts, NOTHING, facts, NOTHING, LABEL)
