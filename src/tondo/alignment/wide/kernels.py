"""The loops of bundle adjustment through wide lenses. Sightings are sorted by point, and a point's begin at `starts`.

A row of `lenses` is fx, fy, cx, cy and k1 to k4, then 1 for a panorama. `poses` and `mounts` are 4×4.
"""

import math

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.kernels.compile import inlined, kernel

# A sighting's derivatives are by its point, by its frame's turn and shift, and by its lens: both focal lengths (as
# a share), fy alone, cx, cy, k1 to k4, and the mount's turn and shift.
FRAME, LENS, LENS_TERMS = 3, 9, 14
_TERMS = LENS + LENS_TERMS

Vector = tuple[float, float, float]
Sightings = tuple[Ints, Ints, Ints, Floats]  # starts, frame, lens, pixel
Unknowns = tuple[Floats, Floats, Floats, Floats]  # points, poses, mounts, lenses


@inlined
def _moved(pose: Floats, x: float, y: float, z: float) -> Vector:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )


@inlined
def _through(row: Floats, at: int, slope: Vector, point: Vector, pose: Floats) -> Vector:
    """Store the derivatives by the turn and shift of the `pose` that gave `point`, and carry `slope` back before it."""
    (a, b, c), (x, y, z) = slope, point
    row[at], row[at + 1], row[at + 2] = y * c - z * b, z * a - x * c, x * b - y * a
    row[at + 3], row[at + 4], row[at + 5] = a, b, c
    return (
        a * pose[0, 0] + b * pose[1, 0] + c * pose[2, 0],
        a * pose[0, 1] + b * pose[1, 1] + c * pose[2, 1],
        a * pose[0, 2] + b * pose[1, 2] + c * pose[2, 2],
    )


@kernel
def _sight(point: Floats, pose: Floats, mount: Floats, lens: Floats, pixel: Floats, out: Floats) -> None:
    """Fill `out` (2, terms + 1) with the derivatives of the miss, and then the miss."""
    in_frame = _moved(pose, point[0], point[1], point[2])
    x, y, z = _moved(mount, in_frame[0], in_frame[1], in_frame[2])
    fx, fy, squared = lens[0], lens[1], x * x + y * y + z * z + 1e-24
    out[:, LENS : LENS + 8] = 0.0
    if lens[8]:
        level = math.sqrt(x * x + z * z) + 1e-12
        lean = -fy * y / (level * squared)
        across, down = (fx * z / level**2, 0.0, -fx * x / level**2), (lean * x, fy * level / squared, lean * z)
        turn = math.atan2(x, z) + (lens[2] - pixel[0]) / fx
        out[0, _TERMS] = fx * ((turn + math.pi) % math.tau - math.pi)
        out[1, _TERMS] = fy * math.atan2(y, level) + lens[3] - pixel[1]
    else:
        aside = math.sqrt(x * x + y * y) + 1e-12
        cos, sin, angle = x / aside, y / aside, math.atan2(aside, z)
        bent, growth, power = angle, 1.0, 1.0
        for term in range(4):
            power *= angle * angle
            bent += lens[4 + term] * power * angle
            growth += (2 * term + 3) * lens[4 + term] * power
            out[0, LENS + 4 + term], out[1, LENS + 4 + term] = fx * cos * power * angle, fy * sin * power * angle
        outward, around, back = growth * z / squared, bent / aside, -growth * aside / squared
        mixed = (outward - around) * cos * sin
        across = fx * (outward * cos * cos + around * sin * sin), fx * mixed, fx * back * cos
        down = fy * mixed, fy * (outward * sin * sin + around * cos * cos), fy * back * sin
        u, v = fx * bent * cos, fy * bent * sin
        out[0, LENS], out[1, LENS], out[1, LENS + 1], out[0, LENS + 2], out[1, LENS + 3] = u, v, v, 1.0, 1.0
        out[0, _TERMS], out[1, _TERMS] = u + lens[2] - pixel[0], v + lens[3] - pixel[1]
    for axis in range(2):
        slope = _through(out[axis], LENS + 8, down if axis else across, (x, y, z), mount)
        out[axis, 0], out[axis, 1], out[axis, 2] = _through(out[axis], FRAME, slope, in_frame, pose)


@kernel
def linearise(sightings: Sightings, unknowns: Unknowns, out: Floats) -> None:
    """`_sight` of every sighting, into `out` (M, 2, terms + 1)."""
    (starts, frame, lens, pixel), (points, poses, mounts, lenses) = sightings, unknowns
    for point in range(len(points)):
        for row in range(starts[point], starts[point + 1]):
            _sight(points[point], poses[frame[row]], mounts[lens[row]], lenses[lens[row]], pixel[row], out[row])


