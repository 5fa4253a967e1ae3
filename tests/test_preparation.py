import dask.array
import numpy as np
import pytest
from skimage.data import shepp_logan_phantom

import napari_tomoangle as ta
from napari_tomoangle.model.resampling import resized
from napari_tomoangle.simulation import SHAPES, add_noise
from napari_tomoangle.simulation.icons import icons, render_icon

RADIUS = np.hypot(*(np.indices((96, 96)) - 47.5))
ANGLES = np.arange(120) * 1.5


def assert_untouched(views, angles=None):
    scan = ta.prepare_scan(views, angles)
    assert scan.notes == ()
    np.testing.assert_array_equal(scan.projections, views)


@pytest.mark.parametrize("snr", [None, 30, 10, 0])
@pytest.mark.parametrize("views", [4, 30, 400])
def test_clean_shapes_and_icons_pass_unchanged(views, snr):
    rng = np.random.default_rng(views)
    images = [ta.make_shape(kind, views, 64) for kind in SHAPES] + [
        render_icon(icon, rng) for icon in icons("validation")[::150]
    ]
    for number, image in enumerate(images):
        assert_untouched(ta.simulate(image, views, (360, 60)[number % 2], snr, seed=number).projections)


@pytest.mark.parametrize("snr", [None, 25])
@pytest.mark.parametrize("wall", [1, 2, 8])
@pytest.mark.parametrize(("width", "centre"), [(96, None), (140, 55.2), (84, None), (60, None)])
def test_a_centred_tube_is_not_stripes_nor_counts(wall, width, centre, snr):
    tube = np.clip(wall / 2 + 0.5 - np.abs(RADIUS - 38), 0, 1) + 0.3 * np.pad(ta.make_shape("blob", 0, 48), 24)
    assert_untouched(add_noise(ta.project(tube, ANGLES, width, centre=centre), snr, np.random.default_rng(0)))


@pytest.mark.parametrize("snr", [None, 30])
@pytest.mark.parametrize(
    "image", [RADIUS < 46, ta.make_shape("field", 2, 96), (RADIUS < 46) + ta.make_shape("blob", 2, 96)]
)
def test_a_truncated_object_is_not_background(image, snr):
    assert_untouched(add_noise(ta.project(image, ANGLES, 50), snr, np.random.default_rng(0)))


def test_scikit_image_order(even):
    for angles in (None, even.angles):
        scan = ta.prepare_scan(even.projections.T, angles)
        np.testing.assert_array_equal(scan.projections, even.projections)
        assert "transposed" in scan.notes[0]
    assert ta.prepare_scan(even.projections.T, transpose=False).views == 80


def test_a_square_sinogram_is_told_by_its_sums(even):
    np.testing.assert_array_equal(
        ta.prepare_scan(even.projections[:80].T, even.angles[:80]).projections, even.projections[:80]
    )


@pytest.mark.parametrize("kind", ["transmission", "counts", "drifting counts"])
def test_counts_without_flats(even, kind):
    rng, lines = np.random.default_rng(0), 0.04 * even.projections
    beam = 40_000 * (1 + 0.05 * rng.standard_normal((90, 1)) * (kind == "drifting counts"))
    raw = np.exp(-lines) if kind == "transmission" else rng.poisson(beam * np.exp(-lines)).astype(">u2")
    scan = ta.prepare_scan(raw)
    assert np.abs(scan.projections - lines).mean() < 0.01
    assert "−log" in scan.notes[0]
    np.testing.assert_array_equal(ta.prepare_scan(raw, log=False, background=False).projections, raw.astype(np.float32))


@pytest.mark.parametrize("lazy", [False, True])
def test_flats_darks_and_dead_pixels(even, lazy):
    lines = 0.04 * np.stack([even.projections] * 3, 1)
    flat = np.random.default_rng(0).uniform(800, 1200, (3, 80))
    raw = 100 + flat * np.exp(-lines)
    dead = (5, 6, 7), 1, (40, 41, 42)
    lines[dead] = (lines[dead[0], 1, (39, 40, 41)] + lines[dead[0], 1, (41, 42, 43)]) / 2
    raw[dead] = 0, -3, np.nan
    scan = ta.prepare_scan(
        dask.array.from_array(raw) if lazy else raw, flats=np.stack([flat + 100] * 2), darks=np.full((3, 80), 100)
    )
    assert np.abs(np.asarray(scan.projections) - lines).max() < 1e-4
    assert any(note.startswith("3 pixels") for note in scan.notes)


