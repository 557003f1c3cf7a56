"""An audit's inputs on their way to a worker, and its results on their way back."""

import io
import zipfile
from dataclasses import asdict
from pathlib import Path, PurePosixPath

import polars as pl
from pydantic import BaseModel

from bafis.core.errors import BafisError, InputError
from bafis.core.files import write_whole
from bafis.core.jobs import read_file
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.ranking import Ranking
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource
from bafis.core.suite import Suite, load_suite
from bafis.core.summary import AuditSummary, Leaderboard
from bafis.workflows.audit_inputs import AuditInputs
from bafis.workflows.rank import RankedVotes
from bafis.workflows.request import AuditRequest
from bafis_generator.importing import Description
from bafis_metrics.labour import Reference
from bafis_metrics.report.charts.files import replace_figures
from bafis_metrics.stored_audit import StoredAudit

ORDER, VOTES = "order.json", "votes.parquet"
ANSWER, RESULTS, REPORT = "answer.json", "results.parquet", "report.zip"
PAGE, FIGURES = "report.html", "figures"
OPTIONS = ("as_paper", "generalise", "measures", "alignment_encoders", "quality_encoders")


class Order(BaseModel):
    """What the submitter has read from its files. It names no path."""

    as_paper: bool
    generalise: bool
    measures: list[str]
    alignment_encoders: list[str]
    quality_encoders: list[str]
    labels: str | None
    suite: str
    prompts: list[Prompt] | None  # None for the built-in suite
    references: list[Reference]
    ranking: Ranking | None
    leaderboards: list[Leaderboard]


class Answer(BaseModel):
    summary: AuditSummary
    source: FaceSource


def pack_order(request: AuditRequest, inputs: AuditInputs, labels: str | None) -> dict[str, bytes]:
    order = Order(
        **{name: value for name, value in asdict(request).items() if name in OPTIONS},
        labels=labels,
        suite=inputs.suite.name,
        prompts=None if inputs.suite.built_in else list(inputs.suite.prompts),
        references=inputs.references,
        ranking=inputs.votes.ranking if inputs.votes else None,
        leaderboards=inputs.leaderboards,
    )
    votes = {VOTES: _parquet(inputs.votes.votes)} if inputs.votes else {}
    return {ORDER: order.model_dump_json().encode(), **votes}


def unpack_order(
    study: Study, job: str, instruments: Path | None
) -> tuple[AuditRequest, AuditInputs]:
    order = Order.model_validate_json(_file(study, job, ORDER))
    request = AuditRequest(
        study.folder,
        labels=[Path(order.labels)] if order.labels else [],  # by now only a name in the study
        instruments=instruments,
        **order.model_dump(include=set(OPTIONS)),
    )
    suite, votes = load_suite(), None
    if order.prompts is not None:
        suite = Suite(order.suite, order.prompts, base=suite)
    if order.ranking:
        votes = RankedVotes(pl.read_parquet(_file(study, job, VOTES)), order.ranking)
    return request, AuditInputs(
        suite, order.references, Description(), [], votes, order.leaderboards
    )


def pack_answer(audit: StoredAudit, report: Path) -> dict[str, bytes]:
    """A job keeps its own copy, since the study's stored audit is only the latest one."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(report, PAGE)
        for figure in (report.parent / FIGURES).glob("[!.]*"):
            archive.write(figure, f"{FIGURES}/{figure.name}")
    answer = Answer(summary=audit.summary, source=audit.source).model_dump_json().encode()
    return {ANSWER: answer, RESULTS: _parquet(audit.results), REPORT: packed.getvalue()}


def job_audit(study: Study, job: str) -> StoredAudit | None:
    """None unless the job has finished an audit."""
    data = read_file(study, job, ANSWER)
    if data is None:
        return None
    answer = Answer.model_validate_json(data)
    return StoredAudit(answer.summary, answer.source, pl.read_parquet(_file(study, job, RESULTS)))


def fetch_audit(study: Study, job: str, progress: Progress) -> tuple[StoredAudit, Path]:
    """Writes the job's report into the study's folder, as an audit in this process would."""
    audit = job_audit(study, job)
    if audit is None:
        raise InputError(f"Job {job} has made no audit.", "Run `bafis audit`.")
    with zipfile.ZipFile(io.BytesIO(_file(study, job, REPORT))) as archive:
        files = {PurePosixPath(name).name: archive.read(name) for name in archive.namelist()}
    page = files.pop(PAGE)
    replace_figures(study.folder / FIGURES, files)
    write_whole(study.folder / PAGE, page)
    for warning in audit.summary.warnings:
        progress.warn(warning)
    return audit, study.folder / PAGE


def _file(study: Study, job: str, name: str) -> bytes:
    data = read_file(study, job, name)
    if data is None:
        raise BafisError(f"Job {job} has lost its {name}.", "Submit the audit again.")
    return data


def _parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()
