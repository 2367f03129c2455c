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
_CLEARLY_BETTER = 0.8  # of the error with the stated lenses
_TRACKS = 200  # a frame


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


def misfit_warnings(model: Model) -> list[str]:
    """A held lens that is wrong bends the model quietly. Letting it go shows that."""
    model = model.thinned(_TRACKS)
    loose = adjust(replace(model, rig=replace(model.rig, held=False)), 1.0, 8)
    held, free = (float(np.median(misses(own))) for own in (model, loose))
    warning = (
        f"The lens that --lens states fits these photos badly: they miss by {held:.2f} px with it, and {free:.2f} px "
        "without. Calibrate again with the board out to the rim, or give the field of view in place of --lens."
    )
    return [warning] if free < _CLEARLY_BETTER * held else []


def _in_full(lens: Lens) -> Lens:
    terms = [lens.named.get(name, 0.0) for name in PARAMETERS[FISHEYE].split()[2:]]
    return Lens(FISHEYE, lens.width, lens.height, (*lens.focal, *terms))
