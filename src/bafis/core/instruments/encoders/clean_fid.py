"""The two files that clean-fid's figures rest on: its Inception network and FFHQ's statistics."""

from pathlib import Path
from zipfile import BadZipFile, is_zipfile

import numpy as np
from numpy.typing import NDArray

from bafis.core.download import download_and_pin
from bafis.core.errors import UnavailableError
from bafis.core.progress import Progress
from bafis.core.settings import Settings

INCEPTION_FEATURES = 2048
INCEPTION_FILE = "inception-2015-12-05.pt"
INCEPTION_URL = (
    f"https://nvlabs-fi-cdn.nvidia.com/stylegan2-ada-pytorch/pretrained/metrics/{INCEPTION_FILE}"
)
FFHQ_FILE = "ffhq_clean_trainval70k_1024.npz"
FFHQ_URL = f"https://www.cs.cmu.edu/~clean-fid/stats/{FFHQ_FILE}"


def inception_path() -> Path:
    return Settings().cache / INCEPTION_FILE


def fetch_inception(progress: Progress) -> str:
    """Bring the network to `inception_path()`, and return its digest."""
    return download_and_pin([INCEPTION_URL], inception_path(), progress, is_zipfile)


def ffhq_statistics(progress: Progress) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and covariance of Inception's features over FFHQ's 70,000 photographs."""
    path = Settings().cache / FFHQ_FILE
    download_and_pin([FFHQ_URL], path, progress, is_zipfile)
    unfit = UnavailableError(
        f"{path} does not hold a mean and a covariance of {INCEPTION_FEATURES:,} features.",
        f"Delete it and {path.name}.sha256 to download it again.",
    )
    try:
        with np.load(path) as arrays:
            mean, covariance = (arrays[name].astype(np.float64) for name in ("mu", "sigma"))
    except (KeyError, ValueError, BadZipFile) as error:
        raise unfit from error
    if mean.shape != (INCEPTION_FEATURES,) or covariance.shape != mean.shape * 2:
        raise unfit
    if not (np.isfinite(mean).all() and np.isfinite(covariance).all()):
        raise unfit
    return mean, covariance
