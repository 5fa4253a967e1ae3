"""Known angles and default settings, on exact projections of objects that break a solver's usual assumptions."""

import warnings

import dask.array
import numpy as np
import pytest

import napari_tomoangle as ta
from benchmarks.phantoms import KINDS, ellipses_of, error, picture, projections, random_scan
from napari_tomoangle.alignment.locating import located
from napari_tomoangle.api.reconstruction import reconstruct_in_detail

HALF, FULL = np.arange(120) * 1.5, np.arange(180) * 2.0
pytestmark = pytest.mark.filterwarnings("ignore::napari_tomoangle.GuessWarning")


def scan_of(kind, seed, angles=HALF, width=96, centre=None, radius=44, noise=0.003):
    rng = np.random.default_rng([seed, 11])
    ellipses = ellipses_of(kind, rng, radius)
    views = projections(ellipses, angles, width, centre)
    return ellipses, views + noise * np.abs(views).max() * rng.standard_normal(views.shape)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["signed", "negative"])
def test_negative_values_are_kept(kind, seed):
    ellipses, views = scan_of(kind, seed)
    assert error(ta.reconstruct(views, HALF), picture(ellipses, 96)) < 0.08


def test_the_inr_keeps_them_too():
    ellipses, views = scan_of("signed", 1)
    assert error(ta.reconstruct(views, HALF, "inr", sweeps=150), picture(ellipses, 96)) < 0.15


@pytest.mark.parametrize("method", ["sart", "fbp"])
@pytest.mark.parametrize(
    ("seed", "centre", "angles"), [(0, 47.5, HALF), (1, 53.2, HALF), (2, 41.0, FULL), (3, 50, FULL)]
)
@pytest.mark.parametrize("kind", ["interior", "long"])
def test_an_object_wider_than_the_detector_has_no_rim(kind, seed, centre, angles, method):
    ellipses, views = scan_of(kind, seed, angles, centre=centre)
    image, truth = ta.reconstruct(views, angles, method), picture(ellipses, 96)
    assert error(image, truth, 40) < 0.15
    assert method == "fbp" or image.max() < 1.25 * truth.max()


@pytest.mark.parametrize("method", ["sart", "fbp"])
@pytest.mark.parametrize("centre", [9.3, 25.0, 84.6])
def test_an_axis_near_the_edge_gives_the_whole_field(centre, method):
    ellipses, views = scan_of("part", 0, FULL, centre=centre, radius=1.15 * max(centre, 95 - centre))
    image = ta.reconstruct(views, FULL, method)
    assert len(image) >= 2 * max(centre, 95 - centre)
    assert error(image, picture(ellipses, len(image)), len(image) / 2) < 0.1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_the_axis_is_found(kind, seed):
    ellipses, angles, width, centre = random_scan(kind, np.random.default_rng([seed, 12]))
    scan = ta.Scan(projections(ellipses, angles, width, centre).astype(np.float32), angles)
    assert located(scan, None).geometry.centre == pytest.approx(centre, abs=0.5 if len(angles) > 30 else 1)


def test_an_axis_that_the_views_cannot_tell_is_said_to_be_assumed():
    with pytest.warns(ta.GuessWarning, match="centre="):
        ta.reconstruct(scan_of("part", 0, np.array([0, 90.0]))[1], [0, 90])


@pytest.mark.parametrize("seed", range(3))
def test_a_stage_gives_neither_the_axis_nor_the_material(seed):
    ellipses, views = scan_of("part", seed, centre=52.3, radius=40, noise=0)
    rng = np.random.default_rng(seed)
    stage = projections([(3, 0, 0, 150, 150, 0)], HALF, 96, 40)
    stack = np.stack([views] * 2 + [stage] * 9, 1) + rng.normal(0, 0.2, (120, 11, 96))
    found = reconstruct_in_detail(ta.prepare_scan(stack, HALF), "fbp", binary=True)
    assert found.centre == pytest.approx(52.3, abs=0.1)
    assert found.level == pytest.approx(1, abs=0.1)
    assert error(found.image[0], picture(ellipses, 96)) < 0.12


@pytest.mark.parametrize("method", ["sart", "fbp"])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_slice_in_a_volume_is_that_slice_alone(lazy, method):
    rows = [
        scale * scan_of(kind, 0, noise=noise)[1]
        for kind, scale, noise in (
            ("part", 100, 0.05),
            ("part", 0.01, 0),
            ("signed", 1, 0.01),
            ("negative", 1, 0),
            ("interior", 30, 0),
            ("part", 0, 0),
        )
    ]
    stack = np.stack(rows, 1).astype(np.float32)
    volume = ta.reconstruct(
        ta.Scan(dask.array.from_array(stack) if lazy else stack, HALF, prepared=True), method=method, centre=47.5
    )
    for row, image in zip(rows[:-1], np.asarray(volume), strict=False):
        alone = ta.reconstruct(ta.Scan(row, HALF, prepared=True), method=method, centre=47.5)
        np.testing.assert_allclose(image, alone, atol=1e-3 * np.abs(alone).max())
    assert not np.asarray(volume[-1]).any()


