"""One server on one port, behind the guard, until Ctrl-C."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from nicegui import Client, app, run, ui
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from tondo.errors import TondoError
from tondo.progress import Event, Progress, silent
from tondo.serving import listening
from tondo.serving.running import guarded, is_networked, link, open_browser, running
from tondo.serving.signals import terminating_like_ctrl_c
from tondo.web import files, folders_page, layout, places
from tondo.web.projects import pages as projects
from tondo.web.wizard import page as wizard

_VIEWER = "tondo.web.viewer.page"
_serving = threading.Lock()


@dataclass(frozen=True)
class Served:
    url: str  # without the token
    folders: list[Path]
    seconds: float


def serve(
    folders: Sequence[Path],
    *,
    start: str = "/",
    simulate: bool = False,
    port: int | None = None,
    host: str = "127.0.0.1",
    browser: bool = True,
    progress: Progress = silent,
) -> Served:
    """Serve every page until Ctrl-C, and open the browser at `start`. Pages may open only what is in `folders`."""
    with _alone(), listening.listen(host, port) as listener:
        began, guard = time.monotonic(), guarded(_pages, listener, host)
        places.choose(folders)
        _prepare()
        app.state.simulate = simulate
        pages = [origin + start for origin in listening.origins(listener)]
        links = [link(page, guard) for page in pages]
        with terminating_like_ctrl_c(), running(guard, listener) as stopped, suppress(KeyboardInterrupt):
            _announce(links, is_networked(listener), progress)
            if browser:
                open_browser(links[0])
            while not stopped.wait(0.5):  # Windows delivers Ctrl-C only between waits
                pass
        return Served(pages[0], list(places.chosen()), time.monotonic() - began)


def _announce(links: list[str], networked: bool, progress: Progress) -> None:
    for address in links:
        progress(Event("app", f"Open {address}"))
    if networked:
        warning = "Whoever has that address can use the app and its folders, and the connection is not encrypted."
        progress(Event("app", warning))
    progress(Event("app", f"It may open {', '.join(map(str, places.chosen()))}. Ctrl-C stops it."))


@cache
def _prepare() -> None:
    """In place of `ui.run`, which reads the environment, may run the user's script again, and takes no guard."""
    app.config.add_run_config(
        reload=False,
        title="tondo",
        viewport="width=device-width, initial-scale=1",
        favicon=layout.ICON,
        dark=None,
        language="en-GB",
        binding_refresh_interval=0.2,
        reconnect_timeout=20,  # a busy computer must not lose a half-filled form
        message_history_length=1000,
        tailwind=True,
        unocss=None,
        prod_js=True,
        show_welcome_message=False,
        markdown=False,
    )
    for module in layout, files, folders_page, wizard, projects:
        module.register()
    app.add_exception_handler(404, _not_found)


async def _pages(scope: Scope, receive: Receive, send: Send) -> None:
    """The viewer is imported at first use, since Numba and trimesh would hold up the front page."""
    if scope.get("path", "").startswith("/view") and not _register_viewer.cache_info().currsize:
        await run.io_bound(import_module, _VIEWER)
        _register_viewer()
    await app(scope, receive, send)


@cache
def _register_viewer() -> None:
    import_module(_VIEWER).register()


async def _not_found(request: Request, _: Exception) -> Response:
    """nicegui's own would print each address, whatever it holds, in the terminal."""
    if "text/html" not in request.headers.get("accept", ""):
        return PlainTextResponse("There is nothing at this address.\n", 404)
    client = Client(ui.page(""), request=request)
    with client, layout.frame("Not found"), layout.empty_state("explore_off", "There is no such page"):
        ui.link("Back to the projects", "/")
    return client.build_response(request, 404)


@contextmanager
def _alone() -> Iterator[None]:
    if not _serving.acquire(blocking=False):
        raise TondoError("This process is already serving the app. Stop that first, or use another process.")
    try:
        yield
    finally:
        run.reset()  # so that the same process can serve again
        _serving.release()
