"""The mathematics of one sample, written once for every back end. See `tondo.kernels.elementary`.

Space is contracted: the cube from −1 to 1 keeps its shape, and all the rest fits between that and ±2. A position is a
contracted point, scaled to run from 0 to 1.
"""

from tondo.geometry.vectors import add, clamp, dot, times
from tondo.kernels.elementary import Real, Reals, exp, floor, maximum, minimum, where
from tondo.nerf.layout import BETAS, CELLS
from tondo.training.adam import adam


def squeezed(x: Real) -> Real:
    """The contraction of a line."""
    size = maximum(abs(x), 1.0)
    return x * (2.0 - 1.0 / size) / size


def distance_at(share: Real, course: Reals) -> Real:
    """How far along a ray a share of its sampled stretch lies. `course` is its NEAREST, REACH, START and SPAN."""
    x = course[2] + course[3] * share
    size = maximum(abs(x), 1.0)
    return course[0] + course[1] * x / (size * (2.0 - size))


def _size(point: Reals) -> Real:
    return maximum(maximum(maximum(abs(point[0]), abs(point[1])), abs(point[2])), 1.0)


def position_of(point: Reals) -> Reals:
    inverse = 1.0 / _size(point)
    x, y, z = times(point, 0.25 * (2.0 - inverse) * inverse)
    return clamp(x + 0.5, 0.0, 0.99999), clamp(y + 0.5, 0.0, 0.99999), clamp(z + 0.5, 0.0, 0.99999)


def position_backward(point: Reals, d_position: Reals) -> Reals:
    size = _size(point)
    inverse = 1.0 / size
    d_size = 0.5 * (inverse - 1.0) * inverse * inverse * dot(point, d_position)
    farthest = (
        where(abs(point[0]) == size, point[0], 0.0),
        where(abs(point[1]) == size, point[1], 0.0),
        where(abs(point[2]) == size, point[2], 0.0),
    )
    return add(times(d_position, 0.25 * (2.0 - inverse) * inverse), times(farthest, d_size * inverse))


def cell_of(position: Reals) -> Real:
    """Its place in the map of empty space."""
    return floor(CELLS * position[0]) + CELLS * (floor(CELLS * position[1]) + CELLS * floor(CELLS * position[2]))


def density_of(output: Real) -> Real:
    return exp(minimum(output, 15.0) - 1.0)


def within(position: Reals, resolution: Real) -> Reals:
    """A level's lowest corner round a position, and how far past it that lies."""
    x, y, z = times(position, resolution)
    corner = floor(x), floor(y), floor(z)
    return corner, (x - corner[0], y - corner[1], z - corner[2])


def entry_of(x: Real, y: Real, z: Real, level: Reals) -> Real:
    """For whole numbers. Only y and z are hashed, so that the entry for x + 1 comes next, in the same read."""
    return (((y * level[0]) ^ (z * level[1])) + x) & level[2]


def edge_shares(past: Reals) -> Reals:
    """Of a cell's four edges along x: at y and z, y + 1, z + 1, and both."""
    _, y, z = past
    return (1.0 - y) * (1.0 - z), y * (1.0 - z), (1.0 - y) * z, y * z


def along_edge(ends: Reals, x: Real, share: Real) -> Reals:
    """An edge's part of the two features. `ends` are the entries at its two ends."""
    return (ends[0] + x * (ends[2] - ends[0])) * share, (ends[1] + x * (ends[3] - ends[1])) * share


def edge_backward(x: Real, share: Real, d_features: Reals) -> Reals:
    near, far = share - share * x, share * x
    return near * d_features[0], near * d_features[1], far * d_features[0], far * d_features[1]


def edge_slopes(ends: Reals, past: Reals, up_y: Real, up_z: Real, d_features: Reals) -> Reals:
    """An edge's part of the gradient for `past`. `up_y` and `up_z`, 0 or 1, say which edge it is."""
    near, far = ends[0] * d_features[0] + ends[1] * d_features[1], ends[2] * d_features[0] + ends[3] * d_features[1]
    sign_y, sign_z, value = 2.0 * up_y - 1.0, 2.0 * up_z - 1.0, near + past[0] * (far - near)
    share_y, share_z = 1.0 - up_y + sign_y * past[1], 1.0 - up_z + sign_z * past[2]
    return (far - near) * share_y * share_z, value * sign_y * share_z, value * share_y * sign_z


def stepped(gradient: Real, value: Real, first: Real, second: Real, rate: Real) -> Reals:
    """Adam, for only the values that a batch reached. With these betas a first step needs no bias correction."""
    direction, new_first, new_second = adam(gradient, first, second, BETAS)
    reached = abs(gradient) > 0.0
    return (
        where(reached, value - rate * direction, value),
        where(reached, new_first, first),
        where(reached, new_second, second),
    )
