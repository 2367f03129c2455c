import math

import numpy as np
import pytest
from photo_samples import pattern
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from tondo.imaging.quality import psnr, quantise, ssim


def noisy_pair(size):
    photo = pattern(size=size)
    return quantise(photo / 255 + np.random.default_rng(1).normal(0, 0.05, photo.shape)), photo


@pytest.mark.parametrize("size", [(11, 11), (64, 48), (31, 139), (40, 300)])
def test_scores_equal_scikit_images(size):
    render, photo = noisy_pair(size)
    options = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    assert psnr(render, photo) == pytest.approx(peak_signal_noise_ratio(photo, render), abs=1e-9)
    assert ssim(render, photo) == pytest.approx(structural_similarity(render, photo, **options), abs=1e-9)


@pytest.mark.parametrize("score", [psnr, ssim])
def test_masking_is_the_same_as_cropping(score):
    render, photo = noisy_pair((64, 200))
    known, part = np.zeros((200, 64), np.uint8), np.s_[20:170, 5:40]
    assert math.isnan(score(render, photo, known))
    known[part] = 255
    render[known == 0] = 0
    assert score(render, photo, known) == pytest.approx(score(render[part], photo[part]))


def test_identical_pictures_get_finite_scores():
    assert (psnr(pattern(), pattern()), ssim(pattern(), pattern())) == pytest.approx((100, 1))
