"""The mathematics of one Gaussian and of one pixel, written once for every back end.

A footprint is held whitened: at an offset (dx, dy) from its centre, with u = p·dx + r·dy and v = s·dy, its alpha is
2^(level − u² − v²). That is the classic o·exp(−q/2) in fewer operations, and it keeps gradients well scaled.
"""

from tondo.geometry.projections import pinhole, pinhole_backward
from tondo.geometry.vectors import add, clamp, cross, dot, dots, mix, quaternion_gradient, times, turned_axes
from tondo.kernels.elementary import Real, Reals, exp, log2, maximum, minimum, sqrt, where

DILATION = 0.3  # px², as in every 3DGS viewer
MOST_ALPHA = 0.99
LEAST_LEVEL = -7.994353436858858  # log2 of 1/255
BURNT_OUT = 0.998  # a photo this bright says only "at least white", and a screen shows anything brighter as white
_K = 0.7213475204444817  # log2(e) / 2


def sigmoid(x: Real) -> Real:
    return 1.0 / (1.0 + exp(-x))


def scaled_axes(log_scales: Reals, wxyz: Reals) -> Reals:
    x, y, z = turned_axes(wxyz)
    return times(x, exp(log_scales[0])), times(y, exp(log_scales[1])), times(z, exp(log_scales[2]))


def place(mean: Reals, axes: Reals, rotation: Reals, translation: Reals) -> Reals:
    """A Gaussian's centre and axes in a camera's frame. `rotation` is given by rows."""
    seen_axes = dots(rotation, axes[0]), dots(rotation, axes[1]), dots(rotation, axes[2])
    return add(dots(rotation, mean), translation), seen_axes


def whiten(along_x: Reals, along_y: Reals) -> Reals:
    """(p, r, s) and the variances in x and y, from how far the three axes reach along the picture's x and y."""
    xx, yy = dot(along_x, along_x) + DILATION, dot(along_y, along_y) + DILATION
    normal = cross(along_x, along_y)  # its square is the determinant, without the cancellation of xx·yy − xy²
    determinant = dot(normal, normal) + DILATION * (xx + yy - DILATION)
    p = sqrt(_K * yy / determinant)
    return (p, -p * dot(along_x, along_y) / yy, sqrt(_K / yy)), (xx, yy)


def footprint(point: Reals, axes: Reals, opacity_logit: Real, lens: Reals) -> Reals:
    """Centre, (p, r, s), level, the half-sides of the box outside which it is too faint, sort key and visibility."""
    centre, jacobian, key, in_front = pinhole(point, lens)
    shape, (xx, yy) = whiten(dots(axes, jacobian[0]), dots(axes, jacobian[1]))
    level = log2(sigmoid(opacity_logit))
    reach = maximum(level - LEAST_LEVEL, 0.0) / _K
    return centre, shape, level, (sqrt(reach * xx), sqrt(reach * yy)), key, in_front & (reach > 0.0)


def footprint_backward(point: Reals, axes: Reals, lens: Reals, shape: Reals, moments: Reals) -> Reals:
    """Gradients for the centre's pixel, the point, the log scales and a small turn of the axes.

    `moments` are the sums of h·(u, v, uu, uv, vv) over pixels, where h is the gradient for the logarithm of alpha.
    """
    _, jacobian, _, _ = pinhole(point, lens)
    (p, r, s), (u, v, uu, uv, vv) = shape, moments
    d_pixel = (p * u / _K, (r * u + s * v) / _K)
    xx, xy, yy = p * p * uu, p * (r * uu + s * uv), r * (r * uu + 2.0 * s * uv) + s * s * vv
    along_x, along_y = dots(axes, jacobian[0]), dots(axes, jacobian[1])
    d_along_x = times(add(times(along_x, xx), times(along_y, xy)), 1.0 / (_K * _K))
    d_along_y = times(add(times(along_x, xy), times(along_y, yy)), 1.0 / (_K * _K))
    d_jacobian = mix(axes, d_along_x), mix(axes, d_along_y)
    d_log_scales = (
        along_x[0] * d_along_x[0] + along_y[0] * d_along_y[0],
        along_x[1] * d_along_x[1] + along_y[1] * d_along_y[1],
        along_x[2] * d_along_x[2] + along_y[2] * d_along_y[2],
    )
    torque = add(cross(d_jacobian[0], jacobian[0]), cross(d_jacobian[1], jacobian[1]))
    return d_pixel, pinhole_backward(point, lens, jacobian, d_pixel, d_jacobian), d_log_scales, torque


