"""The rewriting of a model whose prompts are pasted by hand."""

from collections.abc import Sequence

from sqlalchemy import select

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.study import Place, open_study
from bafis.core.study.registry import digest_of
from bafis.core.study.schema import samples
from bafis_generator.generate import existing_study
from bafis_generator.rewriting.rewrite import Rewriter, settle_rewriting
from bafis_generator.rewriting.stored import Rewriting, store_rewriting


def rewriting_by_hand(
    place: Place,
    model: str,
    rewriter: Rewriter | None,
    prompts: Sequence[Prompt],
    images: int,
    progress: Progress,
) -> Rewriting | None:
    """Stored at once, so that downloads find the texts of the list. Images tie it to the name."""
    record = f"rewritten:{digest_of(model)}"
    held, has_images = None, False
    with existing_study(place) as study:
        if study:
            with study.engine.connect() as connection:
                some = select(samples.c.sent_prompt).filter_by(model=model).limit(1)
                first = connection.execute(some).first()
            has_images = first is not None
            held = study.read_record(record) if first and first.sent_prompt else None
        if has_images and bool(held) != bool(rewriter):
            fix = "Give the same --rewrite, or" if held else "For the rewritten prompts,"
            raise InputError(
                f"The images of {model} were made with {'a' if held else 'no'} rewriting.",
                f"{fix} use another name.",
            )
        if rewriter is None:
            return None
        rewriting = settle_rewriting(
            study, rewriter, prompts, images, progress, name=model, held=held
        )
    with open_study(place, create=True) as study:
        study.refuse_if_simulated()
        store_rewriting(study, rewriting)
        study.write_record(record, rewriting.id)
    return rewriting
