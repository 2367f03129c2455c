import json
import shutil
from dataclasses import asdict, replace
from importlib import import_module

import huggingface_hub.constants
import numpy as np
import pytest
from photo_samples import pattern, save
from PIL import Image

from tondo import TondoError, evaluate
from tondo.formats.model_record import ModelRecord
from tondo.formats.project import Project
from tondo.imaging.lpips import Lpips
from tondo.scene.model import Rendering

PHOTO = pattern() // 2
NAMES = ["day1/a.png", "day2/a.png", "day2/b.png"]


class Brightened:
    """Draws photo number n, whose camera is n units away, too bright by 2**n levels."""

    def __init__(self):
        self.record = ModelRecord("splat", 0, 1, NAMES[2:], NAMES[:2], "", np.eye(4).tolist(), 1, 1, 1, True, {})
        self.renders = 0

    def on(self, device):
        return self

    def render(self, camera):
        self.renders += 1
        step = 64 // camera.lens.width
        colour = PHOTO[::step, ::step] + 2 ** camera.camera_from_world[2, 3] + 0.3
        return Rendering(colour / 255, colour[..., 0], colour[..., 0])


@pytest.fixture
def model(monkeypatch):
    model = Brightened()
    monkeypatch.setattr(import_module("tondo.pipeline.evaluate"), "load_model", lambda *_: ("m", model.record, model))
    return model


@pytest.fixture
def project(tmp_path):
    project = Project.create(tmp_path)
    project.sparse.mkdir(parents=True)
    (project.sparse / "cameras.txt").write_text("1 PINHOLE 64 48 60 60 32 24\n")
    poses = (f"{number} 1 0 0 0 0 0 {number} 1 {name}\n\n" for number, name in enumerate(NAMES, 1))
    (project.sparse / "images.txt").write_text("".join(poses))
    (project.sparse / "points3D.txt").touch()
    for name in NAMES:
        save(project.images / name, PHOTO)
    project.model("m").mkdir(parents=True)
    (project.model("m") / "splat.ply").write_text("first")
    return project


def renders(project):
    folder = project.model("m") / "renders"
    return {path.relative_to(folder).as_posix(): np.asarray(Image.open(path)) for path in folder.glob("*/*")}


def test_scores_are_means_over_quantised_held_out_views(project, model):
    scores = evaluate(project.root)
    each = 20 * np.log10(255 / np.array([2, 4]))
    assert [view.psnr for view in scores.views] == pytest.approx(each)
    assert (scores.psnr, scores.lpips) == (pytest.approx(each.mean()), None)
    assert json.loads((project.model("m") / "metrics.json").read_bytes()) == asdict(scores)
    assert renders(project).keys() == {"day1/a.png.png", "day2/a.png.png"}
    assert np.array_equal(renders(project)["day2/a.png.png"], PHOTO + 4)


def test_scores_are_redone_only_when_something_changed(project, model, monkeypatch):
    def is_redone(**options):
        before = model.renders
        evaluate(project, **options)
        return model.renders > before

    monkeypatch.setattr(Lpips, "load", lambda *_: lambda *_: 0.25)
    assert evaluate(project) == evaluate(project)
    assert model.renders == 2
    assert [is_redone(lpips=True), is_redone(lpips=True), is_redone()] == [True, False, False]
    assert evaluate(project).lpips == 0.25
    for change in (
        lambda: (project.model("m") / "splat.ply").write_text("second"),
        lambda: (project.model("m") / "metrics.json").write_text("[]"),
        lambda: shutil.rmtree(project.model("m") / "renders"),
        lambda: save(project.images / NAMES[0], pattern(1)),
    ):
        change()
        assert [is_redone(), is_redone()] == [True, False]
    model.record = replace(model.record, held_out=NAMES[:1], downscale=2)
    assert is_redone()
    assert {name: render.shape for name, render in renders(project).items()} == {"day1/a.png.png": (24, 32, 3)}


def test_without_its_weights_only_lpips_is_missing(project, model, monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    events = []
    scores = evaluate(project, lpips=True, progress=events.append)
    assert (scores.psnr > 30, scores.lpips, scores.protocol["lpips"]) == (True, None, None)
    assert scores.warnings[0].startswith("LPIPS is left out. Cannot download")
    assert scores.warnings[0] in [event.message for event in events if event.fraction is None]
    monkeypatch.setattr(Lpips, "load", lambda *_: lambda *_: 0.25)
    assert (evaluate(project, lpips=True).lpips, evaluate(project).warnings) == (0.25, [])


def test_masked_pixels_and_wholly_masked_photos_do_not_count(project, model):
    known = np.full((48, 64), 255, np.uint8)
    known[:20] = 0
    save(project.images / NAMES[0], PHOTO * (known[..., None] > 0))
    save(project.masks / f"{NAMES[0]}.png", known)
    save(project.masks / f"{NAMES[1]}.png", known * 0)
    scores = evaluate(project)
    assert (scores.psnr, scores.views[1].psnr) == (pytest.approx(20 * np.log10(255 / 2)), None)
    save(project.masks / f"{NAMES[0]}.png", known * 0)
    with pytest.raises(TondoError, match="masks are white"):
        evaluate(project)


@pytest.mark.parametrize(("held_out", "message"), [([], "--holdout 8"), (["gone.png"], "gone.png")])
def test_nothing_to_score_is_a_plain_message(project, model, held_out, message):
    model.record = replace(model.record, held_out=held_out)
    with pytest.raises(TondoError, match=message):
        evaluate(project)
