"""Errors that a user can act on: each names its cause and its fix."""


class BafisError(Exception):
    """A problem that is shown as one line, without a traceback."""

    exit_status = 1

    def __init__(self, reason: str, fix: str = "") -> None:
        super().__init__(reason, fix)
        self.reason = reason
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.reason} {self.fix}".strip()


class InputError(BafisError):
    """A wrong call, or input that can't be read."""

    exit_status = 2


class UnavailableError(BafisError):
    """Weights, a package or a server that a step needs is unavailable."""
