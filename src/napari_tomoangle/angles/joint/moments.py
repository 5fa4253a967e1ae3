"""Views as coefficients that obey the Helgason–Ludwig consistency conditions.

The coefficient of the detector polynomial of order n is a trigonometric polynomial in the angle, with
harmonics m ≤ n of n's parity. Orthonormal polynomials keep the noise white.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft

from ...measures.statistics import SIGNIFICANT, robust_std, some_views
from ..conditioning import Conditioned

HIGHEST_ORDER, MOST_MOMENTS = 56, 80  # more cost time with the cube of the order, and hardly sharpen the angles
ORDERS_PER_PIXEL = 1.3  # of the radius; higher polynomials oscillate faster than the pixels near the rim
ALWAYS_KEPT = 6  # orders, however weak: their being empty is evidence too
SHARP = 0.6  # degrees
STRONG = 0.1  # of an equal share of the strongest moments' power
CENTROID_SHARE = 0.5  # of the other moments' power, at most, so that a far-off object's swing does not drown its shape
BORROWED, LEAST_POWER = 0.3, 0.02  # the weight of neighbouring orders in a moment's power, and its floor
BROAD = 10  # the factor on a variance that makes it a loose bound
FORBIDDEN, STRIPE_POWER = 1e-4, 1e-5  # shares of power left for sines under symmetry, and for constants in odd orders
SPECTRUM_SLOPE, KNEE_PER_ORDER, LOWEST_KNEE, KNEE_STEEPNESS = 0.3, 0.65, 0.9, 8  # fitted to generated shapes and icons
TUBE = 8  # noise variances that a centroid's noise adds to its view; a solid object's adds one or two
CHUNK = 4096  # views that are worked on at once


@dataclass(frozen=True, eq=False)
class Moments:
    """values: ``(view, moment)`` less their mean, in units of the noise, by ascending order.

    means, orders: ``(moment,)``.
    prior: ``(moment, term)`` the variance of each term of `curve.design`; 0 where it is forbidden.
    has_centroid: the first moment is the position of the centroid that the others were taken around.
    symmetric: the prior is that of a mirror-symmetric object. folds: or of one with so many equal sides, and a flaw.
    """

    values: np.ndarray
    means: np.ndarray
    orders: np.ndarray
    prior: np.ndarray
    has_centroid: bool
    symmetric: bool = False
    folds: int = 0

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def squares(self) -> np.ndarray:
        return np.square(self.values)

    @cached_property
    def power(self) -> np.ndarray:
        """``(moment,)`` the variance over a full turn that noise does not explain."""
        return self.prior[:, 1:].sum(1) / 2

    @cached_property
    def harmonics(self) -> np.ndarray:
        return _harmonics(self.orders)

    @cached_property
    def sharp(self) -> bool:
        """Whether noise leaves a view's angle open by less than about half a degree."""
        speed_squared = (self.prior * self.harmonics**2)[int(self.has_centroid) :, 1:].sum() / 2
        return bool(speed_squared > np.deg2rad(SHARP) ** -2)

    @property
    def swings(self) -> bool:
        """Whether the centroid plainly moves."""
        return self.has_centroid and bool(self.power[0] > SIGNIFICANT**2)

    def of_views(self, views: np.ndarray | slice) -> Moments:
        return replace(self, values=self.values[views])

    def of_symmetric_object(self) -> Moments:
        """The same views under a prior without sines. The centroid keeps its own, and may yet tell the sides apart."""
        prior = self.prior.copy()
        prior[1:, 1::2] *= 2
        prior[1:, 2::2] *= FORBIDDEN
        return replace(self, prior=prior, symmetric=True)

    def with_details_within(self, reach: float) -> Moments:
        """Under the prior of an object whose details lie so much nearer to its middle than is usual."""
        prior = self.prior.copy()
        prior[:, 1:] = 2 * self.power[:, None] * _spectrum(self.orders, reach)[:, 1:]
        return replace(self, prior=prior)

    def of_folded_object(self, folds: int, flaw: np.ndarray | float = 0.0, mirror: bool = False) -> Moments:
        """Under the prior of an object with so many equal sides, and ``(moment,)`` the power of what breaks them."""
        terms = np.arange(self.prior.shape[1])
        kept = (self.harmonics % folds == 0) & ~(mirror & (terms % 2 == 0))
        turning = self.prior[:, 1:] / self.prior[:, 1:].sum(1, keepdims=True)
        symmetric = turning * kept[:, 1:]
        share = np.clip(flaw / self.power, FORBIDDEN, 1)[:, None]
        shares = (1 - share) * symmetric / symmetric.sum(1, keepdims=True).clip(1e-30) + share * turning
        prior, first = self.prior.copy(), int(self.has_centroid)
        prior[first:, 1:] = (2 * self.power[:, None] * shares)[first:]
        return replace(self, prior=prior, folds=folds)

    def leading(self, count: int, centroid: bool = True) -> Moments:
        """The ``count`` lowest orders among those that carry signal."""
        first = int(self.has_centroid and not centroid)
        strength = self.squares.mean(0) + self.orders % 2 * self.means**2 - 1
        strong = strength > min(STRONG / count * np.sort(strength)[-2], np.sort(strength)[-min(count, len(strength))])
        ranked = first + np.argsort(~strong[first:], kind="stable")
        return self.only(np.sort(ranked[:count]))

    def only(self, chosen: np.ndarray) -> Moments:
        terms = term_counts(self.orders[chosen]).max()
        values = np.ascontiguousarray(self.values[:, chosen])
        centroid = self.has_centroid and chosen[0] == 0
        return Moments(
            values,
            self.means[chosen],
            self.orders[chosen],
            self.prior[chosen, :terms],
            centroid,
            self.symmetric,
            self.folds,
        )

    def with_mirrors(self, axis: float | None = None) -> np.ndarray:
        """``(2, view, moment)`` the views, and the same half a turn on.

        The centroid is left out, unless ``axis`` guesses the value that it swings about.
        """
        odd = self.orders % 2
        values = self.values + odd * self.means
        if self.has_centroid:
            swing = values[:, 0] - self.means[0] - (axis or 0.0)
            values[:, 0] = (
                (axis is not None)
                * swing
                * min(1, np.sqrt(CENTROID_SHARE * self.power[1:].sum() / np.mean(swing**2 + 1)))
            )
        return np.stack([values, values * (1 - 2 * odd)]).astype(np.float32)


