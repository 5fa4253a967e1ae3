"""Filtered back-projection for any spread of angles."""

import numpy as np
from scipy import fft

from ..model.circle import Gaps
from ..model.geometry import diagonal
from ..projectors import projector
from ..runtime.progress import Progress, Update
from ..runtime.threads import shares
from .method import Method
from .signal import Signal

PIXELS_PER_UPDATE = 1_000_000_000
WEDGE = 20  # degrees; a wider gap is a missing range, and no longer uneven sampling


def angular_weights(gaps: Gaps, sharing: float) -> np.ndarray:
    """``(view,)`` radians: the part of the circle that each view stands for. They sum to π.

    Views within ``sharing`` degrees share their weights, since equal weights let noise average out best. A missing
    wedge is spread over all views, since its two neighbours would draw streaks across the image.
    """
    widths = np.minimum(gaps.widths, max(WEDGE, 2 * gaps.widths.mean()))
    groups = np.rint(gaps.places / sharing).astype(int)
    weights = np.empty(len(widths))
    weights[gaps.order] = (np.bincount(groups, widths + np.roll(widths, 1)) / np.bincount(groups).clip(1))[groups]
    return weights * np.pi / weights.sum()


def ramp_filter(length: int, hann: float) -> np.ndarray:
    """The band-limited ramp (Kak and Slaney, section 3.3.3), under a share ``hann`` of the Hann window."""
    distance = np.minimum(np.arange(length), length - np.arange(length))
    taps = np.where(distance % 2, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0.25 * (distance == 0))
    return (fft.rfft(taps).real * (1 - hann * np.sin(np.pi * fft.rfftfreq(length)) ** 2)).astype(np.float32)


class Fbp(Method):
    needs_whole_object = False

    def __call__(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        geometry = self.geometry
        # The filtered views reach beyond the detector, and the image's corners need that part to come out empty.
        reach = diagonal(geometry.size, geometry.size) / 2 + np.abs(geometry.centres - (geometry.width - 1) / 2).max()
        margin = max(0, int(reach - geometry.width / 2) + 2)
        wide = geometry.padded(margin, margin)
        length = fft.next_fast_len(geometry.width + wide.width, real=True)
        ramp = ramp_filter(length, hann=min(1.0, 30 * signal.noise / signal.rms))
        ramp = ramp * np.exp(-2j * np.pi * margin * fft.rfftfreq(length)).astype(np.complex64)
        weights = angular_weights(geometry.gaps, 0.25 + 10 * signal.noise / signal.rms).astype(np.float32)[:, None]
        images = np.zeros((len(sinograms), geometry.size, geometry.size), np.float32)
        for views in shares(geometry.views, 1 + images.size * geometry.views // PIXELS_PER_UPDATE):
            progress(Update("Back-projecting", views.start / geometry.views, images[0].copy() if views.start else None))
            spectra = fft.rfft(sinograms[:, views] * weights[views], length)
            spectra *= ramp
            operator = projector(wide.of_views(views), self.torch_device)
            images += operator.fetch(operator.back_project(operator.put(fft.irfft(spectra, length)[..., : wide.width])))
        return images
