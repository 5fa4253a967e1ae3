"""The closed curve on which all views lie, fitted to views of known angle (EM's M step)."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ...runtime.compiling import kernel
from .moments import Moments, term_counts

DEGREE_BINS = 360  # fine enough to fit any curve to
COARSE_BINS = 120  # fine enough to compare starts
FAINT = 1e-4  # views' worth of probability under which a point is dropped
ON_EDGE = 0.01  # of a bin; keeps points that lie on its edge from rounding into the one before
MANY_VIEWS = 60  # from here on, a wide gap between the angles is no accident


@kernel
def design(radians: np.ndarray, terms: int) -> np.ndarray:
    """``(parity, angle, term)``: 1, cos 2θ, sin 2θ, cos 4θ, … if even; 1, cos θ, sin θ, cos 3θ, … if odd."""
    table = np.empty((2, len(radians), terms))
    for index in range(len(radians)):
        unit = complex(np.cos(radians[index]), np.sin(radians[index]))
        table[0, index, 0] = table[1, index, 0] = 1
        wave = 1 + 0j
        for harmonic in range(1, terms):
            wave *= unit
            term = harmonic - 1 + harmonic % 2
            table[harmonic % 2, index, term] = wave.real
            table[harmonic % 2, index, term + 1] = wave.imag
    return table


def design_slope(table: np.ndarray) -> np.ndarray:
    """The derivative of a `design` table by the angle."""
    harmonics = np.arange(2, table.shape[2], 2) - np.arange(2)[:, None, None]
    slope = np.zeros_like(table)
    slope[..., 1::2], slope[..., 2::2] = -harmonics * table[..., 2::2], harmonics * table[..., 1::2]
    return slope


@lru_cache(maxsize=64)
def bin_design(bins: int, terms: int) -> np.ndarray:
    return design(bin_radians(bins), terms)


def bin_radians(bins: int) -> np.ndarray:
    return np.arange(bins) * (2 * np.pi / bins)


@dataclass(frozen=True, eq=False)
class Points:
    """Views pooled by angle: all that the curve's fit needs of them.

    radians, mass: ``(point,)``. sums: ``(point, moment)``. squares: ``(moment,)`` summed over all views.
    """

    radians: np.ndarray
    mass: np.ndarray
    sums: np.ndarray
    squares: np.ndarray

    @classmethod
    def of_views(cls, moments: Moments, radians: np.ndarray) -> Points:
        return cls(radians, np.ones(len(radians)), moments.values.astype(float), moments.squares.sum(0, dtype=float))

    def moved(self, radians: np.ndarray) -> Points:
        return replace(self, radians=radians)

    def pooled(self, count: int) -> Points:
        """At most ``count`` points, each at the mean angle of what it holds."""
        radians = self.radians % (2 * np.pi)
        order = np.argsort(radians)
        order = order[self.mass[order] > FAINT]
        group = (radians[order] * (count / (2 * np.pi)) + ON_EDGE).astype(int)
        first = np.flatnonzero(np.diff(group, prepend=-1))
        mass = np.add.reduceat(self.mass[order], first)
        middle = np.add.reduceat((radians * self.mass)[order], first) / mass
        # Views too faint to keep still count in the squares, which errs towards more noise.
        return Points(middle, mass, np.add.reduceat(self.sums[order], first), self.squares)


@dataclass(frozen=True, eq=False)
class Curve:
    """coefficients: ``(moment, term)`` of the moments less their means.

    variance: ``(moment,)`` assumed in this fit. residual: ``(moment,)`` the variance that the fit found.
    size, freedom: what the coefficients' size, and their being fixed by the data, cost in log evidence.
    misfit: half the squared residuals over ``variance``.
    factors: ``(moment, term, term)`` lower Cholesky factors of the coefficients' posterior precision.
    used: how many coefficients the data has fixed.
    """

    coefficients: np.ndarray
    odd: np.ndarray
    variance: np.ndarray
    residual: np.ndarray
    size: float
    freedom: float
    misfit: float
    factors: np.ndarray
    used: float

    @property
    def penalty(self) -> float:
        return self.size + self.freedom

    def at(self, table: np.ndarray) -> np.ndarray:
        """``(angle, moment)`` the curve, or its slope, at the angles of a design table."""
        both = table @ self.coefficients.T
        return np.where(self.odd, both[1], both[0])

    def next_variance(self) -> np.ndarray:
        """Each moment's own residual, but never less than is usual, so that no single one captures the angles."""
        return np.maximum(self.residual, max(1.0, np.sort(self.residual)[(len(self.residual) - 1) // 2]))


def fit_curve(moments: Moments, points: Points, variance: np.ndarray, table: np.ndarray | None = None) -> Curve:
    """One ridge regression per moment. ``table`` is the points' design, if the caller has it."""
    table = design(points.radians, moments.prior.shape[1]) if table is None else table
    gram = (table.transpose(0, 2, 1) * points.mass) @ table
    cross = points.sums.T @ table
    odd = moments.orders % 2
    coefficients, factors, residual, size, freedom, misfit, used = _ridge(
        gram, cross, points.squares, moments.prior, moments.means, odd, term_counts(moments.orders), variance
    )
    return Curve(coefficients, odd == 1, variance, residual, size, freedom, misfit, factors, used)


@kernel
def _ridge(
    gram: np.ndarray,
    cross: np.ndarray,
    squares: np.ndarray,
    prior: np.ndarray,
    means: np.ndarray,
    odd: np.ndarray,
    counts: np.ndarray,
    variance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float, float, float]:
    coefficients = np.zeros(prior.shape)
    factors = np.zeros((*prior.shape, prior.shape[1]))
    residual = np.empty(len(prior))
    size = freedom = misfit = all_used = 0.0
    for moment in range(len(prior)):
        terms, weight = counts[moment], 1 / variance[moment]
        normal, target = gram[odd[moment]], cross[odd[moment], moment]
        factor, solution, spread = factors[moment], coefficients[moment], prior[moment]
        used = 0.0
        for row in range(terms):
            for column in range(row + 1):
                total = weight * normal[row, column] + (1 / spread[row] if row == column else 0.0)
                for k in range(column):
                    total -= factor[row, k] * factor[column, k]
                factor[row, column] = (
                    total / factor[column, column] if column < row else np.sqrt(max(total, 1 / spread[row]))
                )
            gain = factor[row, row] ** 2 * spread[row]
            freedom += 0.5 * np.log(gain)
            used += 1 - 1 / gain
            # The prior is on the raw moment, so here the constant term is centred on minus the mean.
            total = weight * target[row] - (means[moment] / spread[0] if row == 0 else 0.0)
            for k in range(row):
                total -= factor[row, k] * solution[k]
            solution[row] = total / factor[row, row]
        for row in range(terms - 1, -1, -1):
            solution[row] /= factor[row, row]
            for k in range(row):
                solution[k] -= factor[row, k] * solution[row]
        left = squares[moment]
        for row in range(terms):
            size += 0.5 * (solution[row] + (means[moment] if row == 0 else 0.0)) ** 2 / spread[row]
            fitted = 0.0
            for k in range(terms):
                fitted += normal[row, k] * solution[k]
            left += solution[row] * (fitted - 2 * target[row])
        misfit, all_used = misfit + 0.5 * weight * left, all_used + used
        residual[moment] = max(left, 0.0) / max(normal[0, 0] - used, 0.5)
    return coefficients, factors, residual, size, freedom, misfit, all_used
