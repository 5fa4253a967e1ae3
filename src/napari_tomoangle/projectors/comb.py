"""Where each pixel falls on the detector.

The projector is Joseph's (IEEE Trans. Med. Imaging 1, 192, 1982), factored for speed. A view walks the image
line by line: rows if its rays are nearer to vertical, else columns. All pixels of a line share one shift, so
the lines are first summed onto a *comb* with `PHASES` teeth per pixel, which is contiguous arithmetic, and only
the comb is interpolated onto the detector.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..model.circle import Gaps
from ..model.geometry import Geometry

PHASES = 4
GOLDEN = (math.sqrt(5) - 1) / 2
RUN = 8  # views in a row that share an orientation, and so spare the kernels a transpose

# Columns of `comb_table`. Pixel k of line n lies at comb position k + START + SLOPE * n,
# and comb position t at detector column ORIGIN + STEP * t.
STEEP, START, SLOPE, ORIGIN, STEP = range(5)


def comb_table(geometry: Geometry) -> np.ndarray:
    """``(view, 5)`` the constants that the kernels read."""
    radians = np.deg2rad(geometry.angles)
    per_column, per_row = np.cos(radians), -np.sin(radians)
    steep = np.abs(per_row) > np.abs(per_column)
    step, across = np.where(steep, per_row, per_column), np.where(steep, per_column, per_row)
    slope = across / step
    start = np.ceil(np.maximum(0, -slope * (geometry.size - 1))) + 2  # the comb begins with empty teeth
    origin = geometry.centres - (geometry.size - 1) / 2 * (step + across) - step * start
    return np.stack([steep, start, slope, origin, step], axis=1)


class CombProjector:
    """What the two implementations share."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.image_shape = (geometry.size, geometry.size)
        self.sinogram_shape = (geometry.views, geometry.width)
        self._table = comb_table(geometry)

    @cached_property
    def scattered_order(self) -> np.ndarray:
        ascending = Gaps.of(self.geometry.angles + 45).order  # from one change of orientation
        steep = self._table[ascending, STEEP] > 0
        run = min(RUN, 1 + self.geometry.views // 32)
        order, times = [], []
        for side, group in enumerate((ascending[~steep], ascending[steep])):
            turn = np.arange(len(group))
            order.append(group[np.argsort(np.argsort(turn * GOLDEN % 1))])
            times.append((turn // run + 0.25 + 0.5 * side) * run / max(len(group), 1))
        return np.concatenate(order)[np.argsort(np.concatenate(times), kind="stable")]


def ray_gains(lengths: Any) -> Any:
    """One over each ray's length inside the image; 0 for rays that miss it."""
    return (lengths > 0) / lengths.clip(1, None)
