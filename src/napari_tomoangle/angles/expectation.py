"""The views' angles, given the curve (EM's E step)."""

from dataclasses import dataclass

import numpy as np
from numpy import float32
from scipy import fft

from ..compiled import kernel
from ..metrics import posterior_angles
from .curve import Curve, Points, bin_design, bin_radians, design_slope
from .features import Features
from .order import follow_order

OUTLIER_SHARE = 0.01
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
    offsets = -0.5 * (scaled * path).sum(1) + (
        np.log(1 / bins) if density is None or steps is not None else np.log(density)
    )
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
    """No view may fall between two bins, so the features with the largest squared ``steps`` get more variance."""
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


def place(
    features: Features, curve: Curve, posterior: Posterior, density: np.ndarray | None = None
) -> tuple[np.ndarray, float, Points]:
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
        slide = np.clip(
            slide + ((residuals * tangent) @ inverse / precision)[:, None], -4 * np.pi / bins, 4 * np.pi / bins
        )
    residuals = features.values - path - slide * (speed + slide / 2 * bend)
    prior = np.log((1 if density is None else density[best] * bins) / np.sqrt(2 * np.pi * precision))
    inlier = prior - 0.5 * (np.square(residuals) @ inverse + np.log(variance).sum())
    evidence = np.logaddexp(inlier, _as_outliers(features, variance)).sum() - curve.penalty + posterior.order_gain
    radians, mass = bin_radians(bins)[best] + slide[:, 0], weights.sum(1, dtype=float)
    return (
        np.rad2deg(radians) % 360,
        evidence,
        Points(radians, mass, mass[:, None] * features.values, mass @ features.squares),
    )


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
