"""LPIPS on VGG-16 (Zhang et al., 2018), with inputs scaled to [-1, 1] as its authors intend.

A picture flows through the network as bands of rows. Each layer keeps only the rows that its next band needs, so
memory follows the width rather than the area, and nothing is computed twice.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional

from tondo.arrays import Bytes
from tondo.device import CPU, Device
from tondo.errors import TondoError
from tondo.progress import Event, Progress, silent

_REPOSITORY, _FILE = "timm/vgg16.tv_in1k", "model.safetensors"
_HEADS = "torchmetrics/functional/image/lpips_models/vgg.pth"
_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # the convolutions' places in `features`
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_SMALLEST_SIDE = 16

Bands = Iterator[Tensor]  # each (pictures, channels, rows, width): the photo, and then its renders


@dataclass(frozen=True, eq=False)
class Lpips:
    """For each stage, its convolutions as (weight, bias), and the weight (channels,) of each feature."""

    stages: list[list[tuple[Tensor, Tensor]]]
    heads: list[Tensor]
    band_pixels: int = 1 << 16

    @classmethod
    def load(cls, progress: Progress = silent, device: Device = CPU) -> "Lpips":
        place = "cuda" if device.card and torch.cuda.is_available() else "cpu"  # it may be only the interpreter
        heads = [head.to(place) for head in _read_heads()]
        path = _fetch_network(progress)
        try:
            with safe_open(path, "pt", device=place) as file:
                stages = [
                    [
                        (_packed(file.get_tensor(f"features.{n}.weight")), file.get_tensor(f"features.{n}.bias"))
                        for n in stage
                    ]
                    for stage in _STAGES
                ]
        except (SafetensorError, OSError) as error:
            raise TondoError(f"Its weights in {path} are damaged. Delete that file to download it again.") from error
        return cls(stages, heads)

    def __call__(self, render: Bytes, photo: Bytes, known: Bytes | None = None) -> float:
        """Unknown pixels are made equal in both pictures, and left out of the mean."""
        return self.several([render], photo, known)[0][0]

    @torch.inference_mode()
    def several(
        self, renders: Sequence[Bytes], photo: Bytes, known: Bytes | None = None, part: Bytes | None = None
    ) -> list[tuple[float, float]]:
        """For each render, its score and the same distances averaged over `part` alone. The photo passes once."""
        if min(photo.shape[:2]) < _SMALLEST_SIDE:
            return [(math.nan, math.nan)] * len(renders)
        bands = self._bands([photo, *renders], known)
        distances: list[list[Tensor]] = [[] for _ in self.stages]
        for number, stage in enumerate(self.stages):
            bands = _pool(bands) if number else bands
            for weight, bias in stage:
                bands = _convolve(bands, weight, bias)
            bands = _measure(bands, self.heads[number], distances[number])
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # so that every device gives the same score
            for _ in bands:
                pass
        whole = np.ones(photo.shape[:2], bool) if known is None else known > 0
        shares = torch.from_numpy(np.stack([whole, whole & (False if part is None else part > 0)])).float()
        totals = torch.zeros(len(renders), 2)
        for number, rows in enumerate(distances):
            weights = functional.avg_pool2d(shares, 2**number).flatten(1).T
            totals += torch.cat(rows, 1).cpu().flatten(1) @ weights / weights.sum(0)
        return [(whole, alone) for whole, alone in totals.tolist()]

    def _bands(self, pictures: list[Bytes], known: Bytes | None) -> Bands:
        height, width, _ = pictures[0].shape
        rows = max(16, 2 * self.band_pixels // (width * len(pictures)))
        for top in range(0, height, rows):
            band = np.stack([picture[top : top + rows] for picture in pictures])
            band *= True if known is None else known[top : top + rows, :, None] > 0
            scaled = (torch.from_numpy(band) / 255 - torch.tensor(_MEAN)) / torch.tensor(_DEVIATION)
            yield scaled.permute(0, 3, 1, 2).to(self.heads[0].device)


def _packed(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=torch.channels_last)


def _convolve(bands: Bands, weight: Tensor, bias: Tensor) -> Bands:
    """A padded 3×3 convolution and a ReLU."""
    kept = None
    for band in bands:
        kept = torch.cat([torch.zeros_like(band[:, :, :1]) if kept is None else kept, band], 2)
        if kept.shape[2] > 2:
            result = functional.conv2d(_packed(kept), weight, bias, padding=(0, 1)).relu_()
            kept = kept[:, :, -2:].clone()
            yield result
    assert kept is not None
    yield functional.conv2d(_packed(functional.pad(kept, (0, 0, 0, 1))), weight, bias, padding=(0, 1)).relu_()


def _pool(bands: Bands) -> Bands:
    odd_row = None
    for band in bands:
        rows = band if odd_row is None else torch.cat([odd_row, band], 2)
        odd_row = rows[:, :, -1:].clone() if rows.shape[2] % 2 else None
        if rows.shape[2] > 1:
            yield functional.max_pool2d(rows, 2)


def _measure(bands: Bands, head: Tensor, distances: list[Tensor]) -> Bands:
    """Pass the bands on, noting the weighted distance of each render's unit feature vectors from the photo's."""
    for band in bands:
        features = band.permute(0, 2, 3, 1)
        units = features / (torch.linalg.vector_norm(features, dim=3, keepdim=True) + 1e-10)
        distances.append(units[1:].sub_(units[0]).square_() @ head)
        yield band


def _read_heads() -> list[Tensor]:
    """From the torchmetrics wheel, as plain tensors. Importing that package would pull in torchvision."""
    try:
        path = metadata.distribution("torchmetrics").locate_file(_HEADS)
        heads = torch.load(str(path), map_location="cpu", weights_only=True)
    except (metadata.PackageNotFoundError, FileNotFoundError) as error:
        raise TondoError("It needs weights from torchmetrics. Run `pip install --upgrade torchmetrics`.") from error
    return [heads[f"lin{number}.model.1.weight"].flatten() for number in range(len(_STAGES))]


def _fetch_network(progress: Progress) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(_REPOSITORY, _FILE), str):
        return cached
    progress(Event("eval", f"Downloading {_REPOSITORY} for LPIPS (553 MB, once)."))
    try:
        return hf_hub_download(_REPOSITORY, _FILE)
    except Exception as error:  # the client and its transports share no base class
        raise TondoError(
            f"Cannot download {_REPOSITORY} from huggingface.co, which it needs once ({type(error).__name__}). "
            "Check the connection and that 553 MB of disk is free, and run the command again."
        ) from error