@inlined
def invert(block: Floats) -> None:
    """A symmetric 3×3 matrix, in place."""
    a, b, c, d, e, f = block[0, 0], block[0, 1], block[0, 2], block[1, 1], block[1, 2], block[2, 2]
    scale = 1 / (a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d))
    block[0, 0], block[1, 1], block[2, 2] = scale * (d * f - e * e), scale * (a * f - c * c), scale * (a * d - b * b)
    block[0, 1] = block[1, 0] = scale * (c * e - b * f)
    block[0, 2] = block[2, 0] = scale * (b * e - c * d)
    block[1, 2] = block[2, 1] = scale * (b * c - a * e)


@inlined
def _weigh(terms: Floats, loss_px: float, damping: float, gain: Floats) -> None:
    """Weight one point's `terms` for the loss, and put the inverse of its own damped block in `gain`."""
    gain[:] = 0.0
    for row in range(len(terms)):
        u, v = terms[row, 0], terms[row, 1]
        weight = 1 / math.sqrt(1 + (u[_TERMS] ** 2 + v[_TERMS] ** 2) / loss_px**2)
        for i in range(_TERMS + 1):
            u[i] *= weight
            v[i] *= weight
        for i in range(3):
            for j in range(3):
                gain[i, j] += u[i] * u[j] + v[i] * v[j]
    least = 1e-9 * (gain[0, 0] + gain[1, 1] + gain[2, 2])
    for i in range(3):
        gain[i, i] += damping * gain[i, i] + least
    invert(gain)


@kernel
def eliminate(
    starts: Ints,
    frame: Ints,
    lens: Ints,
    terms: Floats,
    loss_px: float,
    damping: float,
    gains: Floats,
    band: Floats,
    border: Floats,
    corner: Floats,
) -> None:
    """Add some points' part of the normal equations, without the points' own unknowns (the Schur complement).

    Frames by frames go in `band`, each row starting on the diagonal. `border` has frames by lenses, and `corner` lenses
    by lenses; the last column of both is the gradient. `gains` (P, 3, 3) receives the inverse of each point's block.
    """
    most, last = 0, corner.shape[1] - 1
    for point in range(len(gains)):
        most = max(most, starts[point + 1] - starts[point])
    by_frame, gained = np.empty((most, 3, 6)), np.empty((most, 6, 3))
    by_lens = np.empty((3, last + 1))
    for point in range(len(gains)):
        first, count, gain = starts[point], starts[point + 1] - starts[point], gains[point]
        _weigh(terms[first : first + count], loss_px, damping, gain)
        by_lens[:] = 0.0
        for one in range(count):
            u, v = terms[first + one, 0], terms[first + one, 1]
            top, left = 6 * frame[first + one], LENS_TERMS * lens[first + one]
            for i in range(_TERMS):
                target, row = (by_lens, i) if i < FRAME else (border, top + i - FRAME)
                if i >= LENS:
                    target, row = corner, left + i - LENS
                for j in range(LENS_TERMS):
                    target[row, left + j] += u[i] * u[LENS + j] + v[i] * v[LENS + j]
                target[row, last] += u[i] * u[_TERMS] + v[i] * v[_TERMS]
            for i in range(6):
                for k in range(3):
                    by_frame[one, k, i] = u[FRAME + i] * u[k] + v[FRAME + i] * v[k]
                for k in range(3):
                    gained[one, i, k] = _dot(gain[k], by_frame[one], i)
                for j in range(i, 6):
                    band[top + i, j - i] += u[FRAME + i] * u[FRAME + j] + v[FRAME + i] * v[FRAME + j]
        for one in range(count):
            top = 6 * frame[first + one]
            for i in range(6):
                for j in range(last + 1):
                    border[top + i, j] -= _dot(gained[one, i], by_lens, j)
                for other in range(count):
                    offset = 6 * frame[first + other] - top - i
                    for j in range(max(0, -offset), 6):
                        band[top + i, offset + j] -= _dot(gained[one, i], by_frame[other], j)
        for i in range(last):
            a, b, c = _dot(gain[0], by_lens, i), _dot(gain[1], by_lens, i), _dot(gain[2], by_lens, i)
            for j in range(last + 1):
                corner[i, j] -= a * by_lens[0, j] + b * by_lens[1, j] + c * by_lens[2, j]


@inlined
def _dot(vector: Floats, matrix: Floats, column: int) -> float:
    return vector[0] * matrix[0, column] + vector[1] * matrix[1, column] + vector[2] * matrix[2, column]  # type: ignore[no-any-return]
