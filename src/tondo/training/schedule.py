"""Turning a budget of steps or seconds into progress from 0 to 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tondo.device import Device
from tondo.kernels.pool import THREADS

Clock = Callable[[], float]

_MEGAPIXELS_A_THREAD_SECOND = 15.0  # a middling laptop; it only sizes the model, and the clock decides the rest
_MEGAPIXELS_A_CARD_SECOND = 200.0  # assumed for a middling card, to the same end
_MOST_STEPS_ON_A_CARD = 30_000
_LEAST_STEPS, _LEAST_SHARE = 30, 0.25
_LONGEST_STEP_SECONDS = 30.0

LONGEST_SIDES = 1280, 1600


def longest_side(device: Device) -> int:
    """More pixels than a machine has time for only slow it down."""
    return LONGEST_SIDES[bool(device.card) or THREADS >= 8]


@dataclass(frozen=True)
class Budget:
    """Exactly one of the two is set. Both count what earlier runs of the same model have used."""

    steps: int | None = None
    seconds: float | None = None

    def work(self, megapixels: float, device: Device) -> float:
        """About how many megapixels the whole run will learn from, when a photo has so many."""
        if self.steps is not None:
            return self.steps * megapixels
        return (self.seconds or 0.0) * _speed(device)

    def expected_seconds(self, megapixels: float, device: Device) -> float:
        return self.work(megapixels, device) / _speed(device)

    def share_used(self, steps: int, seconds: float) -> float:
        return steps / self.steps if self.steps is not None else seconds / (self.seconds or 1e-9)


def default_budget(photos: int, megapixels: float, device: Device) -> Budget:
    """Enough to see each photo some hundred times. A CPU gets between one and ten minutes for it."""
    steps = max(5000, 100 * photos)
    if device.card:  # cards differ too much for a time to suit them all
        return Budget(steps=min(steps, _MOST_STEPS_ON_A_CARD))
    seconds = steps * megapixels / _speed(device)
    return Budget(seconds=60.0 * min(max(round(seconds / 60), 1), 10))


def _speed(device: Device) -> float:
    return _MEGAPIXELS_A_CARD_SECOND if device.card else float(_MEGAPIXELS_A_THREAD_SECOND * THREADS**0.85)


@dataclass(frozen=True)
class Moment:
    """Where a run stands: the steps taken, and its progress before the last of them and now."""

    step: int = 0
    before: float = 0.0
    progress: float = 0.0

    def every(self, steps: int) -> bool:
        return self.step % steps == 0


@dataclass(frozen=True)
class Pace:
    """Spreads the progress that remains at `start` evenly over the budget that remains."""

    budget: Budget
    start: Moment
    start_seconds: float

    @property
    def end_seconds(self) -> float:
        """The budget, or later if start-up took nearly all of it: a short overrun is better than no model."""
        seconds = self.budget.seconds or 0.0
        return max(seconds, self.start_seconds + _LEAST_SHARE * seconds * (1 - self.start.progress))

    def advance(self, moment: Moment, seconds: float, seconds_to_save: float) -> Moment:
        step = moment.step + 1
        if self.budget.steps is not None:
            share = (step - self.start.step) / max(self.budget.steps - self.start.step, 1)
        else:
            available = self.end_seconds - seconds_to_save - self.start_seconds
            share = min((seconds - self.start_seconds) / max(available, 1e-9), step / _LEAST_STEPS)
        progress = 1.0 if share >= 1 else self.start.progress + (1 - self.start.progress) * share
        return Moment(step, moment.progress, max(progress, moment.progress))

    def seconds_left(self, moment: Moment, seconds: float) -> float:
        if self.budget.steps is None:
            return max(self.end_seconds - seconds, 0.0)
        return (
            (seconds - self.start_seconds) / (moment.step - self.start.step) * max(self.budget.steps - moment.step, 0)
        )


@dataclass
class Stopwatch:
    """A model's training time, which began at the reading `origin` of `clock`."""

    clock: Clock
    origin: float
    _last_lap: float = math.inf

    def read(self) -> float:
        return self.clock() - self.origin

    def lap(self) -> float:
        """Read it after a step. A long gap means that the process was suspended, and is not charged."""
        seconds = self.read()
        self._last_lap = seconds if seconds - self._last_lap < _LONGEST_STEP_SECONDS else self._last_lap
        self.origin += seconds - self._last_lap
        return self._last_lap


def decayed(first: float, last: float, progress: float) -> float:
    return float(first * (last / first) ** progress)