def pull_lengths(d_pixel: Reals, absolute: Reals, shape: Reals, size: Reals) -> Reals:
    """What growth is decided by. `absolute` holds the sums of |h·u| and |h·(r·u + s·v)|."""
    x, y = d_pixel[0] * size[0], d_pixel[1] * size[1]
    wide, high = absolute[0] * shape[0] * size[0], absolute[1] * size[1]
    return 0.5 * sqrt(x * x + y * y), (0.5 / _K) * sqrt(wide * wide + high * high)


def place_backward(point: Reals, wxyz: Reals, rotation: Reals, d_point: Reals, torque: Reals) -> Reals:
    """Gradients for the mean, for the quaternion, and for a small turn of everything about the camera's centre."""
    return mix(rotation, d_point), quaternion_gradient(wxyz, mix(rotation, torque)), add(cross(point, d_point), torque)


def sight_line(point: Reals, rotation: Reals) -> Reals:
    """The unit vector from the camera in the world's axes, and one over the distance."""
    nearness = 1.0 / sqrt(dot(point, point))
    return times(mix(rotation, point), nearness), nearness


def ridges(shape: Reals) -> Reals:
    """dx per dy along the line where each row is brightest, and dy per dx where each column is."""
    p, r, s = shape
    return -r / p, -p * r / (r * r + s * s)


def reaches(shape: Reals, ridge: Reals, level: Real, left: Real, top: Real, side: Real) -> Real:
    """Whether a footprint is bright enough anywhere in a square, whose corner is given from the centre."""
    p, r, s = shape
    nearest_x, nearest_y = clamp(0.0, left, left + side), clamp(0.0, top, top + side)
    best_x, best_y = clamp(ridge[0] * nearest_y, left, left + side), clamp(ridge[1] * nearest_x, top, top + side)
    row_u, row_v, column_u, column_v = p * best_x + r * nearest_y, s * nearest_y, p * nearest_x + r * best_y, s * best_y
    return minimum(row_u * row_u + row_v * row_v, column_u * column_u + column_v * column_v) <= level - LEAST_LEVEL


def blend_backward(alpha: Real, clear: Real, pull: Real, behind: Real) -> Reals:
    """One step from front to back: the blend weight, h, and the new `behind`.

    `pull` is the pixel's gradient dotted with this Gaussian's colour, and `behind` is it dotted with all the colour
    that is still to come, the background included.
    """
    weight = alpha * clear
    behind = behind - weight * pull
    return weight, where(alpha < MOST_ALPHA, weight * pull - behind * alpha / (1.0 - alpha), 0.0), behind


def similarity(x: Real, y: Real, squares: Real, product: Real) -> Reals:
    """SSIM from local means of x, y, x² + y² and xy, and its derivatives by the first, third and fourth of those."""
    means, energy = 2.0 * x * y, x * x + y * y
    light, structure = means + 1e-4, 2.0 * product - means + 9e-4
    per_light, per_structure = 1.0 / (energy + 1e-4), 1.0 / (squares - energy + 9e-4)
    scale = per_light * per_structure
    value = light * structure * scale
    d_x = 2.0 * (y * (structure - light) * scale + x * value * (per_structure - per_light))
    return value, d_x, -value * per_structure, 2.0 * light * scale


def adam(gradient: Real, first: Real, second: Real, betas: Reals) -> Reals:
    """The direction to step against, and the new moments. The caller folds bias correction into the rate."""
    gradient = where(abs(gradient) < 1e15, gradient, 0.0)  # one NaN would stay in the moments for ever
    # The tiny terms stand in for epsilon, and keep idle moments clear of slow subnormal numbers.
    first = betas[0] * first + ((1.0 - betas[0]) * gradient + 1e-30)
    second = betas[1] * second + ((1.0 - betas[1]) * gradient * gradient + 1e-33)
    return first / sqrt(second), first, second
