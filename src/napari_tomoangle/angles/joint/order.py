"""Views in the order of acquisition: telling that they are, and using it as a prior (a hidden Markov chain)."""

import numpy as np
from scipy import ndimage

from ...measures.statistics import robust_std
from ...model.circle import wrapped
from ...runtime.compiling import helper, kernel
from .moments import Moments

SLIP = 1e-3  # the chance of a jump to any angle between two views
PLAIN_MOMENTS, PLAIN_VIEWS = 8, 20_000  # low orders change slowly, so even sparse views share them
OVER_CHANCE, SHARED_SIGNAL = 3.5, 0.6  # the likeness of neighbours: over that of shuffled views, and over the signal
STEP_BLUR = (0.4, 0.2, 0.35)  # of the steps' spread, of their size and of a bin: keeps the chain from locking in
DIRECTION_STEPS = 150  # views are thinned to this, so that a step is larger than its noise
RARE_STEP, NO_BELIEF = 2e-3, 1e-7  # rarer steps and fainter bins are left to `SLIP`, which keeps the chain sparse
LEAP, LASTING = 20, 4  # degrees, and views on either side
ALIKE, BREAK = 1.5, 3.0  # times the usual change from view to view
LEAST_STRAY = 1e-6  # so that no single view can break the chain


def plainly_in_order(moments: Moments) -> bool:
    """Whether each view resembles the next far more than chance allows."""
    values = moments.leading(PLAIN_MOMENTS, centroid=False).values[:PLAIN_VIEWS]
    values = values - values.mean(0)
    signal = np.square(values).mean(0).sum()
    likeness = (values[1:] * values[:-1]).mean(0).sum()
    chance = np.linalg.norm(values.T @ values / len(values)) / np.sqrt(len(values))
    return bool(likeness > OVER_CHANCE * chance and likeness > SHARED_SIGNAL * (signal - values.shape[1]))


def step_probabilities(angles: np.ndarray, bins: int) -> np.ndarray:
    """``(bin,)`` how likely each turn from one view to the next is, learned from ``angles`` (degrees)."""
    steps = wrapped(np.diff(angles)) * bins / 360
    before = np.floor(steps).astype(int)
    histogram = np.bincount(before % bins, before + 1 - steps, bins) + np.bincount(
        (before + 1) % bins, steps - before, bins
    )
    width = np.dot(STEP_BLUR, [robust_std(steps), abs(np.median(steps)), 1])
    return ndimage.gaussian_filter1d(histogram / len(steps), width, mode="wrap")


def backward_share(moments: Moments, angles: np.ndarray) -> float:
    """The share of the views at which the rotation runs against the main direction of its run.

    A run ends where the views plainly break off, as between the two branches of a tilt series.
    """
    every = 1 + len(angles) // DIRECTION_STEPS
    steps = wrapped(np.diff(angles[::every]))
    runs = np.append(0, np.cumsum(_changes(moments) > BREAK))[::every][1:]
    return float(np.minimum(np.bincount(runs, steps > 0), np.bincount(runs, steps < 0)).sum() / len(steps))


def _changes(moments: Moments) -> np.ndarray:
    """From each view to the next, over what is usual nearby."""
    links = np.linalg.norm(np.diff(moments.values[:, int(moments.has_centroid) :], axis=0), axis=1)
    return links / (ndimage.median_filter(links, 2 * LASTING + 1) + 1e-9)


def leaps_unseen(moments: Moments, angles: np.ndarray) -> bool:
    """Whether the angles leap for good between two views that are as alike as their neighbours.

    A stage that jumps shows another view. Only a symmetry lets a fit leap where the views run on.
    """
    if len(angles) < 4 * LASTING:
        return False
    steps, inner = np.abs(wrapped(np.diff(angles))), slice(LASTING - 1, 1 - LASTING)
    usual = ndimage.median_filter(steps, 2 * LASTING + 1)[inner]
    around = np.lib.stride_tricks.sliding_window_view(angles, 2 * LASTING)
    leaps = np.abs(wrapped(around[:, LASTING:] - around[:, LASTING - 1 :: -1])).min(1) > LEAP + 2 * LASTING * usual
    return bool((leaps & (_changes(moments)[inner] < ALIKE)).any())


def follow_order(weights: np.ndarray, steps: np.ndarray) -> float:
    """Turn ``(view, bin)`` responsibilities under an even prior into those of the chain, in place.

    Returns the gain in log evidence.
    """
    jumps = np.flatnonzero(steps > RARE_STEP * steps.max())
    chances = ((1 - SLIP) * steps[jumps] / steps[jumps].sum()).astype(np.float32)
    beliefs = np.full((len(weights) + 4, len(steps)), 1 / len(steps), np.float32)
    return _forward_backward(weights, jumps, -jumps % len(steps), chances, beliefs)


@helper
def _step(
    belief: np.ndarray,
    weights: np.ndarray,
    jumps: np.ndarray,
    chances: np.ndarray,
    seen: np.ndarray,
    result: np.ndarray,
) -> float:
    """Fills ``seen`` with the belief after one view, and ``result`` with that for the next; gives the former's sum."""
    bins, stray, total = len(belief), np.float32(1), np.float32(0)
    for place in range(bins):
        stray -= weights[place]
    stray = np.float32(max(float(stray), LEAST_STRAY) / bins)
    for place in range(bins):
        seen[place] = belief[place] * (weights[place] + stray)
        total += seen[place]
        result[place] = SLIP / bins
    for source in range(bins):
        if seen[source] > NO_BELIEF * total:
            for k in range(len(jumps)):
                target = source + jumps[k]
                result[target - bins if target >= bins else target] += seen[source] / total * chances[k]
    return float(total)


@kernel
def _forward_backward(
    weights: np.ndarray, jumps: np.ndarray, backwards: np.ndarray, chances: np.ndarray, beliefs: np.ndarray
) -> float:
    """beliefs: ``(view + 4, bin)`` even at first; each view's prediction, and rows to work in."""
    (views, bins), evidence = weights.shape, 0.0
    later, earlier, seen = beliefs[-3], beliefs[-2], beliefs[-1]
    for view in range(views):
        evidence += np.log(_step(beliefs[view], weights[view], jumps, chances, seen, beliefs[view + 1]) * bins)
    for view in range(views - 1, -1, -1):
        _step(later, weights[view], backwards, chances, seen, earlier)
        total = np.float32(0)
        for place in range(bins):
            total += beliefs[view, place] * seen[place]
        for place in range(bins):
            weights[view, place] *= beliefs[view, place] * later[place] / total
        later, earlier = earlier, later
    return evidence
