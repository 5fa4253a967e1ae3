"""Counts or line integrals? Only the numbers decide, never their type.

Counts show a shadow on a bright margin. Where that is not enough, the sums decide: the views of one object all
have the same sum as line integrals, and so as counts only after −log.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..measures.noise import quiet_noise, spectral_noise
from ..measures.statistics import SIGNIFICANT, is_whole, quantile, robust_std
from ..measures.support import rims
from .air import NOTHING, STRAY, Air
from .counts import SIGNED_ZERO
from .margins import CHANCE, GLIMPSE, MARGINS, NARROWEST, NO_BOWL, STEADY, Margin
from .slab import Slab

FEWEST_VIEWS = 12  # to compare the scatter of sums among
CLEARLY = 2  # times less scatter
FAINT_SHADOW = 0.005  # of the beam: less is not worth a scan, so such numbers are no shifted counts
FAR_FROM_ZERO = 0.1  # of the contrast; less is a residue in data that was meant to have its air at zero
BELOW_ZERO = 0.05  # of the air's level: how far dark noise takes counts under zero
FULL_BEAM = 1.05  # the most that transmission reaches, with its noise
MANY_COUNTS = 1000  # no thin tube has line integrals this large
LEAST_GAIN = 0.01  # variance per count; whole numbers with less noise were not counted
SKEWED = 0.3  # beyond what photon noise gives
EVEN = 3  # the most `_unevenness` of sums that agree
KEPT = 0.5  # the most `_lost_share` of parts that stay in the field
OFFSETS = np.geomspace(0.01, 30, 60)  # of the shadow's depth: trial zeros below its darkest part
OPAQUE = 1e-3  # transmission
PASSING = 0.2  # of the contrast: a rim that changes by more between views
WALL = 0.05  # of the contrast: so steep a fall from both edges is the outside of a wall

NEGATIVE = "The data has negative values, so it cannot be counts as it stands; give its darks."
AMBIGUOUS = (
    "The data looks like counts or transmission, but no air is in view to give the open beam. Give flats; or say "
    "log=True (--log) to take the brightest pixels for the open beam, or log=False (--no-log) if it is line integrals."
)


@dataclass(frozen=True)
class Counts:
    """zero: the value of no counts. beam: the open beam above that, where there is no air to measure it in."""

    zero: float = 0.0
    beam: float | None = None


def counts_in_air(sinogram: np.ndarray, air: Air, certain: bool) -> Counts | None:
    """None for line integrals. ``certain``: the caller knows that it is counts."""
    if not air.shadow and not certain:
        return None
    levels, darkest = air.levels(sinogram)[:, None], quantile(sinogram, STRAY)
    if not all(Margin(margin, air.contrast, sinogram.shape[1]).is_free for margin in air.margins(sinogram)):
        levels = np.full_like(levels, air.level)

    def after_log(zero: float) -> float:
        return _unevenness(np.log(np.maximum((sinogram - zero) / np.maximum(levels - zero, 1e-30), OPAQUE)))

    zero = None
    if air.level > 0 and darkest >= -BELOW_ZERO * air.level:
        zero = 0.0
    elif darkest >= SIGNED_ZERO and air.contrast > FAINT_SHADOW * (air.level - SIGNED_ZERO):
        zero = SIGNED_ZERO
    linear, usual = _unevenness(sinogram - levels), np.inf if zero is None else after_log(zero)
    if zero != 0 and usual > EVEN:  # there may be any other offset
        best = float(min(darkest - (air.level - darkest) * OFFSETS, key=after_log))
        if _is_evener(after_log(best), min(linear, usual)):
            return Counts(best)
    if zero is None:
        if certain:
            raise ValueError(NEGATIVE)
        return None
    if certain or _is_evener(usual, linear):
        return Counts(zero)
    near_zero = abs(air.level) < (STEADY if is_whole(sinogram) else FAR_FROM_ZERO) * air.contrast
    return None if near_zero or _is_evener(linear, usual) else Counts(zero)


def counts_without_air(sinogram: np.ndarray, slab: Slab | None, certain: bool) -> Counts | None:
    """For an object that is wider than the detector. Raises if it may be counts whose open beam is unknown."""
    zero = _zero_without_air(sinogram)
    if slab is not None and slab.darkens:
        beam = slab.open_beam(zero)
    elif slab is not None and not certain:
        return None
    else:
        likely = certain or may_be_counts(sinogram)
        beam = _glimpse_of_beam(sinogram - np.float32(zero), likely)
        if beam is None and not likely:
            return None
    if beam is not None and beam > 0:
        return Counts(zero, beam)
    if not certain:
        raise ValueError(AMBIGUOUS)
    if (brightest := quantile(sinogram, 1 - STRAY) - zero) <= 0:
        raise ValueError(NEGATIVE)
    return Counts(zero, 1.0 if brightest <= FULL_BEAM else brightest)


def _zero_without_air(sinogram: np.ndarray) -> float:
    return SIGNED_ZERO if SIGNED_ZERO <= quantile(sinogram, STRAY) < FAR_FROM_ZERO * SIGNED_ZERO else 0.0


def _is_evener(one: float, other: float) -> bool:
    return one <= EVEN and CLEARLY * one < other


def _unevenness(sinogram: np.ndarray) -> float:
    """The scatter of the views' sums, over what noise would give; at least 1."""
    if len(sinogram) < FEWEST_VIEWS:
        return 1.0
    return max(
        1.0, robust_std(sinogram.sum(1, dtype=float)) / (spectral_noise(sinogram) * np.sqrt(sinogram.shape[1]) + 1e-30)
    )


