"""Stacks that drift about a leaning axis, projected exactly, and logs that are rough or wrong."""

from dataclasses import replace

import dask.array
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import napari_tomoangle as ta
from benchmarks import phantoms
from benchmarks.alignment import errors_of, volume_error
from benchmarks.solids import Unsteady, solid, views_of, volume_of, wander, without_swing
from napari_tomoangle.alignment import splines
from napari_tomoangle.alignment.aligning import Alignment
from napari_tomoangle.alignment.image_prior import add_prior
from napari_tomoangle.alignment.rays import Rays
from napari_tomoangle.alignment.straightening import straightened

SHAPE = (48, 48)


@pytest.fixture(scope="module")
def drifting():
    scan = Unsteady.of("cluster", 180, np.random.default_rng(1), 60, SHAPE)
    scan.log -= 90  # a frame that inference would not choose
    scan.angles -= 90
    scan.shifts = without_swing(scan.shifts, scan.angles)
    views = scan.views()
    return scan, views, ta.align(views, scan.log)


def lean_of(views, log=None):
    alignment = Alignment.of(views, log=log)
    return alignment.whole_tilt(alignment.tilt)


def part_views(angles, kind="part", shifts=0.0, seed=0, width=96, centre=50.0):
    rng = np.random.default_rng(seed)
    ellipses = phantoms.ellipses_of(kind, rng, 44)
    views = np.concatenate(
        [
            phantoms.projections(ellipses, [angle], width, centre + shift)
            for angle, shift in np.broadcast(angles, shifts)
        ]
    )
    return (views + rng.normal(0, 0.003 * views.max(), views.shape)).astype(np.float32), phantoms.picture(
        ellipses, width
    )


def test_align_finds_the_motion_in_the_logs_frame(drifting):
    scan, _, fit = drifting
    angles, shifts, lifts, tilt = errors_of(fit, scan)
    assert angles < 0.3
    assert max(shifts, lifts) < 0.1
    assert tilt < 0.3
    assert np.abs(fit.angles - scan.angles).max() < 1
    assert fit.centre == pytest.approx(23.5, abs=0.1)
    assert fit.reliable


def test_the_aligned_volume_is_nearly_a_steady_scans(drifting):
    scan, views, fit = drifting
    truth = volume_of(scan.parts, SHAPE)
    steady = volume_error(ta.reconstruct(scan.views(steady=True), scan.angles), truth)
    assert volume_error(ta.reconstruct(views, fit), truth) < 1.3 * steady
    assert volume_error(ta.reconstruct(views, scan.log, align=False), truth) > 2 * steady


def test_reconstruct_aligns_by_default_and_says_so(drifting):
    scan, views, fit = drifting
    with pytest.warns(ta.GuessWarning, match="aligned.*shifted by 2.*along the axis.*leans"):
        volume = ta.reconstruct(views, scan.log, "fbp")
    np.testing.assert_allclose(volume, ta.reconstruct(views, fit, "fbp"), atol=1e-4)


def test_a_lazy_volume_is_aligned_alike(drifting):
    _, views, fit = drifting
    lazy = ta.reconstruct(dask.array.from_array(views, (-1, 5, -1)), fit, "fbp")
    assert isinstance(lazy, dask.array.Array)
    np.testing.assert_allclose(lazy.compute(), ta.reconstruct(views, fit, "fbp"), atol=1e-4)


def test_files_keep_lifts_and_tilt(drifting, tmp_path):
    _, views, fit = drifting
    ta.write_fit(tmp_path / "fit.csv", fit)
    ta.write_scan(tmp_path / "scan.npz", ta.prepare_scan(views, fit))
    for stored in (ta.read_angles(tmp_path / "fit.csv"), ta.read_scan(tmp_path / "scan.npz").fit):
        for name in ("angles", "shifts", "lifts", "tilt", "centre"):
            np.testing.assert_allclose(getattr(stored, name), getattr(fit, name), atol=1e-4)
    text = (tmp_path / "fit.csv").read_text(encoding="utf-8")
    for old, new, message in (
        ("format: 2", "format: 3", "newer"),
        ("# tilt: ", "# tilt: about ", "must hold a number"),
    ):
        (tmp_path / "edited.csv").write_text(text.replace(old, new), encoding="utf-8")
        with pytest.raises(ValueError, match=message):
            ta.read_angles(tmp_path / "edited.csv")


def test_a_stacks_fit_is_refused_for_one_of_its_rows(drifting):
    _, views, fit = drifting
    with pytest.raises(ValueError, match="one sinogram cannot undo"):
        ta.reconstruct(views[:, 24], fit)


