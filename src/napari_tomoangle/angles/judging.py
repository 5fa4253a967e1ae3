"""The last stage: from an estimate to every view's angle, its uncertainty, and the verdict."""

import numpy as np

from ..model.circle import full_turn
from ..model.fit import UNKNOWN, AngleFit
from ..runtime.progress import Progress, Update
from ..runtime.threads import thread_map
from .distributions import equally_likely, sampled_offsets, uncertainties
from .estimate import FIT_VIEWS, Estimate
from .joint.centroids import shifts_from_centroids
from .joint.em import FEWEST_INLIERS
from .joint.expectation import BIN_COUNTS, angle_density, enough_bins, expect, place
from .joint.order import step_probabilities
from .signs import Signs, verdict

# The relative error of an arc's scale, by its length in degrees, where only the curve's prior sets it.
SCALE_ERRORS = {60: 0.09, 90: 0.03, 120: 0.02, 170: 0.0}


def judge(estimate: Estimate, progress: Progress) -> AngleFit:
    views, arc, axis = estimate.problem.views, estimate.arc, estimate.axis
    assert axis is not None
    angles, offsets, inliers = _place_all(estimate, progress)
    signs = Signs.of(estimate, inliers)
    warp = np.rad2deg(estimate.solved.warp.uncertainty(np.deg2rad(angles), inliers))
    scale = estimate.scale_doubt * np.interp(arc.length, list(SCALE_ERRORS), list(SCALE_ERRORS.values()))
    uncertainty = np.sqrt(uncertainties(offsets) ** 2 + warp**2 + (scale * arc.offsets(angles)) ** 2 + signs.bias**2)
    shifts, notes = np.zeros(len(angles)), list(map(str, views.history))
    if estimate.jittery:
        shifts = shifts_from_centroids(views, angles, inliers, axis)
        notes.append(f"The views are shifted by {shifts[inliers].std():.2g} px (rms), which reconstruction undoes.")
    if strays := np.count_nonzero(~inliers):
        notes.append(f"{strays} of {len(inliers)} views are blank, saturated or of something else, and are left out.")
    return AngleFit(
        full_turn(angles - angles[inliers.argmax()]),
        np.where(inliers, np.minimum(uncertainty, UNKNOWN), UNKNOWN),
        inliers,
        round(float(views.to_detector(axis)), 6),
        shifts,
        verdict(signs),
        tuple(notes),
        equally_likely(offsets),
    )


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
