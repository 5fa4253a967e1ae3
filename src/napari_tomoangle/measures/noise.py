"""The noise of a sinogram, from the sinogram alone."""

import numpy as np
from scipy import fft

from .statistics import quantile, some_views


def spectral_noise(sinogram: np.ndarray) -> float:
    """The noise's standard deviation, from the top third of the views' spectrum.

    Right on average however the noise varies along a view, but sharp edges add to it.
    """
    top = fft.dct(some_views(sinogram), norm="ortho")[..., 2 * sinogram.shape[-1] // 3 :]
    count = top.shape[-1]
    return float(np.sqrt(np.median(np.square(top, dtype=float).mean(-1)) / (1 - 2 / (9 * count)) ** 3))


def quiet_noise(sinogram: np.ndarray) -> float:
    """The noise's standard deviation, from the smaller third differences; edges do not add to it."""
    differences = np.abs(np.diff(some_views(sinogram, max(8, 4096 // sinogram.shape[-1])), 3))
    return quantile(differences, 0.2) / (0.2533 * 20**0.5)
