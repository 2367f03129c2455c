"""Formulas for ideal lenses. Each gives a pixel, its Jacobian, a sort key and a cull test, and has a backward pass."""

from tondo.geometry.vectors import clamp
from tondo.kernels.elementary import Reals, where


def pinhole(point: Reals, lens: Reals) -> Reals:
    """`lens` is fx, fy, cx, cy, the largest slopes in x and y at which the Jacobian is taken, and the near plane."""
    fx, fy, cx, cy, limit_x, limit_y, near = lens
    nearness = 1.0 / point[2]
    slope_x, slope_y = point[0] * nearness, point[1] * nearness
    zoom_x, zoom_y, zero = fx * nearness, fy * nearness, 0.0 * nearness
    jacobian = (
        (zoom_x, zero, -zoom_x * clamp(slope_x, -limit_x, limit_x)),
        (zero, zoom_y, -zoom_y * clamp(slope_y, -limit_y, limit_y)),
    )
    return (fx * slope_x + cx, fy * slope_y + cy), jacobian, point[2], point[2] > near


def pinhole_backward(point: Reals, lens: Reals, jacobian: Reals, d_pixel: Reals, d_jacobian: Reals) -> Reals:
    fx, fy, _, _, limit_x, limit_y, _ = lens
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
