"""Views in the order of acquisition: telling that they are, and using it as a prior (a hidden Markov chain)."""

import numpy as np
from scipy import ndimage

from ..compiled import kernel
from ..measures import robust_std
from ..metrics import wrapped
from .features import Features

SLIP = 1e-3  # the chance of a jump to any angle between two views


def plainly_in_order(features: Features) -> bool:
    """Whether each view resembles the next far more than chance allows."""
    values = features.leading(8, centroid=False).values[:20_000]
    values = values - values.mean(0)
    signal = np.square(values).mean(0).sum()
    likeness = (values[1:] * values[:-1]).mean(0).sum()
    chance = np.linalg.norm(values.T @ values / len(values)) / np.sqrt(len(values))
    return bool(likeness > 3.5 * chance and likeness > 0.6 * (signal - values.shape[1]))


def step_probabilities(angles: np.ndarray, bins: int) -> np.ndarray:
    """``(bin,)`` how likely each turn from one view to the next is, learned from ``angles`` (degrees)."""
    steps = wrapped(np.diff(angles)) * bins / 360
    before = np.floor(steps).astype(int)
    histogram = np.bincount(before % bins, before + 1 - steps, bins) + np.bincount(
        (before + 1) % bins, steps - before, bins
    )
    width = 0.4 * robust_std(steps) + 0.2 * abs(np.median(steps)) + 0.35
    return ndimage.gaussian_filter1d(histogram / len(steps), width, mode="wrap")


def backward_share(angles: np.ndarray) -> float:
    """The share of the views at which the rotation runs against its main direction."""
    steps = wrapped(np.diff(angles[:: 1 + len(angles) // 150]))
    return float(min(np.mean(steps > 0), np.mean(steps < 0)))


def follow_order(weights: np.ndarray, steps: np.ndarray) -> float:
    """Turn ``(view, bin)`` responsibilities under an even prior into those of the chain, in place.

    Returns the gain in log evidence.
    """
    jumps = np.flatnonzero(steps > 2e-3 * steps.max())
    return _forward_backward(weights, jumps, ((1 - SLIP) * steps[jumps] / steps[jumps].sum()).astype(np.float32))


@kernel
def _spread(belief: np.ndarray, jumps: np.ndarray, chances: np.ndarray, result: np.ndarray) -> None:
    bins = len(belief)
    result[:] = SLIP / bins
    for source in range(bins):
        if belief[source] > 1e-7:
            for k in range(len(jumps)):
                target = source + jumps[k]
                result[target - bins if target >= bins else target] += belief[source] * chances[k]


@kernel
def _forward_backward(weights: np.ndarray, jumps: np.ndarray, chances: np.ndarray) -> float:
    views, bins = weights.shape
    predicted = np.full((views + 1, bins), 1 / bins, np.float32)
    evidence = 0.0
    for view in range(views):
        stray = np.float32(max(1 - weights[view].sum(), 1e-6) / bins)
        belief = predicted[view] * (weights[view] + stray)
        evidence += np.log(belief.sum() * bins)
        _spread(belief / belief.sum(), jumps, chances, predicted[view + 1])
    later = np.full(bins, 1 / bins, np.float32)
    backwards = (bins - jumps) % bins
    for view in range(views - 1, -1, -1):
        stray = np.float32(max(1 - weights[view].sum(), 1e-6) / bins)
        belief = later * (weights[view] + stray)
        weights[view] *= predicted[view] * later / (predicted[view] * belief).sum()
        _spread(belief / belief.sum(), backwards, chances, later)
    return evidence
