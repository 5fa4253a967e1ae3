"""A stack on its way through the steps of preparation, in memory or on disk alike."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ..measures.statistics import some_views
from ..runtime.slabs import SLAB_BYTES, rows_per_slab

SAMPLE_VIEWS = (24, 128)  # at least and at most
SAMPLE_PIXELS = 2**25

Index = np.ndarray | slice


class Step(Protocol):
    """Something that is done to a stack. ``str`` of it is the note that says so."""

    def __call__(self, block: np.ndarray, views: Index, rows: slice) -> np.ndarray:
        """``block`` holds these views and rows of the stack, and is left as it is."""


class Stack:
    """``(view, row, column)`` float32, with the steps so far.

    ``sample`` is all rows of the ``sampled`` views. Decisions rest on it, so that no row is overlooked, and a stack
    gets the same steps on disk as in memory.
    """

    def __init__(self, data: Any) -> None:
        self.lazy = not isinstance(data, np.ndarray)
        self.steps: list[Step] = []
        self.history: list[object] = []
        count = int(np.clip(SAMPLE_PIXELS // (data.shape[1] * data.shape[2]), *SAMPLE_VIEWS))
        self.sampled = some_views(np.arange(len(data)), count)
        with np.errstate(over="ignore"):
            if self.lazy:
                self._data = data.rechunk((-1, rows_per_slab(data.shape), -1)).astype(np.float32)
                self.sample = np.asarray(data[self.sampled], np.float32)
            else:
                self._data = np.ascontiguousarray(data, np.float32)
                self._borrowed = np.may_share_memory(self._data, data)
                self.sample = self._data[self.sampled]

    @property
    def seen(self) -> np.ndarray:
        """All that can be looked at without reading the stack."""
        return self.sample if self.lazy else self._data

    def apply(self, step: Step, noted: bool = True) -> None:
        """A step that is not ``noted`` has found nothing to do in `seen`, but may yet in the rest."""
        if noted:
            self.history.append(step)
            self._update(step)
        if self.lazy:
            self.steps.append(step)

    def _update(self, step: Step) -> None:
        if self.lazy:
            self.sample = step(self.sample, self.sampled, slice(None))
            return
        if self._data.nbytes <= SLAB_BYTES:
            self._data = step(self._data, slice(None), slice(None))
        else:  # a step's temporary arrays are several times its block
            result, count = np.empty_like(self._data) if self._borrowed else self._data, rows_per_slab(self._data.shape)
            for rows in (slice(first, first + count) for first in range(0, result.shape[1], count)):
                result[:, rows] = step(self._data[:, rows], slice(None), rows)
            self._data, self._borrowed = result, False
        self.sample = self._data[self.sampled]

    def rows(self, rows: slice) -> np.ndarray:
        """All views of some rows."""
        return _through(self.steps, np.asarray(self._data[:, rows]), rows)

    def result(self) -> Any:
        return self._data.map_blocks(_on_slab, steps=tuple(self.steps), meta=self._data) if self.lazy else self._data


def _through(steps: Sequence[Step], block: np.ndarray, rows: slice) -> np.ndarray:
    for step in steps:
        block = step(block, slice(None), rows)
    return block


def _on_slab(block: np.ndarray, steps: Sequence[Step], block_info: Any = None) -> np.ndarray:
    return _through(steps, block, slice(*block_info[0]["array-location"][1]))
