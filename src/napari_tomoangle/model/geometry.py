"""How a scan was taken: a beam, an axis, and the object's pose in each view."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .circle import HALF_TURN, Gaps

WIDEST_SPREAD = 0.75  # of the source's distance: nothing that turns comes nearer to it


@dataclass(frozen=True)
class Cone:
    """How the ``slices`` of a volume lie before the ``rows`` of a detector. Both are ``height`` columns thick.

    source_row, source_slice: those level with the source.
    """

    rows: int
    slices: int
    source_row: float
    source_slice: float
    height: float = 1.0

    @classmethod
    def level(cls, rows: int, source_row: float, height: float = 1.0) -> Cone:
        """With a slice for each row."""
        return cls(rows, rows, source_row, source_row, height)

    @property
    def level_row(self) -> int:
        """The row that is most nearly a fan."""
        return round(min(max(self.source_row, 0), self.rows - 1))

    def binned(self, count: int) -> Cone:
        """For so many even bands of the rows."""
        factor = self.rows / count
        return Cone.level(count, (self.source_row + 0.5) / factor - 0.5, self.height * factor)

    def between(self, rows: range, slices: range) -> Cone:
        """Only these. The slices may lie beyond the volume."""
        return Cone(len(rows), len(slices), self.source_row - rows.start, self.source_slice - slices.start, self.height)

    def rows_through(self, slices: range, spread: float) -> range:
        """Those that see these slices of an object whose radius is ``spread`` of the source's distance."""
        ends = np.outer(np.array([slices[0], slices[-1]]) - self.source_slice, [1 / (1 + spread), 1 / (1 - spread)])
        first, last = np.clip(self.source_row + np.array([ends.min() - 1, ends.max() + 1]), 0, self.rows - 1)
        return range(math.floor(first), math.ceil(last) + 1)

    def slices_along(self, rows: range, spread: float) -> range:
        """Those that the rays of these rows cross."""
        ends = self.source_slice + np.outer(np.array([rows[0], rows[-1]]) - self.source_row, [1 - spread, 1 + spread])
        return range(math.floor(ends.min()), math.ceil(ends.max()) + 1)


@dataclass(frozen=True, eq=False)
class Poses:
    """``(view,)`` each. angles: degrees. shifts: how many columns the object has moved across the detector."""

    angles: np.ndarray
    shifts: np.ndarray

    @classmethod
    def steady(cls, angles: np.ndarray) -> Poses:
        return cls(np.asarray(angles, float), np.zeros(len(angles)))

    def of_views(self, views: np.ndarray | slice) -> Poses:
        return Poses(self.angles[views], self.shifts[views])


@dataclass(frozen=True, eq=False)
class Geometry:
    """A ``size × size`` image in these poses, seen by ``width`` columns with the axis on column ``centre``.

    Without a fan, column ``s`` from the axis sees the line ``s = x cos θ + y sin θ``.
    fan: one over the source's distance in pixels; negative for the other sense of turning.
    cone: couples the images of a batch as the slices of a volume.
    """

    poses: Poses
    size: int
    width: int
    centre: float
    fan: float = 0.0
    cone: Cone | None = None

    @classmethod
    def steady(cls, angles: np.ndarray, size: int, width: int, centre: float | None = None) -> Geometry:
        """Parallel views without shifts; by default the axis is at the detector's middle."""
        return cls(Poses.steady(angles), size, width, (width - 1) / 2 if centre is None else centre)

    @classmethod
    def around(cls, angles: np.ndarray, size: int, fan: float = 0.0) -> Geometry:
        """Steady, with a detector that holds the image's corners."""
        width = math.ceil(2 * shadow(math.hypot(size, size) / 2, fan))
        return replace(cls.steady(angles, size, width), fan=fan)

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
        """Between the views' directions."""
        return Gaps.of(self.angles)

    def volume_shape(self, sinograms: tuple[int, ...]) -> tuple[int, ...]:
        """Of the images that go with sinograms of this shape."""
        return (*(sinograms[:-2] if self.cone is None else [self.cone.slices]), self.size, self.size)

    def of_views(self, views: np.ndarray | slice) -> Geometry:
        return replace(self, poses=self.poses.of_views(views))

    def padded(self, before: int, after: int) -> Geometry:
        """With columns added to both ends of the detector."""
        return replace(self, width=self.width + before + after, centre=self.centre + before)


def diagonal(*sides: int) -> int:
    """The detector width that holds an image with these two sides at every angle."""
    return math.ceil(math.hypot(*sides))


def shadow(radius: float, fan: float) -> float:
    """How far from the axis a disc of this radius reaches on the detector."""
    return radius / math.sqrt(1 - min(abs(fan) * radius, WIDEST_SPREAD) ** 2)


def is_horizontal(tilt: float) -> bool:
    """Whether an axis that leans by so many degrees is nearer to the detector's rows than to its columns."""
    return abs(tilt) > HALF_TURN / 4
