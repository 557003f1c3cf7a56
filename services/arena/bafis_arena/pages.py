"""Draws the arena's pages in the voter's language."""

import hashlib
import mimetypes
import re
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bafis_arena.cookie import VoterCookie
from bafis_arena.languages import LANGUAGES, preferred_language, strings
from bafis_arena.settings import ArenaSettings

FOLDER = Path(__file__).parent
LANGUAGE_COOKIE = "bafis_language"  # a choice made before consent, when there is no voter yet
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def static_files() -> StaticFiles:
    # Windows' registry often calls scripts text/plain, and browsers then refuse to run them.
    for suffix, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    return StaticFiles(directory=FOLDER / "static")


@cache
def _static_url(name: str) -> str:
    """With a digest, so that no browser pairs a new page with an old script."""
    digest = hashlib.sha256((FOLDER / "static" / name).read_bytes()).hexdigest()
    return f"/static/{name}?v={digest[:8]}"


def _paragraphs(text: str) -> list[str]:
    return re.split(r"\n\s*\n", text.strip())


def template_environment() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["static"] = _static_url
    return templates


class Pages:
    """Needs no database, so that it can also say that the database is down."""

    def __init__(self, settings: ArenaSettings, cookie: VoterCookie, *, simulated: bool) -> None:
        self._settings = settings
        self._cookie = cookie
        self._templates = template_environment()
        self._templates.globals.update(languages=LANGUAGES, simulated=simulated)
        self._templates.filters["paragraphs"] = _paragraphs

    def language(self, request: Request) -> str:
        voter = self._cookie.read(request)
        chosen = voter.language if voter else request.cookies.get(LANGUAGE_COOKIE, "")
        if chosen in LANGUAGES:
            return chosen
        return preferred_language(request.headers.get("accept-language", ""))

    def render(
        self, request: Request, template: str, status: int = 200, **context: Any
    ) -> Response:
        language = self.language(request)
        query = request.scope["query_string"].decode("latin-1")
        common = {
            "t": strings(language),
            "language": language,
            "site_title": self._settings.text("title", language) or strings(language)["title"],
            "has_imprint": self._settings.text("imprint", language) is not None,
            "known_voter": self._cookie.id_in(request) is not None,
            "current_path": request.scope["path"],
            # The answer to a form has no address to come back to in another language.
            "return_to": request.scope["path"] + (query and f"?{query}")
            if request.method == "GET"
            else None,
        }
        page = self._templates.get_template(template).render(common | context)
        return HTMLResponse(page, status, headers={"Cache-Control": "no-store"})
