import pytest
from napari.components import ViewerModel
from qtpy.QtCore import QMimeData, QPointF, Qt, QThreadPool, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication

from napari_tomoangle.widgets.jobs import Runner


class User:
    """Works a dock's real controls."""

    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.opened = []  # qtbot's references are weak, and Qt crashes if a dock is collected while it paints

    def open(self, widget_type, viewer):
        widget = widget_type(viewer)
        self.qtbot.addWidget(widget)
        self.opened.append(widget)
        widget.show()
        return widget

    def wait(self, widget):
        self.qtbot.waitUntil(lambda: not any(runner.busy for runner in widget.findChildren(Runner)), timeout=120_000)

    def click(self, button):
        assert button.isEnabled()
        self.qtbot.mouseClick(button, Qt.MouseButton.LeftButton)

    def run(self, widget):
        self.click(widget.run_button)
        self.wait(widget)

    def drop(self, widget, path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        rest = (Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(widget, QDragEnterEvent(QPointF(9, 9).toPoint(), *rest))
        QApplication.sendEvent(widget, QDropEvent(QPointF(9, 9), *rest))


@pytest.fixture
def user(qtbot):
    yield User(qtbot)
    assert QThreadPool.globalInstance().waitForDone(60_000)
    QApplication.processEvents()


@pytest.fixture
def viewer():
    return ViewerModel()


@pytest.fixture(autouse=True)
def errors(monkeypatch):
    """The error notifications that were shown."""
    shown = []
    for module in ("jobs", "dock"):
        monkeypatch.setattr(f"napari_tomoangle.widgets.{module}.show_error", shown.append)
    return shown


@pytest.fixture
def save_to(monkeypatch, tmp_path):
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(tmp_path / "saved.csv"), ""))
    return tmp_path / "saved.csv"
