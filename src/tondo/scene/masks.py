"""Masks and silhouettes: grey pictures that lie over a photo, at any resolution."""

from pathlib import Path

import numpy as np

from tondo.arrays import Bytes
from tondo.scene.orientation import same_shape, turn_back, turn_upright
from tondo.scene.photos import PhotoInfo, UnreadablePhoto, decode_photo


def read_overlay(path: Path, photo: PhotoInfo, *, upright: bool, soft: bool) -> Bytes:
    """(H, W) in the photo's upright or stored grid. Unless `soft`, every value is 0 or 255.

    As in COLMAP, the file lies over the photo's stored grid, unless its shape or its own tag says that it is upright.
    """
    pixels, info = decode_photo(path)
    grey = pixels[..., 3] if pixels.shape[2] == 4 else np.maximum.reduce([pixels[..., c] for c in range(3)])
    if not soft or grey.max() == 1:
        grey = (grey > (127 if info.format == "JPEG" else 0)) * np.uint8(255)  # JPEG leaves specks in black
    if info.orientation == 1 and same_shape(info.size, photo.stored_size):
        return turn_upright(grey, photo.orientation if upright else 1)
    if same_shape(info.size, photo.size):
        return turn_back(turn_upright(grey, info.orientation), 1 if upright else photo.orientation)
    width, height = photo.size
    raise UnreadablePhoto(path, f"it is {info.size[0]}×{info.size[1]}, not the shape of its {width}×{height} photo")
