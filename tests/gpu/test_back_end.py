"""What is particular to the card. tests/splat/test_raster.py holds both back ends against the reference."""

import gc

import numpy as np
import pytest
import torch
from splat_samples import camera, random_rows, view

from tondo.pipeline import card_check
from tondo.scene.pictures import Picture
from tondo.splat.raster import layout, reference
from tondo.splat.raster.back_end import PARTS
from tondo.splat.raster.cpu.back_end import CpuBackEnd
from tondo.splat.raster.layout import Loss, Rates, Shortcuts

BLACK = 0.0, 0.0, 0.0
NOISE = np.random.default_rng(0).standard_normal(480, np.float32)


def picture(width, height):
    return Picture(camera(width, height), np.random.default_rng(1).integers(0, 256, (height, width, 3), np.uint8))


def test_the_first_check_passes_with_the_programs_that_a_card_gets(card, monkeypatch):
    monkeypatch.setattr("tondo.kernels.gpu._widened", lambda count, each: each if count < 1000 else 16 * each)
    monkeypatch.setattr(card_check, "_WIDTH", 19)
    monkeypatch.setattr(card_check, "_HEIGHT", 17)
    assert max(error for _, error in card_check.errors(card)) < card_check.TOLERANCE / 10


def test_a_tile_lists_exactly_the_gaussians_that_reach_it_from_near_to_far(gpu_back_end):
    rows, seen = random_rows(0, 60), view(72, 48)
    rows[:, layout.SCALE] += 1.5  # needles, whose boxes are mostly empty
    drawn = gpu_back_end(rows).forward(seen, BLACK)
    starts, owners = drawn.starts.tolist(), drawn.owners.tolist()
    listed = np.zeros((60, 54), bool)
    depths = rows[:, :3] @ seen.rotation[2]
    for tile in range(54):
        listed[own := owners[starts[tile] : starts[tile + 1]], tile] = True
        assert own == sorted(set(own), key=depths.__getitem__)
    alone = (reference.render(torch.tensor(row[None]), seen, (0.0,) * 5, torch.zeros(9))[4] for row in rows)
    touched = np.array([(alpha > 0).reshape(6, 8, 9, 8).any(3).any(1).flatten() for alpha in alone])
    assert touched.sum() > 300 and not (touched & ~listed).any()
    assert (listed & ~touched).sum() <= 0.02 * touched.sum()  # a sharp tip may pass between two pixels


def test_steps_that_find_too_little_room_are_taken_again_in_order(gpu_back_end):
    rows = random_rows(1, 40, log_scale=0.0)
    pair = gpu_back_end(rows), CpuBackEnd(rows)
    for back_end in pair:
        back_end.write("second", slice(None), 1e-6)
        for number, size in enumerate([(16, 8), (80, 64), (16, 8)]):
            rates = Rates(*[0.03] * 7, only_visible=True)
            back_end.step(view(*size), back_end.prepare(picture(*size)), BLACK, Loss(window=5), rates)
            back_end.shake(NOISE, number, 0.1)
    assert pair[0]._halted.item() == 1 and pair[0].results(wait=False) == []
    ours, right = ([result.loss for result in back_end.results(wait=True)] for back_end in pair)
    assert ours == pytest.approx(right, rel=1e-3) and len(ours) == 3
    for part in PARTS:
        assert np.linalg.norm(pair[0].read(part) - pair[1].read(part)) < 2e-3 * np.linalg.norm(pair[1].read(part))


def test_a_step_never_asks_the_card_for_a_value(gpu_back_end, monkeypatch):
    """Tensors on torch's meta device have no values, so any reading of one is an error."""
    launched = []
    for module in "kernels.gpu", "splat.raster.gpu.passes", "splat.raster.gpu.back_end":
        monkeypatch.setattr(f"tondo.{module}.CARD", torch.device("meta"))
        monkeypatch.setattr(f"tondo.{module}.launch", lambda kernel, *_, **__: launched.append(kernel))
    monkeypatch.setattr("tondo.splat.raster.gpu.passes._planes", lambda *_: torch.empty(7, 3, 9, 9, device="meta"))
    back_end = gpu_back_end(random_rows(2, 50))
    for _ in range(20):
        back_end.step(view(30, 20), back_end.prepare(picture(30, 20)), BLACK, Loss(), Rates())
        back_end.shake(NOISE, 0, 1.0)
        assert back_end.results(wait=False) == []
    assert len(launched) == 20 * 9
    with pytest.raises(NotImplementedError):
        back_end.results(wait=True)


def test_photos_stay_on_the_card_while_they_fit_and_stream_after_that(gpu_back_end):
    back_end = gpu_back_end(random_rows(3, 30), photo_bytes=4100)
    photos = [back_end.prepare(picture(32, 20)) for _ in range(3)]
    assert [photo.nbytes >= 3 * 32 * 20 for photo in photos] == [False, False, True]
    for photo in photos[1:]:
        back_end.step(view(32, 20), photo, BLACK, Loss(window=5), Rates())
    held, streamed = back_end.results(wait=True)
    assert streamed.loss == pytest.approx(held.loss)
    del photos[0]
    gc.collect()
    assert back_end.prepare(picture(32, 20)).nbytes == 0


def test_shortcuts_cost_no_more_than_they_do_on_the_cpu(gpu_back_end):
    rows, seen = random_rows(4, 500, log_scale=-2.0), view(48, 32)
    right, hasty = CpuBackEnd(rows).render(seen, BLACK), seen._replace(shortcuts=Shortcuts(3.0, 0.02))
    ours, theirs = (np.abs(made(rows).render(hasty, BLACK) - right).mean() for made in (gpu_back_end, CpuBackEnd))
    assert 1e-5 < ours < 1.2 * theirs


def test_broken_gaussians_harm_no_other(gpu_back_end):
    rows = random_rows(5, 40)
    broken = rows[:9].copy()
    broken[np.arange(9), [0, 2, 3, 6, 10] * 1 + [1, 4, 7, 5]] = [np.nan] * 5 + [np.inf, np.inf, -np.inf, 1e30]
    pair = gpu_back_end(rows), gpu_back_end(np.vstack([rows, broken]))
    for back_end in pair:
        back_end.step(view(24, 16), back_end.prepare(picture(24, 16)), BLACK, Loss(window=5), Rates(*[0.1] * 7))
    assert pair[1].results(wait=True)[0].d_corrections == pytest.approx(pair[0].results(wait=True)[0].d_corrections)
    assert pair[1].read("first")[:40] == pytest.approx(pair[0].read("first"), rel=1e-3, abs=1e-9)
