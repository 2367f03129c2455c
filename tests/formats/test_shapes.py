import struct
import sys

import laspy
import numpy as np
import pye57
import pyproj
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from tondo.errors import TondoError
from tondo.formats.shapes.reading import read_shape, write_shape
from tondo.formats.shapes.uv import read_uv
from tondo.formats.splats.ply import write_splat
from tondo.geometry.gaussians import Gaussians
from tondo.geometry.shape import Shape
from tondo.measurement.solid import solid

POINTS = np.array([[1.25, -2.5, 3.125], [1234.5, 0.75, -0.001], [635619.85, 5848899.7, 406.59]])
BOX = trimesh.creation.box((1, 2, 3))


def read(folder, name, content, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_shape(folder / name, **options)


def rows(pattern, decimal="."):
    return "".join(pattern.format(*(str(x).replace(".", decimal) for x in point)) for point in POINTS.tolist())


def las(path, crs=None):
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.scales, header.offsets = [0.001] * 3, [0, 4e6, 0]
    if crs:
        header.add_crs(pyproj.CRS(crs))
    file = laspy.LasData(header)
    file.x, file.y, file.z = (POINTS[[2] * 500] + np.arange(500)[:, None]).T
    file.red = np.full(500, 65535)
    file.write(path)
    return path


@pytest.mark.parametrize(
    ("name", "count", "low", "high"),
    [
        ("bunnyInt32.e57", 30571, (-0.09469, 0.04001, -0.06187), (0.06101, 0.18732, 0.05880)),
        ("ColourRepresentation.e57", 153, (-0.5, -0.5, -0.5), (0.5, 0.5, 0.5)),
        ("simple.las", 1065, (635619.85, 848899.70, 406.59), (638982.55, 853535.43, 586.38)),
        ("simple.laz", 1065, (635619.85, 848899.70, 406.59), (638982.55, 853535.43, 586.38)),
        *((name, 1000, None, None) for name in ("1_4_w_evlr.las", "1_4_w_evlr.laz")),
        ("1.2-with-color.ptx", 1065, None, None),
        ("no-color.ptx", 15, None, None),
        ("autzen.pts", 10, None, None),
        ("site_56_8.pts", 8, None, None),
        ("../bunny-range-pair/bun000.xyz", 40256, None, None),
        ("../bunny-range-pair/bun045.xyz", 40097, None, None),
    ],
)
def test_other_programs_clouds(data, name, count, low, high):
    cloud = read_shape(data / "scans/point-formats" / name)
    assert len(cloud.points) == count
    assert (cloud.colours is not None) == name.startswith(("Colour", "simple", "1.2", "autzen"))
    if low:
        assert_allclose([cloud.points.min(axis=0), cloud.points.max(axis=0)], [low, high], 0, 1e-5)


def test_other_programs_scans_are_placed(data):
    def points(name):
        return read_shape(data / "scans/point-formats" / name).points

    assert_allclose(points("A_B.e57")[2:].min(axis=0), (-44.9522, -1.3493, -0.6077), atol=1e-4)
    assert_allclose(points("A_moved_B.e57")[2:].min(axis=0), (-44.1194, 0.7053, -0.6077), atol=1e-4)
    assert len(points("complex-transform.ptx")) == 4
    assert_allclose(points("complex-transform.ptx")[0], (-3.034408, -3.173781, -1.823750), atol=1e-6)
    assert_allclose(*np.split(points("multiple-and-transform.ptx"), 2), 0, 1e-6)


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize(
    ("head", "body", "foot"),
    [
        ("", rows("{} {} {}\n"), ""),
        ("\ufeffScan 3 of the 2nd wall\n\nX;Y;Z\n", rows("{};{};{};\r\n", ","), ";;\nEnd of data\n"),
        ("//X,Y,Z,Intensity\n", rows("{},{},{},7\n"), ""),
        ("# x y z\n", rows("  {}\t{}\t{}\n"), "# end"),
        ("Point,Northing,Easting,Elevation,Code\n", rows('7,{1},{0},{2},"kerb, top"\n'), ""),
        ("", rows('"{}","{}","{}"\n', ","), ""),
        ("", rows("P1 {} {} {}\n"), ""),
    ],
)
def test_tables_as_people_save_them(tmp_path, head, body, foot, repeats):
    assert_array_equal(read(tmp_path, "a.csv", head + body * repeats + foot).points, np.tile(POINTS, (repeats, 1)))


def test_unnamed_columns_are_told_apart(tmp_path):
    cloud = read(tmp_path, "a.xyz", rows("{} {} {} 90 10 20 30 0 0.6 0.8\n"))
    assert cloud.colours[0].tolist() == [10, 20, 30]
    assert_allclose(cloud.normals[0], [0, 0.6, 0.8], atol=1e-6)


def test_a_stated_unit_wins_and_says_so(tmp_path):
    events = []
    cloud = read(tmp_path, "a.csv", "X (mm),Y (mm),Z (mm)\n" + rows("{},{},{}\n"), units="in", progress=events.append)
    assert_allclose(cloud.points, POINTS / 1000)
    assert "states its own unit" in events[0].message
    assert_allclose(read(tmp_path, "b.xyz", rows("{} {} {}\n"), units="in").points, POINTS * 0.0254)
    with pytest.raises(TondoError, match="not a unit"):
        read_shape(tmp_path / "b.xyz", "yards")


def test_missed_returns_are_left_out_and_counted(tmp_path):
    events = []
    assert len(read(tmp_path, "a.xyz", "nan nan nan\n" + rows("{} {} {}\n"), progress=events.append).points) == 3
    assert "1 of its 4 points are not finite" in events[0].message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        *(
            (f"a.{kind}", "", "empty")
            for kind in ("ply", "obj", "stl", "glb", "e57", "las", "laz", "ptx", "pts", "csv")
        ),
        ("a.csv", "x,y,z\n", "no points"),
        ("a.xyz", "nan 0 0\n0 inf 0\n", "not finite"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv nan 1 0\nf 1 2 3\n", "not finite"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 4\n", "beyond the 3"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2", "cut short"),
        *(("a.xyz", "1 2 3\n" * 400 + end, "line 401") for end in ("4", "4.", "4.5 6", "4.5 -", "4 n/a n/a\n")),
        ("a.csv", "x,y,z\n#N/A,2,3\n4,5,6\n", "line 2, '#N/A'"),
        ("a.csv", "1,5.5,6.5,7.5\n2,6.5,1.5,7.5\n3,0.5,6.5,7.5\n", "x or the points' numbers"),
        ("a.csv", "lat,lon,height\n51.5,0.1,20.5\n", "degrees"),
        ("a.pts", "3\n1 2 3\n4 5 6\n", "after 2 of 3"),
        ("a.ptx", "2\n1\n0 0 0\n" + "1 0 0\n" * 3 + "1 0 0 0\n" * 4 + "1 2 3 0.5\n", "after 1 of 2"),
        ("a.step", "ISO-10303", "Give a PLY"),
    ],
)
def test_bad_files_get_their_cause(tmp_path, name, content, cause):
    with pytest.raises(TondoError, match=cause) as error:
        read(tmp_path, name, content)
    assert name in str(error.value)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("ply", {}), ("ply", {"encoding": "ascii"}), ("obj", {}), ("stl", {}), ("stl_ascii", {}), ("glb", {})],
)
def test_meshes_whole_and_cut_short(tmp_path, kind, options):
    content = BOX.export(file_type=kind, **options)
    mesh = read(tmp_path, name := f"a.{kind[:3]}", content)
    assert solid(mesh.points, mesh.faces).volume == pytest.approx(6)
    for end in [content.rindex(" ")] if kind == "obj" else [len(content) // 2, len(content) - 20]:
        with pytest.raises(TondoError, match="cut short"):
            read(tmp_path, name, content[:end])


def test_mixed_and_concave_polygons(tmp_path):
    corners = [(2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0), (0, 0, 0), (2, 0, 0), (3, 0, 0)]
    polygons = [(5, 6, 0), (0, 1, 2, 3, 4, 5)]
    header = (
        "ply\nformat binary_big_endian 1.0\nelement vertex 7\nproperty double x\nproperty double y\nproperty double z\n"
        "element face 2\nproperty int flags\nproperty list uchar int vertex_index\nend_header\n"
    )
    binary = b"".join(struct.pack(f">iB{len(own)}i", 9, len(own), *own) for own in polygons)
    text = "".join(f"v {x} {y} {z}\n" for x, y, z in corners) + "f -2//1 -1//1 1//1\nf 1 2 3 \\\n 4 5 6 # an L\n"
    for name, content in ("a.ply", header.encode() + np.array(corners, ">f8").tobytes() + binary), ("a.obj", text):
        mesh = read(tmp_path, name, content)
        assert solid(mesh.points, mesh.faces).areas.sum() == pytest.approx(3.5)


def test_triangle_strips_keep_their_winding(tmp_path):
    header = "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
    strips = "element tristrips 1\nproperty list int int vertex_indices\nend_header\n"
    mesh = read(tmp_path, "a.ply", header + strips + "0 0 0\n1 0 0\n0 1 0\n1 1 0\n5 0 1 2 3 -1\n")
    assert trimesh.Trimesh(mesh.points, mesh.faces).face_normals.tolist() == [[0, 0, 1]] * 2


def test_a_glb_is_not_stood_upright_but_its_parts_are_placed(tmp_path):
    scene, matrices = trimesh.Scene(), trimesh.transformations
    scene.graph.update("root", matrix=matrices.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    painted = trimesh.Trimesh(BOX.vertices, BOX.faces, vertex_colors=[55, 0, 255, 255])
    scene.add_geometry(painted, parent_node_name="root", transform=matrices.translation_matrix((0, 5, 0)))
    mesh = read(tmp_path, "a.glb", scene.export(file_type="glb"), units="mm")
    assert_allclose(mesh.points, np.add(BOX.vertices, (0, 5, 0)), atol=1e-9)
    assert mesh.colours[0].tolist() == [128, 0, 255]


@pytest.mark.parametrize("kind", ["las", "laz"])
def test_las_is_exact_and_notices_a_cut(tmp_path, kind):
    cloud = read_shape(path := las(tmp_path / f"a.{kind}"))
    assert_allclose(cloud.points[0], POINTS[2], 0, 1e-8)
    assert cloud.colours[0].tolist() == [255, 0, 0]
    for end in 100, -40:
        with pytest.raises(TondoError, match="cut short"):
            read(tmp_path, f"b.{kind}", path.read_bytes()[:end])


def test_las_takes_its_unit_from_its_coordinate_system(tmp_path):
    assert_allclose(read_shape(las(tmp_path / "a.las", "EPSG:2903")).points[0], POINTS[2] * 1200 / 3937)
    with pytest.raises(TondoError, match="degrees"):
        read_shape(las(tmp_path / "a.las", "EPSG:4326"))


def test_e57_poses_and_invalid_points(tmp_path, monkeypatch):
    monkeypatch.setattr("tondo.formats.shapes.e57.BLOCK", 2)
    fields = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), np.eye(3), strict=True))
    with pye57.E57(str(path := tmp_path / "a.e57"), "w") as file:
        fields["cartesianInvalidState"] = np.array([0, 2, 0])
        file.write_scan_raw(fields, rotation=np.array([1, 0, 0, 1]) / 2**0.5, translation=POINTS[2])
    assert_allclose(read_shape(path).points - POINTS[2], [[0, 1, 0], [0, 0, 1]], atol=1e-8)
    with pytest.raises(TondoError, match="cut short"):
        read(tmp_path, "b.e57", path.read_bytes()[:-100])
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(TondoError, match="pip install"):
        read_shape(path)


