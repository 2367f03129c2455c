"""How long work reports on itself. Nothing below the command line prints."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    """A stage's progress, or, with no `fraction`, a notice that should stay on screen."""

    stage: str
    message: str = ""
    fraction: float | None = None
    seconds_left: float | None = None


Progress = Callable[[Event], None]


def silent(event: Event) -> None:
    """The default callback."""
