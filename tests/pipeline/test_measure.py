import argparse
import json
import re

import numpy as np
import pytest
import trimesh
from PIL import Image

from tondo.cli.measuring import measure_flags, measure_summary
from tondo.errors import TondoError
from tondo.formats.ply import read_vertices
from tondo.formats.shapes.reading import write_shape
from tondo.geometry.shape import Shape
from tondo.measurement.sampling import spread
from tondo.pipeline.measure import measure

BALL, FINE = trimesh.creation.icosphere(4), trimesh.creation.icosphere(6).vertices


@pytest.fixture(autouse=True)
def fewer_samples(monkeypatch):
    monkeypatch.setattr("tondo.pipeline.measure_inputs.spread", lambda mesh: spread(mesh, 20_000))


@pytest.fixture
def ball(tmp_path):
    def write(name, radius, mesh=True, shift=0.0, keep=slice(None)):
        shape = Shape(BALL.vertices * radius + shift, BALL.faces) if mesh else Shape(FINE[keep] * radius + shift)
        write_shape(tmp_path / f"{name}.ply", shape)
        return tmp_path / f"{name}.ply"

    return write


@pytest.mark.parametrize("offset", [0.001, -0.001])
@pytest.mark.parametrize(("own", "reference"), [(True, True), (False, True), (True, False), (False, False)])
def test_a_known_offset_is_read_in_map_coordinates(ball, own, reference, offset):
    place = np.array([635619.85, 5848899.7, 406.59])
    result = measure(ball("a", 0.03 + offset, own, place), ball("b", 0.03, reference, place))
    assert result.signed == (own or reference)
    assert result.mean == pytest.approx(offset if result.signed else 0.001, rel=0.05)
    assert (result.rmse, result.chamfer) == pytest.approx((0.001, 0.001), rel=0.05)
    assert (result.completeness, result.fscore) == (1, 1)


def test_a_sparse_reference_is_measured_by_planes_too(ball):
    own, reference = ball("a", 0.201, mesh=False, keep=slice(20_000, 22_000)), ball("b", 0.2, False, keep=slice(10_242))
    result = measure(own, reference, planes=True)
    assert (result.mean, result.method, result.to_planes) == (pytest.approx(0.001, rel=0.05), "cloud to planes", None)
    plain = measure(own, reference)
    assert plain.mean > 0.002 and plain.method == "cloud to cloud" and plain.to_planes.mean == result.mean
    assert re.match(r"Planes +mean 0\.9", measure_summary(plain)[2])


def test_a_cloud_that_is_no_surface_and_one_that_was_only_nudged_get_no_planes(ball, tmp_path):
    for name, points in zip("cd", np.random.default_rng(0).random((2, 2000, 3)), strict=True):
        write_shape(tmp_path / f"{name}.ply", Shape(points))
    assert measure(tmp_path / "c.ply", tmp_path / "d.ply").to_planes is None
    nudged = (ball(name, 0.2, False, [shift, 0, 0], slice(2562)) for name, shift in (("a", 0.001), ("b", 0)))
    assert measure(*nudged).to_planes is None


def test_what_memory_cannot_hold_is_refused_before_it_is_read(ball, monkeypatch):
    cloud, mesh = ball("a", 0.03, mesh=False), ball("b", 0.03)
    monkeypatch.setattr("tondo.pipeline.room.free_memory", lambda: 3_000_000)
    assert measure(cloud).points == 40_962
    with pytest.raises(TondoError, match=r"a\.ply holds about 40,962 points.*Export it in parts"):
        measure(cloud, mesh)
    monkeypatch.setattr("tondo.pipeline.room.free_memory", lambda: 100_000)
    with pytest.raises(TondoError, match=r"b\.ply needs at least"):
        measure(mesh)


def test_half_a_scan_is_half_complete_until_cropped(ball):
    half, whole = ball("a", 0.03, mesh=False, keep=FINE[:, 2] >= 0), ball("b", 0.03)
    result = measure(half, whole, threshold="0.5mm")
    assert (result.precision, result.completeness, result.fscore) == pytest.approx((1, 0.5, 2 / 3), abs=0.02)
    assert measure(half, whole, threshold="0.5mm", crop=[-1, -1, 0, 1, 1, 1]).completeness == 1
    with pytest.raises(TondoError, match=r"holds nothing of .*a\.ply"):
        measure(half, whole, crop=[-1, -1, -1, 1, 1, -0.01])