def test_inference_finds_the_drift_without_a_log(drifting):
    scan, views, _ = drifting
    order = np.random.default_rng(0).permutation(len(views))
    fit = ta.infer_angles(views[order])
    assert ta.angle_error(fit.angles, scan.angles[order]).median < 0.4
    assert (fit.lifts - scan.lifts[order]).std() < 0.1
    assert fit.tilt == pytest.approx(scan.tilt, abs=0.3)
    assert fit.reliable


@pytest.mark.parametrize("tilt", [-20, 87])
def test_any_lean_up_to_a_horizontal_axis(tilt):
    parts, angles = solid("cluster", np.random.default_rng(2), 24), np.arange(48) * 3.75
    views = views_of(parts, angles, SHAPE, tilt=tilt)
    fit = ta.align(views, angles)
    assert fit.tilt == pytest.approx(tilt, abs=0.3)
    truth = volume_of(parts, SHAPE)[:: 1 if abs(tilt) < 45 else -1]  # a horizontal axis's slices run left to right
    assert volume_error(ta.reconstruct(views, fit), truth) < 0.25


def test_a_slab_is_aligned():
    scan = Unsteady.of("slab", 120, np.random.default_rng(3), 41, (32, 48), drift=1.5, tilt=0, slip=0)
    angles, shifts, lifts, _ = errors_of(ta.align(scan.views(), scan.log), scan)
    assert angles < 0.4
    assert max(shifts, lifts) < 0.25


@pytest.mark.parametrize("kind", ["part", "tube", "signed", "interior", "touching tube", "long"])
def test_steady_scans_come_out_unchanged(kind):
    angles = np.arange(120) * 3.0
    scan = ta.prepare_scan(part_views(angles, kind)[0], angles)
    np.testing.assert_array_equal(ta.reconstruct(scan, method="fbp"), ta.reconstruct(scan, method="fbp", align=False))


@pytest.mark.parametrize("kind", ["part", "long"])
def test_a_sinograms_wobble_is_undone(kind):
    angles = np.arange(120) * 3.0
    views, truth = part_views(angles, kind, without_swing(wander(np.random.default_rng(0), 120, 2, 0.5), angles))
    with pytest.warns(ta.GuessWarning, match="shifted by"):
        assert phantoms.error(ta.reconstruct(views, angles), truth, 40) < 0.1


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda angles: angles / 2, "spans 178°, but the views span about 357°"),
        (lambda angles: angles * 2, "spans 714°, but the views span about 357°"),
        (np.deg2rad, "radians"),
        (np.random.default_rng(0).permutation, "order"),
    ],
)
def test_a_log_that_the_views_contradict_is_refused_with_its_cause(mistake, cause):
    angles = np.arange(120) * 3.0
    scan = ta.prepare_scan(part_views(angles)[0], mistake(angles), angle_unit="degrees")
    with pytest.raises(ta.DoubtfulAngles, match=cause) as refusal:
        ta.reconstruct(scan)
    assert ta.angle_error(refusal.value.fit.angles, angles).median < 1
    assert ta.reconstruct(scan, method="fbp", centre=50, align=False).shape == (96, 96)


def test_views_in_another_order_than_their_log_are_refused():
    angles = np.arange(90) * 2.0
    with pytest.raises(ta.DoubtfulAngles, match="another order"):
        ta.reconstruct(np.random.default_rng(0).permutation(part_views(angles)[0]), angles)


def test_a_good_log_is_kept_and_blank_views_are_left_out():
    angles = np.arange(90) * 2.0
    views = part_views(angles)[0]
    views[[5, 40]] = 0
    fit = ta.align(views, angles)
    np.testing.assert_allclose(fit.angles, angles, atol=0.3)
    assert np.flatnonzero(~fit.inliers).tolist() == [5, 40]


@pytest.mark.parametrize(("count", "given", "message"), [(30, False, "rough angles"), (8, True, "at least 12")])
def test_what_cannot_be_aligned(count, given, message):
    angles = np.arange(count) * 180 / count
    with pytest.raises(ValueError, match=message):
        ta.align(part_views(angles)[0], angles if given else None)


@pytest.mark.parametrize("fan", [0, 0.01])
def test_the_rays_transpose_and_slopes(fan):
    rng, rays = np.random.default_rng(0), Rays(24, 14)
    images, offsets = rng.random((1, 24, 24), np.float32), np.tile(np.arange(-10, 10, dtype=np.float32), (9, 1))
    angles, weights = np.append(rng.uniform(0, 360, 7), [0.3, 359.7]), rng.normal(size=(9, 20)).astype(np.float32)
    dense, places = rays.dense(images), rays.places(angles, offsets, fan)
    values, by_angle, _ = rays.read(dense[0], places)
    back = np.zeros_like(dense)
    splines.spread(weights, *places, back[0])
    assert np.vdot(values, weights) == pytest.approx(np.vdot(images, rays.transpose(back)), rel=1e-3)
    after, before = (rays.read(dense[0], rays.places(angles + step, offsets, fan))[0] for step in (0.1, -0.1))
    np.testing.assert_allclose((after - before) / 0.2, by_angle, atol=2e-3)


