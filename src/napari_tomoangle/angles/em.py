"""Expectation–maximisation over all views: their angles given the curve, the curve given their angles."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import float32
from scipy import fft

from ..compiled import kernel
from ..metrics import posterior_angles
from ..progress import Progress, Update, silent
from .curve import Curve, Points, bin_design, bin_radians, design, design_slope, fit_curve
from .features import Features
from .order import follow_order, step_probabilities
from .warp import Warp, warp_step

OUTLIER_SHARE = 0.01
INDEPENDENT_FLAWS = 40  # around the circle
BIN_COUNTS = (120, 180, 240, 360, 480, 720, 1080, 1440)


@dataclass(frozen=True, eq=False)
class Posterior:
    """responsibilities: ``(view, bin)`` over a full turn; a row sums to the chance that its view is an inlier."""

    responsibilities: np.ndarray
    evidence: float
    variance: np.ndarray
    order_gain: float = 0.0  # the part of the evidence that is owed to the views' order

    def angles(self) -> np.ndarray:
        """``(view,)`` degrees."""
        return posterior_angles(self.responsibilities)

    def points(self, features: Features) -> Points:
        weights = self.responsibilities
        sums = (weights.T @ features.values).astype(float)
        mass = (np.ones(len(weights), np.float32) @ weights).astype(float)
        return Points(bin_radians(len(mass)), mass, sums, (weights.sum(1) @ features.squares.astype(float)))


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


def expect(
    features: Features,
    curve: Curve,
    bins: int,
    density: np.ndarray | None = None,
    steps: np.ndarray | None = None,
    outliers: bool = False,
) -> Posterior:
    """The E step.

    density: ``(bin,)`` the prior over angles; even if None.
    steps: ``(bin,)`` for views in order, the prior over the turn from each to the next, in place of ``density``.
    """
    path = curve.at(bin_design(bins, curve.coefficients.shape[1]))
    variance = _wide_enough(curve.next_variance(), np.square(path[1:] - path[:-1]).mean(0))
    scaled = path / variance
    offsets = -0.5 * (scaled * path).sum(1) + (np.log(1 / bins) if density is None or steps is not None else np.log(density))
    common = -0.5 * (features.squares @ (1 / variance) + np.log(variance).sum())
    stray = np.full(len(features), -1e30)
    if outliers:
        stray = _as_outliers(features, variance) - common
    weights = features.values @ scaled.T.astype(np.float32)
    evidence = _softmax(weights, offsets.astype(np.float32), stray) + common.sum() - curve.penalty
    order_gain = 0.0 if steps is None else follow_order(weights, steps)
    return Posterior(weights, evidence + order_gain, variance, order_gain)


def _as_outliers(features: Features, variance: np.ndarray) -> np.ndarray:
    """``(view,)`` the log probability of each view as a view of anything."""
    broad = variance + 2 * features.power
    return np.log(OUTLIER_SHARE) - 0.5 * (features.squares @ (1 / broad) + np.log(broad).sum())


def _wide_enough(variance: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """No view may fall between two bins: raise the variance of the fastest features, whose squared ``steps`` are given."""
    ratios = np.sort(steps / variance)[::-1]
    # Capping the largest k ratios at one level leaves them all summing to 3.
    levels = (3 - (ratios.sum() - np.cumsum(ratios))) / np.arange(1, len(ratios) + 1)
    return variance if ratios.sum() <= 3 else np.maximum(variance, steps / levels.max())


@kernel
def _softmax(scores: np.ndarray, offsets: np.ndarray, stray: np.ndarray) -> float:
    """Normalise each row in place, beside one more score ``stray[row]``; return the summed log normalisers."""
    evidence = 0.0
    for view in range(len(scores)):
        row = scores[view]
        top = float32(-3e38)
        for k in range(len(row)):
            row[k] += offsets[k]
            top = max(top, row[k])
        total = float32(0)
        for k in range(len(row)):
            # exp(x) as (1 + x/128 + ...)^128: unlike the library's, this loop vectorises.
            small = max(row[k] - top, float32(-20)) * float32(1 / 128)
            value = float32(1) + small * (float32(1) + small * (float32(0.5) + small * float32(1 / 6)))
            for _ in range(7):
                value *= value
            row[k] = value if small > float32(-0.155) else float32(0)
            total += row[k]
        inlier = top + np.log(total)
        both = max(inlier, stray[view]) + np.log1p(np.exp(-min(abs(inlier - stray[view]), 50.0)))
        scale = float32(np.exp(max(inlier - both, -20.0)) / total)
        for k in range(len(row)):
            row[k] *= scale
        evidence += both
    return evidence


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


def converge(features: Features, points: Points, rounds: int, most_bins: int, in_order: np.ndarray | None = None, progress: Progress = silent) -> Solution:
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


def place(features: Features, curve: Curve, posterior: Posterior, density: np.ndarray | None = None) -> tuple[np.ndarray, float, Points]:
    """The views' angles in degrees, their log evidence, and the points to fit the next curve to.

    Sharp views are finer than any affordable bins, and a fit must not be judged by its bins. They are slid
    along the curve to their nearest point, and the evidence is Laplace's approximation there.
    """
    if not features.sharp:
        return posterior.angles(), posterior.evidence, posterior.points(features).pooled(360)
    weights, variance = posterior.responsibilities, curve.next_variance()
    bins = weights.shape[1]
    best = weights.argmax(1)
    table = bin_design(bins, curve.coefficients.shape[1])
    slope = design_slope(table)
    path, speed, bend = (curve.at(part)[best] for part in (table, slope, design_slope(slope)))
    slide, inverse = np.zeros((len(best), 1)), 1 / variance
    for _ in range(2):
        tangent, residuals = speed + slide * bend, features.values - path - slide * (speed + slide / 2 * bend)
        precision = np.square(tangent) @ inverse + 1
        slide = np.clip(slide + ((residuals * tangent) @ inverse / precision)[:, None], -4 * np.pi / bins, 4 * np.pi / bins)
    residuals = features.values - path - slide * (speed + slide / 2 * bend)
    prior = np.log((1 if density is None else density[best] * bins) / np.sqrt(2 * np.pi * precision))
    inlier = prior - 0.5 * (np.square(residuals) @ inverse + np.log(variance).sum())
    evidence = np.logaddexp(inlier, _as_outliers(features, variance)).sum() - curve.penalty + posterior.order_gain
    radians, mass = bin_radians(bins)[best] + slide[:, 0], weights.sum(1, dtype=float)
    return np.rad2deg(radians) % 360, evidence, Points(radians, mass, mass[:, None] * features.values, mass @ features.squares)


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


def enough_bins(curve: Curve, most: int) -> int:
    """The fewest bins whose spacing does not limit the precision."""
    path = curve.at(bin_design(120, curve.coefficients.shape[1]))
    needed = 120 * np.sqrt(np.square(np.diff(path, axis=0)).mean(0).sum() / (2 * curve.next_variance().min()))
    return min(most, next((count for count in BIN_COUNTS if count >= needed), most))


def angle_density(points: Points, bins: int) -> np.ndarray:
    """``(bin,)`` a smoothed histogram of the angles, which few views keep close to even."""
    views = points.mass.sum()
    histogram = np.bincount(np.rint(points.radians * (bins / (2 * np.pi))).astype(int) % bins, points.mass, bins)
    occupied = np.count_nonzero(np.add.reduceat(histogram, np.arange(0, bins, bins // 60)) > views / 600) / 60
    width = 2.5 * occupied / np.sqrt(views) + 0.02
    smooth = fft.irfft(fft.rfft(histogram) * np.exp(-0.5 * (np.arange(bins // 2 + 1) * width) ** 2), bins)
    even = 10 + 0.01 * views
    return (np.maximum(smooth, 0) + even / bins) / (views + even)
