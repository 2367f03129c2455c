"""Where rays first meet a triangle mesh."""

from dataclasses import dataclass
from math import ceil, log2

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.kernels.compile import kernel

_LEAF = 4


@dataclass(frozen=True, eq=False)
class Hits:
    """For each ray, the `face` (N,) it met or −1, the `distance` (N,) in lengths of its direction or 0,
    and the `weights` (N, 2) of that face's second and third corners."""

    face: Ints
    distance: Floats
    weights: Floats


class RayCaster:
    """A balanced tree of boxes. Node n has the children 2n and 2n + 1, so the tree needs no pointers."""

    def __init__(self, vertices: Floats, faces: Ints) -> None:
        corners = vertices[faces].astype(np.float32)
        levels = max(1, ceil(log2(len(faces) / _LEAF)))
        # A few faces are listed twice, so that every leaf holds the same number.
        order = np.linspace(0, len(faces) - 1, ceil(len(faces) / 2**levels) * 2**levels).round().astype(np.int32)
        centres = np.ascontiguousarray(corners.mean(axis=1).T)
        for level in range(levels):
            groups = order.reshape(2**level, -1)
            spread = centres.take(groups, axis=1)
            along_longest = spread[np.ptp(spread, axis=2).argmax(axis=0), np.arange(len(groups))]
            order = np.take_along_axis(groups, along_longest.argpartition(groups.shape[1] // 2), axis=1).ravel()
        corners = corners[order]
        leaves = corners.reshape(2**levels, -1, 3)
        self._boxes = np.zeros((2 * len(leaves), 2, 3), np.float32)
        self._boxes[len(leaves) :, 0], self._boxes[len(leaves) :, 1] = leaves.min(axis=1), leaves.max(axis=1)
        for first in 2 ** np.arange(levels)[::-1]:
            left, right = self._boxes[2 * first : 4 * first : 2], self._boxes[2 * first + 1 : 4 * first : 2]
            self._boxes[first : 2 * first, 0] = np.minimum(left[:, 0], right[:, 0])
            self._boxes[first : 2 * first, 1] = np.maximum(left[:, 1], right[:, 1])
        corners[:, 1:] -= corners[:, :1]
        self._triangles, self._order = corners, order

    def cast(self, origins: Floats, directions: Floats) -> Hits:
        """`origins` and `directions` are (N, 3), or (3,) for one that all rays share."""
        starts, ways = (np.array(values, np.float32, order="C", ndmin=2) for values in (origins, directions))
        count = np.broadcast_shapes(starts.shape, ways.shape)[0]
        hits = Hits(np.full(count, -1, np.int32), np.zeros(count, np.float32), np.zeros((count, 2), np.float32))
        _cast(self._boxes, self._triangles, self._order, starts, ways, hits.face, hits.distance, hits.weights)
        return hits


@kernel
def _cast(
    boxes: Floats,
    triangles: Floats,
    order: Ints,
    origins: Floats,
    directions: Floats,
    face: Ints,
    distance: Floats,
    weights: Floats,
) -> None:
    leaves = len(boxes) // 2
    per_leaf = len(triangles) // leaves
    zero, one, tiny, far = np.float32(0), np.float32(1), np.float32(1e-20), np.float32(1e30)
    slack = np.float32(1e-4)  # rounding must not let a ray slip between two faces
    waiting, entries = np.empty(64, np.int64), np.empty(64, np.float32)
    for ray in range(len(face)):
        start, way = min(ray, len(origins) - 1), min(ray, len(directions) - 1)
        x, y, z = origins[start, 0], origins[start, 1], origins[start, 2]
        dx, dy, dz = directions[way, 0], directions[way, 1], directions[way, 2]
        per_x, per_y, per_z = one / (dx + tiny), one / (dy + tiny), one / (dz + tiny)
        nearest = far
        waiting[0], entries[0], count = 1, zero, 1
        while count:
            count -= 1
            node = waiting[count]
            if entries[count] > nearest:
                continue
            if node < leaves:
                before = count
                for child in range(2 * node, 2 * node + 2):
                    x0, x1 = (boxes[child, 0, 0] - x) * per_x, (boxes[child, 1, 0] - x) * per_x
                    y0, y1 = (boxes[child, 0, 1] - y) * per_y, (boxes[child, 1, 1] - y) * per_y
                    z0, z1 = (boxes[child, 0, 2] - z) * per_z, (boxes[child, 1, 2] - z) * per_z
                    enter = max(min(x0, x1), min(y0, y1), min(z0, z1), zero)
                    if enter <= min(max(x0, x1), max(y0, y1), max(z0, z1), nearest) * (one + slack):
                        waiting[count], entries[count] = child, enter
                        count += 1
                if count == before + 2 and entries[before] < entries[before + 1]:  # the nearer box goes on top
                    waiting[before], waiting[before + 1] = waiting[before + 1], waiting[before]
                    entries[before], entries[before + 1] = entries[before + 1], entries[before]
                continue
            for at in range((node - leaves) * per_leaf, (node - leaves + 1) * per_leaf):  # Möller and Trumbore's test
                sx, sy, sz = x - triangles[at, 0, 0], y - triangles[at, 0, 1], z - triangles[at, 0, 2]
                ax, ay, az = triangles[at, 1, 0], triangles[at, 1, 1], triangles[at, 1, 2]
                bx, by, bz = triangles[at, 2, 0], triangles[at, 2, 1], triangles[at, 2, 2]
                px, py, pz = dy * bz - dz * by, dz * bx - dx * bz, dx * by - dy * bx
                qx, qy, qz = sy * az - sz * ay, sz * ax - sx * az, sx * ay - sy * ax
                volume = ax * px + ay * py + az * pz
                if abs(volume) < tiny:
                    continue
                scale = one / volume
                u, v = (sx * px + sy * py + sz * pz) * scale, (dx * qx + dy * qy + dz * qz) * scale
                reach = (bx * qx + by * qy + bz * qz) * scale
                if min(u, v, one - u - v) >= -slack and zero < reach < nearest:
                    nearest = reach
                    face[ray], distance[ray], weights[ray, 0], weights[ray, 1] = order[at], reach, u, v
