"""What the air adds to every pixel: a level for each row, a drift from view to view, and a slope."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ..measures.statistics import SIGNIFICANT, robust_std
from .air import NOTHING, Air, whole_lines
from .gaps import fill_gaps
from .margins import CHANCE, GLIMPSE, Margin, contrast_of
from .stack import Index, Stack

ROWS_FOR_DRIFT = 16


@dataclass(frozen=True, eq=False)
class Background:
    """levels: ``(row,)`` at the detector's middle. drift: ``(view,)``, or None. slope: per column."""

    levels: np.ndarray
    drift: np.ndarray | None = None
    slope: float = 0.0

    fewest_views: ClassVar[int] = 20  # to tell a drift from noise

    @classmethod
    def of(cls, stack: Stack, air: Air) -> Self:
        """Rows without air take their level from the nearest rows with it."""
        rows = np.flatnonzero(air.rows)
        sample = whole_lines(stack.sample)[:, rows]
        sinogram, width = sample.mean(1), sample.shape[2]
        sides = np.stack([margin.mean(2) for margin in air.margins(sample)], 1)  # (view, side, row)
        contrast = contrast_of(whole_lines(stack.sample[:, air.band]).mean(1))  # anew, since −log changes it
        margins = [Margin(values, contrast, width) for values in air.margins(sinogram)]
        noise, free = max(margin.level_noise for margin in margins), all(margin.is_free for margin in margins)
        drift = sides.mean((1, 2)) - np.median(sides.mean((1, 2)))
        drifts = (
            free
            and len(sample) >= cls.fewest_views
            and robust_std(drift) > 2 * noise + NOTHING * contrast
            and (sides.shape[1] == 1 or np.std(sinogram.mean(1) - drift) < np.std(sinogram.mean(1)))  # evener sums
        )
        plain = drifts or (free and robust_std(drift) <= 2 * noise)
        ends = (
            np.median(sides - drifts * drift[:, None, None], 0)
            if plain
            else _clearest(sides, sinogram, noise * np.sqrt(len(rows)))
        )
        chance = SIGNIFICANT * CHANCE * noise / np.sqrt(len(sample))
        rise = float(np.mean(ends[-1] - ends[0]))
        slope = rise / (width - (air.left + air.right) / 2) * (abs(rise) > NOTHING * contrast + 2 * chance)
        levels = ends.mean(0) - slope * (air.left - air.right) / 4  # uneven margins lie unevenly about the middle
        if levels.std() <= chance * np.sqrt(len(rows)):  # one level, measured many times
            levels[:] = levels.mean()
        levels = np.interp(np.arange(len(air.rows)), rows, levels).astype(np.float32)
        return cls(levels, _drift(stack, air, levels, slope) if drifts else None, slope)

    def matters(self, sample: np.ndarray, air: Air) -> bool:
        """Whether it is more than noise and rounding, beside the rows that show the object."""
        level = np.abs(self.levels[air.band]).min()
        means = air.levels(sample[:, air.band][:, air.rows[air.band]]).mean(1)
        chance = 2 * SIGNIFICANT * robust_std(means) / np.sqrt(len(means))
        return bool(self.drift is not None or self.slope or level > NOTHING * air.contrast + chance)

    def __call__(self, block: np.ndarray, views: Index, rows: slice) -> np.ndarray:
        columns = np.arange(block.shape[2], dtype=np.float32) - (block.shape[2] - 1) / 2
        result = block - (self.levels[rows, None] + np.float32(self.slope) * columns)
        if self.drift is not None:
            result -= self.drift[views, None, None]
        result[~block.any(2)] = 0  # a line of zeros was never measured
        return result

    def __str__(self) -> str:
        kind = "sloping background" if self.slope else "constant background"
        kind = kind if self.drift is None else "background that changes from view to view"
        return f"A {kind} of {np.median(self.levels):.4g} was subtracted."


class OpenBeam(Background):
    """After −log, the beam's strength is a background like any other."""

    fewest_views = 2  # the beam must be measured anyway, and may as well be in each view

    def __str__(self) -> str:
        return f"With no flats, the open beam was taken to be {np.exp(-np.median(self.levels)):.4g}."


def _drift(stack: Stack, air: Air, levels: np.ndarray, slope: float) -> np.ndarray:
    """``(view,)`` from a few rows with air; 0 for views in which they are blank."""
    first = air.band.start + int(air.rows[air.band].argmax())
    rows = slice(first, first + ROWS_FOR_DRIFT)
    block = Background(levels, None, slope)(fill_gaps(stack.rows(rows)), slice(None), rows)[:, air.rows[rows]]
    measured = block.any(2)
    return ((air.levels(block) * measured).sum(1) / np.maximum(measured.sum(1), 1)).astype(np.float32)


def _clearest(levels: np.ndarray, sinogram: np.ndarray, noise: float) -> np.ndarray:
    """Along the first axis, the level of margins that the object covers in some views: the cluster farthest from it."""
    towards = 1 if sinogram.mean() >= np.median(levels) else -1
    found = np.quantile(levels, 0.5 - towards * (0.5 - GLIMPSE), axis=0, method="nearest")
    for _ in range(3):
        near = np.abs(levels - found) <= SIGNIFICANT * noise
        found = np.where(near.any(0), (levels * near).sum(0) / near.sum(0).clip(1), found)
    return found
