"""The plain values that pass between the training loop and a back end."""

from functools import cache
from typing import NamedTuple

import numpy as np

from tondo.arrays import Floats
from tondo.geometry.camera import Camera
from tondo.geometry.gaussians import Gaussians
from tondo.geometry.projections import EQUIDISTANT, EQUIRECTANGULAR, PINHOLE

# Columns of a Gaussian's parameters, and of both its Adam moments. Harmonics follow as (coefficient, channel).
MEAN, SCALE, ROTATION, OPACITY, COLOUR, HIGHER_BANDS = 0, 3, 6, 10, 11, 14

# Columns of the statistics that steps gather for growth and pruning. All are sums but the last.
IN_VIEW = 0  # steps in which it fell inside the picture and was updated
PULL = 1  # length of the gradient for its centre, with the picture's sides two units long
ABSOLUTE_PULL = 2  # the same, with opposing pixels adding up rather than cancelling
WEIGHT = 3  # its blend weight, as a share of the picture
LARGEST_RADIUS = 4  # how far it reached from its centre, as a share of the picture's longer side
STATISTICS = 5

# Gradients for one photo's own corrections: a shift and a turn in the camera's frame, and the log of each gain.
SHIFT, TURN, GAIN, CORRECTIONS = 0, 3, 6, 9

# Columns of a footprint's gradient, as sums over pixels: h, its five moments, the absolute pull, the blend weight.
H, MOMENTS, ABSOLUTE, BLENDED, CHANNELS = 0, 1, 6, 8, 9

NEAR = 0.002  # the near plane, as a share of the scene's typical depth
_BEYOND_THE_RIM = 0.3  # radians; farther behind a fisheye, a Gaussian's footprint would stretch across the picture

Triple = tuple[float, float, float]


def columns(degree: int) -> int:
    return COLOUR + 3 * (degree + 1) ** 2


class Shortcuts(NamedTuple):
    """What blending may skip. The defaults give the classic picture; early training can do with less."""

    faint: float = 0.0  # skip groups of pixels where a Gaussian's alpha stays below 2^faint / 255
    opaque: float = 1e-4  # stop once their transmittance is below this


class Dropout(NamedTuple):
    """Hide a share of the Gaussians. `stride` and `phase`, from 0 to 1, choose which."""

    share: float = 0.0
    stride: float = 0.0
    phase: float = 0.0
    boost: float = 0.0  # for the others, as the base-2 logarithm of a factor on their opacity


class Viewpoint(NamedTuple):
    rotation: tuple[Triple, Triple, Triple]
    translation: Triple
    lens: tuple[float, ...]  # as `tondo.geometry.projections` takes it
    width: int
    height: int
    harmonics: int  # how many coefficients of each channel are in use
    gain: Triple
    shortcuts: Shortcuts = Shortcuts()
    dropout: Dropout = Dropout()


class Rates(NamedTuple):
    """One Adam step. A strategy's penalties weigh the mean opacity and scale; a back end's weigh each value."""

    mean: float = 0.0
    mean_per_distance: float = 0.0  # added for each unit of distance from the camera, so that steps are even in pixels
    scale: float = 0.0
    rotation: float = 0.0
    opacity: float = 0.0
    colour: float = 0.0
    higher_bands: float = 0.0
    opacity_penalty: float = 0.0
    scale_penalty: float = 0.0
    betas: tuple[float, float] = (0.9, 0.999)
    only_visible: bool = False  # leave alone whatever coloured no pixel


class Loss(NamedTuple):
    """Weights of the mean absolute error, the mean squared error and 1 − SSIM."""

    absolute: float = 0.8
    squared: float = 0.0
    structure: float = 0.2
    window: int = 11  # pixels across SSIM's window

    def weights(self, values: int) -> Triple:
        """For each of so many values."""
        return self.absolute / values, self.squared / values, self.structure / values


@cache
def ssim_window(taps: int) -> tuple[float, ...]:
    """A Gaussian with the standard σ = 1.5 at 11 taps, and in proportion at other odd lengths."""
    weights = np.exp(-0.5 * (np.arange(-(taps // 2), taps // 2 + 1) * 11 / (1.5 * taps)) ** 2)
    return tuple((weights / weights.sum()).tolist())


def viewpoint(
    camera: Camera, degree: int, near: float, gain: Triple = (1.0, 1.0, 1.0), slant: Triple = (0.0, 0.0, 0.0)
) -> Viewpoint:
    """A `slant` changes the order of blending. It is for steps only, as it spoils the depths."""
    lens, (x, y, z) = camera.lens, camera.camera_from_world[:3].tolist()
    (fx, fy), (cx, cy) = lens.focal, lens.centre
    across, down = max(cx, lens.width - cx), max(cy, lens.height - cy)  # a cropped photo lies off its axis
    limits = (lens.reach + _BEYOND_THE_RIM, 0) if lens.fisheye else (1.3 * across / fx, 1.3 * down / fy)
    kind = EQUIDISTANT if lens.fisheye else EQUIRECTANGULAR if lens.wide else PINHOLE
    return Viewpoint(
        rotation=((x[0], x[1], x[2]), (y[0], y[1], y[2]), (z[0], z[1], z[2])),
        translation=(x[3], y[3], z[3]),
        lens=tuple(map(float, (fx, fy, cx, cy, *limits, near, kind, *slant))),
        width=int(lens.width),
        height=int(lens.height),
        harmonics=(degree + 1) ** 2,
        gain=gain,
    )


def as_rows(gaussians: Gaussians) -> Floats:
    harmonics = gaussians.harmonics.reshape(len(gaussians), 3 * gaussians.harmonics.shape[1])
    parts = gaussians.means, gaussians.log_scales, gaussians.wxyz, gaussians.opacity_logits[:, None], harmonics
    return np.concatenate(parts, axis=1, dtype=np.float32)


def from_rows(rows: Floats) -> Gaussians:
    means, log_scales, wxyz, opacity, harmonics = np.split(rows, [SCALE, ROTATION, OPACITY, COLOUR], axis=1)
    return Gaussians(means, log_scales, wxyz, opacity[:, 0], harmonics.reshape(len(rows), harmonics.shape[1] // 3, 3))
