"""One server on one port, behind the guard."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from tondo.errors import TondoError
from tondo.serving import listening, peers
from tondo.serving.guard import Guard, is_loopback


def guarded(app: ASGIApp, listener: socket.socket, host: str) -> Guard:
    """With a new token, unless the system can tell this user's connections from everyone else's."""
    token = None if peers.TELLS and not is_networked(listener) else secrets.token_urlsafe(24)
    return Guard(app, listener.getsockname()[1], token, listening.own_names(host))


def is_networked(listener: socket.socket) -> bool:
    return not is_loopback(listener.getsockname()[0])


def link(page: str, guard: Guard) -> str:
    return page + f"{'&' if '?' in page else '?'}token={guard.token}" * bool(guard.token)


def open_browser(address: str) -> None:
    """On a thread, since a browser in the terminal would not return."""
    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


@contextmanager
def running(guard: Guard, listener: socket.socket) -> Iterator[threading.Event]:
    """On a thread, since a notebook's own already runs a loop. The event is set once it has stopped."""
    settings = uvicorn.Config(
        guard,
        ws="wsproto",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
        ws_per_message_deflate=False,
    )
    server, stopped = uvicorn.Server(settings), threading.Event()

    def work() -> None:
        try:
            server.run([listener])
        finally:
            stopped.set()

    threading.Thread(target=work, name="server", daemon=True).start()
    try:
        while not server.started:
            if stopped.wait(0.01):
                raise TondoError("The server did not start. Reinstall tondo, and report what is printed above.")
        yield stopped
    finally:
        server.should_exit = True
        while not stopped.wait(0.1):
            pass
