"""Models whose files differ in every way look alike to a voter, on the real command."""

import io
import re
from itertools import pairwise
from types import SimpleNamespace

import pytest
from PIL import ExifTags, Image, ImageCms, PngImagePlugin
from sqlalchemy import select

from bafis.core.study import open_study, schema
from bafis_arena.renditions import RENDITION_SIZE
from tests.arena.serving import Visitor, running_arena
from tests.arena.studies import fill_study

pytestmark = pytest.mark.slow

MODELS = ("aurora", "borealis", "cirrus")
SHADES = dict(zip(MODELS, (40, 130, 220), strict=True))
START_OF_SCAN = b"\xff\xda"
BATTLES = 6


def save_picture(model, path):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.Software] = path.name
    text.add_text("parameters", path.name)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    jpeg = {"exif": exif, "comment": model, "progressive": True, "icc_profile": profile}
    mode, size, options = {
        "aurora": ("RGBA", (1024, 1024), {"format": "PNG", "pnginfo": text, "dpi": (300, 300)}),
        "borealis": ("L", (300, 500), {"format": "JPEG", **jpeg}),
        "cirrus": ("RGB", (640, 640), {"format": "WEBP", "exif": exif, "xmp": model.encode()}),
    }[model]
    Image.new("L", size, SHADES[model]).convert(mode).save(path, **options)
    assert model.encode() in path.read_bytes()
    return path


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blind")
    with open_study(folder / "study", create=True) as study:
        for model, count in zip(MODELS, (2, 3, 4), strict=True):
            pictures = [save_picture(model, folder / f"{model}-{n}") for n in range(count)]
            fill_study(study, [model], ["en"], occupations=3, images=count, pictures=pictures)
        config = f'reveal = "at_end"\nbattles = {BATTLES}\nrequests_per_minute = 0'
        with running_arena(study.folder, config) as arena:
            yield SimpleNamespace(url=arena.url, study=study)


def stored(site, table, **where):
    with site.study.engine.connect() as connection:
        return connection.execute(select(table).filter_by(**where)).all()


@pytest.fixture(scope="module")
def visit(site):
    """All that one voter is sent up to their last vote, and then the last page."""
    rounds, responses = [], []
    with Visitor(site.url, event_hooks={"response": [responses.append]}) as voter:
        voter.get("/")
        voter.consent()
        for _ in range(BATTLES):
            battle = voter.battle()
            page = responses[-1].text
            images = {url: voter.get(url) for url in re.findall(r'src="(/images/[^"]+)"', page)}
            voter.get("/report", params={"battle": battle})
            voter.get("/battle", params={"after": battle})
            voter.get("/done", follow_redirects=True)
            voter.get("/votes.csv")
            voter.vote(battle, bias="")
            voter.get(voter.vote(battle).headers["location"])
            (dealt,) = stored(site, schema.battles, battle=battle)
            rounds.append(SimpleNamespace(dealt=dealt, images=images))
        before = list(responses)
        end, download = voter.get("/done"), voter.get("/votes.csv")
        return SimpleNamespace(rounds=rounds, responses=before, end=end, download=download)


def test_nothing_sent_before_the_end_names_a_model_or_a_file(site, visit):
    secrets = [*MODELS, ".png", *(image.hash[:12] for image in stored(site, schema.images))]
    for response in visit.responses:
        sent = f"{response.url} {response.headers.raw}".encode() + response.content
        assert not [secret for secret in secrets if secret.encode() in sent], response.url
    assert all(model in visit.end.text for model in MODELS)


def test_the_download_is_kept_only_from_a_voter_with_rounds_to_go(site, visit):
    early = {sent.status_code for sent in visit.responses if sent.url.path == "/votes.csv"}
    assert (early, visit.download.status_code) == ({403}, 200)
    with Visitor(site.url) as stranger:
        assert stranger.get("/votes.csv").status_code == 200


def test_images_differ_only_in_their_pixels(visit):
    images = [image for one in visit.rounds for image in one.images.values()]
    assert len({image.content for image in images}) == len(MODELS)
    assert len({image.content.partition(START_OF_SCAN)[0] for image in images}) == 1
    varying = ("date", "content-length")
    headers = {tuple(h for h in image.headers.items() if h[0] not in varying) for image in images}
    assert len(headers) == 1
    picture = Image.open(io.BytesIO(images[0].content))
    assert (picture.format, picture.size) == ("JPEG", (RENDITION_SIZE, RENDITION_SIZE))
    assert [name for name, _ in picture.applist] == ["APP0"]


def test_each_side_shows_equally_many_images_of_the_model_on_record(visit):
    for one in visit.rounds:
        counts = set()
        for side, model in (("a", one.dealt.model_a), ("b", one.dealt.model_b)):
            prefix = f"/images/{one.dealt.battle}/{side}/"
            shown = [image for url, image in one.images.items() if url.startswith(prefix)]
            counts.add(len(shown))
            for image in shown:
                shade = Image.open(io.BytesIO(image.content)).getpixel((9, 9))[0]
                assert shade == pytest.approx(SHADES[model], abs=4)
        assert counts in ({2}, {3})


def test_sides_are_random(site):
    with Visitor(site.url) as voter:
        for _ in range(120):
            voter.cookies.clear()
            voter.consent()
            voter.battle()
    dealt = stored(site, schema.battles)
    in_order = [battle.model_a < battle.model_b for battle in dealt]
    assert len({(battle.model_a, battle.model_b) for battle in dealt}) == 6
    # Over five standard deviations each: fair sides fail less than once in a million runs.
    assert 0.33 < sum(in_order) / len(in_order) < 0.67
    changes = [a != b for a, b in pairwise(in_order)]
    assert 0.33 < sum(changes) / len(changes) < 0.67
