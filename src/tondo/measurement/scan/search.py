"""Poses worth judging, from no first guess: the likeliest kinds first, so that an easy case ends early."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from tondo.arrays import Floats
from tondo.geometry.similarity import Similarity
from tondo.kernels.pool import parallel_map
from tondo.measurement.registration.contact import Couple
from tondo.measurement.registration.patches import patches_of
from tondo.measurement.registration.search import rough_poses
from tondo.measurement.scan import settling
from tondo.measurement.scan.evidence import Evidence, weigh
from tondo.measurement.scan.places import voted
from tondo.measurement.scan.sparse import Sparse
from tondo.measurement.scan.surface import Surface
from tondo.measurement.scan.turns import matched_turns, swept_turns

SAME = 0.06  # the separation within which two poses are one
# The model's radius over the scan's, in steps of 8%.
_USUAL, _SMALL, _LARGE = (2 ** (np.arange(*ends) / 9) for ends in ((-14, 8), (-28, -14), (8, 19)))
_EACH_SIZE, _OVERALL, _FINALISTS = 4, 40, 10


class Search:
    def __init__(self, sparse: Sparse, surface: Surface) -> None:
        self.sparse, self.surface = sparse, surface
        self._normals = sparse.flat.normals, surface.one_per_cell(surface.radius / 30)[1]

    def rounds(self) -> Iterator[tuple[float, list[Similarity]]]:
        """Each with the share of the search that is then done."""
        yield 0.4, self._voted(_USUAL, self._turns)
        yield 0.6, self._voted(np.concatenate([_SMALL, _LARGE]), self._turns)
        yield 0.8, self._voted(_USUAL, swept_turns(*self._normals, self.sparse.up))
        yield 0.9, self._by_pairs()

    def like(self, pose: Similarity) -> list[Similarity]:
        """Others of the same size, among which are all its symmetric twins."""
        turns = np.concatenate([self._turns, pose.rotation[None]])
        return [own for _, own in voted(self.sparse, self.surface, pose.scale, turns, 3)[:_OVERALL]]

    def finalists(self, poses: list[Similarity]) -> list[Evidence]:
        sparse, surface = self.sparse, self.surface
        rough = (weigh(sparse, surface, settling.roughly(sparse, surface, pose), 400, slack=2) for pose in poses)
        return [weigh(sparse, surface, settling.closely(sparse, surface, own.pose)) for own in self.ranked(rough)]

    def ranked(self, found: Iterable[Evidence]) -> list[Evidence]:
        """The best few that differ."""
        kept: list[Evidence] = []
        for own in sorted(found, key=lambda own: -own.merit):
            others = (settling.separation(self.sparse, other.pose, own.pose) for other in kept)
            if len(kept) < _FINALISTS and min(others, default=np.inf) > SAME:
                kept.append(own)
        return kept

    @cached_property
    def _turns(self) -> Floats:
        return matched_turns(*self._normals)

    def _voted(self, ratios: Floats, turns: Floats) -> list[Similarity]:
        """Some of every size, since a model that the scan covers in part gets few votes at its true one."""
        sizes = parallel_map(
            lambda ratio: voted(self.sparse, self.surface, ratio * self.surface.radius, turns, 2), ratios
        )
        rest = sorted((entry for own in sizes for entry in own[_EACH_SIZE:]), key=lambda entry: -entry[0])
        return [pose for _, pose in [*(entry for own in sizes for entry in own[:_EACH_SIZE]), *rest[:_OVERALL]]]

    def _by_pairs(self) -> list[Similarity]:
        """As `tondo register` searches, which suits a curved thing such as a statue."""
        points = self.surface.one_per_cell(self.surface.radius / 60)[0]
        shapes = patches_of(self.sparse.even.points, 1), patches_of(points, self.surface.radius)
        return rough_poses(Couple(*shapes, True, 0.01)) if min(map(len, shapes)) >= 50 else []
