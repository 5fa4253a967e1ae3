"""Single pixels that a stray hit has made far too bright or dark.

A bead can be as sharp, but is so in most views. A thin wall seen edge-on is sharp in just one, but leaves that view's
sum like the others'.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from ..measures.noise import noise_on_object
from ..measures.statistics import SIGNIFICANT, quantile, robust_std, some_views
from .gaps import fill_gaps
from .stack import Index

FEWEST_VIEWS = 8  # to know the usual sum
LOWEST = 0.3  # of the mean view's peak; a lower spike draws no visible streak
NEARBY_ROWS = 5  # the cap of a bead is a lone pixel, but the rows next to it show how steep the bead is
OVER_NOISE = 4  # of the sums, which could not confirm a lower spike
UNMISTAKABLE = 4  # times the least height: so high a spike may be judged by sums that vary anyway
EMPTY_ROW = 0.05  # of the fullest row's peak, which stands in for that of a row with nothing in it


@dataclass(frozen=True, eq=False)
class Zingers:
    """least: ``(row,)`` the height from which a spike is not the object's."""

    least: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> Zingers:
        sample = some_views(sample, 32)
        steepest = np.median(np.abs(np.diff(sample)).max(2), 0)
        peak = np.abs(sample.mean(0)).max(1)
        return cls(
            np.maximum(ndimage.maximum_filter1d(steepest, NEARBY_ROWS), LOWEST * peak.clip(EMPTY_ROW * peak.max()))
        )

    def __call__(self, block: np.ndarray, views: Index, rows: slice) -> np.ndarray:
        return fill_gaps(np.where(self.within(block, rows), np.nan, block))

    def __str__(self) -> str:
        return "Single pixels far off their neighbours (zingers) were interpolated."

    def within(self, block: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """True for each zinger of ``(view, row, column)``."""
        found = np.zeros(block.shape, bool)
        for row, least in enumerate(self.least[rows] if len(block) >= FEWEST_VIEWS else ()):
            mass = block[:, row].sum(1)
            surplus = mass - quantile(mass, 0.5)
            if np.abs(surplus).max() > least / 2:
                least = max(least, OVER_NOISE * noise_on_object(block[:, row]) * np.sqrt(block.shape[2]))
            if len(odd := np.flatnonzero(np.abs(surplus) > least / 2)):
                spikes = _spikes(block[odd, row], least)
                leeway = SIGNIFICANT * robust_std(mass) * (np.abs(spikes).max(1) > UNMISTAKABLE * least)
                mended = np.abs(surplus[odd] - spikes.sum(1)) < np.abs(spikes).sum(1) / 2 + leeway
                found[odd, row, 1:-1] = (spikes != 0) & (mended & (surplus[odd] * spikes.sum(1) > 0))[:, None]
        return found


def _spikes(views: np.ndarray, least: Any) -> np.ndarray:
    """How far each inner pixel stands out from both its neighbours, if by more than ``least`` and the view's edges."""
    left, right = views[:, 1:-1] - views[:, :-2], views[:, 1:-1] - views[:, 2:]
    spikes = np.where(left * right > 0, np.copysign(np.minimum(np.abs(left), np.abs(right)), left), 0)
    least = np.abs(np.diff(_median_of_three(views))).max(1, keepdims=True).clip(least)
    return spikes * ((np.abs(spikes) > least) & (np.abs(left - right) < np.abs(spikes)))


def _median_of_three(views: np.ndarray) -> np.ndarray:
    """Along each view; several times as fast as scipy's general filter."""
    left, right = views[:, :-2], views[:, 2:]
    return views[:, 1:-1].clip(np.minimum(left, right), np.maximum(left, right))
