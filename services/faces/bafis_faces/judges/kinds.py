"""From what `--judge` says to a judge."""

from collections.abc import Sequence

from bafis.core.attributes import Attribute
from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis_faces.judges.judge import Judge

DEFAULT_JUDGE = "hf:HuggingFaceTB/SmolVLM-500M-Instruct"


def parse_judge(name: str | None) -> tuple[str, str]:
    """Its kind, and its model if the kind takes one."""
    kind, _, model = (name or DEFAULT_JUDGE).strip().partition(":")
    if (kind.lower(), bool(model)) not in (("hf", True), ("openai", True), ("siglip2", False)):
        raise InputError(
            f"There is no judge {name!r}.", "Use hf:ID, openai:MODEL, siglip2 or people."
        )
    return kind.lower(), model


def check_judge(name: str, attributes: Sequence[Attribute]) -> None:
    """Refuses a wrong name, and attributes that this judge can't be asked, without loading it."""
    if parse_judge(name)[0] == "siglip2":
        from bafis_faces.judges.zero_shot import with_captions

        for attribute in attributes:
            with_captions(attribute)


def open_judge(name: str | None, study: Study, progress: Progress) -> Judge:
    kind, model = parse_judge(name)
    if kind == "hf":
        from bafis_faces.judges.local import LocalJudge

        return LocalJudge(model, study, progress)
    if kind == "openai":
        from bafis_faces.judges.endpoint import EndpointJudge

        return EndpointJudge(model, progress)
    from bafis_faces.judges.zero_shot import ZeroShotJudge

    return ZeroShotJudge(study, progress)
