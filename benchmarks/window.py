"""How the docks answer in a real window; `speed.widgets` runs this."""

import time

import napari
import numpy as np
from qtpy.QtCore import QThreadPool
from qtpy.QtWidgets import QApplication

import napari_tomoangle as ta
from napari_tomoangle.widgets.jobs import Runner
from napari_tomoangle.widgets.tags import tagged

from .common import duration, table


def until_idle(widget, act):
    """Seconds until the dock's jobs are done, and the longest turn of the event loop on the way."""
    started = last = time.perf_counter()
    longest = 0.0
    act()
    while True:
        QApplication.processEvents()
        time.sleep(0.001)
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
        if not any(runner.busy for runner in widget.findChildren(Runner)):
            return now - started, longest


if __name__ == "__main__":
    ta.infer_angles(ta.simulate(ta.make_shape("blob"), 50), "pae")  # loads torch
    viewer = napari.Viewer()
    viewer.window.resize(1280, 800)
    simulate, infer, reconstruct = (
        viewer.window.add_plugin_dock_widget("napari-tomoangle", name, tabify=True)[1]
        for name in ("Simulate", "Infer angles", "Reconstruct")
    )
    until_idle(simulate, simulate.run_button.click)
    actions = {
        "napari adding a 128 px layer, for comparison": (
            simulate,
            lambda step: viewer.add_image(np.eye(128), visible=True) and viewer.layers.pop(),
        ),
        "SNR slider": (simulate, lambda step: simulate.snr.setValue(25 + step)),
        "Mask-ratio slider": (simulate, lambda step: simulate.mask_ratio.setValue(15 * step)),
        "Infer angles, to the slice": (infer, lambda step: infer.run_button.click()),
        "Reconstruct": (reconstruct, lambda step: reconstruct.run_button.click()),
    }
    rows = []
    for name, (widget, act) in actions.items():
        rows.append(
            [
                name,
                *map(
                    duration,
                    np.median([until_idle(widget, lambda act=act, step=step: act(step)) for step in range(3)], 0),
                ),
            ]
        )
    print(table(["128 px × 1000 views", "Until done", "Longest stall"], rows))

    one = ta.simulate(ta.make_shape("field", 0, 1024), 720, 180, 30, shuffled=False)
    stack = ta.Scan(np.stack([one.projections] * 200, 1), one.angles, prepared=True)
    reconstruct.source.choose(viewer.add_image(stack.projections, metadata=tagged(stack)))
    started, before = time.perf_counter(), len(viewer.layers)
    reconstruct.run_button.click()
    while len(viewer.layers) == before:
        QApplication.processEvents()
        time.sleep(0.001)
    print(
        f"\nFrom 720 × 200 × 1024, Reconstruct shows its first slice after {duration(time.perf_counter() - started)}."
    )
    until_idle(reconstruct, reconstruct.runner.cancel)
    QThreadPool.globalInstance().waitForDone()
    viewer.close()
