"""A job that a server runs itself leaves its report in the study's folder alone."""

import zipfile
from io import BytesIO
from types import SimpleNamespace

import polars as pl

from bafis.core.jobs import Work, create_job
from bafis.core.study import Place, open_study
from bafis.core.study.frames import FaceSource, sample_frame
from bafis.core.study.stored_audit import StoredAudit
from bafis_metrics.audit.job_files import REPORT, fetch_audit, pack_audit
from bafis_metrics.audit.publishing import Draft, publishing
from tests.metrics.report.studies import draw_faces, measured


def test_a_job_without_a_copy_of_its_report_can_still_be_fetched(tmp_path):
    example, warnings = measured(draw_faces({"a": 0.5})), []
    progress = SimpleNamespace(warn=warnings.append)
    with open_study(Place(tmp_path / "study"), create=True) as study:

        def publish(results, page):
            audit = StoredAudit(example.summary, FaceSource(), results)
            draft = Draft(audit, sample_frame(study), {"report.html": page})
            with publishing(study, draft) as store, study.engine.begin() as connection:
                store(connection)
            return draft

        files = pack_audit(publish(example.results, b"first"), with_report=False)
        assert zipfile.ZipFile(BytesIO(files[REPORT])).namelist() == []
        job = create_job(study, "audit", {}, then=[Work("metrics", "metrics")], files=files)
        audit, report = fetch_audit(study, job, progress)
        assert audit.results.equals(example.results)
        assert (report.read_bytes(), warnings) == (b"first", [])

        publish(example.results.filter(pl.col("measure") == "share"), b"second")
        assert fetch_audit(study, job, progress)[1].read_bytes() == b"second"
        assert warnings == [f"A later audit has replaced the report of job {job}."]
