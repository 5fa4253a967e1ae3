"""The stages that set the length of a short arc, which the consistency of the views leaves nearly open."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..model.circle import CLOSED_ARC, HALF_TURN, SHORT, Arc, wrapped
from ..runtime.progress import Progress, Update
from ..runtime.threads import thread_map
from .estimate import Estimate
from .joint.curve import Points, fit_curve
from .joint.em import WARP_ROUNDS, Solution, straightened
from .joint.stretch import best_stretch
from .joint.warp import warp_step
from .starts.candidates import WRONG, Candidate, disagreement
from .starts.search import MOMENT_COUNTS, polished

FEW_VIEWS = 24  # with fewer, gaps are chance, and matching sets the scale
REACHES, REACH_SPREAD = (1.35, 1, 0.75, 0.55, 0.4), 0.5  # of the details, over the usual; and the spread of its log
LONGEST_ARC = 176  # degrees, to start from
OVERCONFIDENCE = 25  # the factor by which the evidence overrates one prior against another
STRETCH_ROUNDS, CLOSING_ROUNDS = 3, 16
CLOSING_GAIN = 15  # in log likelihood


def weigh_the_scale(estimate: Estimate, progress: Progress) -> Estimate:
    """Find how much of a short arc's length is the prior's doing, and take the prior that suits the object.

    Details near the middle cross the detector slowly, so the usual prior takes their views for a shorter arc.
    """
    problem, best = estimate.problem, estimate.candidates[0]
    arc = Arc.of(best.angles)
    if (
        not 0 < arc.length <= CLOSED_ARC
        or len(best.angles) < FEW_VIEWS
        or estimate.moments.symmetric
        or estimate.moments.folds
    ):
        return estimate
    progress(Update("Finding the scale of the angles", 0))

    def under(reach: float) -> Candidate:
        moments = estimate.moments.with_details_within(reach).of_views(problem.searched)
        start = best.angles + (min(1 / reach, LONGEST_ARC / arc.length) - 1) * arc.offsets(best.angles)
        radians = straightened(moments.leading(MOMENT_COUNTS[-1]), np.deg2rad(start), 2 * WARP_ROUNDS)[0]
        return polished(moments, [np.rad2deg(radians)], ordered=False)[0]  # the order's gain would drown the prior's

    rivals = thread_map(under, REACHES)
    chances = softmax(
        np.array([rival.evidence for rival in rivals]) / OVERCONFIDENCE - np.log(REACHES) ** 2 / (2 * REACH_SPREAD**2)
    )
    lengths = np.log([Arc.of(rival.angles).length for rival in rivals])
    chosen = int(chances.argmax())
    doubt = float(np.sqrt(chances @ (lengths - lengths[chosen]) ** 2))
    doubt *= np.exp(lengths[chosen]) < SHORT  # matching settles a longer one
    if REACHES[chosen] == 1 and problem.ordered:
        return replace(estimate, scale_doubt=doubt)
    candidates = [replace(best, angles=rivals[chosen].angles)]
    candidates += [other for other in estimate.candidates if disagreement(other.angles, best.angles) > WRONG]
    moments = estimate.moments.with_details_within(REACHES[chosen])
    return replace(estimate, moments=moments, candidates=candidates, scale_doubt=doubt)


def close_the_arc(estimate: Estimate, progress: Progress) -> Estimate:
    """Stretch an arc until it meets its own mirror image, if its ends look like neighbours and the views fit better so.

    A shorter curve is cheaper. Where the views are few and change slowly, that outweighs their misfit.
    """
    solution, arc = estimate.solved, estimate.arc
    angles, moments = solution.angles[solution.inliers], estimate.moments
    inliers, offsets = moments.of_views(estimate.problem.fitted[solution.inliers]), arc.offsets(angles)
    if not 0 < arc.length < CLOSED_ARC or len(angles) < FEW_VIEWS or moments.symmetric or moments.folds:
        return estimate
    order, both = np.argsort(offsets), inliers.with_mirrors()
    behind = (np.abs(wrapped(angles - arc.middle)) > HALF_TURN / 2).astype(int)[order]
    links = np.linalg.norm(np.diff(np.vstack([both[behind, order], both[1 - behind[0], order[0]]]), axis=0), axis=1)
    if links.argmax() == len(links) - 1:
        return estimate
    progress(Update("Trying a closed turn", 0))
    variance, steps = solution.curve.next_variance(), HALF_TURN / len(angles)
    own = fit_curve(inliers, Points.of_views(inliers, np.deg2rad(angles)), variance)

    def closed(places: np.ndarray) -> Solution:
        points, every = Points.of_views(inliers, np.deg2rad(angles - offsets + places)), solution.angles.copy()
        for _ in range(CLOSING_ROUNDS):
            points, curve, warp = warp_step(inliers, points, variance, whole=True)
        every[solution.inliers] = np.rad2deg(points.radians)
        return replace(solution, curve=curve, points=points, warp=warp, angles=every)

    rivals = thread_map(closed, (offsets * (HALF_TURN - steps) / arc.length, steps * np.argsort(order)))
    best = min(rivals, key=lambda rival: rival.curve.misfit + rival.curve.size)
    gain = own.misfit + own.size - best.curve.misfit - best.curve.size
    better = gain > CLOSING_GAIN and Arc.of(best.angles[solution.inliers]).length > SHORT
    return replace(estimate, solution=best, scale_doubt=0.0) if better else estimate


def restretch(estimate: Estimate, progress: Progress) -> Estimate:
    """Give a short range of angles the scale that its image suggests."""
    views, solution = estimate.problem.views, estimate.solved
    chosen, angles = estimate.problem.fitted[solution.inliers], solution.angles[solution.inliers]
    found = best_stretch(
        views.sinograms[0, chosen], views.centroids[chosen], views.radius, angles, estimate.scale_doubt, progress
    )
    if found is None:
        return estimate
    (factor, doubt), offsets, inliers = found, Arc.of(angles).offsets(angles), estimate.moments.of_views(chosen)
    points, every = Points.of_views(inliers, np.deg2rad(angles + (factor - 1) * offsets)), solution.angles.copy()
    for _ in range(STRETCH_ROUNDS):  # the rest of the warp follows the new scale
        points, curve, _ = warp_step(inliers, points, solution.curve.variance, offsets - offsets.mean())
    every[solution.inliers] = np.rad2deg(points.radians)
    return replace(estimate, solution=replace(solution, curve=curve, points=points, angles=every), scale_doubt=doubt)
