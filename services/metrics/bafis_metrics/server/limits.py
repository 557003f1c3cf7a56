"""How much one call may send. proto/bafis/rpc/v1/metrics.proto states the same."""

import re
from dataclasses import dataclass

import grpc

from bafis.core.errors import InputError
from bafis.rpc.calls import Refusal

MOST_LABELLED_IMAGES = 200_000
MOST_FACES = 1_000_000
MOST_MODELS = 1_000
MOST_FILTER_ENTRIES = 1_000
DEFAULT_PAGE = 500
LARGEST_PAGE = 5_000
BEGIN_AGAIN = "Begin again without a page_token."
PROMPT_BYTES = 4_000
TEXT_BYTES = 500
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Allowance:
    images: int
    gigabytes: int
    fix: str


MEASURING = Allowance(10_000, 2, "Send fewer, or use SubmitAudit.")
SUBMITTING = Allowance(100_000, 20, "Submit them in several calls.")


def refuse_over(count: float, most: int, unit: str, fix: str = "Send fewer.") -> None:
    if count > most:
        reason = f"The call is over the limit of {most:,} {unit}."
        raise Refusal(grpc.StatusCode.RESOURCE_EXHAUSTED, reason, fix)


def short(text: str, what: str, most: int = TEXT_BYTES) -> str:
    if len(text.encode()) > most:
        raise InputError(f"{what} is longer than {most:,} bytes.", "Shorten it.")
    return text


def plain(text: str, what: str) -> str:
    """For a text that is stored or looked up as it is."""
    if CONTROL.search(short(text, what)):
        raise InputError(f"{what} has a control character.", "Leave that out.")
    return text


def page_size(given: int) -> int:
    if given < 0:
        raise InputError("page_size is negative.", f"Give 1 to {LARGEST_PAGE:,}, or leave it out.")
    return min(given or DEFAULT_PAGE, LARGEST_PAGE)


def wrong_token() -> InputError:
    return InputError("The page_token is none that this service gave.", BEGIN_AGAIN)
