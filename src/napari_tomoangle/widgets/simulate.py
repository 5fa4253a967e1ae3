"""The Simulate dock."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, FloatSpinBox, SpinBox
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel
from superqt import QLabeledSlider

import napari_tomoangle as ta

from ..model.scan import Scan
from ..runtime.progress import Progress
from ..simulation import SHAPES, add_noise
from . import controls
from .dock import Dock, guarded
from .inputs import BeamOptions
from .layers import SIMULATED, Snapshot, add_result, present
from .plots import BLUE, GREEN, INK, ORANGE, Plot, key
from .tags import squarish, tagged

NO_NOISE = 60  # the top of the SNR slider
GENERATED = {f"generated: {kind}": kind for kind in ("field", *(kind for kind in SHAPES if kind != "field"))}


@dataclass(frozen=True, eq=False)
class Simulation:
    image: np.ndarray
    clean: Scan
    seed: int

    def noisy(self, snr: int) -> Scan:
        rng = np.random.default_rng([self.seed, 1])
        return replace(self.clean, projections=add_noise(self.clean.projections, None if snr == NO_NOISE else snr, rng))


def _slider(least: int, most: int, value: int, tooltip: str) -> QLabeledSlider:
    slider = QLabeledSlider(Qt.Orientation.Horizontal)
    slider.setRange(least, most)
    slider.setValue(value)
    slider.setToolTip(tooltip)
    return slider


class SimulateWidget(Dock):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.simulation: Simulation | None = None
        self.layer: Any = None
        self.noising, self.masking = self.quiet_runner(), self.quiet_runner()
        self.source = controls.LayerChoice(
            viewer, controls.is_object, "An image or labels layer, or a generated shape", tuple(GENERATED)
        )
        self.views = SpinBox(label="Views", min=2, max=10**6, value=1000, tooltip="How many projections")
        self.span = FloatSpinBox(
            label="Range (°)", min=1, max=3600, value=360, tooltip="The angles lie between 0 and this"
        )
        self.shuffled = CheckBox(text="random angles", value=True, tooltip="Untick for even steps in order")
        self.seed, self.beam = controls.seed_box(), BeamOptions(stored=False)
        self.snr = _slider(0, NO_NOISE, 20, f"Signal-to-noise ratio; at {NO_NOISE} no noise is added")
        self.mask_ratio = _slider(0, 100, 75, "How much of the target view is hidden from the MPM model")
        self.target = SpinBox(
            label="Target view", max=1, value=1, tooltip="The view to mask and restore; view 0 is the reference"
        )
        self.weights = controls.WeightsChoice("mpm")
        self.run_button = controls.button("Simulate", "Project the object into a new sinogram layer", self.run)
        self.plot = Plot("detector column", "line integral", "Masked projection modelling on one pair of views", 200)
        self.reference_curve, self.true_curve = self.plot.line(INK), self.plot.line(GREEN, 2)
        self.visible_dots, self.restored_curve = self.plot.dots(ORANGE, 5), self.plot.line(BLUE, 2)
        legend = QLabel(
            key((INK, "reference"), (GREEN, "true&nbsp;target"), (ORANGE, "noisy,&nbsp;unmasked"), (BLUE, "restored"))
        )
        legend.setWordWrap(True)
        self.arrange(
            self.form(("Object", self.source), self.views, self.span, self.shuffled, *self.beam.fields, self.seed),
            self.run_button,
            self.runner,
            self.form(("SNR (dB)", self.snr), ("Mask ratio (%)", self.mask_ratio), self.target),
            self.plot,
            legend,
            self.message,
            self.folded("Expert settings", ("MPM weights", self.weights)),
        )
        self.follow_beam(self.beam)
        self.runner.busy_changed.connect(self.run_button.setDisabled)
        self.snr.valueChanged.connect(self._redraw_noise)
        for signal in (self.mask_ratio.valueChanged, self.target.changed, self.weights.activated):
            signal.connect(self._restore)

    @guarded
    def run(self) -> None:
        source = self.source.layer and Snapshot.of(self.source.layer)
        kind, seed, snr = GENERATED.get(self.source.currentText(), ""), self.seed.value, self.snr.value()
        settings: dict[str, Any] = {
            "views": self.views.value,
            "span": self.span.value,
            "shuffled": self.shuffled.value,
            "beam": self.beam.setting(),
            "seed": seed,
        }

        def work(_: Progress) -> tuple[Simulation, Scan]:
            image = ta.make_shape(kind, seed) if source is None else source.image()
            simulation = Simulation(image, ta.simulate(image, **settings), seed)
            return simulation, simulation.noisy(snr)

        def finished(result: tuple[Simulation, Scan]) -> None:
            self.simulation, scan = result
            origin = source or Snapshot.of(
                add_result(self.viewer, self.simulation.image, "image", "generated", name=kind)
            )
            geometry = origin.geometry([-1, -1] if scan.projections.ndim == 2 else [0, 0, -1])
            geometry["scale"] = np.multiply(geometry["scale"], squarish(scan))
            role = (SIMULATED, source and source.identity)
            self.layer = add_result(
                self.viewer,
                scan.projections,
                "image",
                role,
                name=f"{origin.name} sinogram",
                metadata=tagged(scan),
                **geometry,
            )
            self.target.max = scan.views - 1
            self._restore()

        self.start(work, finished)

    def open_files(self, paths: list[Path]) -> None:
        self.open_images(paths)

    def _redraw_noise(self, snr: int) -> None:
        simulation, layer = self.simulation, self.layer

        def show(scan: Scan) -> None:
            if present(self.viewer, layer):
                layer.data = scan.projections
                layer.reset_contrast_limits_range()
                layer.reset_contrast_limits()
                self._restore()

        if simulation is not None:
            self.noising.start(lambda _: simulation.noisy(snr), show)

    def _restore(self, *_: Any) -> None:
        if self.simulation is None or not present(self.viewer, self.layer):
            return
        view, ratio, weights, seed = (
            self.target.value,
            self.mask_ratio.value() / 100,
            self.weights.path,
            self.simulation.seed,
        )
        clean = self.simulation.clean.projections
        row = () if clean.ndim == 2 else (clean.shape[1] // 2,)
        reference, truth, target = clean[0, *row], clean[view, *row], np.array(self.layer.data[view, *row])

        def show(restoration: Any) -> None:
            self.reference_curve.setData(reference)
            self.true_curve.setData(truth)
            self.visible_dots.setData(np.flatnonzero(restoration.visible), target[restoration.visible])
            self.restored_curve.setData(restoration.restored)

        self.masking.start(lambda _: ta.restore_view(reference, target, ratio, weights=weights, seed=seed), show)
