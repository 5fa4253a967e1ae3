"""Filtered back-projection for any spread of angles."""

import numpy as np
from scipy import fft

from ...model.geometry import Geometry, diagonal, shadow
from ...projectors import projector
from ...projectors.gridding import gridded
from ...runtime.progress import Progress, Update
from ...runtime.threads import core_count, shares
from ..signal import Signal
from ..support import covers_full_turn, cut_sides, edge_distances, extended, outer_radius
from .method import Method
from .redundancy import offset_weights, ray_weights

PIXELS_PER_UPDATE = 1_000_000_000
GRIDDED_VIEWS = 100  # fewer are back-projected in less time than the image's transform takes


def ramp_filter(length: int, hann: float) -> np.ndarray:
    """The band-limited ramp (Kak and Slaney, section 3.3.3), under a share ``hann`` of the Hann window."""
    distance = np.minimum(np.arange(length), length - np.arange(length))
    taps = np.where(distance % 2, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0.25 * (distance == 0))
    return (fft.rfft(taps).real * (1 - hann * np.sin(np.pi * fft.rfftfreq(length)) ** 2)).astype(np.float32)


def view_weights(geometry: Geometry, signal: Signal, sides: np.ndarray | None = None) -> np.ndarray:
    return ray_weights(geometry, sides, 0.25 + 10 * signal.noise / signal.rms).astype(np.float32)


def period(geometry: Geometry) -> int:
    """The length to pad views to, so that no repeat of them, nor of what a ramp makes of them, reaches the image."""
    half = max(geometry.size, geometry.width) + np.abs(geometry.centres - (geometry.width - 1) / 2).max()
    return 2 * fft.next_fast_len(int(half), real=True)


class Fbp(Method):
    """For cones, Feldkamp, Davis and Kress's (J. Opt. Soc. Am. A 1, 612, 1984)."""

    iterative = False

    def __call__(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        if not any(cut_sides(sinogram, signal.noise).any() for sinogram in sinograms):
            return self.filtered(self.geometry, sinograms, signal, progress)
        groups = sinograms[None] if self.geometry.cone else sinograms[:, None]
        return np.concatenate([self._truncated(rows, signal, progress) for rows in groups])

    def _truncated(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        """The ramp would make a bright rim of a view's cut edge, so the view is continued or faded out first."""
        geometry, distances = self.geometry, edge_distances(self.geometry)
        wide, views = extended(geometry, sinograms, [outer_radius(geometry, rows, signal.noise) for rows in sinograms])
        cut = any(cut_sides(rows, signal.noise)[distances.argmin()] for rows in sinograms)
        offset = np.ptp(distances) > 2 and cut and covers_full_turn(geometry)
        return self.filtered(wide, views, signal, progress, offset_weights(wide, geometry) if offset else None)

    def filtered(
        self,
        geometry: Geometry,
        sinograms: np.ndarray,
        signal: Signal,
        progress: Progress,
        sides: np.ndarray | None = None,
    ) -> np.ndarray:
        """The plain method, for views that end in zeros. sides: see `ray_weights`."""
        hann, weights = min(1.0, 30 * signal.noise / signal.rms), view_weights(geometry, signal, sides)
        if not geometry.fan and self.torch_device is None and geometry.views >= GRIDDED_VIEWS:
            progress(Update("Back-projecting", 0))
            length = period(geometry)
            ramp = (
                ramp_filter(length, hann) * np.sinc(fft.rfftfreq(length)).astype(np.float32) ** 2
            )  # as if interpolated
            return np.stack([gridded(geometry, sinogram, weights, ramp) for sinogram in sinograms])
        # The filtered views reach beyond the detector, and the image's corners need that part to come out empty.
        reach = shadow(diagonal(geometry.size, geometry.size) / 2, geometry.fan)
        reach += np.abs(geometry.centres - (geometry.width - 1) / 2).max()
        margin = max(0, int(reach - geometry.width / 2) + 2)
        wide = geometry.padded(margin, margin)
        length = fft.next_fast_len(geometry.width + wide.width, real=True)
        ramp = ramp_filter(length, hann) * np.exp(-2j * np.pi * margin * fft.rfftfreq(length)).astype(np.complex64)
        images = np.zeros(geometry.volume_shape(sinograms.shape), np.float32)
        workers = core_count() if geometry.cone else 1
        for views in shares(geometry.views, 1 + images.size * geometry.views // PIXELS_PER_UPDATE):
            progress(Update("Back-projecting", views.start / geometry.views, images[0].copy() if views.start else None))
            spectra = fft.rfft(
                sinograms[:, views] * (weights[views] * _cosines(geometry.of_views(views))), length, workers=workers
            )
            spectra *= ramp
            operator, lines = (
                projector(wide.of_views(views), self.torch_device),
                fft.irfft(spectra, length, workers=workers),
            )
            images += operator.fetch(operator.back_project(operator.put(lines[..., : wide.width])))
        return images


def _cosines(geometry: Geometry) -> np.ndarray | float:
    """``(row, view, column)`` of each ray's angle to the one through the axis."""
    if not geometry.fan:
        return 1.0
    cone, across = geometry.cone, (np.arange(geometry.width) - geometry.centres[:, None]) * geometry.fan
    down = np.zeros(1) if cone is None else (np.arange(cone.rows) - cone.source_row) * cone.height * geometry.fan
    return 1 / np.sqrt(np.square(across, dtype=np.float32) + (1 + np.square(down, dtype=np.float32))[:, None, None])
