"""Where each pixel falls on the detector.

The projector is Joseph's (IEEE Trans. Med. Imaging 1, 192, 1982), factored for speed. A view walks the image
line by line: rows if its rays are nearer to vertical, else columns. All pixels of a line share one shift, so
the lines are first summed onto a *comb* with `PHASES` teeth per pixel, which is contiguous arithmetic, and only
the comb is interpolated onto the detector.
"""

import numpy as np

from ..model.geometry import Geometry

PHASES = 4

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
