"""Filtered back-projection for any spread of angles."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import fft

from ..progress import Progress, Update
from ..radon import Geometry, diagonal
from ..threads import shares
from .sart import Signal

PIXELS_PER_UPDATE = 1_000_000_000


def angular_weights(angles: np.ndarray, sharing: float = 0.25) -> np.ndarray:
    """``(view,)`` radians: the part of the half turn that each view stands for. They sum to π.

    Views within ``sharing`` degrees share their weights, since equal weights let noise average out best. A missing
    wedge is spread over all views, since its two neighbours would draw streaks across the image.
    """
    folded = np.deg2rad(np.asarray(angles, float) % 180)
    order = np.argsort(folded)
    gaps = np.diff(folded[order], append=folded[order[0]] + np.pi)
    gaps = np.minimum(gaps, max(np.deg2rad(20), 2 * np.pi / len(gaps)))
    groups = np.rint(folded[order] / np.deg2rad(sharing)).astype(int)
    weights = np.empty(len(gaps))
    weights[order] = (np.bincount(groups, gaps + np.roll(gaps, 1)) / np.maximum(np.bincount(groups), 1))[groups]
    return weights * np.pi / weights.sum()


def ramp_filter(length: int, hann: float) -> np.ndarray:
    """The band-limited ramp (Kak and Slaney, section 3.3.3), under a share ``hann`` of the Hann window."""
    distance = np.minimum(np.arange(length), length - np.arange(length))
    taps = np.where(distance % 2, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0.25 * (distance == 0))
    return (fft.rfft(taps).real * (1 - hann * np.sin(np.pi * fft.rfftfreq(length)) ** 2)).astype(np.float32)


def fbp(
    make_projector: Any, geometry: Geometry, sinograms: np.ndarray, signal: Signal, progress: Progress
) -> np.ndarray:
    """``(slice, size, size)`` from ``(slice, view, column)``. ``make_projector`` takes a `Geometry`."""
    # The filtered views reach beyond the detector, and the image's corners need that part to come out empty.
    reach = diagonal(geometry.size, geometry.size) / 2 + np.abs(geometry.centres - (geometry.width - 1) / 2).max()
    margin = max(0, int(reach - geometry.width / 2) + 2)
    wide = replace(geometry, width=geometry.width + 2 * margin, centre=geometry.centres + margin)
    length = fft.next_fast_len(geometry.width + wide.width, real=True)
    ramp = ramp_filter(length, hann=min(1.0, 30 * signal.noise / signal.rms))
    ramp = ramp * np.exp(-2j * np.pi * margin * fft.rfftfreq(length)).astype(np.complex64)
    weights = angular_weights(geometry.angles, 0.25 + 10 * signal.noise / signal.rms).astype(np.float32)[:, None]
    images = np.zeros((len(sinograms), geometry.size, geometry.size), np.float32)
    for views in shares(geometry.views, 1 + images.size * geometry.views // PIXELS_PER_UPDATE):
        progress(Update("Back-projecting", views.start / geometry.views, images[0].copy() if views.start else None))
        spectra = fft.rfft(sinograms[:, views] * weights[views], length)
        spectra *= ramp
        projector = make_projector(wide.subset(views))
        images += projector.fetch(projector.smear(projector.put(fft.irfft(spectra, length)[..., : wide.width])))
    return images
