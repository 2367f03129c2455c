"""Which lights a capture drives. All is checked before any device is touched."""

import re
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tondo.errors import TondoError
from tondo.scene.scanner import Scanner
from tondo.scene.scanner_lights import groups_of
from tondo.studio.lights import adalight, ddp
from tondo.studio.lights.leds import Controller, Leds
from tondo.studio.lights.lights import Lights, Switched
from tondo.studio.lights.wiring import chain_places, name_of
from tondo.studio.studio import Studio

SCREEN, SWITCHED, NONE = "screen", "on", "simulated"
_KINDS = "screen, on, ddp://HOST[:PORT] or adalight:PORT[@BAUD]"
_DDP = re.compile(r"ddp:(?://)?(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?/?", re.IGNORECASE)
_ADALIGHT = re.compile(r"adalight:(?://)?([^@]+)(?:@([1-9]\d{3,6}))?", re.IGNORECASE)


@dataclass(frozen=True)
class LightsChoice:
    """`connect` gives lights that go off when the studio closes. `flags` say what changes the light of a pattern."""

    name: str
    connect: Callable[[Studio], Lights]
    flags: tuple[str, ...] = ()


def choose_lights(
    scanner: Scanner,
    simulated: bool,
    lights: str | None = None,
    wiring: Path | str | None = None,
    gamma: float | None = None,
    host: str | None = None,
    port: int | None = None,
    browser: bool | None = None,
) -> LightsChoice:
    name = lights.strip() if lights else NONE if simulated else _usual(scanner)
    name = name.lower() if name.lower() in (SCREEN, SWITCHED) else name
    controller = None if name in (SCREEN, SWITCHED) or not lights else _controller(name)
    if gamma is not None and not (0.2 <= gamma <= 5 and (controller or name == SCREEN)):
        raise TondoError("--gamma is for a screen or for LEDs, and lies between 0.2 and 5. Most screens have 2.2.")
    if wiring and not controller:
        raise TondoError("--wiring is for LEDs. Name them with --lights, or leave it out.")
    if name != SCREEN and (host, port, browser) != (None, None, None):
        raise TondoError("--host, --port and --no-browser are for a screen. Add --lights screen, or leave them out.")
    flags: tuple[str, ...] = (f"--gamma {gamma:g}",) if gamma else ()
    if controller:
        places, power = chain_places(wiring or "rows", scanner), gamma or 1.0
        if not np.array_equal(places, np.arange(scanner.lights)):
            flags += (f"--wiring {name_of(places, scanner)}",)
        return LightsChoice(name, lambda own: _closed(own.cleanup, Leds(controller(), places, power, own.ask)), flags)
    if name == SWITCHED:
        return LightsChoice(name, lambda own: _closed(own.cleanup, Switched(own.ask, own.notice)))
    if name == SCREEN:
        if not scanner.grid:
            raise TondoError(f"The lights of {scanner.name} lie on no grid, so a screen cannot show them.")
        where = host or "127.0.0.1", port, browser is not False
        return LightsChoice(name, partial(_screen, scanner.grid, _aspect(scanner, scanner.grid), gamma, *where), flags)
    return LightsChoice(name, lambda studio: Lights(studio.ask))


def _usual(scanner: Scanner) -> str:
    """A screen is a grid of lights with no gaps between them."""
    if scanner.lights == 1:
        return SWITCHED
    groups = groups_of(scanner) or []
    if scanner.grid and len(groups) == 1 and np.allclose(groups[0].size, groups[0].pitch, rtol=0.02):
        return SCREEN
    raise TondoError(f"Say how the lights of {scanner.name} are driven, with --lights {_KINDS}.")


def _controller(name: str) -> Callable[[], Controller]:
    if (found := _DDP.fullmatch(name)) and 0 < (port := int(found[3] or ddp.PORT)) < 65536:
        return partial(ddp.Ddp, found[1] or found[2], port)
    if found := _ADALIGHT.fullmatch(name):
        return partial(adalight.Adalight, found[1], int(found[2] or adalight.BAUD))
    raise TondoError(f"There are no lights {name!r}. Give --lights {_KINDS}.")


def _closed(cleanup: ExitStack, lights: Leds | Switched) -> Lights:
    cleanup.enter_context(closing(lights))
    return lights


def _aspect(scanner: Scanner, grid: tuple[int, int]) -> float:
    """The grid's width over its height. Along a side with one light, nothing tells, so lights count as square."""
    (rows, columns), positions = grid, scanner.emitters.positions
    if min(grid) == 1:
        return columns / rows
    first, beside, below = (positions[scanner.light_of == light].mean(axis=0) for light in (0, 1, columns))
    return float(columns * np.linalg.norm(beside - first) / (rows * np.linalg.norm(below - first)))


def _screen(
    grid: tuple[int, int], aspect: float, gamma: float | None, host: str, port: int | None, browser: bool, own: Studio
) -> Lights:
    from tondo.serving import listening, running
    from tondo.studio.lights.screen import Screen

    screen = Screen(grid, aspect, gamma, own.control, own.notice)
    listener = own.cleanup.enter_context(listening.listen(host, port))
    guard = running.guarded(screen.app, listener, host)
    own.cleanup.enter_context(running.running(guard, listener))
    links = [running.link(f"{origin}/", guard) for origin in listening.origins(listener)]
    for link in links:
        own.notice(f"Open {link}")
    if running.is_networked(listener):
        own.notice("Whoever has that address can take the screen's place, and the connection is not encrypted.")
    elif browser:  # off loopback, the screen is another computer's
        running.open_browser(links[0])
    return screen
