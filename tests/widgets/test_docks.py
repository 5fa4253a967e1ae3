import dask.array
import npe2
import numpy as np
import pytest
from napari.layers import Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox

import napari_tomoangle as ta
from napari_tomoangle.measures.errors import iou, psnr
from napari_tomoangle.widgets.infer import InferWidget
from napari_tomoangle.widgets.reconstruct import ReconstructWidget
from napari_tomoangle.widgets.select import SelectWidget
from napari_tomoangle.widgets.simulate import SimulateWidget
from napari_tomoangle.widgets.tags import KEY, tagged
from napari_tomoangle.widgets.train import TrainWidget

DOCKS = [InferWidget, ReconstructWidget, SelectWidget, SimulateWidget, TrainWidget]


@pytest.mark.parametrize("dock", DOCKS)
def test_every_control_has_a_tooltip(user, viewer, dock):
    def explained(control):
        return control is not None and (control.toolTip() or explained(control.parentWidget()))

    widget = user.open(dock, viewer)
    found = [
        control for kind in (QAbstractButton, QAbstractSpinBox, QComboBox) for control in widget.findChildren(kind)
    ]
    assert len(found) > 5
    assert [control for control in found if not explained(control)] == []


def test_infer_gives_the_sorted_sinogram_and_the_slice(user, viewer, shuffled, shuffled_fit, save_to):
    source = viewer.add_image(
        shuffled.projections.copy(), name="scan", scale=(1, 0.5), units=("pixel", "um"), metadata=tagged(shuffled)
    )
    widget = user.open(InferWidget, viewer)
    user.run(widget)
    assert widget.verdict.text().startswith("Reliable")
    assert "median 0." in widget.figures.text()
    np.testing.assert_array_equal(source.data, shuffled.projections)
    np.testing.assert_array_equal(
        viewer.layers["scan sorted"].data, shuffled.projections[np.argsort(shuffled_fit.angles)]
    )
    result = viewer.layers["scan slice"]
    np.testing.assert_allclose(result.data, ta.reconstruct(shuffled, shuffled_fit), atol=1e-5)
    assert (tuple(result.scale), result.units) == ((0.5, 0.5), source.units[1:] * 2)
    across, up = widget.plot.points.getData()
    assert np.median(np.abs(across - up)) < 1

    user.click(widget.save_button)
    np.testing.assert_allclose(ta.read_angles(save_to).angles, shuffled_fit.angles, atol=1e-3)

    view = int(across.argmax())
    spot = widget.plot.mapFromScene(widget.plot.points.mapToScene(across[view], up[view]))
    user.qtbot.mouseClick(widget.plot.viewport(), Qt.MouseButton.LeftButton, pos=spot)
    marked = int(viewer.layers["clicked view"].data[0, 0, 0])
    assert abs(across[marked] - across[view]) < 10
    angles, density = widget.density.getData()
    assert angles[density.argmax()] == pytest.approx(shuffled_fit.angles[marked], abs=1)


def test_infer_with_the_network_alone_from_a_chosen_reference(user, viewer, shuffled):
    viewer.add_image(shuffled.projections)
    widget = user.open(InferWidget, viewer)
    widget.method.native.setCurrentIndex(1)
    widget.reference.native.setValue(9)
    user.run(widget)
    views, angles = widget.plot.points.getData()
    np.testing.assert_array_equal(angles, ta.infer_angles(shuffled, "pae", reference=9).angles[views.astype(int)])


def test_a_bad_verdict_holds_the_slice_back(user, viewer):
    viewer.add_image(np.random.default_rng(0).normal(size=(40, 32)), name="noise")
    widget = user.open(InferWidget, viewer)
    user.run(widget)
    assert widget.verdict.text().startswith("NOT RELIABLE")
    assert len(viewer.layers) == 2
    user.click(widget.slice_button)
    user.wait(widget)
    assert viewer.layers[-1].name == "noise slice (doubtful)"


