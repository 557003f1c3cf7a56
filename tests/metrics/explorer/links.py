"""A check that any audit's linked figures lead to as many images as they counted."""

from pathlib import Path
from urllib.parse import parse_qsl

from bafis.core.study.reading import read_study
from bafis.core.study.stored_audit import load_audit
from bafis_metrics.explorer.counted import read_counted
from bafis_metrics.report.links import query_of


def follow_links(counted, results):
    """The samples of each linked row, which are as many as its `n`."""
    found, rows = {}, []
    for row in results.sort("measure", "attribute", "reference", "value").iter_rows(named=True):
        if query := query_of(row):
            if query not in found:
                found[query] = counted.samples(dict(parse_qsl(query)))
            assert found[query].n_unique() == row["n"], query
            rows.append((row, found[query]))
    return rows


def linked_measures(folder):
    """Follows the links of a study's latest audit."""
    with read_study(Path(folder)) as study:
        audit = load_audit(study)
        rows = follow_links(read_counted(study, audit), audit.results)
    return {row["measure"] for row, _ in rows}
