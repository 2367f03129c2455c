"""The rig that alignment starts from, and what to say of the one that it ends with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tondo.alignment.shots import Shot
from tondo.alignment.solution import Hints
from tondo.alignment.turntable.known import fitted_lens
from tondo.alignment.wide.adjust import adjust, misses
from tondo.alignment.wide.frames import is_back
from tondo.alignment.wide.model import Model
from tondo.alignment.wide.rig import FISHEYE, Rig, equidistant, field_degrees, panorama
from tondo.arrays import Ints
from tondo.geometry.lens import PARAMETERS, Lens

_USUAL_DEGREES = 195.0  # of a 360° camera's lenses
_CLEARLY_BETTER = 0.92  # of the error with the stated lenses
_ALONG = np.radians(0.25)  # a hand strays further, and that is enough
_SIGHTINGS = 800  # a frame


def first_rig(shots: Sequence[Shot], hints: Hints) -> tuple[Rig, Ints]:
    """The rig, and the number of each photo's lens in it."""
    keys = [(shot.camera_key, shot.size, is_back(shot)) for shot in shots]
    examples = dict(zip(keys, shots, strict=True))
    lenses, radii = [], []
    for shot in examples.values():
        assert shot.wide
        circle = np.divide(shot.wide["circle"], shot.reduction)
        radii.append(circle[2])
        if shot.wide["kind"] == "panorama":
            lenses.append(panorama(shot.working_size))
        elif known := hints.back_lens if is_back(shot) else hints.lens:
            lenses.append(_in_full(fitted_lens(known, shot, "--lens")).resized(*shot.working_size))
        else:
            lenses.append(equidistant(shot.working_size, circle.tolist(), hints.degrees or _USUAL_DEGREES))
    back = tuple(map(is_back, examples.values()))
    rig = Rig(tuple(lenses), np.zeros(0), back, np.array(radii), held=bool(hints.lens)).rolled(0)
    return rig, np.array([list(examples).index(key) for key in keys])


def describe(rig: Rig) -> str:
    fields = [f"{field_degrees(lens, radius):.0f}°" for lens, radius in zip(rig.lenses, rig.radii, strict=True)]
    return f"The field of view comes out at {' and '.join(dict.fromkeys(fields))}."


def doubts(model: Model) -> list[str]:
    """A lens that only moves along its axis cannot be told from a longer one in a scene stretched that way."""
    axes, positions = model.poses[model.placed, 2, :3], model.positions[model.placed]
    _, spreads, ways = np.linalg.svd(positions - positions.mean(axis=0), full_matrices=False)
    astray = max(spreads[1] / spreads[0], np.median(np.linalg.norm(np.cross(axes, ways[0]), axis=1)))
    if not model.rig.solves_lenses or astray > _ALONG:
        return []
    return [
        "The camera only moved along its axis, so the photos barely measure its lens, and the scene may be "
        "stretched that way. Add photos that face other ways, or give a calibration with --lens."
    ]


def better_than_stated(model: Model) -> Rig | None:
    """The rig that the photos give, if it fits them clearly better than the calibration that `model` holds.

    Rays from all round must close up, so a focal length that is 1% out bends a room by centimetres.
    """
    model = model.keeping(model.point % (1 + len(model.point) // (_SIGHTINGS * len(model.poses))) == 0)
    held = adjust(model, 1.0, 4)
    free = adjust(replace(model, rig=replace(model.rig, held=False)), 1.0, 12)
    return free.rig if np.median(misses(free)) < _CLEARLY_BETTER * np.median(misses(held)) else None


def _in_full(lens: Lens) -> Lens:
    terms = [lens.named.get(name, 0.0) for name in PARAMETERS[FISHEYE].split()[2:]]
    return Lens(FISHEYE, lens.width, lens.height, (*lens.focal, *terms))
