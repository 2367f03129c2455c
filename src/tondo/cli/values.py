"""The kinds of value that flags take."""

import argparse
import math
from collections.abc import Callable

from tondo.errors import TondoError
from tondo.geometry.lengths import parse_length


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number of at least {least}, not {text!r}")
        return int(text)

    return whole_number


def above_zero(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number above zero, not {text!r}")
    return number


def picture_size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    if not (width.isdecimal() and height.isdecimal()):
        raise argparse.ArgumentTypeError(f"expected a width and a height, such as 800x600, not {text!r}")
    return int(width), int(height)


def length(text: str) -> float:
    try:
        return parse_length(text)
    except TondoError as error:
        raise argparse.ArgumentTypeError(str(error).rstrip(".")) from error


class Several(argparse.Action):
    """A value, or a list of them where the flag is repeated."""

    def __call__(self, _: object, options: argparse.Namespace, value: object, __: object = None) -> None:
        earlier = getattr(options, self.dest, None)
        earlier = earlier if isinstance(earlier, list) else [earlier] if earlier else []
        setattr(options, self.dest, [*earlier, value] if earlier else value)
