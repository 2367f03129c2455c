"""An inspection as a page and as a spreadsheet."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tondo.imaging.measures import HIGH_FROM, MID_FROM, over_black
from tondo.reporting.advice import Advice, InspectedPhoto
from tondo.reporting.charts import bars_by_photo, blank_chart, series_colour
from tondo.reporting.embedding import embed_pixels
from tondo.reporting.orbit import Orbit
from tondo.reporting.tables import Column, Table, Value, as_csv
from tondo.reporting.templating import render
from tondo.scene.photos import UnreadablePhoto, read_photo

_CHANNELS = {"red": "#c2502e", "green": "#2b8a5e", "blue": "#1f4e8c"}
_SHOWN, _THUMBNAIL_SIDE, _MOST_NAMES = 6, 360, 300


def inspection_page(title: str, found: Mapping[str, Any], orbit: Orbit | None, files: Mapping[str, Path]) -> str:
    """`found` holds the fields of an `Inspection`."""
    photos: Sequence[InspectedPhoto] = found["photos"]

    def by_photo(values: list[float], label: str, *kinds: str) -> Figure:
        figure = bars_by_photo(np.array(values), label)
        marked = [(number, values[number - 1]) for number, own in enumerate(photos, 1) if {*kinds} & {*own.flags}]
        figure.axes[0].plot(*np.reshape(marked, (-1, 2)).T, "o", ms=4, color=series_colour(1), clip_on=False)
        return figure

    return render(
        "inspection.html",
        title=title,
        **found,
        examples=lambda advice: _examples(advice, files),
        most_names=_MOST_NAMES,
        colours=_histogram({_CHANNELS[name]: found["histograms"][name] for name in _CHANNELS}, "Level"),
        greys=_histogram({"#55524c": found["histograms"]["luminance"]}, "Luminance"),
        blur=by_photo([own.blur_px for own in photos], "Blur (pixels)", "blurred"),
        brightness=by_photo([own.luminance for own in photos], "Luminance", "black", "dark", "uneven"),
        clipping=by_photo([100 * own.clipped for own in photos], "Burnt out (%)", "clipped"),
        coverage=_coverage(orbit) if orbit else None,
    )


def inspection_table(photos: Sequence[InspectedPhoto]) -> str:
    return records_csv([asdict(photo) | {"flags": " ".join(photo.flags)} for photo in photos])


def records_csv(records: Sequence[Mapping[str, Value]]) -> str:
    """With the first one's keys for headings."""
    return as_csv(Table("", "", "", list(map(Column, records[0])), [[list(row.values()) for row in records]]))


def _examples(advice: Advice, files: Mapping[str, Path]) -> dict[str, str]:
    shown = {}
    for name in advice.photos[:_SHOWN]:
        with suppress(UnreadablePhoto, KeyError):
            shown[name] = embed_pixels(over_black(read_photo(files[name], _THUMBNAIL_SIDE)), _THUMBNAIL_SIDE)
    return shown


def _histogram(counts: Mapping[str, list[int]], across: str) -> Figure:
    """On a logarithmic scale, or a black backdrop would flatten everything else."""
    figure, axes = blank_chart(across, "Share of pixels (%)")
    for colour, own in counts.items():
        shares = 100 * np.array(own) / sum(own)
        axes.stairs(shares, color=colour, lw=0.9)
        axes.stairs(shares, color=colour, alpha=0.12, fill=True)
    axes.set(yscale="log", ylim=(0.001, 100), xlim=(-2, 258), xticks=[0, MID_FROM, 128, HIGH_FROM, 255])
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    return figure


def _coverage(orbit: Orbit) -> Figure:
    figure, axes = blank_chart("Round the subject (degrees)", "Elevation (degrees)")
    axes.plot(orbit.azimuth, orbit.elevation, "o", ms=3, color=series_colour(0), clip_on=False)
    axes.set(xlim=(0, 360), xticks=range(0, 361, 45), ylim=(min(0, orbit.elevation.min() - 5), 90))
    return figure
