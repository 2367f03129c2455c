"""A lens at a place."""

from dataclasses import dataclass

import numpy as np

from tondo.arrays import Bools, Floats
from tondo.geometry.lens import Lens


@dataclass(frozen=True, eq=False)
class Camera:
    """`camera_from_world` is a rigid 4×4 matrix in float64."""

    lens: Lens
    camera_from_world: Floats

    @property
    def position(self) -> Floats:
        return -self.camera_from_world[:3, 3] @ self.camera_from_world[:3, :3]

    @property
    def forward(self) -> Floats:
        return self.camera_from_world[2, :3]

    @property
    def matrix(self) -> Floats:
        """The 3×3 calibration matrix. Like `see` and the methods after it, it leaves out the lens's distortion."""
        (fx, fy), (cx, cy) = self.lens.focal, self.lens.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def ideal(self, longest_side: float) -> "Camera":
        """Without distortion, and reduced if it is larger than that."""
        lens, scale = self.lens, min(1, longest_side / max(self.lens.width, self.lens.height))
        width, height = (max(1, round(side * scale)) for side in (lens.width, lens.height))
        return Camera(lens.resized(width, height).ideal(), self.camera_from_world)

    def scaled(self, factor: float) -> "Camera":
        """The same view of a world that is `factor` times the size."""
        pose = self.camera_from_world.copy()
        pose[:3, 3] *= factor
        return Camera(self.lens, pose)

    def see(self, points: Floats) -> tuple[Floats, Floats]:
        """The pixels (N, 2) and depths (N,) of points in the world, in the points' own precision.

        Through a wide lens, depth is the range.
        """
        if self.lens.wide:
            local = (points - self.position) @ self.camera_from_world[:3, :3].T
            pixels = self.lens.ideal().project(local)
            return pixels.astype(points.dtype), np.linalg.norm(local, axis=1).astype(points.dtype)
        projection = (self.matrix @ self.camera_from_world[:3]).astype(points.dtype)
        scaled = projection[:, :3] @ points.T + projection[:, 3:]
        with np.errstate(divide="ignore", invalid="ignore"):
            return (scaled[:2] / scaled[2]).T, scaled[2]

    def frames(self, pixels: Floats, depths: Floats) -> Bools:
        """Which of what `see` returned is in the picture."""
        x, y = pixels.T
        inside: Bools = (depths > 0) & (x >= 0) & (y >= 0) & (x < self.lens.width) & (y < self.lens.height)
        if self.lens.fisheye:
            ideal = self.lens.ideal()
            inside &= np.linalg.norm((pixels - ideal.centre) / ideal.focal, axis=1) < ideal.reach
        return inside

    def warp_to(self, other: "Camera") -> Floats:
        """For pinholes: (3, 4), from (x·depth, y·depth, depth, 1) in this one's pixels to the other's."""
        relative = (other.camera_from_world @ np.linalg.inv(self.camera_from_world))[:3]
        return np.asarray(
            other.matrix @ np.column_stack([relative[:, :3] @ np.linalg.inv(self.matrix), relative[:, 3]])
        )

    def points_at(self, pixels: Floats, depths: Floats) -> Floats:
        """The inverse of `see`."""
        if self.lens.wide:
            ways = self.lens.ideal().unproject(pixels) @ self.camera_from_world[:3, :3]
            return np.asarray(ways * depths[:, None] + self.position, depths.dtype)
        world_from_pixel = self.camera_from_world[:3, :3].T @ np.linalg.inv(self.matrix)
        rays = world_from_pixel[:, :2] @ pixels.T + world_from_pixel[:, 2:]
        return np.asarray(rays * depths + self.position[:, None], depths.dtype).T
