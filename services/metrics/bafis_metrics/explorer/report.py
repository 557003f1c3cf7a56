"""The report as the explorer serves it: the stored page, with an address for each figure."""

from contextlib import suppress
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from bafis.core.counting import counted_faces
from bafis.core.study import Study
from bafis.core.study.audit_frames import audit_frames
from bafis.core.study.stored_audit import StoredAudit, audit_file
from bafis_metrics.audit.job_files import INPUTS, JobInputs
from bafis_metrics.history.listing import read_history
from bafis_metrics.report.page import REPORT_PAGE, report_mark, write_report

# No user's text can look like this, since the page escapes it.
UNLINKED = b'<a data-query="'


def served_report(study: Study, audit: StoredAudit) -> bytes:
    """It brings its own content security policy. Keep it: drawing one anew takes seconds."""
    address = escape(f"./?{urlencode({'audit': audit.name})}&")
    page = _stored(study, audit) or _drawn(study, audit)
    return page.replace(UNLINKED, f'<a href="{address}'.encode())


def _stored(study: Study, audit: StoredAudit) -> bytes | None:
    with suppress(OSError):
        page = (study.folder / REPORT_PAGE).read_bytes()
        if report_mark(audit.summary, audit.results).encode() in page:
            return page
    return None


def _drawn(study: Study, audit: StoredAudit) -> bytes:
    """Of ratings, it has only those of a vote file that the audit kept."""
    faces = counted_faces(audit_frames(study, audit).faces, as_paper=audit.summary.as_paper)
    inputs = audit_file(study, audit, INPUTS)
    history = read_history(study)
    names = [entry.name for entry in history]
    drawn: dict[str, bytes] = {}
    with TemporaryDirectory(prefix="bafis-") as folder:
        write_report(
            Path(folder),
            audit.summary,
            audit.results,
            faces,
            study.images.read,
            ranking=JobInputs.model_validate_json(inputs).ranking if inputs else None,
            history=history[: names.index(audit.name) + 1] if audit.name in names else (),
            write=drawn.update,
        )
    return drawn[REPORT_PAGE]
