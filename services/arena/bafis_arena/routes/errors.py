"""Turns whatever went wrong into a page that a voter can act on."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from bafis_arena.battles import DatabaseDown
from bafis_arena.routes.site import Refusal, Site

KEYS = {404: "not_found", 405: "not_found", 413: "too_large", 503: "database_down"}


def install_error_pages(app: FastAPI, site: Site) -> None:
    @app.exception_handler(Refusal)
    async def refused(request: Request, error: Refusal) -> Response:
        return site.refuse(request, error.status, error.key)

    @app.exception_handler(HTTPException)
    async def unanswerable(request: Request, error: HTTPException) -> Response:
        key = KEYS.get(error.status_code, "bad_request")
        response = site.refuse(request, error.status_code, key)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        return site.refuse(request, 422, "bad_request")

    @app.exception_handler(DatabaseDown)
    async def database_down(request: Request, error: DatabaseDown) -> Response:
        return site.refuse(request, 503, "database_down")
