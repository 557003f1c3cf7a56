"""The landing page, consent and the choice of language."""

import re
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import HTMLResponse

from bafis_arena.guards import Voter
from bafis_arena.languages import LANGUAGES
from bafis_arena.pages import LANGUAGE_COOKIE
from bafis_arena.routes.site import Refusal, Site, see

Field = Annotated[str, Form()]
_OWN_PAGE = re.compile(r"/[a-z]*(\?[\w%&=+.-]*)?", re.ASCII)


def consent_router(site: Site) -> APIRouter:
    router = APIRouter(default_response_class=HTMLResponse)

    def draw(request: Request, status: int, ticked: dict[str, bool]) -> Response:
        return site.pages.render(
            request,
            "welcome.html",
            status,
            consented=site.cookie.read(request) is not None,
            own_terms=site.settings.text("terms", site.pages.language(request)),
            limit=site.settings.battles,
            ticked=ticked,
            deleted="deleted" in request.query_params,
        )

    @router.head("/", include_in_schema=False)
    @router.get("/")
    def welcome(request: Request) -> Response:
        return draw(request, 200, {})

    @router.post("/consent", status_code=303, response_class=Response)
    def consent(
        request: Request, language: Field = "", terms: Field = "", publish: Field = ""
    ) -> Response:
        """Both `terms` and `publish` must be "on". Sets the voter's cookie."""
        ticked = {"terms": terms == "on", "publish": publish == "on"}
        if not all(ticked.values()):
            return draw(request, 422, ticked)
        voter = Voter(
            site.cookie.id_in(request) or site.cookie.new_id(),
            language if language in LANGUAGES else site.pages.language(request),
            site.settings.terms_version,
        )
        response = see("/battle")
        site.cookie.write(response, request, voter)
        return response

    @router.post("/language", status_code=303, response_class=Response)
    def switch_language(request: Request, language: Field = "", next: Field = "/") -> Response:
        if language not in LANGUAGES:
            raise Refusal(422, "bad_request")
        response = see(next if _OWN_PAGE.fullmatch(next) else "/")
        response.set_cookie(LANGUAGE_COOKIE, language, httponly=True, samesite="lax")
        if voter := site.cookie.read(request):
            site.cookie.write(response, request, replace(voter, language=language))
        return response

    return router
