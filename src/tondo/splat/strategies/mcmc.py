"""3DGS as Markov chain Monte Carlo (Kheradmand et al. 2024), with gsplat's defaults. See `classic` on schedules."""

from functools import cache
from math import comb

import numpy as np
from numpy.random import Generator

from tondo.arrays import Floats, Ints
from tondo.geometry.gaussians import Gaussians
from tondo.splat.growth import SCALES, SHAPES, forget, logit, multiply
from tondo.splat.raster.back_end import BackEnd
from tondo.splat.raster.formulas import sigmoid
from tondo.splat.raster.layout import OPACITY
from tondo.splat.seeds import round_gaussians, sparse_seeds
from tondo.splat.strategies.base import Plan, Strategy
from tondo.splat.strategies.classic import PUBLISHED_STEPS, published_plan
from tondo.training.schedule import Moment

_CAP = 1_000_000
_DEAD = 0.005
_MOST_COPIES = 51


class Mcmc(Strategy):
    def seed(self, random: Generator) -> Gaussians:
        cloud, spacing = sparse_seeds(self.data, min(self.room, _CAP), random)
        return round_gaussians(cloud, 0.1 * spacing, opacity=0.5)

    def plan(self, moment: Moment) -> Plan:
        plan = published_plan(moment, opacity_rate=0.05)
        return plan._replace(rates=plan.rates._replace(opacity_penalty=0.01, scale_penalty=0.01))

    def refine(self, back_end: BackEnd, moment: Moment, random: Generator) -> None:
        if 500 < moment.progress * PUBLISHED_STEPS < 25_000 and moment.every(100):
            self._relocate_and_add(back_end, random)
        back_end.shake(_noise(), int(random.integers(2**30)), 5e5 * self.plan(moment).rates.mean)

    def _relocate_and_add(self, back_end: BackEnd, random: Generator) -> None:
        shapes = back_end.read("values", SHAPES)
        opacity = sigmoid(shapes[:, OPACITY].astype(float).clip(-50, 15))
        alive = opacity > _DEAD
        if not alive.any():
            return
        total = max(min(int(1.05 * len(shapes)), _CAP, self.room), len(shapes))
        copies = alive + random.multinomial(total - alive.sum(), alive * opacity / opacity[alive].sum())
        sources, _ = multiply(back_end, copies)
        rows = np.flatnonzero(copies[sources] > 1)
        shapes = shapes[sources[rows]]
        shared, shrink = share_out(opacity[sources[rows]], copies[sources[rows]])
        shapes[:, OPACITY] = logit(shared.clip(_DEAD, None))
        shapes[:, SCALES] += np.log(shrink)[:, None]
        back_end.write("values", SHAPES, shapes, rows)
        forget(back_end, rows)


def share_out(opacity: Floats, copies: Ints) -> tuple[Floats, Floats]:
    """The opacity, and the factor on scale, with which so many copies together look like one Gaussian."""
    copies = np.minimum(copies, _MOST_COPIES)
    shared = 1 - (1 - opacity) ** (1 / copies)
    terms = np.arange(1, copies.max(initial=1) + 1)
    binomials = np.array([[comb(n, k) for k in terms] for n in range(len(terms) + 1)], float)
    return shared, opacity / (-binomials[copies] * (-shared[:, None]) ** terms / np.sqrt(terms)).sum(1)


@cache
def _noise() -> Floats:
    """Drawing afresh would cost more than the rest of a step, so steps read this table from a random place."""
    return np.random.default_rng(0).standard_normal(3 * 2**18, np.float32)