def test_a_splat_gives_its_means_about_its_origin(tmp_path):
    zeros = np.zeros((2, 3), np.float32)
    gaussians = Gaussians(zeros + 0.25, zeros, np.ones((2, 4), np.float32), zeros[:, 0], zeros[:, None])
    write_splat(tmp_path / "splat.ply", gaussians, POINTS[2])
    assert_array_equal(read_shape(tmp_path / "splat.ply").points[0], POINTS[2] + 0.25)


@pytest.mark.parametrize(("offset", "kind"), [(0, b"float x"), (POINTS[2], b"double x")])
def test_written_ply_is_as_precise_as_it_must_be(tmp_path, offset, kind):
    shape = Shape(BOX.vertices / 7 + offset, BOX.faces, np.full((8, 3), 9, np.uint8), BOX.vertex_normals)
    write_shape(path := tmp_path / "a.ply", shape)
    assert kind in path.read_bytes()
    assert_allclose(trimesh.load(path, process=False).triangles, shape.points[shape.faces], 0, 1e-7)
    for name, values in vars(read_shape(path)).items():
        assert_allclose(values, getattr(shape, name), 0, 1e-6)


@pytest.mark.parametrize("kind", ["stl", "ply"])
def test_a_spreadsheets_error_is_not_skipped_as_a_comment(tmp_path, kind):
    text = (
        BOX.export(file_type="stl_ascii") if kind == "stl" else BOX.export(file_type="ply", encoding="ascii").decode()
    )
    with pytest.raises(TondoError, match=r"(?i)#N/A"):
        read(tmp_path, f"a.{kind}", text.replace("-0.5", "#N/A"))


