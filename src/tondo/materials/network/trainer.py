"""Learning a network and its pattern from synthetic traces, none of which is seen twice."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from tondo.arrays import Floats
from tondo.formats.materials.pattern_file import levels_of
from tondo.kernels.lanes import WIDTH
from tondo.kernels.pool import parallel_map
from tondo.materials.coverage import coverage
from tondo.materials.lumitexels import geometric_frames
from tondo.materials.network.inputs import Lamps, Views
from tondo.materials.network.losses import loss_of
from tondo.materials.network.measuring import measure
from tondo.materials.network.model import Network
from tondo.materials.network.optimiser import Optimiser
from tondo.materials.network.patterns import LearnedPattern, spread_lights
from tondo.materials.network.prediction import one_thread_each
from tondo.materials.network.sizes import Size
from tondo.materials.network.synthetic import random_batch, random_views, session_poses
from tondo.scene.scanner import Scanner
from tondo.training.schedule import Moment

FREEZE = 0.65  # the progress at which the pattern is rounded to 8 bits, for the network to settle on
_HIDDEN_RATE, _OTHER_RATE, _PATTERN_RATE = 0.035, 0.006, 0.04
_WARM_STEPS, _DECAY = 30, 0.7
_SESSIONS, _LIGHT_STRIDE = 512, 7
_WIDEST_HIDDEN = 1024


class Trainer:
    """A `training.session.Learner`. With a `fixed` pattern (L, 3), only the network learns.

    Traces are made on the CPU, even for a `card`."""

    def __init__(self, scanner: Scanner, size: Size, seed: int, fixed: Floats | None = None, card: bool = False):
        rng, places = np.random.default_rng(seed), scanner.emitters.positions
        self._scanner, self._size, self._seed = scanner, size, seed
        self._device = torch.device("cuda" if card and torch.cuda.is_available() else "cpu")
        self._poses, self._learned = session_poses(rng, scanner, _SESSIONS), LearnedPattern(scanner, rng)
        self._seeds = places[np.resize(spread_lights(places, WIDTH), WIDTH)].astype(np.float32)
        self._fixed: Floats | None = None if fixed is None else levels_of(fixed) / 255
        self.network, self.moment, self._losses = Network(size), Moment(), deque[float](maxlen=50)
        self.network.initialise(rng)
        self.network.seeds.copy_(torch.from_numpy(self._seeds))
        self._optimiser = _optimiser_for(self.network.to(self._device), self._learned)

    def pattern(self) -> Floats:
        """(L, 3), in 8 bits."""
        return levels_of(self._learned().detach().numpy()) / 255 if self._fixed is None else self._fixed

    def step(self) -> None:
        with one_thread_each():
            losses, shards = zip(*parallel_map(self._shard, range(self._size.shards)), strict=True)
            if np.isfinite(loss := float(np.mean(losses))):
                self._losses.append(loss)
                gradients = {name: sum((s[name] for s in shards[1:]), first) for name, first in shards[0].items()}
                schedule = min((self.moment.step + 1) / _WARM_STEPS, 1, (1.01 - self.moment.progress) / _DECAY)
                self._optimiser.step(gradients, schedule)

    def _shard(self, number: int) -> tuple[float, dict[str, Tensor]]:
        rng, scanner = np.random.default_rng([self._seed, self.moment.step, number, 1]), self._scanner
        batch = random_batch(rng, self._poses, self._size.traces, random_views(rng))
        if self._fixed is None:
            emitters, levels = scanner.emitters, self._learned()[scanner.light_of]
            colours = (levels * levels.new_tensor(emitters.colours)) @ levels.new_tensor(scanner.camera_from_light.T)
        else:
            emitters = scanner.lighting(self._fixed, 1)
            colours = torch.tensor(emitters.colours, dtype=torch.float32)
        traces, measured = measure(batch, self._poses, emitters, colours)
        views = Views(traces, measured, Lamps.of(traces.lighting, colours, self._seeds), self._device)
        lights = slice(rng.integers(_LIGHT_STRIDE), None, _LIGHT_STRIDE)
        prediction = self.network(views, geometric_frames(traces.normals), lights)
        loss = loss_of(self.network, prediction, batch.material, coverage(traces, batch.material))
        wanted = self._optimiser.parameters
        found = torch.autograd.grad(loss, list(wanted.values()), allow_unused=True)
        length = float(sum(each.square().sum().cpu() for each in found if each is not None)) ** 0.5
        # Shards count alike, so that one with a freak highlight cannot throw the moments.
        gradients = {
            name: each / (length + 1e-12) for name, each in zip(wanted, found, strict=True) if each is not None
        }
        return loss.item() if np.isfinite(length) else np.nan, gradients

    def advance(self, moment: Moment) -> None:
        self.moment = moment
        if moment.progress >= FREEZE:
            self._fixed = self.pattern()

    def errors(self) -> list[float]:
        return list(self._losses)

    def gaussians_now(self) -> int:
        return 0

    def seconds_to_export(self, seconds_a_step: float) -> float:
        return 0.1

    def weights(self) -> dict[str, Floats]:
        return {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}

    def arrays(self) -> dict[str, Floats]:
        arrays = {name: value.detach().cpu().numpy() for name, value in self._state().items()}
        return arrays if self._fixed is None else arrays | {"fixed": self._fixed}

    def resume(self, moment: Moment, arrays: dict[str, Floats]) -> None:
        """A frozen pattern stays so under a larger budget, since frames may have been taken with it."""
        self.moment, self._fixed = moment, arrays.get("fixed")
        for name, value in self._state().items():
            value.data.copy_(torch.tensor(arrays[name]))

    def _state(self) -> dict[str, Tensor]:
        return self._optimiser.parameters | {f"moments.{name}": each for name, each in self._optimiser.moments.items()}


def _optimiser_for(network: Network, pattern: LearnedPattern) -> Optimiser:
    parameters: dict[str, Tensor] = dict(network.named_parameters())
    inner = {name: value.shape for name, value in parameters.items() if name.startswith("looks") and value.ndim == 2}
    hidden = {name for name, shape in inner.items() if 16 <= min(shape) <= _WIDEST_HIDDEN}
    rates = {name: _OTHER_RATE * min(1, 128 / value.shape[-1]) for name, value in parameters.items()}
    lights = dict(pattern.named_parameters("pattern"))
    rates |= dict.fromkeys(hidden, _HIDDEN_RATE) | dict.fromkeys(lights, _PATTERN_RATE)
    return Optimiser(parameters | lights, rates, hidden)
