"""Views as coefficients that obey the Helgason–Ludwig consistency conditions.

The coefficient of the detector polynomial of order n is a trigonometric polynomial in the angle, with
harmonics m ≤ n of n's parity. Orthonormal polynomials keep the noise white.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft

from ..measures import some_views
from .views import Views

HIGHEST_ORDER = 56
MOST_FEATURES = 80


@dataclass(frozen=True, eq=False)
class Features:
    """values: ``(view, feature)`` less their mean, in units of the noise, by ascending order.

    means, orders: ``(feature,)``.
    prior: ``(feature, term)`` the variance of each term of `curve.design`; 0 where it is forbidden.
    has_centroid: the first feature is the position of the centroid that the others were taken around.
    symmetric: the prior is that of a mirror-symmetric object.
    """

    values: np.ndarray
    means: np.ndarray
    orders: np.ndarray
    prior: np.ndarray
    has_centroid: bool
    symmetric: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def squares(self) -> np.ndarray:
        return np.square(self.values)

    @cached_property
    def power(self) -> np.ndarray:
        """``(feature,)`` the variance over a full turn that noise does not explain."""
        return self.prior[:, 1:].sum(1) / 2

    @cached_property
    def harmonics(self) -> np.ndarray:
        return _harmonics(self.orders)

    @cached_property
    def sharp(self) -> bool:
        """Whether noise leaves a view's angle open by less than about half a degree."""
        speed_squared = (self.prior * self.harmonics**2)[int(self.has_centroid) :, 1:].sum() / 2
        return bool(speed_squared > np.deg2rad(0.6) ** -2)

    def of_views(self, views: np.ndarray | slice) -> "Features":
        return replace(self, values=self.values[views])

    def of_symmetric_object(self) -> "Features":
        """The same views under a prior without sines. The centroid keeps its own, and may yet tell the sides apart."""
        prior = self.prior.copy()
        prior[1:, 1::2] *= 2
        prior[1:, 2::2] *= 1e-4
        return replace(self, prior=prior, symmetric=True)

    def leading(self, count: int, centroid: bool = True) -> "Features":
        """The ``count`` lowest orders among those that carry signal."""
        first = int(self.has_centroid and not centroid)
        strength = self.squares.mean(0) + self.orders % 2 * self.means**2 - 1
        strong = strength > min(0.1 / count * np.sort(strength)[-2], np.sort(strength)[-min(count, len(strength))])
        ranked = first + np.argsort(~strong[first:], kind="stable")
        return self.only(np.sort(ranked[:count]))

    def only(self, chosen: np.ndarray) -> "Features":
        terms = term_counts(self.orders[chosen]).max()
        values = np.ascontiguousarray(self.values[:, chosen])
        centroid = self.has_centroid and chosen[0] == 0
        return Features(
            values, self.means[chosen], self.orders[chosen], self.prior[chosen, :terms], centroid, self.symmetric
        )

    def with_mirrors(self, axis: float | None = None) -> np.ndarray:
        """``(2, view, feature)`` the views, and the same half a turn on.

        The centroid is left out, unless ``axis`` guesses the value that it swings about.
        """
        odd = self.orders % 2
        values = self.values + odd * self.means
        if self.has_centroid:
            swing = values[:, 0] - self.means[0] - (axis or 0.0)
            values[:, 0] = (
                (axis is not None) * swing * min(1, np.sqrt(0.5 * self.power[1:].sum() / np.mean(swing**2 + 1)))
            )
        return np.stack([values, values * (1 - 2 * odd)]).astype(np.float32)


def term_counts(orders: np.ndarray) -> np.ndarray:
    """How many terms of the design a feature of each order may use."""
    return 1 + 2 * ((orders + 1) // 2)


def _harmonics(orders: np.ndarray) -> np.ndarray:
    """``(feature, term)`` the harmonic of each term but the first, which is the constant."""
    return 2 * ((np.arange(term_counts(orders).max()) + 1) // 2) - orders[:, None] % 2


@lru_cache(maxsize=16)
def _polynomials(points: int, highest: int) -> np.ndarray:
    """``(point, order)`` the discrete orthonormal polynomials."""
    return np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, points), highest))[0]


