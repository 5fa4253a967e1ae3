"""Undo a stack's lifts and lean, after which each of its rows is the sinogram of one slice."""

import math
from typing import Any

import numpy as np
from numpy import float32

from ..model.geometry import is_horizontal
from ..runtime.compiling import kernel
from ..runtime.slabs import rows_per_slab
from ..runtime.threads import core_count, shares, thread_map

REACH = 3  # rows that the interpolation reads beyond a place


def upright(projections: Any, tilt: float) -> tuple[Any, float]:
    """The stack with its axis nearer to its columns than to its rows, and the lean that is left."""
    if not is_horizontal(tilt):
        return projections, tilt
    return projections.swapaxes(1, 2), math.copysign(90, tilt) - tilt


def straightened(projections: Any, lifts: np.ndarray, tilt: float, aspect: float = 1.0) -> Any:
    """``(view, row, column)`` turned about the frame's middle; lazy if the stack is.

    lifts: ``(view,)`` rows. tilt: degrees. aspect: a pixel's height over its width. Beyond the frame, its edge goes on.
    """
    projections, tilt = upright(projections, tilt)
    if not tilt and not lifts.any():
        return projections
    views, rows, width = projections.shape
    radians = math.radians(tilt)

    def slab(block: np.ndarray, start: int, wanted: range) -> np.ndarray:
        """``block`` holds the rows from ``start`` on."""
        block, result = np.ascontiguousarray(block, np.float32), np.empty((views, len(wanted), width), np.float32)
        middle = (rows - 1) / 2
        heights = lifts + wanted.start - middle
        thread_map(
            lambda part: _turn(block[part], heights[part], middle - start, radians, aspect, result[part]),
            shares(views, core_count()),
        )
        return result

    if isinstance(projections, np.ndarray):
        return slab(projections, 0, range(rows))
    import dask.array

    halo = (
        math.ceil(np.abs(lifts).max() + abs(math.sin(radians)) * width / 2 + (1 - math.cos(radians)) * rows / 2) + REACH
    )
    step, slabs = rows_per_slab(projections.shape), []
    for wanted in (range(first, min(first + step, rows)) for first in range(0, rows, step)):
        start = max(0, wanted.start - halo)
        block = projections[:, start : wanted.stop + halo].rechunk(-1)
        meta = np.empty((0, 0, 0), np.float32)
        slabs.append(block.map_blocks(slab, start, wanted, chunks=(views, len(wanted), width), meta=meta))
    return dask.array.concatenate(slabs, 1)


@kernel
def _cubic(after: float) -> tuple[float32, ...]:
    """Keys's weights of the four pixels around a place (IEEE Trans. ASSP 29, 1153, 1981)."""
    t, half = float32(after), float32(0.5)
    first, last = -half * t * (float32(1) - t) ** 2, -half * t * t * (float32(1) - t)
    second = float32(1) + t * t * (float32(1.5) * t - float32(2.5))
    return first, second, float32(1) - first - second - last, last


@kernel
def _turn(
    frames: np.ndarray, heights: np.ndarray, middle: float, radians: float, aspect: float, result: np.ndarray
) -> None:
    """``heights[view]`` is that of the result's first row along the axis, from row ``middle`` of the frames."""
    _, rows, width = frames.shape
    cos, sin, centre = np.cos(radians), np.sin(radians), (width - 1) / 2
    for view in range(len(frames)):
        for row in range(result.shape[1]):
            along = heights[view] + row
            for column in range(width):
                y = middle + along * cos + (column - centre) * sin / aspect
                x = centre + (column - centre) * cos - along * sin * aspect
                top, left = np.floor(y), np.floor(x)
                down, across, total = _cubic(y - top), _cubic(x - left), float32(0)
                for step in range(4):
                    line = min(max(int(top) + step - 1, 0), rows - 1)
                    for k in range(4):
                        total += down[step] * across[k] * frames[view, line, min(max(int(left) + k - 1, 0), width - 1)]
                result[view, row, column] = total
