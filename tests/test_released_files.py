"""Each file in released/ is of the format in its name, and must open whole for ever. Never write one anew."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_tomoangle as ta
from napari_tomoangle.io.checkpoints import load_checkpoint

RELEASED = Path(__file__).with_name("released")
BRACKET = np.zeros((32, 32), np.float32)
BRACKET[8:24, 10:16] = BRACKET[8:12, 10:24] = 1


def test_saved_scan():
    scan = ta.read_scan(RELEASED / "scan-1.npz")
    with np.load(RELEASED / "scan-1.npz") as stored:
        np.testing.assert_array_equal(scan.projections, stored["projections"])
        assert scan.notes == tuple(stored["notes"])
        for name in ("angles", "uncertainty", "inliers", "centre", "shifts", "reliable", "reason"):
            np.testing.assert_array_equal(getattr(scan.fit, name), stored[name])
    assert scan.fit.shifts.any()
    assert ta.reconstruct(scan, binary=True).sum() == pytest.approx(ta.make_shape("field", 3, 32).sum(), rel=0.05)


def test_angle_csv():
    fit, saved = ta.read_angles(RELEASED / "angles-1.csv"), ta.read_scan(RELEASED / "scan-1.npz").fit
    for name in ("angles", "uncertainty", "inliers", "centre", "shifts"):
        np.testing.assert_allclose(getattr(fit, name), getattr(saved, name), atol=1e-4)
    assert fit.verdict == saved.verdict
    assert not any(one.tilt or one.lifts.any() for one in (fit, saved))
    assert len(fit.notes) == 4
    assert fit.notes[1] == "A constant background of 3.006 was subtracted."


def test_checkpoint():
    found = ta.pair_probabilities(*ta.project(BRACKET, [0, 40], 32), weights=RELEASED / "pae-1.safetensors")
    with np.load(RELEASED / "expected.npz") as expected:
        np.testing.assert_allclose(found, expected["probabilities"], rtol=1e-4)


def test_a_stopped_run_ends_as_it_would_have(tmp_path):
    shutil.copy(RELEASED / "run-1.resume.safetensors", tmp_path)
    updates, settings = [], {"weights": RELEASED / "pae-1.safetensors", "steps": 6, "batch": 8, "device": "cpu"}
    result = ta.finetune(BRACKET, tmp_path / "run-1.safetensors", progress=updates.append, **settings)
    assert [update.preview.number for update in updates if update.preview] == [4, 5, 6]
    with np.load(RELEASED / "expected.npz") as expected:
        np.testing.assert_allclose(
            load_checkpoint(result.path).tensors["head.bias"], expected["resumed_bias"], atol=1e-4
        )


@pytest.mark.parametrize("name", ["angles-2.csv", "scan-2.npz"])
def test_lifts_and_tilt_of_version_2(name):
    fit = ta.read_angles(RELEASED / name) if name.endswith(".csv") else ta.read_scan(RELEASED / name).fit
    np.testing.assert_allclose([fit.angles, fit.shifts, fit.lifts], [[-60, 0, 60], [0.5, -1, 0.5], [1.25, 0, -1.25]])
    assert (fit.centre, fit.tilt, fit.reliable) == (3.5, -2.5, True)


def test_selector():
    choice = ta.select_projections(BRACKET, 4, blueprint=True, weights=RELEASED / "selector-1.safetensors")
    assert choice.indices.tolist() == [0, 19, 90, 144]


def test_a_compass_of_version_2():
    found = ta.pair_probabilities(*ta.project(BRACKET, [0, 40], 32), weights=RELEASED / "pae-2.safetensors")
    np.testing.assert_allclose(found[0, [20, 40, 140]], [0.015622, 0.0053298, 0.0017717], rtol=1e-3)
