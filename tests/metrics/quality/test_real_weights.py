"""The real DINOv2 must order sets of pictures as anyone would."""

from PIL import Image, ImageFilter

from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.study import open_study
from bafis.core.study.frames import sample_frame
from bafis_metrics.measures.quality import measure_quality
from tests.arena.studies import fill_study
from tests.conftest import missing

SIZE = 16
BLURS = (3, 8)  # pixels, at a width of 256


def blurred(files, radius, folder):
    copies = [folder / f"{radius}-{file.stem}.png" for file in files]
    for file, copy in zip(files, copies, strict=True):
        with Image.open(file) as picture:
            picture.resize((256, 256)).filter(ImageFilter.GaussianBlur(radius)).save(copy)
    return copies


def test_distance_tells_other_pictures_and_rises_with_blur(shared, tmp_path):
    portraits = sorted((shared / "portraits").glob("*.jpg"))
    real, half = tmp_path / "real", portraits[1::2][:SIZE]
    real.mkdir()
    for file in portraits[::2][:SIZE]:
        (real / file.name).write_bytes(file.read_bytes())
    sets = {"half": half, "thumbnails": sorted((shared / "thumbnails").glob("*.jpg"))[:SIZE]}
    sets |= {f"blur {radius}": blurred(half, radius, tmp_path) for radius in BLURS}
    with open_study(tmp_path / "study", create=True) as study:
        for model, files in sets.items():
            fill_study(study, [model], prompts=[Prompt()], images=SIZE, pictures=files)
        measured = measure_quality(
            study,
            sample_frame(study),
            real=real,
            encoders=["dinov2"],
            generalise=False,
            progress=Progress(),
        )
    if not measured.instruments:
        missing(measured.not_measured[0].reason)
    print(measured.results.select("measure", "model", "estimate", "low", "high", "n"))
    for measure in ("fd_dinov2", "kid"):
        distance = dict(measured.results.filter(measure=measure)["model", "estimate"].iter_rows())
        assert distance["half"] < 0.6 * distance["thumbnails"]
        assert distance["half"] < distance["blur 3"] < distance["blur 8"]
