"""Picks a local function or a gRPC client for each port."""

from functools import partial

from bafis.core.extras import require_extra
from bafis.core.labelled import LabelImages, LabelRequest, ReaderRun
from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import Study


def image_labeller(settings: Settings) -> LabelImages:
    from bafis_faces.label import label_images

    classify = partial(_classify_remotely, settings.faces_url) if settings.faces_url else None
    return partial(label_images, triton_url=settings.triton_url, classify=classify)


def _classify_remotely(
    url: str, study: Study, request: LabelRequest, progress: Progress
) -> ReaderRun:
    require_extra("grpc", "BAFIS_FACES_URL")
    from bafis_faces.client import classify_remotely

    return classify_remotely(url, study, progress)
