"""Scans on which a fit can look good and be wrong: each must be solved, or else flagged with its cause."""

import numpy as np
import pytest
from skimage.data import shepp_logan_phantom

import napari_tomoangle as ta
from benchmarks import phantoms, solids
from benchmarks.cases import is_right, make_case
from benchmarks.real_cases import line_integrals, machine_part, real_case
from napari_tomoangle.model.circle import in_frame_of
from napari_tomoangle.model.resampling import resized
from napari_tomoangle.simulation import add_noise


def solved(views, angles, snr):
    fit = ta.infer_angles(add_noise(views.astype(np.float32), snr, np.random.default_rng(0)))
    error = ta.angle_error(fit.angles, angles)
    return fit, is_right(error.median, error.percentile_90)


def test_parts_with_equal_sides_are_solved_by_their_flaw_or_flagged():
    outcomes = []
    for number in range(4):
        rng = np.random.default_rng(number)
        angles = rng.uniform(0, 360, 200)
        fit, right = solved(line_integrals(machine_part(number, rng), angles, 112), angles, 40)
        assert right or fit.verdict.trouble is ta.Trouble.SYMMETRIC
        outcomes.append(right)
    assert sum(outcomes) >= 3


@pytest.mark.parametrize(("snr", "solvable"), [(30, False), (42, True)])
def test_a_faint_object_in_a_capillary(snr, solvable):
    rng = np.random.default_rng(0)
    inside = [(0.12 * value, *rest) for value, *rest in phantoms.inclusions(rng, 36, 4, (0.5, 1.5), (0.1, 0.25))]
    angles = rng.uniform(0, 360, 200)
    fit, right = solved(
        phantoms.projections([(1, 0, 0, 50, 50, 0), (-1, 0, 0, 46, 46, 0), *inside], angles, 128), angles, snr
    )
    assert right or not fit.reliable
    assert fit.reliable or not solvable


@pytest.mark.parametrize("span", [180, 360])
def test_an_undeclared_fan_is_named(span):
    angles = np.arange(150) * span / 150
    fit, _ = solved(line_integrals(np.pad(ta.make_shape("porous", 1), 6), angles, 112, source=400), angles, 35)
    assert fit.verdict.trouble is ta.Trouble.FAN


def test_a_short_arc_gets_its_scale_from_clean_data():
    angles = np.delete(np.arange(-60, 61, 2.0), [0, 1, 40])
    fit, right = solved(
        solids.views_of(solids.solid("grain", np.random.default_rng(4), 32), angles, (32, 64)), angles, 45
    )
    assert right
    assert np.mean(np.abs(in_frame_of(fit.angles, angles) - angles) < 2 * fit.uncertainty) > 0.8


def test_a_scale_that_cannot_be_known_is_said_to_be_so():
    rng = np.random.default_rng(1)
    angles = np.sort(rng.uniform(0, 70, 120))  # shuffled, these views may as well be mirrored, which is named first
    views = phantoms.projections(
        [(1, 0, 0, 50, 50, 0), *phantoms.inclusions(rng, 30, 4, (0.8, 1.5), (0.1, 0.2))], angles, 128
    )
    assert solved(views, angles, 30)[0].verdict.trouble is ta.Trouble.SCALE


def test_a_short_arc_through_a_mirror_view_is_flagged():
    angles = np.random.default_rng(2).uniform(0, 100, 45)
    assert not solved(line_integrals(resized(shepp_logan_phantom(), 256), angles, 128), angles, 30)[0].reliable


@pytest.mark.parametrize("seed", range(3))
def test_a_ring_in_few_views_is_not_squeezed(seed):
    """Shepp and Logan's phantom is one ring, whose faint details are all that tells a quarter turn from a half."""
    case = make_case("nearly symmetric", 0, np.random.default_rng(seed), 40)
    assert ta.angle_error(ta.infer_angles(case.views).angles, case.angles).median <= 2


def drawn(kind, number):
    return real_case(kind, number, np.random.default_rng([11, 2, number, sum(kind.encode()), 300, 30]))


def test_views_that_fold_back_at_the_end_of_an_arc_are_placed_anew():
    case = drawn("machine part with a flaw", 1)
    assert ta.angle_error(ta.infer_angles(case.views).angles, case.angles).percentile_90 < 2


def test_an_image_that_settles_the_angles_overrules_the_curve():
    case = drawn("faint object in a capillary", 9)
    fit = ta.infer_angles(case.views)
    assert ta.angle_error(fit.angles, case.angles).median < 0.3
    assert fit.reliable


def test_matching_takes_out_the_warp_that_hardening_leaves():
    rng = np.random.default_rng(5)
    angles = rng.uniform(0, 180, 200)
    views = line_integrals(np.pad(ta.make_shape("porous", 5), 6), angles, 112)
    fit, _ = solved(
        -np.log(0.6 * np.exp(-4 * views / views.max()) + 0.4 * np.exp(-1.3 * views / views.max())), angles, 40
    )
    assert ta.angle_error(fit.angles, angles).median < 0.2


def test_angles_in_order_leap_only_where_the_views_do(shape):
    rng = np.random.default_rng([20_270_104, 50, 5, sum(b"undeclared fan"), 300, 30])
    symmetric = real_case("undeclared fan", 5, rng)
    fit = ta.infer_angles(symmetric.views)
    assert not fit.reliable or ta.angle_error(fit.angles, symmetric.angles).percentile_90 < 10

    both_ways = np.concatenate([np.arange(0, -86, -2.0), np.arange(2, 90, 2.0)])
    fit = ta.infer_angles(add_noise(ta.project(shape, both_ways), 25, rng), ordered=True)
    assert fit.reliable
    assert ta.angle_error(fit.angles, both_ways).percentile_90 < 2