def test_reconstruct_with_live_controls(user, viewer, shape, even):
    viewer.add_image(shape, name="truth")
    viewer.add_image(even.projections, name="scan")
    widget = user.open(ReconstructWidget, viewer)
    widget.origin.native.setCurrentText("evenly over…")
    widget.binary.native.click()
    widget.method.value = "sart"
    widget.truth.setCurrentText("truth")
    user.run(widget)
    mask = viewer.layers["scan SART"]
    assert isinstance(mask, Labels)
    assert widget.scores["IoU"] == iou(mask.data > 0, shape > 0) > 0.98

    area = mask.data.sum()
    widget.threshold.setValue(0.95)
    assert mask.data.sum() < area
    widget.threshold.setValue(0.5)
    widget.rotation.native.setValue(90)
    widget.mirror.native.click()
    user.wait(widget)
    assert iou(mask.data > 0, np.rot90(shape[::-1]) > 0) > 0.98
    widget.centre.column.native.setValue(43)
    user.wait(widget)
    assert not widget.centre.auto.value
    assert iou(mask.data > 0, np.rot90(shape[::-1]) > 0) < 0.95
    assert len(viewer.layers) == 3


def test_reconstruct_from_the_last_inference_in_the_truths_frame(user, viewer, shape, shuffled):
    viewer.add_labels(shape.astype(np.uint8), name="truth")
    viewer.add_image(shuffled.projections, name="scan", metadata=tagged(shuffled))
    user.run(user.open(InferWidget, viewer))
    widget = user.open(ReconstructWidget, viewer)
    widget.source.setCurrentText("scan")
    widget.origin.native.setCurrentText("the last inference")
    widget.truth.setCurrentText("truth")
    user.run(widget)
    assert widget.scores["PSNR"] > 22


@pytest.mark.parametrize("kind", ["dask", "multiscale", "integer", "stack", "lazy stack"])
def test_kinds_of_layer(user, viewer, tmp_path, shape, even, kind):
    views, stack = np.rint(100 * even.projections), np.stack([np.rint(100 * even.projections)] * 5, 1)
    data = {
        "dask": dask.array.from_array(views),
        "multiscale": [views, views[::2, ::2]],
        "integer": views.astype(np.uint16),
        "stack": stack,
        "lazy stack": dask.array.from_array(stack),
    }
    viewer.add_image(data[kind], multiscale=kind == "multiscale")
    np.savetxt(tmp_path / "angles.txt", even.angles)
    widget = user.open(ReconstructWidget, viewer)
    widget.origin.native.setCurrentText("a file")
    widget.file.line_edit.native.setText(str(tmp_path / "angles.txt"))
    widget.method.native.setCurrentText("FBP")
    user.run(widget)
    result = viewer.layers[-1].data
    assert isinstance(result, dask.array.Array) == (kind == "lazy stack")
    assert psnr(np.asarray(result)[..., 8:-8, 8:-8], 100 * shape) > 21
    assert result.ndim == 2 or 0 <= viewer.dims.point[0] < 5


def test_rgb_is_refused_by_name(user, viewer, errors):
    viewer.add_image(np.zeros((40, 40, 3), np.uint8), name="photo")
    user.run(user.open(InferWidget, viewer))
    assert "'photo' is in colour (RGB)" in errors[0]


@pytest.mark.parametrize("blueprint", [True, False])
def test_select(user, viewer, shape, even, save_to, blueprint):
    if blueprint:
        viewer.add_labels(shape.astype(np.uint8), name="part")
    else:
        viewer.add_image(even.projections, name="part", metadata=tagged(even))
    widget = user.open(SelectWidget, viewer)
    widget.count.native.setValue(4)
    user.run(widget)
    expected = ta.select_projections(shape if blueprint else even, 4, blueprint=blueprint)
    subset = viewer.layers["part 4 views"]
    np.testing.assert_array_equal(subset.metadata[KEY].angles, expected.angles)
    np.testing.assert_allclose(subset.data, ta.project(shape, expected.angles, subset.data.shape[1]), atol=1e-4)
    assert len(viewer.layers["chosen directions"].data) == 4
    assert blueprint or viewer.layers["chosen views"].data[:, 0, 0].tolist() == expected.indices.tolist()
    assert "equiangular" in widget.table.text()
    user.click(widget.save_button)
    np.testing.assert_array_equal(ta.read_angles(save_to), expected.angles)


