"""Tell-tales of raw detector data, and their remedies. Each test is built so that clean line integrals fail it.

The tests take one ``(view, column)`` sinogram; the remedies take ``(view, row, column)`` and work row by row.
"""

import numpy as np
from scipy import ndimage, signal

from ..measures import quiet_noise, robust_std, some_views, spectral_noise

FEWEST_VIEWS_FOR_STRIPES = 24


def fill_gaps(stack: np.ndarray) -> np.ndarray:
    """Interpolate along the detector over values that are not finite. A line without any good value becomes 0."""
    bad = ~np.isfinite(stack)
    if not bad.any():
        return stack
    stack, columns = stack.copy(), np.arange(stack.shape[-1])
    for index in zip(*np.nonzero(bad.any(-1)), strict=True):
        good = ~bad[index]
        stack[index] = np.interp(columns, columns[good], stack[index][good]) if good.any() else 0
    return stack


def looks_transposed(sinogram: np.ndarray) -> bool:
    """Every view has the same sum, and the columns do not; here it is the other way round."""

    def unevenness(lines: np.ndarray) -> float:
        means = lines.mean(1, dtype=float)[np.ptp(lines, axis=1) > 0]
        return float(np.ptp(ndimage.median_filter(means, 5, mode="mirror"))) if len(means) else 0.0

    rows, columns = unevenness(sinogram), unevenness(sinogram.T)
    if rows <= 3 * columns or len(sinogram) < 8:
        return False
    return rows > 8 * quiet_noise(sinogram.T) / np.sqrt(sinogram.shape[1])


def _plateau(edge: np.ndarray, tolerance: float, drift: float, noise: float) -> bool:
    """Whether ``(view, column)``, counted from the detector's edge, is flat across columns and steady over views."""
    inner, outer = np.array_split(edge, 2, axis=1)
    slope = abs(np.median(outer.mean(1) - inner.mean(1)))
    flat = slope <= tolerance + 5 * noise / np.sqrt(outer.size)
    return bool(flat and robust_std(edge.mean(1)) <= drift + 2 * noise / np.sqrt(edge.shape[1]))


