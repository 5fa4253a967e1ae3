"""Linear interpolation at many places, for the CPU kernels.

One loop that finds, fetches and blends compiles to slow code. So these are three: the first and the last take vector
instructions, and the second moves both neighbours as one 64-bit word.
"""

import numpy as np
from numpy import float32, int32, uint32, uint64

from ..runtime.compiling import inlined

Samples = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # indices, weights, neighbours, and those as words
ONE, TWO = uint64(1), uint64(2)


@inlined
def new_samples(count: int) -> Samples:
    neighbours = np.empty(2 * count, np.float32)
    return np.empty(count, np.uint32), np.empty(count, np.float32), neighbours, neighbours.view(np.uint64)


@inlined
def pairs_of(values: np.ndarray) -> np.ndarray:
    """A view of flat ``values``, whose entry ``i`` holds ``values[i]`` and ``values[i + 1]``."""
    return np.lib.stride_tricks.as_strided(values[:2].view(np.uint64), (len(values) - 1,), (4,))


@inlined
def split(place: float32, last: float32) -> tuple[uint32, float32]:
    """The sample before a place, and the weight of the next."""
    inside = min(max(place, float32(0)), last)
    whole = int32(inside)
    return uint32(whole), inside - float32(whole)


@inlined
def fetch(pairs: np.ndarray, indices: np.ndarray, words: np.ndarray, count: int) -> None:
    for k in range(uint64(count)):
        words[k] = pairs[indices[k]]


@inlined
def blended(neighbours: np.ndarray, weights: np.ndarray, k: uint64) -> float32:
    return neighbours[TWO * k] + weights[k] * (neighbours[TWO * k + ONE] - neighbours[TWO * k])


@inlined
def add_stretched(
    pairs: np.ndarray, first: float32, step: float32, samples: Samples, target: np.ndarray, at: uint64, count: int
) -> None:
    """To ``count`` entries of ``target`` from ``at``, the values at even places."""
    (indices, weights, neighbours, words), last = samples, float32(len(pairs) - 1)
    for k in range(uint64(count)):
        indices[k], weights[k] = split(first + step * float32(int32(k)), last)
    fetch(pairs, indices, words, count)
    for k in range(uint64(count)):
        target[at + k] += blended(neighbours, weights, k)
