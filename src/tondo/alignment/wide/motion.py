"""How a rig moved between two frames, and what a few such moves say of its lenses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pycolmap

from tondo.alignment.matching import Matches, Pair, enough_inliers
from tondo.alignment.tally import Tally
from tondo.alignment.wide.adjust import adjust
from tondo.alignment.wide.frames import Frames
from tondo.alignment.wide.model import Model
from tondo.alignment.wide.points import meeting, triangulate
from tondo.alignment.wide.rig import Rig, Spots
from tondo.arrays import Bools, Floats
from tondo.geometry.transforms import nearest_rotation, rigid
from tondo.kernels.pool import parallel_map

_MEETS_PX = 2.5
_MEETS = np.radians(0.3)  # at least: until the rig is solved, its lenses are taken to share a centre
_SAMPLED_PAIRS, _SAMPLED_MATCHES = 30, 300
_ZOOMS = 1.06 ** np.array([0, -1, 1, -2, 2, -3, 3, -4, 4])
_AS_GOOD = 0.98
_ROLLS = np.radians(np.arange(0, 360, 2))

Sides = tuple[Spots, Spots]


@dataclass(frozen=True, eq=False)
class Motion:
    """`fits` says which matches it explains, and `parallax` how far (in pixels) a turn alone misses the nearer ones."""

    second_from_first: Floats
    fits: Bools
    parallax: float


def find_motions(frames: Frames, matches: Matches, rig: Rig, tally: Tally) -> dict[Pair, Motion]:
    """Of the pairs whose matches one motion explains."""
    pairs = list(matches)
    found = tally.map("measuring motion", lambda pair: _motion(frames.sides(pair, matches[pair]), rig), pairs)
    return {pair: motion for pair, motion in zip(pairs, found, strict=True) if motion}


def calibrate(frames: Frames, matches: Matches, rig: Rig) -> Rig:
    """The field of view, the way that the back lens lies and then the whole rig, from some well-matched pairs."""
    if not matches or not (rig.solves_lenses or any(rig.back)):
        return rig
    usual = np.median([len(own) for own in matches.values()])
    pairs = [pair for pair, own in matches.items() if len(own) >= usual]
    pairs = pairs[:: -(-len(pairs) // _SAMPLED_PAIRS)]
    sample = [frames.sides(pair, matches[pair][:: 1 + len(matches[pair]) // _SAMPLED_MATCHES]) for pair in pairs]
    # Matches within one lens do not depend on how the lenses are mounted.
    within = [[_between(sides, rig, back) for back in sorted(set(rig.back))] for sides in sample]
    if rig.solves_lenses:
        best = [max(own, key=lambda sides: len(sides[0])) for own in within[::2]]
        # Moving along the axis fits every field of view alike, so the stated one gives way only to a better.
        support = np.array([_support(best, rig.zoomed(zoom)) for zoom in _ZOOMS])
        rig = rig.zoomed(float(_ZOOMS[np.argmax(support >= _AS_GOOD * support.max())]))
    if any(rig.back):
        rig = _best_roll(sample, [own[0] for own in within], rig)
    for slack in 3.0, 1.5:
        rig = _refined(sample, rig, slack)
    return rig


def tolerance(rig: Rig) -> float:
    return float(max(_MEETS_PX / rig.focal, _MEETS * any(rig.back)))


def _directions(sides: Sides, rig: Rig) -> tuple[Floats, Floats]:
    both = Spots.joined(sides)
    here, there = np.split(rig.rays(both.lens, both.pixel)[1], 2)
    return here, there


def _fitting(pose: Floats, here: Floats, there: Floats, angle: float) -> Bools:
    return meeting(-pose[:3, 3] @ pose[:3, :3], here, there @ pose[:3, :3], angle)


def _motion(sides: Sides, rig: Rig, slack: float = 1.0) -> Motion | None:
    if not enough_inliers(len(sides[0]), len(sides[0])):
        return None
    (here, there), angle = _directions(sides, rig), slack * tolerance(rig)
    options = pycolmap.RANSACOptions(max_error=angle, random_seed=0, min_num_trials=15, max_num_trials=400)
    options.mergedict({"confidence": 0.999, "dyn_num_trials_multiplier": 1.5})
    step = 1 + len(here) // _SAMPLED_MATCHES
    if not (found := pycolmap.estimate_relative_pose(here[::step], there[::step], options)):
        return None
    pose = rigid(found["cam2_from_cam1"].rotation.matrix(), found["cam2_from_cam1"].translation)
    fits = _fitting(pose, here, there, angle)
    if not enough_inliers(int(fits.sum()), len(fits)):
        return None
    turned = here[fits] @ nearest_rotation(there[fits].T @ here[fits]).T
    return Motion(pose, fits, rig.focal * float(np.quantile(np.linalg.norm(turned - there[fits], axis=1), 0.8)))


def _between(sides: Sides, rig: Rig, back: bool) -> Sides:
    """The matches whose two ends are both at the `back`, or both at the front."""
    here, there = (np.take(rig.back, side.lens) == back for side in sides)
    return sides[0][np.flatnonzero(here & there)], sides[1][np.flatnonzero(here & there)]


def _support(sample: Sequence[Sides], rig: Rig) -> int:
    """How many matches fit closely."""

    def count(sides: Sides) -> int:
        motion = _motion(sides, rig)
        return int(_fitting(motion.second_from_first, *_directions(sides, rig), 1 / rig.focal).sum()) if motion else 0

    return sum(parallel_map(count, sample))


def _best_roll(sample: Sequence[Sides], fronts: Sequence[Sides], rig: Rig) -> Rig:
    """Some cameras' pictures lie sideways. The right roll lets the front lens's motions explain the most matches."""
    rig = rig.rolled(0)
    turns = np.array([rig.rolled(roll).mounts[rig.back.index(True), :3, :3] for roll in _ROLLS])
    votes = np.zeros(len(_ROLLS))
    for sides, front in zip(sample, fronts, strict=True):
        if motion := _motion(front, rig, 1.5):
            here, there = (
                np.where(np.take(rig.back, side.lens)[:, None], rays @ turns[0].T @ turns, rays)
                for side, rays in zip(sides, _directions(sides, rig), strict=True)
            )
            votes += _fitting(motion.second_from_first, here, there, np.radians(1.5)).sum(axis=1)
    return rig.rolled(_ROLLS[votes.argmax()])


def _refined(sample: Sequence[Sides], rig: Rig, slack: float) -> Rig:
    """Each pair is a small model of its own, and they share only the rig."""
    parts: list[Spots] = []
    poses: list[Floats] = []
    links = []
    for sides, motion in zip(sample, parallel_map(lambda sides: _motion(sides, rig, slack), sample), strict=True):
        if motion:
            links.append(sum(map(len, parts)) + np.arange(2 * len(sides[0])).reshape(2, -1).T)
            for side, pose in zip(sides, (np.eye(4), motion.second_from_first), strict=True):
                parts.append(replace(side, frame=np.full(len(side), len(poses))))
                poses.append(pose)
    if not links:
        return rig
    model = Model.of(rig, Spots.joined(parts), np.array(poses))
    model = triangulate(model, np.concatenate(links), slack * tolerance(rig) * rig.focal, least_degrees=0.3)
    return adjust(model, slack / 2, shift=False).rig
