"""Photos of a subject before one colour. Left whole, they would teach the field a fog of that colour."""

from dataclasses import replace

import numpy as np

from tondo.arrays import Floats
from tondo.imaging.plain_backdrop import cut_out
from tondo.scene.pictures import Picture
from tondo.training.dataset import Dataset

_SAMPLED, _LEAST_SHARE, _ALIKE = 12, 0.9, 0.05


def take_out_backdrop(data: Dataset) -> Floats:
    """If nearly all the photos share a plain backdrop, have them cut out from now on. Its colour, or else black."""
    if data.wide or data.cut_out or data.picture(0).alpha is not None:
        return np.zeros(3)
    sample = [cut_out(data.picture(index)) for index in range(0, len(data), 1 + len(data) // _SAMPLED)]
    colours = np.array([one.backdrop for one in sample if one.backdrop is not None]).reshape(-1, 3)
    typical: Floats = np.median(colours, axis=0) if len(colours) else np.zeros(3)
    if (np.abs(colours - typical).max(1) < _ALIKE).sum() < _LEAST_SHARE * len(sample):
        return np.zeros(3)

    def retouched(picture: Picture) -> Picture:
        if (picture := cut_out(picture)).alpha is not None:
            return picture
        everywhere = np.full(picture.colour.shape[:2], 255, np.uint8)
        return replace(picture, alpha=everywhere, doubtful=everywhere, backdrop=typical)

    data.retouch(retouched)
    return typical
