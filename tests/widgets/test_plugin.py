import subprocess
import sys
from importlib.resources import files

import mrcfile
import npe2
import numpy as np
import pytest
import tifffile

import napari_tomoangle as ta
from napari_tomoangle.measures.errors import psnr
from napari_tomoangle.widgets.reconstruct import ReconstructWidget
from napari_tomoangle.widgets.tags import KEY, tagged

PLUGIN = "napari-tomoangle"


@pytest.fixture(autouse=True)
def installed_plugins():
    npe2.PluginManager.instance().discover()


def test_npe2_validate():
    command = [
        sys.executable,
        "-c",
        "from npe2.cli import main; main()",
        "validate",
        "--imports",
        str(files("napari_tomoangle") / "napari.yaml"),
    ]
    assert "valid!" in subprocess.check_output(command, text=True)


@pytest.mark.parametrize(
    ("name", "ours"),
    [("a.tif", False), ("a.npy", False), ("a.npz", False), ("a.h5", False), ("a.mrc", True), ("a.nxs", True)],
)
def test_only_free_endings_are_claimed(user, name, ours):
    readers = {reader.plugin_name for reader in npe2.PluginManager.instance().iter_compatible_readers([name])}
    assert readers == {PLUGIN} if ours else PLUGIN not in readers


def test_reader_and_writer(user, viewer, tmp_path, even):
    mrcfile.write(tmp_path / "tilt.mrc", np.stack([even.projections] * 2, 1))
    np.savetxt(tmp_path / "tilt.tlt", even.angles)
    (layer,) = viewer.open(tmp_path / "tilt.mrc", plugin=PLUGIN)
    layer.save(str(tmp_path / "saved.npz"), plugin=PLUGIN)
    saved = ta.read_scan(tmp_path / "saved.npz")
    np.testing.assert_array_equal(saved.angles, even.angles)
    np.testing.assert_array_equal(saved.projections[:, 1], even.projections)


@pytest.mark.parametrize("key", ["shuffled-sinogram", "rolling-sample"])
def test_sample_scans_can_be_solved(user, viewer, key):
    (layer,) = viewer.open_sample(PLUGIN, key)
    fit = ta.infer_angles(layer.data)
    assert fit.reliable
    assert ta.angle_error(fit.angles, layer.metadata[KEY].angles).percentile_90 < 2


def test_the_cone_sample_carries_its_beam(user, viewer):
    (layer,) = viewer.open_sample(PLUGIN, "cone-beam-scan")
    volume = ta.reconstruct(layer.metadata[KEY].scan(layer.data), method="fbp", align=False)
    assert np.median(volume[volume > 0.5]) == pytest.approx(1, abs=0.15)


@pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")  # PySide6 deprecates the constructor that both bindings have
@pytest.mark.parametrize(("target", "name"), [("viewer", "scan.tif"), ("viewer", "scan.npy"), ("dock", "scan.tif")])
def test_a_dropped_file_is_picked_up_with_its_angles(user, make_napari_viewer, tmp_path, shape, even, target, name):
    counts = 5000 * np.exp(-0.02 * even.projections.T)
    (tifffile.imwrite if name.endswith("tif") else np.save)(tmp_path / name, counts)
    np.savetxt(tmp_path / "scan_angles.csv", even.angles)
    viewer = make_napari_viewer()
    viewer.add_image(even.projections, name="earlier", metadata=tagged(even))
    widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Reconstruct")[1]
    assert isinstance(widget, ReconstructWidget)
    user.drop(widget if target == "dock" else viewer.window._qt_viewer, tmp_path / name)
    user.qtbot.waitUntil(lambda: widget.source.currentText() == "scan", timeout=60_000)
    widget.run_button.click()
    user.wait(widget)
    assert psnr(viewer.layers["scan reconstruction"].data[8:-8, 8:-8], 0.02 * shape) > 28
    assert "scan_angles.csv" in widget.message.text()


def test_naparis_default_writer_keeps_the_angles(user, viewer, tmp_path, even):
    viewer.add_image(even.projections, metadata=tagged(even))
    default = next(npe2.PluginManager.instance().iter_compatible_writers(["image"]))
    viewer.layers.save(str(tmp_path / "scan.npz"), _writer=default)
    np.testing.assert_array_equal(ta.read_scan(tmp_path / "scan.npz").angles, even.angles)
    viewer.layers.save(str(tmp_path / "scan.tif"), _writer=default)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "scan.tif"), even.projections)
