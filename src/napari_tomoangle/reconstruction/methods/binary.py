"""Objects of one material: finding the material's value, and reconstruction from few views."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ...model.geometry import Geometry
from ...model.resampling import coarsened
from ...runtime.progress import Progress, Update, portion
from ..momentum import momentum_sweeps
from ..signal import Signal
from .method import Method

COARSE_SIZE = 96
SWEEPS = 300
TRIAL_SWEEPS = 100
SMOOTHING, PER_NOISE = 0.03, 0.5
NOISE_FITTED = 0.06  # of the noise's power, which a higher level leaves room to fit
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
    directions = len(np.unique(np.rint(geometry.gaps.places / 3)))
    return directions <= 40 and geometry.views <= 200


class BinarySart(Method):
    """SART with momentum within [0, level], then with a growing push of each pixel to the nearer bound.

    That is like DART's fixing of pixels, but gradual, so that the data can still overrule it.
    """

    needs_level = True

    def __call__(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        assert self.level is not None
        geometry, operator, sweeps = self.geometry, self.projector, self.sweeps or SWEEPS
        relaxation = min(1.0, 4 / geometry.views)
        strength = relaxation * geometry.views / geometry.size
        smoothing = strength * (SMOOTHING + PER_NOISE * signal.noise / self.level / math.sqrt(geometry.views))
        steps = momentum_sweeps(operator, sinograms / self.level, sweeps, relaxation, smoothing, upper=1)
        for sweep, images in enumerate(steps):
            done = sweep / sweeps
            images[...] = (images + strength * PUSH * max(0, 1.5 * done - 0.5) * (2 * images - 1)).clip(0, 1)
            progress(Update("Binary SART", done, operator.fetch(images[0] * self.level) if sweep % 16 == 8 else None))
        return self.level * operator.fetch(images)


def fitted_level(geometry: Geometry, sinogram: np.ndarray, signal: Signal, guess: float, progress: Progress) -> float:
    """The material value near ``guess`` whose binary reconstruction explains the views best.

    Few views smear the material, so the guess from a grey image can be well out.
    """
    geometry, sinogram, shrink = coarsened(geometry, sinogram, COARSE_SIZE)
    trial, level = BinarySart(geometry, sweeps=TRIAL_SWEEPS, level=1.0), guess
    for stage, ratios in enumerate((1.13 ** np.arange(-1, 7), 1.03 ** np.arange(-3, 4))):
        levels = level * ratios
        scaled = replace(signal, noise=signal.noise * shrink**1.5 / level)
        report = portion(progress, stage / 2, (stage + 1) / 2, previews=False)
        images = trial(sinogram / levels[:, None, None], scaled, report)
        soft, hard = (trial.projector(values) * levels[:, None, None] for values in (images, images > 0.5))
        # Too low a level cannot hold the views; too high a one leaves grey that the push then spoils.
        misfits = (np.square(soft - sinogram) + 0.005 * np.square(hard - sinogram)).mean((1, 2))
        best = np.argmax(misfits <= misfits.min() + NOISE_FITTED * (signal.noise * shrink**1.5) ** 2)
        level = float(levels[best])
    refinement = float((hard[best] * sinogram).sum() / max(np.square(hard[best]).sum(), 1e-30))
    return level * refinement if abs(refinement - 1) < 0.02 else level
