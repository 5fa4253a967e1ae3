"""Whether views without angles are an even half turn."""

import numpy as np

from ..measures.axis import measured_axis
from ..measures.noise import quiet_noise
from ..measures.support import reach


def spans_half_turn(sinogram: np.ndarray) -> bool:
    """Whether the views, in their order, could be even steps over 180°.

    Then their moment of order n holds only the harmonics up to n, of its own parity (Helgason and Ludwig).
    """
    views, width = sinogram.shape
    noise, columns = quiet_noise(sinogram), np.arange(width, dtype=float)
    mass = np.median(sinogram.sum(1))
    if views < 8 or mass == 0:
        return False
    radians = np.arange(views) * np.pi / views
    found = measured_axis(sinogram[None], np.rad2deg(radians))
    centre = (width - 1) / 2 if found is None else found.column
    radius = reach(sinogram * np.sign(mass), centre, noise)
    place = (columns - centre) / radius
    moments = sinogram @ (np.polynomial.legendre.legvander(place, 6)[:, 1:] * (np.abs(place) <= 1.05)[:, None])
    change = left = 0.0
    for order, moment in enumerate(moments.T, 1):
        harmonics = np.arange(order % 2, order + 1, 2) * radians[:, None]
        design = np.hstack([np.cos(harmonics), np.sin(harmonics)])
        from_noise = noise**2 * 2 * radius / (2 * order + 1)
        residual = moment - design @ np.linalg.lstsq(design, moment)[0]
        left += (residual @ residual / max(views - order - 1, 1) - 1.5 * from_noise) * (2 * order + 1)
        change += (np.mean(moment**2) if order % 2 else moment.var()) * (2 * order + 1)
    return bool(left <= 0.004 * change + (1e-3 * mass) ** 2)
