"""Gauss–Newton steps that stretch and squeeze the angle axis.

EM only creeps along such warps, because the curve and the angles must move together. Here the curve is
eliminated (variable projection) and the warp is piecewise linear between knots at quantiles of the angles.
"""

from dataclasses import dataclass

import numpy as np

from ...model.circle import Gaps
from ...runtime.compiling import kernel
from .curve import MANY_VIEWS, Curve, Points, design, design_slope, fit_curve
from .moments import Moments, term_counts

FEWEST_KNOTS, MOST_KNOTS = 3, 32  # finer warps are left to EM, which is quick on them
# Relative variances of the gaps between knots, beyond chance: from evenly spread angles to any spread at all.
UNEVENNESS = np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30])
HELD = 100  # times the Hessian's trace: stiff enough to forbid a move
LONGEST_STEP = 0.3  # radians within which the linear model holds
BACKTRACKING = np.array([1, 1 / 3, 1 / 10])
FEWEST_POINTS, NOTABLE_GAP = 8, 1.5  # to look for a false gap among; and its width over that of chance
ALIKE = 0.05  # of the squared distance that a true gap of this width would put between its sides


@dataclass(frozen=True, eq=False)
class Warp:
    """knots: ``(knot,)`` radians over a half turn. covariance: of their positions. step: their best move."""

    knots: np.ndarray
    covariance: np.ndarray
    step: np.ndarray

    def uncertainty(self, radians: np.ndarray, inliers: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The standard deviation that the warp gives these angles, less their common rotation, in radians."""
        hats = _hats(self.knots, radians)
        hats -= hats[inliers].mean(0)
        return np.sqrt(np.maximum(((hats @ self.covariance) * hats).sum(1), 0))


def warp_step(
    moments: Moments, points: Points, variance: np.ndarray, held: np.ndarray | None = None, whole: bool = False
) -> tuple[Points, Curve, Warp]:
    """Move the points towards higher evidence, and fit the curve to them there.

    held: ``(point,)`` a pattern of moves that the step must stay clear of. whole: the curve is taken to be closed.
    """
    # A curve that is cut open is cheaper, so the evidence would prise apart views that plainly are neighbours.
    closed = points if whole else _without_false_gap(moments, points)
    points, occam = closed or points, float(closed is None)
    table = design(points.radians, moments.prior.shape[1])
    curve = fit_curve(moments, points, variance, table)
    knots = _knots(points)
    hats = _hats(knots, points.radians)
    hessian, gradient = _normal_equations(moments, points, curve, table, hats, occam)
    if held is not None:
        pattern = hats.T @ held
        hessian += HELD * np.trace(hessian) * np.outer(pattern, pattern) / (pattern @ pattern)

    # Evenly spread angles are a prior only as far as the data bear it out: the strength is chosen by evidence.
    count = len(knots)
    difference = (np.roll(np.eye(count), 1, axis=1) - np.eye(count)) * count / np.pi
    uneven = np.diff(knots, append=knots[0] + np.pi) * count / np.pi - 1
    strengths = 1 / (count / points.mass.sum() + UNEVENNESS)
    precisions = hessian + strengths[:, None, None] * (difference.T @ difference) + 1.0  # 1.0 pins the rotation
    pulls = gradient - strengths[:, None] * (difference.T @ uneven)
    steps = np.linalg.solve(precisions, pulls[..., None])[..., 0]
    evidence = (steps * pulls).sum(1) - strengths * (uneven @ uneven) + (count - 1) * np.log(strengths)
    best = np.argmax(evidence - np.linalg.slogdet(precisions)[1])
    warp = Warp(knots, np.linalg.inv(precisions[best]), steps[best])

    def cost(fit: Curve, step: np.ndarray) -> float:
        unevenness = 0.5 * strengths[best] * np.square(uneven + difference @ step).sum()
        return fit.misfit + fit.size + occam * fit.freedom + unevenness

    longest = min(1.0, LONGEST_STEP / (np.abs(warp.step).max() + 1e-12))
    for length in longest * BACKTRACKING:
        moved = points.moved(points.radians + hats @ (length * warp.step))
        trial = fit_curve(moments, moved, variance)
        if cost(trial, length * warp.step) < cost(curve, 0 * warp.step):
            return moved, trial, Warp(knots, warp.covariance, length * warp.step)
    return points, curve, Warp(knots, warp.covariance, 0 * warp.step)


def _without_false_gap(moments: Moments, points: Points) -> Points | None:
    """The points with their widest gap closed up, if the views on its two sides look alike. Else None."""
    views = points.mass.sum()
    if views < MANY_VIEWS:
        return None
    held = np.flatnonzero(points.mass > 0.5)
    around = Gaps.of(points.radians[held], np.pi)
    held, gaps = held[around.order], around.widths
    turns = points.radians[held] // np.pi
    usual = np.pi * np.log(views) / views  # the widest gap that chance leaves
    if len(held) < FEWEST_POINTS or gaps.max() < NOTABLE_GAP * usual:
        return None
    last, shape = gaps.argmax(), slice(int(moments.has_centroid), None)
    after = np.arange(last + 1, last + 3)
    odd = moments.orders % 2
    values = points.sums[held] / points.mass[held, None] + odd * moments.means
    values *= 1 - 2 * odd * (turns[:, None] % 2)
    beyond = values[after % len(held)] * (1 - 2 * odd * (after[:, None] // len(held)))
    apart = np.square(values[[last - 1, last]].mean(0) - beyond.mean(0))[shape].sum() - len(odd)
    if apart > ALIKE * (moments.prior * (1 - np.cos(moments.harmonics * gaps.max())))[shape, 1:].sum():
        return None
    along = (points.radians - around.places[last] - gaps.max() / 2) % np.pi - np.pi / 2
    stretch = (np.pi - min(gaps.max(), 2 * usual)) / (np.pi - gaps.max()) - 1
    return points.moved(points.radians + stretch * along.clip(-(np.pi - gaps.max()) / 2, (np.pi - gaps.max()) / 2))


def _knots(points: Points) -> np.ndarray:
    around = Gaps.of(points.radians, np.pi)
    mass = points.mass[around.order]
    count = int(np.clip(round(mass.sum()), FEWEST_KNOTS, MOST_KNOTS))
    ranks = (np.cumsum(mass) - mass / 2) / mass.sum()
    knots = np.interp((np.arange(count) + 0.5) / count, ranks, around.places)
    return knots * (1 - 1e-6) + np.arange(count) * (1e-6 * np.pi / count)  # keeps equal angles' knots apart


def _hats(knots: np.ndarray, radians: np.ndarray) -> np.ndarray:
    """``(angle, knot)`` linear interpolation, with the period of a half turn."""
    count = len(knots)
    place = np.interp((radians - knots[0]) % np.pi, np.append(knots - knots[0], np.pi), np.arange(count + 1))
    before, rows = place.astype(int), np.arange(len(radians))
    hats = np.zeros((len(radians), count))
    hats[rows, before % count] = 1 - (place - before)
    hats[rows, (before + 1) % count] = place - before
    return hats


def _normal_equations(
    moments: Moments, points: Points, curve: Curve, table: np.ndarray, hats: np.ndarray, occam: float
) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian and the gradient of the log evidence by the knots' positions; ``occam`` weighs freedom."""
    slopes = design_slope(table)
    speed = curve.at(slopes)
    pull = speed / curve.variance
    residuals = points.sums - points.mass[:, None] * curve.at(table)
    absorbed, freedom = _absorbed(
        table,
        hats,
        pull * points.mass[:, None],
        curve.factors,
        curve.variance,
        moments.orders % 2,
        term_counts(moments.orders),
    )
    # Points that spread out give the curve more freedom, which costs evidence.
    spreading = points.mass * ((table @ freedom) * slopes).sum((0, 2))
    hessian = (hats.T * (points.mass * (speed * pull).sum(1))) @ hats - absorbed.T @ absorbed
    return hessian, hats.T @ ((residuals * pull).sum(1) - occam * spreading)


@kernel
def _absorbed(
    table: np.ndarray,
    hats: np.ndarray,
    pull: np.ndarray,
    factors: np.ndarray,
    variance: np.ndarray,
    odd: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """What of each knot's move the curve can follow, whitened; and per parity Σ covariance / variance."""
    knots, most = hats.shape[1], table.shape[2]
    cross = np.zeros((len(counts), knots, most))
    for point in range(len(hats)):
        for knot in range(knots):
            if hats[point, knot] > 0:
                for moment in range(len(counts)):
                    weight = hats[point, knot] * pull[point, moment]
                    for term in range(counts[moment]):
                        cross[moment, knot, term] += weight * table[odd[moment], point, term]
    absorbed = np.empty((counts.sum(), knots))
    freedom = np.zeros((2, most, most))
    inverse = np.empty((most, most))
    done = 0
    for moment in range(len(counts)):
        factor, total = factors[moment], freedom[odd[moment]]
        for row in range(counts[moment]):
            for knot in range(knots):
                absorbed[done + row, knot] = cross[moment, knot, row]
            inverse[row] = 0
            inverse[row, row] = 1
            for k in range(row):
                weight = factor[row, k]
                for knot in range(knots):
                    absorbed[done + row, knot] -= weight * absorbed[done + k, knot]
                for term in range(k + 1):
                    inverse[row, term] -= weight * inverse[k, term]
            scale = 1 / factor[row, row]
            for knot in range(knots):
                absorbed[done + row, knot] *= scale
            for term in range(row + 1):
                inverse[row, term] *= scale
            for k in range(row + 1):
                weight = inverse[row, k] / variance[moment]
                for term in range(row + 1):
                    total[k, term] += weight * inverse[row, term]
        done += counts[moment]
    return absorbed, freedom
