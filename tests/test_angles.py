import zlib

import numpy as np
import pytest
from scipy import ndimage
from skimage.data import shepp_logan_phantom

import napari_tomoangle as ta
from benchmarks.cases import is_right
from napari_tomoangle.angles.conditioning import condition
from napari_tomoangle.angles.estimate import Estimate, Problem
from napari_tomoangle.angles.joint.moments import around_centroids
from napari_tomoangle.angles.judging import judge
from napari_tomoangle.angles.placing import place_every_view
from napari_tomoangle.angles.stages import find_starts, fit_best, locate_axis
from napari_tomoangle.measures.errors import iou
from napari_tomoangle.model.circle import frame_change, in_frame_of
from napari_tomoangle.model.geometry import Geometry, Poses
from napari_tomoangle.model.resampling import resized, to_width
from napari_tomoangle.projectors import projector
from napari_tomoangle.runtime.progress import silent
from napari_tomoangle.simulation import add_noise, noise_level
from napari_tomoangle.simulation.oracle import oracle_angles
from napari_tomoangle.simulation.shapes import placed

IMAGE = ta.make_shape("field", 202)


@pytest.fixture
def image(request):
    """Each test, and each of its cases, has an object of its own."""
    seed = zlib.crc32(request.node.name.encode())
    return ta.make_shape(("field", "porous", "grey")[seed % 3], seed)


def assert_close(fit, angles):
    error = ta.angle_error(fit.angles, angles)
    assert error.median < 1.5
    assert error.percentile_90 < 6


def scan_of(image, angles, snr=30, width=128, centre=None, seed=0):
    geometry = Geometry(
        Poses(angles, np.zeros(len(angles)) + ((width - 1) / 2 if centre is None else centre)), len(image), width, 0.0
    )
    return add_noise(projector(geometry)(image), snr, np.random.default_rng(seed))


def random_angles(count=300, span=360, seed=1):
    return np.random.default_rng(seed).uniform(0, span, count)


def assert_right(fit, angles, median=1.0):
    error = ta.angle_error(fit.angles[fit.inliers], angles[fit.inliers])
    assert error.median < median
    assert error.percentile_90 < 4 * median
    assert fit.reliable, fit.reason


def test_conventions(shuffled, shuffled_fit):
    fit = shuffled_fit
    assert_right(fit, shuffled.angles)
    assert fit.angles[0] == 0
    assert fit.angles.min() >= 0
    assert fit.angles.max() < 360
    assert fit.inliers.all()
    assert not fit.shifts.any()
    assert fit.centre == pytest.approx(31.5, abs=0.1)
    assert fit.pae_angles is None


def test_the_same_seed_gives_the_same_fit(shuffled, shuffled_fit):
    np.testing.assert_array_equal(ta.infer_angles(shuffled).angles, shuffled_fit.angles)


@pytest.mark.parametrize("change", ["scale", "mirror", "shift", "order"])
def test_invariance(shuffled, shuffled_fit, change):
    rng = np.random.default_rng(list(change.encode()))
    order, pad = rng.permutation(150) if change == "order" else np.arange(150), rng.integers(5, 30)
    views = shuffled.projections[order]
    views = {
        "scale": views * 10 ** rng.uniform(-12, 12),
        "mirror": views[:, ::-1],
        "shift": np.pad(views, ((0, 0), (pad, 0))),
    }.get(change, views)
    fit = ta.infer_angles(views)
    assert ta.angle_error(fit.angles, shuffled_fit.angles[order]).percentile_90 < 0.6
    assert fit.centre == pytest.approx(31.5 + pad * (change == "shift"), abs=0.1)


@pytest.mark.parametrize("snr", [10, 20])
def test_close_to_the_oracle_with_calibrated_uncertainty(image, snr):
    angles = random_angles(1000)
    views = scan_of(image, angles, snr)
    fit = ta.infer_angles(views, centre=63.5)
    oracle = oracle_angles(views, image, noise_level(scan_of(image, angles, None), snr))
    assert ta.angle_error(fit.angles, angles).std < 1.4 * ta.angle_error(oracle, angles).std
    assert 0.88 < np.mean(np.abs(in_frame_of(fit.angles, angles) - angles) < 2 * fit.uncertainty) < 0.995


