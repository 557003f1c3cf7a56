"""Tells the arena's own pages from other sites."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.requests import Request


def is_cross_site(request: Request, public_url: str | None) -> bool:
    """A client that sends neither header is no browser, so it holds nobody else's cookie."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    # Browsers send no Sec-Fetch-Site over plain http, except to loopback.
    origin = request.headers.get("origin")
    if origin is None:
        return False
    host = request.headers.get("host", "").lower()
    return origin.lower() not in (f"{request.scope['scheme']}://{host}", public_url)


def is_foreign_host(request: Request, public_url: str | None) -> bool:
    """Any site can point its own name at loopback, and would then count as the same origin."""
    server = request.scope.get("server")
    local = parse_address(server[0]) if server else None
    if local is None or not local.is_loopback:
        return False
    return not _is_own_name(request.headers.get("host", "localhost"), public_url)


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


@lru_cache(maxsize=32)
def _is_own_name(host: str, public_url: str | None) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    if name.rpartition(".")[2] == "localhost" or parse_address(name) is not None:
        return True
    return public_url is not None and name == urlsplit(public_url).hostname
