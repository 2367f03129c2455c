"""The mathematics of one Gaussian and of one pixel, written once for every back end.

A footprint is held whitened: at an offset (dx, dy) from its centre, with u = p·dx + r·dy and v = s·dy, its alpha is
2^(level − u² − v²). That is the classic o·exp(−q/2) in fewer operations, and it keeps gradients well scaled.
"""

from tondo.geometry.projections import projected, projected_backward
from tondo.geometry.vectors import add, clamp, cross, dot, dots, mix, quaternion_gradient, times, turned_axes
from tondo.kernels.elementary import Real, Reals, exp, exp2, floor, log2, maximum, minimum, sqrt, where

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
    return (p, -p * dot(along_x, along_y) / yy, sqrt(_K / yy)), xx, yy


def level_of(opacity_logit: Real, number: Real, dropout: Reals) -> Real:
    """The base-2 logarithm of the opacity that the Gaussian with this number has in one step."""
    lot = number * dropout[1] + dropout[2]
    return where(lot - floor(lot) < dropout[0], -100.0, log2(sigmoid(opacity_logit)) + dropout[3])


def footprint(point: Reals, axes: Reals, level: Real, lens: Reals) -> Reals:
    """Centre, (p, r, s), level, the half-sides of the box outside which it is too faint, sort key and visibility."""
    centre, jacobian, key, in_front = projected(point, lens)
    shape, xx, yy = whiten(dots(axes, jacobian[0]), dots(axes, jacobian[1]))
    reach = maximum(level - LEAST_LEVEL, 0.0) / _K
    return centre, shape, level, (sqrt(reach * xx), sqrt(reach * yy)), key, in_front & (reach > 0.0)


def framed(centre: Reals, shape: Reals, half: Reals, size: Reals) -> Real:
    """Whether a footprint's box overlaps the picture. A broken Gaussian's does not."""
    across = (centre[0] + half[0] > 0.0) & (centre[0] - half[0] < size[0])
    return across & (centre[1] + half[1] > 0.0) & (centre[1] - half[1] < size[1]) & (shape[0] > 0.0)


def tiles_spanned(centre: Real, half: Real, pixels: Real, tiles_a_pixel: Real) -> Reals:
    """Along one axis, the first tile with a pixel's centre in a footprint's box, and how many there are."""
    low = floor(clamp(centre - half + 0.49, 0.0, pixels - 1) * tiles_a_pixel)
    return low, floor(clamp(centre + half - 0.49, 0.0, pixels - 1) * tiles_a_pixel) - low + 1.0


def shown(colour: Reals, gain: Reals) -> Reals:
    """From the sum of the harmonics."""
    red, green, blue = maximum(colour[0] + 0.5, 0.0), maximum(colour[1] + 0.5, 0.0), maximum(colour[2] + 0.5, 0.0)
    return red * gain[0], green * gain[1], blue * gain[2]


def shown_backward(colour: Real, gain: Real, d_shown: Real, blended: Real) -> Reals:
    """For one channel of what `shown` gave: gradients for the sum of the harmonics, and for the log of the gain."""
    lit = blended & (colour > 0.0)
    return where(lit, d_shown * gain, 0.0), where(lit, d_shown * colour, 0.0)


def footprint_backward(point: Reals, axes: Reals, lens: Reals, shape: Reals, moments: Reals, d_depth: Real) -> Reals:
    """Gradients for the centre's pixel, the point, the log scales and a small turn of the axes.

    `moments` are the sums of h·(u, v, uu, uv, vv) over pixels, where h is the gradient for the logarithm of alpha.
    """
    _, jacobian, _, _ = projected(point, lens)
    p, r, s = shape
    u, v, uu, uv, vv = moments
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
    return d_pixel, projected_backward(point, lens, jacobian, d_pixel, d_jacobian, d_depth), d_log_scales, torque


def step_statistics(d_pixel: Reals, sums: Reals, shape: Reals, half: Reals, visible: Real, size: Reals) -> Reals:
    """One step's part in each of the statistics of `layout`. `sums` are the last three of `pixel_sums`."""
    x, y, blended = d_pixel[0] * size[0], d_pixel[1] * size[1], sums[2] > 0.0
    wide, high = sums[0] * shape[0] * size[0], sums[1] * size[1]
    return (
        where(visible, 1.0, 0.0),
        where(blended, 0.5 * sqrt(x * x + y * y), 0.0),
        where(blended, (0.5 / _K) * sqrt(wide * wide + high * high), 0.0),
        sums[2] * (1.0 / (size[0] * size[1])),
        where(visible, maximum(half[0], half[1]) / maximum(0.0 * sums[2] + size[0], size[1]), 0.0),
    )


