import shutil

import numpy as np
import pytest

import bafis
from bafis.core.study import open_study
from bafis_metrics.compare.run import compare_study
from tests.cli.outputs import result
from tests.faces.graphs import magface, write_magface

pytestmark = pytest.mark.slow


def test_copies_count_once_in_face_quality(shared, stand_ins, tmp_path, monkeypatch, no_charts):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    instruments = shutil.copytree(stand_ins, tmp_path / "instruments")
    write_magface(instruments, magface(np.full((3, 112, 112, 4), 1e-3)))
    for model, numbers in {"plain": (0, 1), "copying": (0, 0, 0, 1)}.items():
        (folder := tmp_path / "images" / model).mkdir(parents=True)
        rows = ["file,model"]
        for place, number in enumerate(numbers):
            shutil.copy(shared / "portraits" / f"{number:03}.jpg", folder / f"{place}.jpg")
            rows.append(f"{place}.jpg,{model}")
        (folder / "metadata.csv").write_text("\n".join(rows))
    audit = bafis.audit(
        sorted((tmp_path / "images").iterdir()),
        study=tmp_path / "study",
        instruments=instruments,
        measure="quality",
        quality_encoder="dinov2",
    )
    assert audit["images"]["read"] == 6
    plain, copying = (result(audit, "face_quality", model=model) for model in ("plain", "copying"))
    assert (copying["n"], copying["estimate"]) == (2, pytest.approx(plain["estimate"]))
    gap = result(audit, "model_difference", "face_quality", "plain", model="copying")
    assert (gap["n"], gap["estimate"]) == (2, pytest.approx(0))
    with open_study(tmp_path / "study") as study:
        compared = compare_study(study, "plain", "copying", {}, generalise=False).comparison.changes
    assert [c.estimate for c in compared if c.measure == "face_quality"] == [pytest.approx(0)]
