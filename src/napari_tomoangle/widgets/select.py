"""The Select projections dock."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, FloatSpinBox, SpinBox
from napari.components import ViewerModel
from qtpy.QtWidgets import QLabel

import napari_tomoangle as ta

from ..io.atomic import check_output, check_table_output
from ..model.circle import folded
from ..model.scan import Scan
from ..runtime.progress import Progress
from ..selection.choice import Choice, Comparison
from . import controls
from .dock import Dock, guarded
from .layers import Snapshot, add_result, mark_directions, mark_views
from .plots import BLUE, ORANGE, Plot, key
from .tags import KEY, squarish, tagged

NAMES = {"cnn": "CNN + K-means", "search": "search", "equiangular": "equiangular"}


@dataclass(frozen=True, eq=False)
class Selection:
    """scan: the source's, or the blueprint's projections."""

    source: Snapshot
    blueprint: bool
    scan: Scan
    comparison: Comparison
    choice: Choice


class SelectWidget(Dock):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.result: Selection | None = None
        self.source = controls.LayerChoice(
            viewer, controls.is_picture, "A full scan of a binary object, or an image of it"
        )
        self.blueprint = CheckBox(
            text="it is an image of the object", tooltip="Tick for a blueprint or a mask; leave for a sinogram"
        )
        self.count = SpinBox(label="Views", min=2, max=30, value=6, tooltip="How many views to choose")
        self.lying = FloatSpinBox(
            label="Part lies at (°)",
            max=360,
            step=0.1,
            tooltip="A first view's angle, from Infer angles with this Part; the chosen angles become turns from there",
        )
        tip = "The CNN needs no reconstruction; the search tries views out, and does best"
        self.method = controls.choice("Method", {name: method for method, name in NAMES.items()}, tip)
        self.centre, self.weights, self.device = (
            controls.CentreBox(),
            controls.WeightsChoice("selector"),
            controls.device_choice(),
        )
        self.run_button = controls.button(
            "Select projections", "Choose the views, and compare the three methods", self.run
        )
        self.save_button = controls.button(
            "Save angles…", "Write the chosen views and their angles to a CSV file", self.save, False
        )
        self.plot = Plot("direction (°)", "CNN score", "How useful the CNN finds each direction")
        self.curve, self.chosen = self.plot.line(BLUE, 2), self.plot.dots(ORANGE, 10)
        self.table, self.listing = QLabel(), controls.Text("The chosen angles")
        self.table.setToolTip(
            "Wrong pixels per object pixel, against the blueprint or the thresholded full scan; lower is better"
        )
        self.arrange(
            self.form(("Layer", self.source), self.blueprint, self.count, self.method, self.lying),
            self.run_button,
            self.runner,
            self.plot,
            QLabel(key((BLUE, "CNN score"), (ORANGE, "chosen views"))),
            self.table,
            self.listing,
            self.message,
            self.save_button,
            self.folded("Expert settings", self.centre, ("Weights", self.weights), self.device),
            self.input_section(),
        )
        self.runner.busy_changed.connect(self.run_button.setDisabled)
        self.source.currentIndexChanged.connect(self._guess_kind)
        self.source.currentIndexChanged.connect(self._offer_saving)
        self.blueprint.changed.connect(self._show_plan)
        self.lying.changed.connect(self._show_plan)
        self._guess_kind()
        self._show_plan()

    @guarded
    def run(self) -> None:
        source, options = Snapshot.of(self.source.layer), self.inputs.settings()
        blueprint, count, method = self.blueprint.value, self.count.value, self.method.value
        centre, weights, device = self.centre.setting, self.weights.path, self.device.value

        def work(progress: Progress) -> Selection:
            scan = None if blueprint else source.scan(options)
            from ..api.selection import subject_of

            beam = options.get("beam")
            subject, notes = subject_of(scan or source.image(), count, centre=centre, blueprint=blueprint, beam=beam)
            comparison = subject.compare(count, weights, device, progress)
            choice = comparison.choices[method]
            if scan is None:
                from ..model.images import as_mask

                scan = Scan(
                    ta.project(as_mask(source.image()), choice.view_angles, beam=beam), prepared=True, beam=beam
                )
            return Selection(
                source, blueprint, replace(scan.noting(*notes), angles=choice.view_angles), comparison, choice
            )

        self.start(work, self._finished)

    @guarded
    def save(self) -> None:
        from ..io.angle_files import write_choice
        from ..io.scans import inputs_of

        result = self.result
        if result is not None and (path := controls.save_as(self, f"{result.source.name}_chosen.csv")):
            choice, path = result.choice, check_table_output(check_output(path, *inputs_of(result.source.path)))
            among = None if result.blueprint else result.scan.views
            write_choice(path, self._plan(result), choice.indices, choice.method, among)

    def open_files(self, paths: list[Path]) -> None:
        if self.blueprint.value:
            self.open_images(paths)
        else:
            super().open_files(paths)

    def _plan(self, result: Selection) -> np.ndarray:
        return result.choice.from_view_at(self.lying.value) if result.blueprint else result.choice.angles

    def _show_plan(self) -> None:
        self.show_row(self.lying, self.blueprint.value)
        if self.result is not None:
            title = "Turn the stage by" if self.result.blueprint and self.lying.value else "Chosen"
            self.listing.say(f"{title}: " + ", ".join(f"{angle:.4g}°" for angle in self._plan(self.result)))

    def _offer_saving(self) -> None:
        layer, result = self.source.layer, self.result
        self.save_button.setEnabled(bool(result and layer is not None and layer.unique_id == result.source.identity))

    def _guess_kind(self) -> None:
        layer = self.source.layer
        if layer is not None and (KEY in layer.metadata or layer.dtype == bool or not controls.is_sinogram(layer)):
            self.blueprint.value = KEY not in layer.metadata

    def _finished(self, result: Selection) -> None:
        self.result, choice, comparison, source = result, result.choice, result.comparison, result.source
        directions, scores = folded(choice.view_angles), comparison.choices["cnn"].scores
        order = np.argsort(directions)
        self.curve.setData(directions[order], scores[order])
        self.chosen.setData(directions[choice.indices], scores[choice.indices])
        rows: list[Any] = [("Method", "RME", "RME, plain SART")]
        rows += [
            (name, f"{comparison.errors[method]:.3f}", f"{comparison.plain_errors[method]:.3f}")
            for method, name in NAMES.items()
        ]
        cells = (
            "".join(f"<td>{'<b>' * (row[0] == NAMES[choice.method])}{cell}</b></td>" for cell in row) for row in rows
        )
        self.table.setText(
            f'<table cellspacing="0" cellpadding="3" width="100%">{"".join(f"<tr>{row}</tr>" for row in cells)}</table>'
        )
        self._show_plan()
        self.message.say(" ".join(result.scan.notes + choice.notes))
        self._offer_saving()

        image = source
        if not result.blueprint:
            mark_views(self.viewer, "chosen views", choice.indices, source, result.scan)
            geometry = source.geometry(source.axes(result.scan)[-1:] * 2)
            geometry["scale"] = [comparison.pitch * step for step in geometry["scale"]]
            mask = comparison.truth.astype(np.uint8)
            image = Snapshot.of(
                add_result(
                    self.viewer, mask, "labels", ("object", source.identity), name=f"{source.name} object", **geometry
                )
            )
        mark_directions(self.viewer, "chosen directions", choice.angles, image)
        subset = result.scan.of_views(choice.indices)
        geometry = source.geometry([-1, -1] if result.blueprint else source.axes(result.scan))
        if subset.projections.ndim == 2:  # a few rows would be a mere line
            geometry["scale"] = [geometry["scale"][-1] * ratio for ratio in squarish(subset)]
        name = f"{source.name} {subset.views} views"
        add_result(
            self.viewer,
            subset.projections,
            "image",
            ("subset", source.identity),
            name=name,
            metadata=tagged(subset),
            **geometry,
        )
