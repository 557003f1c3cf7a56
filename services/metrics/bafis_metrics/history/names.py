"""The name that a user chooses for an audit."""

from bafis.core.errors import InputError
from bafis.core.shell import command_line
from bafis.core.study import open_study
from bafis.core.study.stored_audit import audit_names
from bafis_metrics.audit.request import AuditRequest

LONGEST = 100


def refuse_unusable_name(name: str) -> None:
    usable = name.isprintable() and name == name.strip() and not name.startswith("-")
    if not (usable and 0 < len(name) <= LONGEST):
        raise InputError(
            f"An audit can't be named {name[:LONGEST]!r}.",
            f"Use 1 to {LONGEST} printable characters, with no '-' first and no space at the ends.",
        )


def refuse_taken_name(request: AuditRequest) -> None:
    """Comes before any work. It refuses a name that can't be typed again, too."""
    if (name := request.name) is None:
        return
    refuse_unusable_name(name)
    if request.study.has_study:
        with open_study(request.study) as study:
            if name in audit_names(study):
                listing = command_line("bafis", "history", "--study", study.folder)
                raise InputError(
                    f"The study in {study.where} has an audit named {name!r} already.",
                    f"Choose another name; `{listing}` lists those in use.",
                )
