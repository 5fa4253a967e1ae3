"""What all docks share: a scrolling form, a job runner, a message line, and file drops."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.utils.notifications import show_error
from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtWidgets import QFormLayout, QFrame, QHBoxLayout, QScrollArea, QSizePolicy, QVBoxLayout, QWidget
from superqt import QCollapsible

from ..runtime.progress import Progress
from .controls import Text
from .files import read_layers
from .inputs import BeamOptions, InputOptions
from .jobs import Runner
from .plots import RED
from .tags import KEY

Row = Any  # a magicgui widget, which has its own label, or a pair of a label and a Qt widget


def guarded(action: Callable[[Any], None]) -> Callable[[Any], None]:
    """For a dock's actions: bad input becomes a notification."""

    @wraps(action)
    def run(dock: Dock, *_: Any) -> None:
        try:
            action(dock)
        except (ValueError, OSError) as error:
            dock.message.say(str(error), RED)
            show_error(str(error))

    return run


class Dock(QWidget):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.viewer = viewer
        self.runner = Runner()
        self.message = Text("What was done to the data, or why the last job stopped")
        self.runner.stopped.connect(self._stopped)
        self.inputs = InputOptions()
        self._forms: list[QFormLayout] = []
        self.body = QVBoxLayout()
        self.body.setContentsMargins(6, 6, 6, 6)
        content, scroll = QWidget(), QScrollArea()
        content.setLayout(self.body)
        scroll.setWidget(content)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        outer = QVBoxLayout(self)
        outer.setContentsMargins(0, 0, 0, 0)
        outer.addWidget(scroll)
        self.setMinimumWidth(330)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setAcceptDrops(True)

    def sizeHint(self) -> QSize:
        return QSize(340, 700)

    def quiet_runner(self) -> Runner:
        """A further runner, without a progress bar, for the quick jobs behind live controls."""
        runner = Runner(visible=False)
        runner.setParent(self)
        runner.stopped.connect(self._stopped)
        return runner

    def form(self, *rows: Row) -> QWidget:
        widget = QWidget()
        layout = QFormLayout(widget)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for row in rows:
            label, field = row if isinstance(row, tuple) else ("" if hasattr(row, "text") else row.label, row.native)
            layout.addRow(label, field)
        self._forms.append(layout)
        return widget

    def show_row(self, field: Any, visible: bool) -> None:
        field = getattr(field, "native", field)
        for form in self._forms:
            if form.indexOf(field) >= 0:
                for widget in filter(None, (field, form.labelForField(field))):
                    widget.setVisible(visible)

    def folded(self, title: str, *rows: Row) -> QCollapsible:
        fold = QCollapsible(title, collapsedIcon="▶")
        fold.toggleButton().setToolTip(f"Show or hide: {title.lower()}")
        if margins := fold.layout():
            margins.setContentsMargins(0, 0, 0, 0)
        fold.addWidget(self.form(*rows))
        return fold

    def input_section(self) -> QCollapsible:
        section = self.folded("Input", *self.inputs.fields)
        self.follow_beam(self.inputs.beam)
        return section

    def follow_beam(self, beam: BeamOptions) -> None:
        """Show only the fields that its kind needs."""

        def update() -> None:
            for field in beam.fields:
                self.show_row(field, beam.needs(field))

        beam.kind.changed.connect(update)
        update()

    def arrange(self, *parts: QWidget | list[QWidget]) -> None:
        """Top to bottom; a list goes side by side."""
        for part in parts:
            if isinstance(part, list):
                line = QHBoxLayout()
                for widget in part:
                    line.addWidget(widget)
                self.body.addLayout(line)
            else:
                self.body.addWidget(part)
        self.body.addStretch(1)

    def start(
        self,
        work: Callable[[Progress], Any],
        done: Callable[[Any], None],
        previews: Callable[[list[Any]], None] | None = None,
    ) -> None:
        self.message.say("")
        self.runner.start(work, done, previews)

    def open_files(self, paths: list[Path]) -> None:
        """Dropped files become layers, through this package's reader."""
        names, options = [str(path) for path in paths], self.inputs.settings()

        def add(layers: list[Any]) -> None:
            for data, attributes, _ in layers:
                self.viewer.add_image(data, **attributes)
                self.message.say(" ".join(map(str, attributes["metadata"][KEY].history)))

        self.start(lambda _: read_layers(names, **options), add)

    def open_images(self, paths: list[Path], scans: bool = False) -> None:
        """For docks that take objects: dropped files become layers as they are stored, unless they are ``scans``."""

        def read(_: Progress) -> list[Any]:
            from ..io.scans import is_scan_file, read_image

            return [
                read_layers(str(path))[0][:2]
                if scans and is_scan_file(path)
                else (read_image(path), {"name": path.stem, "rgb": False})
                for path in paths
            ]

        def add(layers: list[Any]) -> None:
            for data, attributes in layers:
                self.viewer.add_image(data, **attributes)

        self.start(read, add)

    def dragEnterEvent(self, event: Any) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: Any) -> None:
        event.acceptProposedAction()
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        guarded(lambda dock: dock.open_files(paths))(self)

    def event(self, event: Any) -> bool:
        # Closing a dock sends no close event: napari only takes the widget out of it.
        if event.type() == QEvent.Type.Close or (event.type() == QEvent.Type.ParentChange and self.parent() is None):
            for runner in self.findChildren(Runner):
                runner.cancel()
        return super().event(event)

    def _stopped(self, reason: str) -> None:
        self.message.say(reason, None if reason == "Cancelled." else RED)
