"""Where each pixel falls on the detector.

The projector is Joseph's (IEEE Trans. Med. Imaging 1, 192, 1982), factored for speed. A view walks the image
line by line: rows if its rays are nearer to vertical, else columns. All pixels of a line share one shift, so
the lines are first summed onto a *comb* with `PHASES` teeth per pixel, which is contiguous arithmetic, and only
the comb is interpolated onto the detector.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

PHASES = 4

# Columns of `Geometry.table`. Pixel k of line n lies at comb position k + START + SLOPE * n,
# and comb position t at detector column ORIGIN + STEP * t.
STEEP, START, SLOPE, ORIGIN, STEP = range(5)


def diagonal(*sides: int) -> int:
    """The detector width that holds an image with these two sides at every angle."""
    return math.ceil(math.hypot(*sides))


@dataclass(frozen=True, eq=False)
class Geometry:
    """A ``size × size`` image seen at ``angles`` (degrees) by a detector of ``width`` columns.

    ``centre`` is the detector column of the rotation axis: one number, one per view, or None for the middle.
    """

    angles: np.ndarray
    size: int
    width: int
    centre: float | np.ndarray | None = None

    @property
    def views(self) -> int:
        return len(self.angles)

    @cached_property
    def centres(self) -> np.ndarray:
        """``(view,)`` the axis column of each view."""
        centre = (self.width - 1) / 2 if self.centre is None else self.centre
        return np.broadcast_to(np.asarray(centre, float), (self.views,))

    @cached_property
    def table(self) -> np.ndarray:
        """``(view, 5)`` the constants that the kernels read."""
        radians = np.deg2rad(np.asarray(self.angles, float))
        per_column, per_row = np.cos(radians), -np.sin(radians)
        steep = np.abs(per_row) > np.abs(per_column)
        step, across = np.where(steep, per_row, per_column), np.where(steep, per_column, per_row)
        slope = across / step
        start = np.ceil(np.maximum(0, -slope * (self.size - 1))) + 2  # the comb begins with empty teeth
        origin = self.centres - (self.size - 1) / 2 * (step + across) - step * start
        return np.stack([steep, start, slope, origin, step], axis=1)

    def subset(self, views: np.ndarray | slice) -> "Geometry":
        """The geometry of some of the views."""
        return Geometry(np.asarray(self.angles)[views], self.size, self.width, self.centres[views])
