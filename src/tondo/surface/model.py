"""A textured mesh, as a `Model`."""

import numpy as np

from tondo.arrays import Floats
from tondo.device import Device
from tondo.geometry.camera import Camera
from tondo.geometry.cloud import Cloud
from tondo.geometry.rays import Hits, RayCaster
from tondo.geometry.textured import TexturedMesh
from tondo.kernels.pool import parallel_map
from tondo.scene.model import Rendering

_RAYS_AT_ONCE = 1 << 16


class MeshModel:
    """Unlit, since the photos' light is in the texture. A pixel is the mean of `samples` × `samples` rays, or jagged
    edges and a texture finer than the picture would count against the mesh."""

    def __init__(self, mesh: TexturedMesh, samples: int = 2) -> None:
        self.mesh, self._samples = mesh, samples
        self._caster = RayCaster(mesh.vertices, mesh.faces)
        self._texels = (mesh.uv * mesh.texture.shape[1::-1] - 0.5).astype(np.float32)

    def on(self, device: Device) -> "MeshModel":
        """Rays are always cast on the CPU."""
        return self

    def render(self, camera: Camera) -> Rendering:
        width, height = camera.lens.width, camera.lens.height
        rows = max(1, _RAYS_AT_ONCE // (width * self._samples**2))
        bands = parallel_map(lambda top: self._band(camera, top, min(rows, height - top)), range(0, height, rows))
        planes = np.concatenate(bands)
        alpha = planes[..., 4]
        depth = np.divide(planes[..., 3], alpha, out=np.zeros_like(alpha), where=alpha > 0)
        return Rendering(planes[..., :3] / np.float32(255), depth, alpha)

    def points(self) -> Cloud:
        """The middle of each face."""
        colours = self._colours(self._texels.mean(axis=1))
        return Cloud(self.mesh.vertices[self.mesh.faces].mean(axis=1), colours.round().astype(np.uint8))

    def _cast(self, camera: Camera, pixels: Floats) -> Hits:
        """Distances are depths, as `Camera.see` has them."""
        rays = camera.points_at(pixels, np.ones(len(pixels))) - camera.position
        seen = np.isfinite(rays[:, 0])  # a fisheye has no rays in its corners
        hits = self._caster.cast(camera.position, rays if seen.all() else np.where(seen[:, None], rays, 1))
        hits.face[~seen] = -1
        return hits

    def _band(self, camera: Camera, top: int, rows: int) -> Floats:
        """(rows, width, 5): colour, depth and 1, averaged with zeros for the rays that miss."""
        width, samples = camera.lens.width, self._samples
        grid = np.indices((rows * samples, width * samples))[::-1].reshape(2, -1).T
        hits = self._cast(camera, (grid + 0.5) / samples + [0, top])
        met = np.flatnonzero(hits.face >= 0)
        corners, (second, third) = self._texels[hits.face[met]], hits.weights[met].T[..., None]
        values = np.zeros((len(grid), 5), np.float32)
        values[met, :3] = self._colours(
            corners[:, 0] * (1 - second - third) + corners[:, 1] * second + corners[:, 2] * third
        )
        values[met, 3], values[met, 4] = hits.distance[met], 1
        by_row = values.reshape(rows, samples, width, samples, 5).sum(axis=1)
        return np.asarray(sum(by_row[:, :, column] for column in range(samples)) / np.float32(samples**2))

    def _colours(self, texels: Floats) -> Floats:
        """Between the four nearest."""
        texture = self.mesh.texture
        last = np.array(texture.shape[1::-1]) - 1
        low = np.floor(texels).astype(np.intp)
        across, down = (texels - low).astype(np.float32).T[..., None]
        (left, top), (right, bottom) = low.clip(0, last).T, (low + 1).clip(0, last).T
        upper, lower = (texture[row, left] * (1 - across) + texture[row, right] * across for row in (top, bottom))
        return np.asarray(upper * (1 - down) + lower * down)
