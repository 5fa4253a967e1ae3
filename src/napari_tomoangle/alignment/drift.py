"""First guesses at the lifts and the shifts, from what does not change as an object turns."""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from ..measures.statistics import refined_minimum
from ..model.circle import HALF_TURN, Gaps
from ..model.resampling import to_width
from .frames import FEWEST_ROWS, Frames
from .motion import SLIGHT, Motion

CLEARLY_STEADIER = 0.4  # of the change that is left without; noise alone can give that much
BLUR = 1.0  # pixels
LIFT_ROUNDS = 4
FARTHEST = 1 / 3  # of the frame, between two views
NEIGHBOUR_COLUMNS, DETAIL = 128, 8  # what is coarser than so many of these columns does not move with the object


def lifts_from_sums(frames: Frames, tilt: float) -> np.ndarray:
    """``(view,)`` rows that line up the slopes of the views' row sums; zeros if that does not clearly help."""
    every = np.zeros(len(frames.pixels))
    if not frames.is_stack:
        return every
    sums = frames.straight(replace(Motion.steady(every, 0), tilt=tilt)).mean(2)[frames.shown]
    slopes = ndimage.gaussian_filter1d(sums, BLUR, order=1, mode="nearest")
    length = fft.next_fast_len(2 * sums.shape[1], real=True)
    spectra, frequencies = fft.rfft(slopes, length), 2 * np.pi * fft.rfftfreq(length)
    reference = spectra[np.argsort(np.square(slopes - np.median(slopes, 0)).sum(1))[0]]
    for _ in range(LIFT_ROUNDS):
        lifts = _peaks(fft.irfft(spectra * reference.conj(), length), sums.shape[1])
        lifts -= lifts.mean()
        aligned = spectra * np.exp(1j * lifts[:, None] * frequencies)
        reference = aligned.mean(0)
    if aligned.var(0).sum() < CLEARLY_STEADIER * spectra.var(0).sum() and lifts.std() * frames.height > SLIGHT:
        every[frames.shown] = lifts * frames.height
    return every


def from_centroids(frames: Frames, motion: Motion) -> Motion:
    """Shifted so that the centroids of an object that stays in view move as a point does."""
    sinogram = frames.straight(motion).mean(1)
    weights = np.maximum(ndimage.uniform_filter1d(sinogram, 5) - frames.noise, 1e-9)
    centroids = weights @ np.arange(sinogram.shape[1]) / weights.sum(1)
    return replace(motion, shifts=(centroids - frames.column(motion.centre)) * frames.pitch)


def from_neighbours(frames: Frames, motion: Motion) -> Motion:
    """Shifted and lifted so that the detail of each view lies on that of the next."""
    gaps = Gaps.of(motion.angles, 2 * HALF_TURN)
    order = np.roll(gaps.order, -1 - gaps.widths.argmax())
    columns = min(frames.pixels.shape[2], NEIGHBOUR_COLUMNS)
    pixels = to_width(frames.straight(replace(motion, lifts=0 * motion.lifts)), columns)[order]
    pixels -= ndimage.gaussian_filter1d(pixels, DETAIL, mode="nearest")
    down, across = np.zeros((2, len(order)))
    down[order[1:]], across[order[1:]] = np.cumsum(offsets_between(pixels[:-1], pixels[1:]), 1)
    down, across = down * frames.height, across * frames.pitch * frames.pixels.shape[2] / columns
    return replace(motion, shifts=across - across.mean(), lifts=down - down.mean())


def offsets_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """``(2, frame)`` the rows and the columns by which the detail of each frame has moved."""
    rows, columns = shape = before.shape[1:]
    window = np.outer(*(np.hanning(side + 2)[1:-1] ** 0.5 for side in shape)).astype(np.float32)
    likeness = fft.irfft2(fft.rfft2(after * window) * fft.rfft2(before * window).conj(), shape)
    down = _peaks(likeness.max(2), rows) if rows >= FEWEST_ROWS else np.zeros(len(before))
    return np.stack([down, _peaks(likeness.max(1), columns)])


def _peaks(correlations: np.ndarray, extent: int) -> np.ndarray:
    """``(line,)`` the lag of each circular correlation's peak, in a frame of this extent."""
    most = max(2, int(FARTHEST * extent))
    return np.array([refined_minimum(-line) - most for line in correlations[:, np.arange(-most, most + 1)]])
