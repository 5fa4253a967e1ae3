"""The stage that puts every view on the curve."""

from dataclasses import replace

import numpy as np

from ..model.circle import frame_change
from ..runtime.progress import Progress, Update
from ..runtime.threads import thread_map
from .distributions import sampled_offsets
from .estimate import FIT_VIEWS, Estimate, Placement
from .joint.centroids import shifts_from_centroids
from .joint.em import FEWEST_INLIERS
from .joint.expectation import BIN_COUNTS, angle_density, enough_bins, expect, place
from .joint.order import step_probabilities

HEAVY_TAIL = 1.7  # the rms error of a short arc's scale, over its doubt
COLLAPSED = 50  # degrees; the curve can squeeze any longer arc into less, where no image would show it


def place_every_view(estimate: Estimate, progress: Progress) -> Estimate:
    views, axis = estimate.problem.views, estimate.axis
    assert axis is not None
    angles, offsets, inliers = _place_all(estimate, progress)
    warp = np.rad2deg(estimate.solved.warp.uncertainty(np.deg2rad(angles), inliers))
    doubt = max(estimate.scale_doubt, float(np.log(COLLAPSED / max(estimate.arc.length, 1))))
    shared = np.hypot(warp, HEAVY_TAIL * doubt * estimate.arc.offsets(angles))
    if views.fan_fit is not None:
        sign = frame_change(angles[inliers], views.fan_fit[inliers])[0]
        angles, offsets = sign * angles, sign * offsets
    shifts = shifts_from_centroids(views, angles, inliers, axis) if estimate.jittery else np.zeros(len(angles))
    motion = replace(views.alignment.still(angles), shifts=shifts, centre=float(views.to_detector(axis)))
    return replace(estimate, placement=Placement(motion, inliers, offsets, shared), scale_doubt=doubt)


def _place_all(estimate: Estimate, progress: Progress) -> tuple[np.ndarray, ...]:
    """Every view's angle, the samples of its distribution, and whether it is an inlier."""
    moments, solution, usable = estimate.moments, estimate.solved, estimate.problem.views.usable
    curve, bins = solution.curve, enough_bins(solution.curve, BIN_COUNTS[-1])
    density = None if moments.symmetric else angle_density(solution.points, bins)

    def place_some(start: int) -> tuple[np.ndarray, ...]:
        progress(Update("Placing every view", start / len(moments)))
        some = moments.of_views(slice(start, start + FIT_VIEWS))
        posterior = expect(some, curve, bins, density, outliers=True)
        if estimate.problem.ordered and len(some) > 1:
            known = solution.angles if len(moments) <= FIT_VIEWS else posterior.angles()
            posterior = expect(some, curve, bins, steps=step_probabilities(known, bins), outliers=True)
        angles, weights = place(some, curve, posterior)[0], posterior.responsibilities
        return angles, sampled_offsets(weights, angles), weights.sum(1) > 0.5

    parts = thread_map(place_some, range(0, len(moments), FIT_VIEWS))
    angles, offsets, inliers = (np.concatenate(column) for column in zip(*parts, strict=True))
    inliers &= usable
    return angles, offsets, inliers if inliers.sum() >= FEWEST_INLIERS else usable
