import time
from threading import Event

import numpy as np
import pytest

import napari_tomoangle as ta
from napari_tomoangle.widgets.infer import InferWidget
from napari_tomoangle.widgets.reconstruct import ReconstructWidget
from napari_tomoangle.widgets.tags import tagged


@pytest.fixture
def endless(monkeypatch):
    """Makes inference run until it is cancelled; gives events for its start and its end."""
    started, ended = Event(), Event()

    def infer(*_, progress, **__):
        started.set()
        try:
            for _ in range(6000):
                progress(ta.Update("Working", 0.5))
                time.sleep(0.01)
        except ta.Cancelled:
            ended.set()
            raise

    monkeypatch.setattr(ta, "infer_angles", infer)
    return started, ended


def test_cancel_removes_the_preview(user, viewer, even):
    viewer.add_image(even.projections, metadata=tagged(even))
    widget = user.open(ReconstructWidget, viewer)
    widget.sweeps.native.setValue(100_000)
    user.click(widget.run_button)
    user.qtbot.waitUntil(lambda: len(viewer.layers) == 2, timeout=60_000)
    user.click(widget.runner.cancel_button)
    user.wait(widget)
    assert (len(viewer.layers), widget.message.text(), widget.run_button.isEnabled()) == (1, "Cancelled.", True)


def test_a_torch_error_is_shown_and_the_dock_works_again(user, viewer, even, errors, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA out of memory")

    monkeypatch.setattr(ta, "infer_angles", fail)
    viewer.add_image(even.projections)
    widget = user.open(InferWidget, viewer)
    user.run(widget)
    assert errors == ["RuntimeError: CUDA out of memory"]
    assert widget.run_button.isEnabled()


def test_renaming_and_deleting_the_layer_in_mid_job(user, viewer, shuffled, errors):
    layer = viewer.add_image(shuffled.projections, name="scan")
    widget = user.open(InferWidget, viewer)
    user.click(widget.run_button)
    layer.name = "renamed"
    assert widget.source.currentText() == "renamed"
    viewer.layers.remove(layer)
    user.wait(widget)
    assert ([layer.name for layer in viewer.layers], errors) == (["scan sorted", "scan slice"], [])


def test_a_stale_answer_is_dropped(user, viewer):
    widget, release, answers = user.open(InferWidget, viewer), Event(), []
    widget.runner.start(lambda _: release.wait(30) and "old", answers.append)
    widget.runner.start(lambda _: "new", answers.append)
    release.set()
    user.wait(widget)
    user.qtbot.wait(50)
    assert answers == ["new"]


@pytest.mark.parametrize("closing", ["dock", "napari"])
def test_closing_in_mid_job_stops_it(user, make_napari_viewer, even, endless, closing):
    viewer = make_napari_viewer()
    viewer.add_image(even.projections)
    widget = InferWidget(viewer)
    dock = viewer.window.add_dock_widget(widget)
    widget.run_button.click()
    user.qtbot.waitUntil(endless[0].is_set, timeout=60_000)
    if closing == "dock":
        dock.destroyOnClose()
        viewer.add_image(np.ones((9, 9)))
    else:
        viewer.close()
    user.qtbot.waitUntil(endless[1].is_set, timeout=20_000)
