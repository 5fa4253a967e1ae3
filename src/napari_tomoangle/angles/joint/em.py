"""Expectation–maximisation over all views: their angles given the curve, the curve given their angles."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...model.circle import full_turn
from ...runtime.progress import Progress, Update, silent
from .curve import COARSE_BINS, DEGREE_BINS, Curve, Points, bin_design, design, fit_curve
from .expectation import Posterior, angle_density, enough_bins, expect, place
from .moments import Moments
from .order import step_probabilities
from .warp import Warp, warp_step

INDEPENDENT_FLAWS = 40  # around the circle
NOTABLE_FLAWS = 0.05  # of the white residual's variance
FEWEST_INLIERS = 4  # fewer fix no curve
FIRST_HEAT = 0.1  # the share of the moments' power that annealing first treats as noise
SETTLED_PER_VIEW, SETTLED_EVIDENCE = 1e-3, 0.5  # change in log evidence at which annealing, and the full fit, stop
STRAIGHT, SETTLED_WARP = 3e-3, 2e-3  # radians; about a tenth of a degree
WARP_ROUNDS = 4  # Gauss–Newton steps that bring a warp close to rest


@dataclass(frozen=True, eq=False)
class Solution:
    """A converged fit. ``points`` are the views as the curve was fitted to them; ``angles`` are degrees."""

    curve: Curve
    points: Points
    posterior: Posterior
    warp: Warp
    angles: np.ndarray
    evidence: float

    @cached_property
    def inliers(self) -> np.ndarray:
        """``(view,)`` bool; all views, if next to none fit."""
        inliers = self.posterior.responsibilities.sum(1) > 0.5
        return inliers | (inliers.sum() < FEWEST_INLIERS)


def anneal(moments: Moments, weights: np.ndarray, rounds: int) -> Posterior:
    """Plain EM from ``(view, bin)`` responsibilities. The variance follows the residual, which anneals it."""
    bins = weights.shape[1]
    table = bin_design(bins, moments.prior.shape[1])
    posterior = Posterior(weights, -np.inf, 1 + FIRST_HEAT * np.full(len(moments.orders), moments.power.mean()))
    for _ in range(rounds):
        before = posterior.evidence
        posterior = expect(moments, fit_curve(moments, posterior.points(moments), posterior.variance, table), bins)
        if abs(posterior.evidence - before) < SETTLED_PER_VIEW * len(moments):
            break
    return posterior


def straighten(moments: Moments, points: Points, rounds: int) -> tuple[Points, Curve, Warp]:
    """Warp steps alone, which keep the views in their order around the circle."""
    variance = np.ones(len(moments.orders))
    for _ in range(2):
        variance = fit_curve(moments, points, variance).next_variance()
    for _ in range(rounds):
        points, curve, warp = warp_step(moments, points, variance)
        variance = curve.next_variance()
        if np.ptp(warp.step) < STRAIGHT:
            break
    return points, curve, warp


def straightened(moments: Moments, radians: np.ndarray, rounds: int) -> tuple[np.ndarray, float]:
    """The views' angles after `straighten`, and their log evidence."""
    before = Points.of_views(moments, radians).pooled(COARSE_BINS)
    after, curve, _ = straighten(moments, before, rounds)
    curve = fit_curve(moments, after, curve.next_variance())
    misfit = curve.misfit + 0.5 * len(moments) * np.log(curve.variance).sum()
    moves = np.interp(radians, before.radians, after.radians - before.radians, period=2 * np.pi)
    return radians + moves, -misfit - curve.penalty


def converge(
    moments: Moments,
    points: Points,
    rounds: int,
    most_bins: int,
    in_order: np.ndarray | None = None,
    progress: Progress = silent,
) -> Solution:
    """EM with a warp step in each round, a learned density of angles and an outlier class.

    in_order: ``(view,)`` the present angles in degrees, if the views are in the order of acquisition.
    """
    points, curve, warp = straighten(moments, points.pooled(DEGREE_BINS), 2)
    before = -np.inf
    for done in range(rounds):
        bins = enough_bins(curve, most_bins)
        density = angle_density(points, bins) if in_order is None else None
        steps = None if in_order is None else step_probabilities(in_order, bins)
        posterior = expect(moments, curve, bins, density, steps, outliers=True)
        angles, evidence, placed = place(moments, curve, posterior, density)
        progress(Update("Refining the angles", done / rounds, angles))
        settled = abs(evidence - before) < SETTLED_EVIDENCE and np.ptp(warp.step) < SETTLED_WARP
        if done == rounds - 1 or placed.mass.sum() < FEWEST_INLIERS or settled:
            break
        before, in_order = evidence, None if in_order is None else angles
        points, curve, warp = warp_step(moments, placed, curve.next_variance())
    return Solution(curve, points, posterior, warp, angles, evidence)


def reweighted(moments: Moments, solution: Solution) -> Solution:
    """Warp once more, trusting each moment less where its residuals vary smoothly with the angle.

    Such flaws (beam hardening, scatter) do not average out over views as noise does.
    """
    inliers = moments.of_views(solution.inliers)
    radians = np.deg2rad(solution.angles[solution.inliers])
    points, variance = Points.of_views(inliers, radians), solution.curve.next_variance()
    residuals = (inliers.values - solution.curve.at(design(radians, moments.prior.shape[1])))[np.argsort(radians)]
    white = np.square(np.diff(residuals, axis=0)).mean(0) / 2
    smooth = np.maximum(np.square(residuals).mean(0) - white * (1 + 2 / np.sqrt(len(radians))), 0)
    if not moments.sharp or smooth.sum() < NOTABLE_FLAWS * white.sum():
        return solution
    trust = np.maximum(white, np.median(white)) + smooth * len(radians) / INDEPENDENT_FLAWS
    for _ in range(WARP_ROUNDS):
        points, _, warp = warp_step(inliers, points, trust)
    angles = solution.angles.copy()
    angles[solution.inliers] = full_turn(np.rad2deg(points.radians))
    return replace(solution, curve=fit_curve(inliers, points, variance), points=points, warp=warp, angles=angles)
