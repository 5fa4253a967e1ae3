"""The Reconstruct dock."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, FileEdit, FloatSpinBox
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from superqt import QLabeledDoubleSlider

from ..model.circle import frame_change
from ..model.scan import Scan
from ..runtime.progress import Progress
from . import controls
from .dock import Dock, guarded
from .infer import INFERENCE
from .layers import Snapshot
from .plots import RED
from .slices import Slice, SliceLayer, first_look


@dataclass(frozen=True, eq=False)
class _Run:
    """What a run was made from, kept so that nudging a setting need not read or infer again."""

    source: Snapshot
    scan: Scan
    target: SliceLayer


class ReconstructWidget(Dock):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.last: _Run | None = None
        self._target: SliceLayer | None = None
        self.scores: dict[str, float] = {}
        self._scoring = self.quiet_runner()
        self.source = controls.LayerChoice(
            viewer, controls.is_sinogram, "A sinogram (view, column) or a stack (view, row, column)"
        )
        origins = {
            "the layer's, else inferred": "layer",
            "the last inference": "inference",
            "a file": "file",
            "evenly over…": "even",
        }
        self.origin = controls.choice("Angles", origins, "Where the views' angles come from")
        self.file = FileEdit(label="Angle file", tooltip="One angle per view: CSV, text, TLT or NPY")
        self.span = FloatSpinBox(
            label="Range (°)", min=1, max=36_000, value=180, tooltip="The views are even steps over this range"
        )
        self.end_included = CheckBox(
            text="last view at the range's end",
            tooltip="Tick if the last view is at the range's end, not one step before it",
        )
        methods = {"auto": "auto", "SART": "sart", "FBP": "fbp", "INR": "inr", "plain SART": "plain-sart"}
        self.method = controls.choice(
            "Method",
            methods,
            "Auto is SART, or a faster equal where the views allow. FBP is the fastest; the INR is slow",
        )
        self.binary = CheckBox(
            text="one material (binary)", tooltip="Gives a Labels layer, and far better slices from few views"
        )
        self.threshold = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
        self.threshold.setRange(0.05, 0.95)
        self.threshold.setValue(0.5)
        self.threshold.setToolTip("The share of the material's value above which a pixel belongs to the object")
        self.centre = controls.CentreBox()
        self.rotation = FloatSpinBox(
            label="Rotate (°)", min=-360, max=360, step=5, tooltip="Turn the slice anticlockwise"
        )
        self.rotation.native.setKeyboardTracking(False)
        self.mirror = CheckBox(text="mirror", tooltip="Mirror the slice top to bottom")
        self.truth = controls.LayerChoice(
            viewer, controls.is_object, "A layer with the true object, for PSNR, IoU and RME", ("none",), False
        )
        self.pixels = controls.optional_count(
            "Size", 2**15, "Pixels per side; auto is the truth's size, or the detector's width"
        )
        self.sweeps = controls.optional_count("Sweeps", 10**5, "SART's sweeps or the INR's steps; auto suits the data")
        self.align = controls.detected("Align", "Whether to correct known angles, drift and a leaning axis")
        self.unharden = CheckBox(text="undo beam hardening", value=True, tooltip="Only where the views' sums show it")
        self.device, self.seed = controls.device_choice(), controls.seed_box()
        self.run_button = controls.button("Reconstruct", "Make the slice as a new layer", self.run)
        self.figures = controls.Text("The slice against the truth layer")
        self.arrange(
            self.form(
                ("Sinogram", self.source),
                self.origin,
                self.file,
                self.span,
                self.end_included,
                self.method,
                self.binary,
            ),
            self.run_button,
            self.runner,
            self.form(("Threshold", self.threshold), self.centre, self.rotation, self.mirror, ("Truth", self.truth)),
            self.figures,
            self.message,
            self.folded("Expert settings", self.pixels, self.sweeps, self.align, self.unharden, self.device, self.seed),
            self.input_section(),
        )
        for signal in (self.origin.changed, self.binary.changed, self.runner.busy_changed):
            signal.connect(self._update_controls)
        for signal in (
            self.centre.column.changed,
            self.centre.auto.changed,
            self.rotation.changed,
            self.mirror.changed,
            self.truth.activated,
        ):
            signal.connect(self.nudge)
        self.threshold.valueChanged.connect(self._show_threshold)
        self.runner.stopped.connect(self._drop_preview)
        self._update_controls()

    @guarded
    def run(self) -> None:
        source, options, origin = Snapshot.of(self.source.layer), self.inputs.settings(), self.origin.value
        given = {
            "file": self.file.value,
            "inference": self._last_inference(source) if origin == "inference" else None,
        }.get(origin)
        span, end_included, align = self.span.value, self.end_included.value, controls.decided(self.align)
        settings = {"centre": self.centre.setting, "device": self.device.value, "seed": self.seed.value}

        name = f"{source.name} {'reconstruction' if self.method.value == 'auto' else self.method.current_choice}"

        def load(progress: Progress) -> tuple[Scan, np.ndarray | None]:
            scan = source.scan(options | ({"stored_angles": False} if origin == "even" else {}), given)
            if origin == "even":
                scan = replace(scan, angles=np.linspace(0, span, scan.views, endpoint=end_included), fit=None)
            from ..api.angles import with_angles

            scan = with_angles(scan, scan.angles is not None, progress=progress, **settings)
            return scan, first_look(scan, settings["centre"])

        def check(scan: Scan, progress: Progress) -> Scan:
            from ..api.alignment import checked

            found = checked(scan, settings["centre"], align, progress)
            return scan if found.scan.fit is scan.fit and not found.reversed else found.scan.noting(*found.notes)

        def loaded(result: tuple[Scan, np.ndarray | None]) -> None:
            self._target = SliceLayer(self.viewer, source, result[0], name)
            if result[1] is not None:
                self._target.preview([result[1]])
            self.start(partial(check, result[0]), partial(ready, self._target))

        def ready(target: SliceLayer, scan: Scan) -> None:
            if scan.fit and not scan.fit.reliable:
                target.rename(f"{name} (doubtful)")
            self.last = _Run(source, scan, target)
            self.nudge()

        self._drop_preview()
        self.last = None
        self.start(load, loaded)

    @guarded
    def nudge(self) -> None:
        """Reconstruct the last run's scan with the present settings, into the same layer."""
        if (last := self.last) is None:
            return
        truth = self.truth.layer and Snapshot.of(self.truth.layer)
        turn, tag = (self.rotation.value, self.mirror.value), last.source.tag
        true_angles = last.source.true_angles(tag) if tag and truth else None
        settings = {
            "method": self.method.value,
            "binary": self.binary.value,
            "centre": self.centre.setting,
            "size": self.pixels.value or (truth and max(truth.data.shape[-2:])),
            "sweeps": self.sweeps.value or None,
            "align": False,  # the run has seen to that
            "unharden": self.unharden.value,
            "device": self.device.value,
            "seed": self.seed.value,
        }

        def work(progress: Progress) -> Slice:
            return Slice.of(_in_true_frame(last.scan, true_angles).turned(*turn), progress, trusted=True, **settings)

        self.start(work, self._finished, last.target.preview)

    def _last_inference(self, source: Snapshot) -> Any:
        for layer in reversed(self.viewer.layers):
            identity, fit = layer.metadata.get(INFERENCE, (None, None))
            if identity == source.identity:
                return fit
        if source.tag is None or source.tag.fit is None:
            raise ValueError(f"No angles have been inferred for {source.name!r}; use the Infer angles widget first.")
        return source.tag.fit

    def _finished(self, result: Slice) -> None:
        assert self.last is not None
        fit = self.last.scan.fit
        self.last.target.show(result, self.threshold.value())
        if self.centre.auto.value:
            self.centre.show_estimate(fit.centre if fit else result.found.centre)
        if fit and not fit.reliable:
            self.message.say(f"The angles are NOT RELIABLE. {fit.reason}", RED)
        else:
            self.message.say(" ".join(dict.fromkeys(self.last.scan.notes + result.found.notes)))
        self._score()

    def _show_threshold(self) -> None:
        if self.last is not None and (shown := self.last.target.shown) is not None and shown.found.level is not None:
            self.last.target.show(shown, self.threshold.value())
            self._score()

    @guarded
    def _score(self) -> None:
        shown = self.last.target.shown if self.last else None
        if shown is None or self.truth.layer is None:
            self._scored({})
            return
        found, truth, threshold = shown.found, Snapshot.of(self.truth.layer).data, self.threshold.value()
        self._scoring.start(lambda _: found.scores(truth, threshold), self._scored)

    def _scored(self, scores: dict[str, float]) -> None:
        self.scores = scores
        self.figures.say("PSNR {PSNR:.1f} dB    IoU {IoU:.3f}    RME {RME:.3f}".format(**scores) if scores else "")

    def _drop_preview(self) -> None:
        if self._target is not None:
            self._target.drop_preview()

    def _update_controls(self, *_: Any) -> None:
        self.run_button.setEnabled(not self.runner.busy)
        self.show_row(self.threshold, self.binary.value)
        for field, origin in ((self.file, "file"), (self.span, "even"), (self.end_included, "even")):
            self.show_row(field, self.origin.value == origin)


def _in_true_frame(scan: Scan, true_angles: np.ndarray | None) -> Scan:
    """Inferred angles leave the slice turned at random, and a comparison with the truth must not count that."""
    if scan.fit is None or true_angles is None:
        return scan
    sign, offset = frame_change(scan.fit.angles[scan.fit.inliers], true_angles[scan.fit.inliers])
    return scan if sign < 0 and scan.beam else scan.turned(offset, sign < 0)
