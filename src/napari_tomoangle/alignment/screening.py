"""Tests, in a millisecond or so, of whether angles explain an object that stays in view.

By the Helgason–Ludwig conditions, the views' moment of order n holds only harmonics up to n, of its own parity.
They take ``(band, view, column)``.
"""

import numpy as np

from ..measures.noise import noise_on_object, quiet_noise
from ..measures.statistics import SIGNIFICANT, some_views
from ..measures.support import TRUNCATED, reach, truncation
from .frames import FEWEST_ROWS

VIEWS, ORDERS = 96, 8
RIDGE = 1e-5  # over a short arc, huge harmonics that cancel would fit anything
VISIBLE = 0.15  # pixels, rms
VISIBLE_TURN = 0.3  # degrees, rms
PLAIN_MISFIT = 0.15  # of an order's change with the angle, as amplitudes
PIXEL_GRID = 1e-3  # of the largest moment


def looks_steady(sinograms: np.ndarray, angles: np.ndarray, centre: float, height: float) -> bool:
    """Whether no shift, lift, lean or wrong angle would explain what is left over. False also where this cannot tell.

    height: the rows from one band to the next.
    """
    views = some_views(np.arange(len(angles)), VIEWS)
    sinograms = sinograms[:, views]
    mean = sinograms.mean(0)
    noise = max(noise_on_object(mean), quiet_noise(mean))
    if truncation(mean, noise) > TRUNCATED:
        return False
    places, radius = np.arange(mean.shape[1]) - centre, reach(np.abs(mean), centre, noise) + 3
    basis = _polynomials(places, radius, len(views))
    moments, variance = sinograms @ basis, noise**2 * len(sinograms)
    residuals, turning = _fitted(moments, angles[views])

    shifting = np.gradient(sinograms, axis=2) @ basis
    lifting = [np.gradient(moments, height, axis=0)] if len(sinograms) >= FEWEST_ROWS else []
    scatter = max(variance, _variance_beyond(residuals, [moments, shifting, turning, *lifting]))

    def size(signature: np.ndarray, axes: tuple[int, ...] = (0, 2)) -> float:
        """The rms move, beyond chance, for each view or for all together."""
        power = np.atleast_1d(np.square(signature).sum(axes)) + 1e-30
        chance = scatter * (len(power) + SIGNIFICANT * np.sqrt(2 * len(power)) + SIGNIFICANT)
        return float(np.sqrt(max(((residuals * signature).sum(axes) ** 2 / power).sum() - chance, 0) / power.sum()))

    moves = [size(shifting) / VISIBLE, np.rad2deg(size(turning)) / VISIBLE_TURN]
    if lifting:
        heights = (np.arange(len(sinograms)) - (len(sinograms) - 1) / 2)[:, None, None] * height
        leaning = np.gradient(sinograms @ (basis * places[:, None]), height, axis=0) - heights * shifting
        moves += [size(lifting[0]) / VISIBLE, size(leaning, (0, 1, 2)) * max(heights.max(), radius) / (2 * VISIBLE)]
    excess = np.square(residuals).mean((0, 1)) - 2 * variance - (PIXEL_GRID * np.abs(moments).max()) ** 2
    return bool(max(moves) < 1 and (excess < PLAIN_MISFIT**2 * moments.var(1).mean(0))[1:].all())


def inconsistency(sinograms: np.ndarray, angles: np.ndarray, centres: np.ndarray, radius: float) -> float:
    """What is left over within ``radius`` of column ``centres[view]``, relative to the views' mass."""
    views = some_views(np.arange(len(angles)), VIEWS)
    basis = _polynomials(np.arange(sinograms.shape[2]) - centres[views, None], radius, len(views))
    moments = np.einsum("bvc,vco->bvo", sinograms[:, views], basis)
    moments /= np.abs(moments[..., :1]).sum(0) + 1e-30
    return float(np.square(_fitted(moments, angles[views])[0]).mean() + (PIXEL_GRID * moments.max()) ** 2)


def _variance_beyond(residuals: np.ndarray, signatures: list[np.ndarray]) -> float:
    """What is left when each view has moved as it likes: noise, and the aliasing of edges, which no air shows."""
    views = np.stack([*signatures, residuals], -1).swapaxes(0, 1).reshape(residuals.shape[1], -1, len(signatures) + 1)
    spare = views.shape[1] - len(signatures)
    return float(np.square(np.linalg.qr(views).R[:, -1, -1]).mean() / spare) if spare > 1 else 0.0


def _polynomials(places: np.ndarray, radius: float, views: int) -> np.ndarray:
    """``(..., order)`` orthonormal within the radius, and as many as so many views can test."""
    orders = max(2, min(ORDERS, views // 3, int(radius) // 2))
    basis = np.polynomial.legendre.legvander(places / radius, orders - 1) * np.sqrt((np.arange(orders) + 0.5) / radius)
    return (basis * (np.abs(places) <= radius)[..., None]).astype(np.float32)


def _fitted(moments: np.ndarray, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``(band, view, order)`` each: what the harmonics leave over, and their slope per radian."""
    residuals, turning = np.empty((2, *moments.shape))
    for order in range(moments.shape[2]):
        harmonics = np.arange(order % 2, order + 1, 2)
        waves = np.exp(1j * np.deg2rad(angles)[:, None] * harmonics)
        design, slope = (np.hstack([part.real, part.imag]) for part in (waves, 1j * harmonics * waves))
        gram = design.T @ design + RIDGE * len(angles) * np.eye(design.shape[1])
        fitted = np.linalg.solve(gram, design.T @ moments[..., order].T)
        residuals[..., order], turning[..., order] = moments[..., order] - (design @ fitted).T, (slope @ fitted).T
    return residuals, turning
