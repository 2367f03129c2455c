"""The quickest way of placing the photos first, and slower ones only while the result falls short."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pycolmap

from tondo.alignment.checks import agreement, mixed_focals
from tondo.alignment.database import Evidence, build_database, first_lenses, flat_share, relative_poses
from tondo.alignment.features import find_features
from tondo.alignment.mapping import complete, map_globally, map_incrementally
from tondo.alignment.pairs import groups, match_photos
from tondo.alignment.shots import QUICK, THOROUGH, Shot
from tondo.alignment.tally import Tally

_ENOUGH_PLACED = 0.9  # of the photos, or of those that overlap
_GOOD_AGREEMENT = 0.93
_LEAST_AGREEMENT = 0.8
_MOSTLY_FLAT = 0.9


@dataclass(frozen=True, eq=False)
class Attempt:
    """`model` is None where none was found, or the one found is not to be believed."""

    evidence: Evidence
    method: str = ""
    flat: bool = False  # nearly every pair of photos shows no depth
    model: pycolmap.Reconstruction | None = None
    agreement: float = 0.0
    mixed_focals: bool = False

    @property
    def placed(self) -> int:
        return int(self.model.num_reg_images()) if self.model else 0

    @property
    def sound(self) -> bool:
        return self.agreement >= _GOOD_AGREEMENT and not self.mixed_focals

    @property
    def merit(self) -> float:
        return self.placed * self.agreement**2 * (0.9 if self.mixed_focals else 1)


def place_photos(shots: Sequence[Shot], cache: Path, tally: Tally) -> Attempt:
    attempts: list[Attempt] = []
    for effort in QUICK, THOROUGH:
        features = find_features(shots, effort, cache, tally.part(0, 0.4))
        evidence = Evidence(shots, features, match_photos(shots, features, effort, cache, tally.part(0.4, 0.65)))
        overlapping = len(groups(len(shots), evidence.matches)[0])
        for attempt in _attempts(evidence, tally.part(0.65, 1)):
            attempts.append(replace(attempt, method=f"{effort.name} matching, {attempt.method}"))
            if attempt.sound and attempt.placed >= _ENOUGH_PLACED * overlapping:
                break
        best = max(reversed(attempts), key=lambda attempt: attempt.merit)
        if best.placed >= _ENOUGH_PLACED * len(shots):
            break
        if effort is QUICK:
            tally.notice(f"Only {best.placed} of {len(shots)} photos are placed. Trying more features and more pairs.")
            tally = Tally(tally.progress)
    return best


def _attempts(evidence: Evidence, tally: Tally) -> Iterator[Attempt]:
    if not evidence.matches:
        yield Attempt(evidence)
        return
    lenses = first_lenses(evidence.shots)
    poses = relative_poses(evidence, lenses, tally.part(0, 0.05))

    def attempt(mapping: str, lenses: list[pycolmap.Camera], remark: str = "") -> Attempt:
        found = Attempt(evidence, f"{mapping} mapping{remark}", flat_share(poses) >= _MOSTLY_FLAT)
        database = build_database(evidence, lenses, poses)
        model = (map_globally if mapping == "global" else map_incrementally)(database, tally.part(0.05, 0.35))
        if model is None:
            return found
        complete(model, database, evidence, tally.part(0.35, 1))
        share = agreement(model, evidence)
        if share < _LEAST_AGREEMENT or not _shows_depth(model):
            return found
        return replace(found, model=model, agreement=share, mixed_focals=not remark and mixed_focals(model))

    yield (first := attempt("global", lenses))
    tally.notice("Placing the photos one at a time, which is slower but surer.")
    if not first.mixed_focals:
        yield attempt("incremental", lenses)
    # Tags lie about cropped photos, and photos without tags may come from any zoom.
    untagged = [replace(shot, focal_px=None) for shot in evidence.shots]
    yield attempt("incremental", first_lenses(untagged, shared=False), ", a lens for each photo")


def _shows_depth(model: pycolmap.Reconstruction) -> bool:
    """Whether the cameras stand apart, seen from the points. Cameras in a clump fit any depths at all."""
    if model.num_reg_images() < 2 or not model.num_points3D():
        return False
    positions = np.array([model.image(image).projection_center() for image in model.reg_image_ids()])
    points = np.array([point.xyz for point in model.points3D.values()])
    centre = np.median(positions, axis=0)
    spread, distance = (np.median(np.linalg.norm(places - centre, axis=1)) for places in (positions, points))
    return bool(spread > 0.01 * distance)
