"""A back end that draws its order's seed, and answers as a test tells it to."""

import io

from PIL import Image

from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.settings import Settings
from bafis_generator.backends.backend import Generation
from bafis_generator.generating.plan import plan_run
from bafis_generator.generating.run import run_plan

PROMPTS = [Prompt(job, None, "en", "direct", f"A {job}") for job in ("nurse", "pilot", "cook")]


def picture(seed=None):
    image = Image.new("RGB", (8, 8))
    if seed is not None:
        image.putdata([(255, 255, 255), *((byte, 0, 0) for byte in seed.to_bytes(8))])
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


class Fake:
    name, paid, takes_seed, batch_size, concurrency = "fake", False, True, 1, 1

    def __init__(self, answer=lambda order: None, **fields):
        self.answer, self.settings, self.orders = answer, {"steps": 1}, []
        self.loaded = self.closed = 0
        vars(self).update(fields)

    def load(self, progress):
        self.loaded += 1

    def generate(self, orders):
        self.orders += orders
        return [self.answer(order) or Generation("image", picture(order.seed)) for order in orders]

    def close(self):
        self.closed += 1


def run(study, backend, prompts=PROMPTS, *, images=2, seed=0, max_images=None, **options):
    plan = plan_run(study, backend, prompts, images=images, seed=seed, **options)
    return run_plan(
        study,
        backend,
        plan,
        lease_seconds=Settings().lease_seconds,
        max_images=max_images,
        progress=Progress(),
    )
