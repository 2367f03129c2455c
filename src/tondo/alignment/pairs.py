"""Which photos to match, at a cost that grows in step with their number."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tondo.alignment.features import Features
from tondo.alignment.gps import local_positions
from tondo.alignment.matching import Matches, Pair, clear_nearest, match_pairs
from tondo.alignment.shots import Effort, Shot
from tondo.alignment.tally import Tally
from tondo.arrays import Floats

_BOLDEST = 320  # features that stand for a photo when it is compared with its candidates
_WORDS = 32
_IN_ORDER = 3  # photos on either side, by name, that are always candidates
_BRIDGES = 2  # for each photo
_WEAKEST_BRIDGE = 6  # matches among the boldest features


def match_photos(
    shots: Sequence[Shot], features: Sequence[Features], effort: Effort, cache: Path, tally: Tally
) -> Matches:
    """Match each photo with the next and with its likeliest partners, then try to close loops and gaps."""
    pairing = Pairing(shots, features, effort, tally.part(0, 0.15))
    matches = match_pairs(features, pairing.likeliest, cache, tally.part(0.15, 0.9))
    return dict(sorted((matches | match_pairs(features, pairing.closing(matches), cache, tally.part(0.9, 1))).items()))


class Pairing:
    """The `likeliest` pairs are each photo with the next, and with those that share most of its boldest features."""

    def __init__(self, shots: Sequence[Shot], features: Sequence[Features], effort: Effort, tally: Tally) -> None:
        self._partners = partners = effort.partners
        self._likeness = likeness = _likeness(features, _candidates(shots, features, effort.candidates), tally)
        self._ranked: list[list[int]] = [[] for _ in shots]
        for first, second in sorted(likeness, key=lambda pair: -likeness[pair]):
            self._ranked[first].append(second)
            self._ranked[second].append(first)
        self.likeliest = {_pair(photo, other) for photo, own in enumerate(self._ranked) for other in own[:partners]}
        self.likeliest |= {(photo, photo + 1) for photo in range(len(shots) - 1)}

    def closing(self, overlapping: Iterable[Pair]) -> set[Pair]:
        """More pairs, which may close the loops and gaps that those leave."""
        linked, extra = neighbours(len(self._ranked), overlapping), set()
        for photo, others in enumerate(self._ranked):
            untried = [other for other in others if _pair(photo, other) not in self.likeliest]
            if len(linked[photo]) < 3:
                extra |= {_pair(photo, other) for other in untried[: self._partners]}
            near = linked[photo].union(*(linked[other] for other in linked[photo]))
            far = [_pair(photo, other) for other in untried if other not in near]
            extra |= {pair for pair in far[:_BRIDGES] if self._likeness[pair] >= _WEAKEST_BRIDGE}
        return extra


def neighbours(count: int, pairs: Iterable[Pair]) -> list[set[int]]:
    linked: list[set[int]] = [set() for _ in range(count)]
    for first, second in pairs:
        linked[first].add(second)
        linked[second].add(first)
    return linked


def groups(count: int, pairs: Iterable[Pair]) -> list[set[int]]:
    """The sets of photos that `pairs` join, largest first."""
    linked, unseen, found = neighbours(count, pairs), set(range(count)), []
    while unseen:
        group, edge = set[int](), {min(unseen)}
        while edge:
            group |= edge
            edge = set().union(*(linked[photo] for photo in edge)) - group
        unseen -= group
        found.append(group)
    return sorted(found, key=len, reverse=True)


def _pair(one: int, other: int) -> Pair:
    return min(one, other), max(one, other)


def _candidates(shots: Sequence[Shot], features: Sequence[Features], count: int) -> list[list[int]]:
    """For each photo, the later ones that look like it, were taken near it, or follow it."""
    total = len(shots)
    wanted = np.abs(np.subtract.outer(np.arange(total), np.arange(total))) <= _IN_ORDER
    summaries = _summaries(features)
    wanted[np.arange(total)[:, None], np.argsort(-summaries @ summaries.T, axis=1)[:, : count + 1]] = True
    located, places = local_positions(shots)
    for photo, place in zip(located, places, strict=True):
        wanted[photo, located[np.argsort(np.linalg.norm(places - place, axis=1))[: count // 2]]] = True
    return [np.flatnonzero(row).tolist() for row in np.triu(wanted | wanted.T, 1)]


def _summaries(features: Sequence[Features]) -> Floats:
    """One unit vector for each photo (VLAD), over words drawn from these photos themselves."""
    sample = np.concatenate([photo.unit_descriptors(_BOLDEST) for photo in features[:: 1 + len(features) // 40]])
    if len(sample) < _WORDS:
        return np.zeros((len(features), 1), np.float32)
    words = np.random.default_rng(0).choice(sample, _WORDS, replace=False)

    def membership(descriptors: Floats) -> Floats:
        nearest = (descriptors @ words.T - (words**2).sum(axis=1) / 2).argmax(axis=1)
        return np.asarray(np.eye(_WORDS, dtype=np.float32)[nearest].T)

    for _ in range(5):
        members = membership(sample)
        words = members @ sample / np.maximum(members.sum(axis=1, keepdims=True), 1)

    def summary(descriptors: Floats) -> Floats:
        members = membership(descriptors)
        residuals = members @ descriptors - members.sum(axis=1, keepdims=True) * words
        return np.ravel(residuals / (np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-6))

    return np.array([summary(photo.unit_descriptors(2000)) for photo in features]) / np.float32(np.sqrt(_WORDS))


def _likeness(features: Sequence[Features], candidates: list[list[int]], tally: Tally) -> dict[Pair, int]:
    """How many of their boldest features each photo and each of its candidates share."""
    boldest = [photo.unit_descriptors(_BOLDEST) for photo in features]

    def shared(first: int, second: int) -> int:
        nearest, cosine = clear_nearest(boldest[first] @ boldest[second].T)
        return len(set(nearest[cosine > 0].tolist()))

    def compare(first: int) -> dict[Pair, int]:
        return {(first, second): shared(first, second) for second in candidates[first] if len(boldest[second])}

    scores = tally.map("choosing pairs", compare, range(len(features)))
    return {pair: score for photo in scores for pair, score in photo.items()}