def may_be_counts(sinogram: np.ndarray) -> bool:
    """For a sinogram without steady air. Where the sums cannot tell, its shape must.

    A body is thinnest at its rim, where its counts are brightest. But so are the line integrals inside a tube.
    """
    noise = quiet_noise(sinogram)
    if quantile(np.abs(rims(sinogram)), GLIMPSE) <= SIGNIFICANT * noise:  # air at zero shows now and then
        return False
    sinogram = sinogram - np.float32(_zero_without_air(sinogram))
    profile = sinogram.mean(0)
    if quantile(sinogram, STRAY) < -BELOW_ZERO * profile.max():
        return False
    linear, logarithmic = map(_lost_share, (sinogram, np.log(np.maximum(sinogram, OPAQUE * profile.max()))))
    if len(sinogram) >= FEWEST_VIEWS and min(linear, logarithmic) < min(max(linear, logarithmic) / CLEARLY, KEPT):
        return logarithmic < linear
    if not _darkens_inwards(profile):
        return False
    steps, outer = np.abs(np.diff(profile)), max(NARROWEST, round(MARGINS[-1] * len(profile)))
    if _skew(sinogram) > SKEWED and np.r_[steps[:outer], steps[-outer:]].max() > WALL * np.ptp(profile):  # a full tube
        return False
    if noise**2 > LEAST_GAIN * profile.mean() and (is_whole(sinogram) or profile.max() > MANY_COUNTS):
        return True
    # Without a counter's noise, it takes a detector's range of values, and a rim that is not just parts passing by.
    in_range = profile.max() <= FULL_BEAM or (profile.max() > MANY_COUNTS and _skew(sinogram) < -SKEWED)
    return bool(in_range and rims(sinogram).std(1).max() < PASSING * np.ptp(profile))


def _darkens_inwards(profile: np.ndarray) -> bool:
    """Whether from both edges the mean view falls more steeply than it rises, and stays low or falls at once."""
    smooth = ndimage.uniform_filter1d(profile, 1 + len(profile) // 128, mode="nearest")
    steps = np.diff([smooth[: len(smooth) // 2], smooth[::-1][: len(smooth) // 2]])
    chance = SIGNIFICANT * robust_std(np.diff(steps))
    falls = (-steps.min(1) > steps.max(1) - chance).all()
    low = profile[len(profile) // 4 : -len(profile) // 4].mean() < profile.max() - np.ptp(profile) / 2
    return bool(falls and (low or steps[:, 0].max() < -max(chance, WALL * np.ptp(profile))))


def _skew(sinogram: np.ndarray) -> float:
    """Of the parts that move: positive if they are brighter than what they move through."""
    moving = (sinogram - np.median(sinogram, 0)).astype(float)
    return float(np.mean(moving**3) / (np.mean(moving**2) ** 1.5 + 1e-300))


def _lost_share(sinogram: np.ndarray) -> float:
    """How much of what changes from view to view shows in the sums, as an amplitude; 1 for noise."""
    change = sinogram - sinogram.mean(0)
    return float(change.sum(1, dtype=float).std() / (change.std(dtype=float) * np.sqrt(sinogram.shape[1]) + 1e-30))


def _glimpse_of_beam(sinogram: np.ndarray, likely: bool) -> float | None:
    """The open beam, if a margin is flat and steady at least in the views where it is brightest.

    Unless the data is ``likely`` to be counts, that must hold to within the noise, with nothing brighter anywhere.
    """
    contrast, width = np.ptp(sinogram.mean(0)), sinogram.shape[1]
    for share in (0, *MARGINS):  # not even the narrowest may be free of a body that nearly fills the field
        count = max(2, round(share * width))
        values = np.vstack([sinogram[:, :count], sinogram[:, : -count - 1 : -1]])
        levels, chance = values.mean(1), SIGNIFICANT * CHANCE * spectral_noise(sinogram) / np.sqrt(count)
        near = levels >= quantile(levels, 1 - GLIMPSE / 2) - STEADY * contrast - chance
        margin = Margin(values[near], contrast, width)
        if near.mean() < GLIMPSE:
            continue
        if likely:  # no body's shadow lightens inwards, but an uneven beam does
            found = margin.is_flat(surely=NO_BOWL) or (share == MARGINS[-1] and margin.slope + margin.doubt > 0)
        else:
            allowed = NOTHING * contrast + CHANCE * margin.noise
            brightest = quantile(sinogram, 1 - STRAY) <= margin.level + SIGNIFICANT * allowed
            positive = (
                quantile(sinogram, STRAY) >= -BELOW_ZERO * margin.level and margin.level > FAR_FROM_ZERO * contrast
            )
            found = (
                count >= 2 * NARROWEST
                and positive
                and brightest
                and margin.is_flat(surely=NO_BOWL)
                and robust_std(values[near]) <= allowed
            )
        if found:
            return margin.level
    return None


def is_like_counts(sinogram: np.ndarray) -> bool:
    """By its shape, its sums, or a glimpse of open beam."""
    return (
        may_be_counts(sinogram)
        or _glimpse_of_beam(sinogram - np.float32(_zero_without_air(sinogram)), False) is not None
    )
