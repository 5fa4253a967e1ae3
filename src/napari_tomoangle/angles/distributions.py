"""Probabilities over angle bins, boiled down to a few samples per view."""

import numpy as np
from scipy import ndimage

from ..model.circle import HALF_TURN, full_turn, wrapped
from ..model.fit import AngleDistributions
from ..runtime.compiling import kernel

SAMPLES = 40
TWO_SIGMA = 0.95
NEAR = 10  # degrees that belong to one peak


def peaks(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of ``(view, degree)``: the mean within the heaviest peak, and which degrees that covers."""
    best = ndimage.gaussian_filter1d(probabilities, NEAR / 3, mode="wrap").argmax(1)
    offsets = wrapped(np.arange(probabilities.shape[1]) - best[:, None])
    near = probabilities * (within := np.abs(offsets) <= NEAR)
    return full_turn(best + (near * offsets).sum(1) / near.sum(1)), within


def sampled_offsets(probabilities: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """``(view, SAMPLES)`` degrees from ``angles``: quantiles of ``(view, bin)`` probabilities over a full turn."""
    step = 360 / probabilities.shape[1]
    opposite = np.rint(full_turn(angles + HALF_TURN) / step).astype(np.int64)
    places = _quantiles(probabilities, probabilities.sum(1, dtype=float), opposite)
    return wrapped(places * step - angles[:, None]).astype(np.float32)


def equally_likely(offsets: np.ndarray) -> AngleDistributions:
    return AngleDistributions(offsets, np.broadcast_to(np.float32(1 / SAMPLES), offsets.shape))


def uncertainties(offsets: np.ndarray) -> np.ndarray:
    """Half the distance within which a view lies with a probability of 95 %."""
    return np.quantile(np.abs(offsets), TWO_SIGMA, axis=1).astype(float) / 2


@kernel
def _quantiles(probabilities: np.ndarray, totals: np.ndarray, first: np.ndarray) -> np.ndarray:
    """In bins, counting from bin ``first[view]``; a bin's probability is spread evenly over its width."""
    views, bins = probabilities.shape
    places = np.empty((views, SAMPLES))
    for view in range(views):
        places[view] = first[view] + bins / 2
        total, passed, sample = totals[view], 0.0, 0
        for place in range(first[view], first[view] + bins):
            share = probabilities[view, place - bins if place >= bins else place] * SAMPLES / max(total, 1e-300)
            while sample < SAMPLES and sample + 0.5 < passed + share:
                places[view, sample] = place - 0.5 + (sample + 0.5 - passed) / share
                sample += 1
            passed += share
    return places
