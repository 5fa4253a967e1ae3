"""What a file holds, before it is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.beam import ConeBeam
from ..model.fit import AngleFit


@dataclass(frozen=True, eq=False)
class Raw:
    """data, flats, darks: anything with a shape and a type that slices into arrays while its file is open.

    unit: of ``angles``, if the file names one. rows_first: the file says that its order is (row, view, column).
    verify: raises if parts are missing; too slow to do each time that a slab is read.
    """

    data: Any
    angles: np.ndarray | AngleFit | None = None
    unit: str | None = None
    flats: Any = None
    darks: Any = None
    rows_first: bool = False
    prepared: bool = False
    notes: tuple[object, ...] = ()
    verify: Callable[[], None] = lambda: None
    beam: ConeBeam | None = None


@dataclass(frozen=True, eq=False)
class Frames:
    """A stack whose frames are read one by one: ``read(key, slices)`` gives a part of the frame under ``key``.

    whole: any part of a frame costs as much as all of it.
    """

    keys: Sequence[Any]
    read: Callable[[Any, tuple[Any, ...]], np.ndarray]
    frame_shape: tuple[int, ...]
    dtype: np.dtype
    whole: bool = True

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.keys), *self.frame_shape)

    def __getitem__(self, index: Any) -> np.ndarray:
        first, *rest = index if isinstance(index, tuple) else (index,)
        if not isinstance(first, slice):
            return self.read(self.keys[first], tuple(rest))
        return np.stack([self.read(key, tuple(rest)) for key in self.keys[first]])
