"""The rows of a stack: which of them show the object that turns, and not a stage or nothing."""

from typing import Any

import numpy as np
from scipy import ndimage

from ..runtime.threads import shares
from .statistics import some_views

MOST_BANDS = 32
SMOOTHING = 5  # columns; enough to tell what changes from its noise
LIVELY = 0.05  # of the liveliest row's change


def bands(rows: int) -> list[slice]:
    return shares(rows, MOST_BANDS)


def band_means(stack: Any) -> np.ndarray:
    """``(band, view, column)`` from ``(view, row, column)``, which may be lazy and is then read once."""
    means = [stack[:, band].mean(1) for band in bands(stack.shape[1])]
    return np.asarray(np.stack(means))


def thinned(sinograms: np.ndarray) -> np.ndarray:
    """``(sinogram, view, column)`` with no more views than it takes to compare them."""
    return some_views(sinograms.swapaxes(0, 1), 64).swapaxes(0, 1)


def liveliness(sinograms: np.ndarray) -> np.ndarray:
    """``(sinogram,)`` the variance from view to view that neither noise nor a flickering beam explains."""
    change = sinograms - sinograms.mean(1, keepdims=True)
    change -= change.mean(2, keepdims=True)
    smooth = ndimage.uniform_filter1d(change, SMOOTHING, axis=2)
    from_noise = np.square(np.diff(change, axis=2)).mean((1, 2)) / (2 * SMOOTHING)
    return np.maximum(np.square(smooth).mean((1, 2)) - 2 * from_noise, 0)


def by_interest(sinograms: np.ndarray) -> np.ndarray:
    """Their indices, the liveliest first; among those that stand still, by their contrast."""
    if len(sinograms) == 1:
        return np.zeros(1, int)
    sinograms = thinned(sinograms)
    return np.lexsort((-sinograms.mean(1).std(1), -liveliness(sinograms)))


def liveliest_row(projections: Any, means: np.ndarray | None = None) -> np.ndarray:
    """``(view, column)`` the sinogram that shows most of the object. ``means`` are the `band_means`, if known."""
    return projections if projections.ndim == 2 else liveliest(projections, means)[1]


def liveliest(stack: Any, means: np.ndarray | None = None) -> tuple[int, np.ndarray]:
    """The number of a stack's `liveliest_row`, and the row."""
    band = bands(stack.shape[1])[by_interest(band_means(stack) if means is None else means)[0]]
    numbers = some_views(np.arange(band.start, band.stop), 8)
    rows = np.asarray(stack[:, numbers]).swapaxes(0, 1)
    best = by_interest(rows)[0]
    return int(numbers[best]), np.ascontiguousarray(rows[best])
