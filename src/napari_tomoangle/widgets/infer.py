"""The Infer angles dock."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from magicgui.widgets import SpinBox
from napari.components import ViewerModel
from qtpy.QtWidgets import QLabel

import napari_tomoangle as ta

from ..io.atomic import check_output, check_table_output
from ..model.fit import AngleFit
from ..model.scan import Scan
from ..runtime.progress import Progress, Update
from . import controls
from .aligned import Aligned
from .dock import Dock, guarded
from .layers import Snapshot, add_result, mark_views
from .plots import BLUE, GREEN, INK, RED, UNCERTAINTY_COLOURS, UNCERTAINTY_STEPS, AnglePlot, MotionPlots, Plot, key
from .slices import Slice, SliceLayer
from .tags import tagged

INFERENCE = "tomoangle_inference"  # in the sorted layer's metadata: the source's identity, and its fit


@dataclass(frozen=True, eq=False)
class Inference:
    """``scan`` carries the fit. ``ordered`` is the same by ascending angle, without the outliers.

    device: the network's, if it ran. part: the drawing whose frame the angles are in.
    """

    source: Snapshot
    scan: Scan
    fit: AngleFit
    truth: np.ndarray | None
    ordered: Scan
    order: np.ndarray
    device: str | None
    part: np.ndarray | None


class InferWidget(Dock):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.result: Inference | Aligned | None = None
        self._slice: SliceLayer | None = None
        self._truth: np.ndarray | None = None
        self._watched: Any = None  # the layer that the result, or the running job, belongs to
        self.source = controls.LayerChoice(
            viewer, controls.is_sinogram, "A sinogram (view, column) or a stack (view, row, column)"
        )
        tip = "A drawing of the object gives absolute angles, from one view up"
        self.part = controls.LayerChoice(viewer, controls.is_object, tip, ("unknown",), follows=False)
        methods = {"joint refinement": "joint", "network (PAE) alone": "pae"}
        self.method = controls.choice(
            "Method", methods, "Joint refinement fits all views together, and is far more accurate"
        )
        self.reference = SpinBox(
            label="Reference view",
            min=-1,
            max=10**7,
            value=-1,
            tooltip="Compare all views with this one, as in the paper",
        )
        self.reference.native.setSpecialValueText("several")
        self.centre = controls.CentreBox()
        self.ordered = controls.detected("In order", "Whether the views are in the order of acquisition")
        self.weights, self.device, self.seed = (
            controls.WeightsChoice("pae"),
            controls.device_choice(),
            controls.seed_box(),
        )
        self.run_button = controls.button(
            "Infer angles", "Find the angles and, if they can be trusted, the slice", self.run
        )
        self.align_button = controls.button(
            "Align",
            "Start from the layer's own angles, and find their errors, the drift and the axis's lean",
            self.align,
        )
        self.slice_button = controls.button(
            "Reconstruct", "Make the slice from these angles, as a new layer", self.reconstruct, False
        )
        self.save_button = controls.button(
            "Save angles…", "Write the angles, the axis and the verdict to a CSV file", self.save, False
        )
        self.fan_button = controls.button(
            "Use this source", "Set the beam under Input to the distance that fits best, and run again", self.use_source
        )
        self.verdict = controls.Text("Whether the angles can be trusted")
        self.figures = controls.Text(
            "The angles are fixed only up to one rotation and one mirror, which errors do not count"
        )
        self.plot, self.legend = AnglePlot(), QLabel()
        self.motion = MotionPlots()
        self.legend.setWordWrap(True)
        self.distribution = Plot("angle (°)", "probability", "How probable each angle is for the clicked view", 110)
        self.density = self.distribution.line(BLUE, 2)
        self.arrange(
            self.form(("Sinogram", self.source), ("Part", self.part), self.method, self.reference),
            [self.run_button, self.align_button],
            self.runner,
            self.verdict,
            self.fan_button,
            self.plot,
            self.legend,
            self.distribution,
            self.motion,
            self.figures,
            self.message,
            [self.slice_button, self.save_button],
            self.folded(
                "Expert settings", self.centre, self.ordered, ("Weights", self.weights), self.device, self.seed
            ),
            self.input_section(),
        )
        self.distribution.hide()
        self.source.currentIndexChanged.connect(self._forget_other_scans)
        self.method.changed.connect(self._update_controls)
        self.runner.busy_changed.connect(self._update_controls)
        self.runner.stopped.connect(self._drop_preview)
        self.plot.view_clicked.connect(self.show_view)
        self._update_controls()

    @guarded
    def run(self) -> None:
        source, options = Snapshot.of(self.source.layer), self.inputs.settings()
        drawing = None if self.part.layer is None else Snapshot.of(self.part.layer)
        reference = self.reference.value if self.method.value == "pae" and self.reference.value >= 0 else None
        arguments = (self.method.value, self.centre.setting, controls.decided(self.ordered))
        settings = {
            "reference": reference,
            "weights": self.weights.path,
            "device": self.device.value,
            "seed": self.seed.value,
        }

        def work(progress: Progress) -> Inference:
            from ..runtime.devices import choose_device

            scan = _scan_even_if_its_angles_are_broken(source, options)
            truth = source.true_angles(scan)
            progress(Update("Starting", 0, {"truth": truth}))
            part = None if drawing is None else drawing.image()
            fit = ta.infer_angles(scan, *arguments, part=part, progress=progress, **settings)
            scan, order = scan.with_fit(fit).noting(*fit.notes[len(scan.history) :]), np.argsort(fit.angles)
            order = order[fit.inliers[order]]
            device = None if fit.pae_angles is None else choose_device(settings["device"]).type
            return Inference(source, scan, fit, truth, scan.of_views(order), order, device, part)

        self._watch()
        self.start(work, self._finished, self._preview)

    @guarded
    def align(self) -> None:
        source, options, centre = Snapshot.of(self.source.layer), self.inputs.settings(), self.centre.setting

        self._watch()
        self.start(lambda progress: Aligned.of(source, options, centre, progress), self._aligned)

    def use_source(self) -> None:
        assert self.result is not None
        self.inputs.beam.show_distance(round(self.result.fit.verdict.source or 0))
        (self.align if isinstance(self.result, Aligned) else self.run)()

    def _watch(self) -> None:
        self._forget()
        self._watched = self.source.layer
        self._watched.events.data.connect(self._forget)

    def _forget_other_scans(self, *_: Any) -> None:
        if self._watched is not None and self.source.layer != self._watched:
            self.inputs.beam.withdraw()
            self._forget()

    def _forget(self, *_: Any) -> None:
        """The verdict, the plot and the buttons speak of the chosen layer's data as it is now, or of nothing."""
        if self._watched is not None:
            self._watched.events.data.disconnect(self._forget)
        self.result = self._watched = None
        for text in (self.verdict, self.figures):
            text.say("")
        self.distribution.hide()
        self.motion.hide()
        self.plot.show()
        self.legend.clear()
        self.message.say("")
        self.plot.reset(False)
        self._update_controls()

    @guarded
    def reconstruct(self) -> None:
        assert self.result is not None
        scan, source = self.result.scan, self.result.source
        kind = "slice" if scan.projections.ndim == 2 else "volume"
        kind = f"{kind} aligned" if isinstance(self.result, Aligned) else kind
        name = f"{source.name} {kind}{'' if self.result.fit.reliable else ' (doubtful)'}"
        self._slice = SliceLayer(self.viewer, source, scan, name)
        part = self.result.part if isinstance(self.result, Inference) else None
        self.runner.start(
            lambda progress: Slice.of(scan, progress, part, trusted=True), self._show_slice, self._slice.preview
        )

    @guarded
    def save(self) -> None:
        from ..io.scans import inputs_of

        result = self.result
        suffix = "aligned" if isinstance(result, Aligned) else "inferred"
        if result is not None and (path := controls.save_as(self, f"{result.source.name}_{suffix}.csv")):
            ta.write_fit(check_table_output(check_output(path, *inputs_of(result.source.path))), result.fit)

    def show_view(self, view: int) -> None:
        if self.result is None:
            return
        fit = self.result.fit
        offsets, density = fit.spread().density(view)
        self.density.setData(fit.angles[view] + offsets, density)
        self.distribution.name_axes(f"angle of view {view} (°)", "per degree")
        self.distribution.show()
        mark_views(self.viewer, "clicked view", np.array([view]), self.result.source, self.result.scan)

    def _preview(self, previews: list[Any]) -> None:
        for preview in previews:
            if isinstance(preview, dict):
                self._truth = preview["truth"]
                self.plot.reset(self._truth is not None)
            elif not len(self.plot.first.data):
                self.plot.show_angles(self.plot.first, preview, self._truth)
        if not isinstance(previews[-1], dict):
            self.plot.show_angles(self.plot.points, previews[-1], self._truth)

    def _finished(self, result: Inference) -> None:
        self.result, fit, truth = result, result.fit, result.truth
        self.motion.show_fit(fit, None)
        self.plot.reset(truth is not None)
        if fit.pae_angles is not None:
            self.plot.show_angles(self.plot.first, fit.pae_angles, truth)
        self.plot.show_angles(self.plot.points, np.where(fit.inliers, fit.angles, np.nan), truth, fit.uncertainty)
        names = [*(f"&lt;{step:g}°" for step in UNCERTAINTY_STEPS), "more"]
        first = key((INK, "network&nbsp;alone")) * (fit.pae_angles is not None)
        self.legend.setText(f"Uncertainty {key(*zip(UNCERTAINTY_COLOURS, names, strict=True))} &nbsp;{first}")
        error = ""
        if truth is not None and fit.inliers.sum() > 2:  # fewer always fit by a turn and a mirror
            error = f"Error: {ta.angle_error(fit.angles[fit.inliers], truth[fit.inliers])}.\n"
        network = f" Network: {self.weights.currentText()}, on {result.device}." * (fit.pae_angles is not None)
        free = "The rotation is" if result.scan.beam else "Rotation and mirror are"
        frame = f"{free} arbitrary." if result.part is None else f"In the drawing's frame: {fit.listing()}"
        self.figures.say(f"{error}Axis at column {fit.centre:.2f}.{network}\n{frame}")
        if result.scan.views > 1:
            self._show_sorted(result)
        self._conclude(result.source, fit)

    def _show_sorted(self, result: Inference) -> None:
        source, fit, truth = result.source, result.fit, result.truth
        metadata = tagged(result.ordered, None if truth is None else truth[result.order]) | {
            INFERENCE: (source.identity, fit)
        }
        geometry = source.geometry(source.axes(result.scan))
        add_result(
            self.viewer,
            result.ordered.projections,
            "image",
            ("sorted", source.identity),
            name=f"{source.name} sorted",
            metadata=metadata,
            **geometry,
        )

    def _aligned(self, result: Aligned) -> None:
        self.result, fit, source = result, result.fit, result.source
        self.plot.hide()
        self.motion.show_fit(fit, result.log)
        self.figures.say(f"Axis at column {fit.centre:.2f}, leaning by {fit.tilt:z.2f}°.")
        result.show_as_logged(self.viewer, {INFERENCE: (source.identity, fit)})
        self._conclude(source, fit)

    def _conclude(self, source: Snapshot, fit: AngleFit) -> None:
        self.verdict.say(str(fit.verdict), GREEN if fit.reliable else RED)
        self.message.say(" ".join(fit.notes))
        self.centre.show_estimate(fit.centre)
        self._update_controls()
        if fit.reliable and len(fit.angles) > 1:
            self.reconstruct()
        if self._watched is None:  # the scan went while the job ran: its layers stay, but the dock has moved on
            self._forget()
            self.message.say(f"For {source.name!r}, which is no longer chosen: {fit.verdict}")

    def _show_slice(self, result: Slice) -> None:
        assert self._slice is not None
        self._slice.show(result)
        if isinstance(self.result, Aligned) and self.result.row is not None:  # beside the slice as logged
            self.viewer.dims.set_point(self.viewer.dims.ndim - 3, self.result.row * self._slice.layer.scale[0])
        if self.result is not None:
            self.message.say(" ".join(dict.fromkeys(self.result.fit.notes + result.found.notes)))

    def _drop_preview(self) -> None:
        if self._slice is not None:
            self._slice.drop_preview()

    def _update_controls(self, *_: Any) -> None:
        idle = not self.runner.busy
        self.show_row(self.reference, self.method.value == "pae")
        self.run_button.setEnabled(idle)
        self.align_button.setEnabled(idle)
        self.fan_button.setVisible(self.result is not None and self.result.fit.verdict.source is not None)
        self.fan_button.setEnabled(idle)
        self.save_button.setEnabled(self.result is not None)
        self.slice_button.setEnabled(idle and self.result is not None and self.result.scan.views > 1)
        self.slice_button.setText(
            "Reconstruct anyway" if self.result and not self.result.fit.reliable else "Reconstruct"
        )


def _scan_even_if_its_angles_are_broken(source: Snapshot, options: dict[str, Any]) -> Scan:
    """Stored angles only serve for comparison here, and a broken log is the very reason to be here."""
    try:
        return source.scan(options)
    except ValueError as error:
        scan = source.scan(options | {"stored_angles": False})
        return scan.noting(f"The stored angles were ignored. {error}")
