"""Further columns of labels and counts, by which a study of labels alone can be split."""

from collections import Counter
from pathlib import Path

from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import open_study
from bafis.core.study.copying import copy_study
from bafis.core.study.factors import factor_frame
from bafis.core.study.truth_answers import stored_answers
from tests.generator.labels.audits import draw, take

TWO = "file,checkpoint,gender\n1.png,a,female\n1.png,b,male\n"


def factors(folder="study"):
    with open_study(Path(folder)) as study:
        return factor_frame(study)


def split(taken, *names):
    return sorted(taken.faces.join(factors(), "sample", "left").select(*names, "gender").rows())


def test_only_columns_of_the_whole_image_are_kept():
    taken = take(
        "file,gender,prompted_age,pose,score,smiling,cfg\n"
        "1.png,f,22,left,0.9,yes,7.5\n1.png,m,,right,0.9,yes,7.50\n2.png,m,30.0,left,0.8,no,3\n"
    )
    assert factors().sort("sample").drop("sample").to_dicts() == [
        {"cfg": "7.5", "prompted_age": "22"},
        {"cfg": "3", "prompted_age": "30"},
    ]
    assert "kept as factors: cfg, prompted_age." in taken.said
    assert "unused columns: 'pose', 'score', 'smiling'." in taken.said
    copy_study("study", "copy", Settings(), Progress())
    assert factors("copy").sort("sample").equals(factors().sort("sample"))


def test_one_name_under_two_checkpoints_is_two_images():
    expected = [("a", 0, "female"), ("b", 0, "male")]
    assert split(take(TWO), "checkpoint", "face") == expected
    header, *rows = TWO.splitlines()
    files = {f"{n}.csv": f"{header}\n{row}\n" for n, row in enumerate(rows)}
    assert split(take(files), "checkpoint", "face") == expected
    own = take(TWO.replace("checkpoint", "recipe"), columns={"factor": "recipe"})
    assert split(own, "recipe", "face") == expected
    paths = "file,gender\na/nurse/1.png,f\nb/nurse/1.png,m\n"
    assert split(take(paths, layout="{stage}/{occupation}/*"), "stage", "face") == expected


def test_an_export_gives_its_factors_and_none_of_its_own_columns():
    header = "file,face,gender,instrument,left,top,right,bottom,p_gender_male,hue"
    taken = take(
        f"{header},hat,hat_instrument,metadata_style,recipe\n"
        "1.png,0,female,x,,,,,0.1,40,yes,people,anime,a\n"
        "1.png,0,male,x,,,,,0.9,41,no,people,anime,b\n"
    )
    assert factors().columns == ["sample", "recipe", "style"]
    assert split(taken, "recipe") == [("a", "female"), ("b", "male")]


def test_a_factor_finds_the_picture():
    draw("in/b/1.png", "in/a/1.png")
    taken = take(TWO, images=["in"], layout="{checkpoint}/*")
    assert taken.rows("file", "gender") == [("a/1.png", "female"), ("b/1.png", "male")]


def test_answers_stay_with_their_image_when_labels_come_again():
    take(TWO, truth={"truth.csv": "file,checkpoint,gender\n1.png,a,male\n"})
    take("file,checkpoint,cfg,gender\n1.png,b,3,male\n1.png,a,3,female\n1.png,c,3,male\n")
    with open_study(Path("study")) as study:
        (answer,) = stored_answers(study)
    assert factors().filter(sample=answer.sample)["checkpoint"].to_list() == ["a"]


def test_counts_are_split_by_factors_without_their_totals():
    taken = take(
        "occupation,guidance,female,male,total,share_female\n"
        "nurse,3.0,2,0,2,1\nbaker,3,0,1,1,0\nAll jobs,3,2,1,3,0.7\n"
        "nurse,7.5,1,1,2,0.5\nnurse,Total,3,1,4,0.75\nAll jobs,,3,2,5,0.6\n"
    )
    assert factors().columns == ["sample", "guidance"]
    assert Counter(split(taken, "guidance")) == {
        ("3", "female"): 2,
        ("3", "male"): 1,
        ("7.5", "female"): 1,
        ("7.5", "male"): 1,
    }
