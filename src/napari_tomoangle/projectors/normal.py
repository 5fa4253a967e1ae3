"""Projecting parallel views and back-projecting them, as one convolution.

It is the projector's own, on average over where the detector's columns fall between the pixels.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ..model.geometry import Geometry
from ..runtime.threads import shares
from .comb import SLOPE, STEEP, STEP, comb_table

LOCKED = 4  # pixels by which a ray may cross the grid, and still count as along it
VIEWS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Normal:
    """Both are ``rfft2``. spectrum: on a grid twice as wide as the image. circulant: roughly, on the image's own."""

    spectrum: np.ndarray
    circulant: np.ndarray

    @classmethod
    def of(cls, geometry: Geometry, weights: np.ndarray) -> Normal:
        """weights: ``(view, 1)``."""
        side = 2 * fft.next_fast_len((geometry.size + 1) // 2, real=True)
        kernel = _kernel(geometry, weights, side)
        # The nearest circulant, raised between the views' lines.
        taper = (1 - np.abs(fft.fftfreq(2 * side)) * 2 * side / geometry.size).clip(0).astype(np.float32)
        folded = (kernel * taper * taper[:, None]).reshape(2, side, 2, side).sum((0, 2))
        circulant = ndimage.maximum_filter(fft.rfft2(folded).real, 3, mode=("wrap", "nearest"))
        return cls(fft.rfft2(kernel).real.copy(), circulant.clip(0))


def _kernel(geometry: Geometry, weights: np.ndarray, side: int) -> np.ndarray:
    """``(2 side, 2 side)`` about its first pixel: for each view a line, blurred by two linear interpolations."""
    table, lines, width = comb_table(geometry), np.arange(-side, side), 2 * side + 4
    sums = np.zeros((2, 2 * side, width), np.float32)
    for views in shares(geometry.views, 1 + geometry.views // VIEWS_AT_ONCE):
        steep, slope, step = (table[views, column, None] for column in (STEEP, SLOPE, STEP))
        places = side - slope * lines
        cells = ((steep * 2 * side + side + lines) * width + np.floor(places)).astype(np.intp).ravel()
        near = (places - np.floor(places)).astype(np.float32)
        far, gain = 1 - near, (weights[views] / np.abs(step)).astype(np.float32)
        # Rays along the grid may hit every pixel's middle, and blur nothing. A solver diverges on too low a model.
        blur = (1 - 1 / (1 + (slope * geometry.size / LOCKED) ** 2)).astype(np.float32)
        before, after = blur * far * far * far / 6, blur * near * near * near / 6
        taps = before, far - 2 * before + after, near - 2 * after + before, after
        for offset, tap in enumerate(taps):
            np.add.at(sums.reshape(-1), cells + offset, (gain * tap).ravel())
    return fft.ifftshift(sums[0, :, 1:-3] + sums[1, :, 1:-3].T)
