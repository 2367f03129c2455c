"""The rasterizer and loss in plain torch: every Gaussian against every pixel, with gradients by autograd.

It is far too slow to train with. It exists so that each back end has something simple to be checked against.
"""

import torch
from torch import Tensor
from torch.nn.functional import conv2d, normalize

from tondo.geometry import harmonics
from tondo.geometry.projections import EQUIDISTANT, PINHOLE
from tondo.kernels.elementary import bind
from tondo.splat.raster.layout import COLOUR, GAIN, OPACITY, ROTATION, SCALE, SHIFT, TURN, Loss, Viewpoint, ssim_window

_basis = bind(harmonics, torch).basis


def render(rows: Tensor, view: Viewpoint, background: tuple[float, ...], corrections: Tensor) -> Tensor:
    """(channel, H, W), as `BackEnd.render`. `corrections` move the camera and change its gain."""
    turn = torch.linalg.matrix_exp(_cross_matrix(corrections[TURN:GAIN]))
    rotation = turn @ rows.new_tensor(view.rotation)
    translation = turn @ rows.new_tensor(view.translation) + corrections[SHIFT:TURN]
    points = rows[:, :SCALE] @ rotation.T + translation
    pixels, jacobian, depth, in_view = (_pinhole if view.lens[7] == PINHOLE else _wide)(points, view.lens)
    order = (depth + points @ points.new_tensor(view.lens[8:])).argsort(stable=True)
    order = order[in_view[order]]
    rows, points, pixels, jacobian, depth = (own[order] for own in (rows, points, pixels, jacobian, depth[:, None]))
    spread = jacobian @ rotation @ _rotation(rows[:, ROTATION:OPACITY]) * rows[:, None, SCALE:ROTATION].exp()
    covariance = spread @ spread.mT + 0.3 * torch.eye(2)

    y, x = torch.meshgrid(torch.arange(view.height), torch.arange(view.width), indexing="ij")
    offsets = torch.stack([x, y], -1).reshape(1, -1, 2) + 0.5 - pixels[:, None]
    falloff = (-0.5 * (offsets @ covariance.inverse() * offsets).sum(-1)).exp()
    alpha = (rows[:, OPACITY:COLOUR].sigmoid() * falloff).clamp(max=0.99)
    alpha = torch.where(alpha >= 1 / 255, alpha, 0)
    clear = torch.cat([alpha.new_ones(1, alpha.shape[1]), 1 - alpha]).cumprod(0)

    basis = torch.stack(_basis(normalize(points @ rotation, dim=1).unbind(1))[: view.harmonics], 1)
    bands = rows[:, COLOUR : COLOUR + 3 * view.harmonics].reshape(-1, view.harmonics, 3)
    colour = (0.5 + (basis[:, :, None] * bands).sum(1)).clamp(min=0) * rows.new_tensor(view.gain)
    channels = torch.cat([colour * corrections[GAIN:].exp(), depth, torch.ones_like(depth)], 1)[:, : len(background)]
    image = channels.T @ (alpha * clear[:-1]) + rows.new_tensor(background)[:, None] * clear[-1]
    return image.reshape(-1, view.height, view.width)


def loss(image: Tensor, photo: Tensor, known: Tensor, weights: Loss) -> Tensor:
    """For (3, H, W) pictures, over the pixels where `known` (H, W) is 1."""
    window = image.new_tensor(ssim_window(weights.window))

    def blur(planes: Tensor) -> Tensor:
        return conv2d(planes[:, None], window.outer(window)[None, None], padding="same")[:, 0]

    x, y = torch.where((photo > 0.998) & (image > photo), photo, image) * known, photo * known
    mean_x, mean_y = blur(x), blur(y)
    variances, covariance = blur(x * x) + blur(y * y) - mean_x**2 - mean_y**2, blur(x * y) - mean_x * mean_y
    light = (2 * mean_x * mean_y + 0.01**2) / (mean_x**2 + mean_y**2 + 0.01**2)
    ssim = light * (2 * covariance + 0.03**2) / (variances + 0.03**2)
    each = weights.absolute * (x - y).abs() + weights.squared * (x - y) ** 2 + weights.structure * (1 - ssim)
    return (each * known).sum() / (3 * known.sum())


def _pinhole(points: Tensor, lens: tuple[float, ...]) -> tuple[Tensor, ...]:
    """Pixels, their Jacobians, depths, and which are drawn."""
    focal, centre, limit = points.new_tensor(lens[:6]).split_with_sizes([2, 2, 2])
    depth, slopes = points[:, 2], points[:, :2] / points[:, 2:]
    sideways = torch.eye(2, dtype=points.dtype).expand(len(points), 2, 2)
    jacobian = torch.cat([sideways, -slopes.clamp(-limit, limit)[:, :, None]], 2) * (focal / depth[:, None])[:, :, None]
    return slopes * focal + centre, jacobian, depth, depth > lens[6]


def _wide(points: Tensor, lens: tuple[float, ...]) -> tuple[Tensor, ...]:
    def pixel(point: Tensor) -> Tensor:
        x, y, z = point
        if lens[7] == EQUIDISTANT:
            angles = point[:2] / x.hypot(y) * x.hypot(y).atan2(z)
        else:
            angles = torch.stack([x.atan2(z), y.atan2(x.hypot(z))])
        return torch.addcmul(point.new_tensor(lens[2:4]), angles, point.new_tensor(lens[:2]))

    ranges = points.norm(dim=1)
    within = ((points[:, 2] / ranges).acos() < lens[4]) | (lens[7] != EQUIDISTANT)
    return torch.vmap(pixel)(points), torch.vmap(torch.func.jacrev(pixel))(points), ranges, within & (ranges > lens[6])


def _cross_matrix(vectors: Tensor) -> Tensor:
    axes = torch.eye(3, dtype=vectors.dtype).expand(*vectors.shape[:-1], 3, 3)
    crossed: Tensor = torch.linalg.cross(axes, vectors[..., None, :])
    return crossed


def _rotation(wxyz: Tensor) -> Tensor:
    unit = normalize(wxyz, dim=1)
    skew = _cross_matrix(unit[:, 1:])
    return torch.eye(3, dtype=wxyz.dtype) + 2 * unit[:, :1, None] * skew + 2 * skew @ skew
