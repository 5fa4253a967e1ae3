import dask.array
import numpy as np
import pytest
from scipy import ndimage

import napari_tomoangle as ta
from napari_tomoangle.measures.errors import iou, psnr, rme
from napari_tomoangle.model.circle import frame_change
from napari_tomoangle.simulation import add_noise


@pytest.mark.parametrize(
    ("method", "least"), [("auto", 30), ("sart", 30), ("fbp", 21), ("inr", 24), ("plain-sart", 25)]
)
def test_every_method_gives_the_physical_scale(shape, even, method, least):
    image = ta.reconstruct(0.03 * even.projections, even.angles, method, size=64)
    assert image.dtype == np.float32
    assert np.median(image[ndimage.binary_erosion(shape, iterations=2)]) == pytest.approx(0.03, rel=0.03)
    assert psnr(image, 0.03 * shape) > least


@pytest.mark.parametrize("method", ["sart", "fbp", "plain-sart"])
def test_binary_finds_the_material_value(shape, even, method):
    mask = ta.reconstruct(7.3 * even.projections, even.angles, method, binary=True, size=64)
    assert mask.dtype == bool
    assert iou(mask, shape > 0) > 0.98


def test_binary_from_few_views_beats_plain_sart(shape):
    angles = np.arange(6) * 30.0
    best, plain = (
        rme(ta.reconstruct(0.4 * ta.project(shape, angles), angles, method, True, size=64), shape > 0)
        for method in ("sart", "plain-sart")
    )
    assert best < 0.01
    assert best < plain / 2


def test_sart_regularises_according_to_the_noise(shape):
    scan = ta.simulate(shape, 500, snr=10)
    assert psnr(ta.reconstruct(scan), shape) > psnr(ta.reconstruct(scan, method="fbp"), shape) + 3


@pytest.mark.parametrize(
    ("kind", "size", "views", "snr"), [("grey", 97, 90, 20), ("porous", 128, 400, 35), ("field", 75, 3000, 10)]
)
def test_the_default_is_as_good_as_sart_without_its_sweeps(kind, size, views, snr):
    image, stages = ta.make_shape(kind, 5, size), set()
    scan = ta.simulate(image, views, snr=snr)
    ours = ta.reconstruct(scan, progress=lambda update: stages.add(update.stage))
    assert "SART" not in stages
    assert psnr(ours, image) > psnr(ta.reconstruct(scan, method="sart"), image) - 0.3


@pytest.mark.parametrize("gain", [1e-12, 1e12])
def test_the_default_does_not_diverge_on_views_along_the_grid(shape, monkeypatch, gain):
    monkeypatch.setattr("napari_tomoangle.reconstruction.methods.convolution.ROUNDS", 80)
    angles = np.concatenate([np.arange(0, 720, 4.0), 90 + np.linspace(-3, 3, 20)])
    scan = ta.Scan(gain * ta.project(shape, angles, 80), angles, prepared=True)
    assert psnr(ta.reconstruct(scan, size=64, centre=39.5, align=False) / gain, shape) > 35


@pytest.mark.parametrize(("views", "span", "width"), [(30, 180, 80), (90, 120, 80), (90, 180, 40)])
def test_the_default_is_sart_for_few_views_a_wedge_or_a_wide_object(shape, views, span, width):
    angles = np.arange(views) * span / views
    scan = ta.Scan(ta.project(shape, angles, width), angles, prepared=True)
    ours, sart = (ta.reconstruct(scan, method=name, centre=(width - 1) / 2, align=False) for name in ("auto", "sart"))
    np.testing.assert_array_equal(ours, sart)


def test_fbp_weights_clustered_angles(shape):
    angles = np.concatenate([np.arange(0, 180, 2.0), np.linspace(20, 30, 300)])
    assert psnr(ta.reconstruct(ta.project(shape, angles), angles, "fbp", size=64), shape) > 21


@pytest.mark.parametrize(("width", "centre", "span"), [(120, 41.3, 180), (120, 70.5, 360), (80, 40.0, 180)])
def test_the_axis_is_estimated(shape, width, centre, span):
    angles = np.arange(90) * span / 90
    assert psnr(ta.reconstruct(ta.project(shape, angles, width, centre=centre), angles, size=64), shape) > 28


def test_the_axis_is_estimated_when_the_object_leaves_the_field(shape):
    angles = np.arange(180) * 2.0
    assert psnr(ta.reconstruct(ta.project(shape, angles, 48, centre=12.5), angles, size=64), shape) > 25


