"""What can be a scan at all, judged from shape and type alone, before any data is read."""

import math
from typing import Any

import numpy as np

MOST_VIEWS = 10**7
LONGEST_SIDE = 2**17
MOST_BYTES = 2**44
MOST_BYTES_IN_MEMORY = 2**34
FEWEST_COLUMNS = 8


def check_header(shape: tuple[int, ...], dtype: Any, in_memory: bool = False) -> None:
    """``in_memory``: the data cannot be read in parts."""
    if np.dtype(dtype).kind not in "biuf":
        raise ValueError(f"The data must hold real numbers, not values of type {np.dtype(dtype)}.")
    if len(shape) not in (2, 3):
        raise ValueError(
            f"The data has {len(shape)} dimensions, shape {shape}; "
            "a sinogram has 2 (view, column) and a stack 3 (view, row, column)."
        )
    if 0 in shape:
        raise ValueError(f"The data is empty: its shape is {shape}.")
    most = MOST_BYTES_IN_MEMORY if in_memory or len(shape) == 2 else MOST_BYTES
    if max(shape) > MOST_VIEWS or sorted(shape)[-2] > LONGEST_SIDE or 4 * math.prod(shape) > most:
        raise ValueError(
            f"The data's shape {shape} is too large: the limits are {MOST_VIEWS:,} views, "
            f"{LONGEST_SIDE:,} rows or columns, and {most / 2**30:,.0f} GiB for this kind of input."
        )
