"""A set of projections and what is known about them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .fit import AngleFit


@dataclass(frozen=True, eq=False)
class Scan:
    """Projections as line integrals in pixel units.

    projections: ``(view, column)`` or ``(view, row, column)``, float32. A dask array for a lazy stack.
    angles: ``(view,)`` in degrees, or None when they are unknown.
    notes: what was done to the data, in plain sentences.
    fit: the inference that the angles came from, if they did; it brings the axis, shifts and inliers.
    prepared: whether the projections are ready as they stand. If not, they are prepared like a bare array.
    """

    projections: Any
    angles: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    fit: AngleFit | None = None
    prepared: bool = False

    @property
    def views(self) -> int:
        return int(self.projections.shape[0])

    @property
    def width(self) -> int:
        return int(self.projections.shape[-1])
