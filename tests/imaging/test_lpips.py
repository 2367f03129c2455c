from dataclasses import replace

import huggingface_hub.constants
import numpy as np
import pytest
import torch
from photo_samples import pattern
from torch.nn import functional

from tondo import TondoError
from tondo.imaging.lpips import Lpips


@pytest.fixture(scope="module")
def narrow():
    """VGG's shape, with few channels and random weights."""
    torch.manual_seed(0)
    stages = [[(torch.randn(8, 8, 3, 3) / 6, torch.rand(8) / 9) for _ in range(depth)] for depth in (2, 2, 3, 3, 3)]
    stages[0][0] = torch.randn(8, 3, 3, 3) / 4, torch.rand(8) / 9
    return Lpips(stages, list(torch.rand(5, 8)))


def whole_picture_lpips(network, a, b):
    features = torch.from_numpy(np.stack([a, b])).permute(0, 3, 1, 2) / 127.5 - 1
    shift, scale = torch.tensor([[-0.030, -0.088, -0.188], [0.458, 0.448, 0.450]])[..., None, None]
    features, total = (features - shift) / scale, 0
    for number, (stage, head) in enumerate(zip(network.stages, network.heads, strict=True)):
        features = functional.max_pool2d(features, 2) if number else features
        for weight, bias in stage:
            features = functional.conv2d(features, weight, bias, padding=1).relu()
        unit = functional.normalize(features)
        total += float(((unit[0] - unit[1]) ** 2).mean((1, 2)) @ head)
    return total


@pytest.mark.parametrize("size", [(16, 16), (37, 101), (64, 48)])
@pytest.mark.parametrize("band_pixels", [1, 37 * 19, 10**6])
def test_bands_give_the_whole_pictures_score(narrow, size, band_pixels):
    a, b = pattern(0, size), pattern(1, size)
    assert replace(narrow, band_pixels=band_pixels)(a, b) == pytest.approx(whole_picture_lpips(narrow, a, b), rel=1e-4)


def test_unknown_pixels_have_no_effect(narrow):
    known = np.full((48, 64), 255, np.uint8)
    known[:20] = 0
    assert narrow(np.where(known[..., None], pattern(0), pattern(1)), pattern(0), known) == 0
    assert narrow(pattern(1), pattern(0), known) > 0.01


def test_several_renders_share_a_photo_and_a_part_is_scored_alone(narrow):
    photo, part = pattern(0, (64, 512)), np.zeros((512, 64), np.uint8)
    spoilt = np.vstack([pattern(1, (64, 128)), photo[128:]])
    part[384:] = 255  # beyond the reach of the last layer
    (whole, alone), (other, _) = narrow.several([spoilt, photo // 2], photo, part=part)
    assert (whole, other) == pytest.approx(
        [whole_picture_lpips(narrow, one, photo) for one in (spoilt, photo // 2)], 1e-4
    )
    assert alone < 1e-9 < whole < narrow.several([spoilt], photo, part=part[::-1])[0][1]


def test_being_offline_is_a_plain_message(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(TondoError, match=r"Cannot download .* Check the connection"):
        Lpips.load()


@pytest.mark.system
def test_the_published_weights_give_the_reference_score():
    """The expected value is that of the authors' `lpips` 0.1.4."""
    a, b = np.random.default_rng(0).integers(0, 256, (2, 70, 90, 3), np.uint8)
    assert Lpips.load()(a, a // 2 + b // 2) == pytest.approx(0.199157, abs=1e-4)
