"""What anyone may read, with or without consent and the database."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from bafis_arena.routes.site import Refusal, Site


def information_router(site: Site) -> APIRouter:
    router = APIRouter(default_response_class=HTMLResponse)

    @router.get("/terms")
    def terms(request: Request) -> Response:
        own_terms = site.settings.text("terms", site.pages.language(request))
        return site.pages.render(request, "terms.html", own_terms=own_terms)

    @router.get("/imprint")
    def imprint(request: Request) -> Response:
        text = site.settings.text("imprint", site.pages.language(request))
        if text is None:
            raise Refusal(404, "not_found")
        return site.pages.render(request, "imprint.html", imprint=text)

    @router.head("/healthz", response_class=JSONResponse, include_in_schema=False)
    @router.get("/healthz", response_class=JSONResponse)
    async def health() -> dict[str, str]:
        """Whether the process answers; a restart would not mend a database that is down."""
        return {"status": "ok"}

    @router.get("/favicon.ico", include_in_schema=False)
    async def icon() -> Response:
        """Browsers ask for it when they show an image on its own."""
        return RedirectResponse("/static/icon.svg")

    return router
