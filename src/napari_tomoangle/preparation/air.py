"""The model of the air: where in a stack it shows, and at what level.

A stage can be as flat and steady as air, but it is denser than the air beside the rows that show the turning object.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..measures.noise import noise_or_rounding
from ..measures.rows import LIVELY, bands, by_interest, liveliness
from ..measures.statistics import SIGNIFICANT, quantile, robust_std, some_views
from .gaps import fill_gaps
from .margins import CHANCE, STEADY, contrast_of, is_shadow, sides_with_air

NOTHING = 0.002  # of the contrast: a level that would not show in a slice
STRAY = 0.01  # the share of pixels that may be anything
JUMP = 0.1  # of the contrast, from one row to the next: the edge of a stage, and not the beam's profile
BEAM_STEP = 0.02  # of its strength: how much faster than before the beam may fade from one row to the next


@dataclass(frozen=True, eq=False)
class Air:
    """left, right: how many columns on each side are air; one may be 0. rows: ``(row,)`` True where they are.

    band: rows that show the object within air. level: there. contrast: the object's.
    shadow: whether the object is darker than the air.
    """

    left: int
    right: int
    band: slice
    level: float
    contrast: float
    shadow: bool
    rows: np.ndarray

    def margins(self, views: np.ndarray) -> list[np.ndarray]:
        """``(..., column)`` each, for the sides that have air."""
        both = views[..., : self.left], views[..., views.shape[-1] - self.right :]
        return [margin for margin in both if margin.shape[-1]]

    def taken_from(self, sinogram: np.ndarray) -> np.ndarray:
        ends = [quantile(margin, 0.5) for margin in self.margins(sinogram - self.levels(sinogram)[:, None])]
        return sinogram - self.levels(sinogram)[:, None] - np.linspace(ends[0], ends[-1], sinogram.shape[1])

    def levels(self, views: np.ndarray) -> np.ndarray:
        return np.mean([margin.mean(-1) for margin in self.margins(views)], 0)


def whole_lines(sample: np.ndarray) -> np.ndarray:
    """The sample for measuring on: gaps filled, and lines of nothing replaced by their row's usual one."""
    sample = fill_gaps(sample)
    empty: np.ndarray = (sample == 0).all(2)
    if empty.any():
        sample = sample.copy()
        for row in np.flatnonzero(empty.any(0) & ~empty.all(0)):
            sample[empty[:, row], row] = np.median(sample[~empty[:, row], row], 0)
    return sample


def has_air_at_zero(sinogram: np.ndarray) -> bool:
    """A quick answer for most clean data: both outermost columns show nothing, to within their noise."""
    edges, noise = sinogram[:, [0, -1]], noise_or_rounding(sinogram)
    allowed = NOTHING * np.abs(sinogram.mean(0)).max()
    level = np.abs(edges.mean(0)).max() <= allowed + SIGNIFICANT * noise / np.sqrt(len(edges))
    return bool(level and edges.std() <= allowed + CHANCE * noise)


def find_air(sample: np.ndarray, like_counts: Callable[[np.ndarray], bool]) -> Air | None:
    """From `whole_lines`; None if no rows have air beside them. ``like_counts`` judges a sinogram without air."""
    filled = np.count_nonzero(sample, (0, 2)) > 0
    parts = [band for band in bands(sample.shape[1]) if filled[band].any()]
    if not parts:
        return None
    sinograms = np.stack([sample[:, band][:, filled[band]].mean(1) for band in parts])
    change = liveliness(sinograms) if len(parts) > 1 else np.ones(1)
    lively = change >= LIVELY * change.max()
    contrast = max(contrast_of(sinogram) for sinogram in sinograms[lively])
    sides = [sides_with_air(sinogram, contrast) for sinogram in sinograms]
    found = {
        place: Air(*sides[place], parts[place], 0.0, contrast, False, filled)
        for place in range(len(parts))
        if any(sides[place])
    }
    if not found:
        return None
    levels = {place: quantile(air.levels(sinograms[place]), 0.5) for place, air in found.items()}
    showing = [place for place in found if lively[place]]
    if showing:
        place = showing[by_interest(sinograms[showing])[0]]
        shadow = is_shadow(found[place].taken_from(sinograms[place]))
        at_zero = [place for place in found if not shadow and has_air_at_zero(sinograms[place])]
        place = (max if shadow else min)(at_zero or showing, key=levels.__getitem__)
    else:  # the object fills the field: other rows are air only if they lie beyond all of it, on its thinner side
        body = sinograms[change.argmax()]
        shadow = all(abs(level) > STEADY * contrast for level in levels.values()) and like_counts(body)
        place = (max if shadow else min)(found, key=levels.__getitem__)
        thinnest = quantile(body, 1 - STRAY if shadow else STRAY)
        if (thinnest - levels[place]) * (1 if shadow else -1) > STEADY * contrast:
            return None
    air = replace(found[place], level=levels[place], shadow=shadow)
    flat = np.zeros(len(filled), bool)
    for other in found.values():
        flat[other.band] = (other.left or not air.left) and (other.right or not air.right)
    return replace(air, rows=_rows_of_air(sample, air, flat & filled))


def _rows_of_air(sample: np.ndarray, air: Air, flat: np.ndarray) -> np.ndarray:
    """Walk away from the band's clearest row, and pass over rows whose margins jump to a denser level."""
    if len(flat) == 1:
        return np.ones(1, bool)
    each = air.levels(sample)
    density = np.median(each, 0) * (-1 if air.shadow else 1)
    allowed = JUMP * air.contrast + SIGNIFICANT * robust_std(np.diff(each - np.median(each, 0), axis=1)) / np.sqrt(
        len(each)
    )
    change = liveliness(some_views(sample, 32).swapaxes(0, 1))
    lively = (change > LIVELY * change.max()) & air.shadow  # the beam may change fast between rows that show it
    start = air.band.start + int(np.where(flat[air.band], density[air.band], np.inf).argmin())
    rows = np.zeros(len(flat), bool)
    for walk in (range(start, len(flat)), range(start, -1, -1)):
        last, trend = density[start], 0.0
        for row in walk:
            step = density[row] - last
            if flat[row] and (lively[row] or step <= allowed + (trend + BEAM_STEP * abs(last)) * air.shadow):
                rows[row], last, trend = True, density[row], max(step, 0)
    return rows
