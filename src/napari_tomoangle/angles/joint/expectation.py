"""The views' angles, given the curve (EM's E step)."""

from dataclasses import dataclass

import numpy as np
from numpy import float32
from scipy import fft

from ...model.circle import full_turn, posterior_angles
from ...runtime.compiling import kernel
from .curve import COARSE_BINS, DEGREE_BINS, Curve, Points, bin_design, bin_radians, design_slope
from .moments import Moments
from .order import follow_order

OUTLIER_SHARE = 0.01
BIN_COUNTS = (120, 180, 240, 360, 480, 720, 1080, 1440)
OUTLIER_BREADTH = 2  # a view of another object differs from this one's by the power of both
WIDEST_STEP = 3  # between two bins, squared, in noise variances
NEGLIGIBLE = -20.0  # a log probability; going lower only brings denormal numbers, on which CPUs crawl
FARTHEST_SLIDE = 2  # bins; the curve is a parabola no farther
SECTORS, OCCUPIED = 60, 0.1  # a sector of the circle counts as occupied from this part of an even share
BANDWIDTH, LEAST_BANDWIDTH = 2.5, 0.02  # radians of the density's kernel: over √views, and at least
EVEN_VIEWS = 10  # imaginary ones, spread evenly, so that few real views cannot empty a place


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

    def points(self, moments: Moments) -> Points:
        weights = self.responsibilities
        sums = (weights.T @ moments.values).astype(float)
        mass = (np.ones(len(weights), np.float32) @ weights).astype(float)
        return Points(bin_radians(len(mass)), mass, sums, (weights.sum(1) @ moments.squares.astype(float)))


def expect(
    moments: Moments,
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
    offsets = -0.5 * (scaled * path).sum(1) + (
        np.log(1 / bins) if density is None or steps is not None else np.log(density)
    )
    common = -0.5 * (moments.squares @ (1 / variance) + np.log(variance).sum())
    stray = np.full(len(moments), -1e30)
    if outliers:
        stray = _as_outliers(moments, variance) - common
    weights = moments.values @ scaled.T.astype(np.float32)
    evidence = _softmax(weights, offsets.astype(np.float32), stray) + common.sum() - curve.penalty
    order_gain = 0.0 if steps is None else follow_order(weights, steps)
    return Posterior(weights, evidence + order_gain, variance, order_gain)


def _as_outliers(moments: Moments, variance: np.ndarray) -> np.ndarray:
    """``(view,)`` the log probability of each view as a view of anything."""
    broad = variance + OUTLIER_BREADTH * moments.power
    return np.log(OUTLIER_SHARE) - 0.5 * (moments.squares @ (1 / broad) + np.log(broad).sum())


def _wide_enough(variance: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """No view may fall between two bins, so the moments with the largest squared ``steps`` get more variance."""
    ratios = np.sort(steps / variance)[::-1]
    # Capping the largest k ratios at one level leaves them all summing to `WIDEST_STEP`.
    levels = (WIDEST_STEP - (ratios.sum() - np.cumsum(ratios))) / np.arange(1, len(ratios) + 1)
    return variance if ratios.sum() <= WIDEST_STEP else np.maximum(variance, steps / levels.max())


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
            small = max(row[k] - top, float32(NEGLIGIBLE)) * float32(1 / 128)
            value = float32(1) + small * (float32(1) + small * (float32(0.5) + small * float32(1 / 6)))
            for _ in range(7):
                value *= value
            row[k] = value if small > float32(0.99 * NEGLIGIBLE / 128) else float32(0)
            total += row[k]
        inlier = top + np.log(total)
        both = max(inlier, stray[view]) + np.log1p(np.exp(max(-abs(inlier - stray[view]), 2 * NEGLIGIBLE)))
        scale = float32(np.exp(max(inlier - both, NEGLIGIBLE)) / total)
        for k in range(len(row)):
            row[k] *= scale
        evidence += both
    return evidence


def place(
    moments: Moments, curve: Curve, posterior: Posterior, density: np.ndarray | None = None
) -> tuple[np.ndarray, float, Points]:
    """The views' angles in degrees, their log evidence, and the points to fit the next curve to.

    Sharp views are finer than any affordable bins, and a fit must not be judged by its bins. They are slid
    along the curve to their nearest point, and the evidence is Laplace's approximation there.
    """
    if not moments.sharp:
        return posterior.angles(), posterior.evidence, posterior.points(moments).pooled(DEGREE_BINS)
    weights, variance = posterior.responsibilities, curve.next_variance()
    bins = weights.shape[1]
    best = weights.argmax(1)
    table = bin_design(bins, curve.coefficients.shape[1])
    slope = design_slope(table)
    path, speed, bend = (curve.at(part)[best] for part in (table, slope, design_slope(slope)))
    slide, inverse, farthest = np.zeros((len(best), 1)), 1 / variance, FARTHEST_SLIDE * 2 * np.pi / bins
    for _ in range(2):
        tangent, residuals = speed + slide * bend, moments.values - path - slide * (speed + slide / 2 * bend)
        precision = np.square(tangent) @ inverse + 1
        slide = np.clip(slide + ((residuals * tangent) @ inverse / precision)[:, None], -farthest, farthest)
    residuals = moments.values - path - slide * (speed + slide / 2 * bend)
    prior = np.log((1 if density is None else density[best] * bins) / np.sqrt(2 * np.pi * precision))
    inlier = prior - 0.5 * (np.square(residuals) @ inverse + np.log(variance).sum())
    evidence = np.logaddexp(inlier, _as_outliers(moments, variance)).sum() - curve.penalty + posterior.order_gain
    radians, mass = bin_radians(bins)[best] + slide[:, 0], weights.sum(1, dtype=float)
    return (
        full_turn(np.rad2deg(radians)),
        evidence,
        Points(radians, mass, mass[:, None] * moments.values, mass @ moments.squares),
    )


def enough_bins(curve: Curve, most: int) -> int:
    """The fewest bins whose spacing does not limit the precision."""
    path = curve.at(bin_design(COARSE_BINS, curve.coefficients.shape[1]))
    needed = COARSE_BINS * np.sqrt(np.square(np.diff(path, axis=0)).mean(0).sum() / (2 * curve.next_variance().min()))
    return min(most, next((count for count in BIN_COUNTS if count >= needed), most))


def angle_density(points: Points, bins: int) -> np.ndarray:
    """``(bin,)`` a smoothed histogram of the angles, which few views keep close to even."""
    views = points.mass.sum()
    histogram = np.bincount(np.rint(points.radians * (bins / (2 * np.pi))).astype(int) % bins, points.mass, bins)
    occupied = (
        np.count_nonzero(np.add.reduceat(histogram, np.arange(0, bins, bins // SECTORS)) > OCCUPIED * views / SECTORS)
        / SECTORS
    )
    width = BANDWIDTH * occupied / np.sqrt(views) + LEAST_BANDWIDTH
    smooth = fft.irfft(fft.rfft(histogram) * np.exp(-0.5 * (np.arange(bins // 2 + 1) * width) ** 2), bins)
    even = EVEN_VIEWS + OUTLIER_SHARE * views
    return (np.maximum(smooth, 0) + even / bins) / (views + even)
