"""The radiance field on a card, or in Triton's interpreter."""

import pytest
from field_samples import LEVELS, assert_same_step, lumpy

import tondo
from tondo.nerf.back_end import back_end_on
from tondo.nerf.layout import Plan


@pytest.mark.parametrize("bounded", [False, True])
def test_a_step_with_the_fused_encoding_matches_plain_torch(card, bounded):
    arrays, live, rays = lumpy(int(bounded), 40, bounded)
    plan = Plan(0.01, teach=True, aim=True)
    assert_same_step(back_end_on(card, LEVELS, arrays), arrays, rays, live, plan, 0.01)


def test_a_card_carries_on_from_the_cpus_checkpoint_and_renders_alike(card, project, monkeypatch):
    monkeypatch.setattr("tondo.nerf.trainer.RAYS", 128)
    monkeypatch.setattr("tondo.nerf.trainer._MOST_POINTS", 128)
    small = {"method": "nerf", "downscale": 6, "holdout": 24}
    tondo.train(project, steps=17, device="cpu", **small)
    assert tondo.train(project, steps=19, device="cuda", **small).steps == 19
    on_the_card = tondo.evaluate(project, device="cuda").psnr
    (project / "models/nerf/metrics.json").unlink()
    assert on_the_card == pytest.approx(tondo.evaluate(project, device="cpu").psnr, abs=0.02)
