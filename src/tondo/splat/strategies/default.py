"""Our default: whatever gives the best picture soonest."""

import numpy as np
from numpy.random import Generator

from tondo.geometry.gaussians import Gaussians
from tondo.progress import Event, Progress
from tondo.splat.corrections import CorrectionRates
from tondo.splat.growth import *
from tondo.splat.raster.back_end import BackEnd
from tondo.splat.raster.formulas import sigmoid
from tondo.splat.raster.layout import *
from tondo.splat.schedule import Moment, decayed
from tondo.splat.seeds import round_gaussians, stereo_seeds, sparse_seeds
from tondo.splat.strategies.base import Plan, Strategy
from tondo.splat.tune import T


class Default(Strategy):
    @property
    def target(self):
        return int(min(T("count", 2500) * self.work**0.5, self.room))

    def seed(self, random: Generator, progress: Progress) -> Gaussians:
        reduction = max(1, round(np.sqrt(self.data.megapixels / T("stereo_mp", 0.05))))
        if T("sparse", 0):
            return round_gaussians(*sparse_seeds(self.data, random), opacity=0.1, degree=T("degree", 1))
        cloud, spacing = stereo_seeds(self.data, int(T("seeds", 0.5) * self.target), T("anchors", 24), reduction)
        return round_gaussians(cloud, spacing * T("size", 0.6), T("o0", 0.5), T("degree", 1))

    def plan(self, moment: Moment) -> Plan:
        p = moment.progress
        pixel = 1e-3 / np.sqrt(self.data.megapixels)
        tail = decayed(1, T("tail", 0.2), max(0, p - 0.5) / 0.5)
        rates = Rates(
            mean_per_distance=decayed(T("mean0", 0.3), T("mean1", 0.02), p) * pixel,
            scale=T("scale", 0.015) * tail,
            rotation=T("rot", 0.005) * tail,
            opacity=T("opa", 0.05) * tail,
            colour=T("col", 0.01) * tail,
            higher_bands=T("sh", 0.001) * tail,
            opacity_penalty=T("open", 0.0),
            scale_penalty=T("spen", 0.0),
            betas=(T("b1", 0.9), T("b2", 0.99)),
            only_visible=True,
        )
        reduction = 4 if p < T("r4", 0.1) else 2 if p < T("r2", 0.5) else 1
        corr = CorrectionRates(T("pose", 0.0) * pixel * tail, T("gain", 0.0) * tail, T("pdecay", 0.0))
        return Plan(
            rates,
            T("degree", 1) if p > T("shfrom", 0.0) else 0,
            Loss(T("l1", 0.8), T("l2", 0.0), T("ssim", 0.2), T("window", 11)),
            reduction,
            False,
            corr,
        )

    def refine(self, back_end: BackEnd, moment: Moment, random: Generator) -> None:
        end = T("until", 0.7)
        every = max(T("every", 100), len(self.data))
        if not moment.every(every) or moment.progress > end:
            return
        shapes, statistics = back_end.read("values", SHAPES), back_end.read("statistics")
        seen = np.maximum(statistics[:, IN_VIEW], 1)
        prune = (shapes[:, OPACITY] < logit(T("omin", 0.05))) | (
            statistics[:, WEIGHT] * self.data.megapixels * 1e6 / every < T("wmin", 0.02)
        )
        score = np.where(prune, 0, statistics[:, ABSOLUTE_PULL] / seen ** T("seenpow", 0.5))
        s = T("seeds", 0.5)
        wanted = self.target * (s + (1 - s) * min(1, moment.progress / (0.8 * end)))
        alive = len(shapes) - prune.sum()
        count = int(np.clip(wanted - alive, 0, T("most", 0.3) * alive))
        split = np.zeros(len(shapes), bool)
        if count:
            split[np.argpartition(-score, count)[:count]] = True
        sources, first = multiply(back_end, np.where(prune, 0, 1 + split))
        rows = np.flatnonzero(split[sources])
        children = shapes[sources[rows]]
        longest, each = children[:, SCALES].argmax(1), np.arange(len(rows))
        d = T("d", 0.7)
        children[:, MEANS] += axes_of(children)[each, longest] * np.where(first[rows], d, -d)[:, None]
        children[:, SCALES] += np.log(T("minor", 0.9))
        children[each, SCALE + longest] += np.log(np.sqrt(1 - d * d) / T("minor", 0.9))
        children[:, OPACITY] = logit(sigmoid(children[:, OPACITY].clip(-20, 10)) * T("osplit", 0.75))
        back_end.write("values", SHAPES, children, rows)
        if T("odecay", 0.0):
            back_end.write(
                "values",
                OPACITIES,
                logit(sigmoid(back_end.read("values", OPACITIES).clip(-20, 10)) * (1 - T("odecay", 0.0))),
            )
