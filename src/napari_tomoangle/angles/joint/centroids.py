"""What the centroids say once the angles are known: they swing about the axis, and the rest is jitter."""

import numpy as np

from ...measures.statistics import SIGNIFICANT, robust_std
from ...model.circle import swing_design
from ..conditioning import Conditioned
from .em import Solution

OFF_MIDDLE = 2.5  # standard errors
SPIKE_WEIGHT = 0.7  # on the plain deviation, which sees the few jolts that the robust one misses
WOBBLE_OVER_NOISE, JITTER_OVER_NOISE = 2, 1.5
LEAST_WOBBLE = 0.01  # of the radius; hardening bends the centroids' path by nearly as much
LEAST_JITTER = 0.15  # detector pixels; less does not show in a slice
WOBBLE = 0.1  # pixels within which a steady object keeps its place
LEAST_SWING = 1e-3  # relative singular value under which a short arc cannot tell a swing from a shift


def axis_and_jitter(
    views: Conditioned, centroids: np.ndarray, mean: float, solution: Solution, axis: float | None
) -> tuple[float, bool]:
    """The axis (unless it is given), and whether the views are shifted against it by more than noise.

    ``solution`` was fitted around these ``centroids``, which are its first moment, less ``mean``.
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
            if abs(swing[0] - views.middle) < OFF_MIDDLE * error
            else float(np.clip(swing[0], 0, views.sinograms.shape[2] - 1))
        )
    # Jitter differs from one view to the next; flaws such as beam hardening bend the sinusoid smoothly, and little.
    jitter = max(robust_std(np.diff(residuals)), SPIKE_WEIGHT * np.diff(residuals).std()) / np.sqrt(2)
    noise = unit * np.sqrt(np.median(curve.next_variance()))
    wobbles = np.sqrt(np.mean(residuals**2)) > max(WOBBLE_OVER_NOISE * noise, LEAST_WOBBLE * views.radius)
    return axis, bool(wobbles or jitter > max(JITTER_OVER_NOISE * noise, LEAST_JITTER / views.pitch))


def shifts_from_centroids(views: Conditioned, angles: np.ndarray, inliers: np.ndarray, axis: float) -> np.ndarray:
    """``(view,)`` detector pixels from each centroid's sinusoid about ``axis``, less what noise explains."""
    swing, offsets = swing_design(angles)[:, 1:], views.centroids - axis
    residuals = offsets - swing @ np.linalg.lstsq(swing[inliers], offsets[inliers], rcond=LEAST_SWING)[0]
    return inliers * views.pitch * residuals * max(0, 1 - views.centroid_noise**2 / np.mean(residuals[inliers] ** 2))


def place_prior(width: int, axis: float | None) -> tuple[float, np.ndarray]:
    """The axis to expect; and the spreads of the axis, and of the centroid's x and y about it."""
    return (width - 1) / 2 if axis is None else axis, width * np.array([(axis is None) / 10, 1 / 4, 1 / 4])


def axis_and_shifts(
    centroids: np.ndarray, noise: float, angles: np.ndarray, inliers: np.ndarray, width: int, centre: float | None
) -> tuple[float, np.ndarray]:
    """The axis, and the shifts that a steady place leaves of the centroids, if they are more than noise."""
    (axis, spreads), noise = place_prior(width, centre), np.hypot(noise, WOBBLE)
    design, misses = swing_design(angles) * spreads, centroids - axis
    gram = design[inliers].T @ design[inliers] + noise**2 * np.eye(3)
    place = np.linalg.solve(gram, misses[inliers] @ design[inliers])
    shifts = (misses - design @ place) * inliers
    return axis + float(spreads[0] * place[0]), shifts * (shifts.std() > SIGNIFICANT * noise / 2)
