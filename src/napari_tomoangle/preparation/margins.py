"""Which margins of a sinogram are air: those that are flat and steady, whatever their level.

The rim of an object that leaves the field slopes, or changes as it turns.
"""

import itertools
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..measures.noise import quiet_noise, spectral_noise
from ..measures.rows import SMOOTHING
from ..measures.statistics import SIGNIFICANT, is_whole, quantile, robust_std

MARGINS = (0.025, 0.04, 0.06, 0.085, 0.12)  # of the detector: noisy views need a wider margin to show that it is air
WIDE_MARGIN = 1 / 3  # over so much, not even the top of a dome is flat
NARROWEST = 3  # columns; two are level on either side of a peak too
# A margin's slope, in units of that of a profile which rises evenly to the middle: what flawed flats leave, and
# what the noise must be able to rule out.
FLAT, SURELY_FLAT = 0.12, 0.3
NO_BOWL = 0.8  # enough to rule out for a shadow, since a bowl that had no air around it would slope by 2
STEADY = 0.02  # of the contrast
BEAM_FLICKER = 0.1  # of the level, which open beam on a single side may change by
CHANCE = 1.5  # what a measured scatter can be, over the true one
NEARLY_ALL = 0.97
DARKER = 1.5  # how much farther a shadow goes below the air than its fringes go above
GLIMPSE = 0.1  # the share of the views in which even a long object leaves a margin free


class Margin:
    """``(view, column)`` at one end of the detector, beside an object of some ``contrast`` on ``width`` columns."""

    def __init__(self, values: np.ndarray, contrast: float, width: int) -> None:
        self.count, self.contrast, self.usual_slope = values.shape[1], contrast, 2 * contrast / width
        columns = np.arange(self.count) - (self.count - 1) / 2
        self.lever = float(np.linalg.norm(columns))
        self.levels, self.slopes = values.mean(1), values @ columns / self.lever**2
        self.level, self.slope = quantile(self.levels, 0.5), quantile(self.slopes, 0.5)
        # Its own noise, since counts are noisiest in the air.
        steps = np.diff(values - np.median(values, 0))
        self.noise = max(robust_std(steps), is_whole(values) * min(steps.std(), 1)) / np.sqrt(2)  # rounding hides it
        profile = np.median(values - self.levels[:, None], 0)
        stripes = np.linalg.norm(profile - self.slope * columns) / np.sqrt(max(self.count - 2, 1)) / self.lever
        self.doubt = SIGNIFICANT * max(robust_std(self.slopes) / np.sqrt(len(values)), stripes / 2)
        self.only_noisy = self.doubt <= SIGNIFICANT * CHANCE * self.noise / self.lever / np.sqrt(len(values))

    @property
    def level_noise(self) -> float:
        return self.noise / np.sqrt(self.count)

    def may_be_flat(self, tilt: float = 0.0, strictness: float = 1.0) -> bool:
        return bool(abs(self.slope - tilt) - self.doubt <= FLAT * strictness * self.usual_slope)

    def is_flat(self, tilt: float = 0.0, strictness: float = 1.0, surely: float = SURELY_FLAT) -> bool:
        """In most views, and for sure. ``surely`` holds where noise alone causes the doubt, and no peak or stripe."""
        sure = abs(self.slope - tilt) + self.doubt <= (surely if self.only_noisy else SURELY_FLAT) * self.usual_slope
        return bool(sure and self.may_be_flat(tilt, strictness))

    @cached_property
    def is_free(self) -> bool:
        """Whether the object keeps out of it in nearly all views, so that each view has a level of its own there."""
        allowed = FLAT * self.usual_slope + SIGNIFICANT * self.noise / self.lever
        return quantile(np.abs(self.slopes - self.slope), NEARLY_ALL) <= allowed

    def is_steady(self, allowed: float = 0.0) -> bool:
        return robust_std(self.levels) <= max(allowed, STEADY * self.contrast) + CHANCE * self.level_noise


