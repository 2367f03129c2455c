"""Random Gaussians and a camera that looks at them."""

import numpy as np

from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at
from tondo.splat.raster import layout


def random_rows(seed, count, log_scale=-2.5):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, layout.columns(3))).astype(np.float32)
    rows[:, layout.SCALE : layout.ROTATION] = rows[:, layout.SCALE : layout.ROTATION] * 0.7 + log_scale
    rows[:, layout.OPACITY] *= 3
    rows[:, layout.HIGHER_BANDS :] *= 0.3
    return rows


def camera(width, height, kind="pinhole"):
    """The wide ones stand among the Gaussians."""
    lens = {
        "pinhole": Lens.pinhole(width, height, 0.9 * width, 0.8 * width, 0.47 * width, 0.55 * height),
        "fisheye": Lens("FISHEYE", width, height, (0.27 * width, 0.29 * width, 0.47 * width, 0.55 * height)),
        "panorama": Lens("EQUIRECTANGULAR", width, height, (2 * width, height)),
    }[kind]
    place = np.array([2.0, -1.5, 1.0]) * (0.3 if lens.wide else 1)
    return Camera(lens, look_at(place, np.zeros(3), np.array([0.1, 0.0, 1.0])))


def view(width, height, degree=3, kind="pinhole"):
    return layout.viewpoint(camera(width, height, kind), degree, near=0.2, gain=(1.1, 0.9, 1.0))
