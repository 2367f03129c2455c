"""`models/NAME/model.json`: how a model was made, and from which photos."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelRecord:
    method: str
    seed: int
    downscale: float
    trained_on: list[str]
    held_out: list[str]
    inputs: str  # a digest of the cameras and photos that it learned from
    world_from_model: list[list[float]]  # 4×4, from the exported file to the project's own coordinates
    steps: int
    seconds: float
    gaussians: int
    finished: bool
    curves: dict[str, list[float]]  # equal-length columns: step, seconds, psnr (of training photos), gaussians