def test_the_priors_gradient():
    images, change = np.random.default_rng(0).normal(size=(2, 2, 12, 12)).astype(np.float32)
    gradient = np.zeros_like(images)
    add_prior(images, 0.5, 0.3, 2.0, gradient)
    after, before = (add_prior(images + step * change, 0.5, 0.3, 2.0, 0 * images) for step in (0.01, -0.01))
    assert (after - before) / 0.02 == pytest.approx(np.vdot(gradient, change), rel=0.01)


def test_whole_lifts_only_move_rows():
    stack = np.random.default_rng(0).random((2, 9, 8), np.float32)
    moved = straightened(stack, np.array([2.0, 0.0]), 0.0)
    np.testing.assert_array_equal(moved[0, :7], stack[0, 2:])
    np.testing.assert_array_equal(moved[1], stack[1])


def test_flicker_and_the_zero_filled_rows_of_an_earlier_alignment_are_no_lean():
    rng, angles = np.random.default_rng(0), np.linspace(-76, 76, 39)
    layers = [(2.0, np.array([0.5, 0, height]), np.diag([1 / 8, 1 / 8, 1 / 2])) for height in (-4, 2, 8)]
    views = views_of([(1, np.array([0, 0, -60.0]), np.diag([1 / 10, 1 / 9, 1 / 80])), *layers], angles, (64, 64))
    for view, rows in zip(views, rng.integers(0, 3, len(views)), strict=True):
        view[:rows] = 0
        view *= rng.normal(1, 0.03)
    assert abs(lean_of(views)) < 2


@pytest.mark.parametrize("tilt", [2, 11, -82])
def test_a_slabs_lean_is_found_by_the_way_its_details_move(tilt):
    slab = replace(Unsteady.of("slab", 120, np.random.default_rng(2), 41, SHAPE), tilt=tilt)
    assert lean_of(slab.views(), slab.log) == pytest.approx(tilt, abs=1)


def test_a_slabs_layers_are_not_taken_for_the_axis():
    slab = replace(Unsteady.of("slab", 120, np.random.default_rng(3), 41, SHAPE), tilt=0.0)
    layers = [(2.0, np.array([0, 0, z]), np.diag([1 / 300, 1 / 8, 1 / 2])) for z in (-13, -4, 9)]
    turn = Rotation.from_euler("y", 25, degrees=True).as_matrix()
    slab = replace(slab, parts=slab.parts + [(value, turn @ place, matrix @ turn.T) for value, place, matrix in layers])
    assert abs(lean_of(slab.views(), slab.log)) < 3


def test_a_plain_rod_is_given_no_lifts():
    angles = np.arange(60) * 3.0
    views = np.repeat(part_views(angles)[0][:, None], 24, 1)
    views = views + np.random.default_rng(0).normal(0, 0.03 * views.max(), views.shape)
    assert not ta.align(views, angles).lifts.any()


def test_a_right_log_of_few_views_over_a_short_arc_is_not_stretched():
    scan = Unsteady.of("grain", 120, np.random.default_rng([7, 120, 41, sum(b"grain")]), 41, slip=1e-6)
    assert errors_of(ta.align(scan.views(), scan.log), scan)[0] < 0.2


@pytest.fixture(scope="module")
def grain():
    """Its rows' sums change with the lifts as they would with strong hardening."""
    return Unsteady.of("grain", 140, np.random.default_rng([7, 36, sum(b"grain"), 140, 0]))


def test_a_nearly_round_grain_gives_its_lean_and_its_angles_over_a_short_arc(grain):
    angles, *_, tilt = errors_of(ta.align(grain.views(), grain.log), grain)
    assert angles < 0.4
    assert tilt < 0.3


def test_the_smoothest_slip_is_lessened_and_a_right_log_is_kept(grain):
    views, slip = grain.views(steady=True), 2 * np.cos(np.deg2rad(2.5 * grain.angles))
    assert (ta.align(views, grain.angles + slip).angles - grain.angles).std() < 0.6 * slip.std()
    np.testing.assert_array_equal(ta.align(views, grain.angles).angles, grain.angles)


def test_straightening_puts_a_smooth_edge_in_its_exact_place():
    rows = np.arange(16.0)
    moved = straightened(np.tile(rows[:, None] ** 2, (1, 1, 8)), np.array([0.25]), 0.0)
    np.testing.assert_allclose(moved[0, 3:-3, 0], (rows[3:-3] + 0.25) ** 2, atol=1e-3)