def expand(sinogram: np.ndarray, around: np.ndarray, radius: float) -> np.ndarray:
    """``(view, order)`` coefficients within ``radius`` of column ``around[view]``."""
    half = int(np.ceil(radius))
    basis = _polynomials(2 * half + 1, min(HIGHEST_ORDER, int(1.3 * half)))
    # Shifting by phase neither blurs the views nor colours the noise, as interpolation would.
    length = fft.next_fast_len(sinogram.shape[1] + half + 2, real=True)
    frequencies = (2 * np.pi * fft.rfftfreq(length)).astype(np.float32)
    coefficients = np.empty((len(sinogram), basis.shape[1]), np.float32)
    for start in range(0, len(sinogram), 4096):
        chunk = slice(start, start + 4096)
        phase = (around[chunk, None] - half).astype(np.float32) * frequencies
        shifted = fft.irfft(fft.rfft(sinogram[chunk], length) * (np.cos(phase) + 1j * np.sin(phase)), length)
        coefficients[chunk] = shifted[:, : len(basis)] @ basis.astype(np.float32)
    return coefficients


def around_centroids(views: Views, centre: float | None) -> Features:
    """Features that no error of the axis and no shift of a view can touch, and the centroid as one more.

    Views centred on their centroids are the sinogram of the object moved onto the axis.
    """
    values, orders = _coefficients(views, views.centroids, views.radius)
    position = (views.centroids - (centre or 0.0)) / views.centroid_noise
    values = np.column_stack([position, values[:, 1:]])  # order 1 is zero about the centroid
    return _with_prior(values, orders, views.usable, has_centroid=True, free_axis=centre is None)


def around_axis(views: Views, centre: float, radius: float) -> Features:
    """Features with white noise, for views that are known to share the axis at column ``centre``."""
    values, orders = _coefficients(views, np.full(len(views.usable), centre), radius)
    return _with_prior(values, orders, views.usable, has_centroid=False, free_axis=False)


def _coefficients(views: Views, around: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    mixes = [
        expand(sinogram, around, radius)[:, 1:] / noise
        for sinogram, noise in zip(views.sinograms, views.noise, strict=True)
    ]
    values = np.stack(mixes, axis=2)
    return values.reshape(len(values), -1), np.repeat(np.arange(values.shape[1]) + 1, len(mixes))


def _with_prior(
    values: np.ndarray, orders: np.ndarray, usable: np.ndarray, has_centroid: bool, free_axis: bool
) -> Features:
    sample = some_views(values[usable], 4000).astype(float)
    means = sample.mean(0)
    odd = orders % 2 == 1
    turning = odd.copy()  # half a turn on, an odd order changes sign, so its mean is signal too
    turning[0] &= not free_axis
    measured = sample.var(0) + turning * means**2 - 1
    # One arc shows only part of an order's power, so each order borrows from its neighbours.
    mixes = np.count_nonzero(orders == 1)
    table = np.pad(measured.reshape(-1, mixes), ((2, 2), (0, 0)), mode="reflect")
    nearby = np.mean([table[shift : len(table) - 4 + shift] for shift in (1, 2, 3, 4)], 0).ravel()
    power = np.maximum(0.7 * measured + 0.3 * np.minimum(nearby, 10 * measured + 1), 0.02)

    harmonic = _harmonics(orders)
    # The mean spectrum of generated shapes and icons. It sets the scale of the angles when their range is short.
    highest = orders[:, None]
    share = (
        (harmonic > 0)
        * (harmonic <= highest)
        * (1 - 0.3 * harmonic / highest)
        / (1 + (harmonic / (0.65 * highest + 0.9)) ** 8)
    )
    prior = 2 * power[:, None] * share / share.sum(1, keepdims=True)
    # The constant term: the mean profile for even orders; for odd ones, a little room for stripes.
    prior[:, 0] = np.where(odd, 1e-5 * power, 10 * (means**2 + power))
    if free_axis:
        prior[0, 0] = 100 * (means[0] ** 2 + power[0])

    worth = power / np.sqrt(orders)
    detectable = nearby > 3 / np.sqrt(len(sample))
    kept = (orders <= 6) | ((detectable | (measured > 1)) & (worth >= np.sort(worth)[::-1][:MOST_FEATURES][-1]))
    features = Features((values - means).astype(np.float32), means, orders, prior, has_centroid)
    return features.only(np.flatnonzero(kept))
