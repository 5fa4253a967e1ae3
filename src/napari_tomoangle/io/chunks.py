"""Chunks that an HDF5 or Zarr array lacks. Both formats read them as a fill value, and say nothing."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

MOST_CHECKED = 64
MEASURED = 0.99  # the share of values unlike the fill, from which no air of exactly that value is about


def check_chunks(array: Any, chunk: tuple[int, ...], is_stored: Callable[[tuple[int, ...]], bool], fill: Any) -> None:
    """A writer may leave out chunks of nothing but air. One that is whole views, or cuts into the data, was lost."""
    grid = [-(-length // side) for length, side in zip(array.shape, chunk, strict=True)]
    missing = [place for place in np.ndindex(*grid) if not is_stored(place)]
    per_layer = Counter(place[0] for place in missing)
    for place in missing[:: 1 + len(missing) // MOST_CHECKED]:
        box = [slice(index * side, (index + 1) * side) for index, side in zip(place, chunk, strict=True)]
        lost = per_layer[place[0]] == math.prod(grid[1:])
        for axis, part in enumerate(box):
            beside = [index for index in (part.start - 1, part.stop) if 0 <= index < array.shape[axis]]
            faces = [np.asarray(array[(*box[:axis], index, *box[axis + 1 :])]) for index in beside]
            shares = [np.mean((face != fill) & (face == face)) for face in faces]
            lost |= max(shares, default=0) > MEASURED or (len(shares) == 2 and min(shares) > 0)
        if lost:
            raise ValueError(
                f"{len(missing)} of its {math.prod(grid)} chunks are missing where there should be data, as at "
                f"index {tuple(part.start for part in box)}: it was cut short or copied in part. If they really hold "
                f"nothing but {fill}, open the array yourself and give it to prepare_scan."
            )
