"""A comparison's tables, with the columns that papers give them."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from statistics import fmean

from tondo.reporting.results import Accuracy, Comparison, MethodResult, ProjectResult
from tondo.reporting.tables import Column, Table, Value
from tondo.reporting.words import counted, distance, duration

TABLE_KEYS = "views", "accuracy", "cost", "colour", "intensity", "entropy", "alignment", "photos"
_WHOSE = {
    "mvs": "tondo's own stereo, textured mesh",
    "nerf": "tondo's own, after Nerfacto",
    "3dgs": "tondo's own, after 3DGS",
    "splatfacto": "tondo's own, after Splatfacto",
    "mcmc": "tondo's own, after 3DGS-MCMC",
    None: "another program",
}
_OURS = "The classic methods are tondo's own implementations, and not their authors' code."
_PROJECT, _METHOD = Column("Project"), Column("Method")
_WHOLE = Column("PSNR (dB)", ".2f", "higher"), Column("SSIM", ".3f", "higher"), Column("LPIPS", ".3f", "lower")
_LIKENESS = *_WHOLE, *(replace(column, heading=f"Object {column.heading}") for column in _WHOLE)

Rows = list[list[Value]]


def tables_of(result: Comparison) -> list[Table]:
    tables = _views(result), _accuracy(result), _cost(result), *_photos(result.projects), _alignment(result.projects)
    return [table.without_blanks() for table in (*tables, _each_photo(result)) if any(table.groups)]


def budget_of(result: Comparison) -> str:
    return counted(result.steps, "step") if result.steps else duration(60 * (result.minutes or 0))


def _views(result: Comparison) -> Table:
    groups: list[Rows] = [
        [[project.name, own.name, *astuple(own.scores)] for own in project.methods] for project in result.projects
    ]
    note = f"Renders against photos that no method saw. Training was given {budget_of(result)} each. "
    if result.steps and any(own.method == "nerf" for project in result.projects for own in project.methods):
        note += "A NeRF's step is a batch of rays and a splat's is a whole photo, so equal steps are unequal work. "
    if any(own.scores.object_psnr for project in result.projects for own in project.methods):
        note += "The object's scores leave out the backdrop, but not a stand, and cover the same pixels for all. "
    if len(result.projects) > 1:
        groups.append([["Mean", name, *astuple(scores)] for name, scores in result.means.items()])
        if len(result.means_over) < len(result.projects):
            note += f"Means are over the {counted(len(result.means_over), 'project')} that every method finished. "
    return Table("views", "Novel views", note + _OURS, [_PROJECT, _METHOD, *_LIKENESS], groups)


def _accuracy(result: Comparison) -> Table:
    def cells(one: Accuracy) -> list[Value]:
        lengths = (1000 * length for length in (one.mean, one.sd, one.rmse))
        return [
            one.form,
            *lengths,
            one.points,
            *(100 * share for share in (one.completeness, one.fscore, one.left_out)),
        ]

    columns = [_PROJECT, _METHOD, Column("Measured as"), Column("Mean (mm)", "z.2f")]
    columns += Column("SD (mm)", ".2f", "lower"), Column("RMSE (mm)", ".2f", "lower"), Column("Points", ",.0f")
    columns += Column("Complete (%)", ".2f", "higher"), Column("F-score (%)", ".2f", "higher")
    note = (
        "Distances to the reference, negative inside it. Completeness is the share of the reference within "
        f"{distance(result.threshold)} of a method's surface. Points away from the reference's box, or level with a "
        "turntable's disc, are left out. The reference is placed once, for all methods."
    )
    groups = _with_means(result.projects, lambda own: [[own.name, *cells(one)] for one in own.accuracy], labels=2)
    return Table("accuracy", "Accuracy and completeness", note, [*columns, Column("Left out (%)", ".1f")], groups)


def _cost(result: Comparison) -> Table:
    def rows(own: MethodResult) -> Rows:
        cost = own.cost
        sizes = (size and size / 1e6 for size in (cost.memory_bytes, cost.card_memory_bytes, cost.file_bytes))
        whose = _WHOSE.get(own.method, "tondo's own")
        return [
            [own.name, whose, "yes" if own.method else None, cost.seconds, cost.steps, *sizes, cost.frames_per_second]
        ]

    columns = [_PROJECT, _METHOD, Column("Implementation"), Column("Open source")]
    columns += Column("Time (s)", ",.0f", "lower" if result.steps else None), Column("Steps", ",.0f")
    columns += (Column(f"{what} (MB)", ",.0f", "lower") for what in ("Memory", "Card memory"))
    columns += Column("File (MB)", ",.1f", "lower"), Column("Frames/s", ",.1f", "higher")
    note = (
        f"On {result.hardware}. Time and peak memory are those of a process that made only that model. Stereo has no "
        "budget, and its time includes meshing and texturing. Frames are of the scored size; a mesh's are ray-cast on "
        "the CPU, far slower than a viewer draws it."
    )
    return Table("cost", "Time, memory, size and speed", note, columns, _with_means(result.projects, rows, labels=3))


def _with_means(projects: Sequence[ProjectResult], rows: Callable[[MethodResult], Rows], labels: int) -> list[Rows]:
    """A group for each project, and then the means of the rows that all share, by their first `labels` cells."""
    groups: list[Rows] = [
        [[project.name, *row] for own in project.methods if not own.problem for row in rows(own)]
        for project in projects
    ]
    keyed = [{tuple(row[1 : labels + 1]): row[labels + 1 :] for row in group} for group in groups if group]
    shared = [key for key in keyed[0] if all(key in own for own in keyed)] if len(keyed) > 1 else []
    return [
        *groups,
        [["Mean", *key, *map(mean_if_whole, zip(*(own[key] for own in keyed), strict=True))] for key in shared],
    ]


def mean_if_whole(values: Sequence[Value]) -> float | None:
    """None unless every project has the figure."""
    numbers = [value for value in values if isinstance(value, int | float)]
    return fmean(numbers) if len(numbers) == len(values) else None


def _photos(projects: Sequence[ProjectResult]) -> list[Table]:
    def table(key: str, title: str, note: str, scale: dict[str, float], **columns: Column) -> Table:
        rows = [
            [own.name, *(getattr(own.photos, name) * scale.get(name, 1) for name in columns)]
            for own in projects
            if own.photos
        ]
        return Table(key, title, note, [_PROJECT, *columns.values()], [rows])

    channels = {"red": "R", "green": "G", "blue": "B"}
    shares = {f"{name}_share": Column(f"{name.title()} (%)", ".2f") for name in ("low", "mid", "high")}
    return [
        table(
            "colour",
            "Colour and luminance of the photos",
            "Levels from 0 to 255, over every pixel of every photo.",
            {},
            luminance=Column("Luminance", ".2f"),
            **{f"mean_{name}": Column(f"Mean {letter}", ".2f") for name, letter in channels.items()},
            red_minus_green=Column("R less G", "+z.2f"),
            dominant=Column("Dominant"),
        ),
        table(
            "intensity",
            "Dynamic range and intensity",
            "The range runs from the 5th percentile to the 95th. Low is 0 to 31, and high 192 to 255.",
            dict.fromkeys(shares, 100),
            dynamic_range=Column("Dynamic range", ".1f"),
            **shares,
        ),
        table(
            "entropy",
            "Entropy of the photos",
            "In bits, of each channel's histogram.",
            {},
            **{f"entropy_{name}": Column(f"Entropy {letter}", ".3f") for name, letter in channels.items()},
            entropy=Column("Mean", ".3f"),
        ),
    ]


def _alignment(projects: Sequence[ProjectResult]) -> Table:
    columns = [_PROJECT, Column("Aligned", ",d"), Column("Photos", ",d"), Column("Aligned (%)", "d")]
    columns += Column("Tie points", ",d"), Column("Mean error (px)", ".2f"), Column("Median error (px)", ".2f")
    rows: Rows = []
    for project in projects:
        placed, total, *rest = astuple(project.alignment)
        rows.append([project.name, placed, total, 100 * placed // total, *rest])
    note = "Errors are in pixels of the full-size photos. Track length is the mean number of photos that see a point."
    return Table("alignment", "Alignment", note, [*columns, Column("Track length", ".2f")], [rows])


def _each_photo(result: Comparison) -> Table:
    groups: list[Rows] = [
        [[project.name, photo, own.name, *astuple(own.views[photo])] for own in project.methods if own.views]
        for project in result.projects
        for photo in project.held_out
    ]
    return Table("photos", "Each held-out photo", _OURS, [_PROJECT, Column("Photo"), _METHOD, *_LIKENESS], groups)
