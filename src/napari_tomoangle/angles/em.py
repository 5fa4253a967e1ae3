"""Expectation–maximisation over all views: their angles given the curve, the curve given their angles."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..progress import Progress, Update, silent
from .curve import Curve, Points, bin_design, design, fit_curve
from .expectation import Posterior, angle_density, enough_bins, expect, place
from .features import Features
from .order import step_probabilities
from .warp import Warp, warp_step

INDEPENDENT_FLAWS = 40  # around the circle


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
        return inliers | (inliers.sum() < 4)


def anneal(features: Features, weights: np.ndarray, rounds: int) -> Posterior:
    """Plain EM from ``(view, bin)`` responsibilities. The variance follows the residual, which anneals it."""
    bins = weights.shape[1]
    table = bin_design(bins, features.prior.shape[1])
    posterior = Posterior(weights, -np.inf, 1 + 0.1 * np.full(len(features.orders), features.power.mean()))
    for _ in range(rounds):
        before = posterior.evidence
        posterior = expect(features, fit_curve(features, posterior.points(features), posterior.variance, table), bins)
        if abs(posterior.evidence - before) < 1e-3 * len(features):
            break
    return posterior


def straighten(features: Features, points: Points, rounds: int) -> tuple[Points, Curve, Warp]:
    """Warp steps alone, which keep the views in their order around the circle."""
    variance = np.ones(len(features.orders))
    for _ in range(2):
        variance = fit_curve(features, points, variance).next_variance()
    for _ in range(rounds):
        points, curve, warp = warp_step(features, points, variance)
        variance = curve.next_variance()
        if np.ptp(warp.step) < 3e-3:
            break
    return points, curve, warp


def straightened(features: Features, radians: np.ndarray, rounds: int) -> tuple[np.ndarray, float]:
    """The views' angles after `straighten`, and their log evidence."""
    before = Points.of_views(features, radians).pooled(120)
    after, curve, _ = straighten(features, before, rounds)
    curve = fit_curve(features, after, curve.next_variance())
    misfit = curve.misfit + 0.5 * len(features) * np.log(curve.variance).sum()
    moves = np.interp(radians, before.radians, after.radians - before.radians, period=2 * np.pi)
    return radians + moves, -misfit - curve.penalty


def converge(
    features: Features,
    points: Points,
    rounds: int,
    most_bins: int,
    in_order: np.ndarray | None = None,
    progress: Progress = silent,
) -> Solution:
    """EM with a warp step in each round, a learned density of angles and an outlier class.

    in_order: ``(view,)`` the present angles in degrees, if the views are in the order of acquisition.
    """
    points, curve, warp = straighten(features, points.pooled(360), 2)
    before = -np.inf
    for done in range(rounds):
        bins = enough_bins(curve, most_bins)
        density = angle_density(points, bins) if in_order is None else None
        steps = None if in_order is None else step_probabilities(in_order, bins)
        posterior = expect(features, curve, bins, density, steps, outliers=True)
        angles, evidence, placed = place(features, curve, posterior, density)
        progress(Update("Refining the angles", done / rounds, angles))
        if done == rounds - 1 or placed.mass.sum() < 3 or (abs(evidence - before) < 0.5 and np.ptp(warp.step) < 2e-3):
            break
        before, in_order = evidence, None if in_order is None else angles
        points, curve, warp = warp_step(features, placed, curve.next_variance())
    return Solution(curve, points, posterior, warp, angles, evidence)


def reweighted(features: Features, solution: Solution) -> Solution:
    """Warp once more, trusting each feature less where its residuals vary smoothly with the angle.

    Such flaws (beam hardening, scatter) do not average out over views as noise does.
    """
    inliers = features.of_views(solution.inliers)
    radians = np.deg2rad(solution.angles[solution.inliers])
    points, variance = Points.of_views(inliers, radians), solution.curve.next_variance()
    residuals = (inliers.values - solution.curve.at(design(radians, features.prior.shape[1])))[np.argsort(radians)]
    white = np.square(np.diff(residuals, axis=0)).mean(0) / 2
    smooth = np.maximum(np.square(residuals).mean(0) - white * (1 + 2 / np.sqrt(len(radians))), 0)
    if not features.sharp or smooth.sum() < 0.05 * white.sum():
        return solution
    trust = np.maximum(white, np.median(white)) + smooth * len(radians) / INDEPENDENT_FLAWS
    for _ in range(4):
        points, _, warp = warp_step(inliers, points, trust)
    angles = solution.angles.copy()
    angles[solution.inliers] = np.rad2deg(points.radians) % 360
    return replace(solution, curve=fit_curve(inliers, points, variance), points=points, warp=warp, angles=angles)
