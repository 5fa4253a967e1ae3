"""A cone's volume, slab by slab. Its rays cross from slice to slice, so each slab is solved with its surroundings."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..model.geometry import WIDEST_SPREAD, Cone
from ..runtime.devices import gpu_memory_errors
from ..runtime.progress import Progress, Update, silent
from ..runtime.slabs import MOST_ROWS, SLAB_BYTES
from .methods.method import Method
from .signal import Signal
from .slices import Plan
from .support import edge_distances, margin_for

THICKEST = 4 * SLAB_BYTES


@dataclass(frozen=True, eq=False)
class ConeSolver:
    """method: for one row as a fan. plan: of all rows, so that slabs join without a seam."""

    method: Method
    plan: Plan
    cone: Cone

    @classmethod
    def of(cls, method: Method, cone: Cone, sample: np.ndarray, bands: np.ndarray) -> ConeSolver:
        """sample: the ``(view, column)`` row that shows most. bands: ``(band, view, column)`` of all rows."""
        if not method.takes_cones:
            raise ValueError("This method fits one slice at a time, and cannot take a cone. Use 'sart' or 'fbp'.")
        noise = Signal.of(sample, method.geometry).noise
        widest = max(margin_for(method.geometry, rows, noise) for rows in bands) if method.iterative else 0
        return cls(method, replace(Plan.of(method, sample, widest), unmeasured=()), cone)

    @property
    def spread(self) -> float:
        """The radius of what is solved for, over the source's distance."""
        geometry = self.method.geometry
        radius = max(geometry.size / 2 + self.plan.margin, edge_distances(geometry).max())
        return min(radius * geometry.fan * (1 if self.method.iterative else 2**0.5), WIDEST_SPREAD)

    def rows_for(self, slices: range) -> range:
        return self.cone.rows_through(slices, self.spread)

    @gpu_memory_errors()
    def __call__(self, stack: np.ndarray, slices: range, progress: Progress = silent) -> np.ndarray:
        """These slices, from the ``(view, row, column)`` of their `rows_for`."""
        rows, plan, size = self.rows_for(slices), self.plan, self.method.geometry.size
        solved = self.cone.slices_along(rows, self.spread) if self.method.iterative else slices
        solved = range(min(solved.start, slices.start), max(solved.stop, slices.stop))
        method, sinograms = plan.applied(self.method, stack.swapaxes(0, 1))
        method = replace(method, geometry=replace(method.geometry, cone=self.cone.between(rows, solved)))
        volume = method(sinograms, plan.signal, lambda update: progress(Update(update.stage, update.fraction)))
        inner, first = slice(plan.margin, plan.margin + size), slices.start - solved.start
        return plan.sign * volume[first : first + len(slices), inner, inner]

    def lazily(self, stack: Any) -> Any:
        """The whole volume as a dask array."""
        import dask.array

        count, size = self.cone.slices, self.method.geometry.size
        # Where the surroundings are most of the work, thicker slabs share them.
        overlap = max(len(self.rows_for(range(end, end + 1))) for end in (0, count - 1))
        step, slabs = int(np.clip(THICKEST // (4 * size**2), 1, max(MOST_ROWS, 2 * overlap))), []
        for slices in (range(first, min(first + step, count)) for first in range(0, count, step)):
            rows, meta = self.rows_for(slices), np.empty((0, 0, 0), np.float32)
            block = stack[:, rows.start : rows.stop].rechunk(-1)
            slabs.append(block.map_blocks(self, slices, chunks=(len(slices), size, size), meta=meta))
        return dask.array.concatenate(slabs)
