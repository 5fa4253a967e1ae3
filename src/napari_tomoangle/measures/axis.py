"""The rotation axis from the consistency of views with known angles. It takes ``(band, view, column)``."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ..model.circle import HALF_TURN, Gaps, full_turn, swing_design, wrapped
from .noise import quiet_noise
from .rows import LIVELY, liveliness, thinned
from .statistics import SIGNIFICANT, quantile, refined_minimum, robust_std, some_views
from .support import TRUNCATED, extent, truncation

WINDOW_ROUNDS, WINDOW_MARGIN = 3, 3  # columns beyond the object
FINEST = 0.01  # columns; the pixel grid allows no better
NEARLY_OPPOSITE = 10.0  # degrees; no trend carries a view farther than half of this
PAIR_MISS = 2.0  # degrees within which all pairs are used, since one alone is noisy
PAIR_SPREAD, MOST_PAIRS = 0.25, 64  # degrees beyond the best pair's miss
LEAST_OVERLAP = 1 / 16  # of the detector
ONLY_AIR = 0.05  # of the views' mean power: air matches air anywhere, and must not win by that
GOOD_MATCH = 0.5  # of the mismatch of unrelated views
MISS_ERROR = 0.15  # columns of error for each degree that a pair is short of opposite
MATCH_ERROR = 1.5  # columns of error for one pair that matches no better than unrelated views
BLUR = 1.5  # columns; noise that matches noise would rough up the minimum


@dataclass(frozen=True)
class Axis:
    """A detector column, its standard error, and whether the object was all in view."""

    column: float
    error: float
    whole_object: bool = True


def measured_axis(sinograms: np.ndarray, angles: np.ndarray) -> Axis | None:
    """From the centroids of the rows that stay in the field, or else from opposite views. None if neither tells."""
    if len(sinograms) > 1:  # a holder that stands still would be most precise about the wrong place
        change = liveliness(thinned(sinograms))
        sinograms = sinograms[change >= LIVELY * change.max()]
    shown = ((sinogram, np.flatnonzero(sinogram.any(1))) for sinogram in sinograms)
    each = (_from_centroids(sinogram[views], angles[views]) for sinogram, views in shown if len(views))
    found = [axis for axis in each if axis is not None]
    by_centroids = _combined(found) if found else None
    if by_centroids is not None and by_centroids.error < MISS_ERROR:
        return by_centroids
    options = (by_centroids, _from_opposite_views(sinograms, angles))
    return min(filter(None, options), key=lambda axis: axis.error, default=None)


def _combined(found: list[Axis]) -> Axis:
    """The weighted mean of those near the weighted median, so that no odd band can pull it."""
    columns, errors = np.transpose([(axis.column, axis.error) for axis in found])
    weights = np.maximum(errors, MISS_ERROR) ** -2  # all that are precise enough have one vote
    median = np.quantile(columns, 0.5, weights=weights, method="inverted_cdf")
    near = np.abs(columns - median) <= SIGNIFICANT * errors + 0.5
    error = max(np.sum(errors[near] ** -2) ** -0.5, FINEST)
    return Axis(float(np.average(columns[near], weights=errors[near] ** -2)), float(error))


def _from_centroids(sinogram: np.ndarray, angles: np.ndarray) -> Axis | None:
    """The views' centroids swing about the axis as a sinusoid, if the whole object is in view and has any mass."""
    sinogram, noise = sinogram if sinogram.sum() > 0 else -sinogram, quiet_noise(sinogram)
    design, sample = swing_design(angles), some_views(sinogram, 96)
    gram = design.T @ design
    if np.linalg.det(gram) < 1e-12 * len(design) ** 3 or truncation(sinogram, noise) > TRUNCATED:
        return None
    solver, columns = np.linalg.inv(gram) @ design.T, np.arange(sinogram.shape[1])
    window, centre, ends = np.ones(len(columns)), 0.0, extent(sample, noise)
    for _ in range(WINDOW_ROUNDS):
        mass = sinogram @ window.astype(np.float32)
        usual = quantile(mass, 0.5)
        if usual <= SIGNIFICANT * max(robust_std(mass), noise * np.linalg.norm(window)):
            return None
        centroids = centre + sinogram @ (window * (columns - centre)).astype(np.float32) / np.maximum(mass, usual / 2)
        centre = float(solver[0] @ centroids)
        # A window even about the axis keeps out far-off noise, and the pull of any background that is left.
        window = np.clip(np.abs(ends - centre).max() + WINDOW_MARGIN - np.abs(columns - centre), 0, 1)
    scatter = np.linalg.norm(centroids - design @ (solver @ centroids)) / np.sqrt(max(len(angles) - 3, 1))
    from_noise = noise * np.linalg.norm(window * (columns - centre)) / usual
    error = float(max(scatter, from_noise, FINEST) * np.linalg.norm(solver[0]))
    return Axis(centre, error) if 0 <= centre <= columns[-1] else None


