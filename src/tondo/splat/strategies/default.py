"""Our default: whatever gives the best picture soonest. docs/training.md gives the reasons.

The size of the model, the stereo that seeds it and the resolution schedule all follow from the work there is time for.
"""

import math

import numpy as np
from numpy.random import Generator

from tondo.arrays import Bools, Floats
from tondo.geometry.gaussians import Gaussians
from tondo.imaging.silhouette_hull import Hull
from tondo.splat.corrections import CorrectionRates
from tondo.splat.growth import MEANS, OPACITIES, SCALES, SHAPES, axes_of, logit, multiply
from tondo.splat.raster.back_end import BackEnd
from tondo.splat.raster.formulas import sigmoid
from tondo.splat.raster.layout import ABSOLUTE_PULL, IN_VIEW, OPACITY, SCALE, WEIGHT, Loss, Rates, Shortcuts
from tondo.splat.seeds import round_gaussians
from tondo.splat.stereo_seeds import stereo_seeds
from tondo.splat.strategies.base import Plan, Strategy
from tondo.training.schedule import Moment, decayed

_GROWTH_ENDS = 0.7
_USEFUL_EPOCHS = 200
_SEEDED_SHARE = 0.4
_STEPS_BETWEEN_GROWTH = 50
# Wide photos show a whole room, whose viewers see each surface from sides that no photo did.
_WIDE_COUNT, _WIDE_SHEEN = 1.6, 0.15
_LEAST_MEGAPIXELS = 0.008  # no photo is reduced below this


class Default(Strategy):
    seed_opacity = 0.25
    hull: Hull | None = None  # from outlines, where those are too few to trust as far as a turntable's

    @property
    def _most_degree(self) -> int:
        return 1 if len(self.data) < 10 else 2 if len(self.data) < 30 else 3  # few photos cannot pin down more

    @property
    def _restraint(self) -> float:
        """Below 1 where there is time to see each photo so often that the model would start to memorise them."""
        return min(_USEFUL_EPOCHS * len(self.data) * self.data.megapixels / self.work, 1.0)

    @property
    def _final_count(self) -> float:
        """More Gaussians make each step slower, so the best number grows only as the root of the work."""
        best = 2000 * math.sqrt(self.work * math.sqrt(self._restraint)) * (_WIDE_COUNT if self.data.wide else 1)
        return min(best, self.data.megapixels * 1e6 * len(self.data) / 8, self.room)

    def seed(self, random: Generator) -> Gaussians:
        matched = 0.035 * self.work**0.6  # megapixels of depth maps
        each = min(max(0.05 * math.sqrt(matched), 0.015), 0.1)
        anchors = min(max(round(matched / each), 6), 100)
        # On a round subject, the features that alignment matched are highlights, which seem to lie inside it.
        cloud, spacing = stereo_seeds(
            self.data, int(_SEEDED_SHARE * self._final_count), anchors, each, tied=not self.rings, loose_hull=self.hull
        )
        return round_gaussians(cloud, 0.9 * spacing, self.seed_opacity)

    def plan(self, moment: Moment) -> Plan:
        progress, pixel = moment.progress, self.data.pixel_angle
        # Bold while everything is far from right, and gentle at the end so that the noise settles.
        pace = (1 + 4 / (1 + moment.step / 300)) * decayed(1, 0.3, max(2 * progress - 1, 0))
        rates = Rates(
            mean_per_distance=pixel * decayed(0.7, 0.04, progress),
            scale=0.025 * pace,
            rotation=0.007 * pace,
            opacity=0.06 * pace,
            colour=0.012 * pace,
            higher_bands=0.0015 * pace * self._restraint * (_WIDE_SHEEN if self.data.wide else 1),
            betas=(0.8, 0.98),
            only_visible=True,
        )
        return Plan(
            rates,
            degree=min(moment.step // 300, self._most_degree),
            loss=Loss(absolute=0.8, squared=4.0, structure=0.12, window=5),
            reduction=self._reduction(progress),
            corrections=CorrectionRates(
                turn=0.5 * pixel * (progress > 0.05) * self._restraint, gain=0.02 * self._restraint
            ),
            shortcuts=Shortcuts(3.0 if progress < 0.6 else 2.0, 0.02) if progress < 0.9 else Shortcuts(),
        )

    def _reduction(self, progress: float) -> int:
        """The fewer full-size steps there is time for, the longer the run stays with small photos."""
        reduction, until = 1, min(max(2 * (self.work / self.data.megapixels) ** -0.23, 0.2), 0.9)
        while progress < until and reduction < 8 and self.data.megapixels / (2 * reduction) ** 2 >= _LEAST_MEGAPIXELS:
            reduction, until = 2 * reduction, 0.7 * until**2
        return reduction

    def refine(self, back_end: BackEnd, moment: Moment, random: Generator) -> None:
        epochs = math.ceil(_STEPS_BETWEEN_GROWTH / self._restraint / len(self.data))
        interval = epochs * len(self.data)  # so that every photo has had its say
        if not moment.every(interval) or moment.progress > _GROWTH_ENDS:
            return
        shapes, statistics = back_end.read("values", SHAPES), back_end.read("statistics")
        pixels_a_step = statistics[:, WEIGHT] * self.data.megapixels * 1e6 / interval
        useless = (shapes[:, OPACITY] < logit(0.07)) | (pixels_a_step < 0.03)
        kept = ~useless | (back_end.read("second", OPACITIES)[:, 0] == 0)  # no photo has ever seen the skirt

        share = _SEEDED_SHARE + (1 - _SEEDED_SHARE) * min(moment.progress / (0.8 * _GROWTH_ENDS), 1)
        count = int(np.clip(share * self._final_count - kept.sum(), 0, 0.3 * kept.sum()))
        need = kept * statistics[:, ABSOLUTE_PULL] / np.maximum(statistics[:, IN_VIEW], 1) ** 0.25
        split = np.zeros(len(shapes), bool)
        if count:
            split[np.argpartition(-need, count)[:count]] = True
        split &= need > 0

        sources, first = multiply(back_end, kept * (1 + split))
        rows = np.flatnonzero(split[sources])
        back_end.write("values", SHAPES, _halves(shapes[sources[rows]], first[rows]), rows)


def _halves(shapes: Floats, first: Bools) -> Floats:
    """Each row becomes one half of its Gaussian, cut across the longest axis so that the pair keeps its variance."""
    each, longest = np.arange(len(shapes)), shapes[:, SCALES].argmax(1)
    shapes[:, MEANS] += axes_of(shapes)[each, longest] * np.where(first, 0.7, -0.7)[:, None]
    shapes[:, SCALES] += math.log(0.9)
    shapes[each, SCALE + longest] += math.log(math.sqrt(1 - 0.7**2) / 0.9)
    shapes[:, OPACITY] = logit(0.75 * sigmoid(shapes[:, OPACITY].clip(-20, 20)))
    return shapes
