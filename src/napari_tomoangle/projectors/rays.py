"""Where the rays from a point source run. The projector is Joseph's, ray by ray.

A ray walks the image line by line: rows if it is nearer to vertical, else columns. Images get a border of zeros,
`BORDER` wide, so that no kernel needs a branch. Above and below a volume, and a detector, their edge goes on.
"""

import numpy as np

from ..model.geometry import WIDEST_SPREAD, Geometry
from ..runtime.compiling import kernel

BORDER = 2
COS, SIN, CENTRE, FAN, SOURCE_ROW, SOURCE_SLICE, HEIGHT = range(7)  # columns of `ray_table`
# Rows of `rays_of`. A ray meets lines FIRST to LAST, line n at place START + SLOPE * n of the bordered image, where
# its height over the source is SCALE + GROWTH * n times that on the detector. It runs LENGTH from line to line.
STEEP, FIRST, LAST, START, SLOPE, SCALE, GROWTH, LENGTH, RISE = range(9)
NEAREST = 1 - WIDEST_SPREAD


def ray_table(geometry: Geometry) -> np.ndarray:
    """``(view, 7)`` the constants that the kernels read."""
    radians, cone = np.deg2rad(geometry.angles), geometry.cone
    heights = (0, 0, 0) if cone is None else (cone.source_row, cone.source_slice, cone.height)
    return np.column_stack(
        np.broadcast_arrays(np.cos(radians), np.sin(radians), geometry.centres, geometry.fan, *heights)
    )


@kernel
def rays_of(view: np.ndarray, size: int, width: int) -> np.ndarray:
    """``(9, column)``. RISE is the squared slope, along the axis, of the ray one row above the source's."""
    rays, half, cos, sin, fan = np.empty((9, width), np.float32), (size - 1) / 2, view[COS], view[SIN], view[FAN]
    for column in range(width):
        offset = column - view[CENTRE]
        # In the image's columns and rows: where the ray passes the axis, and its direction per unit of depth.
        place, line = half + offset * cos, half - offset * sin
        across, along = offset * fan * cos - sin, -offset * fan * sin - cos
        steep = abs(across) > abs(along)
        if steep:
            place, line, across, along = line, place, along, across
        slope = across / along
        start, divisor = place - slope * line, slope if abs(slope) > 1e-9 else 1e-9
        enters, leaves = (-1 - start) / divisor, (size - start) / divisor
        rays[STEEP, column], rays[SLOPE, column] = steep, slope
        rays[FIRST, column] = min(max(np.ceil(min(enters, leaves)), 0), size) + BORDER
        rays[LAST, column] = min(max(np.ceil(max(enters, leaves)), 0), size) + BORDER
        rays[START, column] = start + BORDER * (1 - slope)
        rays[SCALE, column], rays[GROWTH, column] = 1 - fan * (line + BORDER) / along, fan / along
        rays[LENGTH, column] = np.sqrt(1 + slope * slope)
        rays[RISE, column] = (view[HEIGHT] * fan) ** 2 / (1 + (offset * fan) ** 2)
    return rays
