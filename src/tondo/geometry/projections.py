"""Formulas for ideal lenses. Each gives a pixel, its Jacobian, a sort key and a cull test, and has a backward pass.

`lens` is fx, fy, cx, cy, two limits, the near plane, the kind and a slant (x, y, z). A wide lens sorts and culls by
range, as its z passes through zero inside the picture. The slant, dotted with the point, is added to that key.
"""

from tondo.geometry.vectors import add, clamp, dot, times
from tondo.kernels.elementary import Real, Reals, maximum, minimum, sqrt, where

PINHOLE, EQUIDISTANT, EQUIRECTANGULAR = 0.0, 1.0, 2.0


def pinhole(point: Reals, lens: Reals) -> Reals:
    """The limits are the largest slopes in x and y at which the Jacobian is taken."""
    fx, fy, cx, cy, limit_x, limit_y, near, _, _, _, _ = lens
    nearness = 1.0 / point[2]
    slope_x, slope_y = point[0] * nearness, point[1] * nearness
    zoom_x, zoom_y, zero = fx * nearness, fy * nearness, 0.0 * nearness
    jacobian = (
        (zoom_x, zero, -zoom_x * clamp(slope_x, -limit_x, limit_x)),
        (zero, zoom_y, -zoom_y * clamp(slope_y, -limit_y, limit_y)),
    )
    return (fx * slope_x + cx, fy * slope_y + cy), jacobian, point[2], point[2] > near


def pinhole_backward(point: Reals, lens: Reals, jacobian: Reals, d_pixel: Reals, d_jacobian: Reals) -> Reals:
    fx, fy, _, _, limit_x, limit_y, _, _, _, _, _ = lens
    nearness = 1.0 / point[2]
    slope_x, slope_y = point[0] * nearness, point[1] * nearness
    d_slope_x = fx * (d_pixel[0] - where(abs(slope_x) < limit_x, nearness * d_jacobian[0][2], 0.0))
    d_slope_y = fy * (d_pixel[1] - where(abs(slope_y) < limit_y, nearness * d_jacobian[1][2], 0.0))
    d_zoom = (
        jacobian[0][0] * d_jacobian[0][0]
        + jacobian[0][2] * d_jacobian[0][2]
        + jacobian[1][1] * d_jacobian[1][1]
        + jacobian[1][2] * d_jacobian[1][2]
    )
    return d_slope_x * nearness, d_slope_y * nearness, -(d_slope_x * slope_x + d_slope_y * slope_y + d_zoom) * nearness


def angle(sine: Real, cosine: Real) -> Real:
    """arctan2, to within float32's rounding. Not every back end has one."""
    ratio = minimum(abs(sine), abs(cosine)) / (maximum(abs(sine), abs(cosine)) + 1e-30)
    s = ratio * ratio
    series = 0.098688655 + s * (-0.058829753 + s * (0.023780519 - s * 0.004559792))
    eighth = ratio * (0.999999882 + s * (-0.333318127 + s * (0.199669618 + s * (-0.140032902 + s * series))))
    quarter = where(abs(sine) > abs(cosine), 1.5707963267948966 - eighth, eighth)
    half = where(cosine < 0.0, 3.141592653589793 - quarter, quarter)
    return where(sine < 0.0, -half, half)


def polar(a: Real, b: Real, along: Real) -> Reals:
    """One over the distance from an axis, the angle from it, its derivatives aside and along, and the range."""
    aside = sqrt(a * a + b * b + 1e-8 * along * along)  # never quite on the axis, where every way is sideways
    squared = aside * aside + along * along
    return 1.0 / aside, angle(aside, along), along / squared, -aside / squared, sqrt(squared)


def polar_backward(by_aside: Real, by_along: Real, d_by_aside: Real, d_by_along: Real) -> Reals:
    """From gradients for the two derivatives, to those for the distances from the axis and along it."""
    mixed, bend = by_along * by_along - by_aside * by_aside, 2.0 * by_aside * by_along
    return bend * d_by_aside + mixed * d_by_along, mixed * d_by_aside - bend * d_by_along


