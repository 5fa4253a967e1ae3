"""What the centroids say once the angles are known: they swing about the axis, and the rest is shake."""

import numpy as np

from ..axis import swing_design
from ..measures import robust_std
from .em import Solution
from .views import Views


def axis_and_shake(
    views: Views, centroids: np.ndarray, mean: float, solution: Solution, axis: float | None
) -> tuple[float, bool]:
    """The axis (unless it is given), and whether the views are shifted against it by more than noise.

    ``solution`` was fitted around these ``centroids``, which are its first feature, less ``mean``.
    """
    curve, angles, unit = solution.curve, solution.angles[solution.inliers], views.centroid_noise
    design = swing_design(angles)
    swing = (curve.coefficients[0, :3] + [mean, 0, 0]) * unit
    residuals = (centroids[solution.inliers] - (axis or 0.0) - design @ swing)[np.argsort(angles)]
    if axis is None:
        error = np.linalg.norm(np.linalg.pinv(design)[0]) * np.sqrt(curve.variance[0]) * unit
        # An axis that cannot be told from the detector's middle most likely is there.
        axis = (
            views.middle
            if abs(swing[0] - views.middle) < 2.5 * error
            else float(np.clip(swing[0], 0, views.sinograms.shape[2] - 1))
        )
    # Shake differs from one view to the next; flaws such as beam hardening bend the sinusoid smoothly, and little.
    jitter = max(robust_std(np.diff(residuals)), 0.7 * np.diff(residuals).std()) / np.sqrt(2)
    noise = unit * np.sqrt(np.median(curve.next_variance()))
    wobbles = np.sqrt(np.mean(residuals**2)) > max(2 * noise, 0.01 * views.radius)
    return axis, bool(wobbles or jitter > max(1.5 * noise, 0.15 / views.pitch))


def shifts_from_centroids(views: Views, angles: np.ndarray, inliers: np.ndarray, axis: float) -> np.ndarray:
    """``(view,)`` detector pixels from each centroid's sinusoid about ``axis``, less what noise explains."""
    swing, offsets = swing_design(angles)[:, 1:], views.centroids - axis
    residuals = offsets - swing @ np.linalg.lstsq(swing[inliers], offsets[inliers], rcond=1e-3)[0]
    return inliers * views.pitch * residuals * max(0, 1 - views.centroid_noise**2 / np.mean(residuals[inliers] ** 2))
