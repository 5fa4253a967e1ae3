"""What detector pixels add to every view, which would draw rings in the slice.

A centred tube also draws straight lines, but never in the air around it, and never with equal shoulders; a wire does,
but only on the axis. So two things are taken out: narrow runs of columns, and ripple as strong as the air's.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..measures.axis import measured_axis
from ..measures.noise import quiet_noise, spectral_noise
from ..measures.statistics import MAD_TO_STD, SIGNIFICANT, quantile, robust_std, some_views
from ..measures.support import TRUNCATED, truncation
from .air import NOTHING
from .gaps import fill_gaps
from .stack import Index

FEWEST_VIEWS = 24  # in fewer, a part of the object could stay in its column by chance
MOST_VIEWS = 256
WIDEST_RUN, SHOULDER = 4, 3  # columns
OVER_ROUGHNESS, FAINTEST = 8, 0.01  # a run's height: over the mean view's roughness, and of a view's range
SMOOTH_SHOULDERS = 0.05  # of the run's height
UNSTEADY = 0.25  # of the run's height: how much it may change between views
UNRESPONSIVE = 0.3  # of its neighbours' change between views
RIM_SHARE, NARROWEST_RIM, NARROWEST_DETECTOR = 1 / 16, 6, 48  # where the air's ripple is measured
DIPPING = 0.15  # the share of air columns that must lie below zero, where no object puts them
RIPPLE_WINDOW = 11  # columns
STRONGEST_RIPPLE = 3.5  # of the air's; anything stronger is taken for the object


@dataclass(frozen=True, eq=False)
class Stripes:
    """axis: the columns between which it lies. certain: take out all ripple, whatever the air shows."""

    axis: tuple[float, float]
    certain: bool = False

    def __call__(self, block: np.ndarray, views: Index, rows: slice) -> np.ndarray:
        offsets = np.stack([self.offsets(sinogram) for sinogram in block.swapaxes(0, 1)])
        return fill_gaps(block - offsets) * block.any(2, keepdims=True)  # a line of zeros was never measured

    def __str__(self) -> str:
        return "Stripes from uneven detector pixels were removed."

    def offsets(self, sinogram: np.ndarray) -> np.ndarray:
        """``(column,)`` what each pixel adds to all views; NaN for one that does not respond."""
        if len(sinogram) < FEWEST_VIEWS and not self.certain:
            return np.zeros(sinogram.shape[1], np.float32)
        views = some_views(sinogram, MOST_VIEWS)
        offsets = self._runs(views)
        if offsets.any():
            views = fill_gaps(views - offsets)
        if level := np.inf if self.certain else _ripple_in_air(views):
            from scipy.signal import savgol_filter  # slow to import

            ripple = np.median(views - savgol_filter(views, min(RIPPLE_WINDOW, len(offsets) - 1) | 1, 2), 0)
            offsets += np.where(np.abs(ripple) < STRONGEST_RIPPLE * level, ripple, 0)
        return offsets

    def _runs(self, views: np.ndarray) -> np.ndarray:
        profile, offsets = views.mean(0, dtype=float), np.zeros(views.shape[1], np.float32)
        roughness = robust_std(np.diff(profile, 4)) / 6  # of a column against the cubic through its neighbours
        least = max(OVER_ROUGHNESS * roughness, FAINTEST * quantile(np.ptp(views, axis=1), 0.5))
        for length in range(1, min(WIDEST_RUN, len(profile) - 2 * SHOULDER) + 1):
            window, run = length + 2 * SHOULDER, slice(SHOULDER, SHOULDER + length)
            excess = sliding_window_view(profile, window) @ _over_shoulders(length)
            height = np.abs(excess[:, run]).min(1)
            bumpy = np.abs(np.delete(excess, run, 1)).max(1)
            for start in np.flatnonzero((height > least) & (bumpy < SMOOTH_SHOULDERS * height + roughness)):
                part, columns = views[:, start : start + window], slice(start + SHOULDER, start + SHOULDER + length)
                each = (part @ _over_shoulders(length))[:, run]
                change = np.array([robust_std(column) for column in part.T])
                spread = np.sqrt(max(each.var(0).max() - SIGNIFICANT * spectral_noise(views) ** 2, 0))
                chance = 2 * SIGNIFICANT * each.std(0).max() / np.sqrt(len(views))
                if max(spread / UNSTEADY, chance) < height[start]:
                    if not self._on_axis(columns, each.mean() > 0):
                        offsets[columns] = each.mean(0)
                elif change[run].max() < UNRESPONSIVE * np.delete(change, run).min():
                    offsets[columns] = np.nan
        return offsets

    def _on_axis(self, columns: slice, dense: bool) -> bool:
        """Where the axis is only roughly known, a dense line gets the benefit of the doubt, but no bore does."""
        low, high = self.axis
        return low - 1 <= (columns.start + columns.stop - 1) / 2 <= high + 1 and (dense or high - low <= 2)


def axis_range(sinogram: np.ndarray, angles: np.ndarray | None) -> tuple[float, float]:
    """The columns between which the axis must lie."""
    if angles is not None and (found := measured_axis(sinogram[None], angles)) is not None:
        return found.column - SIGNIFICANT * found.error, found.column + SIGNIFICANT * found.error
    mass = sinogram.sum(1, dtype=float)
    if angles is not None or mass.min() <= 0 or truncation(sinogram, quiet_noise(sinogram)) > TRUNCATED:
        return 0, sinogram.shape[1]
    centroids = sinogram @ np.arange(sinogram.shape[1]) / mass  # within any half turn they cross the axis
    return centroids.min(), centroids.max()


@cache
def _over_shoulders(length: int) -> np.ndarray:
    """The matrix that takes from a window the parabola through its two shoulders."""
    places = np.arange(length + 2 * SHOULDER)
    design, shoulders = np.vander(places, 3), (places < SHOULDER) | (places >= SHOULDER + length)
    return np.eye(len(places)) - (design @ np.linalg.pinv(design * shoulders[:, None])).T


def _ripple_in_air(views: np.ndarray) -> float:
    """The stripes' standard deviation, if the air on both sides shows it: there they dip below zero as often as not."""
    profile = views.mean(0, dtype=float)
    count = max(NARROWEST_RIM, int(RIM_SHARE * len(profile)))
    rims = np.stack([profile[:count], profile[-count:]])
    level = MAD_TO_STD * quantile(np.abs(rims), 0.5)
    if not level or len(profile) < NARROWEST_DETECTOR:
        return 0.0
    chance = np.stack([views[:, :count], views[:, -count:]]).std(1) / np.sqrt(len(views))
    least = np.maximum((SIGNIFICANT + 1) * chance, NOTHING / 2 * np.ptp(profile))
    rough = robust_std(np.diff(rims)) / np.sqrt(2)
    scattered = min(np.mean(rims < -least), np.mean(rims > 0)) > DIPPING and rough > level / 2
    return min(level, rough) if scattered and rough > 2 * np.median(chance) else 0.0