def term_counts(orders: np.ndarray) -> np.ndarray:
    """How many terms of the design a moment of each order may use."""
    return 1 + 2 * ((orders + 1) // 2)


def _harmonics(orders: np.ndarray) -> np.ndarray:
    """``(moment, term)`` the harmonic of each term but the first, which is the constant."""
    return 2 * ((np.arange(term_counts(orders).max()) + 1) // 2) - orders[:, None] % 2


def _spectrum(orders: np.ndarray, reach: float = 1.0) -> np.ndarray:
    """``(moment, term)`` shares of a moment's power: the mean spectrum of generated shapes and icons.

    reach: how far out the details lie, relative to theirs. Those nearer the middle cross the detector more slowly.
    """
    harmonic, highest = _harmonics(orders), orders[:, None]
    knee = reach * KNEE_PER_ORDER * highest + LOWEST_KNEE
    share = (
        (harmonic > 0)
        * (harmonic <= highest)
        * (1 - SPECTRUM_SLOPE * harmonic / highest)
        / (1 + (harmonic / knee) ** KNEE_STEEPNESS)
    )
    return share / share.sum(1, keepdims=True)


@lru_cache(maxsize=16)
def _polynomials(points: int, highest: int) -> np.ndarray:
    """``(point, order)`` the discrete orthonormal polynomials."""
    return np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, points), highest))[0]


def expand(sinogram: np.ndarray, around: np.ndarray, radius: float) -> np.ndarray:
    """``(view, order)`` coefficients within ``radius`` of column ``around[view]``."""
    half = int(np.ceil(radius))
    basis = _polynomials(2 * half + 1, min(HIGHEST_ORDER, int(ORDERS_PER_PIXEL * half)))
    # Shifting by phase neither blurs the views nor colours the noise, as interpolation would.
    length = fft.next_fast_len(sinogram.shape[1] + half + 2, real=True)
    frequencies = (2 * np.pi * fft.rfftfreq(length)).astype(np.float32)
    coefficients = np.empty((len(sinogram), basis.shape[1]), np.float32)
    for start in range(0, len(sinogram), CHUNK):
        chunk = slice(start, start + CHUNK)
        phase = (around[chunk, None] - half).astype(np.float32) * frequencies
        shifted = fft.irfft(fft.rfft(sinogram[chunk], length) * (np.cos(phase) + 1j * np.sin(phase)), length)
        coefficients[chunk] = shifted[:, : len(basis)] @ basis.astype(np.float32)
    return coefficients


