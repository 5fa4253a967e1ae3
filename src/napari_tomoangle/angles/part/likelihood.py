"""Views as a `Family` takes them, and how likely each is by itself."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from ...model.circle import HALF_TURN
from ..conditioning import centroids_of
from .family import WINDOW, Family, cosines, whole_turn

TAILS = 15  # Student's degrees of freedom: bends and flaws are now and then larger than usual


@dataclass(frozen=True, eq=False)
class Profiles:
    """values: ``(view, order)``. variance: of their noise. centroids: columns, with the noise ``jitter``."""

    values: np.ndarray
    variance: float
    centroids: np.ndarray
    jitter: float

    @classmethod
    def of(cls, sinogram: np.ndarray, noise: float, family: Family) -> Profiles:
        """Of views whose sums are positive."""
        window = WINDOW * family.radius
        centroids = centroids_of(sinogram, np.ones(len(sinogram), bool), noise, window)[0]
        places = (np.arange(sinogram.shape[1]) - centroids[:, None]) / family.radius
        values = np.array([view @ cosines(own, family.orders) for view, own in zip(sinogram, places, strict=True)])
        masses = values[:, :1].clip(noise + 1e-30)
        reach, relative = min(window, sinogram.shape[1] / 2), noise / float(np.median(masses))
        return cls(values / masses, reach * relative**2, centroids, relative * np.sqrt(2 * reach**3 / 3))

    def of_views(self, views: np.ndarray | slice) -> Profiles:
        return replace(self, values=self.values[views], centroids=self.centroids[views])


def log_density(squares: np.ndarray, log_determinant: np.ndarray, orders: int) -> np.ndarray:
    """From squared Mahalanobis distances, up to a constant."""
    return -0.5 * (log_determinant + (TAILS + orders) * np.log1p(squares / TAILS))


def alone(profiles: Profiles, family: Family) -> tuple[np.ndarray, np.ndarray]:
    """``(view, variant, degree)`` log likelihoods, and the squared distances in them."""
    variances = family.variances + np.float32(profiles.variance)
    misses = whole_turn(profiles.values) @ family.axes - family.means[:, :, None]
    squares = (np.square(misses) @ (1 / variances)[..., None])[..., 0]
    both = np.stack([log_density(squares, np.log(variances).sum(-1, keepdims=True), family.orders), squares])
    by_view = both.reshape(2, -1, HALF_TURN, 2, len(profiles.values)).transpose(0, 4, 1, 3, 2)
    likelihoods, squares = by_view.reshape(*by_view.shape[:3], -1)
    return likelihoods, squares


def as_stranger(profiles: Profiles, family: Family) -> float:
    """The log likelihood of all these views."""
    mean, covariance = family.stranger
    covariances, misses = covariance + profiles.variance * np.eye(family.orders), (profiles.values - mean).T
    squares = (misses * np.linalg.solve(covariances, misses)).sum(1)
    kinds = log_density(squares, np.linalg.slogdet(covariances)[1][:, None], family.orders).sum(1)
    return float(logsumexp(kinds, b=1 / len(kinds)))
