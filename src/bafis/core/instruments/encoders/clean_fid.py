"""The two files that clean-fid's figures rest on: its Inception network and FFHQ's statistics."""

from pathlib import Path
from zipfile import BadZipFile, is_zipfile

import numpy as np
from numpy.typing import NDArray

from bafis.core.download import download, download_error, file_digest, using_cache
from bafis.core.errors import UnavailableError
from bafis.core.files import write_whole
from bafis.core.progress import Progress
from bafis.core.settings import read_settings

INCEPTION_FEATURES = 2048
INCEPTION_FILE = "inception-2015-12-05.pt"
INCEPTION_URL = (
    f"https://nvlabs-fi-cdn.nvidia.com/stylegan2-ada-pytorch/pretrained/metrics/{INCEPTION_FILE}"
)
FFHQ_FILE = "ffhq_clean_trainval70k_1024.npz"
FFHQ_URL = f"https://www.cs.cmu.edu/~clean-fid/stats/{FFHQ_FILE}"


def inception_path() -> Path:
    return read_settings().cache / INCEPTION_FILE


def fetch_inception(progress: Progress) -> str:
    """Bring the network to `inception_path()`, and return its digest."""
    return _download_and_pin(INCEPTION_URL, inception_path(), progress)


def ffhq_statistics(progress: Progress) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and covariance of Inception's features over FFHQ's 70,000 photographs."""
    path = read_settings().cache / FFHQ_FILE
    _download_and_pin(FFHQ_URL, path, progress)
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


def _download_and_pin(url: str, target: Path, progress: Progress) -> str:
    """Neither file has a published digest: the first whole copy sets the digest, returned here."""
    pin = target.with_name(f"{target.name}.sha256")
    with using_cache(target):
        pinned = pin.read_text("ascii", "replace").strip().lower() if pin.is_file() else ""
        placed = target.is_file()
        if not placed:
            download([url], pinned or None, target, progress)
        found = file_digest(target)
        if pinned and found != pinned:
            raise UnavailableError(
                f"{target} has changed since its first use.",
                f"Delete it to download it again, or delete {pin.name} beside it to accept it.",
            )
        if pinned:
            return found
        if not is_zipfile(target):
            if placed:
                raise UnavailableError(f"{target} is damaged.", "Delete or replace it.")
            target.unlink()
            raise download_error("another file came instead", "Check the connection", [url], target)
        write_whole(pin, f"{found}\n".encode())
    progress.note(f"{target.name} has no published digest; it is now pinned to {found[:12]}.")
    return found
