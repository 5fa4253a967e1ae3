"""Progress and cancellation, shared by the library, the command line and the widgets.

A long job calls its ``progress`` callback several times a second. The callback stops the job by raising
`Cancelled`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any


class Cancelled(Exception):
    """Raised by a progress callback to stop the job that called it."""


@dataclass(frozen=True)
class Update:
    """One report from a running job.

    ``fraction`` runs from 0 to 1 over the whole job. ``preview`` is the result so far, where there is one:
    angles in degrees, an image, or a training record. The receiver may keep it.
    """

    stage: str
    fraction: float
    preview: Any = None


Progress = Callable[[Update], None]


def silent(update: Update) -> None:
    """Ignore the update."""


def portion(progress: Progress, start: float, stop: float, *, previews: bool = True) -> Progress:
    """The callback for a step that takes up the part of a job from ``start`` to ``stop``."""

    def report(update: Update) -> None:
        fraction = start + (stop - start) * update.fraction
        progress(replace(update, fraction=fraction, preview=update.preview if previews else None))

    return report
