"""Controls that several docks share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakSet

from magicgui.widgets import CheckBox, ComboBox, Container, FloatSpinBox, SpinBox
from napari.components import ViewerModel
from napari.layers import Image, Labels
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QComboBox, QFileDialog, QLabel, QPushButton, QWidget

from ..io.checkpoints import SUFFIX, user_weights
from .layers import ROLE, SIMULATED
from .tags import KEY


def is_picture(layer: Any) -> bool:
    return isinstance(layer, Image | Labels)


def is_sinogram(layer: Any) -> bool:
    """Any image but a slice or an object that this plugin made."""
    return isinstance(layer, Image) and (KEY in layer.metadata or ROLE not in layer.metadata)


def is_object(layer: Any) -> bool:
    return is_picture(layer) and KEY not in layer.metadata


def narrow(box: QComboBox) -> None:
    """Keep a long entry from widening the dock."""
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(12)


class LayerChoice(QComboBox):
    """The viewer's layers that pass ``accepts``, after the ``extra`` entries. A newly opened one is picked up."""

    refreshed = Signal()

    def __init__(
        self,
        viewer: ViewerModel,
        accepts: Callable[[Any], bool],
        tooltip: str,
        extra: tuple[str, ...] = (),
        follows: bool = True,
    ) -> None:
        super().__init__()
        self._viewer, self._accepts, self._extra, self._follows = viewer, accepts, extra, follows
        self.layers: list[Any] = []
        self.setToolTip(tooltip)
        narrow(self)
        for event in (viewer.layers.events.removed, viewer.layers.events.moved, viewer.layers.events.renamed):
            event.connect(self._refresh)
        viewer.layers.events.inserted.connect(self._inserted)
        self._refresh()
        if not extra:
            self.setCurrentIndex(self.count() - 1)
            self.choose(viewer.layers.selection.active)

    @property
    def layer(self) -> Any:
        """None while one of the extra entries is chosen."""
        index = self.currentIndex() - len(self._extra)
        return self.layers[index] if 0 <= index < len(self.layers) else None

    def choose(self, layer: Any) -> None:
        if layer is not None and layer in self.layers:
            self.setCurrentIndex(len(self._extra) + self.layers.index(layer))

    def _inserted(self, event: Any) -> None:
        self._refresh()
        if self._follows and event.value.metadata.get(ROLE, (SIMULATED,))[0] == SIMULATED:
            self.choose(event.value)

    def _refresh(self, _: Any = None) -> None:
        layer, index = self.layer, self.currentIndex()
        self.layers = [layer for layer in self._viewer.layers if self._accepts(layer)]
        self.blockSignals(True)
        self.clear()
        self.addItems([*self._extra, *(layer.name for layer in self.layers)])
        self.setCurrentIndex(max(index, 0) if layer is None else 0)
        self.choose(layer)
        self.blockSignals(False)
        self.refreshed.emit()
        if self.layer != layer:
            self.currentIndexChanged.emit(self.currentIndex())


class WeightsChoice(QComboBox):
    """The shipped weights, those trained in the plugin, or any file."""

    _all: ClassVar[WeakSet[WeightsChoice]] = WeakSet()

    def __init__(self, kind: str, first: str = "shipped") -> None:
        super().__init__()
        self.setToolTip("The network's weights: shipped, trained in the Train widget, or from a file")
        narrow(self)
        self.show_kind(kind, first)
        self.activated.connect(self._browse)
        self._all.add(self)

    @property
    def path(self) -> Path | None:
        return Path(self.currentData()) if self.currentData() else None

    def show_kind(self, kind: str, first: str = "shipped") -> None:
        self._kind = kind
        self.clear()
        self.addItems([first, "from a file…"])
        self._add(user_weights(kind))

    @classmethod
    def refresh_all(cls) -> None:
        for choice in list(cls._all):
            try:
                choice._add(user_weights(choice._kind))
            except RuntimeError:  # its dock has been closed
                cls._all.discard(choice)

    def _add(self, paths: list[Path]) -> None:
        for path in paths:
            if self.findData(str(path)) < 0:
                self.insertItem(self.count() - 1, path.stem, str(path))

    def _browse(self, index: int) -> None:
        if index == self.count() - 1:
            name = QFileDialog.getOpenFileName(self, "Weights", filter=f"Checkpoints (*{SUFFIX})")[0]
            self._add([Path(name)] if name else [])
            self.setCurrentIndex(max(0, self.findData(name)))


def choice(label: str, choices: dict[str, Any], tooltip: str) -> ComboBox:
    box = ComboBox(label=label, choices=list(choices.items()), tooltip=tooltip)
    narrow(box.native)
    return box


def detected(label: str, tooltip: str) -> ComboBox:
    return choice(label, {"detect": "detect", "yes": True, "no": False}, tooltip)


def decided(box: ComboBox) -> bool | None:
    return None if box.value == "detect" else box.value


def device_choice() -> ComboBox:
    return choice(
        "Device",
        {name: name for name in ("auto", "cpu", "cuda", "mps")},
        "Where networks run; auto takes a GPU if there is one",
    )


def seed_box() -> SpinBox:
    return SpinBox(label="Seed", max=10**9, tooltip="The same seed gives the same result")


def optional_count(label: str, most: int, tooltip: str) -> SpinBox:
    """A number whose 0 reads "auto"; ``box.value or None`` is the setting."""
    box = SpinBox(label=label, max=most, tooltip=tooltip)
    box.native.setSpecialValueText("auto")
    return box


class CentreBox(Container):
    """The axis column, which shows the estimate until the user takes over."""

    def __init__(self) -> None:
        self.column = FloatSpinBox(max=2**17, step=0.25, tooltip="Detector column of the rotation axis, counted from 0")
        self.auto = CheckBox(text="auto", value=True, tooltip="Estimate the axis from the data")
        super().__init__(widgets=[self.column, self.auto], layout="horizontal", labels=False, label="Axis column")
        self.margins = (0, 0, 0, 0)
        self.column.native.setKeyboardTracking(False)
        self.column.changed.connect(self._take_over)

    @property
    def setting(self) -> float | None:
        return None if self.auto.value else self.column.value

    def show_estimate(self, column: float) -> None:
        with self.column.changed.blocked():
            self.column.value = column

    def _take_over(self) -> None:
        with self.auto.changed.blocked():
            self.auto.value = False


def button(text: str, tooltip: str, action: Callable[[], None], enabled: bool = True) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tooltip)
    made.setEnabled(enabled)
    made.clicked.connect(action)
    return made


class Text(QLabel):
    """Wrapping plain text that takes no room while it is empty."""

    def __init__(self, tooltip: str) -> None:
        super().__init__()
        self.setToolTip(tooltip)
        self.setWordWrap(True)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.hide()

    def say(self, text: str, colour: str | None = None) -> None:
        """With a ``colour``, as a banner."""
        self.setText(text)
        self.setStyleSheet(
            f"QLabel {{ background: {colour}; color: white; padding: 6px; border-radius: 3px; }}" if colour else ""
        )
        self.setVisible(bool(text))


def save_as(parent: QWidget, suggestion: str) -> Path | None:
    name = QFileDialog.getSaveFileName(parent, "Save angles", suggestion, "CSV files (*.csv)")[0]
    return Path(name) if name else None