def test_shapes_that_lie_apart_are_refused(ball):
    with pytest.raises(TondoError, match=r"do not overlap.*tondo register"):
        measure(ball("a", 0.03, mesh=False), ball("b", 0.03, mesh=False, shift=0.1))


@pytest.mark.parametrize(("unit", "metres"), [("mm", 0.001), ("cm", 0.01), ("in", 0.0254), ("ft", 0.3048)])
def test_units_that_differ_are_named(ball, unit, metres):
    own, reference = ball("a", 0.03), ball("b", 0.03 / metres)
    with pytest.raises(TondoError, match=f"units seem to differ.*--reference-units {unit}"):
        measure(own, reference)
    assert measure(own, reference, reference_units=unit).rmse < 1e-6


def test_a_small_part_is_not_taken_for_another_unit(ball):
    assert measure(ball("a", 0.1, mesh=False, keep=FINE[:, 2] > 0.992), ball("b", 0.1)).precision == 1


def test_a_model_of_unknown_scale_says_so(ball, tmp_path):
    (tmp_path / "project.json").write_text('{"units": null}')
    result = measure(file := ball("models/mvs/points", 1))
    assert "unknown scale" in result.warnings[0]
    assert measure_summary(result)[0].startswith("Size      2 × 2 × 2;")
    assert measure_summary(result)[2] == "Volume    4.18"
    assert measure_summary(measure(file, units="cm"))[0].startswith("Size      20.00 mm")


def test_the_command_writes_its_results_and_replaces_nothing(ball, tmp_path):
    own, reference, folder = ball("a", 0.031), ball("b", 0.03), tmp_path / "out"
    measure_flags(parser := argparse.ArgumentParser(argument_default=argparse.SUPPRESS))
    flags = f"{own} --reference {reference} --threshold 2mm --crop -1 -1 -1 1 1 1 -o {folder}"
    result = measure(**vars(parser.parse_args(flags.split())))
    assert "completeness 100.0%" in "\n".join(measure_summary(result))
    assert json.loads((folder / "measurement.json").read_text())["mean"] == result.mean
    painted = read_vertices(folder / "distances.ply").rows
    assert painted["scalar_distance"] == pytest.approx(0.001, rel=0.01)
    assert (painted["red"] > painted["blue"]).all()
    pixels = np.asarray(Image.open(folder / "errors.png"), int)
    assert np.mean(pixels[..., 0] > pixels[..., 2] + 50) > 0.2
    with pytest.raises(TondoError, match="already exists"):
        measure(own, reference, output=folder)
    (alias := tmp_path / "another name.ply").hardlink_to(folder / "distances.ply")
    with pytest.raises(TondoError, match="is being measured"):
        measure(alias, reference, output=folder, overwrite=True)


@pytest.mark.parametrize(
    ("name", "counts", "size", "area", "volume"),
    [
        (
            "banana-textured-mesh/textured_simple_reoriented.obj",
            (7866, 15728),
            (0.1958, 0.0789, 0.0376),
            0.02165,
            1.714e-4,
        ),
        ("nefertiti-mesh/nefertiti-lowres.obj", (35002, 70000), (238.7, 494.7, 362.6), 362_866, 11_553_253),
        ("point-formats/beetle.ascii.ply", (1148, 2053), None, 0.53513, None),
        ("point-formats/beetle.binary.ply", (1148, 2053), None, 0.53513, None),
    ],
)
def test_scanned_meshes_give_their_published_figures(data, name, counts, size, area, volume):
    result = measure(data / "scans" / name)
    assert (result.points, result.triangles, result.closed) == (*counts, volume is not None)
    assert (result.area, result.volume or 0) == pytest.approx((area, volume or 0), rel=1e-4)
    if size:
        assert (result.size, result.euler_number) == (pytest.approx(size, rel=2e-3), 2)


def test_the_bunny_pair_gives_its_published_figures(data, tmp_path):
    folder = data / "scans/bunny-range-pair"
    target_from_source = np.array(
        [
            [0.826351, -0.0106, 0.563056, -0.052021],
            [0.004137, 0.99991, 0.012754, -0.000384],
            [-0.563141, -0.00821, 0.82632, -0.010922],
        ]
    )
    points = np.loadtxt(folder / "bun045.xyz") @ target_from_source[:, :3].T + target_from_source[:, 3]
    write_shape(tmp_path / "a.ply", Shape(points))
    result = measure(tmp_path / "a.ply", folder / "bun000.xyz", threshold="1mm")
    assert (round(1000 * result.median, 2), round(result.precision, 2)) == (0.33, 0.91)
