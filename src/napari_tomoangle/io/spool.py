"""A stack that is compressed view by view is decoded once into a temporary file, since each slab needs every view."""

import math
import shutil
import tempfile
from typing import IO, Any
from weakref import finalize

import numpy as np

from ..runtime.slabs import MOST_ROWS
from .raw import Frames

ROOM = 2  # times the stack's size must be free; a scratch copy is not worth filling the disk for


def decodes_whole_views(data: Any) -> bool:
    """Whether reading a few rows of ``(view, row, column)`` costs about as much as reading them all."""
    if isinstance(data, Frames):
        return data.whole
    chunks = getattr(data, "chunks", None)
    return bool(getattr(data, "is_virtual", False) or (chunks and chunks[1] > MOST_ROWS))


class Spool:
    """The file has no name, so it goes with its process however that ends."""

    def __init__(self, data: Any) -> None:
        self._shape, self._dtype = tuple(data.shape), np.dtype(data.dtype).newbyteorder("=")
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        finalize(self, self._file.close)
        depth = (getattr(data, "chunks", None) or (1,))[0]
        for first in range(0, self._shape[0], depth):
            self._file.write(np.ascontiguousarray(data[first : first + depth], self._dtype).data)
        self._file.flush()

    @staticmethod
    def has_room_for(data: Any) -> bool:
        size = math.prod(data.shape) * np.dtype(data.dtype).itemsize
        return shutil.disk_usage(tempfile.gettempdir()).free > ROOM * size

    def __getitem__(self, index: Any) -> np.ndarray:
        # Mapped anew each time, so that what has been read does not stay in this process's memory.
        return np.array(np.memmap(self._file, self._dtype, "r", shape=self._shape)[index])
