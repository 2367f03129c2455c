"""The two files that `measure` compares, and whether comparing them makes sense."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tondo.arrays import Floats
from tondo.errors import TondoError
from tondo.formats.files import read_json
from tondo.formats.shapes.reading import read_surface
from tondo.formats.shapes.scan_files import ScanFiles
from tondo.formats.splats.sog import is_loose_sog
from tondo.geometry.boxes import nothing_inside
from tondo.geometry.shape import Shape
from tondo.measurement.distances import CloudTarget, MeshTarget, Target
from tondo.measurement.sampling import spread, thinned, within
from tondo.measurement.sizes import span, suggests_units, unit_of_larger
from tondo.measurement.solid import Solid, solid
from tondo.pipeline.room import TO_SEARCH, check_room
from tondo.progress import Event, Progress
from tondo.reporting.words import counted, distance
from tondo.scene.patches import Patches

_PROBES = 2000
_MOST_POINTS, _THINNED_POINTS = 12_000_000, 4_000_000
_MARGIN = np.array([[-0.2], [0.2]])  # of a crop box's shortest side


@dataclass(frozen=True, eq=False)
class Input:
    path: Path
    shape: Shape
    planes: bool = False

    @cached_property
    def mesh(self) -> Solid | None:
        if self.shape.faces is None:
            return None
        mesh = solid(self.shape.points, self.shape.faces)
        if not mesh.crosses.any():
            raise TondoError(f"The triangles of {self.path} have no area. Export it again, with more decimal places.")
        return mesh

    @cached_property
    def samples(self) -> Shape:
        return spread(self.mesh) if self.mesh else self.shape

    @cached_property
    def target(self) -> Target:
        return MeshTarget(self.mesh) if self.mesh else CloudTarget(self.shape, self.planes)

    def cropped(self, box: Floats | None) -> "Input":
        if box is None:
            return self
        whole = Shape(self.mesh.points, self.mesh.faces) if self.mesh else self.shape
        if not len((part := within(whole, box)).points):
            raise nothing_inside(self.path, whole.points)
        return Input(self.path, part)

    def withheld(self, patches: Patches) -> "Input":
        if not (rows := patches.scored(self.samples.points)).any():
            raise TondoError(
                f"No part of {self.path} lies where the scan was withheld. Check its frame, and any --crop."
            )
        return Input(self.path, self.samples.only(rows))

    def doubts(self) -> list[str]:
        doubts = []
        if self.mesh and self.mesh.turned:
            doubts += [f"{self.path} has {counted(self.mesh.turned, 'face')} wound inside out, measured as if mended."]
        if self.unscaled:
            doubts += [
                f"{self.path} is from a project of unknown scale, so these are no real lengths. "
                "Set its size with `tondo scale` or `tondo align --scan`."
            ]
        return doubts

    @cached_property
    def unscaled(self) -> bool:
        with suppress(TondoError, IndexError, AttributeError):
            models = self.path.absolute().parents[1]
            return models.name == "models" and not read_json(models.parent / "project.json").get("units")
        return False


def read_reference(path: Path, units: str | None, planes: bool, box: Floats | None, progress: Progress) -> Input:
    """A scan that is too large to hold, or a folder of stations, is thinned as it is read. With a crop `box`, only
    its surroundings are, which leaves them more detail."""
    if not _is_thinned(path, units):
        check_room(path, TO_SEARCH)
        return Input(path, read_surface(path, units, progress), planes)
    from tondo.pipeline.scans import thin_files

    around = None if box is None else box + np.ptp(box, axis=0).min() * _MARGIN
    scan = thin_files(ScanFiles.of(path, units), progress, _THINNED_POINTS, around)
    said = (
        f"{path} was thinned from {scan.read:,} points to one every {distance(scan.spacing)}, and measured by planes."
    )
    progress(Event("Measuring", said))
    return Input(path, scan.shape if scan.facing else replace(scan.shape, normals=None), planes=True)


def _is_thinned(path: Path, units: str | None) -> bool:
    if path.is_dir():
        return not is_loose_sog(path)
    large = path.is_file() and path.stat().st_size >= _MOST_POINTS
    return large and ScanFiles.of(path, units).expected_points() > _MOST_POINTS


def check_comparable(own: Input, reference: Input, threshold: float) -> list[str]:
    """Refuse shapes that lie apart or in different units. What is only doubtful is returned."""
    probes = {side: thinned(side.samples, _PROBES) for side in (own, reference)}
    spans = {side: span(probe.points) for side, probe in probes.items()}
    small, large = sorted(spans, key=spans.__getitem__)
    gaps = {a: np.abs(b.target.distances(probes[a])) for a, b in ((small, large), (large, small))}
    ratio = spans[large] / spans[small] if spans[small] else 1
    doubts = []
    if suggests_units(ratio):
        sizes = f"{large.path} is {ratio:,.1f} times the size of {small.path}"
        remedy = _unit_remedy(unit_of_larger(ratio), large is own)
        if np.median(gaps[small]) > spans[small] / 10:  # a part of a larger scan would lie on it
            raise TondoError(f"{sizes}, so their units seem to differ. {remedy} Otherwise use `tondo register`.")
        doubts += [f"{sizes}, so their units may differ. {remedy}"] * (ratio > 20)
    overlap = max(float(np.mean(values <= max(3 * threshold, spans[small] / 10))) for values in gaps.values())
    if overlap >= 0.5:
        return doubts
    apart = distance(min(float(np.median(values)) for values in gaps.values()))
    facts = f"they lie about {apart} apart, and are {distance(spans[own])} and {distance(spans[reference])} across"
    remedy = "Check their units, and lay one on the other with `tondo register`."
    ours, theirs = (probe.points for probe in probes.values())
    nested = ratio < 20 and np.all((ours.min(axis=0) <= theirs.max(axis=0)) & (theirs.min(axis=0) <= ours.max(axis=0)))
    if overlap < 0.01 and not nested:
        raise TondoError(f"{own.path} and {reference.path} do not overlap: {facts}. {remedy}")
    return [*doubts, f"At most {overlap:.0%} of either surface overlaps the other: {facts}. {remedy}"]


def _unit_remedy(unit: str | None, larger_is_own: bool) -> str:
    if unit is None:
        return "Give --units and --reference-units."
    flags = f"--units {unit} --reference-units m" if larger_is_own else f"--units m --reference-units {unit}"
    return f"If it is in {unit} and the other in metres, give {flags}."
