"""What a comparison found. Lengths are in metres, and a figure is None where it is not known."""

from dataclasses import dataclass, field
from pathlib import Path

from tondo.imaging.measures import PhotoMeasures


@dataclass(frozen=True)
class Likeness:
    """Of a render to its photo, or the mean of several: over the whole picture, and over the object alone."""

    psnr: float | None = None
    ssim: float | None = None
    lpips: float | None = None
    object_psnr: float | None = None
    object_ssim: float | None = None
    object_lpips: float | None = None


@dataclass(frozen=True)
class Accuracy:
    """`form` is what stood for the surface. `left_out` is the share of its points that lay outside the scored box."""

    form: str
    mean: float
    sd: float
    rmse: float
    points: int | None  # that were measured, unless it is a mesh
    completeness: float
    fscore: float
    left_out: float


@dataclass(frozen=True)
class Cost:
    seconds: float | None = None
    steps: int | None = None
    memory_bytes: int | None = None
    card_memory_bytes: int | None = None
    file_bytes: int | None = None
    frames_per_second: float | None = None


@dataclass
class MethodResult:
    """`method` is None for another program's work. `model` is the file or folder that was scored."""

    name: str
    method: str | None
    model: Path | None = None
    renders: Path | None = None
    scores: Likeness = field(default_factory=Likeness)
    views: dict[str, Likeness] = field(default_factory=dict)
    accuracy: list[Accuracy] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)
    warnings: list[str] = field(default_factory=list)
    problem: str | None = None


@dataclass(frozen=True)
class AlignmentFigures:
    placed: int
    total: int
    points: int
    mean_error_px: float | None
    median_error_px: float | None
    mean_track_length: float | None


@dataclass
class ProjectResult:
    """`split` is a file that names the training and the held-out photos. `size` is that of a scored picture."""

    name: str
    project: Path
    split: Path
    trained_on: int
    held_out: list[str]
    downscale: float
    size: list[int]
    alignment: AlignmentFigures
    photos: PhotoMeasures | None = None
    reference: Path | None = None
    reference_from_project: list[list[float]] | None = None
    reference_placed_by: str | None = None
    methods: list[MethodResult] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problem: str | None = None


@dataclass
class Comparison:
    """`means` are by each method's name, over the projects in `means_over`: those that all of them finished."""

    minutes: float | None
    steps: int | None
    threshold: float
    hardware: str
    projects: list[ProjectResult] = field(default_factory=list)
    means: dict[str, Likeness] = field(default_factory=dict)
    means_over: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    page: Path | None = None
    files: list[Path] = field(default_factory=list)

    def remarks(self, failures: bool) -> list[str]:
        """What failed, or else what is only doubtful, each with its project and method."""
        said = []
        for project in self.projects:
            parts: list[ProjectResult | MethodResult] = [project, *project.methods]
            for part in parts:
                where = project.name if part is project else f"{project.name}, {part.name}"
                said += [f"{where}: {text}" for text in ([part.problem] if failures else part.warnings) if text]
        return said
