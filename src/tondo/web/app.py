"""`tondo app`: capture, reconstruct, measure and share, in a browser."""

from collections.abc import Sequence
from pathlib import Path

from tondo.progress import Progress, silent
from tondo.web.folders import starting_folders
from tondo.web.server import Served, serve


def app(
    folders: str | Path | Sequence[str | Path] = (),
    *,
    simulate: bool = False,
    browser: bool = True,
    port: int | None = None,
    host: str = "127.0.0.1",
    progress: Progress = silent,
) -> Served:
    """Serve the app until Ctrl-C. Its address is the first notice that `progress` gets.

    It opens only what is in `folders`, and puts new work in the first. With `simulate`, it never looks for devices.
    Any `host` but loopback opens it to a network. Its address then carries a token, as it always does off Linux.
    """
    named = [folders] if isinstance(folders, str | Path) else folders
    chosen = starting_folders([Path(folder).expanduser() for folder in named])
    return serve(chosen, simulate=simulate, port=port, host=host, browser=browser, progress=progress)
