import numpy as np
import pytest
import torch

import napari_tomoangle as ta
from napari_tomoangle.angles.pair import pae
from napari_tomoangle.angles.pair.transformer import MaskedProjectionModel
from napari_tomoangle.model.resampling import to_width
from napari_tomoangle.runtime.devices import available_devices
from napari_tomoangle.training.presets import PAIR_PRESETS


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(0)
    first, turn = rng.uniform(0, 360, (300, 10)), rng.uniform(0, 180, (300, 10))
    shapes = [ta.make_shape(("blob", "field")[seed % 2], 500 + seed) for seed in range(300)]
    return *(
        np.vstack([ta.project(*pair, 128) for pair in zip(shapes, angles, strict=True)])
        for angles in (first, first + turn)
    ), turn.ravel()


def test_shipped_weights_are_trained(pairs):
    references, targets, turn = pairs
    probabilities = ta.pair_probabilities(references, targets)
    assert probabilities.shape == (3000, 181)
    np.testing.assert_allclose(probabilities.sum(1), 1, rtol=1e-4)
    assert np.median(np.abs(probabilities.argmax(1) - turn)) <= 10  # chance is about 50


def test_any_width_and_scale(pairs):
    references, targets = pairs[0][:40], pairs[1][:40]
    wide = ta.pair_probabilities(*(1e-6 * to_width(side, 300) for side in (references, targets)))
    assert np.abs(wide - ta.pair_probabilities(references, targets)).sum(1).mean() < 0.2


def test_the_batch_shrinks_when_memory_runs_out(pairs):
    network = pae.AngleEstimator.load().eval()
    expected = pae.probabilities(network, pairs[0][:200], pairs[1][:200])

    def limited(_, inputs):
        if len(inputs[0]) > 20:
            raise torch.OutOfMemoryError("CUDA out of memory")

    network.register_forward_pre_hook(limited)
    np.testing.assert_allclose(pae.probabilities(network, pairs[0][:200], pairs[1][:200]), expected, atol=1e-5)


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_gpu_matches_cpu(pairs, shuffled, device):
    if device not in available_devices():
        pytest.skip(f"no {device}")
    on_gpu, on_cpu = (ta.pair_probabilities(*pairs[:2], device=name) for name in (device, "cpu"))
    assert np.abs(on_gpu - on_cpu).sum(1).mean() < 0.1
    assert ta.angle_error(ta.infer_angles(shuffled, device=device).angles, shuffled.angles).percentile_90 < 2


def test_several_references_settle_the_sign():
    scan = ta.simulate(ta.make_shape("field", 202), 120, snr=25)
    fit = ta.infer_angles(scan, "pae")
    error = ta.angle_error(fit.angles, scan.angles)
    assert error.median < 12
    assert not fit.reliable or (error.median < 5 and error.percentile_90 < 20)


def test_one_reference_as_in_the_paper():
    angles = np.append(np.random.default_rng(0).uniform(0, 180, 80), 0)
    fit = ta.infer_angles(ta.project(ta.make_shape("blob", 7), angles, 128), "pae", reference=80)
    assert fit.angles[80] == 0
    assert fit.angles.max() <= 180
    assert np.median(np.abs(fit.angles - angles)) < 20


def test_mpm_restores_better_than_copying_the_reference(pairs):
    references, targets = pairs[0][::70], pairs[1][::70]
    restorations = [
        ta.restore_view(*pair, 0.75, seed=seed) for seed, pair in enumerate(zip(references, targets, strict=True))
    ]
    assert all(restoration.visible.mean() == 0.25 for restoration in restorations)
    assert np.mean((np.array([r.restored for r in restorations]) - targets) ** 2) < 0.5 * np.mean(
        (references - targets) ** 2
    )


@pytest.mark.parametrize("preset", PAIR_PRESETS)
def test_masked_patches_never_reach_the_encoder(preset):
    model = MaskedProjectionModel(PAIR_PRESETS[preset].config)
    patches = model.config.patches
    kept = model.mask(torch.arange(patches)[None].float(), 0.75)
    pairs = torch.rand(1, 2, 128)
    changed = pairs.clone()
    changed[0, 1, 32:] += 1
    assert kept.shape == (1, patches + patches // 4)
    torch.testing.assert_close(model(pairs, kept), model(changed, kept))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [(((3, 64), (4, 64)), "do not pair"), (((3, 64), (3, 32)), "do not pair"), (((2, 3, 9), (3, 9)), "references")],
)
def test_bad_pairs_are_named(shapes, message):
    with pytest.raises(ValueError, match=message):
        ta.pair_probabilities(*map(np.ones, shapes))
