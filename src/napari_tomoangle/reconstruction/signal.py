"""What the solvers need to know of the data."""

import math
from dataclasses import dataclass

import numpy as np

from ..measures.noise import quiet_noise
from ..measures.statistics import quantile, some_views
from ..model.geometry import Geometry
from ..projectors.protocol import UNBOUNDED


@dataclass(frozen=True)
class Signal:
    """What the solvers need to know of the data; one for all slices of a volume, so that they match.

    rms, noise: of the line integrals. lower: the least value a pixel may take.
    """

    rms: float = 1.0
    noise: float = 0.0
    lower: float = 0.0

    @classmethod
    def of(cls, sinograms: np.ndarray) -> "Signal":
        """From ``(slice, view, column)``."""
        views = some_views(sinograms.reshape(-1, sinograms.shape[-1]), 64)
        rms, noise = float(np.sqrt(np.mean(np.square(views, dtype=float)))), quiet_noise(views)
        # Noise alone puts about 0.1 % of the values this low; many more mean that the object is negative in parts.
        negative = np.mean(views < -3 * noise - 0.05 * quantile(np.abs(views), 0.99)) > 0.03
        return cls(rms or 1.0, noise, -UNBOUNDED if negative else 0.0)

    def smoothing(self, geometry: Geometry) -> float:
        """The total-variation weight that goes with one view's update at relaxation 1."""
        return 1.2 * (self.noise + 5e-4 * self.rms) / (math.sqrt(geometry.views) * geometry.size)
