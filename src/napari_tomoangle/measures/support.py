"""Where a sinogram shows its object: extent, stray views and truncation."""

from typing import Any

import numpy as np
from scipy import ndimage

from .noise import quiet_noise
from .statistics import quantile, robust_std, some_views

TRUNCATED = 0.05  # the `truncation` from which the views' sums and centroids are no longer the object's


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


def showing_object(sinogram: np.ndarray) -> np.ndarray:
    """`of_usual_mass` where sums can be trusted; with few views, or a truncated object, only flat views are out."""
    usual = of_usual_mass(sinogram, noise := quiet_noise(sinogram))
    if usual.all() or (len(sinogram) >= 12 and usual.mean() > 0.7 and truncation(sinogram[usual], noise) < TRUNCATED):
        return usual
    return usual | (np.ptp(sinogram, axis=1) > 0)


def truncation(sinogram: np.ndarray, noise: float) -> float:
    """How thick the object is at the detector's edges, in the worse tenth of the views, over its thickest."""
    views = some_views(sinogram)
    columns = max(1, sinogram.shape[1] // 100)
    edges = np.maximum(views[:, :columns].mean(1), views[:, -columns:].mean(1))
    excess = quantile(edges, 0.9) - 2.2 * noise / np.sqrt(columns)
    return float(max(excess, 0) / max(np.abs(views.mean(0)).max(), 1e-30))


def fullest_row(projections: Any) -> np.ndarray:
    """``(view, column)`` the sinogram that holds the most material."""
    if projections.ndim == 2:
        return projections
    row = np.abs(np.asarray(some_views(projections, 8).sum((0, 2)))).argmax()
    return np.ascontiguousarray(projections[:, row])