def test_a_cloud_that_memory_cannot_hold_is_refused_at_its_first_block(tmp_path, monkeypatch):
    monkeypatch.setattr("tondo.formats.shapes.las._BLOCK_BYTES", 360)
    monkeypatch.setattr("tondo.formats.files._ALWAYS_FITS", 0)
    monkeypatch.setattr("tondo.machine.free_memory", iter([20_000]).__next__)
    with pytest.raises(TondoError, match="GB of memory"):
        read_shape(las(tmp_path / "a.laz"))


@pytest.mark.parametrize("claim", ["records", "long records", "points", "chunks", "layer"])
def test_a_false_count_in_a_laz_is_refused(tmp_path, claim):
    data = bytearray(las(tmp_path / "a.laz").read_bytes())
    (start,) = struct.unpack_from("<I", data, 96)
    (table,) = struct.unpack_from("<q", data, start)
    places = {"records": 100, "long records": 243, "points": 247, "chunks": table + 4, "layer": start + 48}
    struct.pack_into("<I", data, places[claim], 2**32 - 1)
    with pytest.raises(TondoError, match=r"cut short|damaged"):
        read(tmp_path, "b.laz", bytes(data))


def test_a_long_concave_polygon_keeps_its_area(tmp_path):
    arc = np.column_stack([np.cos(turns := np.linspace(0, 5, 100)), np.sin(turns)])
    text = "".join(f"v {x} {y} 0\n" for x, y in [*arc[::-1], *2 * arc]) + "f " + " ".join(map(str, range(1, 201)))
    mesh = read(tmp_path, "a.obj", text)
    assert trimesh.Trimesh(mesh.points, mesh.faces).area == pytest.approx(1.5 * 99 * np.sin(5 / 99))


def test_a_polygon_without_an_ear_is_searched_for_one_only_once(tmp_path, monkeypatch):
    products, cross = [], np.cross
    monkeypatch.setattr(np, "cross", lambda *sides: products.append(1) or cross(*sides))
    mesh = read(tmp_path, "a.obj", "v 0 0 0\nv 2 0 0\nv 1 .5 0\nv 2 2 0\nv 0 2 0\nf 3 2 3 4" + " 1" * 100 + " 5")
    assert len(mesh.faces) and len(products) < 2000


def test_uvs_are_passed_over_where_trimesh_reads_other_vertices(tmp_path):
    points = "v 0 0 0 0 0 0\nv 2 0 0 0 0 0\nv 0 2 0 0.1 0\r.2 0.3\n"
    shape = read(tmp_path, "a.obj", points + "vt 0 0\nf 1/1 2/1 3/1\n")
    assert len(shape.faces) == 1 and read_uv(tmp_path / "a.obj", shape) is None