def _edges(views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = max(2, views.shape[1] // 40)
    return views[:, :count], views[:, : -count - 1 : -1]


def air_in_counts(sinogram: np.ndarray, whole_numbers: bool, certain: bool) -> np.ndarray | None:
    """For counts or transmission, where the object is darker than its surroundings: the columns of open beam.

    None if the data is not of that kind, unless the caller is ``certain`` that it is.
    """
    views = some_views(sinogram, 128)
    dim, bright = sorted(_edges(views), key=np.mean)
    level = float(np.median(bright))
    if not certain and (level <= 0 or level <= views.mean() * 0.7):
        return None
    profile = np.median(views, 0)
    if not certain:
        noise = spectral_noise(views)
        smooth = ndimage.uniform_filter1d(views, 5, axis=1)
        darkest, brightest = np.median(smooth.min(1)), np.median(smooth.max(1))
        positive = np.mean(views < -0.05 * level) < 0.01 and np.median(dim) > 0.05 * level
        shadowed = level - darkest > max(1.5 * (brightest - level), 2 * noise) and darkest < np.median(dim) * 1.05
        open_beam = whole_numbers or abs(level - 1) < 0.03 or _plateau(bright, 0.01 * level, 0.1 * level, noise)
        if not (positive and shadowed and open_beam):
            return None
    # Open beam is the edge, and what joins it at the same brightness.
    near = ndimage.median_filter(profile, 3) >= 0.98 * level
    air = np.minimum.accumulate(near) | np.minimum.accumulate(near[::-1])[::-1]
    return np.flatnonzero(air if air.any() else profile >= np.quantile(profile, 0.95))


def over_open_beam(stack: np.ndarray, air: np.ndarray) -> np.ndarray:
    """Transmission from counts. The beam's strength is taken per row, and per view if it drifts."""
    beam = fill_gaps(stack[..., air])
    per_view = np.median(beam, axis=2, keepdims=True)
    usual = np.median(per_view, axis=0, keepdims=True)
    if len(air) >= 4:
        chance = 1.25 * np.median(np.diff(beam, axis=2).std(2)) / np.sqrt(2 * len(air))
        if robust_std(per_view - usual) > 2 * chance:
            usual = np.where(per_view > 0.3 * usual, per_view, usual)
    return stack / np.where(usual > 0, usual, np.nan)


def minus_log(transmission: np.ndarray) -> np.ndarray:
    """Line integrals; pixels that counted nothing become NaN."""
    return -np.log(np.where(transmission > 0, transmission, np.nan))


def background_level(sinogram: np.ndarray, certain: bool) -> float:
    """The constant that both edges of the detector show where there is only air; 0 if there is none."""
    views = some_views(sinogram, 128)
    edges = _edges(views)
    left, right = (float(np.median(edge.mean(1))) for edge in edges)
    if certain:
        return min(left, right)
    level = (left + right) / 2
    contrast = float(np.abs(views.mean(0) - level).max())
    if abs(level) <= 0.002 * contrast:
        return 0.0
    noise = max(float(np.diff(edge, axis=1).std(1 if edge.shape[1] > 4 else None).mean()) for edge in edges) / np.sqrt(2)
    chance = 5 * noise / np.sqrt(edges[0].size)
    # The rim of an object that leaves the field slopes, or changes as it turns.
    air = all(_plateau(edge, 0.003 * contrast, 0.01 * contrast, noise) for edge in edges)
    alike = abs(left - right) <= 0.02 * contrast + 2 * chance
    return level if air and alike and abs(level) > chance else 0.0


def stripe_offsets(sinogram: np.ndarray, certain: bool = False) -> np.ndarray:
    """``(column,)`` what each detector pixel adds to all views.

    A centred tube also draws straight lines, but never in the air around it, and never one pixel wide with
    equal shoulders. So only two things are taken out: lone columns, and ripple as strong as the air's.
    """
    offsets = np.zeros(sinogram.shape[1], np.float32)
    if len(sinogram) < FEWEST_VIEWS_FOR_STRIPES and not certain:
        return offsets
    views = some_views(sinogram, 256)
    profile = views.mean(0, dtype=float)
    excess = np.convolve(profile, [1 / 6, -2 / 3, 1, -2 / 3, 1 / 6], "same")  # over a cubic through the neighbours
    least = max(8 * robust_std(excess[2:-2]), 0.01 * np.ptp(profile))
    for column in np.flatnonzero(np.abs(excess[3:-3]) > least) + 3:
        height = excess[column]
        left_over = excess[column - 2 : column + 3] - height * np.array([1 / 6, -2 / 3, 1, -2 / 3, 1 / 6])
        each = views[:, column] - (views[:, column - 1] + views[:, column + 1]) / 2
        steady = np.quantile(each / height, 0.2) > 0.3 or robust_std(each) < 2 * quiet_noise(views)
        on_axis = height > 0 and abs(column - (len(profile) - 1) / 2) <= 1  # may be a centred wire
        if np.abs(left_over).max() < 0.12 * abs(height) and steady and abs(np.median(each) / height - 1) < 0.4 and not on_axis:
            offsets[column] = height
    profile -= offsets
    count = max(5, len(profile) // 16)
    rims = [views[:, part] - offsets[part] for part in (slice(count), slice(-count, None))]
    bends = np.hstack([np.diff(rim, 2) for rim in rims])
    level = float(np.median(np.abs(bends.mean(0)))) / (0.6745 * np.sqrt(6))
    in_air = max(np.abs(rim.mean(0)).mean() for rim in rims) < max(0.03 * np.ptp(profile), 3 * level)
    chance = np.median(bends.std(0)) / np.sqrt(6 * len(views))
    if certain or (in_air and level > max(3 * chance, 1e-3 * np.ptp(profile)) and len(profile) >= 48):
        ripple = profile - signal.savgol_filter(profile, min(11, len(profile) - 1) | 1, 2)
        offsets += np.where(np.abs(ripple) < (np.inf if certain else 4 * level), ripple, 0).astype(np.float32)
    return offsets


def without_stripes(stack: np.ndarray, certain: bool) -> np.ndarray:
    return stack - np.stack([stripe_offsets(stack[:, row], certain) for row in range(stack.shape[1])])
