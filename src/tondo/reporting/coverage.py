"""Where a lens calibration has seen its board, and how far it can be trusted across the picture."""

import numpy as np
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from tondo.calibration.lens import LensEstimate
from tondo.reporting.charts import series_colour

_LEVELS = 0, 0.1, 0.2, 0.5, 1, 2, 5, 10
_SHADES = "#ffffff", "#f7f3ea", "#f5e9cf", "#f3d9a8", "#efbe86", "#e59a6b", "#d2704f", "#a8452f"


def coverage_figure(estimate: LensEstimate) -> Figure:
    width, height = estimate.lens.width, estimate.lens.height
    figure = Figure((11, 1.3 + 6 * min(height / width, 1.1)), facecolor="white", layout="constrained")
    picture, bars = figure.subplots(1, 2, width_ratios=(2.2, 1))

    rows, columns = estimate.doubt.shape
    across, down = np.linspace(0, width, columns), np.linspace(0, height, rows)
    shades = {"cmap": ListedColormap(_SHADES), "norm": BoundaryNorm(_LEVELS, len(_SHADES), extend="max")}
    doubt = picture.contourf(across, down, estimate.doubt, _LEVELS, extend="max", **shades)
    if circle := estimate.circle:
        doubt.set_clip_path(picture.add_patch(Circle((circle.x, circle.y), circle.radius, fill=False, color="grey")))
    figure.colorbar(doubt, format="%g", shrink=0.8, label="Uncertainty (pixels, 1σ)")
    corners = np.concatenate([seen.pixels for seen in estimate.sightings.values()])
    picture.scatter(*corners.T, s=6, color=series_colour(0), linewidths=0)
    centre, spread = estimate.lens.centre, estimate.deviations
    picture.errorbar(*centre, xerr=2 * spread["cx"], yerr=2 * spread["cy"], color="black", marker="+", ms=16, lw=2)
    picture.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xlabel="Pixels")
    picture.set_title(f"{len(corners):,} corners seen, and the principal point (+)", loc="left")

    errors = list(estimate.photo_rms.values())
    bars.bar(np.arange(1, len(errors) + 1), errors, color=series_colour(0))
    bars.axhline(estimate.rms, color=series_colour(1))
    bars.set(xlabel="Photo used, in name order", ylabel="Error (pixels, RMS)")
    bars.locator_params(axis="x", integer=True)
    bars.spines[["top", "right"]].set_visible(False)
    bars.set_title(f"{len(errors)} photos, {estimate.rms:.2f} px in all", loc="left")
    return figure
