"""The Train dock."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit, FloatSpinBox, LineEdit
from napari.components import ViewerModel
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QAbstractItemView, QListWidget

import napari_tomoangle as ta

from ..io.checkpoints import SUFFIX, resume_path, shipped_weights, user_weights_folder
from ..runtime.progress import Progress
from ..training.records import TrainingResult, TrainingStep
from . import controls
from .dock import Dock, guarded
from .layers import Snapshot
from .plots import BLUE, RED, Plot

# What the user picks: whether it is fine-tuning, the task, and the kind of weights that it starts from.
JOBS = {
    "fine-tune the angle network": (True, "pae", "pae"),
    "fine-tune the selector": (True, "selector", "selector"),
    "MPM": (False, "mpm", None),
    "PAE, linear probe": (False, "probe", "mpm"),
    "PAE, end to end": (False, "pae", "mpm"),
    "selector": (False, "selector", None),
}


class TrainWidget(Dock):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.result: TrainingResult | None = None
        self._steps: list[TrainingStep] = []
        self.job = controls.choice(
            "Task", {name: name for name in JOBS}, "Fine-tuning adapts a network to your objects in minutes"
        )
        self._candidates = controls.LayerChoice(viewer, controls.is_picture, "Layers", follows=False)
        self._candidates.setParent(self)
        self._candidates.hide()
        self.layers = QListWidget()
        self.layers.setToolTip("Images or masks of your kind of object, or sinograms with known angles; click to pick")
        self.layers.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
        self.layers.setFixedHeight(80)
        self.folder = FileEdit(
            label="Folder",
            mode=FileDialogMode.EXISTING_DIRECTORY,
            nullable=True,
            tooltip="A folder of such examples; you can drop it here",
        )
        self.title = LineEdit(
            label="Name", value="my-weights", tooltip=f"The weights are kept under this name in {user_weights_folder()}"
        )
        self.steps = controls.optional_count("Steps", 10**8, "Training steps; auto is the preset's")
        self.preset = controls.choice(
            "Preset", {"compact": "compact", "paper": "paper"}, "The paper's networks want a GPU"
        )
        self.weights = controls.WeightsChoice("pae")
        self.mask_ratio = FloatSpinBox(
            label="Mask ratio", max=1, value=0.75, step=0.05, tooltip="The share of the target that MPM hides"
        )
        self.batch = controls.optional_count("Batch", 10**5, "Examples per step; auto is the preset's")
        self.device, self.seed = controls.device_choice(), controls.seed_box()
        self.run_button = controls.button("Train", "Train in the background; a cancelled run can be resumed", self.run)
        self.plot = Plot("step", "loss", "The training loss")
        self.curve = self.plot.line(BLUE, autoDownsample=True)
        self.status = controls.Text("Time left, and the errors on objects that are not trained on")
        self.arrange(
            self.form(self.job, ("Layers", self.layers), self.folder, self.title, self.steps),
            self.run_button,
            self.runner,
            self.plot,
            self.status,
            self.message,
            self.folded(
                "Expert settings",
                self.preset,
                ("Start from", self.weights),
                self.mask_ratio,
                self.batch,
                self.device,
                self.seed,
            ),
        )
        self._candidates.refreshed.connect(self._list_layers)
        self.job.changed.connect(self._show_job)
        for signal in (self.title.changed, self.runner.busy_changed):
            signal.connect(self._update_button)
        self._watch = QTimer(self)  # a cancelled run may save itself a moment after the dock has moved on
        self._watch.timeout.connect(self._update_button)
        self._watch.start(500)
        self._list_layers()
        self._show_job()
        self._update_button()

    @property
    def output(self) -> Path:
        return user_weights_folder() / f"{self.title.value.strip()}{SUFFIX}"

    @guarded
    def run(self) -> None:
        (tuning, task, starts_from), output, name = JOBS[self.job.value], self.output, self.title.value.strip()
        if not name or set(name) & set('/\\:*?"<>|'):
            raise ValueError(f"The name {name!r} cannot be a file's name; use letters, digits, spaces and dashes.")
        if output.exists():
            raise ValueError(f"There are weights named {name!r} already; choose another name.")
        picked = (
            [Snapshot.of(self._candidates.layers[index.row()]) for index in self.layers.selectedIndexes()]
            if tuning
            else []
        )
        folders = [self.folder.value] if self.folder.line_edit.value.strip() else []
        if tuning and not picked + folders:
            raise ValueError("Pick one or more layers, or a folder, to fine-tune on.")
        settings = {
            "steps": self.steps.value or None,
            "batch": self.batch.value or None,
            "device": self.device.value,
            "seed": self.seed.value,
        }
        settings["weights"] = self.weights.path if starts_from else None
        if not tuning:
            settings |= {"preset": self.preset.value, "mask_ratio": self.mask_ratio.value}
            if starts_from and self.weights.path is None and self.preset.value == "compact":
                settings["weights"] = shipped_weights("mpm")
        output.parent.mkdir(parents=True, exist_ok=True)

        def work(progress: Progress) -> TrainingResult:
            if tuning:
                return ta.finetune([*map(_example, picked), *folders], output, task=task, progress=progress, **settings)
            return ta.train(task, output, progress=progress, **settings)

        if not resume_path(output).exists():
            self._steps.clear()
        self.status.say("")
        self.start(work, self._finished, self._show_steps)

    def open_files(self, paths: list[Path]) -> None:
        if paths[0].is_dir():
            self.folder.value = paths[0]
        elif self.runner.busy:
            self.message.say("Drop files on the viewer while training runs.")
        else:
            self.open_images(paths, scans=True)

    def _list_layers(self) -> None:
        picked = {item.text() for item in self.layers.selectedItems()}
        self.layers.clear()
        for row, layer in enumerate(self._candidates.layers):
            self.layers.addItem(layer.name)
            if item := self.layers.item(row):
                item.setSelected(layer.name in picked)

    def _show_job(self) -> None:
        tuning, task, starts_from = JOBS[self.job.value]
        self.weights.show_kind(starts_from or "mpm")
        shown = [
            (self.layers, tuning),
            (self.folder, tuning),
            (self.preset, not tuning),
            (self.weights, bool(starts_from)),
            (self.mask_ratio, task == "mpm"),
        ]
        for field, visible in shown:
            self.show_row(field, visible)

    def _update_button(self, *_: Any) -> None:
        self.run_button.setEnabled(not self.runner.busy)
        self.run_button.setText("Resume" if resume_path(self.output).exists() else "Train")

    def _show_steps(self, steps: list[TrainingStep]) -> None:
        self._steps += steps
        shown = self._steps[:: 1 + len(self._steps) // 2000]
        self.curve.setData([step.number for step in shown], [step.loss for step in shown])
        validation = next((step.validation for step in reversed(self._steps) if step.validation), {})
        lines = [f"{name}: {value:.3g}" for name, value in validation.items()]
        self.status.say(
            "\n".join([f"Step {steps[-1].number}, {timedelta(seconds=round(steps[-1].seconds_left))} left", *lines])
        )

    def _finished(self, result: TrainingResult) -> None:
        self.result = result
        offered = "" if result.worse else f"\nThe other widgets now offer {result.path.stem!r} under Weights."
        self.status.say(result.scores() + offered, RED if result.worse else None)
        controls.WeightsChoice.refresh_all()


def _example(layer: Snapshot) -> Any:
    """A layer with angles is a scan; any other is an image of an object."""
    from ..io.scans import is_scan_file

    if layer.tag is not None or (layer.path and is_scan_file(layer.path)):
        return layer.scan({})
    return layer.image()
