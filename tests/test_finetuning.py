import imageio.v3 as imageio
import numpy as np
import pytest
from scipy import ndimage

import napari_tomoangle as ta
from benchmarks.cases import bent, is_right
from napari_tomoangle.model.circle import wrapped
from napari_tomoangle.runtime.progress import silent
from napari_tomoangle.simulation import add_noise
from napari_tomoangle.training.banks import ViewBank, random_views
from napari_tomoangle.training.frames import Frames

PROTOTYPE = ta.make_shape("field", 31)


def lying(image, turn, sign):
    return ndimage.rotate(image[::sign], turn, reshape=False, order=1).clip(0, 1)


def test_examples_of_two_kinds_are_turned_alike():
    rng, turns, signs = np.random.default_rng(0), np.array([0, 70, 200, 10, 130, 300]), np.array([1, 1, -1, 1, -1, 1])
    kinds = [PROTOTYPE, ta.make_shape("field", 32)] * 3
    images = [lying(bent(kind, rng), *how) for kind, *how in zip(kinds, turns, signs, strict=True)]
    frames = Frames.of(ViewBank.build(lambda index: random_views(images[index], rng), range(6), silent))
    for angle in (0, 50):  # in the prototypes' frames
        found = frames(np.arange(6), signs * angle + turns)
        assert np.abs(wrapped(found[2:] - np.tile(found[:2], 2))).max() < 10


def test_a_folder_of_parts_that_lie_any_way_round(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(5):
        image = lying(bent(PROTOTYPE, rng), 80 * number, (-1) ** number)
        imageio.imwrite(tmp_path / f"part{number}.png", (255 * image).astype(np.uint8))
    result = ta.finetune(tmp_path, tmp_path / "tuned.safetensors", steps=400, batch=32)
    assert result.held_out
    assert all(result.after[name] < 0.7 * result.before[name] for name in result.after)
    scan = ta.simulate(bent(PROTOTYPE, rng), 60, snr=20)
    assert ta.angle_error(ta.infer_angles(scan, "pae", weights=result.path).angles, scan.angles).median < 5

    def eight_views(image):
        angles = rng.uniform(0, 360, 8)
        fit = ta.infer_angles(add_noise(3 * ta.project(image, angles, 150, centre=70), 20, rng), weights=result.path)
        error = ta.angle_error(fit.angles, angles)
        assert np.isfinite(fit.pae_angles).all()
        return is_right(error.median, error.percentile_90), fit.reliable

    assert sum(eight_views(bent(PROTOTYPE, rng))[0] for _ in range(5)) >= 4
    right, reliable = eight_views(ta.make_shape("field", 1))
    assert right or not reliable


@pytest.mark.parametrize("task", ["pae", "selector"])
def test_a_cancelled_run_ends_as_an_unbroken_one(tmp_path, shape, task):
    def stop(update):
        if getattr(update.preview, "number", 0) == 3:
            raise ta.Cancelled

    settings = {"task": task, "steps": 8, "batch": 4, "device": "cpu"}
    whole = ta.finetune(shape, tmp_path / "whole.safetensors", **settings)
    with pytest.raises(ta.Cancelled):
        ta.finetune(shape, tmp_path / "broken.safetensors", progress=stop, **settings)
    assert ta.finetune(shape, tmp_path / "broken.safetensors", **settings).after == pytest.approx(whole.after)