@pytest.mark.parametrize("background", [0, 0.2])
@pytest.mark.parametrize("dose", [0.1, 1, 10])
def test_emission_counts_are_smoothed_for_their_own_noise(dose, background):
    ellipses, views = scan_of("part", 0, noise=0)
    counts = np.random.default_rng(0).poisson(dose * views + background)
    assert error(ta.reconstruct(counts, HALF) / dose, picture(ellipses, 96)) < 0.12 / dose**0.25


@pytest.mark.parametrize(("scale", "baseline"), [(150, -30_000), (150, 2000), (-50, 9000)])
def test_zero_filled_edges_are_not_data(scale, baseline):
    ellipses, views = scan_of("part", 0)
    rng, lines = np.random.default_rng(0), np.stack([views] * 6, 1)
    stack = baseline + scale * lines if scale > 0 else baseline * np.exp(lines / scale)
    for view, (across, along) in zip(stack, rng.integers([-5, -2], [6, 3], (120, 2)), strict=True):
        view[:, slice(across) if across >= 0 else slice(across, None)] = 0
        view[slice(along) if along >= 0 else slice(along, None)] = 0
    volume = ta.reconstruct(stack.astype(np.int16), HALF) * (1 / scale if scale > 0 else -scale)
    assert max(error(image, picture(ellipses, 96)) for image in volume) < 0.08


@pytest.mark.parametrize("flats", [False, True])
@pytest.mark.parametrize("dead", [[40], [55, 56], [30, 31, 32], [0, 1]])
def test_dead_columns(dead, flats):
    (ellipses, views), rng, gain = scan_of("part", 1, noise=0), np.random.default_rng(0), np.ones(96)
    gain[dead] = 0

    def detected(photons):
        return rng.poisson(photons * gain) + rng.normal(100, 3, photons.shape)

    frames = {"flats": detected(np.full((5, 96), 3e4))} if flats else {}
    scan = ta.prepare_scan(detected(3e4 * np.exp(-0.02 * views)), HALF, darks=detected(np.zeros((5, 96))), **frames)
    assert error(ta.reconstruct(scan) / 0.02, picture(ellipses, 96)) < 0.08


def test_a_hardened_plate_keeps_its_edge_on_views_and_loses_its_hardening():
    plate = [(1, 2, 1, 40, 4, 0.3)]
    views = projections(plate, HALF, 96)
    hardened = views * (1 - 0.35 * views / views.max())
    found = reconstruct_in_detail(ta.prepare_scan(hardened, HALF))
    assert [("hardening" in note) for note in found.notes] == [True]
    as_it_is = ta.reconstruct(hardened, HALF, unharden=False)
    assert error(found.image, picture(plate, 96)) < 0.5 * error(as_it_is, picture(plate, 96))


def test_inference_says_that_it_undid_hardening():
    _, views = scan_of("long", 0, radius=24, noise=0.001)
    assert any("hardening" in note for note in ta.infer_angles(views * (1 - 0.3 * views / views.max())).notes)


def slab_series():
    angles = np.arange(-60, 61, 2.0)
    particles = [(2, x, y, 3, 3, 0) for x, y in ((-20, 3), (4, -5), (25, 1))]
    return angles, 0.02 * (projections(particles, angles, 96) + 24 / np.cos(np.deg2rad(angles + 3))[:, None])


@pytest.mark.parametrize("form", ["u2", "f4", "signed", "transmission"])
def test_a_slab_gives_its_open_beam_by_its_tilts(form):
    angles, lines = slab_series()
    counts = np.random.default_rng(0).poisson(2e4 * np.exp(-lines))
    data = counts - 2**15 if form == "signed" else counts / 3e4 if form == "transmission" else counts.astype(form)
    assert np.abs(ta.prepare_scan(data, angles).projections - lines).mean() < 0.015
    with pytest.raises(ValueError, match="no air is in view"):
        ta.prepare_scan(data)


def test_a_slabs_line_integrals_keep_their_slab():
    angles, lines = slab_series()
    for known in (angles, None):
        assert ta.prepare_scan(lines, known).notes == ()


def test_a_lazy_stack_is_judged_by_all_its_rows():
    rng, lines = np.random.default_rng(0), np.zeros((30, 600, 96))
    lines[:, 341:345] = 0.01 * scan_of("part", 0, HALF[::4], noise=0)[1][:, None]
    counts = rng.poisson(2e4 * np.exp(-lines)).astype("u2")
    lazy = ta.prepare_scan(dask.array.from_array(counts, (1, -1, -1)))
    assert np.abs(np.asarray(lazy.projections) - lines)[:, 341:345].mean() < 0.01
    np.testing.assert_array_equal(lazy.projections, ta.prepare_scan(counts).projections)


def test_guesses_about_a_bare_array_reach_the_caller(even):
    counts = 900 * np.exp(-0.03 * even.projections.T)
    with pytest.warns(ta.GuessWarning, match="transposed.*−log") as caught:
        ta.reconstruct(counts, even.angles, "fbp")
    assert caught[0].filename == __file__
    with pytest.warns(ta.GuessWarning, match="−log"):
        ta.select_projections(counts, 4, method="equiangular")
    with warnings.catch_warnings(action="error"):  # a scan has its notes
        ta.reconstruct(ta.prepare_scan(counts, even.angles), method="fbp")
