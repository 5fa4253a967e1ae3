"""Undo a stack's lifts and lean, after which each of its rows is the sinogram of one slice."""

import math
from typing import Any

import numpy as np
from numpy import float32, uint64

from ..model.geometry import is_horizontal
from ..runtime.compiling import kernel
from ..runtime.slabs import rows_per_slab
from ..runtime.threads import core_count, shares, thread_map

REACH, PHASES = 3, 256  # pixels that the interpolation reads on each side of a place; and its steps within one


def _weights() -> np.ndarray:
    """``(phase, pixel)`` Lanczos's, since a cubic's blur adds a tenth to a volume's error; but exact for parabolas.

    As they are, they misplace a smooth edge by up to 0.02 pixels, which outweighs a round object's lean.
    """
    distances = np.arange(1 - REACH, REACH + 1) - np.linspace(0, 1, PHASES + 1)[:, None]
    window, powers = np.sinc(distances / REACH), distances[:, None] ** np.arange(3)[:, None]
    lanczos, mends = (np.sinc(distances) * window)[..., None], (powers * window[:, None]).swapaxes(1, 2)
    return (lanczos + mends @ np.linalg.solve(powers @ mends, np.eye(3, 1) - powers @ lanczos))[..., 0]


WEIGHTS = _weights().astype(np.float32)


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
        math.ceil(np.abs(lifts).max() + abs(math.sin(radians)) * width / 2 + (1 - math.cos(radians)) * rows / 2)
        + REACH
        + 1
    )
    step, slabs = rows_per_slab(projections.shape), []
    for wanted in (range(first, min(first + step, rows)) for first in range(0, rows, step)):
        start = max(0, wanted.start - halo)
        block = projections[:, start : wanted.stop + halo].rechunk(-1)
        meta = np.empty((0, 0, 0), np.float32)
        slabs.append(block.map_blocks(slab, start, wanted, chunks=(views, len(wanted), width), meta=meta))
    return dask.array.concatenate(slabs, 1)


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
                down, across, total = int((y - top) * PHASES + 0.5), int((x - left) * PHASES + 0.5), float32(0)
                for k in range(2 * REACH):
                    place, along_column = uint64(min(max(int(left) + k + 1 - REACH, 0), width - 1)), float32(0)
                    for step in range(2 * REACH):
                        line = uint64(min(max(int(top) + step + 1 - REACH, 0), rows - 1))
                        along_column += WEIGHTS[uint64(down), step] * frames[view, line, place]
                    total += WEIGHTS[uint64(across), k] * along_column
                result[view, row, column] = total
