"""Objects under lamps, and what a camera sees of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tondo.arrays import Bytes, Floats, Ints
from tondo.geometry.camera import Camera
from tondo.kernels.compile import kernel
from tondo.scene.model import Rendering
from tondo.simulation.lights import STUDIO_LIGHTS, Light, illuminate
from tondo.simulation.mesh import Mesh, join
from tondo.simulation.rays import Hits, RayCaster

_GAMMA = 2.2
_CENTRE = ((0.5, 0.5),)
_ROTATED_GRID = ((0.375, 0.125), (0.875, 0.375), (0.625, 0.875), (0.125, 0.625))


@dataclass(frozen=True, eq=False)
class Material:
    """Paint under a clear coat. `texture` (S, S, 3) is sRGB, of one size throughout a studio. `gloss` (3,) is the
    share of light that the coat mirrors, and `roughness` the angle in degrees by which it blurs a lamp's edge."""

    texture: Bytes
    gloss: tuple[float, float, float] = (0.0, 0.0, 0.0)
    roughness: float = 10.0


@dataclass(frozen=True, eq=False)
class Part:
    mesh: Mesh
    material: Material


class Studio:
    """`parts` standing still under `lights`, before a black backdrop. Cameras are ideal pinholes."""

    def __init__(self, parts: Sequence[Part], lights: Sequence[Light] = STUDIO_LIGHTS) -> None:
        self.surface = join([part.mesh for part in parts])
        self.caster = RayCaster(self.surface.vertices, self.surface.faces)
        falling, seen = illuminate(self.surface, self.caster, lights)
        self._attributes = np.hstack([self.surface.normals, self.surface.uv, falling, seen]).astype(np.float32)
        self._part_of_face = np.repeat(np.arange(len(parts)), [len(part.mesh.faces) for part in parts])
        self._textures = np.stack([part.material.texture for part in parts])
        self._directions = np.array([light.direction for light in lights], np.float32)
        self._highlights = np.array(
            [[_highlight(part.material, light) for light in lights] for part in parts], np.float32
        )

    def render(self, camera: Camera) -> Rendering:
        """The noise-free, anti-aliased view, with the exact depth at each pixel's centre."""
        light, alpha = self.expose(camera)
        return Rendering(encode(light), self.depth(camera), alpha)

    def depth(self, camera: Camera) -> Floats:
        """(H, W) along the camera's axis through each pixel's centre, 0 where nothing is there."""
        return self._trace(camera, _CENTRE[0])[1].distance.reshape(camera.lens.height, camera.lens.width)

    def expose(self, camera: Camera) -> tuple[Floats, Floats]:
        """The linear light (H, W, 3) on the sensor, and the share (H, W) of each pixel that an object covers."""
        shape = camera.lens.height, camera.lens.width
        light, covered = np.zeros((*shape, 3), np.float32), np.zeros(shape, np.float32)
        linear = ((np.arange(256) / 255) ** _GAMMA).astype(np.float32)
        for offset in _ROTATED_GRID:
            rays, hits = self._trace(camera, offset)
            covered += hits.face.reshape(shape) >= 0
            surface = self.surface.faces, self._attributes, self._part_of_face
            finish = self._textures, linear, self._directions, self._highlights
            _shade(rays, hits.face, hits.weights, surface, finish, light.reshape(-1, 3))
        return light / len(_ROTATED_GRID), covered / len(_ROTATED_GRID)

    def _trace(self, camera: Camera, offset: tuple[float, float]) -> tuple[Floats, Hits]:
        (fx, fy), (cx, cy) = camera.lens.focal, camera.lens.centre
        right, down, forward = camera.camera_from_world[:3, :3]
        columns = np.outer((np.arange(camera.lens.width) + offset[0] - cx) / fx, right) + forward
        rows = np.outer((np.arange(camera.lens.height) + offset[1] - cy) / fy, down)
        rays = np.tile(rows.astype(np.float32), camera.lens.width) + columns.astype(np.float32).ravel()
        return rays.reshape(-1, 3), self.caster.cast(camera.position, rays.reshape(-1, 3))


def encode(light: Floats) -> Floats:
    """Display values from 0 to 1 for linear light."""
    return np.clip(light, 0, 1) ** (1 / _GAMMA)


def _highlight(material: Material, light: Light) -> list[float]:
    """The cosines between which a lamp's reflection fades out, then its colour."""
    outer, inner = np.cos(np.radians(np.clip(light.radius + np.array([1, -1]) * material.roughness, 0, 180)))
    solid_angle = 2 * np.pi * (1 - (outer + inner) / 2)
    return [outer, inner, *(np.pi / solid_angle * np.multiply(light.colour, material.gloss))]


@kernel
def _shade(
    rays: Floats,
    face: Ints,
    weights: Floats,
    surface: tuple[Ints, Floats, Ints],
    finish: tuple[Bytes, Floats, Floats, Floats],
    light: Floats,
) -> None:
    """Add to `light` what each ray brings back."""
    faces, attributes, part_of_face = surface
    textures, linear, directions, highlights = finish
    size = textures.shape[1]
    here = np.empty(attributes.shape[1], np.float32)  # normal, uv, falling light, the share seen of each lamp
    for ray in range(len(face)):
        hit = face[ray]
        if hit < 0:
            continue
        part, first, second, third = part_of_face[hit], faces[hit, 0], faces[hit, 1], faces[hit, 2]
        for at in range(len(here)):
            base = attributes[first, at]
            along_second, along_third = attributes[second, at] - base, attributes[third, at] - base
            here[at] = base + weights[ray, 0] * along_second + weights[ray, 1] * along_third

        x, y = here[3] * size + size - 0.5, here[4] * size + size - 0.5
        left, top, right, bottom = int(x) % size, int(y) % size, int(x + 1) % size, int(y + 1) % size
        x, y = x - int(x), y - int(y)
        for channel in range(3):
            upper = (1 - x) * textures[part, top, left, channel] + x * textures[part, top, right, channel]
            lower = (1 - x) * textures[part, bottom, left, channel] + x * textures[part, bottom, right, channel]
            light[ray, channel] += linear[int((1 - y) * upper + y * lower + 0.5)] * here[5 + channel]

        dx, dy, dz = rays[ray, 0], rays[ray, 1], rays[ray, 2]
        bounce = 2 * (dx * here[0] + dy * here[1] + dz * here[2]) / (here[0] ** 2 + here[1] ** 2 + here[2] ** 2 + 1e-12)
        length = np.sqrt(dx * dx + dy * dy + dz * dz)
        dx, dy, dz = (
            (dx - bounce * here[0]) / length,
            (dy - bounce * here[1]) / length,
            (dz - bounce * here[2]) / length,
        )
        for lamp in range(len(directions)):
            cosine = dx * directions[lamp, 0] + dy * directions[lamp, 1] + dz * directions[lamp, 2]
            outer, inner = highlights[part, lamp, 0], highlights[part, lamp, 1]
            if cosine > outer:
                inside = min((cosine - outer) / (inner - outer), 1.0)
                for channel in range(3):
                    light[ray, channel] += inside**3 * here[8 + lamp] * highlights[part, lamp, 2 + channel]