@pytest.mark.parametrize(("centre", "span"), [(66.0, 180), (185.4, 180), (99.7, 360)])
def test_unknown_axis(image, centre, span):
    angles = random_angles(span=span)
    fit = ta.infer_angles(scan_of(image, angles, width=256, centre=centre))
    assert_right(fit, angles)
    assert fit.centre == pytest.approx(centre, abs=0.25)


def test_shifted_views_are_realigned_in_the_slice(image):
    angles, shifts = random_angles(), np.random.default_rng(2).normal(0, 2, 300)
    views = scan_of(image, angles, width=150, centre=74.5 + shifts)
    fit = ta.infer_angles(views)
    assert_right(fit, angles)
    assert np.std(fit.centre + fit.shifts - 74.5 - shifts) < 0.4
    sign, offset = frame_change(fit.angles, angles)
    assert iou(ta.reconstruct(views, fit.turned(offset, sign < 0), binary=True, size=128), image > 0) > 0.96


@pytest.mark.parametrize("place", ["centred", "small"])
def test_placement(image, place):
    image = placed(image, 0.85, centred=True) if place == "centred" else np.roll(placed(image, 0.25), 25, 0)
    assert_right(ta.infer_angles(scan_of(image, random_angles())), random_angles())


def test_blank_saturated_and_foreign_views_are_marked(image):
    angles = random_angles()
    views = scan_of(image, angles)
    foreign = np.vstack([scan_of(ta.make_shape("blob", seed), angles[:1]) for seed in range(7)])
    views[:4], views[4:8], views[8:15] = 0, views.max(), foreign * views[20].sum() / foreign.sum(1, keepdims=True)
    fit = ta.infer_angles(views)
    np.testing.assert_array_equal(fit.inliers, np.arange(300) >= 15)
    assert fit.angles[15] == 0
    assert np.isfinite(fit.angles).all()
    assert_right(fit, angles)


@pytest.mark.parametrize(
    "angles",
    [random_angles(span=60), np.repeat([10, 65, 130], 100) + np.random.default_rng(0).normal(0, 5, 300)],
    ids=["60°", "clusters"],
)
def test_uneven_angles(image, angles):
    angles = np.random.default_rng(0).permutation(angles)
    assert_close(ta.infer_angles(scan_of(image, angles)), angles)


@pytest.mark.parametrize("width", [16, 40, 4096])
def test_widths(image, width):
    angles, errors = random_angles(200), []
    for part in (IMAGE, image, ta.make_shape("blob", width)):
        views = add_noise(to_width(scan_of(part, angles, None), width), 30, np.random.default_rng(0))
        errors.append(ta.angle_error(ta.infer_angles(views).angles, angles))
        assert is_right(errors[-1].median, errors[-1].percentile_90)
    assert np.median([error.median for error in errors]) < 1.5


@pytest.mark.parametrize("count", [30, 20_000])
def test_view_counts(image, count):
    angles = random_angles(count)
    assert_close(ta.infer_angles(scan_of(image, angles)), angles)


def test_eight_views_are_often_solved_and_otherwise_flagged():
    right = []
    for seed in range(12):
        angles = random_angles(8, seed=seed)
        fit = ta.infer_angles(scan_of(ta.make_shape(("blob", "field")[seed % 2], seed), angles, snr=30))
        error = ta.angle_error(fit.angles, angles)
        right.append(is_right(error.median, error.percentile_90))
        assert right[-1] or not fit.reliable
    assert sum(right) >= 4  # guessing gets none


def test_order_is_detected_and_settles_a_symmetry(image):
    angles = np.cumsum(3 + 1.5 * np.sin(np.arange(300) / 20))  # two and a half turns
    views = scan_of(np.maximum(image, image[::-1]) * np.linspace(0.3, 1, 128), angles)
    fit = ta.infer_angles(views)
    assert any("order of acquisition" in note for note in fit.notes)
    assert_right(fit, angles)


@pytest.mark.parametrize("seed", range(3))
def test_a_nearly_symmetric_phantom_on_a_half_turn(seed):
    phantom, angles = resized(shepp_logan_phantom(), 128), random_angles(span=180, seed=seed)
    assert_right(ta.infer_angles(scan_of(phantom, angles, seed=seed)), angles, median=1.5)


def test_order_helps_noisy_views(image):
    angles = np.cumsum(1 + 0.5 * np.sin(np.arange(400) / 30))
    views = scan_of(image, angles, snr=5)
    with_order, without = (
        ta.angle_error(ta.infer_angles(views, ordered=ordered).angles, angles).std for ordered in (True, False)
    )
    assert with_order < without / 2


