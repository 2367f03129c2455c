import numpy as np
import pycolmap
import pytest
from PIL import Image

from tondo import TondoError
from tondo.formats.ply import read_cloud
from tondo.formats.project import Project
from tondo.simulation.capture import amphora_studio, simulate_capture, simulate_dataset

SIZE = 96, 72


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capture")
    return folder, simulate_capture(folder, photos=12, size=SIZE)


def test_colmap_reads_the_truth_and_finds_no_error_in_it(capture):
    folder, scene = capture
    truth = pycolmap.Reconstruction(folder / "truth" / "sparse")
    truth.update_point_3d_errors()
    assert sorted(image.name for image in truth.images.values()) == sorted(p.name for p in folder.glob("photos/*"))
    assert (truth.num_reg_images(), truth.num_points3D()) == (12, len(scene.cloud))
    assert truth.compute_mean_reprojection_error() < 1e-3


def test_the_surface_is_in_metres_with_z_up(capture):
    surface = read_cloud(capture[0] / "truth" / "surface.ply").points
    assert (surface[:, 2].min(), surface[:, 2].max()) == pytest.approx((-0.054, 0.289), abs=0.002)


def test_points_are_sighted_only_where_the_depth_map_shows_them(capture):
    scene = capture[1]
    camera, mine = scene.views[3].camera, scene.sightings.view == 3
    columns, rows = scene.sightings.pixel[mine].astype(int).T
    depth = (scene.cloud.points[scene.sightings.point[mine]] - camera.position) @ camera.forward
    assert np.percentile(np.abs(amphora_studio(SIZE).depth(camera)[rows, columns] - depth), 90) < 0.01


def test_the_seed_decides_the_photos(capture, tmp_path):
    first = capture[1].views[5].photo.read_bytes()
    assert simulate_capture(tmp_path / "a", photos=12, size=SIZE).views[5].photo.read_bytes() == first
    assert simulate_capture(tmp_path / "b", photos=12, size=SIZE, seed=1).views[5].photo.read_bytes() != first


def test_a_cut_out_data_set_opens_as_a_project_and_matches_the_true_render(tmp_path):
    simulate_dataset(tmp_path, photos=4, cut_out=True)
    view = Project.open(tmp_path).scene().views[2]
    photo, truth = np.asarray(Image.open(view.photo)) / 255, amphora_studio(SIZE).render(view.camera)
    assert photo[..., 3] == pytest.approx(truth.alpha, abs=0.01)
    assert 0.001 < np.abs(photo[..., :3] - truth.colour)[truth.alpha == 1].mean() < 0.005


def test_existing_photos_are_never_overwritten(capture):
    with pytest.raises(TondoError, match="photos already exists"):
        simulate_capture(capture[0])
