"""A patterned, glazed vase from 36 photos, with and without crossed polarisers, as a Markdown table.

    python benchmarks/polarisation.py OUTPUT [--seeds 3]

Each pass is aligned, matched and meshed alone, from all its photos and the markers' size. The foot's lowest 2 mm and
the underside, which no photo shows, are left out. Figures are means over the seeds.
"""

import argparse
from pathlib import Path

import numpy as np
from accuracy import load, true_from_ours

import tondo
from tondo.formats.shapes import read_shape, write_shape
from tondo.geometry.shape import Shape
from tondo.geometry.similarity import Similarity

_PASSES = {"Without polarisers": "pass_1", "Crossed": "pass_2_cross"}
_THRESHOLDS = "1mm", "0.25mm"
_VASE = [-0.07, -0.07, 0.002, 0.07, 0.07, 0.18]


def measured(shape: Shape, move: Similarity, folder: Path) -> list[float]:
    """Completeness in per cent at each threshold, and the RMSE in millimetres."""
    write_shape(file := folder / "measured.ply", Shape(move(shape.points), shape.faces))
    truth = folder / "truth" / "surface.ply"
    found = [tondo.measure(file, truth, threshold=threshold, crop=_VASE) for threshold in _THRESHOLDS]
    return [*(100 * (own.completeness or 0) for own in found), 1000 * (found[0].rmse or 0)]


def row(folder: Path, photos: str) -> list[float]:
    project = folder / photos
    aligned = tondo.align(folder / "photos", project, only=[photos], marker_size=0.03)
    cloud = read_shape(tondo.train(project, method="mvs", holdout=0).splat)
    mesh, move = load(tondo.mesh(project, "mvs").mesh), true_from_ours(project, folder / "truth")
    shapes = cloud, Shape(mesh.points, mesh.faces)
    return [aligned.placed, aligned.points, *(figure for shape in shapes for figure in measured(shape, move, folder))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    folders = [options.output / f"seed-{seed}" for seed in range(options.seeds)]
    for seed, folder in enumerate(folders):
        if not folder.exists():
            tondo.simulate(folder, subject="glossy", cameras=1, positions=36, cross_polarised=True, seed=seed)
    columns = [f"{shape} {figure}" for shape in ("Cloud", "Mesh") for figure in (*_THRESHOLDS, "RMSE")]
    print(f"| Photos | Placed | Tie points | {' | '.join(columns)} |\n{'|---' * 9}|")
    for label, photos in _PASSES.items():
        placed, points, *figures = np.mean([row(folder, photos) for folder in folders], axis=0)
        cells = (f"{figure:.3f} mm" if at % 3 == 2 else f"{figure:.1f}%" for at, figure in enumerate(figures))
        print(f"| {label} | {placed:g} | {points:,.0f} | {' | '.join(cells)} |", flush=True)
    fell = [tondo.separate(folder / "photos", folder / "separated").highlights_fell or 0 for folder in folders]
    print(f"\nThe highlights fell by {np.mean(fell):.0%}.")


if __name__ == "__main__":
    main()
