"""The CPU kernels for fans and cones; `rays` explains the rays.

Volumes are ``(row, column, slice)`` with a border and frames ``(column, row)``, so that the innermost loops run
along the axis. A fan has one slice, and loops of its own along the lines.
"""

import numpy as np
from numpy import float32, int32, uint32, uint64

from ..runtime.compiling import helper, kernel
from .rays import (
    BORDER,
    CENTRE,
    COS,
    FAN,
    FIRST,
    GROWTH,
    LAST,
    LENGTH,
    NEAREST,
    RISE,
    SCALE,
    SIN,
    SLOPE,
    SOURCE_ROW,
    SOURCE_SLICE,
    START,
    STEEP,
    rays_of,
)
from .sampling import ONE, TWO, add_stretched, blended, fetch, new_samples, pairs_of, split

TILE = 8  # image rows that take many views at a time, while they stay in the cache


@helper
def _strides(steep: float, side: int) -> tuple[uint64, uint64]:
    """Pixels from line to line, and along a line."""
    return (uint64(1), uint64(side)) if steep else (uint64(side), uint64(1))


@helper
def _lengths(rays: np.ndarray, column: int, view: np.ndarray, values: np.ndarray) -> None:
    """Multiply a column of a frame by the length of its rays from line to line."""
    for row in range(len(values)):
        height = float32(row - view[SOURCE_ROW])
        values[row] *= rays[LENGTH, column] * np.sqrt(float32(1) + rays[RISE, column] * height * height)


@kernel
def project_view(volume: np.ndarray, view: np.ndarray, begin: int, end: int, frame: np.ndarray) -> np.ndarray:
    """Fill the columns of ``frame`` from ``begin`` to ``end``; and give the view's `rays_of`."""
    side, slices, rows = len(volume), volume.shape[2], frame.shape[1]
    rays, voxels, values = rays_of(view, side - 2 * BORDER, len(frame)), volume.reshape(-1), frame.reshape(-1)
    blend, depth, last = np.zeros(slices + 1, np.float32), uint64(slices), float32(side - 2)
    heights, stretched, pixels = new_samples(rows), pairs_of(blend), pairs_of(voxels)
    indices, weights, neighbours, words = new_samples(side)
    for column in range(begin, end):
        down, along = _strides(rays[STEEP, column], side)
        first, count = int32(rays[FIRST, column]), uint64(rays[LAST, column] - rays[FIRST, column])
        start, slope, total = rays[START, column], rays[SLOPE, column], float32(0)
        for k in range(count):
            line = int32(first + int32(k))
            whole, weights[k] = split(start + slope * float32(line), last)
            indices[k] = uint32(line) * uint32(down) + whole * uint32(along)
        if slices > 1:
            values[column * rows : (column + 1) * rows] = 0
            for k in range(count):
                near, far, weight = indices[k] * depth, (indices[k] + along) * depth, weights[k]
                for level in range(depth):
                    blend[level] = voxels[near + level] + weight * (voxels[far + level] - voxels[near + level])
                scale = rays[SCALE, column] + rays[GROWTH, column] * float32(first + int32(k))
                top = float32(view[SOURCE_SLICE] - view[SOURCE_ROW] * scale)
                add_stretched(stretched, top, scale, heights, values, uint64(column * rows), rows)
        else:
            if along == ONE:
                fetch(pixels, indices, words, count)
            else:
                for k in range(count):
                    neighbours[TWO * k], neighbours[TWO * k + ONE] = voxels[indices[k]], voxels[indices[k] + along]
            for k in range(count):
                total += blended(neighbours, weights, k)
            values[column * rows : (column + 1) * rows] = total
        _lengths(rays, column, view, frame[column])
    return rays


@kernel
def project(volume: np.ndarray, table: np.ndarray, frames: np.ndarray) -> None:
    for index in range(len(table)):
        project_view(volume, table[index], 0, frames.shape[1], frames[index])


@kernel
def transpose(frames: np.ndarray, table: np.ndarray, volume: np.ndarray) -> None:
    """Add the adjoint of `project` to ``volume``."""
    side, slices, voxels = len(volume), volume.shape[2], volume.reshape(-1)
    blend, depth = np.zeros(slices + 1, np.float32), uint64(slices)
    for index in range(len(table)):
        view, frame = table[index], frames[index].copy()
        rays = rays_of(view, side - 2 * BORDER, len(frame))
        for column in range(len(frame)):
            values, (down, along) = frame[column], _strides(rays[STEEP, column], side)
            _lengths(rays, column, view, values)
            blend[0] = values.sum()
            for line in range(int(rays[FIRST, column]), int(rays[LAST, column])):
                if slices > 1:
                    scale = rays[SCALE, column] + rays[GROWTH, column] * float32(line)
                    blend[:], first = 0, float32(view[SOURCE_SLICE] - view[SOURCE_ROW] * scale)
                    for row in range(len(values)):
                        whole, weight = split(first + scale * float32(row), float32(slices - 1))
                        blend[whole] += (float32(1) - weight) * values[row]
                        blend[whole + uint32(1)] += weight * values[row]
                whole, weight = split(rays[START, column] + rays[SLOPE, column] * float32(line), float32(side - 2))
                near = (uint64(line) * down + whole * along) * depth
                for k in range(depth):
                    voxels[near + k] += (float32(1) - weight) * blend[k]
                    voxels[near + along * depth + k] += weight * blend[k]


