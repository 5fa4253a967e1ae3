"""Least squares with total variation, without projecting in the loop.

For parallel views that hold the whole object, projecting and back-projecting is one convolution. ADMM (Boyd et al.,
Found. Trends Mach. Learn. 3, 1, 2011) splits off the gradient and the bound, and takes one preconditioned step a round.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import fft, ndimage

from ...model.geometry import Geometry
from ...projectors.gridding import gridded
from ...runtime.progress import Progress, Update
from ..signal import Signal
from ..support import cut_sides
from .fbp import filtered_back, period, ramp_filter, view_weights
from .sart import Sart

ROUNDS = 20
EXACT_EVERY = (0.001, 0.01), (3, 10)  # by noise over rms: rounds until the projector corrects the convolution
SMOOTHING, PENALTY, RELAXATION = 1.18, 4.0, 1.9  # times SART's; per unit of the material's value; of the splitting
LEAST_PENALTY = 0.1  # per view; it damps the finest details, in which convolution and projector differ
FEWEST_VIEWS, COLUMNS_PER_VIEW, WIDEST_GAP = 60, 4, 12  # with fewer, or beyond so many degrees, SART fills gaps faster


class Suited(Sart):
    """The default: by convolution where the views are dense and parallel and hold the whole object, and else SART."""

    def __call__(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        geometry = self.pool.geometry
        dense = geometry.views >= max(FEWEST_VIEWS, geometry.size / COLUMNS_PER_VIEW)
        if geometry.fan or self.sweeps or not dense or geometry.gaps.widths.max() > WIDEST_GAP:
            return super().__call__(sinograms, signal, progress)
        whole = np.array([not cut_sides(sinogram, signal.noise).any() for sinogram in sinograms])
        images = np.empty(geometry.volume_shape(sinograms.shape), np.float32)
        for rows, solver in ((whole, self._by_convolution), (~whole, super().__call__)):
            if rows.any():
                images[rows] = solver(sinograms[rows], signal, progress)
        return images

    @cached_property
    def _weights(self) -> np.ndarray:
        return (self.pool.mass / self.pool.usual_mass).astype(np.float32)[:, None]

    @cached_property
    def _normal(self) -> Normal:
        return Normal.of(self.pool.geometry, self._weights)

    def _by_convolution(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        operator, geometry, data = self.projector, self.pool.geometry, self.pool.means(sinograms)
        signal = replace(signal, noise=signal.noise / math.sqrt(self.pool.usual_mass))
        views = float(self._weights.sum())
        smoothing = SMOOTHING * signal.smoothing(geometry) * geometry.size * math.sqrt(geometry.views * views)
        start = np.stack([_blurred_fbp(geometry, rows, signal, smoothing / views) for rows in data])
        progress(Update("Least squares", 0, start[0].copy()))
        levels = _total(np.square(start, dtype=float)) / (_total(np.abs(start, dtype=float)) + 1e-300)
        penalties = np.maximum(PENALTY * smoothing / np.where(levels > 0, levels, 1), LEAST_PENALTY * views)
        units, normal = smoothing / penalties, self._normal  # in which the gradient is shrunk by 1
        images, data = operator.put(start / units), operator.put(data / units)
        constants = self._weights, normal.spectrum, normal.inverse(penalties), penalties, units
        weights, spectrum, inverse, penalties, units = map(operator.put, constants)

        values = _parts(images, operator.put(np.zeros((3, *start.shape), np.float32)))
        split, dual, change = values * 1, values * 0, values * 0
        for done in range(ROUNDS):
            if done % round(np.interp(signal.noise / signal.rms, *EXACT_EVERY)) == 0:
                misfit = operator.transpose(weights * (operator(values[2]) - data))
            split += RELAXATION * (values - split + dual)
            dual[:2] = split[:2] / (split[0] ** 2 + split[1] ** 2).clip(1, None) ** 0.5
            dual[2] = split[2].clip(None, 0) * (signal.lower == 0)
            gradient = misfit + penalties * _gathered(values - split + 2 * dual)
            _parts(_convolved(gradient, inverse), change)
            response = _convolved(change[2], spectrum)
            curvature = _total(change[2] * response) + penalties * _total(change * change).sum(0)
            step = _total(change[2] * gradient) / (curvature + 1e-30)
            values -= step * change
            misfit -= step * response
            preview = operator.fetch((values[2, 0] * units[0]).clip(signal.lower, None)) if done % 4 == 3 else None
            progress(Update("Least squares", (done + 1) / ROUNDS, preview))
        return operator.fetch((values[2] * units).clip(signal.lower, None))


@dataclass(frozen=True, eq=False)
class Normal:
    """Projecting and back-projecting, as ``rfft2``: on a grid twice as wide, and roughly on the image's own."""

    spectrum: np.ndarray
    circulant: np.ndarray

    @classmethod
    def of(cls, geometry: Geometry, weights: np.ndarray) -> Normal:
        side = 2 * fft.next_fast_len((geometry.size + 1) // 2, real=True)
        radians, frequencies = np.deg2rad(geometry.angles)[:, None], fft.rfftfreq(4 * side).astype(np.float32)
        steps = np.maximum(np.abs(np.cos(radians)), np.abs(np.sin(radians))).astype(np.float32)
        blur = np.square(np.square(np.sinc(frequencies * steps)))  # Joseph's interpolation, there and back
        around = Geometry.steady(geometry.angles, 2 * side + 1, 1)
        kernel = fft.ifftshift(gridded(around, weights * blur, np.ones(len(frequencies)))[:-1, :-1])
        # The nearest circulant (T. Chan, SIAM J. Sci. Stat. Comput. 9, 766, 1988), raised between the views' lines.
        taper = (1 - np.abs(fft.fftfreq(2 * side)) * 2 * side / geometry.size).clip(0).astype(np.float32)
        folded = (kernel * taper * taper[:, None]).reshape(2, side, 2, side).sum((0, 2))
        circulant = ndimage.maximum_filter(fft.rfft2(folded).real, 3, mode=("wrap", "nearest"))
        aliases = weights.sum() * _aliases(2 * side)
        return cls(fft.rfft2(kernel).real + aliases, circulant.clip(0) + aliases[::2, ::2])

    def inverse(self, penalties: np.ndarray) -> np.ndarray:
        """Of a round's whole problem, roughly."""
        bends = 4 * np.sin(np.pi * fft.fftfreq(len(self.circulant)), dtype=np.float32) ** 2
        return 1 / (self.circulant + penalties * (1 + bends[:, None] + bends[: self.circulant.shape[1]]))


def _aliases(side: int) -> np.ndarray:
    """What an average view adds to the ``rfft2`` from beyond the detector's highest frequency."""
    total = np.zeros((side, side // 2 + 1), np.float32)
    down, across = np.abs(fft.fftfreq(side), dtype=np.float32)[:, None], fft.rfftfreq(side).astype(np.float32)
    for y, x in product((down, 1 - down), (across, 1 - across)):
        radii = np.sqrt(y**2 + x**2)
        total += (radii > 0.5) * np.minimum(np.sinc(y) ** 4, np.sinc(x) ** 4) / (np.pi * radii.clip(0.5))
    return total


def _blurred_fbp(geometry: Geometry, sinogram: np.ndarray, signal: Signal, smoothing: float) -> np.ndarray:
    length = period(geometry)
    damping = smoothing * geometry.size / signal.rms * 8 * np.pi**3 * fft.rfftfreq(length) ** 3
    response = ramp_filter(length, 0) / (1 + damping)
    return filtered_back(geometry, sinogram, view_weights(geometry, signal), response).clip(signal.lower, None)


def _convolved(images: Any, spectrum: Any) -> Any:
    """For arrays and tensors alike. The rows of padding are never transformed."""
    if isinstance(images, np.ndarray):
        transforms: Any = fft
    else:
        import torch

        transforms = torch.fft
    size, side = images.shape[-1], spectrum.shape[-2]
    spectra = transforms.fft(transforms.rfft(images, side), side, -2)
    spectra *= spectrum
    return transforms.irfft(transforms.ifft(spectra, side, -2)[..., :size, :], side)[..., :size]


def _parts(images: Any, parts: Any) -> Any:
    """Fills ``parts``, which end in zeros, with the differences down and to the right, and the images themselves."""
    parts[0, :, :-1] = images[:, 1:] - images[:, :-1]
    parts[1, :, :, :-1] = images[:, :, 1:] - images[:, :, :-1]
    parts[2] = images
    return parts


def _gathered(parts: Any) -> Any:
    """The adjoint of `_parts`."""
    images = parts[2] - parts[0] - parts[1]
    images[:, 1:] += parts[0, :, :-1]
    images[:, :, 1:] += parts[1, :, :, :-1]
    return images


def _total(images: Any) -> Any:
    return images.sum((-2, -1))[..., None, None]
