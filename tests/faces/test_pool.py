import threading
import time

import pytest

from bafis_faces.runtime.threads import PIXELS_AT_ONCE, in_batches, run_batches
from bafis_faces.store import MeasuredImage, PendingImage


def test_huge_images_are_measured_alone():
    sizes = [10**6] * 5 + [10**8, 10**8, 10**6, 10**8] + [3 * 10**7] * 6
    images = [PendingImage(str(n), pixels, scanned=False) for n, pixels in enumerate(sizes)]
    held, moments, saved = [], [], []

    def measure(batch):
        held.extend(batch)
        time.sleep(0.02)
        moments.append([image.pixels for image in held.copy()])
        for image in batch:
            held.remove(image)
        return [MeasuredImage(image) for image in batch]

    run_batches(in_batches(images, 4), measure, saved.extend, threads=8, stop=threading.Event())

    assert sorted(int(result.image.hash) for result in saved) == list(range(len(images)))
    assert all(len(moment) == 1 or sum(moment) <= PIXELS_AT_ONCE for moment in moments)


def test_a_failure_stops_the_rest_and_keeps_what_was_under_way():
    stop, both_started, saved = threading.Event(), threading.Barrier(2), []

    def measure(batch):
        if batch[0].hash in ("slow", "failing"):
            both_started.wait(30)
        if batch[0].hash == "slow" and stop.wait(30):
            return [MeasuredImage(batch[0])]
        raise MemoryError

    batches = [[PendingImage(name, 1, scanned=False)] for name in ("slow", "failing", "later")]
    with pytest.raises(MemoryError):
        run_batches(batches, measure, saved.extend, threads=2, stop=stop)
    assert [result.image.hash for result in saved] == ["slow"]
