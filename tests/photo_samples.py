"""Small photos, made to order."""

import struct

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

# What a camera stores for each orientation, given the upright picture. Pillow's `exif_transpose` undoes these.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def pattern(seed=0, size=(64, 48), grain=8):
    coarse = np.random.default_rng(seed).integers(0, 256, (size[1] // grain + 1, size[0] // grain + 1, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def as_stored(upright, orientation):
    return np.asarray(Image.fromarray(upright).transpose(STORED[orientation])) if orientation > 1 else upright


def save(path, upright, orientation=1, gps=None, options=None, **tags):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    exif.update({Base[name]: tags.pop(name) for name in ("Make", "Model") if name in tags})
    if tags:
        exif[IFD.Exif] = {Base[name]: value for name, value in tags.items()}
    if gps:
        exif[IFD.GPSInfo] = gps
    path.parent.mkdir(parents=True, exist_ok=True)
    best = {} if path.suffix == ".tif" else {"quality": 98, "subsampling": 0, "lossless": True}
    Image.fromarray(as_stored(upright, orientation)).save(path, exif=exif.tobytes(), **best, **options or {})
    return path


def save_dng(path, upright, orientation=1):
    """A Bayer mosaic from a camera whose own primaries are those of sRGB."""
    import tifffile

    light = ((as_stored(upright, orientation) / 255 + 0.055) / 1.055) ** 2.4
    rows, columns = np.indices(light.shape[:2])
    srgb_from_xyz = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
    tags = [
        (271, "s", 0, "Acme"),
        (272, "s", 0, "One"),
        (274, "H", 1, orientation),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (41989, "H", 1, 50),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50717, "I", 1, 65535),
        (50721, "2i", 9, [part for value in srgb_from_xyz for part in (value, 10000)]),
        (50728, "2I", 3, (1, 1) * 3),
        (50778, "H", 1, 21),
    ]
    mosaic = (light[rows, columns, rows % 2 + columns % 2] * 65535).astype(np.uint16)
    tifffile.imwrite(path, mosaic, photometric="cfa", extratags=tags, metadata=None)
    return path


def linear_profile():
    """An ICC profile with the primaries of sRGB and a straight curve."""

    def xyz(*values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(value * 65536) for value in values))

    white = xyz(0.9642, 1, 0.8249)
    tags = {b"wtpt": white, b"rXYZ": xyz(0.4361, 0.2225, 0.0139), b"gXYZ": xyz(0.3851, 0.7169, 0.0971)}
    tags |= {b"bXYZ": xyz(0.1431, 0.0606, 0.7141)} | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), b"curv" + bytes(8))
    table, body = struct.pack(">I", len(tags)), b""
    for name, value in tags.items():
        table += name + struct.pack(">2I", 132 + 12 * len(tags) + len(body), len(value))
        body += value
    head = struct.pack(">I4xI", 128 + len(table + body), 0x02100000) + b"mntrRGB XYZ " + bytes(12) + b"acsp"
    return (head + bytes(28) + white[8:]).ljust(128, b"\0") + table + body


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).mean()
