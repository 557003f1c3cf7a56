"""A bundle that an earlier version wrote still opens, and its figures still come out."""

from pathlib import Path

import pytest

from bafis.core.progress import Progress
from bafis.core.study.audit_frames import audit_frames
from bafis.core.study.stored_audit import load_audit
from bafis_metrics.bundle import open_bundle
from bafis_metrics.bundle.contents import FORMAT
from bafis_metrics.bundle.verifying import EXTRA, verify_bundle
from bafis_ranking.ratings import rank_votes


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_bundle_of_each_format_verifies(number):
    path = Path(__file__).with_name("bundles") / f"{number}.zip"
    found = verify_bundle(path, rank_votes, Progress())
    assert all(found.stated.values())
    assert (found.error, found.changed_files) == (None, [])
    # A later version may compute more figures.
    assert [one for one in found.listed() if one["problem"] != EXTRA] == []
    with open_bundle(path) as study:
        assert audit_frames(study, load_audit(study)).faces.height == 29
