"""3DGS (Kerbl et al. 2023) and nerfstudio's Splatfacto, with their published defaults.

Their schedules are written for 30,000 steps. Phases stretch to the budget, while the intervals between growth and
between resets stay in real steps, since statistics and recovery need that many. At 30,000 steps the two agree.
"""

import numpy as np
from numpy.random import Generator

from tondo.arrays import Bools, Floats
from tondo.geometry.gaussians import Gaussians
from tondo.splat.growth import MEANS, SCALES, SHAPES, axes_of, cap_opacity, forget, logit, multiply
from tondo.splat.raster.back_end import BackEnd
from tondo.splat.raster.layout import ABSOLUTE_PULL, IN_VIEW, LARGEST_RADIUS, OPACITY, PULL, Rates
from tondo.splat.seeds import round_gaussians, sparse_seeds
from tondo.splat.strategies.base import Plan, Strategy
from tondo.training.schedule import Moment, decayed

PUBLISHED_STEPS = 30_000
_RESET_EVERY = 3000


def published_plan(moment: Moment, opacity_rate: float) -> Plan:
    mean = decayed(1.6e-4, 1.6e-6, moment.progress)
    rates = Rates(mean=mean, scale=5e-3, rotation=1e-3, opacity=opacity_rate, colour=2.5e-3, higher_bands=1.25e-4)
    return Plan(rates, degree=min(int(moment.progress * PUBLISHED_STEPS) // 1000, 3))


class Original(Strategy):
    _statistic, _threshold = PULL, 2e-4
    _least_opacity, _reset_opacity, _largest_scale = 0.005, 0.01, 0.1

    def seed(self, random: Generator) -> Gaussians:
        return round_gaussians(*sparse_seeds(self.data, self.room, random), opacity=0.1)

    def plan(self, moment: Moment) -> Plan:
        return published_plan(moment, opacity_rate=0.025)

    def refine(self, back_end: BackEnd, moment: Moment, random: Generator) -> None:
        if not 500 < moment.progress * PUBLISHED_STEPS < 15_000:
            return
        if moment.every(100) and not self._pausing(moment):
            self._grow_and_prune(back_end, moment, random)
        if moment.every(_RESET_EVERY):
            cap_opacity(back_end, self._reset_opacity)

    def _pausing(self, moment: Moment) -> bool:
        return False

    def _wider_than(self, share: float, statistics: Floats, moment: Moment) -> Bools:
        return np.zeros(len(statistics), bool)

    def _grow_and_prune(self, back_end: BackEnd, moment: Moment, random: Generator) -> None:
        shapes, statistics = back_end.read("values", SHAPES), back_end.read("statistics")
        largest = np.exp(shapes[:, SCALES].max(1))
        wanted = statistics[:, self._statistic] >= self._threshold * np.maximum(statistics[:, IN_VIEW], 1)
        split = (wanted & (largest > 0.01)) | self._wider_than(0.05, statistics, moment)
        grow = wanted | split
        grow[random.permutation(np.flatnonzero(grow))[max(self.room - len(shapes), 0) :]] = False
        split &= grow
        prune = shapes[:, OPACITY] < logit(self._least_opacity)
        if moment.progress * PUBLISHED_STEPS > _RESET_EVERY:
            prune |= largest / np.where(split, 1.6, 1) > self._largest_scale
            prune |= self._wider_than(0.15, statistics, moment)

        sources, first = multiply(back_end, np.where(prune, 0, 1 + grow))
        children = np.flatnonzero(split[sources])
        parents = shapes[sources[children]]
        parents[:, MEANS] += np.einsum("na,nax->nx", random.standard_normal((len(parents), 3)), axes_of(parents))
        parents[:, SCALES] -= np.log(1.6)
        back_end.write("values", SHAPES, parents, children)
        forget(back_end, np.flatnonzero(split[sources] | ~first))


class Splatfacto(Original):
    _statistic, _threshold = ABSOLUTE_PULL, 8e-4
    _least_opacity, _reset_opacity, _largest_scale = 0.1, 0.2, 0.5

    def plan(self, moment: Moment) -> Plan:
        reduction = 4 >> min(int(moment.progress * PUBLISHED_STEPS) // 3000, 2)
        return published_plan(moment, opacity_rate=0.05)._replace(reduction=reduction, random_background=True)

    def _pausing(self, moment: Moment) -> bool:
        """After a reset, until every photo has been seen again."""
        return moment.step >= _RESET_EVERY and moment.step % _RESET_EVERY < len(self.data) + 100

    def _wider_than(self, share: float, statistics: Floats, moment: Moment) -> Bools:
        return (statistics[:, LARGEST_RADIUS] > share) & (moment.progress * PUBLISHED_STEPS < 4000)
