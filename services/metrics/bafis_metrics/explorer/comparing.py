"""The page that sets models side by side, one prompt at a time."""

from dataclasses import replace

import polars as pl
from fastapi import APIRouter, HTTPException, Request, Response

from bafis_metrics.explorer.browsing import Sample
from bafis_metrics.explorer.found import Found
from bafis_metrics.explorer.selection import shown_attribute
from bafis_metrics.explorer.side_by_side import align, number_prompts
from bafis_metrics.explorer.site import Site
from bafis_metrics.explorer.tiles import make_tiles

PATH = "/side-by-side"
MOST_LISTED = 1_200  # prompts to choose from, around the present one


def comparing_router(site: Site) -> APIRouter:
    router = APIRouter()

    @router.get(PATH)
    def by_place(request: Request) -> Response:
        return _page(site, request)

    @router.get(PATH + "/{sample}")
    def by_image(request: Request, sample: Sample) -> Response:
        return _page(site, request, sample)

    return router


def _page(site: Site, request: Request, sample: int | None = None) -> Response:
    """The selection picks the prompts, and `page` one of them. All of its images are shown."""
    explored, selection = site.read(request)
    numbered = explored.kept("prompts", lambda: number_prompts(explored.samples))
    chosen = pl.col("sample").is_in(Found(explored, selection).samples["sample"].implode())
    own = None if sample is None else numbered.filter(sample=sample)["number"].first()
    if sample is not None and own is None:
        raise HTTPException(404)
    prompts = (
        numbered.filter(chosen | pl.col("sample").eq_missing(sample))
        .filter(pl.col("number").is_first_distinct())
        .sort("number")
        .with_row_index("page", 1)
    )
    page = prompts.filter(number=own)["page"][0] if own else min(selection.page, len(prompts))
    selection = replace(selection, page=max(page, 1))
    prompt = prompts.row(page - 1, named=True) if page else None
    samples = numbered.filter(number=prompt["number"]) if prompt else numbered.clear()
    if len(models := selection.values(explored.labels.factors["model"])) > 1:
        samples = samples.filter(pl.col("model").is_in(models))
    aligned = align(samples)
    shown = pl.Series("sample", [one for row in aligned.rows for one in row.samples], pl.Int64)
    tiles = make_tiles(explored, shown.drop_nulls().to_frame(), labelled=selection.labels)
    return site.render(
        "side_by_side",
        explored,
        selection,
        path=PATH,
        prompt=prompt,
        pages=len(prompts),
        listed=prompts.slice(max(0, page - MOST_LISTED // 2), MOST_LISTED).to_dicts()
        if len(prompts) > MOST_LISTED
        else prompts.to_dicts(),
        aligned=aligned,
        tiles={tile.row["sample"]: tile for tile in tiles},
        attribute=shown_attribute(explored, selection),
    )
