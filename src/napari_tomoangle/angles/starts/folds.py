"""Starts for a part with equal sides and a flaw: the sides fix each view within a sector, and the flaw its sector."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import fft, ndimage, special

from ...runtime.threads import thread_map
from ..joint.curve import bin_design, bin_radians, fit_curve
from ..joint.em import anneal
from ..joint.expectation import Posterior
from ..joint.moments import LEAST_POWER, Moments
from .search import SWING_PERCENTILES

MOST_FOLDS, TRIED_FOLDS = 24, 2
LEAST_JUMP = 2  # of an order's power over that of the lower ones
ROUND = 0.25  # the most that order 2, which no equal sides change, may have of the strongest order's power
MOMENTS, BINS, ROUNDS = 48, 720, 8
PLACES = np.linspace(0.12, 0.95, 15)  # of the flaw, in object radii
FLAWS = 2  # the likeliest, which are followed up
LARGEST_FLAW = 0.7  # of the views' change; more leaves the sides nothing to explain
SWING_ERROR = 0.05  # of the swing's power, that a guess at it leaves
UNLIKELY = -12.0  # a log probability that single precision still carries through a transform
FLAW_SIZE = 0.04  # object radii


def likely_folds(moments: Moments) -> list[int]:
    """The moments of an object with n equal sides do not change below order n."""
    shape = slice(int(moments.has_centroid), None)
    power = np.bincount(moments.orders[shape], moments.power[shape], MOST_FOLDS + 1)
    if power[2] > ROUND * power.max():
        return []
    jumps = {folds: power[folds] / (power[:folds].max() + 1) for folds in range(3, MOST_FOLDS + 1)}
    best = [
        folds for folds in sorted(jumps, key=lambda folds: -jumps[folds])[:TRIED_FOLDS] if jumps[folds] > LEAST_JUMP
    ]
    # Order n itself may be too weak to show, and then the jump comes at the next of its parity.
    return sorted({fewer for folds in best for fewer in (folds, folds - 2) if fewer in jumps})


def flaw_starts(
    moments: Moments, folds: list[int], response: np.ndarray, report: Callable[[], None]
) -> Iterator[tuple[int, np.ndarray, list[np.ndarray]]]:
    """For those ``folds`` that leave only a flaw: their number, the flaw's power in each moment, and starts in degrees.

    response: see `point_response`.
    """
    shape = moments.leading(MOMENTS, centroid=False)

    def phases(count: int) -> Posterior:
        report()
        return max((_phases(shape, count, mirror) for mirror in (True, False)), key=lambda found: found.evidence)

    for count, posterior in zip(folds, thread_map(phases, folds), strict=True):
        weights, folded = posterior.responsibilities, moments.of_folded_object(count)
        curve = fit_curve(folded, posterior.points(folded), np.ones(len(moments.orders)))
        left = moments.values - weights @ curve.at(bin_design(BINS, moments.prior.shape[1]))
        flaw = np.maximum(np.square(left).mean(0) - 1, LEAST_POWER)
        if flaw[1:].sum() < LARGEST_FLAW * moments.power[1:].sum():
            swinging = _by_swing(moments, weights) if moments.swings else []
            yield count, flaw, [*_around_flaws(moments, left, response, weights, count), *swinging]


def _phases(moments: Moments, folds: int, mirror: bool) -> Posterior:
    """Within a sector the views go round a loop, or to and fro on a line if the sides are mirror images."""
    strong = moments.values[
        :, (moments.orders >= folds) & (moments.orders < 2 * folds) & (moments.orders % 2 == folds % 2)
    ]
    strong = strong if strong.shape[1] else moments.values
    first, second = np.linalg.svd(strong - strong.mean(0), full_matrices=False)[0].T[[0, min(1, strong.shape[1] - 1)]]
    ranks = (1 + (first if mirror else np.arctan2(second, first)).argsort().argsort()) / (len(first) + 1)
    phases = ranks * np.pi * (1 if mirror else 2)
    weights = special.softmax(30 * np.cos(folds * bin_radians(BINS) - phases[:, None]), 1)
    return anneal(moments.of_folded_object(folds, mirror=mirror), weights.astype(np.float32), ROUNDS)


def _around_flaws(
    moments: Moments, left: np.ndarray, response: np.ndarray, weights: np.ndarray, folds: int
) -> list[np.ndarray]:
    """Degrees, for the point flaws that best explain what is ``left`` of the moments."""
    chosen = np.unique(moments.orders, return_index=True)[1][1:]  # of the mean row, without the centroid
    left, middle = left[:, chosen], len(response) // 2
    response = ndimage.gaussian_filter1d(response[:, moments.orders[chosen]], FLAW_SIZE * middle, 0)
    variance = np.square(left).mean(0).clip(1)
    found = []
    for place in PLACES:
        path = response[np.rint(middle * (1 + place * np.cos(bin_radians(BINS)))).astype(int)]
        path -= np.mean([np.roll(path, round(BINS * turn / folds), 0) for turn in range(folds)], 0)
        path *= np.sqrt((1 - 1 / variance).sum() / (path.var(0) / variance).sum())
        found += [_in_sectors(weights, sign * left, path, variance) for sign in (1, -1)]
    return [angles for _, angles in sorted(found, key=lambda pair: -pair[0])[:FLAWS]]


def _by_swing(moments: Moments, weights: np.ndarray) -> list[np.ndarray]:
    """Degrees, for a part off the axis, whose centroid tells the sectors. The axis is as given, or mid-swing."""
    centroids = moments.values[:, :1]
    swings = [centroids + moments.means[0], centroids - np.mean(np.percentile(centroids, SWING_PERCENTILES))]
    paths = [np.percentile(np.abs(swing), 90) * np.cos(bin_radians(BINS))[:, None] for swing in swings]
    return [
        _in_sectors(weights, swing, path, 1 + SWING_ERROR * path.var(0))[1]
        for swing, path in zip(swings, paths, strict=True)
    ]


def _in_sectors(
    weights: np.ndarray, values: np.ndarray, path: np.ndarray, variance: np.ndarray
) -> tuple[float, np.ndarray]:
    """The log evidence and the angles, with the ``(bin, moment)`` path turned to suit the ``weights`` best."""
    scores = (values @ (path / variance).T - 0.5 * (path**2 / variance).sum(1)).astype(np.float32)
    top = scores.max(1, keepdims=True)
    chances = np.exp(np.maximum(scores - top, UNLIKELY))
    evidence = (np.log(fft.irfft(fft.rfft(weights) * fft.rfft(chances).conj(), BINS).clip(np.exp(UNLIKELY))) + top).sum(
        0
    )
    best = int(evidence.argmax())
    return float(evidence[best]), (weights * np.roll(chances, best, 1)).argmax(1) * 360 / BINS
