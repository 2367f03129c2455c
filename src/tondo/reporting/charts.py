"""The report's charts. Users' names go in the page's text and never in here, where fonts and TeX would mangle them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tondo.arrays import Floats, Ints

_PALETTE = "#1f4e8c", "#c2502e", "#2b8a7e", "#c4952b", "#7a4f9e", "#5c6570", "#c25b8f", "#6d8f2b"
_INK, _RULE = "#55524c", "#e4e0d8"
_MOST_BARS = 200


def series_colour(number: int) -> str:
    return _PALETTE[number % len(_PALETTE)]


def error_histogram(errors: Floats) -> Figure:
    figure, axes = blank_chart("Error (pixels)", "Share of sightings (%)")
    limit = max(1.0, float(np.percentile(errors, 99.5)))
    counts, edges = np.histogram(np.minimum(errors, limit), 40, (0, limit))
    axes.bar(edges[:-1], 100 * counts / len(errors), 0.85 * edges[1], align="edge", color=_PALETTE[0])
    return figure


def bars_by_photo(values: Floats | Ints, label: str) -> Figure:
    figure, axes = blank_chart("Photo, in name order", label)
    if len(values) <= _MOST_BARS:
        axes.bar(np.arange(1, len(values) + 1), values, 0.8, color=_PALETTE[0])
    else:
        axes.stairs(values, np.arange(len(values) + 1) + 0.5, fill=True, color=_PALETTE[0])
    axes.set_xlim(0.4, len(values) + 0.6)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    return figure


def turn_steps(degrees: Sequence[float]) -> Figure:
    figure, axes = blank_chart("Step", "Turn (degrees)")
    axes.axhline(float(np.mean(degrees)), color=_INK, lw=0.8, ls="--")
    axes.plot(np.arange(1, len(degrees) + 1), degrees, color=_PALETTE[0], lw=0.8, marker="o", ms=3)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    return figure


def training_curves(curves: Sequence[dict[str, list[float]]], column: str, label: str) -> Figure:
    """One line for each model, in `series_colour`."""
    longest = max(max(curve.get("seconds") or [0]) for curve in curves)
    unit, seconds = ("minutes", 60) if longest > 240 else ("seconds", 1)
    figure, axes = blank_chart(f"Time ({unit})", label)
    for number, curve in enumerate(curves):
        times, values = (np.array(curve.get(key, []), float) for key in ("seconds", column))
        if not values.any():  # a NeRF has no Gaussians
            continue
        axes.plot(
            times / seconds, values, color=series_colour(number), lw=1.6, marker="o", ms=3.5, markevery=slice(-1, None)
        )
    axes.set_xlim(left=0)
    return figure


def blank_chart(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((4.6, 2.7), facecolor="white")
    axes = figure.add_axes((0.16, 0.18, 0.81, 0.78), facecolor="white")
    axes.set_xlabel(across, color=_INK, size=9)
    axes.set_ylabel(up, color=_INK, size=9)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_INK)
    axes.tick_params(colors=_INK, labelsize=8, length=0, pad=4)
    axes.grid(axis="y", color=_RULE)
    axes.set_axisbelow(True)
    axes.yaxis.set_major_formatter("{x:,.10g}")
    return figure, axes
