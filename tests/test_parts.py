"""A part whose drawing is known: absolute angles, the verdict, and the chain from a plan to the part's flaws."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import napari_tomoangle as ta
from benchmarks.cases import bent
from benchmarks.parts import holed, on_the_stage, seen
from benchmarks.real_cases import line_integrals
from napari_tomoangle.model.circle import wrapped
from napari_tomoangle.simulation import add_noise

DRAWING = ta.make_shape("field", seed=5)
SIX = np.array([10.0, 75, 130, 200, 262, 331])


def errors(fit, angles):
    return np.abs(wrapped(fit.angles - angles))


def some_part(rng):
    return on_the_stage(bent(DRAWING, rng), rng)


def test_one_view_gives_the_absolute_angle():
    rng = np.random.default_rng(0)
    angles, fits = rng.uniform(0, 360, (5, 24)), []
    for seed, own in zip(range(9, 4, -1), angles, strict=True):
        drawing = ta.make_shape("field", seed)
        views = [seen(on_the_stage(bent(drawing, rng), rng), [angle], 20, rng)[0] for angle in own]
        fits += [ta.infer_angles(view, part=drawing) for view in views]
    found = np.concatenate(list(map(errors, fits, angles.ravel(), strict=True)))
    median, tail = np.median(np.percentile(found.reshape(angles.shape), [50, 90], axis=1), 1)  # of the five families
    assert median < 2
    assert tail < 8
    assert np.mean([fit.reliable for fit in fits]) > 0.75
    assert np.mean(found < 2 * np.concatenate([fit.uncertainty for fit in fits])) > 0.8


def test_views_of_one_part_share_its_shape_and_place():
    rng, together, alone = np.random.default_rng(1), [], []
    for _ in range(4):
        views = seen(some_part(rng), SIX, 20, rng, centre=104)
        fit = ta.infer_angles(views, part=DRAWING)
        assert fit.reliable
        assert fit.centre == pytest.approx(104, abs=1)
        together.append(wrapped(fit.angles - SIX).std())
        alone.append(wrapped([ta.infer_angles(view, part=DRAWING).angles[0] for view in views] - SIX).std())
    assert np.mean(together) < 0.8 * np.mean(alone)


def test_a_part_that_moves_between_views_gets_shifts():
    rng = np.random.default_rng(2)
    shifts = np.array([0, 9, -7, 3, 12, -5])
    views = np.stack([np.roll(view, shift) for view, shift in zip(ta.project(DRAWING, SIX), shifts, strict=True)])
    fit = ta.infer_angles(add_noise(views, 30, rng), part=DRAWING)
    assert np.median(errors(fit, SIX)) < 1
    assert (errors(fit, SIX) < 2 * fit.uncertainty).all()
    assert np.abs(ta.deviations(ta.reconstruct(views, fit, binary=True), DRAWING)).sum() < 0.15 * DRAWING.sum()


def test_blank_and_foreign_views_are_left_out():
    angles = np.arange(10) * 33.0
    views = ta.project(DRAWING, angles, 160)
    views[2], views[5] = 0, views[0].sum() / 160 * (1 + np.sin(np.arange(160) / 3))
    fit = ta.infer_angles(views, part=DRAWING)
    np.testing.assert_array_equal(np.flatnonzero(~fit.inliers), [2, 5])
    assert errors(fit, angles)[fit.inliers].max() < 1
    assert len(fit.spread().offsets) == 10


def test_many_views_are_as_exact_as_without_a_drawing_and_in_its_frame():
    rng = np.random.default_rng(3)
    angles = rng.uniform(0, 360, 80)
    views = seen(some_part(rng), angles, 30, rng)
    views[7] = 0
    fit = ta.infer_angles(views, part=DRAWING)
    assert fit.reliable
    np.testing.assert_array_equal(np.flatnonzero(~fit.inliers), [7])
    assert np.median(errors(fit, angles)) < 2
    assert wrapped(fit.angles - angles)[fit.inliers].std() < 0.4


@pytest.mark.parametrize(
    "other", [ta.make_shape("field", seed=6), ndimage.zoom(DRAWING, 0.6, order=1)], ids=["another", "too small"]
)
def test_another_part_is_flagged(other):
    fit = ta.infer_angles(add_noise(ta.project(other, SIX, 160), 25, np.random.default_rng(4)), part=DRAWING)
    assert fit.verdict.trouble is ta.Trouble.STRANGER


@pytest.mark.parametrize("count", [1, 6])
def test_a_symmetric_parts_equivalent_angles_are_named(count):
    places = np.add.outer(1j * (np.arange(256) - 127.5), np.arange(256) - 127.5)
    ratchet = (np.abs(places) < 50 + 60 * (3 * np.angle(places) / (2 * np.pi) % 1)).astype(np.float32)
    views = add_noise(line_integrals(ratchet, SIX[:count], 128), 35, np.random.default_rng(5))
    fit = ta.infer_angles(views, part=ratchet.reshape(128, 2, 128, 2).mean((1, 3)))
    assert fit.verdict.trouble is ta.Trouble.EQUIVALENT
    assert "10°, 130° and 250°" in fit.reason


def test_drawings_may_be_ink_files_slices_or_several(tmp_path):
    rng = np.random.default_rng(6)
    view = add_noise(ta.project(DRAWING, [40]), 30, rng)
    tifffile.imwrite(tmp_path / "ink.tif", np.pad(255 * (DRAWING == 0), ((3, 40), (9, 1)), "maximum").astype(np.uint8))
    earlier = 0.02 * (DRAWING + rng.normal(0, 0.05, DRAWING.shape))
    for part in (tmp_path / "ink.tif", [earlier, np.rot90(bent(DRAWING, rng))]):
        fit = ta.infer_angles(view, part=part)
        assert fit.reliable
        assert errors(fit, 40) < 1.5


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"part": np.zeros((20, 20))}, "constant"),
        ({"part": np.ones((20, 20, 3))}, "shape"),
        ({"part": []}, "from 1 to"),
        ({"part": DRAWING, "method": "pae"}, "joint method"),
        ({"part": DRAWING, "beam": ta.ConeBeam.in_pixels(500)}, "parallel"),
        ({}, "part="),
    ],
)
def test_bad_input(settings, cause):
    with pytest.raises(ValueError, match=cause):
        ta.infer_angles(ta.project(DRAWING, [40]), **settings)


def test_one_view_makes_no_slice_and_trains_nothing(tmp_path):
    with pytest.raises(ValueError, match="Too few views"):
        ta.reconstruct(ta.project(DRAWING, [40]), [40])
    with pytest.raises(ValueError, match="Too few views"):
        ta.finetune([ta.prepare_scan(ta.project(DRAWING, [40]), [40])], tmp_path / "tuned.safetensors", steps=1)


def test_the_chain_from_a_plan_to_a_hole():
    rng, lying = np.random.default_rng(7), 217
    plan = ta.select_projections(DRAWING, 6, blueprint=True)
    part, hole = (np.pad(image, 20) for image in holed(DRAWING, rng))
    first = ta.infer_angles(seen(part, [lying], 30, rng), part=DRAWING)
    views = seen(part, lying + plan.from_view_at(first.angles[0]), 30, rng)
    missing = ta.deviations(ta.reconstruct(views, plan.angles, binary=True, size=len(part)), DRAWING) < -0.5
    assert missing[hole].mean() > 0.5
    assert ndimage.binary_opening(missing, np.ones((3, 3)))[~ndimage.binary_dilation(hole, iterations=2)].sum() < 20
