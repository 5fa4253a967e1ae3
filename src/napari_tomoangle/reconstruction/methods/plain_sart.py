"""SART clipped to the material's value, and nothing else: the yardstick for choices of views."""

from typing import Any

import numpy as np

from ...model.circle import folded
from ...projectors.protocol import Projector
from ...runtime.progress import Progress, Update, silent
from ..signal import Signal
from .method import Method

SWEEPS = 5
VIEWS_PER_UPDATE = 256


class PlainSart(Method):
    needs_level = True

    def __call__(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        assert self.level is not None
        data, views = self.projector.put(sinograms / self.level), np.arange(self.geometry.views)
        return self.level * plain_sart(self.projector, data, views, self.sweeps or SWEEPS, progress)


def plain_sart(
    operator: Projector, data: Any, views: np.ndarray, sweeps: int = SWEEPS, progress: Progress = silent
) -> np.ndarray:
    """Images in [0, 1] from sweeps over ``views`` by ascending angle; ``data`` is as from ``operator.put``."""
    images = operator.put(np.zeros(operator.geometry.volume_shape(data.shape), np.float32))
    order = np.tile(views[np.argsort(folded(operator.geometry.angles[views]), kind="stable")], sweeps)
    for done in range(0, len(order), VIEWS_PER_UPDATE):
        progress(Update("SART", done / len(order)))
        operator.correct(images, data, order[done : done + VIEWS_PER_UPDATE], 1.0, 0.0, 1.0)
    return operator.fetch(images)
