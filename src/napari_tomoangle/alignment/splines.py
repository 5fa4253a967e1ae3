"""Rays of any pose, read off one dense sinogram by cubic B-splines, so that they are smooth functions of the pose."""

import numpy as np
from numpy import float32, uint64

from ..runtime.compiling import helper, kernel


@helper
def _weights(place: float) -> tuple[tuple[float32, ...], tuple[float32, ...]]:
    """Of the four nodes around a place between the middle two, and their derivatives by it."""
    after = float32(place)
    before, half, sixth = float32(1) - after, float32(0.5), float32(1 / 6)
    first, last = before * before * before * sixth, after * after * after * sixth
    second = float32(2 / 3) - after * after * (float32(1) - half * after)
    falling, rising = -half * before * before, half * after * after
    middle = after * (float32(1.5) * after - float32(2))
    return (
        (first, second, float32(1) - first - second - last, last),
        (falling, middle, -falling - middle - rising, rising),
    )


@kernel
def sample(dense: np.ndarray, lines: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """``(3, view, ray)`` the values at these places in ``dense``, and their slopes down and across it.

    The places must keep two nodes clear of its edges.
    """
    result, width, nodes = np.empty((3, *lines.shape), np.float32), uint64(dense.shape[1]), dense.reshape(-1)
    for view in range(lines.shape[0]):
        for ray in range(lines.shape[1]):
            line, column = np.int32(lines[view, ray]), np.int32(columns[view, ray])
            down, down_slopes = _weights(lines[view, ray] - float32(line))
            across, across_slopes = _weights(columns[view, ray] - float32(column))
            value = by_line = by_column = float32(0)
            for step in range(4):
                first, along, slope = uint64(line + step - 1) * width + uint64(column - 1), float32(0), float32(0)
                for k in range(4):
                    along += across[k] * nodes[first + uint64(k)]
                    slope += across_slopes[k] * nodes[first + uint64(k)]
                value += down[step] * along
                by_line += down_slopes[step] * along
                by_column += down[step] * slope
            result[0, view, ray], result[1, view, ray], result[2, view, ray] = value, by_line, by_column
    return result


@kernel
def spread(values: np.ndarray, lines: np.ndarray, columns: np.ndarray, dense: np.ndarray) -> None:
    """Add the transpose of `sample`'s values to ``dense``."""
    width, nodes = uint64(dense.shape[1]), dense.reshape(-1)
    for view in range(lines.shape[0]):
        for ray in range(lines.shape[1]):
            line, column = np.int32(lines[view, ray]), np.int32(columns[view, ray])
            down, across = (
                _weights(lines[view, ray] - float32(line))[0],
                _weights(columns[view, ray] - float32(column))[0],
            )
            for step in range(4):
                first, value = uint64(line + step - 1) * width + uint64(column - 1), down[step] * values[view, ray]
                for k in range(4):
                    nodes[first + uint64(k)] += across[k] * value
