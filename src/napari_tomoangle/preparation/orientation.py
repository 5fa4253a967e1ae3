"""Which axis of an array counts the views."""

from typing import Any

import numpy as np
from scipy import ndimage

from ..measures.noise import quiet_noise
from ..measures.statistics import some_views
from .gaps import fill_gaps
from .slab import Slab

UNEVEN = 3  # how much more the sums must vary one way than the other
OVER_NOISE = 8  # the range of noisy sums stays within so many of their standard errors
FEWEST_LINES = 8  # to compare sums among
RUNNING_MEDIAN = 5  # lines; hides a few blank views or stripes
SHUFFLED = 1.6  # the mean squared step between neighbours, in variances; 2 if they are unrelated
MOST_LINES = 2048
PIXEL_GRID = 0.05  # of the object's mean magnitude: sums that differ by less are the same


def is_transposed(projections: Any, angles: np.ndarray | None) -> bool:
    first, second = (angles is not None and len(angles) == length for length in projections.shape[:2])
    if projections.ndim == 3:
        return second and not first
    if first and not second:
        return False
    with np.errstate(over="ignore"):
        sample = some_views(some_views(projections, MOST_LINES).T, MOST_LINES).T.astype(np.float32)
    sample = fill_gaps(sample)
    if second and not first:  # believe the count, unless the data plainly is the right way round
        return not looks_transposed(sample.T)
    return looks_transposed(sample) and Slab.of(sample, None) is None  # whose sums do grow with the tilt


def looks_transposed(sinogram: np.ndarray) -> bool:
    """Every view has the same sum, and the columns do not; here it is the other way round."""

    def unevenness(lines: np.ndarray) -> float:
        means = lines.mean(1, dtype=float)[np.ptp(lines, axis=1) > 0]
        return float(np.ptp(ndimage.median_filter(means, RUNNING_MEDIAN, mode="mirror"))) if len(means) else 0.0

    rows, columns = unevenness(sinogram), unevenness(sinogram.T)
    if rows <= UNEVEN * columns or len(sinogram) < FEWEST_LINES:
        return False
    down, across = (np.square(np.diff(sinogram, axis=axis), dtype=float).mean() for axis in (0, 1))
    if down > max(SHUFFLED * sinogram.var(0, dtype=float).mean(), UNEVEN * across):  # no view is so jagged
        return False
    chance = OVER_NOISE * quiet_noise(sinogram.T) / np.sqrt(sinogram.shape[1])
    return rows > max(chance, PIXEL_GRID * np.abs(sinogram - np.median(sinogram)).mean())