@pytest.mark.parametrize("level", [5.0, -2.0, 1000.0])
def test_constant_background(even, level):
    noisy = add_noise(even.projections, 30, np.random.default_rng(0))
    assert np.abs(ta.prepare_scan(noisy + level).projections - noisy).max() < 0.15


@pytest.mark.parametrize(
    "added", [np.linspace(-1, 4, 80), np.random.default_rng(0).normal(3, 2, (90, 1))], ids=["sloping", "per view"]
)
def test_uneven_background(even, added):
    noisy = add_noise(even.projections, 40, np.random.default_rng(0))
    assert np.abs(ta.prepare_scan(noisy + added).projections - noisy).mean() < 0.15


def test_zingers_go_and_a_thin_wall_stays(even):
    views = even.projections.copy()
    views[[3, 30, 31], [10, 40, 44]] += 60, 500, -45
    assert np.abs(ta.prepare_scan(views).projections - even.projections).max() < 3
    assert_untouched(ta.project(np.pad(np.ones((1, 40)), ((10, 30), (0, 1))), ANGLES))


def test_stripes(even):
    lone, ripple = np.zeros(80), np.random.default_rng(0).normal(0, 1, 80)
    lone[[25, 50]] = 9, -6
    for offsets, left in ((lone, 0.15), (ripple, 0.75)):
        scan = ta.prepare_scan(even.projections + offsets)
        assert "Stripes" in scan.notes[-1]
        assert np.std(scan.projections - even.projections) < left * offsets.std()


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i8", "f2", ">f8"])
def test_types_are_never_rescaled(even, dtype):
    whole = np.rint(even.projections)
    np.testing.assert_array_equal(ta.prepare_scan(whole.astype(dtype)).projections, whole)


def test_the_input_is_never_changed(even):
    views = even.projections + 3
    views[4, 4] = np.nan
    copy = views.copy()
    with pytest.warns(ta.GuessWarning, match="background"):
        ta.reconstruct(views, even.angles, sweeps=1)
    np.testing.assert_array_equal(views, copy)


@pytest.mark.parametrize("scale", [0.02, 1, 300])
@pytest.mark.parametrize("crop", [12, 22, 32, 42])
def test_the_inside_of_a_skull_is_not_counts(crop, scale):
    assert_untouched(scale * ta.project(resized(shepp_logan_phantom(), 128), ANGLES, 128 - 2 * crop))


def test_counts_under_a_beam_that_fades_towards_the_edges(even):
    beam = 30_000 * np.exp(-0.3 * np.linspace(-1, 1, 80) ** 2)
    counts = np.random.default_rng(0).poisson(beam * np.exp(-0.04 * even.projections))
    assert np.corrcoef(ta.prepare_scan(counts).projections.ravel(), even.projections.ravel())[0, 1] > 0.97


def test_shuffled_views_of_a_cut_off_bar_are_not_transposed():
    bar = np.zeros((128, 128), np.float32)
    bar[40:88, 4:124] = 1
    views = ta.project(bar, np.random.default_rng(0).uniform(0, 360, 200), 40)
    assert not ta.prepare_scan(views).transposed


def test_a_large_stack_is_prepared_in_slabs_to_the_same_values(even, monkeypatch):
    counts = np.random.default_rng(0).poisson(5000 * np.exp(-0.02 * np.stack([even.projections] * 5, 1))).astype("f4")
    counts[7, 2, 30] = np.nan
    given, whole = counts.copy(), ta.prepare_scan(counts, even.angles)
    for module in ("runtime.slabs", "preparation.stack"):
        monkeypatch.setattr(f"napari_tomoangle.{module}.SLAB_BYTES", 60_000)
    np.testing.assert_allclose(ta.prepare_scan(counts, even.angles).projections, whole.projections, atol=1e-6)
    np.testing.assert_array_equal(counts, given)
