"""Projects saved by released versions. Never edit or regenerate them: add a new folder with each format version."""

import json
import shutil
from pathlib import Path

import pytest

import tondo
from tondo.formats.project import FORMAT_VERSION, Project

SAVED = Path(__file__).parents[1] / "saved"


def test_the_current_format_has_a_saved_project():
    assert (SAVED / f"format-{FORMAT_VERSION}").is_dir()


@pytest.mark.parametrize("saved", sorted(SAVED.glob("format-*")), ids=lambda folder: folder.name)
def test_a_saved_project_opens_scores_as_it_did_and_trains_on(saved, tmp_path):
    project = shutil.copytree(saved, tmp_path / "project")
    scene = Project.open(project).scene()
    assert (len(scene.views), scene.units) == (10, "m")
    assert [view.name for view in scene.views if view.mask] == ["002.jpg"]

    metrics = project / "models/splat/metrics.json"
    stored = json.loads(metrics.read_bytes())
    metrics.unlink()
    assert tondo.evaluate(project).psnr == pytest.approx(stored["psnr"], abs=0.01)

    events = []
    assert tondo.train(project, steps=110, progress=events.append).steps == 110
    assert any("Carrying on from step 100" in event.message for event in events)
    assert tondo.report(project).is_file()
