"""A set of projections and what is known about them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .beam import ConeBeam, check_mirror, fan_of
from .fit import AngleFit
from .geometry import Cone, Geometry, Poses


@dataclass(frozen=True)
class Transposition:
    """The step that swaps the first two axes of data with so many ``dimensions``."""

    dimensions: int

    def __str__(self) -> str:
        order = "(column, view)" if self.dimensions == 2 else "(row, view, column)"
        return f"The data is in {order} order, and was transposed."


@dataclass(frozen=True, eq=False)
class Scan:
    """Projections as line integrals in pixel units.

    projections: ``(view, column)`` or ``(view, row, column)``, float32. A dask array for a lazy stack.
    angles: ``(view,)`` in degrees, or None when they are unknown.
    history: what was done to the data: steps of preparation, and plain remarks. `notes` puts it in words.
    fit: the inference that the angles came from, if they did; it brings the axis, shifts and inliers.
    prepared: whether the projections are ready as they stand. If not, they are prepared like a bare array.
    beam: None for parallel beams.
    """

    projections: Any
    angles: np.ndarray | None = None
    history: tuple[object, ...] = ()
    fit: AngleFit | None = None
    prepared: bool = False
    beam: ConeBeam | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.history))

    @property
    def transposed(self) -> bool:
        """Whether preparation swapped the first two axes of the data as it was given."""
        return sum(isinstance(step, Transposition) for step in self.history) % 2 == 1

    @property
    def views(self) -> int:
        return int(self.projections.shape[0])

    @property
    def width(self) -> int:
        return int(self.projections.shape[-1])

    @property
    def usable(self) -> np.ndarray:
        """The indices of the views that its fit has not marked as outliers."""
        return np.arange(self.views) if self.fit is None else np.flatnonzero(self.fit.inliers)

    def geometry(self, centre: float, size: int) -> Geometry:
        """For a ``size²`` slice about column ``centre``. The angles must be known."""
        assert self.angles is not None
        poses = Poses.steady(self.angles) if self.fit is None else self.fit.poses
        return Geometry(poses, size, self.width, centre, fan_of(self.beam))

    @property
    def cone(self) -> Cone | None:
        """None unless rays cross from one slice into another."""
        if self.beam is None or self.projections.ndim == 2:
            return None
        return Cone.level(self.projections.shape[1], self.beam.level(self.projections.shape[1]))

    def noting(self, *entries: object) -> Scan:
        return replace(self, history=(*self.history, *entries))

    def with_fit(self, fit: AngleFit) -> Scan:
        return replace(self, angles=fit.angles, fit=fit)

    def of_views(self, views: np.ndarray) -> Scan:
        """Some of the views, in the order given."""
        angles, fit = None if self.angles is None else self.angles[views], self.fit and self.fit.of_views(views)
        # Steps that speak of single views would no longer hold, so only their words stay.
        history = tuple(step if isinstance(step, Transposition) else str(step) for step in self.history)
        return replace(self, projections=self.projections[views], angles=angles, history=history, fit=fit)

    def turned(self, degrees: float = 0.0, mirror: bool = False) -> Scan:
        """The scan with the angles of its object mirrored top to bottom (if asked), then turned anticlockwise."""
        check_mirror(mirror, self.beam)
        if self.fit is not None:
            return self.with_fit(self.fit.turned(degrees, mirror))
        return (
            self if self.angles is None else replace(self, angles=(-self.angles if mirror else self.angles) + degrees)
        )
