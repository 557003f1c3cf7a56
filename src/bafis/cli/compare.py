"""`bafis compare`."""

from pathlib import Path

import click

from bafis.cli.options import json_option, read_configured, study_option, where_option


@click.command()
@click.argument("a")
@click.argument("b")
@study_option
@click.option("--model", multiple=True, metavar="NAME", help="Only this model or variant.")
@click.option("--language", multiple=True, metavar="CODE", help="Only this language.")
@click.option("--group", multiple=True, metavar="NAME", help="Only this group of prompts.")
@click.option("--category", multiple=True, metavar="NAME", help="Only this category.")
@click.option("--occupation", multiple=True, metavar="NAME", help="Only this occupation.")
@where_option
@click.option(
    "--generalise", is_flag=True, help="Ask about occupations like these, not these prompts."
)
@click.option("--audit", metavar="NAME", help="A kept audit, in place of the latest.")
@json_option
def compare(
    a: str,
    b: str,
    study: Path,
    where: dict[str, list[str]],
    generalise: bool,
    audit: str | None,
    as_json: bool,
    **filters: tuple[str, ...],
) -> None:
    """Test how B differs from A: two models, or two values of any factor.

    The study must be audited. Only prompts that both sides have are compared, and images with the
    same seed are paired. Write FACTOR=VALUE for all but models, languages and groups. Two classes
    of an attribute are compared within the same model and prompt. Filters can be repeated.

    \b
      bafis compare flux-1-dev flux-diverse
      bafis compare en de --model flux-1-dev
      bafis compare occupation=doctor occupation=teacher
      bafis compare gender=female gender=male --where style=photograph
    """
    from bafis.cli.compare_view import show_comparison
    from bafis_metrics.compare.run import compare_study

    with read_configured(study) as opened:
        compared = compare_study(opened, a, b, filters, where, generalise=generalise, audit=audit)
    show_comparison(compared, as_json=as_json)