@kernel
def add_view(
    frame: np.ndarray,
    view: np.ndarray,
    weighted: bool,
    lower: float,
    upper: float,
    begin: int,
    end: int,
    volume: np.ndarray,
) -> None:
    """Back-project a frame with a border of columns onto the image's rows from ``begin`` to ``end``, and clip them.

    weighted: by the square of the magnification.
    """
    side, slices, rows = len(volume), volume.shape[2], frame.shape[1]
    size, voxels, values = side - 2 * BORDER, volume.reshape(-1), frame.reshape(-1)
    half, centre, last = float32((size - 1) / 2), float32(view[CENTRE] + BORDER), float32(len(frame) - 2)
    cos, sin, fan, one = float32(view[COS]), float32(view[SIN]), float32(view[FAN]), float32(1)
    blend, tall, low, high = np.zeros(rows + 1, np.float32), uint64(rows), float32(lower), float32(upper)
    heights, stretched, pairs = new_samples(slices), pairs_of(blend), pairs_of(values)
    (columns, weights, neighbours, words), scales = new_samples(size), np.empty(size, np.float32)
    for line in range(begin, end):
        y, first = half - float32(line), uint64(((line + BORDER) * side + BORDER) * slices)
        for k in range(uint64(size)):
            x = float32(int32(k)) - half
            scales[k] = one / max(one + fan * (y * cos - x * sin), float32(NEAREST))
            columns[k], weights[k] = split(centre + scales[k] * (x * cos + y * sin), last)
        if slices == rows == 1:
            fetch(pairs, columns, words, size)
            for k in range(uint64(size)):
                gain = scales[k] * scales[k]
                voxels[first + k] += blended(neighbours, weights, k) * (gain if weighted else one)
        else:
            for k in range(size):
                gain, near = scales[k] * scales[k] if weighted else one, columns[k] * tall
                left, right = gain * (one - weights[k]), gain * weights[k]
                for row in range(tall):
                    blend[row] = left * values[near + row] + right * values[near + tall + row]
                top = float32(view[SOURCE_ROW] - view[SOURCE_SLICE] * scales[k])
                add_stretched(stretched, top, scales[k], heights, voxels, first + uint64(k * slices), slices)
        if not weighted:
            for k in range(uint64(size * slices)):
                voxels[first + k] = min(max(voxels[first + k], low), high)


@kernel
def back_project(frames: np.ndarray, table: np.ndarray, begin: int, end: int, volume: np.ndarray) -> None:
    for top in range(begin, end, TILE):
        for index in range(len(table)):
            add_view(frames[index], table[index], True, 0.0, 0.0, top, min(top + TILE, end), volume)


@kernel
def residuals(
    volume: np.ndarray,
    measured: np.ndarray,
    view: np.ndarray,
    relaxation: float,
    begin: int,
    end: int,
    frame: np.ndarray,
) -> None:
    """SART's, of these columns of ``measured (row, column)``, into a ``frame`` with a border."""
    inner, lengths = frame[BORDER:-BORDER], np.empty(frame.shape[1], np.float32)
    rays = project_view(volume, view, begin, end, inner)
    for column in range(begin, end):
        lengths[:] = max(rays[LAST, column] - rays[FIRST, column], 1)
        _lengths(rays, column, view, lengths)
        for row in range(len(lengths)):
            inner[column, row] = (measured[row, column] - inner[column, row]) * float32(relaxation) / lengths[row]


@kernel
def correct(
    volume: np.ndarray,
    measured: np.ndarray,
    table: np.ndarray,
    relaxations: np.ndarray,
    lower: float,
    upper: float,
    frame: np.ndarray,
) -> None:
    """SART on one thread, for ``measured (view, row, column)`` in their order."""
    for index in range(len(table)):
        residuals(volume, measured[index], table[index], relaxations[index], 0, measured.shape[2], frame)
        add_view(frame, table[index], False, lower, upper, 0, len(volume) - 2 * BORDER, volume)


@kernel
def exchange(slices: np.ndarray, inwards: bool, begin: int, end: int, volume: np.ndarray) -> None:
    """Copy these rows of ``slices (slice, row, column)`` into ``volume``, or back."""
    for line in range(begin, end):
        plane = volume[line + BORDER, BORDER:-BORDER]
        for first in range(0, len(slices), TILE):
            for column in range(uint64(len(plane))):
                for level in range(uint64(first), uint64(min(first + TILE, len(slices)))):
                    if inwards:
                        plane[column, level] = slices[level, line, column]
                    else:
                        slices[level, line, column] = plane[column, level]
