"""Plots that fit a dock and read well in both themes."""

from typing import Any

import numpy as np
from qtpy.QtCore import QSize, Signal
from qtpy.QtWidgets import QLabel, QVBoxLayout, QWidget

from ..model.circle import in_frame_of
from ..model.fit import AngleFit

import pyqtgraph as pg  # isort: skip  (after qtpy, so that both use the same Qt binding)

INK = "#858d96"
BLUE, ORANGE, GREEN, RED = "#2f8fe0", "#ff9f1c", "#2e7d46", "#c0392b"
MOST_POINTS = 10_000
UNCERTAINTY_STEPS = (0.5, 1, 2, 5)  # degrees
UNCERTAINTY_COLOURS = (BLUE, "#22b0a0", "#9cb81f", ORANGE, "#e5484d")


class Plot(pg.PlotWidget):
    def __init__(self, bottom: str, left: str, tooltip: str, height: int = 170) -> None:
        self._height = height
        super().__init__(background=None, enableMenu=False)
        self.setToolTip(tooltip)
        self.setMinimumHeight(height)
        self.setMaximumHeight(2 * height)
        self.setStyleSheet("QGraphicsView { background: transparent; border: none; }")
        self.getPlotItem().setMouseEnabled(False, False)  # the wheel scrolls the dock
        self.getPlotItem().hideButtons()
        for side in ("bottom", "left"):
            axis = self.getPlotItem().getAxis(side)
            axis.setPen(INK)
            axis.setTextPen(INK)
            axis.enableAutoSIPrefix(False)
        self.name_axes(bottom, left)

    def sizeHint(self) -> QSize:
        return QSize(260, self._height)

    def name_axes(self, bottom: str, left: str) -> None:
        self.getPlotItem().setLabel("bottom", bottom, color=INK)
        self.getPlotItem().setLabel("left", left, color=INK)

    def line(self, colour: str, width: float = 1.0, **style: Any) -> Any:
        return self.getPlotItem().plot(pen=pg.mkPen(colour, width=width), connect="finite", **style)

    def dots(self, colour: str, size: int, symbol: str = "o") -> Any:
        item = pg.ScatterPlotItem(pen=None, brush=colour, size=size, symbol=symbol)
        self.addItem(item)
        return item


def key(*entries: tuple[str, str]) -> str:
    """A legend as rich text, from pairs of a colour and its meaning."""
    return " &nbsp;".join(f'<span style="color:{colour}">●</span>&nbsp;{meaning}' for colour, meaning in entries)


class AnglePlot(Plot):
    """Each view's estimated angle against its true one, or against its number."""

    view_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__(
            "view", "estimated angle (°)", "One point per view; click one to see the view and its distribution", 230
        )
        self.diagonal = self.line(INK)
        self.first = self.dots(INK, 4, "x")
        self.points = self.dots(BLUE, 4)
        self.ring = self.dots("#00000000", 13)
        self.ring.setPen(ORANGE, width=2)
        self._brushes = np.array([pg.mkBrush(colour) for colour in UNCERTAINTY_COLOURS], object)
        self.points.sigClicked.connect(self._clicked)

    def reset(self, against_truth: bool) -> None:
        self.name_axes("true angle (°)" if against_truth else "view", "estimated angle (°)")
        for item in (self.diagonal, self.first, self.points, self.ring):
            item.setData([], [])

    def show_angles(
        self, item: Any, angles: np.ndarray, truth: np.ndarray | None, uncertainty: np.ndarray | None = None
    ) -> None:
        """Views whose angle is NaN are left out."""
        views = np.flatnonzero(np.isfinite(angles))
        views = views[:: 1 + (len(views) - 1) // MOST_POINTS] if len(views) else views
        across, up = (
            (views, angles[views]) if truth is None else (truth[views], in_frame_of(angles[views], truth[views]))
        )
        brushes = (
            {} if uncertainty is None else {"brush": self._brushes[np.digitize(uncertainty[views], UNCERTAINTY_STEPS)]}
        )
        item.setData(across, up, data=views, **brushes)
        if truth is not None:
            self.diagonal.setData([truth.min(), truth.max()], [truth.min(), truth.max()])

    def _clicked(self, _: Any, points: Any, *__: Any) -> None:
        self.ring.setData([points[0].pos().x()], [points[0].pos().y()])
        self.view_clicked.emit(int(points[0].data()))


class MotionPlots(QWidget):
    """What alignment found, view by view."""

    def __init__(self) -> None:
        super().__init__()
        self.turns = Plot("view", "off the log (°)", "How far each view's angle is from the log's", 120)
        self.drift = Plot("view", "drift (px)", "How far the object has moved in each view", 120)
        self.angles, self.shifts, self.lifts = (
            self.turns.line(BLUE, 2),
            self.drift.line(BLUE, 2),
            self.drift.line(ORANGE, 2),
        )
        self.legend = QLabel(key((BLUE, "across the axis"), (ORANGE, "along it")))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in (self.turns, self.drift, self.legend):
            layout.addWidget(part)
        self.hide()

    def show_fit(self, fit: AngleFit, log: np.ndarray | None) -> None:
        """Only the plots that have something to show."""
        views, drifts = np.flatnonzero(fit.inliers), bool(fit.shifts.any() or fit.lifts.any())
        if log is not None:
            self.angles.setData(views, (fit.angles - log)[views])
        self.shifts.setData(views, fit.shifts[views])
        self.lifts.setData(views, fit.lifts[views])
        for part, shown in ((self.turns, log is not None), (self.drift, drifts), (self.legend, drifts)):
            part.setVisible(shown)
        self.setVisible(drifts or log is not None)
