from dataclasses import replace

import polars as pl

from bafis.core.questions.files import built_in_questions
from bafis.core.questions.question import Asked
from bafis.core.study.frames import FaceSource
from bafis_faces.judges.kinds import DEFAULT_JUDGE
from bafis_metrics.audit.answer_warnings import answer_warnings


def test_a_known_weakness_is_named_for_that_judge_and_wording_alone():
    images = pl.DataFrame({"sample": [1, 2], "model": "m", "attire": ["suit", "casual"]})
    attire, default = built_in_questions()["attire"], DEFAULT_JUDGE.rpartition("/")[2]

    def said(attribute, judge):
        source = FaceSource(asked=(Asked(attribute, "judge", judge, 1),))
        return " ".join(answer_warnings(source, images))

    assert "suits on women" in said(attire, default)
    assert not said(attire, "another") and not said(replace(attire, question="Dress?"), default)
