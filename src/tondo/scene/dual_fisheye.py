"""One frame that holds both lenses of a 360° camera, side by side or one above the other."""

from typing import Any, TypeVar

from numpy.typing import NDArray

from tondo.arrays import Bytes, Floats
from tondo.scene.circles import Circle, find_circle

LENSES = ("front", "back")

Picture = TypeVar("Picture", bound=NDArray[Any])

_LEAST_ASPECT = 1.45
_SAME_RADIUS = 0.06


def half_size(size: tuple[int, int]) -> tuple[int, int]:
    """The width and height of each lens's picture, in a frame of this size."""
    width, height = size
    return (width // 2, height) if width >= height else (width, height // 2)


def split_frame(frame: Picture) -> tuple[Picture, Picture]:
    """The front (left or upper) and back halves, unturned.

    The cut follows from the size alone, so a calibration fits every photo of its camera. A circle need not be central.
    """
    width, height = half_size((frame.shape[1], frame.shape[0]))
    return frame[:height, :width], frame[-height:, -width:]  # type: ignore[return-value]


def find_circles(frame: Bytes | Floats) -> tuple[Circle, Circle] | None:
    """Each lens's circle in its own half, or None if this is not a dual fisheye's frame."""
    if max(frame.shape[:2]) < _LEAST_ASPECT * min(frame.shape[:2]):
        return None
    front, back = map(find_circle, split_frame(frame))
    return (front, back) if front and back and abs(front.radius / back.radius - 1) < _SAME_RADIUS else None