def test_a_stack_uses_all_its_rows(image):
    """Each row alone is mirror-symmetric, so neither tells the angles."""
    half = np.maximum(image, image[::-1])
    volume, angles = (
        np.stack([half, ndimage.rotate(placed(half, 0.8), 50, reshape=False, order=1), 0 * half]),
        random_angles(200),
    )
    assert_right(ta.infer_angles(add_noise(ta.project(volume, angles, 128), 30, np.random.default_rng(0))), angles)


def test_a_symmetric_object_still_reconstructs_and_off_the_axis_is_solved():
    image, angles = placed(np.maximum(IMAGE, IMAGE[::-1]), 0.8), random_angles()
    views = scan_of(image, angles)
    fit = ta.infer_angles(views)
    mask = ta.reconstruct(views, fit, binary=True)
    assert not fit.reliable
    assert (
        max(
            iou(ndimage.rotate(mask.astype(float), turn, reshape=False, order=1) > 0.5, image > 0.5)
            for turn in range(0, 360, 2)
        )
        > 0.9
    )
    assert_right(ta.infer_angles(scan_of(np.roll(image, 10, 0), angles[:40])), angles[:40])


def lobed(lobes):
    y, x = np.indices((128, 128)) - 63.5
    return (np.hypot(x, y) < 40 + 14 * np.cos(lobes * np.arctan2(y, x))).astype(np.float32)


@pytest.mark.parametrize(
    ("views", "reason"),
    [
        (lambda: scan_of(lobed(0), random_angles()), "symmetric"),
        (lambda: scan_of(lobed(2), random_angles()), "symmetric"),
        (lambda: scan_of(lobed(3), random_angles()), "symmetric"),
        (lambda: scan_of(np.maximum(IMAGE, IMAGE[::-1]), random_angles()), "symmetric"),
        (lambda: scan_of(IMAGE, random_angles(), width=70), "leaves the field"),
        (lambda: scan_of(IMAGE, random_angles(), snr=-5), "nois"),
        (lambda: np.random.default_rng(0).normal(size=(200, 64)), "nois"),
        (
            lambda: np.vstack([scan_of(ta.make_shape("blob", seed), random_angles(1)) for seed in range(150)]),
            "one rigid object",
        ),
    ],
    ids=["disc", "two-fold", "three-fold", "mirror", "truncated", "noisy", "noise", "many objects"],
)
def test_the_verdict_names_the_trouble(views, reason):
    fit = ta.infer_angles(views())
    assert not fit.reliable
    assert reason in fit.reason
    assert np.isfinite([fit.angles, fit.uncertainty, fit.shifts]).all()


def test_progress_rises_shows_previews_and_cancels(shuffled):
    updates = []
    ta.infer_angles(shuffled, progress=updates.append)
    previews = [update.preview for update in updates if update.preview is not None]
    assert 0 <= updates[0].fraction < updates[-1].fraction <= 1
    assert ta.angle_error(previews[-1], shuffled.angles).median < 1

    def stop(update):
        if update.fraction > 0.3:
            raise ta.Cancelled

    with pytest.raises(ta.Cancelled):
        ta.infer_angles(shuffled, progress=stop)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones(30), "1 dimensions"),
        (np.ones((2, 3, 40, 50)), "4 dimensions"),
        (np.ones((0, 50)), "empty"),
        (np.ones((40, 50)), "constant"),
        (np.full((40, 50), np.nan), "constant"),
        (np.hanning(50) * np.ones((3, 1)), "Too few views"),
        (np.ones((40, 50), complex), "real numbers"),
        (np.random.default_rng(0).random((40, 50, 3)), "colour"),
        ("scan.tif", "read_scan"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        ta.infer_angles(data)


def test_each_stage_can_be_run_and_left_out_alone(shuffled):
    views = condition(shuffled.projections)
    start = Estimate(Problem(views, None, False, [], 0, np.arange(150)), around_centroids(views, None))
    searched = find_starts(start, silent)
    assert start.candidates == ()
    assert_close(searched.candidates[0], shuffled.angles)
    assert_right(judge(place_every_view(locate_axis(fit_best(searched, silent), silent), silent)), shuffled.angles)
