"""What is known of a photo through a fisheye or of a panorama, before it is placed."""

from typing import Literal, TypedDict

Kind = Literal["panorama", "fisheye", "front", "back"]


class Wide(TypedDict):
    """Plain data, which can be sent to another process."""

    kind: Kind
    frame: str  # shared by the two halves of one exposure
    circle: list[float]  # x, y and radius; for a picture that has no rim, the circle through its corners
    below: list[float]  # x and y: the side of the picture that its tripod and its shade suggest is down, up to 1 long
