"""The consistency of a fan's views, in low orders.

A fan's ray at column u is the parallel ray at θ − γ and R sin γ, with γ = atan(u / R). So its views are linear in
the coefficients of one consistent parallel sinogram. Those are eliminated, and Gauss–Newton steps move every view's
angle and shift, the axis and the fan at once, which takes out even the smoothest warp.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import legendre
from scipy import linalg

from ...model.resampling import resample

COLUMNS, BINS = 64, 180
MIXING = 1.35  # a fan spreads each order over its neighbours, so the model needs so many times the data's
MARGIN, WIDEST_FAN = 1.06, 0.8  # object radii; radians at its rim, as a tangent
LONGEST_STEP, STEP_SPREAD = 0.25, 0.5  # radians
FIRST_JITTER, LEAST_JITTER = 0.01, 3e-4  # of the radius
AXIS_SPREAD, FAN_SPREAD = 0.05, 0.15  # of one step, in the same units as the limits above
FINEST = 3e-3  # of the views' change: the best that the model can do
STRAY, MOVE = 4, 6  # squared residuals, over the usual, that halve a view's weight; and in variances, that move it
TRUSTED = 0.7  # of the views, while the rest are doubted
PLACING = 3  # rounds between the chances for views to jump
ANGLE, SHIFT, FAN = range(3)


@dataclass(frozen=True, eq=False)
class FanFit:
    """radians, shifts: ``(view,)``. fan: as in a `Geometry`. jitter: the shifts' standard deviation.

    misfit: the residuals' variance beyond the noise, over that of the views' change.
    """

    radians: np.ndarray
    shifts: np.ndarray
    centre: float
    fan: float = 0.0
    jitter: float = np.inf
    evidence: float = -np.inf
    misfit: float = np.inf


def converged(
    sinograms: np.ndarray,
    ends: np.ndarray,
    fit: FanFit,
    order: int,
    rounds: int,
    fan: bool = True,
    axis: bool = True,
    doubting: int = 0,
) -> FanFit:
    """sinograms: ``(mix, view, column)`` in units of their noise. ends: the columns between which the object stays.

    fan, axis: whether they may change.
    doubting: first rounds without the views that fit worst, since a stray cluster holds itself in place.
    """
    radius, weights, variance = MARGIN * np.abs(ends - fit.centre).max(), np.ones(len(fit.radians)), None
    best = fit = replace(fit, jitter=min(fit.jitter, FIRST_JITTER * radius), evidence=-np.inf)
    for done in range(doubting + rounds):
        model = _Model(sinograms, fit, radius, order, weights, variance)
        weights, variance = model.next_weights, model.next_variance
        if done < doubting:
            weights = np.where(model.squares > np.quantile(model.squares, TRUSTED), 1e-3, weights)
        if done > doubting or not doubting:
            best = max(best, replace(fit, evidence=model.evidence, misfit=model.misfit), key=lambda one: one.evidence)
        fit = model.stepped(fan, axis)
        if done % PLACING == PLACING - 1:
            fit = replace(fit, radians=fit.radians + model.jumps())
    return best


class _Model:
    """The best coefficients for one fit. Arrays of the views are ``(view, order, mix)``; lengths are radii."""

    def __init__(
        self, sinograms: np.ndarray, fit: FanFit, radius: float, order: int, weights: np.ndarray, variance: float | None
    ) -> None:
        self.fit, self.radius, self.weights = fit, radius, weights
        places = (np.arange(COLUMNS) - (COLUMNS - 1) / 2) / (COLUMNS / 2)
        polynomials, slopes = _polynomials(places, order)
        views = np.stack([resample(rows, COLUMNS, fit.centre + fit.shifts, 2 * radius) for rows in sinograms], 2)
        self.values = values = polynomials.T @ views * np.sqrt(2 * radius / COLUMNS)
        self.shifting, self.slanting = -slopes.T @ polynomials, -(polynomials.T * places) @ polynomials
        orders, self.harmonics, terms = _terms(places, fit.fan * radius, int(MIXING * order) + 1)
        self.basis, change = polynomials.T @ terms, values.var(0).mean(1)
        self.variance = variance or 1 + 0.03 * change.mean()

        power = np.convolve(np.pad(change, 1, "edge"), [0.25, 0.5, 0.25], "valid") + 1
        power = power[orders.clip(max=order)] * np.minimum(1, order / orders.clip(1)) ** 3
        prior = np.where(self.harmonics == 0, np.square(values).mean((0, 2)).max(), 4 * power / (orders + 1))
        design = self._design(fit.radians)
        self.weighted = design * (weights / self.variance)[:, None, None]
        flat, weighted = design.reshape(-1, len(prior)), self.weighted.reshape(-1, len(prior))
        self.factor = linalg.cholesky(weighted.T @ flat + np.diag(1 / prior), lower=True, check_finite=False)
        right = weighted.T @ values.reshape(len(flat), -1)
        self.coefficients = linalg.cho_solve((self.factor, True), right, check_finite=False)
        self.residuals = values - design @ self.coefficients
        self.turning = self._design(fit.radians, 1j * self.harmonics) @ self.coefficients

        squares, gains = np.square(self.residuals).sum((1, 2)), np.square(np.diag(self.factor)) * prior
        self.squares = squares
        self.next_weights = np.minimum(1, 2 / (1 + squares / (STRAY * np.median(squares) + 1e-30)))
        free = (weights.sum() * values.shape[1] - (1 - 1 / gains).sum()) * values.shape[2] - weights.sum()
        self.next_variance = max(weights @ squares / max(free, 1), FINEST**2 * change.sum(), 0.5)
        self.misfit = float((self.next_variance - 1) / change.mean())
        # The evidence at the variance that the fit has found, with each view's angle and shift integrated out.
        speeds = (np.square(slope).sum((1, 2)) / self.next_variance for slope in (self.turning, self.shifting @ values))
        jitter = fit.jitter / radius
        costs = [
            values.size * np.log(self.next_variance),
            values[0].size * np.log1p((squares / self.next_variance).mean() / values[0].size) * len(values),
            np.square(self.coefficients).sum(1) @ (1 / prior) + values.shape[2] * np.log(gains).sum(),
            sum(np.log1p(speed * spread**2).sum() for speed, spread in zip(speeds, (1, jitter), strict=True)),
            np.square(fit.shifts / fit.jitter).sum(),
        ]
        self.evidence = -0.5 * float(sum(costs))

    def _design(self, radians: np.ndarray, factors: np.ndarray | float = 1.0) -> np.ndarray:
        """``(angle, order, term)``."""
        waves = (np.exp(1j * radians[:, None] * np.arange(self.harmonics.max() + 1))[:, self.harmonics] * factors)[
            :, None
        ]
        return waves.real * self.basis.real - waves.imag * self.basis.imag

    def stepped(self, fan: bool, axis: bool) -> FanFit:
        fit, count, gains = self.fit, len(self.weights), (self.weights / self.variance)[:, None, None]
        slopes = np.stack([self.turning, -self.shifting @ self.values, self.slanting @ self.turning])
        slopes = np.concatenate([slopes, slopes[SHIFT, None]])  # the last two move all views alike
        cross = (slopes.transpose(0, 1, 3, 2) @ self.weighted).reshape(4, count, -1)
        cross = np.concatenate([cross[:FAN].reshape(2 * count, -1), cross[FAN:].sum(1)])
        absorbed = linalg.solve_triangular(
            self.factor, cross.reshape(-1, len(self.factor)).T, lower=True, check_finite=False
        )
        absorbed = absorbed.T.reshape(len(cross), -1)
        places = np.stack([*np.arange(2 * count).reshape(2, count), *np.full((count, 2), [2 * count, 2 * count + 1]).T])
        hessian, pulls = -absorbed @ absorbed.T, np.zeros(len(cross))
        np.add.at(hessian, (places[:, None], places), np.einsum("avjm,bvjm->abv", slopes * gains, slopes))
        np.add.at(pulls, places, (slopes * gains * self.residuals).sum((2, 3)))

        each, jitter = slice(count, 2 * count), fit.jitter / self.radius
        spreads = np.repeat(
            [STEP_SPREAD, jitter, FAN_SPREAD * fan + 1e-9, AXIS_SPREAD * axis + 1e-9], [count, count, 1, 1]
        )
        pulls[each] -= fit.shifts / self.radius / jitter**2
        covariance = np.linalg.inv(hessian * spreads * spreads[:, None] + np.eye(len(pulls)))
        step = spreads * (covariance @ (spreads * pulls))
        step *= min(1.0, LONGEST_STEP / (np.quantile(np.abs(step[:count]), 0.9) + 1e-12))
        shifts = fit.shifts + self.radius * step[each]
        # MacKay's update, as in matching.
        jitter = np.sqrt(shifts @ shifts / max(count - np.trace(covariance[each, each]), 1e-3))
        return FanFit(
            fit.radians + step[:count].clip(-LONGEST_STEP, LONGEST_STEP),
            shifts,
            fit.centre + self.radius * float(step[-1]),
            float(np.clip(fit.fan * self.radius + step[-2], -WIDEST_FAN, WIDEST_FAN)) / self.radius,
            float(np.clip(jitter, LEAST_JITTER * self.radius, 10 * FIRST_JITTER * self.radius)),
        )

    def jumps(self) -> np.ndarray:
        """``(view,)`` radians to a place on the curve that suits a view clearly better than its own."""
        grid = np.arange(BINS) * 2 * np.pi / BINS
        curve, values = (
            (self._design(grid) @ self.coefficients).reshape(BINS, -1),
            self.values.reshape(len(self.values), -1),
        )
        distances = np.square(values).sum(1)[:, None] - 2 * values @ curve.T + np.square(curve).sum(1)
        jumps = (grid[distances.argmin(1)] - self.fit.radians + np.pi) % (2 * np.pi) - np.pi
        better = distances.min(1) < self.squares - MOVE * self.variance
        return jumps * (better & (np.abs(jumps) > LONGEST_STEP))


def _polynomials(places: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """``(place, order)`` orthonormal ones, and their slopes."""
    values, scale = np.linalg.qr(legendre.legvander(places, order))
    return values, legendre.legvander(places, order - 1) @ legendre.legder(np.linalg.inv(scale))


def _terms(places: np.ndarray, fan: float, order: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each term's order and harmonic, and ``(place, term)`` the profile whose real part is its view at the angle 0."""
    kinds = [
        (n, m, phase) for n in range(order + 1) for m in range(n % 2, n + 1, 2) for phase in (1, 1j)[: 1 + (m > 0)]
    ]
    orders, harmonics, phases = map(np.array, zip(*kinds, strict=True))
    slants = np.arctan(fan * places)
    profiles = legendre.legvander(places * np.cos(slants) * np.hypot(1, fan), order)[:, orders]
    waves = np.exp(-1j * slants[:, None] * np.arange(order + 1))[:, harmonics]
    return orders, harmonics, profiles * waves * phases * np.sqrt((2 * orders + 1) / len(places))
