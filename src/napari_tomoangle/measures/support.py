"""Where a sinogram shows its object: extent, stray views and truncation."""

import numpy as np
from scipy import ndimage

from .statistics import SIGNIFICANT, quantile, robust_std, some_views

TRUNCATED = 0.05  # the `truncation` from which the views' sums and centroids are no longer the object's
ODD_LEVEL = 0.25  # of the usual magnitude
FEATURELESS = 0.02  # of the usual view's variance


def reach(sinogram: np.ndarray, centre: float, noise: float) -> float:
    """How far the object extends from column ``centre``, in pixels."""
    return float(np.abs(extent(sinogram, noise) - centre).max())


def extent(sinogram: np.ndarray, noise: float) -> np.ndarray:
    """The two positions on the detector between which the object stays."""
    window = 3 + 2 * (sinogram.shape[1] // 128)
    smooth = ndimage.uniform_filter1d(sinogram, window, axis=1, mode="constant")
    mean = smooth.mean(0)
    # The mean view finds faint rims under the noise; single views find parts that seldom reach so far.
    in_mean = mean > max(0.012 * mean.max(), 3.5 * noise / np.sqrt(window * len(sinogram)))
    in_views = smooth > max(0.03 * mean.max(), 4 * noise / np.sqrt(window))
    columns = np.flatnonzero(in_mean | (in_views.mean(0) > 0.02))
    return (columns[[0, -1]] if len(columns) else np.array([0, len(mean) - 1])) + np.array([-0.5, 0.5])


def of_usual_mass(sinogram: np.ndarray, noise: float) -> np.ndarray:
    """``(view,)`` False for blank and saturated views: every view of one object has about the same sum."""
    mass, varied = sinogram.sum(1), np.ptp(sinogram, axis=1) > 0
    if not varied.any():
        return varied
    usual = quantile(mass[varied], 0.5)
    tolerance = np.clip(6 * robust_std(mass[varied]), 0.25 * abs(usual), 0.7 * abs(usual))
    return np.abs(mass - usual) <= np.where(
        varied, max(tolerance, 4.5 * noise * sinogram.shape[1] ** 0.5), 0.05 * abs(usual)
    )


def truncation(sinogram: np.ndarray, noise: float) -> float:
    """How thick the object is at the detector's edges, in the worse tenth of the views, over its thickest."""
    views = some_views(sinogram)
    edges = np.abs(rims(views)).max(0)
    excess = quantile(edges, 0.9) - 2.2 * noise / np.sqrt(rim_columns(sinogram))
    return float(max(excess, 0) / max(np.abs(views.mean(0)).max(), 1e-30))


def rim_columns(sinogram: np.ndarray) -> int:
    return max(1, sinogram.shape[-1] // 100)


def rims(sinogram: np.ndarray) -> np.ndarray:
    """``(2, ..., view)`` the values at the detector's left and right edge."""
    columns = rim_columns(sinogram)
    return np.stack([sinogram[..., :columns].mean(-1), sinogram[..., -columns:].mean(-1)])


def blank_views(sinograms: np.ndarray) -> np.ndarray:
    """``(view,)`` from ``(band, view, column)``: True for those that show nothing, at a level unlike the others'.

    An odd sum alone is not enough: a plate seen edge-on loses much of its own to hardening.
    """
    level = sinograms.mean((0, 2), dtype=float)
    usual, some = quantile(level, 0.5), some_views(np.arange(len(level)), 32)
    odd = np.flatnonzero(np.abs(level - usual) > ODD_LEVEL * np.median(np.abs(sinograms[:, some]).mean((0, 2))))
    blank = np.zeros(len(level), bool)
    if len(odd):
        blank[odd] = _structure(sinograms[:, odd]) < FEATURELESS * np.median(_structure(sinograms[:, some]))
        blank[odd] |= ~np.ptp(sinograms[:, odd], axis=2).any(0)  # even where noise hides the others' structure
    return blank


def _structure(sinograms: np.ndarray) -> np.ndarray:
    """``(view,)`` the covariance of neighbouring columns, beyond what a view's own noise gives it by chance."""
    centred = sinograms - sinograms.mean(2, keepdims=True)
    chance = SIGNIFICANT * np.square(centred).mean((0, 2)) / np.sqrt(centred[:, 0].size)
    return np.maximum((centred[..., 1:] * centred[..., :-1]).mean((0, 2)) - chance, 0)


def dips_below_zero(sinogram: np.ndarray, noise: float) -> bool:
    """Whether line integrals whose sum is positive rule out a non-negative image."""
    return bool(quantile(sinogram, 0.01) < -SIGNIFICANT * noise - TRUNCATED * sinogram.max())
