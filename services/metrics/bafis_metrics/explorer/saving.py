"""A selection as a file: a contact sheet, or a table."""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl
from fastapi import APIRouter, Request, Response

from bafis.core.errors import InputError
from bafis.core.images import ImageError
from bafis.core.phrases import count
from bafis.core.study.exclusions import exclusion_frame
from bafis.core.tables.writer import table_bytes
from bafis_metrics.explorer.contact_sheet import MOST_IMAGES, Frame, contact_sheet
from bafis_metrics.explorer.explored import Explored
from bafis_metrics.explorer.found import Found
from bafis_metrics.explorer.selection import Selection, shown_attribute
from bafis_metrics.explorer.site import Site
from bafis_metrics.explorer.tiles import Tile, make_tiles
from bafis_metrics.explorer.views import VIEWS
from bafis_metrics.export import images_table
from bafis_metrics.measures.bias.views import FOUR_WAY
from bafis_metrics.splitting.factors import Factor


def saving_router(site: Site) -> APIRouter:
    router = APIRouter()

    @router.get("/selection.csv")
    def table(request: Request) -> Response:
        rows = selection_table(*site.read(request))
        return _download(table_bytes(rows, "csv"), "text/csv", "selection.csv")

    @router.get("/selection.jpg")
    def sheet(request: Request) -> Response:
        explored, selection = site.read(request)
        found = Found(explored, selection).samples
        if found.is_empty():
            raise InputError("This selection has no images.", "Remove a filter.")
        attribute = shown_attribute(explored, selection)
        tiles = make_tiles(explored, found.head(MOST_IMAGES), labelled=True)
        frames = [Frame(_thumbnail(site, one), list(_captions(one, attribute))) for one in tiles]
        title = count(len(found), "image")
        if len(found) > len(tiles):
            title = f"The first {len(tiles)} of {title} (a sheet holds no more)"
        notes = list(_notes(explored, selection, attribute))
        return _download(contact_sheet(title, notes, frames), "image/jpeg", "selection.jpg")

    return router


def selection_table(explored: Explored, selection: Selection) -> pl.DataFrame:
    """The columns of `export images`, then the labels of the faces that count, largest first."""
    study, audit, found = explored.study, explored.audit, Found(explored, selection).samples
    among = pl.col("sample").is_in(found["sample"].implode())
    audited = images_table(study, audit, key="sample id").rename({"sample id": "sample"})
    if not found["sample"].is_in(audited["sample"].implode()).all():  # excluded before the audit
        today = images_table(study, key="sample id").rename({"sample id": "sample"})
        others = today.join(audited, on="sample", how="anti")
        audited = pl.concat([audited, others], how="diagonal_relaxed").select(audited.columns)
    reasons = exclusion_frame(study).select("sample", exclusion_reason="reason")
    table = found.select("sample").join(audited, on="sample", maintain_order="left")
    table = table.update(reasons, on="sample")

    def free(name: str) -> str:
        return free(f"label_{name}") if name in table.columns else name

    stated = {one.attribute.name for one in audit.source.asked if one.attribute.of == "image"}
    shown = [one for one in explored.attributes.values() if one.name not in stated]
    faces = explored.rows.filter(among).group_by("sample")
    labels = faces.agg([_joined(one).alias(free(one.name)) for one in shown])
    table = table.join(labels, on="sample", how="left", maintain_order="left")
    more = {"instrument": pl.lit(audit.source.name)}
    if selection.view:
        more["note"] = pl.lit(
            found.join(table, on="sample", how="semi", maintain_order="left")["note"]
        )
    if explored.caveat:
        more["caveat"] = pl.lit(explored.caveat)
    return table.with_columns(one.alias(free(name)) for name, one in more.items()).drop("sample")


def _joined(attribute: Factor) -> pl.Expr:
    label = pl.col(attribute.column).cast(pl.String)
    if not attribute.of_faces:
        return label.first()
    return pl.when(label.count() > 0).then(label.fill_null("").str.join("|"))


def _download(data: bytes, media_type: str, name: str) -> Response:
    saved = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(data, media_type=media_type, headers=saved)


def _thumbnail(site: Site, tile: Tile) -> bytes | None:
    if tile.row["sha256"]:
        with suppress(FileNotFoundError, ImageError):
            return site.scaled["thumbnails"].get(tile.row["sha256"])
    return None


def _captions(tile: Tile, attribute: Factor | None) -> Iterator[str]:
    yield tile.title
    yield tile.row["model"]
    if attribute:
        name = "ethnicity" if attribute.name == FOUR_WAY else attribute.name
        given = [*tile.labels, *(one for face in tile.faces if face.counts for one in face.labels)]
        values = ", ".join(one.value for one in given if one.attribute == name)
        if values and not tile.note.startswith(said := f"{name}: {values}".replace("_", " ")):
            yield said
    yield tile.note or ("A copy" if tile.copy_of else "")
    if tile.excluded:
        yield f"Excluded: {tile.excluded}"


def _notes(explored: Explored, selection: Selection, attribute: Factor | None) -> Iterator[str]:
    yield explored.caveat
    chosen = [f"{one.factor.name}: {' or '.join(one.values)}" for one in selection.filters]
    chosen += ["only the images that the figure counted"] * selection.counted
    yield f"Audit: {explored.audit.name}. Selection: {'; '.join(chosen) or 'no filter'}."
    if view := VIEWS.get(selection.view):
        yield f"{view.title}. {view.about}"
    if attribute:
        name = attribute.name.replace("_", " ")
        yield f"Labels: {name}, as perceived by {attribute.instrument}."
    for one in selection.filters:
        if one.factor.view and one.factor is not attribute:
            yield f"The filter on {one.factor.name} uses labels by {one.factor.instrument}."
