"""A set of projections and what is known about them."""

from dataclasses import dataclass, replace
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

    def of_views(self, views: np.ndarray) -> "Scan":
        """Some of the views, in the order given."""
        angles, fit = None if self.angles is None else self.angles[views], self.fit and self.fit.of_views(views)
        return replace(self, projections=self.projections[views], angles=angles, fit=fit)

    def turned(self, degrees: float = 0.0, mirror: bool = False) -> "Scan":
        """The scan with the angles of its object mirrored top to bottom (if asked), then turned anticlockwise."""
        if self.fit is not None:
            fit = self.fit.turned(degrees, mirror)
            return replace(self, angles=fit.angles, fit=fit)
        return (
            self if self.angles is None else replace(self, angles=(-self.angles if mirror else self.angles) + degrees)
        )
