"""`bafis exclude`."""

from pathlib import Path

import click

from bafis.cli.options import open_configured, study_option
from bafis.cli.terminal import TerminalProgress, print_line, print_table


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
@study_option
@click.option("--reason", metavar="TEXT", help="Why. The report counts images by their reason.")
@click.option("--restore", is_flag=True, help="Count these images again.")
@click.option("--model", help="Only this model's images, where a name fits several models.")
def exclude(
    files: tuple[str, ...], study: Path, reason: str | None, restore: bool, model: str | None
) -> None:
    """Leave images out of later audits, or bring them back.

    FILE is an image's file or sha256 as `bafis export images` has them, or its path on disk.
    Without FILE, the exclusions are listed. Nothing is deleted.
    """
    from bafis.core.phrases import count, first_few
    from bafis.core.study.exclusions import exclude_samples, exclusion_frame, restore_samples
    from bafis.core.study.frames import sample_frame
    from bafis.core.study.sample_names import find_samples
    from bafis.core.study.stored_audit import again_command

    if not files and (restore or reason is not None):
        raise click.UsageError("Name the images. `bafis exclude` alone lists the excluded ones.")
    if files and not restore and reason is None:
        raise click.UsageError("Say why with --reason TEXT, or undo an exclusion with --restore.")
    progress = TerminalProgress()
    with open_configured(study) as opened:
        before = exclusion_frame(opened)
        if not files:
            listed = before.filter(model=model) if model else before
            rows = [(f or "", m, (h or "")[:12], why) for _, f, m, h, why in listed.iter_rows()]
            if rows:
                print_table("", ("file", "model", "sha256", "reason"), rows)
            print_line(f"Excluded: {count(len(rows), 'image')}.")
            return
        named, excluded = find_samples(opened, files, model), set(before["sample"])
        chosen = {one.id for one in named}
        if restore:
            restore_samples(opened, chosen)
            if counted := [one.name for one in named if one.id not in excluded]:
                progress.warn(f"These were not excluded: {first_few(counted, 5)}.")
            done = f"Restored {count(len(chosen & excluded), 'image')}."
        else:
            exclude_samples(opened, chosen, reason or "")
            pictures = {(one.model, one.sha256) for one in named if one.sha256}
            rest = sample_frame(opened).select("model", "sha256").iter_rows()
            if copied := sorted({image[:12] for _, image in pictures.intersection(rest)}):
                progress.warn(
                    "Exact copies under other names still count. To exclude them too, give the "
                    f"hash: {first_few(copied, 5)}."
                )
            done = f"Excluded {count(len(chosen), 'image')}."
        print_line(f"{done} `{again_command(opened)}` brings the figures up to date.")
