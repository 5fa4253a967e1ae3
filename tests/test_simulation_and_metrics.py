import numpy as np
import pytest

import napari_tomoangle as ta
from napari_tomoangle.measures.errors import iou, psnr, rme
from napari_tomoangle.simulation import SHAPES, noise_level
from napari_tomoangle.simulation.icons import icons, render_icon
from napari_tomoangle.simulation.oracle import oracle_angles


@pytest.mark.parametrize("kind", SHAPES)
def test_shapes_are_seeded_and_inside_the_circle(kind):
    image = ta.make_shape(kind, 4)
    assert image.sum() > 200
    assert not image[np.hypot(*(np.indices(image.shape) - 63.5)) > 64].any()
    np.testing.assert_array_equal(image, ta.make_shape(kind, 4))
    assert (image != ta.make_shape(kind, 5)).any()


def test_noise_has_the_asked_snr(shape):
    clean, noisy = (ta.simulate(shape, 500, snr=snr).projections for snr in (None, 10))
    assert 10 * np.log10(np.mean(clean**2) / np.var(noisy - clean)) == pytest.approx(10, abs=0.1)


def test_angle_error_ignores_one_rotation_and_mirror():
    true = np.random.default_rng(0).uniform(0, 360, 100)
    assert ta.angle_error(77 - true, true).percentile_90 < 1e-9


def test_half_a_turn_counts_in_the_tail_but_not_in_the_std():
    true = np.random.default_rng(0).uniform(0, 360, 100)
    error = ta.angle_error(true + 180 * (np.arange(100) < 20), true)
    assert (error.std, error.median, error.percentile_90) == pytest.approx((0, 0, 180), abs=1e-6)


def test_oracle_improves_with_the_snr(shape):
    def error(snr):
        scan = ta.simulate(shape, 200, snr=snr)
        noise = noise_level(ta.simulate(shape, 200).projections, snr)
        return ta.angle_error(oracle_angles(scan.projections, shape, noise), scan.angles).median

    assert error(30) < 0.3 < error(10) < 4


def test_image_metrics():
    truth, mask = np.array([1, 1, 0, 0], bool), np.array([1, 0, 1, 0], bool)
    assert (iou(mask, truth), rme(mask, truth)) == (pytest.approx(1 / 3), 1)
    assert psnr(truth + 0.1, truth) == pytest.approx(20)


def test_icon_splits_keep_near_twins_together():
    families = [{icon.family for icon in icons(split)} for split in ("training", "validation", "test", "unseen font")]
    assert sum(map(len, families)) == len(set.union(*families))
    assert sum(len(icons(split)) for split in ("training", "validation", "test")) > 8500
    assert 0.03 < render_icon(icons("test")[0], np.random.default_rng(0)).mean() < 0.9
