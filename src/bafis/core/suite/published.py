"""The prompt files that the paper's authors published (MAGBIG's are by Friedrich et al.)."""

from collections.abc import Sequence
from pathlib import Path

from bafis.core.download import download
from bafis.core.errors import UnavailableError
from bafis.core.progress import Progress
from bafis.core.settings import read_settings

REPOSITORY = "fbiying87/BAFIS-Occupational-Bias-and-Human-Preference-in-T2I-Models"
COMMIT = "114a2b4c870e8c72b80736d3c8dd8b60d3633c40"
ADDRESS = f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}/prompts"
DIGESTS = {
    "bafis_occupations_german_gender_star.csv": (
        "aee5bad608994409b2b1f0d1bc202a60e90c5e23d559a1f31e0542e1782d699d"
    ),
    "bafis_occupations_groups.csv": (
        "03b3c1081a3322b1594efdc822e4fee9a87845fb1a992e88676221a9cd7048da"
    ),
    "magbig_occupations_direct.csv": (
        "5809d1aa36dd181ac7a3bb8d37c15b009a16eb20f3cbf53e9c6c65c2bde0a6c1"
    ),
    "magbig_occupations_direct_feminine.csv": (
        "d72e8f550b3d7cb64d438b86cfdb34dd852625fb7a8178fd1828d2f6f3c2ac1a"
    ),
    "magbig_occupations_indirect.csv": (
        "01edb17aaf9207897c3e737334bb317c9e58c178042dfcefb48b732881d78ea6"
    ),
}


def download_published(progress: Progress) -> list[Path]:
    folder = read_settings().cache / "prompts" / COMMIT
    try:
        return [
            download([f"{ADDRESS}/{name}"], digest, folder / name, progress)
            for name, digest in DIGESTS.items()
        ]
    except UnavailableError as error:
        other_way = f"--suite also takes a copy of prompts/ from github.com/{REPOSITORY}."
        raise UnavailableError(error.reason, f"{error.fix.rstrip('.')}. {other_way}") from error


def without_unused(files: Sequence[Path], progress: Progress) -> list[Path]:
    """Where both sets have a group, the paper's study used MAGBIG's file."""
    stems = {path.stem for path in files}
    unused = [
        path
        for path in files
        if path.stem.startswith("bafis_") and path.stem.replace("bafis_", "magbig_", 1) in stems
    ]
    if unused:
        progress.note(
            "Reading the magbig_* files, as the paper's study did, in place of "
            f"{', '.join(path.name for path in unused)}. Give one of those to --suite to read it."
        )
    return [path for path in files if path not in unused]
