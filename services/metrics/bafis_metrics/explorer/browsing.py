"""The grid, the page of one image, and excluding it."""

import math
from dataclasses import replace
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Form, HTTPException, Path, Request, Response
from fastapi.responses import RedirectResponse

from bafis.core.errors import InputError
from bafis.core.study.exclusions import MOST_REASON_CHARACTERS, exclude_samples, restore_samples
from bafis.core.study.frames import sample_frame
from bafis.core.study.study import open_place
from bafis_metrics.explorer.contact_sheet import MOST_IMAGES
from bafis_metrics.explorer.found import Found, view_counts
from bafis_metrics.explorer.selection import shown_attribute
from bafis_metrics.explorer.site import Site
from bafis_metrics.explorer.tiles import make_tiles

PAGE_SIZE = 48
Sample = Annotated[int, Path(ge=0, lt=2**31)]
Field = Annotated[str, Form()]


def browsing_router(site: Site) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    def grid(request: Request) -> Response:
        explored, selection = site.read(request)
        found = Found(explored, selection)
        pages = max(1, math.ceil(found.samples.height / PAGE_SIZE))
        selection = replace(selection, page=min(selection.page, pages))
        shown = found.samples.slice((selection.page - 1) * PAGE_SIZE, PAGE_SIZE)
        return site.render(
            "grid",
            explored,
            selection,
            total=found.samples.height,
            pages=pages,
            tiles=make_tiles(explored, shown, labelled=selection.labels),
            facets=found.facets(),
            counts=view_counts(explored, selection),
            sheet_holds=MOST_IMAGES,
            shares=found.shares(),
            attribute=shown_attribute(explored, selection),
        )

    @router.get("/image/{sample}")
    def image(request: Request, sample: Sample) -> Response:
        return _image_page(site, request, sample)

    @router.post("/image/{sample}")
    def change(
        request: Request, sample: Sample, reason: Field = "", restore: Field = "", seen: Field = ""
    ) -> Response:
        """Excludes the image, or restores it. `seen` is the hash of the picture on the page."""
        _, selection = site.read(request)
        back = selection.address(f"/image/{sample}", page=selection.page)
        if site.read_only:
            return site.problem(403, site.read_only, back=back)
        with open_place(site.place) as study:
            today = sample_frame(study, with_excluded=True, only=[sample])["sha256"]
            if today.is_empty():
                raise HTTPException(404)
            if restore:
                restore_samples(study, [sample])
            elif (today[0] or "") != seen:
                changed = "Another picture has taken this one’s place since the audit."
                return site.problem(409, changed, "Nothing was excluded. Audit again.", back)
            else:
                try:
                    exclude_samples(study, [sample], reason)
                except InputError as error:
                    refusal = str(error)
                    return _image_page(site, request, sample, refusal, reason)
        return RedirectResponse(back, 303)

    return router


def _image_page(
    site: Site, request: Request, sample: int, refusal: str = "", reason: str = ""
) -> Response:
    explored, selection = site.read(request)
    found = Found(explored, selection).samples
    order, place = found["sample"], found["sample"].index_of(sample)
    one = pl.DataFrame({"sample": [sample]}) if place is None else found.slice(place, 1)
    if not (tiles := make_tiles(explored, one, labelled=True)):
        raise HTTPException(404)
    if place is not None:
        selection = replace(selection, page=place // PAGE_SIZE + 1)
    return site.render(
        "image",
        explored,
        selection,
        422 if refusal else 200,
        tile=tiles[0],
        place=place,
        total=len(order),
        before=order[place - 1] if place else None,
        after=order[place + 1] if place is not None and place + 1 < len(order) else None,
        refusal=refusal,
        reason=reason,
        longest=MOST_REASON_CHARACTERS,
    )