def around_centroids(views: Conditioned, centre: float | None) -> Moments:
    """Moments that no error of the axis and no shift of a view can touch, and the centroid as one more.

    Views centred on their centroids are the sinogram of the object moved onto the axis.
    """
    values, orders = _coefficients(views, views.centroids + _off_the_tube(views), views.radius)
    position = (views.centroids - (centre or 0.0)) / views.centroid_noise
    values = np.column_stack([position, values[:, 1:]])  # order 1 is zero about the centroid
    return _with_prior(values, orders, views.usable, has_centroid=True, free_axis=centre is None)


def _mean_profile(views: Conditioned) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centred views' coefficients, their basis, and the coefficients of their usual profile's slope."""
    centred = expand(views.sinograms[0], views.centroids, views.radius)
    basis = _polynomials(2 * int(np.ceil(views.radius)) + 1, centred.shape[1] - 1)
    mean = np.median(some_views(centred[views.usable]), 0) * (np.arange(centred.shape[1]) % 2 == 0)
    return centred, basis, np.gradient(basis @ mean) @ basis


def point_response(views: Conditioned) -> np.ndarray:
    """``(place, order)`` what a point of unit mass adds to a centred view, from one end of the radius to the other."""
    centred, basis, slope = _mean_profile(views)
    mass = np.median(centred[views.usable, 0]) * np.sqrt(len(basis))
    return basis + np.outer(np.arange(len(basis)) - len(basis) // 2, slope / mass)  # it moves the centroid too


def _off_the_tube(views: Conditioned) -> np.ndarray | float:
    """How far each centroid is from the middle of a tube that holds the object; 0 if there is none.

    The centroid's noise would make the tube's sharp walls jitter by more than what lies within them changes.
    """
    centred, _, slope = _mean_profile(views)
    if slope @ slope * (views.centroid_noise / views.noise[0]) ** 2 < TUBE:
        return 0.0
    offsets = -(centred @ slope) / (slope @ slope)
    return offsets if robust_std(offsets[views.usable]) < SIGNIFICANT * views.centroid_noise else 0.0


def around_axis(views: Conditioned, centre: float, radius: float) -> Moments:
    """Moments with white noise, for views that are known to share the axis at column ``centre``."""
    values, orders = _coefficients(views, np.full(len(views.usable), centre), radius)
    return _with_prior(values, orders, views.usable, has_centroid=False, free_axis=False)


def _coefficients(views: Conditioned, around: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    mixes = [
        expand(sinogram, around, radius)[:, 1:] / noise
        for sinogram, noise in zip(views.sinograms, views.noise, strict=True)
    ]
    values = np.stack(mixes, axis=2)
    return values.reshape(len(values), -1), np.repeat(np.arange(values.shape[1]) + 1, len(mixes))


def _with_prior(
    values: np.ndarray, orders: np.ndarray, usable: np.ndarray, has_centroid: bool, free_axis: bool
) -> Moments:
    sample = some_views(values[usable], CHUNK).astype(float)
    means = sample.mean(0)
    odd = orders % 2 == 1
    turning = odd.copy()  # half a turn on, an odd order changes sign, so its mean is signal too
    turning[0] &= not free_axis
    measured = sample.var(0) + turning * means**2 - 1
    # One arc shows only part of an order's power, so each order borrows from its neighbours.
    mixes = np.count_nonzero(orders == 1)
    table = np.pad(measured.reshape(-1, mixes), ((2, 2), (0, 0)), mode="reflect")
    nearby = np.mean([table[shift : len(table) - 4 + shift] for shift in (1, 2, 3, 4)], 0).ravel()
    power = np.maximum((1 - BORROWED) * measured + BORROWED * np.minimum(nearby, BROAD * measured + 1), LEAST_POWER)

    prior = 2 * power[:, None] * _spectrum(orders)
    # The constant term: the mean profile for even orders; for odd ones, a little room for stripes.
    prior[:, 0] = np.where(odd, STRIPE_POWER * power, BROAD * (means**2 + power))
    if free_axis:
        prior[0, 0] = BROAD**2 * (means[0] ** 2 + power[0])

    worth = power / np.sqrt(orders)
    detectable = nearby > SIGNIFICANT / np.sqrt(len(sample))
    kept = (orders <= ALWAYS_KEPT) | (
        (detectable | (measured > 1)) & (worth >= np.sort(worth)[::-1][:MOST_MOMENTS][-1])
    )
    moments = Moments((values - means).astype(np.float32), means, orders, prior, has_centroid)
    return moments.only(np.flatnonzero(kept))
