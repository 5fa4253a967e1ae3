"""The stages of the joint method. Each takes an estimate and returns a better one.

The problem is first solved on views centred on their centroids, which no wrong axis and no shift can disturb. If
the views then prove steady, it is solved again about the axis, where the noise is white.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..measures.statistics import some_views
from ..model.circle import HALF_TURN, SHORT, Arc
from ..runtime.progress import Progress, Update, portion
from .conditioning import FEWEST_VIEWS, safe_reach
from .estimate import SEARCH_VIEWS, Estimate, Stage
from .fans import flatten, made_parallel, try_fan
from .imaging import match_to_image, nudge_few_views, try_even_steps
from .joint.centroids import axis_and_jitter
from .joint.curve import DEGREE_BINS, Points
from .joint.em import converge, reweighted, straighten
from .joint.expectation import angle_density, expect
from .joint.moments import around_axis, point_response
from .placing import place_every_view
from .scale import FEW_VIEWS, close_the_arc, restretch, weigh_the_scale
from .starts.candidates import lead
from .starts.folds import flaw_starts, likely_folds
from .starts.search import POOR_FIT, polished, regrown, search

CLEAR_ARC, CLEAR_LEAD = 165, 200  # degrees and log evidence of a winner that no symmetric object could mimic
SURE_LEAD = 5  # log evidence per view, which the wrong turns of a part with equal sides never have over each other
FEWEST_FOLDED = 40  # views; fewer fit any number of sides
QUARTER = 88  # degrees; a mirror-symmetric object shows all its sides within a quarter turn
SYMMETRY_HANDICAP = 10  # log evidence by which symmetry may lose, since the free curve can always mimic it
FOLDED_ARC, FOLDED_HANDICAP = (80, 110), 2  # degrees, and that per view where the arc is what folding would leave
FIT_ROUNDS, FIT_BINS = 20, 720
STEADY_RESIDUAL = 2  # the centroid's residual variance over its noise, up to which the axis holds still
WIDEST_REACH = 1.6  # object radii; farther from the axis, the polynomials would be spent on air


def find_starts(estimate: Estimate, progress: Progress) -> Estimate:
    """Search from the given starts and many of its own."""
    problem = estimate.problem
    starts = [start[problem.searched] for start in problem.starts]
    starts = [start for start in starts if np.isfinite(start).sum() >= FEWEST_VIEWS - 1]
    return _searched(estimate, starts, problem.seed, progress)


def try_symmetry(estimate: Estimate, progress: Progress) -> Estimate:
    """Take the object for mirror-symmetric if that explains the views as well.

    Such an object's views also fit a cheaper curve of half the length, which wins the ordinary search.
    """
    best = estimate.candidates[0]
    arc = Arc.of(best.angles)
    if (
        estimate.problem.ordered
        or estimate.moments.folds
        or (arc.length > CLEAR_ARC and lead(estimate.candidates) > CLEAR_LEAD)
    ):
        return estimate
    offsets = arc.offsets(best.angles)
    sides, squeezed = best.angles - offsets - arc.middle, offsets * QUARTER / max(arc.length, QUARTER)
    quarters = [sides + HALF_TURN / 4 + sign * squeezed for sign in (1, -1)]
    symmetric = replace(estimate, moments=estimate.moments.of_symmetric_object())
    rival = _searched(symmetric, quarters, estimate.problem.seed, portion(progress, 0, 1, previews=False))
    handicap = SYMMETRY_HANDICAP + FOLDED_HANDICAP * len(offsets) * (FOLDED_ARC[0] < arc.length < FOLDED_ARC[1])
    if rival.candidates[0].evidence > best.evidence - handicap * (len(offsets) >= FEW_VIEWS):  # else gaps are chance
        return rival
    return replace(estimate, candidates=[*estimate.candidates, rival.candidates[0]])


def try_equal_sides(estimate: Estimate, progress: Progress) -> Estimate:
    """Take the object for a gear or a nut with a flaw if that explains the views better.

    Its views also fit a curve that goes round once for each side, which wins the ordinary search.
    """
    problem, moments, first = estimate.problem, estimate.moments, estimate.candidates[0].angles
    searched = moments.of_views(problem.searched)
    settled = estimate.candidates[0].misfit < POOR_FIT and lead(estimate.candidates) > len(searched) * SURE_LEAD
    if settled or len(searched) < FEWEST_FOLDED or not (folds := likely_folds(searched)):
        return estimate

    def report() -> None:
        progress(Update("Looking for equal sides", 0))

    for count, flaw, starts in flaw_starts(searched, folds, point_response(problem.views), report):
        folded = moments.of_folded_object(count, flaw)
        rivals = polished(folded.of_views(problem.searched), [*starts, first], problem.ordered, report)
        if rivals[0].evidence > estimate.candidates[0].evidence:
            estimate = replace(estimate, moments=folded, candidates=rivals)
    return estimate


def regrow_the_ends(estimate: Estimate, progress: Progress) -> Estimate:
    """Place the views at each end of an open arc anew, by the curve of the others."""
    problem = estimate.problem

    def report() -> None:
        progress(Update("Searching for the angles", 0))

    searched = estimate.moments.of_views(problem.searched)
    return replace(estimate, candidates=regrown(searched, estimate.candidates, problem.ordered, report))


def fit_best(estimate: Estimate, progress: Progress) -> Estimate:
    """Converge from the best candidate, on the fitted views and all moments."""
    return _fitted(estimate, estimate.candidates[0].angles, progress)


def locate_axis(estimate: Estimate, progress: Progress) -> Estimate:
    """Read the axis, and any jitter, off the centroids."""
    problem, mean = estimate.problem, estimate.moments.means[0]
    centroids = problem.views.centroids[problem.fitted]
    axis, jittery = axis_and_jitter(problem.views, centroids, mean, estimate.solved, problem.axis)
    return replace(estimate, axis=axis, jittery=jittery)


def refit_about_axis(estimate: Estimate, progress: Progress) -> Estimate:
    """Solve steady views again, without the noise that centring them adds."""
    problem, views, axis = estimate.problem, estimate.problem.views, estimate.axis
    steady = not estimate.jittery and estimate.solved.curve.residual[0] < STEADY_RESIDUAL
    needs_its_prior = estimate.moments.symmetric or (estimate.moments.folds and not estimate.moments.swings)
    if axis is None or not steady or needs_its_prior or estimate.arc.length < SHORT:
        return estimate
    radius = safe_reach(views.sinograms[0, some_views(problem.fitted)], axis, views.noise[0])
    if radius >= WIDEST_REACH * views.radius:
        return estimate
    angles = some_views(estimate.solved.angles, SEARCH_VIEWS)
    refit = replace(estimate, moments=around_axis(views, axis, radius))
    if views.noisy:  # the first search may have been misled
        refit = _searched(refit, [angles], problem.seed + 1, portion(progress, 0, 0.7))
        angles = refit.candidates[0].angles
    refit = _fitted(refit, angles, portion(progress, 0.7, 1))
    return refit if refit.arc.length >= SHORT else estimate  # it must not open a closed turn


# Each with the share of the job that is done after it.
STAGES: dict[Stage, float] = {
    made_parallel: 0.05,
    find_starts: 0.35,
    try_equal_sides: 0.38,
    regrow_the_ends: 0.39,
    try_symmetry: 0.42,
    weigh_the_scale: 0.45,
    fit_best: 0.5,
    restretch: 0.55,
    locate_axis: 0.55,
    refit_about_axis: 0.65,
    place_every_view: 0.7,
    flatten: 0.71,
    try_even_steps: 0.72,
    match_to_image: 0.9,
    nudge_few_views: 0.93,
    try_fan: 1.0,
}
FINISHING = (match_to_image, try_fan)


def _searched(estimate: Estimate, starts: Sequence[np.ndarray], seed: int, progress: Progress) -> Estimate:
    problem = estimate.problem
    moments, report = estimate.moments.of_views(problem.searched), problem.showing(progress, problem.searched)
    return replace(estimate, candidates=search(moments, starts, problem.ordered, seed, report))


def _fitted(estimate: Estimate, angles: np.ndarray, progress: Progress) -> Estimate:
    """``angles`` are those of the searched views."""
    problem = estimate.problem
    searched, fitted = (estimate.moments.of_views(views) for views in (problem.searched, problem.fitted))
    points = Points.of_views(searched, np.deg2rad(angles))
    if len(fitted) > len(searched):
        points, curve, _ = straighten(searched, points.pooled(DEGREE_BINS), 1)
        posterior = expect(fitted, curve, DEGREE_BINS, angle_density(points, DEGREE_BINS), outliers=True)
        points, angles = posterior.points(fitted), posterior.angles()
    in_order, report = angles if problem.ordered else None, problem.showing(progress, problem.fitted)
    solution = converge(fitted, points, FIT_ROUNDS, FIT_BINS, in_order, report)
    return close_the_arc(replace(estimate, solution=reweighted(fitted, solution)), progress)
