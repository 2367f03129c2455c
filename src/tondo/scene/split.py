"""Which photos a model learns from, and which are kept back to score it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tondo.errors import TondoError
from tondo.geometry.spreading import from_middle, spread_out
from tondo.scene.pairs import shaping, shot_of
from tondo.scene.split_file import read_split
from tondo.scene.views import Scene, View

DEFAULT_HOLDOUT = 8
_RIG_FILL = 0.75  # of the grid of cameras and positions; alignment may have left some photos out
_FOLDER_AND_FILE = re.compile(r"(.+)/([^/]+)")
_TWO_NUMBERS = re.compile(r"(.*\d)(\D+\d+\D*)")


def split_views(scene: Scene, holdout: int | None = None, file: Path | None = None) -> tuple[list[View], list[View]]:
    """The views to train on and those held out, each in name order.

    `holdout` keeps back one photo in so many, and `file` names them. With neither, a data set's own split is used,
    or else every eighth photo. The photos of one shot are always on the same side.
    """
    if holdout is not None and file is not None:
        raise TondoError("--holdout and --split both choose the held-out photos. Give only one.")
    if holdout is not None and (holdout < 0 or holdout == 1):
        raise TondoError(f"--holdout {holdout} cannot be met. Give 8 to keep back every eighth photo, or 0 for none.")
    if file is not None:
        train, held_out = read_split(Path(file), scene)
    elif holdout is None and (own := _own_split(scene.views)):
        train, held_out = own
    else:
        counted = shaping(scene.views)
        if holdout is None:
            holdout = DEFAULT_HOLDOUT if len(counted) >= DEFAULT_HOLDOUT else 0
        train, held_out = list(scene.views), [counted[n] for n in _one_in(holdout, counted)] if holdout else []
    scored = set(map(shot_of, held_out))
    learned = set(map(shot_of, train)) - scored
    train, held_out = ([view for view in scene.views if shot_of(view) in shots] for shots in (learned, scored))
    if not train:
        raise TondoError(f"{file or 'The split'} leaves no photo to train on. Hold out fewer, or give --holdout 0.")
    return train, held_out


def _own_split(views: Sequence[View]) -> tuple[list[View], list[View]] | None:
    """Papers score the test photos and use the validation photos for neither job."""
    train, val, test = ([view for view in views if view.part == part] for part in ("train", "val", "test"))
    return (train, test or val) if train and (test or val) else None


def _one_in(every: int, views: Sequence[View]) -> set[int]:
    """Every so many by name, unless that would favour some of a rig's cameras: 8 meets only three of 12."""
    if frames := _dual_frames(views):  # the lenses overlap, so training on one would give away some of the other
        return {number for frame in frames[::every] for number in frame}
    by_name = range(0, len(views), every)
    cameras = _rig_cameras(views)
    if all(abs(sum(number % every == 0 for number in camera) - len(camera) / every) < 1 for camera in cameras):
        return set(by_name)
    chosen: set[int] = set()
    for turn, wanted in enumerate(by_name):
        if free := [number for number in cameras[turn % len(cameras)] if number not in chosen]:
            chosen.add(min(free, key=lambda number: abs(number - wanted)))
    return chosen


def _dual_frames(views: Sequence[View]) -> list[list[int]]:
    """The views of each frame, if they are a dual fisheye's `front/NAME` and `back/NAME`. Otherwise none."""
    frames: dict[str, list[int]] = defaultdict(list)
    for number, view in enumerate(views):
        side, _, name = view.name.partition("/")
        if side not in ("front", "back") or not view.camera.lens.fisheye:
            return []
        frames[name].append(number)
    return [frames[name] for name in sorted(frames)]


def _rig_cameras(views: Sequence[View]) -> list[list[int]]:
    """Each camera's views, if the names form a grid such as `pos_3/cam_1.jpg` or `cam1_0003.jpg`. Otherwise none."""
    rows: dict[str, list[int]] = defaultdict(list)
    columns: dict[str, list[int]] = defaultdict(list)
    for number, view in enumerate(views):
        stem = view.name.rsplit(".", 1)[0]
        if not (halves := _FOLDER_AND_FILE.fullmatch(stem) or _TWO_NUMBERS.fullmatch(stem)):
            return []
        rows[halves[1]].append(number)
        columns[halves[2]].append(number)
    if min(len(rows), len(columns)) < 2 or len(views) < _RIG_FILL * len(rows) * len(columns):
        return []

    def evidence(groups: dict[str, list[int]]) -> tuple[bool, bool, int]:
        one_lens_each = all(len({views[number].camera.lens for number in group}) == 1 for group in groups.values())
        return one_lens_each, all("cam" in label.lower() for label in groups), -len(groups)

    return [group for _, group in sorted(max(rows, columns, key=evidence).items())]


def well_spread(views: list[View], count: int) -> list[View]:
    """Take, again and again, the view least like those already taken, by place and by direction."""
    if not 1 <= count <= len(views):
        raise TondoError(f"--views {count} cannot be met: give a number from 1 to the {len(views)} training photos.")
    places = np.array([view.camera.position for view in views])
    places -= np.median(places, axis=0)
    places /= np.median(np.linalg.norm(places, axis=1)) or 1.0
    poses = np.hstack([places, [view.camera.forward for view in views]])
    chosen = spread_out(poses, count, int((np.argmin if count == 1 else np.argmax)(from_middle(poses))))[0]
    return [views[number] for number in sorted(chosen)]
