"""A 360° camera on a tripod. The rig's frame is the front lens's, moved to the middle of the body."""

from dataclasses import dataclass

import numpy as np

from tondo.arrays import Bools, Floats
from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at, rigid
from tondo.simulation import decor
from tondo.simulation.foliage import spindle
from tondo.simulation.lights import bearing
from tondo.simulation.mesh import block, join, lathe
from tondo.simulation.options import TourOptions
from tondo.simulation.rig import spin
from tondo.simulation.studio import Material, Part, Studio, corner_grid

HEIGHT = 1.45  # metres from the tripod's feet to the lenses
_APART = 0.03
_CIRCLE = 0.485  # its radius, in the picture's shorter side
_FADE = np.radians(2)  # over which the rim goes black
_SURROUND = np.float32(0.0012)  # stray light outside the circle


@dataclass(frozen=True, eq=False)
class Eye:
    """One lens. A pixel's light is the world's times `passed` (H, W, 1), plus `added` (H, W, 3): the tripod's, and
    stray light. `clear` (H, W) marks the pixels that show the world alone."""

    folder: str
    lens: Lens
    camera_from_rig: Floats
    fan: Floats
    passed: Floats
    added: Floats
    clear: Bools

    def camera(self, rig_from_world: Floats) -> Camera:
        return Camera(self.lens, self.camera_from_rig @ rig_from_world)

    def light(self, studio: Studio, rig_from_world: Floats) -> Floats:
        return studio.expose(self.camera(rig_from_world), self.fan)[0] * self.passed + self.added


def eyes(options: TourOptions, rng: np.random.Generator) -> list[Eye]:
    """In the order in which their pictures stand side by side."""
    (width, height), edge, tripod = options.lens_size, np.radians(options.field / 2), _tripod(rng)
    if options.camera == "panorama":
        return [_eye("", Lens("EQUIRECTANGULAR", width, height, (width, height)), np.eye(4), np.inf, tripod)]
    forward = rigid(np.eye(3), (0, 0, -_APART / 2))
    mounts = {"": forward}
    if options.camera == "dual-fisheye":
        mounts = {"front/": forward, "back/": spin(rng.normal(0, 0.6, 3)) @ forward @ spin((0, 180, 0))}
    return [_eye(name, _fisheye(width, height, edge, rng), mount, edge, tripod) for name, mount in mounts.items()]


def _fisheye(width: int, height: int, edge: float, rng: np.random.Generator) -> Lens:
    at_edge = np.array([0.05, -0.08, 0.012, -0.004]) * rng.uniform(0.88, 1.12, 4)  # each term's share of the radius
    side = min(width, height)
    focal = _CIRCLE * side * rng.uniform(0.995, 1.005) / (edge * (1 + at_edge.sum()))
    centre = np.array([width, height]) / 2 + side * rng.uniform(-0.007, 0.007, 2)
    params = focal, focal, *centre, *(at_edge / edge ** np.arange(2, 10, 2))
    return Lens("OPENCV_FISHEYE", width, height, tuple(map(float, params)))


def _eye(folder: str, lens: Lens, camera_from_rig: Floats, edge: float, tripod: Studio) -> Eye:
    """`edge` is the angle from the axis at which the circle ends."""
    grid = corner_grid(lens.width, lens.height)
    if lens.fisheye:  # round about its centre, so one row of rays gives them all
        angles = np.linspace(0, edge + _FADE, 4096)
        radii = lens.project(np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]))[:, 0] - lens.centre[0]
        offsets = grid - lens.centre
        radius = np.linalg.norm(offsets, axis=-1, keepdims=True)
        lean = np.interp(radius, radii, angles, right=np.nan)
        fan = np.dstack([offsets * np.sin(lean) / np.maximum(radius, 1e-9), np.cos(lean)]).astype(np.float32)
    else:
        fan = lens.unproject(grid).astype(np.float32)
    corners = np.arccos(fan[..., 2].clip(-1, 1))
    lean = np.nan_to_num((corners[:-1, :-1] + corners[1:, 1:]) / 2, nan=np.pi)
    rim = (np.clip((edge - lean) / _FADE + 0.5, 0, 1) * (1 - 0.25 * np.minimum(lean / edge, 1) ** 6))[..., None]
    light, hidden = tripod.expose(Camera(lens, camera_from_rig), fan)
    passed, added = rim * (1 - hidden[..., None]), rim * light + (rim < 0.1) * _SURROUND
    clear = (hidden == 0) & (lean < edge - _FADE / 2)
    return Eye(folder, lens, camera_from_rig, fan, passed.astype(np.float32), added.astype(np.float32), clear)


def _tripod(rng: np.random.Generator) -> Studio:
    """With the camera's own body, in the rig's frame."""
    hub = np.array([0, 0, 0.55 - HEIGHT])
    pole = lathe((0, 0, 0), [(0, hub[2] - 0.05), (0.022, hub[2] - 0.04), (0.012, hub[2] + 0.04), (0.009, -0.1)])
    legs = [
        spindle(hub, 0.36 * bearing(turn, 0) - (0, 0, 0.55), 0.016, 0.016, rng)
        for turn in rng.uniform(0, 120) + np.array([0, 120, 240])
    ]
    body = block((-0.022, -0.011, -0.11), (0.022, 0.011, -0.02))
    mesh = join([pole, *legs, body]).moved(look_at((0, 0, 0), (0, 1, 0)))
    shading = np.tile(0.7 - 0.3 * mesh.normals[:, 1:2] + 0.2 * mesh.normals[:, :1], 3)
    return Studio([Part(mesh, Material(decor.mottled((58, 58, 62), rng, 0.1, 64)), shading)], ())
