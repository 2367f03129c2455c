"""The pattern that is learned, and the fixed ones that it is compared with."""

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from tondo.arrays import Floats, Ints
from tondo.formats.materials.network import Fingerprint
from tondo.geometry.spreading import from_middle, spread_out
from tondo.scene.scanner import Scanner

FIXED = "all-on", "random", "point"
_BLOBS = 12, 48, 192
_OWN_SHARE = 0.5


def fixed_pattern(name: str, scanner: Scanner, seed: int = 0) -> Floats:
    """(L, 3). The point is the light nearest the camera, as a flash would be."""
    if name == "random":
        return np.random.default_rng(seed).integers(1, 256, (scanner.lights, 3)) / 255
    pattern = np.ones((scanner.lights, 3))
    if name == "point":
        pattern[np.arange(scanner.lights) != np.linalg.norm(Fingerprint.of(scanner).places, axis=1).argmin()] = 0
    return pattern


class LearnedPattern(nn.Module):
    """The sigmoid of a weight for each light and channel.

    A weight is the light's own plus those of blobs of three sizes: one light's gradient is mostly noise, and alone
    it would take hours to find the broad shapes."""

    def __init__(self, scanner: Scanner, rng: np.random.Generator) -> None:
        super().__init__()
        places = Fingerprint.of(scanner).places
        self._blobs = torch.from_numpy(np.hstack([_blobs(places, count) for count in _BLOBS], dtype=np.float32))
        self.shared = nn.Parameter(torch.from_numpy(0.8 * rng.standard_normal((self._blobs.shape[1], 3), np.float32)))
        self.own = nn.Parameter(torch.full((scanner.lights, 3), -2.0))

    def forward(self) -> Tensor:
        """The brightest light is fully on, which keeps the exposure short and uses all 8 bits."""
        levels = torch.sigmoid(self._blobs @ self.shared + _OWN_SHARE * self.own)
        return levels / levels.max()


def spread_lights(places: Floats, count: int) -> Ints:
    """Up to `count` rows, of different places."""
    rows, gaps = spread_out(places, count, int(from_middle(places).argmin()))
    return rows[gaps > 0]


def _blobs(places: Floats, count: int) -> Floats:
    distances = cdist(places, places[spread_lights(places, count)])
    blobs = np.exp(-np.minimum((distances / max(distances.min(axis=1).max(), 1e-6)) ** 2, 30))
    return np.asarray(blobs / np.linalg.norm(blobs, axis=1, keepdims=True))
