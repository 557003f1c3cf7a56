"""Compare and Check: the commands' functions, with their documents as messages."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from google.protobuf.json_format import ParseDict

from bafis.core.errors import InputError, UnavailableError
from bafis.core.study import Study
from bafis.core.summary import InstrumentUsed
from bafis.rpc.instruments import instrument_message
from bafis.rpc.v1 import metrics_pb2 as pb
from bafis.rpc.wording import for_clients
from bafis_metrics.bundle.archive import open_archive
from bafis_metrics.check.rules import MAX_FILE_BYTES, Rule, parse_rules
from bafis_metrics.check.run import Baseline, Check
from bafis_metrics.compare.run import Compared, compare_study
from bafis_metrics.server import limits
from bafis_metrics.server.audits import Kept, KeptAudits
from bafis_metrics.server.measuring import BUNDLE, scratch_folder
from bafis_metrics.server.results import gap_message, in_parts

MOST_RULES = 200
MOST_FACTORS = 100
BUNDLE_MEBIBYTES = 512
UNPACKED_GIBIBYTES = 1
NO_IMAGES = "Send a bundle without images."


def compare_audit(
    study: Study, audits: KeptAudits, request: pb.CompareRequest
) -> tuple[Kept, Compared]:
    (a, b), where = _sides(request), _where(request)
    while True:
        kept = audits.find(request.audit, request.job_id)
        name = kept.name if request.audit or request.job_id else None
        compared = compare_study(study, a, b, {}, where, generalise=request.generalise, audit=name)
        if name or audits.latest() == kept:  # else another audit has come meanwhile
            return kept, compared


def _where(request: pb.CompareRequest) -> dict[str, list[str]]:
    limits.refuse_over(len(request.where), MOST_FACTORS, "entries in `where`")
    values = sum(len(one.values) for one in request.where)
    limits.refuse_over(values, limits.MOST_FILTER_ENTRIES, "values in `where`")
    where: dict[str, list[str]] = {}
    for one in request.where:
        if not (one.factor and one.values):
            raise InputError("An entry of `where` lacks its factor or its values.", "Give both.")
        named = where.setdefault(limits.plain(one.factor, "A factor in `where`"), [])
        named += [limits.short(value, "A value in `where`") for value in one.values]
    return where


def _sides(request: pb.CompareRequest) -> tuple[str, str]:
    if not (request.a and request.b):
        raise InputError("The request lacks `a` or `b`.", "Give two models, or FACTOR=VALUE twice.")
    return limits.short(request.a, "`a`"), limits.short(request.b, "`b`")


def comparison_parts(compared: Compared) -> Iterator[pb.Comparison]:
    document = compared.document()
    occupations, differences = document.pop("occupations"), document.pop("differences")
    filters = [{"factor": f, "values": values} for f, values in document["filters"].items()]
    summary = document | {
        "filters": filters,
        "occupations_tested": occupations["tested"],
        "occupations_different": occupations["different"],
    }
    yield pb.Comparison(
        summary=ParseDict(summary, pb.ComparisonSummary(), ignore_unknown_fields=True),
        not_measured=map(gap_message, compared.not_measured),
        warnings=map(for_clients, document["warnings"]),
    )
    for part in in_parts(map(_difference, differences)):
        yield pb.Comparison(differences=part)
    for moved in in_parts(pb.OccupationMove(**row) for row in occupations["moved"]):
        yield pb.Comparison(moved=moved)


def _difference(row: Mapping[str, Any]) -> pb.Difference:
    direction = f"DIRECTION_{(row['direction'] or 'unspecified').upper()}"
    return ParseDict({**row, "direction": direction}, pb.Difference(), ignore_unknown_fields=True)


def rules_in(options: pb.CheckOptions) -> list[Rule]:
    limits.refuse_over(len(options.rules.encode()), MAX_FILE_BYTES, "bytes in options.rules")
    try:
        rules = parse_rules(options.rules)
    except InputError as error:
        reason = error.reason.replace("The text of the rules", "options.rules", 1)
        reason = reason.replace("The rules are not valid", "options.rules is not valid", 1)
        raise InputError(reason, error.fix) from error
    limits.refuse_over(len(rules), MOST_RULES, "rules in options.rules")
    return rules


def models_in(options: pb.CheckOptions) -> list[str]:
    limits.refuse_over(len(options.models), limits.MOST_MODELS, "models in options.models")
    return [limits.short(model, "One of options.models") for model in options.models]


@contextmanager
def spooled_bundle(requests: Iterable[pb.CheckRequest]) -> Iterator[Path | None]:
    """None if the call has no bundle. An error about it names the field, and not the file."""
    with scratch_folder() as folder:
        path, size = folder / BUNDLE, 0
        try:
            with path.open("wb") as file:
                for request in requests:
                    size += len(request.baseline_bundle)
                    limits.refuse_over(
                        size / 2**20, BUNDLE_MEBIBYTES, f"MiB in {BUNDLE}", NO_IMAGES
                    )
                    file.write(request.baseline_bundle)
        except OSError as error:
            reason = f"The server can't hold {BUNDLE}: {error.strerror}."
            raise UnavailableError(reason, "Try again later.") from error
        try:
            if size:
                _refuse_unpacking_large(path)
            yield path if size else None
        except InputError as error:
            said = (text.replace(str(path), BUNDLE) for text in (error.reason, error.fix))
            raise InputError(*said) from error


def _refuse_unpacking_large(bundle: Path) -> None:
    """A server shares its memory, so it takes less than the command does."""
    with open_archive(bundle) as archive:
        size = sum(entry.file_size for entry in archive.entries.values())
    limits.refuse_over(size / 2**30, UNPACKED_GIBIBYTES, f"GiB in the unpacked {BUNDLE}", NO_IMAGES)


def baseline_in(
    options: pb.CheckOptions, audits: KeptAudits, bundle: Path | None
) -> Baseline | None:
    given = options.baseline
    model = limits.short(given.model, "options.baseline.model") or None
    if not (given.audit or given.job_id):
        return Baseline(model, bundle) if model or bundle else None
    if bundle:
        fix = f"Leave out options.baseline.audit and options.baseline.job_id, or {BUNDLE}."
        raise InputError("The baseline is both a kept audit and a bundle.", fix)
    return Baseline(model, audit=audits.find(given.audit, given.job_id, "options.baseline.").name)


def check_parts(check: Check) -> Iterator[pb.CheckResult]:
    document = check.document()
    yield pb.CheckResult(
        summary=pb.CheckSummary(
            verdict=_verdict(document),
            headline=check.checked.headline,
            models=document["models"],
            outdated=document["outdated"],
            copies=document["copies"],
            simulated=document["simulated"],
            baselines=(
                ParseDict(one, pb.BaselineUsed(), ignore_unknown_fields=True)
                for one in document["baselines"]
            ),
        ),
        instruments=(instrument_message(InstrumentUsed(**u)) for u in document["instruments"]),
    )
    for warnings in in_parts(map(for_clients, document["warnings"])):
        yield pb.CheckResult(warnings=warnings)
    numbered = list(enumerate(document["rules"], 1))
    for rules in in_parts(_rule(number, rule) for number, rule in numbered):
        yield pb.CheckResult(rules=rules)
    for figures in in_parts(_figure(n, row) for n, rule in numbered for row in rule["figures"]):
        yield pb.CheckResult(figures=figures)


def _rule(number: int, rule: Mapping[str, Any]) -> pb.RuleResult:
    return pb.RuleResult(
        number=number,
        name=rule["rule"].get("name"),
        measure=rule["rule"]["measure"],
        verdict=_verdict(rule),
        missing=map(for_clients, rule["missing"]),
        warnings=map(for_clients, rule["warnings"]),
    )


def _figure(rule: int, row: Mapping[str, Any]) -> pb.CheckedFigure:
    fields = {**row, "rule": rule, "result": row, "verdict": _verdict(row)}
    fields["change"] = row if "worse_by" in row else None
    return ParseDict(fields, pb.CheckedFigure(), ignore_unknown_fields=True)


def _verdict(judged: Mapping[str, Any]) -> "pb.Verdict.ValueType":
    return pb.Verdict.Value(f"VERDICT_{judged['verdict'].upper()}")
