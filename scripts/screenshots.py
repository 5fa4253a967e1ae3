"""Work through every dock in a real window and save the manual's pictures: ``make screenshots``."""

import os
import tempfile
import time
from pathlib import Path

import napari
from PIL import Image
from qtpy.QtWidgets import QApplication

from napari_tomoangle.widgets.jobs import Runner

PLUGIN = "napari-tomoangle"
FOLDER = Path(__file__).resolve().parents[1] / "docs" / "images"


def settle(widget) -> None:
    quiet_until = time.monotonic() + 0.5
    while time.monotonic() < quiet_until or any(runner.busy for runner in widget.findChildren(Runner)):
        QApplication.processEvents()
        time.sleep(0.01)


def picture(
    name: str, title: str, theme: str, sample: str | None, before=None, after=None, button="run_button"
) -> None:
    viewer = napari.Viewer()
    viewer.theme = theme
    viewer.window.resize(1280, 800)
    if sample:
        viewer.open_sample(PLUGIN, sample)
    widget = viewer.window.add_plugin_dock_widget(PLUGIN, title)[1]
    for step in (before, lambda widget: getattr(widget, button).click(), after):
        if step:
            step(widget)
        settle(widget)
    shot = Image.fromarray(viewer.window.screenshot(canvas_only=False, flash=False)).convert("RGB")
    shot.quantize(255, Image.Quantize.FASTOCTREE).save(FOLDER / f"{name}.png", optimize=True)
    viewer.close()


def compare_with_truth(widget) -> None:
    import napari_tomoangle as ta
    from napari_tomoangle.widgets.samples import SAMPLE_SHAPE

    widget.viewer.add_labels(ta.make_shape(*SAMPLE_SHAPE).astype("uint8"), name="truth", translate=(0, -140))
    widget.truth.setCurrentText("truth")
    widget.binary.value = True


def add_a_drifting_stack(widget) -> None:
    import numpy as np

    import napari_tomoangle as ta
    from benchmarks.solids import Unsteady
    from napari_tomoangle.widgets.tags import tagged

    stack = Unsteady.of("cluster", 180, np.random.default_rng(5), shape=(80, 80))
    scan = ta.prepare_scan(stack.views(), stack.log)
    widget.viewer.add_image(scan.projections, name="stack", metadata=tagged(scan))


def add_a_flawed_part(widget) -> None:
    import numpy as np

    import napari_tomoangle as ta
    from benchmarks.parts import holed, seen

    drawing, rng = ta.make_shape("field", 9), np.random.default_rng(0)
    angles = ta.select_projections(drawing, 6, blueprint=True).angles
    widget.part.choose(widget.viewer.add_labels(drawing.astype("uint8"), name="drawing", translate=(-110, 36)))
    views = seen(np.pad(holed(drawing, rng)[0], 20), angles, 30, rng)
    widget.viewer.add_image(views, name="views", scale=(15, 1), translate=(40, 0))


def pick_the_part(widget) -> None:
    widget.layers.item(0).setSelected(True)
    widget.steps.value = 150


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_DATA_HOME"] = scratch  # the weights trained here are not the user's
        picture("reconstruct", "Reconstruct", "light", "shuffled-sinogram", compare_with_truth)
        picture("select", "Select projections", "light", "binary-part", lambda widget: widget.count.native.setValue(4))
        picture("simulate", "Simulate", "dark", None, after=lambda widget: widget.mask_ratio.setValue(50))
        picture("train", "Train", "dark", "binary-part", pick_the_part)
        picture("align", "Infer angles", "dark", None, add_a_drifting_stack, button="align_button")
        picture("part", "Infer angles", "dark", None, add_a_flawed_part)
        picture("infer", "Infer angles", "dark", "shuffled-sinogram", after=lambda widget: widget.show_view(200))
