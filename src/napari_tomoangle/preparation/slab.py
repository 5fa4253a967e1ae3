"""A tilt series of a slab. Its margins are as flat as air, but their path grows as 1 / cos of the tilt."""

from dataclasses import dataclass

import numpy as np

from ..model.circle import Arc
from .counts import SIGNED_ZERO
from .margins import MARGINS, NARROWEST, curvature

FEWEST_VIEWS = 12
TILT_RANGES = (80, 170)  # degrees; a shorter series looks like any parabola, a longer one goes through edge-on
GUESSED_TILTS = np.arange(40, 81, 5)  # the farthest tilt of a series without angles
PRETILTS = np.arange(-20, 21, 1.0)  # of the slab against the series' middle
UNEXPLAINED = 0.02  # of the margins' variance
LEAST_CHANGE = 0.02  # of the margins' level
DOME = 0.2  # of that change: a body that is this much thicker in the middle is no slab


@dataclass(frozen=True, eq=False)
class Slab:
    """levels: ``(view,)`` the margins'. paths: ``(view,)`` through a thickness of 1; None if the angles are unknown.

    darkens: whether the levels fall as the path grows, as counts do.
    """

    levels: np.ndarray
    paths: np.ndarray | None
    darkens: bool

    @classmethod
    def of(cls, sinogram: np.ndarray, angles: np.ndarray | None) -> Slab | None:
        count = max(NARROWEST, round(MARGINS[-1] * sinogram.shape[1]))
        levels = np.median(np.hstack([sinogram[:, :count], sinogram[:, -count:]]), 1).astype(float)
        if len(levels) < FEWEST_VIEWS or np.ptp(levels) <= LEAST_CHANGE * np.abs(levels).min():
            return None
        if angles is None:
            tilts = np.linspace(-1, 1, len(levels)) * GUESSED_TILTS[:, None, None] + PRETILTS[::2, None]
        elif TILT_RANGES[0] <= (arc := Arc.of(angles)).length <= TILT_RANGES[1]:
            tilts = arc.offsets(angles) + PRETILTS[:, None]
        else:
            return None
        tilts = tilts.reshape(-1, len(levels))
        paths = 1 / np.cos(np.deg2rad(tilts[np.abs(tilts).max(1) < TILT_RANGES[1] / 2 + 1]))
        darkens = bool(_correlations(paths, levels).mean() < 0)
        shifted = levels - (SIGNED_ZERO if levels.min() < 0 else 0)
        if darkens and (shifted.min() <= 0 or curvature(sinogram) < -DOME * np.ptp(levels)):
            return None
        fits = _correlations(paths, -np.log(shifted) if darkens else levels)
        if 1 - fits.max() ** 2 > UNEXPLAINED:
            return None
        return cls(levels, None if angles is None else paths[fits.argmax()], darkens)

    def open_beam(self, zero: float) -> float | None:
        """The counts through no thickness at all."""
        if self.paths is None or self.levels.min() <= zero:
            return None
        return float(np.exp(np.polynomial.polynomial.polyfit(self.paths, np.log(self.levels - zero), 1)[0]))

    def baseline(self) -> float | None:
        """The same for line integrals that are negative, and so must have one."""
        if self.paths is None or self.levels.min() >= 0:
            return None
        return float(np.polynomial.polynomial.polyfit(self.paths, self.levels, 1)[0])


def _correlations(paths: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.corrcoef(levels, paths)[0, 1:]
