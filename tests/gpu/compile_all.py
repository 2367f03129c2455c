"""Compile every GPU kernel for one architecture without a card, and print what each uses, as JSON.

The real host code runs on CPU tensors, so Triton sees the arguments that it would see on a card.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from tondo.device import Device
from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at
from tondo.kernels import gpu
from tondo.nerf.gpu.grid import encode
from tondo.nerf.layout import grid_levels
from tondo.scene.pictures import Picture
from tondo.splat.raster.back_end import back_end_on
from tondo.splat.raster.layout import Loss, Rates, Shortcuts, columns, viewpoint
from tondo.stereo.depth import estimate_depth, refine_depth

CARD = Device("none", 2**30)
compiled = {}


class NoDriver:
    def get_current_target(self):
        return GPUTarget("cuda", int(sys.argv[1]), 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def compile_only(function, count, each, *arguments, warps=None):
    kernel = function.warmup(*arguments, each, grid=(1,), num_warps=warps or each // gpu.WARP)
    compiled[kernel.hash] = kernel
    if kernel.name == "project":
        arguments[-1].zero_()


def camera_of(width, height, x=0):
    return Camera(Lens.pinhole(width, height, 50, 50, 9, 9), look_at(np.array([x, -3.0, 1]), np.zeros(3)))


def use_everything(gaussians, width, height, degree, plain):
    camera = camera_of(width, height)
    planes = () if plain else np.zeros((2, height, width), np.uint8)
    picture = Picture(camera, np.zeros((height, width, 3), np.uint8), *planes)
    back_end = back_end_on(CARD, np.zeros((gaussians, columns(3)), np.float32))
    view = viewpoint(camera, degree, 1)._replace(shortcuts=Shortcuts() if plain else Shortcuts(3, 1))
    back_end.render(view, (0,) * 5)
    for window in 5, 11:
        rates = Rates() if plain else Rates(1, 16, betas=(0, 1), only_visible=True)
        back_end.step(view, back_end.prepare(picture), (0, 1, 0.5), Loss(window=window), rates)
    back_end.shake(np.zeros(48 * gaussians, np.float32), gaussians, 1)
    other = Picture(camera_of(width, height, x=1), picture.colour)
    refine_depth(picture, [other], np.ones((height, width), np.float32), 1, CARD)
    estimate_depth(picture, [other], 0.1, 9, CARD)
    positions, grids = torch.zeros(3, gaussians, requires_grad=plain), torch.zeros(16, requires_grad=True)
    encode(positions, torch.tensor(grid_levels(128)[5 * plain : 10]), grids).sum().backward()


def usage(kernel):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "kernel.cubin")).write_bytes(kernel.asm["cubin"])
        said = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file], text=True)
    registers, stack, local = (int(re.search(rf"{name}:(\d+)", said)[1]) for name in ("REG", "STACK", "LOCAL"))
    return {
        "name": kernel.name,
        "registers": registers,
        "spilled": stack + local,
        "shared": kernel.metadata.shared,
        "doubles": bool(re.search(r"(mul|fma|div)\S*\.f64", kernel.asm["ptx"])),
    }


if __name__ == "__main__":
    triton.runtime.driver.set_active(NoDriver())
    gpu.CARD, gpu.launch = torch.device("cpu"), compile_only
    torch.Tensor.pin_memory = torch.Tensor.clone
    use_everything(77, 45, 27, 3, plain=True)
    first = len(compiled)
    use_everything(1, 32, 16, 0, plain=False)
    use_everything(64, 16, 1, 1, plain=False)
    again = len(compiled) - first
    back_end_on(CARD, np.zeros((9, columns(0)), np.float32)).render(viewpoint(camera_of(2**18, 2), 0, 1), (0,) * 5)
    print(json.dumps({"kernels": list(map(usage, compiled.values())), "compiled_again": again}))
