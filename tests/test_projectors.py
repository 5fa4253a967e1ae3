import numpy as np
import pytest
import torch
from skimage.transform import radon

import napari_tomoangle as ta
from napari_tomoangle.model.geometry import Cone, Geometry, Poses
from napari_tomoangle.projectors import projector
from napari_tomoangle.projectors.gridding import gridded
from napari_tomoangle.runtime.devices import available_devices

ANGLES = np.array([0, 45, 90, 135, 180, 13.7, 101.2, 222.2, -31, 400.5])
DEVICES = [
    pytest.param(name, marks=pytest.mark.skipif(name not in available_devices(), reason=f"no {name}"))
    for name in ("cpu", "cuda", "mps")
]


BEAMS = {"parallel": (0.0, None), "fan": (1 / 40, None), "cone": (1 / 40, Cone(5, 3, 6.2, 3.5, 1.5))}


def projector_on(device, geometry):
    return projector(geometry, device and torch.device(device))


@pytest.mark.parametrize("beam", BEAMS.values(), ids=BEAMS)
@pytest.mark.parametrize("device", [None, *DEVICES])
@pytest.mark.parametrize(("size", "width", "centre"), [(32, 46, 22.5), (33, 20, 7.3), (5, 64, np.linspace(-3, 70, 10))])
def test_transpose_is_the_adjoint(device, beam, size, width, centre):
    operator, rng = (
        projector_on(device, Geometry(Poses(ANGLES, np.zeros(10) + centre), size, width, 0.0, *beam)),
        np.random.default_rng(0),
    )
    images, sinograms = rng.random((3, size, size)), rng.random((5 if beam[1] else 3, len(ANGLES), width))
    forward, back = (
        operator.fetch(operator(operator.put(images))),
        operator.fetch(operator.transpose(operator.put(sinograms))),
    )
    np.testing.assert_allclose((forward * sinograms).sum(), (images * back).sum(), rtol=1e-5)


@pytest.mark.parametrize("beam", BEAMS.values(), ids=BEAMS)
@pytest.mark.parametrize("device", DEVICES)
def test_torch_kernels_match_the_cpu_kernels(device, beam):
    geometry, rng = Geometry(Poses.steady(ANGLES), 24, 31, 14.2, *beam), np.random.default_rng(1)
    images, sinograms = rng.random((3, 24, 24)), 20 * rng.random((5 if beam[1] else 3, len(ANGLES), 31))

    def everything(operator):
        corrected = operator.put(images)
        operator.correct(corrected, operator.put(sinograms), np.array([3, 0, 6, 5]), np.array([1, 0.5, 1, 0.2]), 0, 1)
        return [
            operator.fetch(result)
            for result in (operator(operator.put(images)), operator.back_project(operator.put(sinograms)), corrected)
        ]

    for ours, theirs in zip(everything(projector(geometry)), everything(projector_on(device, geometry)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_gradient_is_the_transpose():
    operator = projector_on("cpu", Geometry.steady(ANGLES, 12, 17))
    image, weights = torch.zeros(12, 12, requires_grad=True), operator.put(np.random.default_rng(0).random((10, 17)))
    (operator(image) * weights).sum().backward()
    torch.testing.assert_close(image.grad, operator.transpose(weights))


def test_ellipse_matches_its_analytic_projections():
    x0, y0, a, b, centre = 9.0, -14.0, 40.0, 22.0, 80.25
    fine = (np.arange(128 * 8) - (128 * 8 - 1) / 2) / 8
    image = (((fine - x0) / a) ** 2 + ((-fine[:, None] - y0) / b) ** 2 < 1).reshape(128, 8, 128, 8).mean((1, 3))
    cos, sin = np.cos(np.deg2rad(ANGLES))[:, None], np.sin(np.deg2rad(ANGLES))[:, None]
    reach, offset = (a * cos) ** 2 + (b * sin) ** 2, np.arange(150) - centre - x0 * cos - y0 * sin
    exact = 2 * a * b / reach * np.sqrt(np.maximum(reach - offset**2, 0))
    assert np.abs(ta.project(image, ANGLES, 150, centre=centre) - exact).mean() < 0.06


def test_agrees_with_scikit_image():
    image = ta.make_shape("field", 3, 129)  # at an odd size both put the axis on the same column
    assert np.abs(ta.project(image, ANGLES, 129) - radon(image, ANGLES).T).mean() < 0.1


def test_views_along_the_axes_are_plain_sums():
    image = np.random.default_rng(0).random((16, 16))
    views = ta.project(image, [0, 90, 180], 16)
    np.testing.assert_allclose(views, [image.sum(0), image.sum(1)[::-1], image.sum(0)[::-1]], rtol=1e-5)


def test_oblong_image_turns_about_its_middle():
    views = ta.project(np.ones((9, 20)), [30, 210])
    assert views.shape == (2, 22)
    np.testing.assert_allclose(views[0], views[0, ::-1], atol=0.1)
    np.testing.assert_allclose(views.sum(1), 180, rtol=0.01)


def test_threads_give_the_same_as_one_view_at_a_time():
    geometry, image = Geometry.steady(np.arange(120) * 1.5, 200, 200), ta.make_shape("blob", 0, 200)
    whole = projector(geometry)(image)
    parts = [projector(geometry.of_views(slice(view, view + 1))) for view in range(120)]
    np.testing.assert_array_equal(whole, np.vstack([part(image) for part in parts]))
    summed = sum(part.transpose(view[None]) for part, view in zip(parts, whole, strict=True))
    np.testing.assert_allclose(projector(geometry).transpose(whole), summed, rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize("size", [3, 40, 41])
def test_gridding_sums_the_views(size):
    rng, places, frequencies = np.random.default_rng(0), np.arange(size) - (size - 1) / 2, np.fft.rfftfreq(100)
    geometry = Geometry(Poses(rng.uniform(0, 360, 12), rng.normal(size=12)), size, 50, 22.3)
    views, weights, response = rng.normal(size=(12, 50)), rng.random((12, 1)), rng.random(51)
    radians = np.deg2rad(geometry.angles)[:, None, None]
    columns = geometry.centres[:, None, None] + places * np.cos(radians) - places[:, None] * np.sin(radians)
    terms = np.fft.rfft(views * weights, 100) * response * np.r_[1, np.full(49, 2), 1] / 100
    exact = np.einsum("vyxf,vf->yx", np.exp(2j * np.pi * columns[..., None] * frequencies), terms).real
    np.testing.assert_allclose(gridded(geometry, views, weights, response), exact, atol=0.02 * exact.std())