def test_blank_views_are_left_out(shape, even):
    views = even.projections.copy()
    views[[3, 40]], views[41], views[60] = 0, np.random.default_rng(0).normal(0, 0.1, 80), 200
    with pytest.warns(ta.GuessWarning, match="4 of 90 views are blank"):
        assert psnr(ta.reconstruct(views, even.angles, size=64), shape) > 28


@pytest.mark.parametrize("method", ["sart", "fbp"])
def test_a_size_smaller_than_the_object_crops_it(shape, even, method):
    assert psnr(ta.reconstruct(even, method=method, size=32), shape[16:48, 16:48]) > 19


def test_an_object_with_negative_parts_keeps_them(shape, even):
    image = shape - 1.5 * ta.make_shape("blob", 1, 64)
    assert psnr(ta.reconstruct(ta.project(image, even.angles), even.angles, size=64, centre=45), image) > 28


def test_many_views_are_pooled_without_loss(shape):
    assert psnr(ta.reconstruct(ta.simulate(shape, 5000, snr=20)), shape) > 27


@pytest.mark.parametrize("method", ["sart", "inr"])
def test_slice_from_a_fit(shape, shuffled, shuffled_fit, method):
    sign, offset = frame_change(shuffled_fit.angles, shuffled.angles)
    assert (
        iou(ta.reconstruct(shuffled.projections, shuffled_fit.turned(offset, sign < 0), method, binary=True), shape > 0)
        > 0.97
    )


def test_turning_a_fit_turns_the_slice(shuffled, shuffled_fit):
    image = ta.reconstruct(shuffled.projections, shuffled_fit)
    assert psnr(ta.reconstruct(shuffled.projections, shuffled_fit.turned(90, mirror=True)), np.rot90(image[::-1])) > 30


def test_without_angles_they_are_inferred(shuffled, shuffled_fit):
    np.testing.assert_array_equal(
        ta.reconstruct(shuffled.projections), ta.reconstruct(shuffled.projections, shuffled_fit)
    )


def test_a_doubtful_slice_is_not_handed_over():
    disc = np.hypot(*(np.indices((48, 48)) - 23.5)) < 15
    views = ta.simulate(disc, 60, snr=25).projections
    with pytest.raises(ta.DoubtfulAngles, match="not reliable") as caught:
        ta.reconstruct(views)
    assert ta.reconstruct(views, caught.value.fit).shape == (48, 48)


@pytest.mark.parametrize("binary", [False, True])
def test_lazy_stack_gives_the_same_volume_lazily(shape, even, binary):
    volume = np.stack([np.roll(shape, row % 3, 1) * (row > 1) for row in range(20)])
    stack = add_noise(ta.project(volume, even.angles, 80), 40, np.random.default_rng(0))
    eager = ta.reconstruct(stack, even.angles, binary=binary, size=64, sweeps=3)
    lazy = ta.reconstruct(dask.array.from_array(stack, (1, -1, -1)), even.angles, binary=binary, size=64, sweeps=3)
    assert isinstance(lazy, dask.array.Array)
    assert lazy.numblocks[0] > 1
    np.testing.assert_array_equal(lazy.compute(), eager)
    assert iou(eager > 0.5, volume > 0.5) > 0.97


@pytest.mark.parametrize("settings", [{}, {"method": "inr"}, {"method": "fbp"}, {"binary": True}])
def test_cancel(even, settings):
    def stop(update):
        raise ta.Cancelled

    with pytest.raises(ta.Cancelled):
        ta.reconstruct(even, progress=stop, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "art"}, "method='art'"),
        ({"size": 0}, "size=0"),
        ({"sweeps": 1.5}, "sweeps=1.5"),
        ({"centre": 500}, "centre=500"),
        ({"centre": np.nan}, "centre=nan"),
        ({"device": "tpu"}, "device='tpu'"),
        ({"angles": np.arange(50) * 2}, "50 angles for 90 views"),
        ({"angles": np.linspace(0, np.pi, 90)}, "radians"),
        ({"angles": np.full(90, np.nan)}, "not a finite number"),
    ],
)
def test_bad_settings_are_named(even, settings, message):
    with pytest.raises(ValueError, match=message):
        ta.reconstruct(even.projections, **{"angles": even.angles} | settings)
