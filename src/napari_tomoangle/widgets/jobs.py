"""Background jobs: one at a time per runner, with progress, cancel, and stale answers dropped."""

from collections import deque
from collections.abc import Callable
from threading import Event
from time import monotonic
from typing import Any
from weakref import finalize

from napari.qt.threading import FunctionWorker
from napari.utils.notifications import show_error
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QWidget

from ..runtime.progress import Cancelled, Progress, Update

POLL_MILLISECONDS = 10
PATIENCE_SECONDS = 0.7  # after a cancel; a job that is slower to notice ends by itself


class _Job:
    """All that a worker touches. It holds no widget, so the widgets may go while it runs."""

    def __init__(self, work: Callable[[Progress], Any]) -> None:
        self.updates: deque[Update] = deque()
        self.cancelled, self.ended = Event(), Event()
        self.result: Any = None
        self.error: Exception | None = None
        self.worker = FunctionWorker(self._run, work)

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            self.result = work(self._report)
        except Exception as error:  # napari's workers swallow RuntimeError, which is what torch raises
            self.error = error
        finally:
            self.ended.set()

    def _report(self, update: Update) -> None:
        if self.cancelled.is_set() or self.worker.abort_requested:  # napari asks for that when it quits
            raise Cancelled
        self.updates.append(update)


def _abandon(jobs: list[_Job]) -> None:
    for job in jobs:
        job.cancelled.set()


class Runner(QWidget):
    """A progress bar with a cancel button, visible while its job runs."""

    busy_changed = Signal(bool)
    stopped = Signal(str)  # without a result: why

    def __init__(self, visible: bool = True) -> None:
        super().__init__()
        self.bar, self.cancel_button = QProgressBar(), QPushButton("Cancel")
        self.bar.setToolTip("Progress of the running job")
        self.cancel_button.setToolTip("Stop the running job")
        self.cancel_button.clicked.connect(self.cancel)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.bar, 1)
        layout.addWidget(self.cancel_button)
        self.hide()
        self._shown, self._give_up = visible, 0.0
        self._current: list[_Job] = []
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self.destroyed.connect(finalize(self, _abandon, self._current))  # the collector would gut a lambda first

    @property
    def busy(self) -> bool:
        return bool(self._current)

    def start(
        self,
        work: Callable[[Progress], Any],
        done: Callable[[Any], None],
        previews: Callable[[list[Any]], None] | None = None,
    ) -> None:
        """Run ``work(progress)`` on a thread in place of the present job, whose answer is dropped.

        ``done`` gets the result, and ``previews`` those that came since its last call, both on the GUI thread.
        """
        _abandon(self._current)
        self._current[:] = [_Job(work)]
        self._done, self._previews = done, previews
        self.bar.setValue(0)
        self.bar.setFormat("Starting")
        self.setVisible(self._shown)
        self.busy_changed.emit(True)
        self._timer.start(POLL_MILLISECONDS)
        self._current[0].worker.start()

    def cancel(self) -> None:
        for job in self._current:
            job.cancelled.set()
            self._give_up = monotonic() + PATIENCE_SECONDS
            self.bar.setFormat("Stopping")

    def _poll(self) -> None:
        job = self._current[0]
        ended, cancelled = job.ended.is_set(), job.cancelled.is_set()
        updates = [job.updates.popleft() for _ in range(len(job.updates))]
        if updates and not cancelled:
            self.bar.setValue(max(self.bar.value(), round(100 * updates[-1].fraction)))
            self.bar.setFormat(f"{updates[-1].stage}  %p%")
            if self._previews and (previews := [update.preview for update in updates if update.preview is not None]):
                self._previews(previews)
        if not ended and not (cancelled and monotonic() > self._give_up):
            return
        self._timer.stop()
        self._current.clear()
        self.hide()
        self.busy_changed.emit(False)
        if cancelled or isinstance(job.error, Cancelled):
            self.stopped.emit("Cancelled.")
        elif job.error is not None:
            message = (
                str(job.error) if isinstance(job.error, ValueError) else f"{type(job.error).__name__}: {job.error}"
            )
            self.stopped.emit(message)
            show_error(message)
        else:
            self._done(job.result)
