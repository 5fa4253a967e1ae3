"""Counts or line integrals? Only the numbers decide, never their type.

Counts show a shadow on a bright margin. Where that is not enough, the sums decide: the views of one object all
have the same sum as line integrals, and so as counts only after −log.
"""

from dataclasses import dataclass

import numpy as np

from ..measures.noise import quiet_noise, spectral_noise
from ..measures.statistics import SIGNIFICANT, is_whole, quantile, robust_std
from ..measures.support import rims
from .air import STRAY, Air
from .counts import SIGNED_ZERO
from .margins import CHANCE, MARGINS, STEADY, Margin, curvature
from .slab import Slab

FEWEST_VIEWS = 12  # to compare the scatter of sums among
CLEARLY = 2  # times less scatter
FAINT_SHADOW = 0.005  # of the beam: less is not worth a scan, so such numbers are no shifted counts
FAR_FROM_ZERO = 0.1  # of the contrast; less is a residue in data that was meant to have its air at zero
BELOW_ZERO = 0.05  # of the air's level: how far dark noise takes counts under zero
FULL_BEAM = 1.05  # the most that transmission reaches, with its noise
MANY_COUNTS = 1000  # no thin tube has line integrals this large
LEAST_GAIN = 0.01  # variance per count; whole numbers with less noise were not counted
GLIMPSE = 0.1  # the share of the views in which even a long object leaves a margin free
SKEWED = 0.3  # beyond what photon noise gives
EVEN = 3  # the most `_unevenness` of sums that agree
KEPT = 0.5  # the most `_lost_share` of parts that stay in the field
OFFSETS = np.geomspace(0.01, 30, 60)  # of the shadow's depth: trial zeros below its darkest part
OPAQUE = 1e-3  # transmission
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
    elif certain or (slab is None and may_be_counts(sinogram)):
        beam = _glimpse_of_beam(sinogram - np.float32(zero))
    else:
        return None
    if beam is not None:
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
    chance = SIGNIFICANT * max(noise / np.sqrt(len(sinogram)), robust_std(np.diff(profile, 2)))
    bowl = curvature(sinogram) > chance and profile[[0, -1]].max() >= profile.max() - chance - STEADY * np.ptp(profile)
    wall = np.min(profile[[0, -1]] - profile[[1, -2]]) > max(chance, WALL * np.ptp(profile))
    if not bowl and not wall:
        return False
    moving = sinogram - np.median(sinogram, 0)
    if np.mean(moving**3, dtype=float) < -SKEWED * np.mean(moving**2, dtype=float) ** 1.5:  # inclusions are dark
        return True
    counted = noise**2 > LEAST_GAIN * profile.mean() and (is_whole(sinogram) or profile.max() > MANY_COUNTS)
    return bool(counted or profile.max() <= FULL_BEAM)


def _lost_share(sinogram: np.ndarray) -> float:
    """How much of what changes from view to view shows in the sums, as an amplitude; 1 for noise."""
    change = sinogram - sinogram.mean(0)
    return float(change.sum(1, dtype=float).std() / (change.std(dtype=float) * np.sqrt(sinogram.shape[1]) + 1e-30))


def _glimpse_of_beam(sinogram: np.ndarray) -> float | None:
    """The open beam, if a margin is flat and steady at least in the views where it is brightest."""
    contrast = np.ptp(sinogram.mean(0))
    for share in (0, *MARGINS):  # not even the narrowest may be free of a body that nearly fills the field
        count = max(2, round(share * sinogram.shape[1]))
        margins = np.vstack([sinogram[:, :count], sinogram[:, : -count - 1 : -1]])
        levels, noise = margins.mean(1), spectral_noise(sinogram) / np.sqrt(count)
        near = levels >= quantile(levels, 1 - GLIMPSE / 2) - STEADY * contrast - SIGNIFICANT * CHANCE * noise
        margin = Margin(margins[near], contrast, sinogram.shape[1])
        if near.mean() >= GLIMPSE and (margin.may_be_flat() if share == MARGINS[-1] else margin.is_flat()):
            return margin.level
    return None
