"""The CPU kernels for fans and cones; `rays` explains the rays.

Volumes are ``(row, column, slice)`` with a border and frames ``(column, row)``, so that the innermost loops run
along the axis. A fan has one slice, and loops of its own along the lines.
"""

import numpy as np
from numpy import float32, int32, uint32, uint64

from ..runtime.compiling import kernel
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

TILE = 8  # image rows that take many views at a time, while they stay in the cache


@kernel
def _split(place: float32, last: float32) -> tuple[uint32, float32]:
    """The sample before a place, and the weight of the next."""
    inside = min(max(place, float32(0)), last)
    whole = int32(inside)
    return uint32(whole), inside - float32(whole)


@kernel
def _add_stretched(
    values: np.ndarray, first: float32, step: float32, target: np.ndarray, at: uint64, count: int
) -> None:
    """To ``count`` entries of ``target`` from ``at``, the values at even places. The last of ``values`` is spare."""
    last = float32(len(values) - 2)
    for k in range(count):
        whole, weight = _split(first + step * float32(int32(k)), last)
        target[at + uint64(k)] += values[whole] + weight * (values[whole + uint32(1)] - values[whole])


@kernel
def _strides(steep: float, side: int) -> tuple[uint64, uint64]:
    """Pixels from line to line, and along a line."""
    return (uint64(1), uint64(side)) if steep else (uint64(side), uint64(1))


@kernel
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
    for column in range(begin, end):
        down, along = _strides(rays[STEEP, column], side)
        start, slope, total = rays[START, column], rays[SLOPE, column], float32(0)
        lines = range(int(rays[FIRST, column]), int(rays[LAST, column]))
        if slices == 1:
            for line in lines:
                whole, weight = _split(start + slope * float32(int32(line)), last)
                near = uint64(line) * down + whole * along
                total += voxels[near] + weight * (voxels[near + along] - voxels[near])
            values[column * rows : (column + 1) * rows] = total
        else:
            values[column * rows : (column + 1) * rows] = 0
            for line in lines:
                whole, weight = _split(start + slope * float32(line), last)
                near = (uint64(line) * down + whole * along) * depth
                far, scale = near + along * depth, rays[SCALE, column] + rays[GROWTH, column] * float32(line)
                for k in range(depth):
                    blend[k] = voxels[near + k] + weight * (voxels[far + k] - voxels[near + k])
                first = float32(view[SOURCE_SLICE] - view[SOURCE_ROW] * scale)
                _add_stretched(blend, first, scale, values, uint64(column * rows), rows)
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
                        whole, weight = _split(first + scale * float32(row), float32(slices - 1))
                        blend[whole] += (float32(1) - weight) * values[row]
                        blend[whole + uint32(1)] += weight * values[row]
                whole, weight = _split(rays[START, column] + rays[SLOPE, column] * float32(line), float32(side - 2))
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
    columns, weights, scales = np.empty(size, np.uint32), np.empty(size, np.float32), np.empty(size, np.float32)
    for line in range(begin, end):
        y, first = half - float32(line), uint64(((line + BORDER) * side + BORDER) * slices)
        for k in range(size):
            x = float32(int32(k)) - half
            scales[k] = one / max(one + fan * (y * cos - x * sin), float32(NEAREST))
            columns[k], weights[k] = _split(centre + scales[k] * (x * cos + y * sin), last)
        if slices == rows == 1:
            for k in range(uint64(size)):
                value = values[columns[k]] + weights[k] * (values[columns[k] + uint32(1)] - values[columns[k]])
                voxels[first + k] += value * scales[k] * scales[k] if weighted else value
        else:
            for k in range(size):
                gain, near = scales[k] * scales[k] if weighted else one, columns[k] * tall
                left, right = gain * (one - weights[k]), gain * weights[k]
                for row in range(tall):
                    blend[row] = left * values[near + row] + right * values[near + tall + row]
                top = float32(view[SOURCE_ROW] - view[SOURCE_SLICE] * scales[k])
                _add_stretched(blend, top, scales[k], voxels, first + uint64(k * slices), slices)
        if not weighted:
            for k in range(first, first + uint64(size * slices)):
                voxels[k] = min(max(voxels[k], low), high)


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
