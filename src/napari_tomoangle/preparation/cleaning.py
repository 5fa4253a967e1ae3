"""Tell-tales of raw detector data, and their remedies. Each test is built so that clean line integrals fail it.

The tests take one ``(view, column)`` sinogram; the remedies take ``(view, row, column)`` and work row by row.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage, signal

from ..measures.noise import quiet_noise, spectral_noise
from ..measures.statistics import quantile, robust_std, some_views

EDGE_SHARES = (0.025, 0.06, 0.12)  # of the detector: noisy views need a wider margin to show that it is air
FEWEST_VIEWS_FOR_STRIPES = 24
OVER_CUBIC = np.array([1 / 6, -2 / 3, 1, -2 / 3, 1 / 6])  # a column less the cubic through its neighbours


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


def _edges(views: np.ndarray, share: float = 0.025) -> tuple[np.ndarray, np.ndarray]:
    """The outermost columns on both sides, counted from the edge."""
    count = max(2, round(share * views.shape[1]))
    return views[:, :count], views[:, : -count - 1 : -1]


def _plateau(edge: np.ndarray, usual_slope: float, drift: float, tilt: float = 0.0) -> bool:
    """Whether an edge is air: surely flatter (but for ``tilt``) than the object's profile, and steady over the views.

    The rim of an object that leaves the field slopes, or changes as it turns.
    """
    columns = np.arange(edge.shape[1]) - (edge.shape[1] - 1) / 2
    slopes = edge @ columns / (columns @ columns)
    noise = robust_std(np.diff(edge, axis=1)) / np.sqrt(2)
    slope, doubt = abs(quantile(slopes, 0.5) - tilt), 3.5 * robust_std(slopes) / np.sqrt(len(edge))
    flat = slope + doubt <= 0.4 * usual_slope and slope - doubt <= 0.12 * usual_slope
    return bool(flat and robust_std(edge.mean(1)) <= drift + 1.5 * noise / np.sqrt(edge.shape[1]))


def air_in_counts(sinogram: np.ndarray, whole_numbers: bool, certain: bool) -> np.ndarray | None:
    """For counts or transmission, where the object is darker than its surroundings: the columns of open beam.

    None if the data is not of that kind, unless the caller is ``certain`` that it is.
    """
    views = some_views(sinogram, 128)
    dim, bright = sorted(_edges(views), key=np.mean)
    level = quantile(bright, 0.5)
    if not certain and (level <= 0 or level <= views.mean() * 0.7):
        return None
    profile = np.median(views, 0)
    if not certain:
        noise = spectral_noise(views)
        smooth = ndimage.uniform_filter1d(views, 5, axis=1)
        darkest, brightest = np.median(smooth.min(1)), np.median(smooth.max(1))
        positive = np.mean(views < -0.05 * level) < 0.01 and np.median(dim) > 0.05 * level
        shadowed = level - darkest > max(1.5 * (brightest - level), 2 * noise) and darkest < np.median(dim) * 1.05
        slope = 2 * np.ptp(profile) / len(profile)
        plateaus = (_plateau(max(_edges(views, share), key=np.mean), slope, 0.1 * level) for share in EDGE_SHARES)
        open_beam = whole_numbers or abs(level - 1) < 0.03 or any(plateaus)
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


@dataclass(frozen=True)
class Background:
    """``level`` at the detector's middle, ``slope`` per column; ``air`` columns a side give each view's level."""

    level: float
    slope: float = 0.0
    air: int = 0

    def __call__(self, stack: np.ndarray) -> np.ndarray:
        """The stack without it."""
        columns = np.arange(stack.shape[2], dtype=np.float32) - (stack.shape[2] - 1) / 2
        level: Any = self.level
        if self.air:
            level = (stack[..., : self.air] + stack[..., -self.air :]).mean(2, keepdims=True) / 2
        return stack - (level + self.slope * columns)

    def __str__(self) -> str:
        kind = (
            "background that changes from view to view"
            if self.air
            else "sloping background"
            if self.slope
            else "constant background"
        )
        return f"A {kind} of {self.level:.4g} was subtracted."


def find_background(sinogram: np.ndarray, certain: bool) -> Background | None:
    """What both edges of the detector show where there is only air; None if that is nothing, or they are not air."""
    views = some_views(sinogram)
    profile, width = views.mean(0), views.shape[1]
    for share in EDGE_SHARES:
        edges = _edges(views, share)
        left, right = (edge.mean(1) for edge in edges)
        if certain:
            return Background(float(min(np.median(left), np.median(right))))
        own, columns = (left + right) / 2, edges[0].shape[1]
        level, rise = quantile(own, 0.5), quantile(right - left, 0.5)
        contrast, scatter = float(np.abs(profile - level).max()), robust_std(right - left) / 2
        chance = 6 * scatter / np.sqrt(len(views))
        slope = rise / (width - columns) if abs(rise) > 0.01 * contrast + 2 * chance else 0.0
        wanders = len(views) >= 20 and robust_std(own) > 2 * scatter + 0.003 * contrast
        if not slope and not wanders and abs(level) <= 0.002 * contrast + chance:
            break
        edges = (edges[0] - wanders * own[:, None], edges[1] - wanders * own[:, None])
        air = (
            _plateau(edge, 2 * contrast / width, 0.01 * contrast, side * slope)
            for side, edge in zip((1, -1), edges, strict=True)
        )
        if abs(rise) < 0.3 * contrast and all(air):
            return Background(level, slope, columns * wanders)
    return None


def zingers(sinogram: np.ndarray) -> np.ndarray:
    """``(view, column)`` True for single pixels that a stray hit has made far too bright or dark.

    A thin wall seen edge-on is as sharp, but leaves its view's sum like the others'.
    """
    found = np.zeros(sinogram.shape, bool)
    mass = sinogram.sum(1)
    surplus = mass - quantile(mass, 0.5)
    least = 0.3 * np.abs(some_views(sinogram, 64).mean(0)).max()
    odd = np.flatnonzero(np.abs(surplus) > 0.7 * least) if len(sinogram) >= 8 else np.arange(0)
    if len(odd):
        views = sinogram[odd]
        left, right = views[:, 1:-1] - views[:, :-2], views[:, 1:-1] - views[:, 2:]
        spikes = np.where(left * right > 0, np.copysign(np.minimum(np.abs(left), np.abs(right)), left), 0)
        least = max(least, 4 * quiet_noise(sinogram) * np.sqrt(sinogram.shape[1]))  # or the sums could not tell
        spikes *= (np.abs(spikes) > least) & (np.abs(left - right) < np.abs(spikes))
        mended = np.abs(surplus[odd] - spikes.sum(1)) < 0.5 * np.abs(spikes).sum(1) + 3 * robust_std(mass) * (
            np.abs(spikes).max(1) > 4 * least
        )
        found[odd, 1:-1] = (spikes != 0) & (mended & (surplus[odd] * spikes.sum(1) > 0))[:, None]
    return found


def without_zingers(stack: np.ndarray) -> np.ndarray:
    return fill_gaps(np.where(np.stack([zingers(rows) for rows in stack.swapaxes(0, 1)], 1), np.nan, stack))


def stripe_offsets(sinogram: np.ndarray, certain: bool = False) -> np.ndarray:
    """``(column,)`` what each detector pixel adds to all views.

    A centred tube also draws straight lines, but never in the air around it, and never one pixel wide with
    equal shoulders. So only two things are taken out: lone columns, and ripple as strong as the air's.
    """
    if len(sinogram) < FEWEST_VIEWS_FOR_STRIPES and not certain:
        return np.zeros(sinogram.shape[1], np.float32)
    views = some_views(sinogram, 256)
    profile = views.mean(0, dtype=float)
    offsets = _lone_columns(views, profile)
    profile -= offsets
    level = np.inf if certain else _ripple_in_air(views, profile)
    if level:
        views = views - offsets
        ripple = np.median(views - signal.savgol_filter(views, min(11, len(profile) - 1) | 1, 2), 0)
        offsets += np.where(np.abs(ripple) < 3.5 * level, ripple, 0)
    return offsets.astype(np.float32)


def _lone_columns(views: np.ndarray, profile: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(profile))
    excess = np.convolve(profile, OVER_CUBIC, "same")
    least = max(8 * robust_std(excess[2:-2]), 0.01 * np.ptp(profile))
    for column in np.flatnonzero(np.abs(excess[3:-3]) > least) + 3:
        height = excess[column]
        alone = np.abs(excess[column - 2 : column + 3] - height * OVER_CUBIC).max() < 0.12 * abs(height)
        if alone and (height < 0 or abs(column - (len(profile) - 1) / 2) > 1):  # on the axis it may be a wire
            each = views[:, column - 2 : column + 3] @ OVER_CUBIC
            unsteadiness = np.sqrt(max(robust_std(each) ** 2 - 3 * spectral_noise(views) ** 2, 0))
            shoulders = abs(profile[column + 1] - profile[column - 1] - (profile[column + 2] - profile[column - 2]) / 2)
            if (
                max(unsteadiness, abs(np.median(each) - height), shoulders) < 0.25 * abs(height)
                and abs(height) > each.std() / 2
            ):
                offsets[column] = height
    return offsets


def _ripple_in_air(views: np.ndarray, profile: np.ndarray) -> float:
    """The stripes' standard deviation, if the air on both sides shows it: there they dip below zero as often as not."""
    count = max(6, len(profile) // 16)
    rims = np.r_[:count, len(profile) - count : len(profile)]
    level = quantile(np.abs(profile[rims]), 0.5) / 0.6745
    if not level:
        return 0.0
    chance = views[:, rims].std(0) / np.sqrt(len(views))
    dips = profile[rims] < -np.maximum(4 * chance, 1e-3 * np.ptp(profile))
    rough = robust_std(np.diff(profile[rims])) / np.sqrt(2)
    return min(level, rough) if len(profile) >= 48 and dips.mean() > 0.15 and rough > 2 * np.median(chance) else 0.0


def without_stripes(stack: np.ndarray, certain: bool) -> np.ndarray:
    return stack - np.stack([stripe_offsets(stack[:, row], certain) for row in range(stack.shape[1])])
