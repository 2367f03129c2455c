"""From Connect to a measured distance, by clicks alone. Only this test sees the simulator's truth."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tondo.formats.cameras.colmap import read_colmap
from tondo.formats.project import Project
from tondo.geometry.lengths import parse_length
from tondo.geometry.rays import RayCaster
from tondo.simulation.options import TurntableOptions
from tondo.simulation.turntable import furnish

PATIENCE = 400_000  # milliseconds, for a busy machine that must compile every kernel
FOOT, HEAD = (0, 0, 0.02), (0, 0, 0.15)  # inside the figure, in metres


def true_points(eye):
    """Where the figure's surface hides those two from `eye`."""
    figure, ways = furnish(TurntableOptions("matte")).subject[0].mesh, np.array([FOOT, HEAD]) - eye
    hits = RayCaster(figure.vertices, figure.faces).cast(eye, ways)
    assert (hits.face >= 0).all()
    return eye + hits.distance[:, None] * ways


def same_spot(point, truth, found):
    """Where the project has what the photos show at a true point. A wrong scale moves it, and so cannot hide."""
    across, cameras = [], [view.camera for view in found.views]
    for camera, true in zip(cameras, (view.camera for view in truth.views), strict=True):
        pixel = true.lens.project((true.camera_from_world[:3] @ [*point, 1])[None])
        way = camera.lens.unproject(pixel)[0] @ camera.camera_from_world[:3, :3]
        across.append(np.eye(3) - np.outer(way, way) / (way @ way))
    return np.linalg.solve(sum(across), sum(own @ camera.position for own, camera in zip(across, cameras, strict=True)))


@pytest.mark.system
def test_from_connect_to_a_distance_within_one_percent_of_the_truth(app, page):
    page.set_default_timeout(PATIENCE)
    page.goto(app.url)
    page.get_by_role("link", name="Capture an object").click()
    expect(page.get_by_text("A painted figure")).to_be_visible(timeout=PATIENCE)
    for label in "Use the simulator", "Continue", "Start the capture", "Reconstruct":
        page.get_by_role("button", name=label).click()

    failure, viewer = page.get_by_role("alert"), page.get_by_role("link", name="Open in viewer").first
    page.wait_for_url("**/project?*")
    page.get_by_role("link", name="Report").or_(failure).wait_for()
    assert failure.all_inner_texts() == []
    expect(page.get_by_text("The model has its real size")).to_be_visible()
    expect(page.get_by_text("closed mesh")).to_be_visible()
    with page.expect_popup() as report:
        page.get_by_role("link", name="Report").click()
    report.value.get_by_text("PSNR").first.wait_for()
    report.value.close()

    viewer.click()
    page.get_by_role("tab", name="Measure").click()
    page.get_by_text("Click the first point").wait_for()
    stage = page.locator(".tondo-stage[data-state=ready]").first
    assert stage.evaluate("stage => stage.viewer.stage.layers.size")
    found = Project.open(next(app.folder.glob("**/project.json"))).scene()
    truth = read_colmap(next(app.folder.glob("**/truth/sparse")), app.folder)
    assert [view.name for view in found.views] == [view.name for view in truth.views]

    eye = np.array(stage.evaluate("stage => stage.viewer.stage.camera.position.toArray()"))
    ends = true_points(eye)
    for end, label in zip(ends, "AB", strict=True):
        spot = same_spot(end, truth, found) + found.origin
        page.mouse.click(*stage.evaluate("(stage, spot) => stage.viewer.locate(spot)", spot.tolist()))
        picked = page.get_by_role("row", name=re.compile(f"^{label} ")).get_by_role("cell").inner_text()
        place = np.array(re.findall(r"-?[\d.]+", picked), float)
        assert np.linalg.norm(place - end) < 0.004  # or two errors might cancel
    measured = parse_length(page.get_by_role("status", name="Distance").inner_text())
    assert measured == pytest.approx(np.linalg.norm(ends[1] - ends[0]), rel=0.01)
