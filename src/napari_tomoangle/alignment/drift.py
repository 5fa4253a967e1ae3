"""First guesses at the lean, the lifts and the shifts, from what does not change as an object turns."""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from ..measures.statistics import refined_minimum, some_views
from ..model.circle import HALF_TURN, Gaps, wrapped
from ..model.geometry import Geometry, diagonal
from ..model.resampling import to_width
from ..projectors import projector
from .frames import Frames
from .motion import SLIGHT, Motion

LEAN_VIEWS = 32
LEAN_PASSES = ((48, np.arange(-90, 90, 3.0)), (128, np.arange(-4, 4.1, 0.5)))  # pixels, and degrees around the best
CLEARLY_STEADIER = 0.4  # of the change that is left without; noise alone can give that much
STEADIER = 0.9  # the same for a small lean, which has the noise of none
BLUR = 1.0  # pixels
RIM = 0.12  # of the rows
PIXEL_GRID = 0.005  # of the sums' slopes: a change that says nothing of the axis
LIFT_ROUNDS = 4
FARTHEST = 1 / 3  # of the frame, between two views
NEIGHBOUR_COLUMNS, DETAIL = 128, 8  # what is coarser than so many of these columns does not move with the object


def lean(frames: Frames) -> float:
    """Degrees in (−90, 90]: the axis across which all views have the same sums, or 0 if that does as well.

    The spectra of the sums' slopes are compared, which neither a lift nor the frame's edge changes.
    """
    pixels, best, upright = frames.pixels[some_views(frames.shown, LEAN_VIEWS)], 0.0, 0.0
    extents = np.array(pixels.shape[1:]) * (frames.height, frames.pitch)
    for side, trials in LEAN_PASSES:
        rows, columns = np.rint(extents * min(side / extents.max(), 1 / frames.height)).astype(int).clip(2)
        small = to_width(to_width(pixels, columns).swapaxes(1, 2), rows).swapaxes(1, 2)
        size = max(rows, columns)
        slopes = [
            ndimage.gaussian_filter(small, BLUR, order, mode="nearest", axes=(1, 2)) for order in ((1, 0), (0, 1))
        ]
        # Each lean may also do without the flicker, and without the cliffs that an earlier alignment leaves.
        places = np.minimum(np.arange(rows), np.arange(rows)[::-1])[:, None] / rows
        fading = (2 * places / RIM - 1).clip(0, 1).astype(np.float32)
        masses = (small * fading).sum((1, 2), keepdims=True).clip(1e-9)
        slopes = [
            np.stack([slope, slope * fading * (np.median(masses) / masses)][: 1 + frames.whole]) for slope in slopes
        ]
        leans = np.append(best + trials, 0)
        operator = projector(Geometry.steady(leans + HALF_TURN / 2, size, diagonal(size, size)))
        down, right = operator(np.pad(slopes, ((0, 0), (0, 0), (0, 0), (0, size - rows), (0, size - columns))))
        radians = np.deg2rad(-leans).astype(np.float32)[:, None]
        spectra = np.abs(fft.rfft(down * np.cos(radians) - right * np.sin(radians)))
        change = spectra.var(1).sum(2).min(0) + PIXEL_GRID**2 * np.square(spectra[0, :, -1]).mean(0).sum()
        best, upright = float(np.interp(refined_minimum(change[:-1]), np.arange(len(trials)), leans[:-1])), change[-1]
    clear = change.min() < (STEADIER if abs(best) < LEAN_PASSES[-1][1][-1] else CLEARLY_STEADIER) * upright
    return -float(wrapped(np.array(best), HALF_TURN)) if clear else 0.0


def lifts_from_sums(frames: Frames, tilt: float) -> np.ndarray:
    """``(view,)`` rows that line up the slopes of the views' row sums; zeros if that does not clearly help."""
    every = np.zeros(len(frames.pixels))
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
    shape = pixels.shape[1:]
    spectra = fft.rfft2(pixels * np.outer(*(np.hanning(side + 2)[1:-1] ** 0.5 for side in shape)).astype(np.float32))
    likeness = fft.irfft2(spectra[1:] * spectra[:-1].conj(), shape)
    across, down = (np.zeros(len(order)) for _ in range(2))
    across[order[1:]] = np.cumsum(_peaks(likeness.max(1), columns)) * frames.pitch * frames.pixels.shape[2] / columns
    if frames.is_stack:
        down[order[1:]] = np.cumsum(_peaks(likeness.max(2), shape[0])) * frames.height
    return replace(motion, shifts=across - across.mean(), lifts=down - down.mean())


def _peaks(correlations: np.ndarray, extent: int) -> np.ndarray:
    """``(line,)`` the lag of each circular correlation's peak, in a frame of this extent."""
    most = max(2, int(FARTHEST * extent))
    return np.array([refined_minimum(-line) - most for line in correlations[:, np.arange(-most, most + 1)]])
