"""What the solvers need to know of a slice's data."""

import math
from dataclasses import dataclass

import numpy as np

from ..measures.noise import noise_on_object
from ..measures.statistics import some_views
from ..model.geometry import Geometry

STEPS_PER_OCTAVE = 4


@dataclass(frozen=True)
class Signal:
    """rms, noise: of the line integrals. lower: the least value a pixel may take."""

    rms: float = 1.0
    noise: float = 0.0
    lower: float = 0.0

    @classmethod
    def of(cls, sinogram: np.ndarray, geometry: Geometry) -> Signal:
        """The noise is rounded in proportion to the rms, and that to few enough values for a GPU to batch slices."""
        rms = float(np.sqrt(np.mean(np.square(some_views(sinogram, 64), dtype=float))))
        if not rms:
            return cls()
        noise = noise_on_object(sinogram, geometry.angles if geometry.fan else None)
        return cls(_rounded(rms), _rounded(rms) * _rounded(noise / rms))

    def smoothing(self, geometry: Geometry) -> float:
        """The total-variation weight that goes with one view's update at relaxation 1."""
        return 1.2 * (self.noise + 5e-4 * self.rms) / (math.sqrt(geometry.views) * geometry.size)


def _rounded(value: float) -> float:
    return value and 2 ** (round(math.log2(value) * STEPS_PER_OCTAVE) / STEPS_PER_OCTAVE)
