"""Who is answered: no other web origin, and only the token's bearer where there is a token."""

from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from kgrec.http.page import FILES

TRUSTED = "kgrec.trusted"  # in the scope: whether the request has the token, or none is needed
_OPEN_PATHS = ("/health", "/openapi.json")


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        if scope["path"] in FILES:  # they hold no data, and a link from elsewhere may lead to them
            return None
        headers = Headers(scope=scope)
        if _from_another_origin(headers):
            return JSONResponse({"detail": "Requests from other web origins are refused."}, 403)
        scope[TRUSTED] = self._token is None or _bears(headers, self._token)
        if scope[TRUSTED] or scope["path"] in _OPEN_PATHS:
            return None
        detail = "Send the token in the header `Authorization: Bearer TOKEN`."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _from_another_origin(headers: Headers) -> bool:
    """Browsers set both headers, and a page cannot change them. Other clients send neither."""
    if headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        return True
    if (origin := headers.get("origin")) is None:
        return False
    return origin.partition("://")[2].lower() != headers.get("host", "/").lower()


def _bears(headers: Headers, token: str) -> bool:
    scheme, _, sent = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and compare_digest(sent.strip().encode(), token.encode())
