"""Filtered back-projection for any spread of angles."""

import numpy as np
from scipy import fft

from ...model.circle import HALF_TURN, Gaps
from ...model.geometry import Geometry, diagonal
from ...projectors import projector
from ...runtime.progress import Progress, Update
from ...runtime.threads import shares
from ..signal import Signal
from ..support import WEDGE, covers_full_turn, cut_sides, edge_distances, extended, outer_radius
from .method import Method

PIXELS_PER_UPDATE = 1_000_000_000
LONGEST_FADE = 32  # columns; within the rest of the overlap, equal weights let noise average out best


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
    iterative = False

    def __call__(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        geometry = self.geometry
        if not any(cut_sides(sinogram, signal.noise).any() for sinogram in sinograms):
            return self.filtered(geometry, geometry.gaps, sinograms, signal, progress)
        return np.concatenate([self._truncated(sinogram, signal, progress) for sinogram in sinograms])

    def _truncated(self, sinogram: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        """The ramp would make a bright rim of a view's cut edge, so the view is continued or faded out first."""
        geometry, distances = self.geometry, edge_distances(self.geometry)
        wide, views = extended(geometry, sinogram, outer_radius(geometry, sinogram, signal.noise))
        if (
            np.ptp(distances) > 2
            and cut_sides(sinogram, signal.noise)[distances.argmin()]
            and covers_full_turn(geometry)
        ):
            gaps, views = Gaps.of(geometry.angles, 2 * HALF_TURN), views * _redundancy(wide, geometry)
            return self.filtered(wide, gaps, views[None], signal, progress)
        return self.filtered(wide, geometry.gaps, views[None], signal, progress)

    def filtered(
        self, geometry: Geometry, gaps: Gaps, sinograms: np.ndarray, signal: Signal, progress: Progress
    ) -> np.ndarray:
        """The plain method, for views that end in zeros."""
        # The filtered views reach beyond the detector, and the image's corners need that part to come out empty.
        reach = diagonal(geometry.size, geometry.size) / 2 + np.abs(geometry.centres - (geometry.width - 1) / 2).max()
        margin = max(0, int(reach - geometry.width / 2) + 2)
        wide = geometry.padded(margin, margin)
        length = fft.next_fast_len(geometry.width + wide.width, real=True)
        ramp = ramp_filter(length, hann=min(1.0, 30 * signal.noise / signal.rms))
        ramp = ramp * np.exp(-2j * np.pi * margin * fft.rfftfreq(length)).astype(np.complex64)
        weights = angular_weights(gaps, 0.25 + 10 * signal.noise / signal.rms).astype(np.float32)[:, None]
        images = np.zeros((len(sinograms), geometry.size, geometry.size), np.float32)
        for views in shares(geometry.views, 1 + images.size * geometry.views // PIXELS_PER_UPDATE):
            progress(Update("Back-projecting", views.start / geometry.views, images[0].copy() if views.start else None))
            spectra = fft.rfft(sinograms[:, views] * weights[views], length)
            spectra *= ramp
            operator = projector(wide.of_views(views), self.torch_device)
            images += operator.fetch(operator.back_project(operator.put(fft.irfft(spectra, length)[..., : wide.width])))
        return images


def _redundancy(wide: Geometry, measured: Geometry) -> np.ndarray:
    """``(view, column)`` weights for a full turn, in which lines beyond the nearer edge are seen once, not twice.

    A line's two weights sum to 2, and fade smoothly at that edge, since the ramp would make a streak of a step.
    """
    distances = edge_distances(measured)
    towards_far = (np.arange(wide.width) - wide.centres[:, None]) * (1 if distances[0] < distances[1] else -1)
    overlap = max(distances.min() - np.abs(measured.poses.shifts).max(), 1)
    fade = min(overlap, LONGEST_FADE)
    once = np.sin(np.pi / 2 * np.clip((np.abs(towards_far) - overlap + fade) / fade, 0, 1)) ** 2
    return (1 + np.sign(towards_far) * once).astype(np.float32)
