"""What an inspection says of each photo, and of the set."""

from collections.abc import Sequence
from dataclasses import dataclass

from tondo.errors import listed


@dataclass(frozen=True)
class Advice:
    """A `fault` will show in the model. Anything else is a suggestion. docs/inspecting.md lists the kinds."""

    kind: str
    fault: bool
    finding: str
    remedy: str
    photos: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.finding}{f': {listed(self.photos, 6)}' if self.photos else ''}. {self.remedy}."


@dataclass(frozen=True)
class InspectedPhoto:
    """Three measures of the whole frame, then three of the subject. `flags` are kinds of advice."""

    name: str
    width: int
    height: int
    luminance: float
    dynamic_range: float
    entropy: float
    level: float  # of the brightest hundredth, from 0 to 1 in linear light
    clipped: float  # as a share
    blur_px: float
    flags: Sequence[str] = ()