def equidistant(point: Reals, lens: Reals) -> Reals:
    """The first limit is the largest angle from the axis."""
    fx, fy, cx, cy, limit, _, near, _, _, _, _ = lens
    per_aside, lean, by_aside, by_z, distance = polar(point[0], point[1], point[2])
    x, y, around = point[0] * per_aside, point[1] * per_aside, lean * per_aside
    extra = by_aside - around
    jacobian = (
        times((around + extra * x * x, extra * x * y, by_z * x), fx),
        times((extra * x * y, around + extra * y * y, by_z * y), fy),
    )
    return (fx * lean * x + cx, fy * lean * y + cy), jacobian, distance, (distance > near) & (lean < limit)


def equidistant_backward(point: Reals, lens: Reals, d_jacobian: Reals) -> Reals:
    per_aside, lean, by_aside, by_z, _ = polar(point[0], point[1], point[2])
    x, y, extra = point[0] * per_aside, point[1] * per_aside, by_aside - lean * per_aside
    xx, xy, xz = times(d_jacobian[0], lens[0])
    yx, yy, yz = times(d_jacobian[1], lens[1])
    outward = xx * x * x + (xy + yx) * x * y + yy * y * y
    d_aside, d_z = polar_backward(by_aside, by_z, outward, xz * x + yz * y)
    d_around = (xx + yy - outward) * per_aside
    d_turn = (extra * (2.0 * (yy - xx) * x * y + (xy + yx) * (x * x - y * y)) + by_z * (yz * x - xz * y)) * per_aside
    d_aside = d_aside + extra * d_around
    return d_aside * x - d_turn * y, d_aside * y + d_turn * x, d_z + by_z * d_around


def equirectangular(point: Reals, lens: Reals) -> Reals:
    """Nothing wraps round: a whole panorama is drawn as two halves."""
    fx, fy, cx, cy, _, _, near, _, _, _, _ = lens
    per_aside, from_top, by_aside, by_up, distance = polar(point[0], point[2], -point[1])
    x, z = point[0] * per_aside, point[2] * per_aside
    jacobian = times((z, 0.0 * z, -x), fx * per_aside), times((by_aside * x, -by_up, by_aside * z), fy)
    pixel = fx * angle(point[0], point[2]) + cx, fy * (from_top - 1.5707963267948966) + cy
    return pixel, jacobian, distance, distance > near


def equirectangular_backward(point: Reals, lens: Reals, d_jacobian: Reals) -> Reals:
    per_aside, _, by_aside, by_up, _ = polar(point[0], point[2], -point[1])
    x, z = point[0] * per_aside, point[2] * per_aside
    xx, _, xz = times(d_jacobian[0], lens[0] * per_aside)
    yx, yy, yz = times(d_jacobian[1], lens[1])
    d_aside, d_up = polar_backward(by_aside, by_up, yx * x + yz * z, -yy)
    d_aside = d_aside - (xx * z - xz * x) * per_aside
    d_turn = (by_aside * (yx * z - yz * x) - xx * x - xz * z) * per_aside
    return d_aside * x + d_turn * z, -d_up, d_aside * z - d_turn * x


def projected(point: Reals, lens: Reals) -> Reals:
    """The one branch among the formulas. It goes the same way for a whole picture."""
    if lens[7] == PINHOLE:
        found = pinhole(point, lens)
    elif lens[7] == EQUIDISTANT:
        found = equidistant(point, lens)
    else:
        found = equirectangular(point, lens)
    return found[0], found[1], found[2] + dot(point, (lens[8], lens[9], lens[10])), found[3]


def projected_backward(
    point: Reals, lens: Reals, jacobian: Reals, d_pixel: Reals, d_jacobian: Reals, d_depth: Real
) -> Reals:
    if lens[7] == PINHOLE:
        d_point = pinhole_backward(point, lens, jacobian, d_pixel, d_jacobian)
        d_point = d_point[0], d_point[1], d_point[2] + d_depth
    else:
        if lens[7] == EQUIDISTANT:
            d_point = equidistant_backward(point, lens, d_jacobian)
        else:
            d_point = equirectangular_backward(point, lens, d_jacobian)
        d_point = add(d_point, add(times(jacobian[0], d_pixel[0]), times(jacobian[1], d_pixel[1])))
        d_point = add(d_point, times(point, d_depth / sqrt(dot(point, point))))
    return d_point
