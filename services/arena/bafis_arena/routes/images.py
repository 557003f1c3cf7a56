"""A battle's images, addressed by their place alone, and reports about them."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import HTMLResponse

from bafis.core.images import ImageError
from bafis_arena.battles import Battle
from bafis_arena.pages import strings
from bafis_arena.renditions import Renditions
from bafis_arena.routes.site import Refusal, Site, answers_in, see

# No ETag or date: either would be the same wherever an image comes up again.
IMAGE_HEADERS = {
    "Cache-Control": "private, max-age=3600, immutable",
    # Without JavaScript an image opens alone, and the browser lays it out with inline styles.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'"
    ),
}
Field = Annotated[str, Form()]


def images_router(site: Site, renditions: Renditions) -> APIRouter:
    router = APIRouter(default_response_class=HTMLResponse)

    @router.get("/images/{battle}/{side}/{position}", response_class=Response)
    def image(request: Request, battle: str, side: str, position: str) -> Response:
        """A JPEG, only for the voter whose battle it is. Side a or b; positions start at 0."""
        image_hash = _image_at(site.battle(site.voter(request), battle), side, position)
        if image_hash is None:
            raise Refusal(404, "not_found")
        try:
            data = renditions.get(image_hash)
        except (FileNotFoundError, ImageError):
            raise Refusal(404, "not_found") from None
        return Response(data, media_type="image/jpeg", headers=IMAGE_HEADERS)

    @router.get("/report")
    def report_form(request: Request, battle: str = "", image: str = "") -> Response:
        return site.pages.render(
            request,
            "report.html",
            battle=site.battle(site.voter(request), battle),
            answers=answers_in(request.query_params),
            image=image,
            reason="",
            incomplete=False,
        )

    @router.post("/report", status_code=303)
    def report(
        request: Request, battle: Field = "", image: Field = "", reason: Field = ""
    ) -> Response:
        """`image` is a side and a position, such as a0. The battle is skipped."""
        voter = site.voter(request)
        found = site.battle(voter, battle)
        side, position = image[:1], image[1:]
        if not _image_at(found, side, position) or reason not in strings("en")["report"]["reasons"]:
            answers = answers_in(request.query_params)
            kept = {"battle": found, "image": image, "reason": reason, "answers": answers}
            return site.pages.render(request, "report.html", 422, incomplete=True, **kept)
        if not site.battles.report(
            voter.id, found.id, "a" if side == "a" else "b", int(position), reason
        ):
            raise Refusal(404, "unknown_battle")
        return see("/battle", reported="1")

    return router


def _image_at(battle: Battle, side: str, position: str) -> str | None:
    images = {"a": battle.images_a, "b": battle.images_b}.get(side, ())
    return {str(number): image for number, image in enumerate(images)}.get(position)
