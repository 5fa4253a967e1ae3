"""The noise of a sinogram, from the sinogram alone."""

import numpy as np
from scipy import fft, ndimage

from .statistics import SIGNIFICANT, is_whole, quantile, some_views

SAMPLE_PIXELS = 4096
THIRD_DIFFERENCE = 20**0.5  # its standard deviation, for noise of 1
LOWEST_FIFTH, HALF_RMS = 0.2533, 0.3777  # of a standard normal's magnitudes: that quantile, and the smaller half's rms
SWINGS = 4  # harmonics
FAINT = 0.1  # of the peak
RIM, BODY = 11, 0.4  # columns; and the share of an object that lies within its rim, if it has a body
PIXEL_GRID = 0.5  # of the object's mean value per pixel: so much noise is what its sampled edges look like


def spectral_noise(sinogram: np.ndarray) -> float:
    """The noise's standard deviation, from the top third of the views' spectrum.

    Right on average however the noise varies along a view, but sharp edges add to it.
    """
    top = fft.dct(some_views(sinogram), norm="ortho")[..., 2 * sinogram.shape[-1] // 3 :]
    count = top.shape[-1]
    return float(np.sqrt(np.median(np.square(top, dtype=float).mean(-1)) / (1 - 2 / (9 * count)) ** 3))


def quiet_noise(sinogram: np.ndarray) -> float:
    """The noise's standard deviation, from the smaller third differences; edges do not add to it."""
    differences = np.abs(np.diff(some_views(sinogram, max(8, SAMPLE_PIXELS // sinogram.shape[-1])), 3))
    return quantile(differences, 0.2) / (LOWEST_FIFTH * THIRD_DIFFERENCE)


def noise_on_object(sinogram: np.ndarray, fan_angles: np.ndarray | None = None) -> float:
    """The noise's standard deviation where the object is. The air may have less: emission has none, nor has padding.

    Fine detail passes for noise within a view, but unlike noise it leaves all views with the same sum.
    fan_angles: in a fan the sums swing with these, as the object nears the source.
    """
    views = some_views(sinogram, max(8, SAMPLE_PIXELS // sinogram.shape[1]))
    strength = np.abs(ndimage.uniform_filter1d(views, 5, axis=1))
    inside = strength > FAINT * strength.max()
    deep = ndimage.minimum_filter1d(inside, RIM, axis=1)
    if deep.sum() <= BODY * inside.sum():  # beads and wires are all rim, so only the air can tell
        lit = views[:, views.any(0)]
        return quiet_noise(lit) if lit.shape[1] > RIM else 0.0
    differences = np.abs(np.diff(views, 3))[deep[:, 1:-2]]
    # The smaller half's rms rather than a quantile, which whole counts would make jump.
    smaller = np.partition(differences, len(differences) // 2)[: len(differences) // 2 + 1]
    within_views = np.sqrt(np.mean(np.square(smaller, dtype=float))) / (HALF_RMS * THIRD_DIFFERENCE)
    sums, columns = sinogram.sum(1, dtype=float), inside.sum(1).mean()
    if fan_angles is not None and len(sums) > 6 * SWINGS:
        waves = np.exp(1j * np.deg2rad(fan_angles)[:, None] * np.arange(SWINGS + 1))
        design = np.hstack([waves.real, waves.imag])
        sums = sums - design @ np.linalg.lstsq(design, sums)[0]
    from_grid = PIXEL_GRID * np.abs(views).sum(1).mean() / columns**2
    from_sums = np.sqrt(max(sums.var() / columns - from_grid**2, 0)) * (1 + SIGNIFICANT / np.sqrt(len(sums)))
    return float(min(within_views, max(from_sums, quiet_noise(sinogram))))


def noise_or_rounding(sinogram: np.ndarray) -> float:
    """`quiet_noise`, which is blind to noise that leaves most whole numbers as they are."""
    return max(quiet_noise(sinogram), 0.5 * is_whole(sinogram))