def place_backward(point: Reals, wxyz: Reals, rotation: Reals, d_point: Reals, torque: Reals) -> Reals:
    """Gradients for the mean, for the quaternion, and for a small turn of everything about the camera's centre."""
    return mix(rotation, d_point), quaternion_gradient(wxyz, mix(rotation, torque)), add(cross(point, d_point), torque)


def sight_line(point: Reals, rotation: Reals) -> Reals:
    """The unit vector from the camera in the world's axes, and one over the distance."""
    nearness = 1.0 / sqrt(dot(point, point))
    return times(mix(rotation, point), nearness), nearness


def penalised(d_log_scales: Reals, log_scales: Reals, h: Real, opacity_logit: Real, penalties: Reals) -> Reals:
    """Gradients for the log scales and the opacity's logit, with penalties on opacity and on scale."""
    opacity, scales = sigmoid(opacity_logit), (exp(log_scales[0]), exp(log_scales[1]), exp(log_scales[2]))
    return add(d_log_scales, times(scales, penalties[1])), (h + opacity * penalties[0]) * (1.0 - opacity)


def shaken(axes: Reals, opacity_logit: Real, noise: Reals, strength: Real) -> Reals:
    """How far 3DGS-MCMC moves a Gaussian: by its covariance times `noise`, if it is nearly clear."""
    return times(mix(axes, dots(axes, noise)), sigmoid((0.005 - sigmoid(opacity_logit)) * 100.0) * strength)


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


def alpha_at(u: Real, v: Real, level: Real) -> Real:
    power = level - v * v - u * u
    return where(power >= LEAST_LEVEL, minimum(exp2(power), MOST_ALPHA), 0.0)


def blend_backward(alpha: Real, clear: Real, pull: Real, behind: Real) -> Reals:
    """One step from front to back: the blend weight, h, and the new `behind`.

    `pull` is the pixel's gradient dotted with this Gaussian's colour, and `behind` is it dotted with all the colour
    that is still to come, the background included.
    """
    weight = alpha * clear
    behind = behind - weight * pull
    return weight, where(alpha < MOST_ALPHA, weight * pull - behind * alpha / (1.0 - alpha), 0.0), behind


def pixel_sums(shape: Reals, u: Real, v: Real, h: Real, weight: Real) -> Reals:
    """What a pixel adds to a footprint's gradient, in the columns of `layout` that come before the channels."""
    hu, hv = h * u, h * v
    return h, hu, hv, hu * u, hu * v, hv * v, abs(hu), abs(shape[1] * hu + shape[2] * hv), weight


def compared(ours: Real, colour: Real, alpha: Real, known: Real, background: Real) -> Reals:
    """The render and the photo, and 1 where the render is to take a gradient. `colour` and `alpha` reach 255."""
    photo = (colour + (255.0 - alpha) * background) * (1 / 255)
    burnt = (photo > BURNT_OUT) & (ours > photo)
    return where(burnt, photo, ours) * known, photo * known, where(burnt, 0.0, known)


def loss_backward(ours: Real, photo: Real, slopes: Reals, weights: Reals) -> Real:
    """A pixel's gradient. `slopes` are the blurred derivatives of `similarity`, and `weights` begin as a Loss does."""
    error = ours - photo
    d_absolute = where(error > 0.0, weights[0], where(error < 0.0, -weights[0], 0.0))
    d_similar = slopes[0] + slopes[1] * 2.0 * ours + slopes[2] * photo
    return d_absolute + error * (2.0 * weights[1]) - d_similar * weights[2]


def similarity(x: Real, y: Real, squares: Real, product: Real) -> Reals:
    """SSIM from local means of x, y, x² + y² and xy, and its derivatives by the first, third and fourth of those."""
    means, energy = 2.0 * x * y, x * x + y * y
    light, structure = means + 1e-4, 2.0 * product - means + 9e-4
    per_light, per_structure = 1.0 / (energy + 1e-4), 1.0 / (squares - energy + 9e-4)
    scale = per_light * per_structure
    value = light * structure * scale
    d_x = 2.0 * (y * (structure - light) * scale + x * value * (per_structure - per_light))
    return value, d_x, -value * per_structure, 2.0 * light * scale
