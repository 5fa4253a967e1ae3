"""A test, in a millisecond or so, of whether known angles and a steady axis explain an object that stays in view.

By the Helgason–Ludwig conditions, the views' moment of order n holds only harmonics up to n, of its own parity.
What is left over is compared with what a shift, a lift, a lean or a wrong angle would leave.
"""

import numpy as np

from ..measures.noise import spectral_noise
from ..measures.statistics import SIGNIFICANT, some_views
from ..measures.support import TRUNCATED, reach, truncation
from .frames import FEWEST_ROWS

VIEWS, ORDERS = 96, 8
VISIBLE = 0.15  # pixels, rms
VISIBLE_TURN = 0.3  # degrees, rms
PLAIN_MISFIT = 0.15  # of the moments' change with the angle, as amplitudes


def looks_steady(sinograms: np.ndarray, angles: np.ndarray, centre: float, height: float) -> bool:
    """For ``(band, view, column)``, with bands ``height`` rows apart. False also where this test cannot tell."""
    views = some_views(np.arange(len(angles)), VIEWS)
    sinograms, radians = sinograms[:, views], np.deg2rad(angles[views])
    mean = sinograms.mean(0)
    noise = spectral_noise(mean)
    if truncation(mean, noise) > TRUNCATED:
        return False
    places, radius = np.arange(mean.shape[1]) - centre, reach(np.abs(mean), centre, noise) + 3
    orders = max(2, min(ORDERS, len(views) // 3, int(radius) // 2))
    basis = np.polynomial.legendre.legvander(places / radius, orders - 1) * np.sqrt((np.arange(orders) + 0.5) / radius)
    basis = (basis * (np.abs(places) <= radius)[:, None]).astype(np.float32)
    moments, turning = sinograms @ basis, np.empty((len(sinograms), len(views), orders))
    residuals = np.empty_like(turning)
    for order in range(orders):
        harmonics = np.arange(order % 2, order + 1, 2)
        waves = np.exp(1j * radians[:, None] * harmonics)
        design, slope = (np.hstack([part.real, part.imag]) for part in (waves, 1j * harmonics * waves))
        fitted = np.linalg.solve(design.T @ design + 1e-9 * np.eye(design.shape[1]), design.T @ moments[..., order].T)
        residuals[..., order], turning[..., order] = moments[..., order] - (design @ fitted).T, (slope @ fitted).T
    variance = noise**2 * len(sinograms)

    def size(signature: np.ndarray, axes: tuple[int, ...] = (0, 2)) -> float:
        """The rms move, beyond noise, for each view or for all together."""
        power = np.atleast_1d(np.square(signature).sum(axes)) + 1e-30
        chance = variance * (len(power) + SIGNIFICANT * np.sqrt(2 * len(power)) + SIGNIFICANT)
        return float(np.sqrt(max(((residuals * signature).sum(axes) ** 2 / power).sum() - chance, 0) / power.sum()))

    shifting = np.gradient(sinograms, axis=2) @ basis
    moves = [size(shifting) / VISIBLE, np.rad2deg(size(turning)) / VISIBLE_TURN]
    if len(sinograms) >= FEWEST_ROWS:
        heights = (np.arange(len(sinograms)) - (len(sinograms) - 1) / 2)[:, None, None] * height
        leaning = np.gradient(sinograms @ (basis * places[:, None]), height, axis=0) - heights * shifting
        farthest = max(heights.max(), radius)
        moves += [
            size(np.gradient(moments, height, axis=0)) / VISIBLE,
            size(leaning, (0, 1, 2)) * farthest / (2 * VISIBLE),
        ]
    excess = np.square(residuals).mean() - 2 * variance
    return bool(
        max(moves) < 1 and excess < PLAIN_MISFIT**2 * moments.var(1).mean() + (1e-3 * np.abs(moments).max()) ** 2
    )