def sides_with_air(sinogram: np.ndarray, contrast: float) -> tuple[int, int]:
    """The columns of air on the left and on the right."""
    width = sinogram.shape[1]
    counts = sorted({max(NARROWEST, round(share * width)) for share in MARGINS})
    lefts, rights = (
        [Margin(views[:, :count], contrast, width) for count in counts] for views in (sinogram, sinogram[:, ::-1])
    )
    # A steady rim is judged against the steady part of the object, however much a moving part stands out.
    strictness = min(1.0, np.ptp(sinogram.mean(0)) / (contrast or 1))
    surely = NO_BOWL if curvature(sinogram) > 0 else SURELY_FLAT
    for left, right in sorted(itertools.product(lefts, rights), key=lambda pair: pair[0].count + pair[1].count):
        tilt = (right.level - left.level) / (width - (left.count + right.count) / 2)
        sure = any if abs(tilt) <= FLAT * left.usual_slope else all  # level with sure air, a margin is air too
        if (
            left.may_be_flat(tilt, strictness)
            and right.may_be_flat(-tilt, strictness)
            and sure([left.is_flat(tilt, 1, surely), right.is_flat(-tilt, 1, surely)])
            and _change_together(left, right)
        ):
            return _widened(sinogram, left, tilt), _widened(sinogram[:, ::-1], right, -tilt)
    # On one side only, air at zero comes before any other, and a shadow's before that of a brighter object.
    lone = [
        (abs(margin.level) > STEADY * contrast, not shadow, margin.count, side, _widened(views, margin, 0))
        for side, (views, margins) in enumerate(((sinogram, lefts), (sinogram[:, ::-1], rights)))
        for margin in margins
        if margin.is_flat(0, strictness)
        and _is_lone_air(views, margin, shadow := is_shadow(views - margin.levels[:, None]))
    ]
    if not lone:
        return 0, 0
    *_, side, count = min(lone)
    return (0, count) if side else (count, 0)


def _change_together(left: Margin, right: Margin) -> bool:
    noise = np.hypot(left.level_noise, right.level_noise)
    together = robust_std(right.levels - left.levels) <= STEADY * left.contrast + CHANCE * noise
    return together and all(margin.is_steady() or margin.is_free for margin in (left, right))


def _is_lone_air(views: np.ndarray, margin: Margin, shadow: bool) -> bool:
    """The top of a dome is flat too, and has all else to one side of it; but a dome bends away from it."""
    if not margin.is_steady(BEAM_FLICKER * margin.level * (shadow and margin.is_free)):
        return False
    if abs(margin.level) <= STEADY * margin.contrast:
        return True
    if not shadow:
        return curvature(views) < 0 and is_shadow(margin.levels[:, None] - views)
    width = views.shape[1]
    return curvature(views) > 0 or Margin(views[:, : round(WIDE_MARGIN * width) + 1], margin.contrast, width).is_flat()


def _widened(views: np.ndarray, margin: Margin, tilt: float) -> int:
    """The left margin's width as far as the air goes on unchanged, so that its level is less noisy."""
    most = max(margin.count, round(MARGINS[-1] * views.shape[1]))
    profile = views[:, :most].mean(0) - tilt * np.arange(most)
    change = np.abs(profile[margin.count :] - profile[: margin.count].mean())
    return margin.count + int(np.argmin(np.append(change <= SIGNIFICANT * margin.noise / np.sqrt(len(views)), False)))


def curvature(sinogram: np.ndarray) -> float:
    """By how much the mean view's ends lie above its middle, as a parabola."""
    return float(np.polynomial.polynomial.polyfit(np.linspace(-1, 1, sinogram.shape[1]), sinogram.mean(0), 2)[2])


def _blurred(sinogram: np.ndarray) -> np.ndarray:
    return ndimage.uniform_filter1d(sinogram, SMOOTHING, axis=1)


def is_shadow(relative: np.ndarray) -> bool:
    """For views less their air."""
    smooth = _blurred(relative)
    chance = SIGNIFICANT * spectral_noise(relative) / np.sqrt(SMOOTHING)
    below, above = (max(quantile(side.max(1), 0.5) - chance, 0) for side in (-smooth, smooth))
    return bool(relative.mean() < 0 and below >= DARKER * above)


def contrast_of(sinogram: np.ndarray) -> float:
    return max(
        float(np.ptp(sinogram.mean(0))), quantile(np.ptp(_blurred(sinogram), axis=1), 0.5) - 2 * quiet_noise(sinogram)
    )