def _from_opposite_views(sinograms: np.ndarray, angles: np.ndarray) -> Axis | None:
    """Views half a turn apart are mirror images, even where the object leaves the field."""
    around = Gaps.of(angles, 2 * HALF_TURN)

    def nearest(targets: np.ndarray) -> np.ndarray:
        after = np.searchsorted(around.places, full_turn(targets))
        neighbours = around.order[np.stack([after - 1, after % len(angles)])]
        return neighbours[np.abs(wrapped(angles[neighbours] - targets)).argmin(0), np.arange(len(targets))]

    def carried(views: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """Each view as it would be after a small turn, by the trend from the one behind it."""
        behind = nearest(angles[views] - 2 * turns)
        steps = wrapped(angles[views] - angles[behind])
        shares = np.divide(turns, steps, out=np.zeros(len(views)), where=np.abs(steps) > np.abs(turns))
        return sinograms[:, views] + shares[:, None] * (sinograms[:, views] - sinograms[:, behind])

    opposite = nearest(angles + HALF_TURN)
    misses = wrapped(angles[opposite] - angles - HALF_TURN)
    if (miss := np.abs(misses).min()) > NEARLY_OPPOSITE:
        return None
    close = np.flatnonzero(np.abs(misses) <= max(miss + PAIR_SPREAD, min(PAIR_MISS, 2 * np.median(around.widths))))
    chosen, width = some_views(close, MOST_PAIRS), sinograms.shape[2]
    first, second = carried(chosen, misses[chosen] / 2), carried(opposite[chosen], -misses[chosen] / 2)
    first, second = (ndimage.gaussian_filter1d(views, BLUR, mode="nearest") for views in (first, second))
    # Entry k compares column j with column k − j, which is mirroring about k / 2.
    ones, length = np.ones(width), fft.next_fast_len(2 * width, real=True)
    squares, overlap = np.convolve((first**2 + second**2).sum((0, 1)), ones), np.convolve(ones, ones)
    means = sum(np.convolve(band, ones) ** 2 for band in (first + second).sum(1)) / (2 * len(chosen) * overlap)
    products = fft.irfft((fft.rfft(first, length) * fft.rfft(second, length)).sum((0, 1)), length)[: len(overlap)]
    differences = squares - 2 * products
    mismatch = differences / np.maximum(squares - means, 1e-30)
    power = squares / overlap
    mismatch[(overlap < max(LEAST_OVERLAP * width, 3)) | (power < ONLY_AIR * power[width - 1])] = np.inf
    if mismatch.min() > GOOD_MATCH:
        return None
    error = MISS_ERROR * float(miss) + MATCH_ERROR * np.sqrt(mismatch.min().clip(0) / len(chosen)) + 3 * FINEST
    return Axis(float(refined_minimum(mismatch)) / 2, float(error), False)