def test_simulate_and_its_sliders(user, viewer, shape):
    widget, infer = user.open(SimulateWidget, viewer), user.open(InferWidget, viewer)
    viewer.add_labels(5 * shape.astype(np.uint8), name="part")
    widget.views.native.setValue(300)
    user.run(widget)
    layer = viewer.layers["part sinogram"]
    assert infer.source.layer == layer
    clean = ta.project(shape, layer.metadata[KEY].angles, 64)
    for snr in (30, 12, 5):  # only the last may show
        widget.snr.setValue(snr)
    widget.mask_ratio.setValue(50)
    user.wait(widget)
    assert 10 * np.log10(np.mean(clean**2) / np.var(layer.data - clean)) == pytest.approx(5, abs=0.2)
    assert len(widget.visible_dots.getData()[0]) == 32
    np.testing.assert_allclose(
        widget.restored_curve.getData()[1], ta.restore_view(clean[0], layer.data[1], 0.5).restored, atol=1e-3
    )


def test_train_cancel_resume_and_use(user, viewer, shape):
    viewer.add_labels(shape.astype(np.uint8), name="part")
    widget, infer = user.open(TrainWidget, viewer), user.open(InferWidget, viewer)
    widget.layers.item(0).setSelected(True)
    widget.steps.native.setValue(120)
    widget.batch.native.setValue(8)
    user.click(widget.run_button)
    user.qtbot.waitUntil(lambda: "left" in widget.status.text(), timeout=120_000)
    user.click(widget.runner.cancel_button)
    user.wait(widget)
    user.qtbot.waitUntil(lambda: widget.run_button.text() == "Resume", timeout=60_000)
    user.run(widget)
    assert widget.curve.xData[-1] == 120
    for offered in (infer, user.open(InferWidget, viewer)):  # at once, and after a restart
        offered.weights.setCurrentText("my-weights")
        assert offered.weights.path == widget.result.path


@pytest.mark.parametrize("change", ["removed", "another", "new data"])
def test_a_verdict_does_not_outlive_its_scan(user, viewer, shuffled, even, change):
    layer = viewer.add_image(shuffled.projections)
    widget = user.open(InferWidget, viewer)
    user.run(widget)
    assert widget.save_button.isEnabled()
    assert widget.verdict.isVisible()
    if change == "removed":
        viewer.layers.remove(layer)
    elif change == "another":
        viewer.add_image(even.projections)
    else:
        layer.data = even.projections
    assert not widget.verdict.isVisible()
    assert not widget.save_button.isEnabled()
    assert not widget.slice_button.isEnabled()


def test_a_file_name_does_not_swap_the_axes(user, viewer, tmp_path, even):
    np.save(tmp_path / "scan_transposed.npy", even.projections)
    np.savetxt(tmp_path / "scan_transposed_angles.csv", even.angles)
    npe2.PluginManager.instance().discover()
    viewer.open(tmp_path / "scan_transposed.npy", plugin="napari", scale=(3, 0.5))
    user.run(user.open(ReconstructWidget, viewer))
    assert tuple(viewer.layers[-1].scale) == (0.5, 0.5)


@pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")
def test_a_scan_dropped_on_the_train_dock_stays_a_scan(user, viewer, tmp_path, even):
    np.save(tmp_path / "scan.npy", even.projections)
    np.savetxt(tmp_path / "scan.tlt", even.angles)
    widget = user.open(TrainWidget, viewer)
    user.drop(widget, tmp_path / "scan.npy")
    user.wait(widget)
    np.testing.assert_array_equal(viewer.layers["scan"].metadata[KEY].angles, even.angles)


