"""Pixels that hold no measurement. They are NaN until the last moment, and then interpolated."""

from dataclasses import dataclass

import numpy as np

from ..measures.noise import noise_or_rounding
from ..measures.statistics import SIGNIFICANT, some_views
from .stack import Index

FEWEST_VIEWS = 8  # in fewer, a block's sides could be edge-on every time
BEYOND = 6  # pixels that are looked at next to a run of zeros; the first may be blended with it
LEVEL = 0.1  # of their height: how little they differ if they are a cliff's top, and no object's rounded rim
LOWEST_CLIFF = 0.05  # of the data's range
KEPT_SUMS = 0.4  # of what the sums would change by if the zeros had replaced data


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


def zero_runs(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many columns of exactly zero each line begins with, and ends with. 0 for lines of nothing else."""
    filled = lines != 0
    return filled.argmax(-1), filled[..., ::-1].argmax(-1)


@dataclass(frozen=True)
class Padding:
    """Zeros at the ends of lines, which alignment leaves where it has moved a frame."""

    @classmethod
    def of(cls, sample: np.ndarray) -> Padding | None:
        """An object rises from true zeros gradually in most views; padding ends at a cliff in all of them."""
        if len(sample) < FEWEST_VIEWS or sample[..., [0, -1]].all():
            return None
        lines = some_views(sample.reshape(-1, sample.shape[-1]))
        lines = lines[np.isfinite(lines).all(1)]
        runs, both = np.concatenate(zero_runs(lines)), np.vstack([lines, lines[:, ::-1]])
        padded = np.flatnonzero((runs > 0) & (runs + BEYOND <= lines.shape[1]))
        if not len(padded):
            return None
        top = np.median(both[padded[:, None], runs[padded, None] + np.arange(1, BEYOND)], 0)
        if np.ptp(top) >= LEVEL * abs(top[0]):
            return None
        # A thin plate's views are boxes too. But they rise as they narrow, and keep their sums.
        sums, widths = fill_gaps(sample).sum(2), np.sum(zero_runs(sample), 0)
        rows = widths.any(0)
        sums, widths = (np.abs(values - np.median(values, 0))[:, rows].mean() for values in (sums, widths))
        if sums < KEPT_SUMS * widths * abs(top[0]):
            return None
        least = max(LOWEST_CLIFF * np.ptp(lines[lines != 0]), SIGNIFICANT * noise_or_rounding(lines))
        return cls() if abs(top[0]) > least else None

    def __call__(self, block: np.ndarray, views: Index, rows: slice) -> np.ndarray:
        first, last = (np.where(run > 0, run + 1, 0)[..., None] for run in zero_runs(block))
        columns = np.arange(block.shape[-1])
        padding = (columns < first) | (columns[::-1] < last) | ~block.any(-1, keepdims=True)
        return np.where(padding, np.nan, block)

    def __str__(self) -> str:
        return "Edges that were filled with zeros hold no data, and were continued from the pixels next to them."


@dataclass(frozen=True)
class Interpolation:
    """``count`` pixels were missing among those that were looked at, which are ``all_seen`` or a sample."""

    count: int
    all_seen: bool

    def __call__(self, block: np.ndarray, views: Index, rows: slice) -> np.ndarray:
        return fill_gaps(block)

    def __str__(self) -> str:
        scope = "" if self.all_seen else " of the views that were sampled"
        pixels = "1 pixel" if self.count == 1 else f"{self.count} pixels"
        return f"{pixels}{scope} had no value (NaN, infinite, dead or no counts), and got one by interpolation."
