"""Formulas for real spherical harmonics to degree 3, in the order and signs of 3DGS."""

from tondo.geometry.vectors import add, dot, times
from tondo.kernels.elementary import Reals

BAND_0 = 0.28209479177387814
_1 = 0.4886025119029199
_2A, _2B, _2C = 1.0925484305920792, 0.31539156525252005, 0.5462742152960396
_3A, _3B, _3C = 0.5900435899266435, 2.890611442640554, 0.4570457994644658
_3D, _3E = 0.3731763325901154, 1.445305721320277


def basis(direction: Reals) -> Reals:
    """The sixteen harmonics at a unit vector."""
    x, y, z = direction
    xx, yy, zz = x * x, y * y, z * z
    return (
        0.0 * x + BAND_0,
        -_1 * y,
        _1 * z,
        -_1 * x,
        _2A * x * y,
        -_2A * y * z,
        _2B * (3.0 * zz - 1.0),
        -_2A * x * z,
        _2C * (xx - yy),
        _3A * y * (yy - 3.0 * xx),
        _3B * x * y * z,
        _3C * y * (1.0 - 5.0 * zz),
        _3D * z * (5.0 * zz - 3.0),
        _3C * x * (1.0 - 5.0 * zz),
        _3E * z * (xx - yy),
        _3A * x * (3.0 * yy - xx),
    )


def basis_backward(direction: Reals, d: Reals) -> Reals:
    """The gradient along the sphere, from a gradient `d` for each harmonic."""
    x, y, z = direction
    xy, yz, xz, skew, polar = x * y, y * z, x * z, y * y - x * x, 1.0 - 5.0 * z * z
    band_1 = (-_1 * d[3], -_1 * d[1], _1 * d[2])
    band_2 = (
        _2A * (y * d[4] - z * d[7]) + 2.0 * _2C * x * d[8],
        _2A * (x * d[4] - z * d[5]) - 2.0 * _2C * y * d[8],
        6.0 * _2B * z * d[6] - _2A * (y * d[5] + x * d[7]),
    )
    band_3 = (
        3.0 * _3A * (skew * d[15] - 2.0 * xy * d[9]) + _3B * yz * d[10] + _3C * polar * d[13] + 2.0 * _3E * xz * d[14],
        3.0 * _3A * (skew * d[9] + 2.0 * xy * d[15]) + _3B * xz * d[10] + _3C * polar * d[11] - 2.0 * _3E * yz * d[14],
        _3B * xy * d[10] - 10.0 * _3C * (yz * d[11] + xz * d[13]) - 3.0 * _3D * polar * d[12] - _3E * skew * d[14],
    )
    gradient = add(add(band_1, band_2), band_3)
    return add(gradient, times(direction, -dot(gradient, direction)))
