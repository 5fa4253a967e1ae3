"""How a scan was taken: a beam, an axis, and the object's pose in each view."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .circle import HALF_TURN, Gaps


@dataclass(frozen=True)
class ParallelBeam:
    """Column ``s`` from the axis sees the line ``s = x cos θ + y sin θ``."""

    @property
    def period(self) -> float:
        """The turn, in degrees, after which the beam meets the same lines again."""
        return HALF_TURN


Beam = ParallelBeam
PARALLEL = ParallelBeam()


@dataclass(frozen=True, eq=False)
class Poses:
    """``(view,)`` each. angles: degrees. shifts: how many columns the object has moved across the detector."""

    angles: np.ndarray
    shifts: np.ndarray

    @classmethod
    def steady(cls, angles: np.ndarray) -> "Poses":
        return cls(np.asarray(angles, float), np.zeros(len(angles)))

    def of_views(self, views: np.ndarray | slice) -> "Poses":
        return Poses(self.angles[views], self.shifts[views])


@dataclass(frozen=True, eq=False)
class Geometry:
    """A ``size × size`` image in these poses, seen by ``width`` columns with the axis on column ``centre``."""

    poses: Poses
    size: int
    width: int
    centre: float
    beam: Beam = PARALLEL

    @classmethod
    def steady(cls, angles: np.ndarray, size: int, width: int, centre: float | None = None) -> "Geometry":
        """Parallel views without shifts; by default the axis is at the detector's middle."""
        return cls(Poses.steady(angles), size, width, (width - 1) / 2 if centre is None else centre)

    @property
    def angles(self) -> np.ndarray:
        return self.poses.angles

    @property
    def views(self) -> int:
        return len(self.angles)

    @cached_property
    def centres(self) -> np.ndarray:
        """``(view,)`` the column of the image's middle in each view."""
        return self.centre + self.poses.shifts

    @cached_property
    def gaps(self) -> Gaps:
        """Between the views, over one period of the beam."""
        return Gaps.of(self.angles, self.beam.period)

    def of_views(self, views: np.ndarray | slice) -> "Geometry":
        return replace(self, poses=self.poses.of_views(views))

    def padded(self, before: int, after: int) -> "Geometry":
        """With columns added to both ends of the detector."""
        return replace(self, width=self.width + before + after, centre=self.centre + before)


def diagonal(*sides: int) -> int:
    """The detector width that holds an image with these two sides at every angle."""
    return math.ceil(math.hypot(*sides))


def is_horizontal(tilt: float) -> bool:
    """Whether an axis that leans by so many degrees is nearer to the detector's rows than to its columns."""
    return abs(tilt) > HALF_TURN / 4
