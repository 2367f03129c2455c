"""The photos of one exposure, taken together as a frame, and the matches between frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tondo.alignment.features import Features
from tondo.alignment.matching import Matches, Pair, match_descriptors
from tondo.alignment.shots import Shot
from tondo.alignment.store import fingerprint
from tondo.alignment.wide.rig import Spots
from tondo.arrays import Floats, Ints

_STILL_PX = 1.5


@dataclass(frozen=True, eq=False)
class FrameFeatures(Features):
    """One photo's features after the other's, cut at `ends`."""

    ends: tuple[int, ...]

    def unit_descriptors(self, count: int | None = None) -> Floats:
        """The boldest `count` of each photo."""
        parts = np.split(self.descriptors, self.ends[:-1])
        return Features(
            "", self.pixels, np.concatenate([own[:count] for own in parts]), self.colours
        ).unit_descriptors()


@dataclass(frozen=True, eq=False)
class Frames:
    """`members` are each frame's photos, the front first, and `lenses` numbers each photo's lens."""

    shots: Sequence[Shot]
    members: list[list[int]]
    features: list[FrameFeatures]
    spots: Spots
    lenses: Ints

    @staticmethod
    def of(shots: Sequence[Shot], features: Sequence[Features], lenses: Ints) -> "Frames":
        members, joined, spots = exposures(shots), [], []
        for frame, photos in enumerate(members):
            own = [features[photo] for photo in photos]
            parts = [(one.pixels, one.descriptors, one.colours) for one in own]
            pixels, descriptors, colours = map(np.concatenate, zip(*parts, strict=True))
            counts, key = list(map(len, own)), fingerprint(["frame", *(one.key for one in own)])
            joined.append(FrameFeatures(key, pixels, descriptors, colours, tuple(np.cumsum(counts).tolist())))
            photo = np.repeat(photos, counts)
            spots.append(Spots(np.full(len(photo), frame), photo, lenses[photo], joined[-1].pixels))
        return Frames(shots, members, joined, Spots.joined(spots), lenses)

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def starts(self) -> Ints:
        """Of each frame's spots."""
        return np.concatenate([[0], np.cumsum([len(own) for own in self.features])])

    @property
    def leading(self) -> list[Shot]:
        """One photo to stand for each frame."""
        return [self.shots[photos[0]] for photos in self.members]

    def links(self, matches: Matches) -> Ints:
        """(N, 2) spots."""
        return np.concatenate(
            [np.zeros((0, 2), np.intp), *(own + self.starts[[*pair]] for pair, own in matches.items())]
        )

    def sides(self, pair: Pair, matches: Ints) -> tuple[Spots, Spots]:
        return self.spots[self.starts[pair[0]] + matches[:, 0]], self.spots[self.starts[pair[1]] + matches[:, 1]]


def exposures(shots: Sequence[Shot]) -> list[list[int]]:
    frames = defaultdict(list)
    for photo, shot in sorted(enumerate(shots), key=lambda item: is_back(item[1])):
        frames[shot.wide["frame"] if shot.wide else shot.name].append(photo)
    return [frames[name] for name in sorted(frames)]


def is_back(shot: Shot) -> bool:
    return bool(shot.wide and shot.wide["kind"] == "back")


def match_frames(one: FrameFeatures, other: FrameFeatures) -> Ints:
    """Lens by lens, since what both lenses of a frame see would fail the ratio test against itself."""
    found = [np.zeros((0, 2), np.intp)]
    theirs = list(zip((0, *other.ends), np.split(other.unit_descriptors(), other.ends[:-1]), strict=False))
    for start, ours in zip((0, *one.ends), np.split(one.unit_descriptors(), one.ends[:-1]), strict=False):
        found += [match_descriptors(ours, descriptors) + np.array([start, offset]) for offset, descriptors in theirs]
    matches: Ints = np.concatenate(found).astype(np.uint32)
    # What stays on its pixel is carried with the camera, or too far away to tell anything.
    moves = np.linalg.norm(one.pixels[matches[:, 0]] - other.pixels[matches[:, 1]], axis=1)
    return np.compress(moves > _STILL_PX, matches, axis=0)