def test_align_shows_the_motion_and_the_slice_before_and_after(user, viewer, shape, save_to):
    rng, log = np.random.default_rng(0), np.arange(90) * 2.0
    slip, shifts = rng.normal(0, 1.5, 90), rng.integers(-2, 3, 90)
    views = np.stack([np.roll(view, shift) for view, shift in zip(ta.project(shape, log + slip), shifts, strict=True)])
    viewer.add_image(views, name="scan", metadata=tagged(ta.prepare_scan(views, log)))
    widget = user.open(InferWidget, viewer)
    user.click(widget.align_button)
    user.wait(widget)
    assert widget.verdict.text().startswith("Reliable")
    assert (widget.motion.angles.getData()[1] - slip).std() < 0.4
    assert (widget.motion.shifts.getData()[1] - shifts).std() < 0.4
    truth = np.pad(shape, (views.shape[1] - len(shape)) // 2).sum()
    before, after = (viewer.layers[f"scan slice {name}"].data for name in ("as logged", "aligned"))
    assert np.mean(np.abs(after - 0.5) < 0.3) < 0.6 * np.mean(np.abs(before - 0.5) < 0.3)
    assert (after > 0.5).sum() == pytest.approx(truth, rel=0.03)
    user.click(widget.save_button)
    assert (ta.read_angles(save_to).angles - log - slip).std() < 0.4

    other = user.open(ReconstructWidget, viewer)
    other.source.setCurrentText("scan")
    user.run(other)
    assert "were aligned" in other.message.text()


def test_one_click_solves_an_undeclared_fan(user, viewer, shape):
    scan = ta.simulate(shape, 72, shuffled=False, beam=ta.ConeBeam.in_pixels(120))
    viewer.add_image(scan.projections, name="scan", metadata=tagged(ta.Scan(scan.projections, -scan.angles)))
    widget = user.open(InferWidget, viewer)
    assert not widget.fan_button.isVisible()
    user.click(widget.align_button)
    user.wait(widget)
    assert "px from the axis" in widget.verdict.text()
    user.click(widget.fan_button)
    user.wait(widget)
    assert widget.verdict.text().startswith("Reliable")
    assert not widget.fan_button.isVisible()
    assert iou(viewer.layers["scan slice aligned"].data > 0.5, shape > 0.5) > 0.97
    viewer.add_image(scan.projections, name="another")
    assert widget.inputs.settings() == {}


def test_a_simulated_fan_keeps_its_beam_for_the_other_docks(user, viewer, shape, errors):
    simulating = user.open(SimulateWidget, viewer)
    viewer.add_image(shape, name="part")
    simulating.views.value = 90
    simulating.beam.kind.native.setCurrentText("fan or cone")
    simulating.beam.lengths[1].value = 200
    assert not simulating.beam.distance.native.isVisible()
    user.run(simulating)
    assert "nearer than the axis" in errors.pop()
    simulating.beam.lengths[0].value = 100
    user.run(simulating)
    assert viewer.layers["part sinogram"].metadata[KEY].beam == ta.ConeBeam(100, 200, 1)
    user.run(user.open(ReconstructWidget, viewer))
    assert iou(viewer.layers["part sinogram reconstruction"].data > 0.5, shape > 0.5) > 0.95


def test_a_large_volume_shows_its_middle_slice_first(user, viewer, shape, even, monkeypatch):
    monkeypatch.setattr("napari_tomoangle.widgets.slices.LARGE", 1000)
    scan, shown = ta.prepare_scan(np.stack([even.projections] * 5, 1), even.angles), []
    viewer.add_image(scan.projections, name="scan", metadata=tagged(scan))
    viewer.layers.events.inserted.connect(lambda event: shown.append(event.value.data))
    user.run(user.open(ReconstructWidget, viewer))
    assert [image.shape for image in shown] == [(1, 80, 80)]
    assert iou(shown[0][0, 8:-8, 8:-8] > 0.5, shape > 0.5) > 0.95
    volume = viewer.layers["scan reconstruction"]
    assert (volume.data.shape, volume.translate[0], viewer.dims.point[0]) == ((5, 80, 80), 0, 2)
