"""What every route needs: the study, its audits, the pictures and the templates."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from bafis.core.phrases import count
from bafis.core.results import SPLIT_KEYS
from bafis.core.study import Place, Study
from bafis.core.study.place import DATABASE_NAME
from bafis.core.study.stored_audit import again_command
from bafis.core.web.pages import template_environment
from bafis_metrics.explorer.explored import Audits, Explored
from bafis_metrics.explorer.pictures import scaled_images
from bafis_metrics.explorer.selection import Selection, query_key, read_selection
from bafis_metrics.explorer.views import VIEWS
from bafis_metrics.wording import PERCENT, chance

FOLDER = Path(__file__).parent


class Site:
    def __init__(self, study: Study, place: Place, audit: str | None) -> None:
        self.study, self.place = study, place
        self.audits = Audits(study, audit)
        self.audits.get()  # A study with no such audit is refused before the server starts.
        self.read_only = _why_read_only(study, place)
        folder = study.folder / "renditions"
        if not os.access(study.folder, os.W_OK):
            self._scratch = TemporaryDirectory(prefix="bafis-")
            folder = Path(self._scratch.name)
        self.scaled = scaled_images(study, folder)
        self._templates = template_environment(FOLDER)
        self._templates.globals.update(
            views=VIEWS,
            split_keys=SPLIT_KEYS,
            query_key=query_key,
            count=count,
            percent=PERCENT,
            chance=chance,
            again=again_command(study),
            read_only=self.read_only,
        )

    def read(self, request: Request) -> tuple[Explored, Selection]:
        """Raises an InputError, which becomes a page, for an address that the audit can't meet."""
        explored = self.audits.get(request.query_params.get("audit"))
        return explored, read_selection(explored, request.query_params.multi_items())

    def render(
        self,
        name: str,
        explored: Explored | None,
        selection: Selection,
        status: int = 200,
        **context: Any,
    ) -> Response:
        template = self._templates.get_template(f"{name}.html")
        return HTMLResponse(
            template.render(context, explored=explored, selection=selection), status
        )

    def problem(self, status: int, reason: str, fix: str = "", back: str = "") -> Response:
        return self.render("problem", None, Selection(), status, reason=reason, fix=fix, back=back)


def _why_read_only(study: Study, place: Place) -> str:
    """Empty if images can be excluded."""
    if study.engine.dialect.name != "sqlite":
        return ""
    database = place.folder / DATABASE_NAME
    if not place.database_url and not all(os.access(p, os.W_OK) for p in (place.folder, database)):
        return "The study is read-only, so images can’t be excluded here."
    with study.engine.connect() as connection:
        read = Path(connection.exec_driver_sql("PRAGMA database_list").one().file)
    if read != database.resolve():
        return (
            "The study is read from a temporary copy, as one of an older format is. To exclude "
            "images and see newer audits, run “bafis migrate” and start the explorer again."
        )
    return ""
