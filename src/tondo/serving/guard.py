"""What stands in front of every page, file and socket: who may ask, and what a page may then do."""

import hmac
import re
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tondo.serving.peers import is_another_users

_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::\d{1,5})?")
# nicegui starts from inline scripts, and Vue compiles its templates in the page.
_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; connect-src 'self' {socket} data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
)
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "X-Frame-Options": "SAMEORIGIN",
}


def is_loopback(name: str) -> bool:
    return name == "localhost" or (_is_address(name) and ip_address(name).is_loopback)


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    port: int
    token: str | None = None  # needed off loopback, and where the system does not tell whose a connection is
    names: frozenset[str] = frozenset()  # this machine's own, which need the token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        host = ",".join(request.headers.getlist("host")).lower()
        known = self._knows(host)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = _with_policy(message.get("headers", ()), host if known else "")
            await send(message)

        if not known:
            answer: Response | None = _refusal("tondo does not answer to that name. Use the address that it printed.")
        elif _is_foreign(request, host):
            answer = _refusal("tondo does not answer other sites. Type its address into the address bar.")
        elif self.token is None and request.client and is_another_users(request.client.port, self.port):
            answer = _refusal("tondo answers only the user who started it. With --host 0.0.0.0 it prints a token.")
        else:
            answer = self._ask_for_token(request)
        if answer is None:
            # No proxy stands in front, and nicegui would build its pages' addresses from these.
            headers = [(name, value) for name, value in scope["headers"] if not name.startswith(b"x-forwarded-")]
            return await self.app({**scope, "headers": headers}, receive, send_with_policy)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        return await answer(scope, receive, send_with_policy)

    def _knows(self, host: str) -> bool:
        """A stranger's name can be pointed at this machine, but an address cannot. A tunnel may change the port."""
        name = _name_in(host)
        return is_loopback(name) or (self.token is not None and (_is_address(name) or name in self.names))

    def _ask_for_token(self, request: HTTPConnection) -> Response | None:
        """Nothing for a browser that has the cookie. One that brings the token in its address is given the cookie."""
        if self.token is None:
            return None
        cookie = f"tondo-{self.port}"  # browsers share cookies between ports
        if request.scope.get("method") == "GET" and _same(request.query_params.get("token", ""), self.token):
            rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
            page = "/" + quote(request.scope["path"].lstrip("/"))  # two slashes would name another host
            onward = RedirectResponse(page + f"?{rest}" * bool(rest), 303, {"Cache-Control": "no-store"})
            onward.set_cookie(cookie, self.token, httponly=True, samesite="lax")
            return onward
        if _same(request.cookies.get(cookie, ""), self.token):
            return None
        return _refusal("tondo needs its token. Open the whole address that it printed when it started.")


def _is_foreign(request: HTTPConnection, host: str) -> bool:
    if any(origin.lower() != f"http://{host}" for origin in request.headers.getlist("origin")):
        return True
    if request.headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
        return False
    # A link on another site may lead to the front page, though no further.
    followed = request.scope.get("method") == "GET" and request.headers.get("sec-fetch-dest") == "document"
    return not (followed and request.scope["path"] == "/")


def _same(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), token.encode())


def _refusal(why: str) -> Response:
    return PlainTextResponse(why + "\n", 403)


def _with_policy(given: Iterable[tuple[bytes, bytes]], host: str) -> list[tuple[bytes, bytes]]:
    own = [(name.lower(), value) for name, value in given]
    # socket.io would let every origin read.
    headers = MutableHeaders(raw=[pair for pair in own if not pair[0].startswith(b"access-control-")])
    headers.update(_HEADERS)
    # Older browsers do not count a socket as 'self'. A policy cannot spell an IPv6 address.
    socket = f"ws://{host}" if re.fullmatch("[a-z0-9][a-z0-9.:-]*", host) else ""
    headers.append("Content-Security-Policy", _POLICY.format(socket=socket))  # a route's own policy holds as well
    if is_loopback(_name_in(host)):  # browsers complain of it on any other plain HTTP
        headers.setdefault("Cross-Origin-Opener-Policy", "same-origin")
    return headers.raw


def _name_in(host: str) -> str:
    return found["six"] or found["name"] if (found := _HOST.fullmatch(host)) else ""
