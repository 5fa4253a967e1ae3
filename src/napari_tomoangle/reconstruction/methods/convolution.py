"""Least squares with total variation, without projecting in the loop.

For parallel views that hold the whole object, projecting and back-projecting is one convolution. ADMM (Boyd et al.,
Found. Trends Mach. Learn. 3, 1, 2011) splits off the gradient and the bound, and takes one preconditioned step a round.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft

from ...model.circle import HALF_TURN
from ...model.geometry import Geometry
from ...projectors.gridding import gridded
from ...projectors.normal import Normal
from ...runtime.progress import Progress, Update
from ...runtime.threads import shares
from ..signal import Signal
from ..support import cut_sides
from .fbp import period, ramp_filter, view_weights
from .sart import Sart

ROUNDS, CACHED_PIXELS = 20, 2**14
SOONER = (0.03, 0.1), (1, 0.7)  # by noise over rms, the share of the rounds: a smooth image settles sooner
NOISES = (0.001, 0.015)  # over the rms: clean and noisy data, for which the next two are given
EXACT_EVERY = (3, 10)  # rounds until the projector corrects the convolution
MOST_CROWDING = (2, 10)  # beyond this SART fills the gaps between the views faster
PENALTY, RELAXATION = 4.0, 1.9  # per unit of the material's value; of the splitting
LEAST_PENALTY = 0.06  # per view and unit of crowding; it damps the finest details, which the convolution underrates
FEWEST_VIEWS, WIDEST_GAP = 60, 12  # the last in degrees


class Suited(Sart):
    """The default: by convolution where the views are dense and parallel and hold the whole object, and else SART."""

    def __call__(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        geometry = self.pool.geometry
        dense = geometry.views >= FEWEST_VIEWS and geometry.gaps.widths.max() <= WIDEST_GAP
        dense = dense and self._crowding <= np.interp(signal.noise / signal.rms, NOISES, MOST_CROWDING)
        if geometry.fan or self.sweeps or not dense:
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
    def _crowding(self) -> float:
        """The largest share of the views that lie within a pixel of each other at the rim, times the image's side."""
        gaps, size = self.pool.geometry.gaps, self.geometry.size
        places = np.concatenate([gaps.places, gaps.places + HALF_TURN])
        shares = np.append(0, np.cumsum(np.tile(self.pool.mass[gaps.order], 2))) / self.pool.mass.sum()
        return size * float((shares[np.searchsorted(places, places + np.rad2deg(1 / size))] - shares[:-1]).max())

    @cached_property
    def _normal(self) -> Normal:
        return Normal.of(self.pool.geometry, self._weights)

    def _by_convolution(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        operator, geometry, data = self.projector, self.pool.geometry, self.pool.means(sinograms)
        signal = replace(signal, noise=signal.noise / math.sqrt(self.pool.usual_mass))
        views = float(self._weights.sum())
        smoothing = signal.smoothing(geometry) * geometry.size * math.sqrt(geometry.views * views)
        smoothing *= (geometry.size / 128) ** 0.06  # finer images have wider plateaus, and gain by more
        start = np.stack([_blurred_fbp(geometry, rows, signal, smoothing / views) for rows in data])
        progress(Update("Least squares", 0, start[0].copy()))
        levels = _total(np.square(start, dtype=float)) / (_total(np.abs(start, dtype=float)) + 1e-300)
        least = LEAST_PENALTY * self._crowding * views
        penalties = np.maximum(PENALTY * smoothing / np.where(levels > 0, levels, 1), least)
        units, normal = smoothing / penalties, self._normal  # in which the gradient is shrunk by 1
        images, data = operator.put(start / units), operator.put(data / units)
        constants = self._weights, normal.spectrum, _inverse(normal, penalties), penalties, units
        weights, spectrum, inverse, penalties, units = map(operator.put, constants)

        values = _parts(images, operator.put(np.zeros((3, *start.shape), np.float32)))
        split, dual, change, work = values * 1, values * 0, values * 0, values * 0
        strips = shares(geometry.size, start.size // CACHED_PIXELS if self.torch_device is None else 1)
        rounds = round(ROUNDS * np.interp(signal.noise / signal.rms, *SOONER))
        for done in range(rounds):
            if done % round(np.interp(signal.noise / signal.rms, NOISES, EXACT_EVERY)) == 0:
                misfit = operator.transpose(weights * (operator(values[2]) - data))
            for rows in strips:
                now, apart, pull = values[..., rows, :], split[..., rows, :], dual[..., rows, :]
                apart += RELAXATION * (now - apart + pull)
                pull[:2] = apart[:2] / (apart[0] ** 2 + apart[1] ** 2).clip(1, None) ** 0.5
                pull[2] = apart[2].clip(None, 0) * (signal.lower == 0)
                work[..., rows, :] = now - apart + 2 * pull
            gradient = misfit + penalties * _gathered(work)
            _parts(_convolved(gradient, inverse), change)
            response = _convolved(change[2], spectrum)
            curvature = _total(change[2] * response) + penalties * sum(_total(part * part) for part in change)
            step = _total(change[2] * gradient) / (curvature + 1e-30)
            change *= step
            values -= change
            misfit -= step * response
            preview = operator.fetch((values[2, 0] * units[0]).clip(signal.lower, None)) if done % 4 == 3 else None
            progress(Update("Least squares", (done + 1) / rounds, preview))
        return operator.fetch((values[2] * units).clip(signal.lower, None))


def _inverse(normal: Normal, penalties: np.ndarray) -> np.ndarray:
    """Of a round's whole problem, roughly."""
    bends = 4 * np.sin(np.pi * fft.fftfreq(len(normal.circulant)), dtype=np.float32) ** 2
    return 1 / (normal.circulant + penalties * (1 + bends[:, None] + bends[: normal.circulant.shape[1]]))


def _blurred_fbp(geometry: Geometry, sinogram: np.ndarray, signal: Signal, smoothing: float) -> np.ndarray:
    length = period(geometry)
    damping = smoothing * geometry.size / signal.rms * 8 * np.pi**3 * fft.rfftfreq(length) ** 3
    response = ramp_filter(length, 0) / (1 + damping)
    return gridded(geometry, sinogram, view_weights(geometry, signal), response).clip(signal.lower, None)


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
