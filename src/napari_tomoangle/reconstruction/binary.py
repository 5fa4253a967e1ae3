"""Objects of one material: finding the material's value, and reconstruction from few views."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..progress import Progress, Update, portion
from ..radon import Geometry, Projector
from ..resampling import resample
from .sart import Signal, scattered_order
from .total_variation import TotalVariation

COARSE_SIZE = 96
SWEEPS = 300
TRIAL_SWEEPS = 100
MOMENTUM = 0.95
SMOOTHING = 0.03
PUSH = 0.05


def material_level(images: np.ndarray) -> float:
    """The typical value of the material in reconstructed ``(..., size, size)`` images."""
    values = ndimage.uniform_filter(images, 3, axes=(-2, -1)).ravel()
    values = values[:: 1 + len(values) // 500_000]
    level = np.square(values.clip(0), dtype=float).sum() / max(values.clip(0).sum(), 1e-30)
    for _ in range(8 if level > 0 else 0):
        level = np.percentile(values[values > level / 2], 65)
    return float(level) or 1.0


def has_few_views(geometry: Geometry) -> bool:
    """Whether the views leave the image so open that being binary must fill the gaps."""
    directions = len(np.unique(np.rint(np.asarray(geometry.angles) % 180 / 3)))
    return directions <= 40 and geometry.views <= 200


def binary_sart(
    projector: Projector, sinograms: np.ndarray, signal: Signal, sweeps: int | None, progress: Progress
) -> np.ndarray:
    """``(slice, size, size)`` in [0, 1], nearly binary, from sinograms scaled so that the material is 1.

    SART with momentum within the bounds and under total variation, then with a growing push of each pixel to
    the nearer bound: like DART's fixing of pixels, but gradual, so that the data can still overrule it.
    """
    geometry = projector.geometry
    sweeps = sweeps or SWEEPS
    data, order = projector.put(sinograms), scattered_order(geometry)
    images = np.zeros((len(data), *projector.image_shape), np.float32)
    variation, previous = TotalVariation(images), images.copy()
    relaxation = min(1.0, 4 / geometry.views)
    strength = relaxation * geometry.views / geometry.size
    for sweep in range(sweeps):
        done = sweep / sweeps
        images, previous = images + np.float32(min(MOMENTUM, sweep / (sweep + 3))) * (images - previous), images
        projector.correct(images, data, order, relaxation, 0, 1)
        variation.smooth(images, strength * (SMOOTHING + signal.noise / math.sqrt(geometry.views)))
        images += np.float32(strength * PUSH * max(0, 1.5 * done - 0.5)) * (2 * images - 1)
        images.clip(0, 1, out=images)
        progress(Update("Binary SART", done, images[0].copy() if sweep % 16 == 8 else None))
    return images


def fitted_level(geometry: Geometry, sinogram: np.ndarray, signal: Signal, guess: float, progress: Progress) -> float:
    """The material value near ``guess`` whose binary reconstruction explains the views best.

    Few views smear the material, so the guess from a grey image can be well out.
    """
    shrink = min(1.0, COARSE_SIZE / geometry.size)
    if shrink < 1:
        width = math.ceil(geometry.width * shrink)
        sinogram = resample(sinogram, width, (geometry.width - 1) / 2, width / shrink) * shrink
        centres = (geometry.centres - (geometry.width - 1) / 2) * shrink + (width - 1) / 2
        geometry, signal = (
            Geometry(geometry.angles, COARSE_SIZE, width, centres),
            replace(signal, noise=signal.noise * shrink**1.5),
        )
    projector = Projector(geometry)
    level = guess
    for stage, ratios in enumerate((1.13 ** np.arange(-1, 7), 1.03 ** np.arange(-3, 4))):
        levels = level * ratios
        scaled = replace(signal, noise=signal.noise / level)
        images = binary_sart(
            projector,
            sinogram / levels[:, None, None],
            scaled,
            TRIAL_SWEEPS,
            portion(progress, stage / 2, (stage + 1) / 2, previews=False),
        )
        soft, hard = (projector(values) * levels[:, None, None] for values in (images, images > 0.5))
        # Too low a level cannot hold the views; too high a one leaves grey that the push then spoils.
        best = (np.square(soft - sinogram) + 0.005 * np.square(hard - sinogram)).sum((1, 2)).argmin()
        level = float(levels[best])
    refinement = float((hard[best] * sinogram).sum() / max(np.square(hard[best]).sum(), 1e-30))
    return level * refinement if abs(refinement - 1) < 0.02 else level
