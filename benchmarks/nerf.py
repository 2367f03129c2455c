"""A NeRF's step with the fused kernels and in plain torch, on the same field and the same rays.

    python benchmarks/nerf.py PROJECT [--name nerf] [--device cpu]

The model must have been trained. Each plan is timed from its checkpoint, and the two back ends take turns.
"""

import argparse
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch

from tondo.formats.model_record import ModelRecord
from tondo.formats.project import Project
from tondo.nerf.back_end import back_end_on
from tondo.nerf.gpu import plain
from tondo.nerf.gpu.back_end import TorchBackEnd
from tondo.nerf.layout import BACKGROUND, CODE, RAYS, TARGET, Plan, grid_levels
from tondo.nerf.pixels import draw
from tondo.nerf.trainer import Trainer
from tondo.pipeline.devices import choose_device
from tondo.progress import silent
from tondo.scene.framing import subject_windows
from tondo.training.checkpoint import CHECKPOINT_FILE, read_arrays
from tondo.training.dataset import Dataset
from tondo.training.schedule import LONGEST_SIDES, Moment

_TURNS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--name", default="nerf")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    project, device = Project.open(options.project), choose_device(options.device, silent)
    folder, scene = project.model(options.name), project.scene()
    record = ModelRecord.load(folder)
    views = [view for view in scene.views if view.name in record.trained_on]
    data = Dataset(scene.subset(views), record.downscale, subject_windows(views, LONGEST_SIDES[0]))
    trainer, random = Trainer(data, 0, False, Moment(), read_arrays(folder / CHECKPOINT_FILE)), np.random.default_rng(0)
    levels, arrays = grid_levels(trainer.space.finest), trainer.back_end.arrays()
    where = torch.device("cuda" if device.card else "cpu")
    back_ends = back_end_on(device, levels, arrays), TorchBackEnd(levels, arrays, plain.encode, where)

    print("| Step of 4,096 rays | Fused | Plain torch | Ratio |\n|---|--:|--:|--:|")
    for name, teach in ("The main network learns", False), ("The proposals learn too", True):
        seconds = np.zeros((_TURNS + 1, 2))
        for turn in seconds:
            pixels = draw(data, trainer.space.field_from_scene.rotation, RAYS, random)
            rays = trainer.space.batch(*trainer.photos.aimed(pixels.photos, pixels.ways), random)
            rays[TARGET:BACKGROUND], rays[BACKGROUND:CODE] = pixels.targets, pixels.backgrounds
            for number, back_end in enumerate(back_ends):
                time.sleep(0.3)  # torch's threads spin for a while after their work
                began = time.perf_counter()
                back_end.follow(rays, trainer.live, Plan(1e-3, faint=1e-3, teach=teach))
                turn[number] = time.perf_counter() - began
        ours, theirs = map(median, seconds[1:].T)
        print(f"| {name} | {1000 * ours:.0f} ms | {1000 * theirs:.0f} ms | {theirs / ours:.1f}× |")


if __name__ == "__main__":
    main()
