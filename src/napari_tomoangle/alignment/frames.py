"""A scan small enough to keep in memory, and the bands of rows that matching works on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..measures.noise import quiet_noise
from ..measures.rows import LIVELY, MOST_BANDS, liveliness, thinned
from ..measures.statistics import some_views
from ..measures.support import TRUNCATED, blank_views, dips_below_zero, truncation
from ..model.beam import ConeBeam
from ..model.geometry import Cone, Geometry, Poses
from ..model.resampling import resample, to_width
from ..reconstruction.support import edge_distances, outer_radius
from .motion import Motion
from .rebinning import Rough
from .straightening import straightened

MOST_ROWS, MOST_COLUMNS, MOST_PIXELS = 128, 1024, 2**26
FEWEST_ROWS = 8  # to see lifts and a lean in
NEARLY_WHOLE = 0.3  # the `truncation` up to which centroids and sums are worth a try
ROOM = 2.0  # times the field: as much of a slab as a view at 60° crosses
MORE_LEAN = 2  # degrees
MARGIN = 1.08  # object radii
OVERLAP = 2.5  # the bands' spacing, in standard deviations of their windows
THINNEST = 0.6  # rows; the least of those deviations


@dataclass(frozen=True, eq=False)
class Frames:
    """pixels: ``(view, row, column)``, each the mean of ``height`` rows and ``pitch`` columns of the detector.

    width: the detector's. Their sum is positive, and they are at most 1.
    margins: the detector's rows, and its columns, that some views lose at each edge.
    cone: of these rows. flattening: what makes each of a cone's `straight` rows a fan.
    """

    pixels: np.ndarray
    height: float
    pitch: float
    width: int
    margins: tuple[float, float] = (0.0, 0.0)
    cone: Cone | None = None
    flattening: np.ndarray | None = None

    @classmethod
    def of(cls, projections: Any, beam: ConeBeam | None = None) -> Frames:
        """From a sinogram or a stack, which is read once."""
        stack = projections if projections.ndim == 3 else projections[:, None]
        views, count, width = stack.shape
        pitch = math.ceil(width / MOST_COLUMNS)
        height = math.ceil(count / np.clip(MOST_PIXELS * pitch // (views * width), 2 * FEWEST_ROWS, MOST_ROWS))
        for axis, factor in ((1, height), (2, pitch)):
            whole, spare = divmod(stack.shape[axis], factor)
            cuts = [
                slice(first, first + factor * (whole - 1) + 1, factor)
                for first in range(spare // 2, spare // 2 + factor)
            ]
            stack = sum(stack[(slice(None),) * axis + (cut,)] for cut in cuts)
        pixels = np.asarray(stack, np.float32)
        sample = some_views(pixels, 32)
        pixels *= np.copysign(1 / (np.abs(sample).max() or 1), sample.sum())
        cone = None
        if beam is not None and projections.ndim == 3:
            level = (beam.level(count) - count % height // 2 - (height - 1) / 2) / height
            cone = Cone.level(pixels.shape[1], level, height / pitch)
        return cls(pixels, height, pitch, width, cone=cone)

    @property
    def is_stack(self) -> bool:
        return self.pixels.shape[1] >= FEWEST_ROWS

    @property
    def tall(self) -> float:
        """The detector's rows."""
        return self.pixels.shape[1] * self.height

    @cached_property
    def sinogram(self) -> np.ndarray:
        """The mean row."""
        return self.pixels.mean(1)

    @cached_property
    def shown(self) -> np.ndarray:
        """The views that are neither blank nor saturated."""
        return np.flatnonzero(~blank_views(self.sinogram[None]))

    @cached_property
    def noise(self) -> float:
        """Of the `sinogram`."""
        return quiet_noise(self.sinogram)

    @cached_property
    def truncation(self) -> float:
        return truncation(self.sinogram, self.noise)

    @property
    def whole(self) -> bool:
        """Whether the object stays within the detector's columns."""
        return self.truncation <= TRUNCATED

    @cached_property
    def positive(self) -> bool:
        """Whether the image can be taken for non-negative."""
        return self.whole and not dips_below_zero(some_views(self.sinogram, 64), self.noise)

    def of_views(self, views: np.ndarray) -> Frames:
        flattening = None if self.flattening is None else self.flattening[views]
        return replace(self, pixels=self.pixels[views], flattening=flattening)

    def within(self, motion: Motion) -> Frames:
        """Without what this motion, or a little more lean, takes off the frame."""
        slope = np.deg2rad(abs(motion.tilt) + MORE_LEAN) * self.is_stack
        return replace(self, margins=(np.abs(motion.lifts).max() + slope * self.width / 2, slope * self.tall / 2))

    @property
    def columns(self) -> tuple[float, float]:
        """The detector's edges, within the margin unless there is only air beyond it."""
        margin = 0 if self.whole else min(self.margins[1], self.width / 8)
        return margin - 0.5, self.width - 0.5 - margin

    @cached_property
    def rows(self) -> np.ndarray:
        """From the first row that changes as the object turns to the last, within the margin."""
        rows = np.arange(self.pixels.shape[1])
        kept = rows[np.minimum(rows, rows[::-1]) >= min(self.margins[0] / self.height, len(rows) // 4)]
        change = liveliness(thinned(self.pixels.swapaxes(0, 1))[kept])
        first, last = kept[change >= LIVELY**2 * change.max()][[0, -1]]
        return np.arange(first, last + 1)

    def column(self, detector: Any) -> Any:
        """The place among these columns of one of the detector's."""
        return (detector - self.width % self.pitch // 2 - (self.pitch - 1) / 2) / self.pitch

    def detector(self, column: Any) -> Any:
        """The way back from `column`."""
        return (column - self.column(0)) * self.pitch

    def radius(self, motion: Motion) -> float:
        """How far from the axis the image must reach, in the detector's pixels."""
        views, width = some_views(np.arange(len(self.pixels)), 96), self.pixels.shape[2]
        steadied = resample(
            self.sinogram[views], width, (width - 1) / 2 + self.whole * motion.shifts[views] / self.pitch, width
        )
        geometry = Geometry.steady(motion.angles[views], width, width, self.column(motion.centre))
        field = edge_distances(geometry).max()
        return self.pitch * (MARGIN * min(outer_radius(geometry, steadied, self.noise), ROOM * field) + 2)

    def straight(self, motion: Motion) -> np.ndarray:
        pixels = straightened(self.pixels, motion.lifts / self.height, motion.tilt, self.height / self.pitch)
        return pixels if self.flattening is None else pixels + self.flattening

    def geometry(self, motion: Motion) -> Geometry:
        """Of one `straight` row."""
        poses, width = Poses(motion.angles, motion.shifts / self.pitch), self.pixels.shape[2]
        return Geometry(poses, width, width, self.column(motion.centre), motion.fan * self.pitch)

    def rough(self, motion: Motion, size: int) -> Rough:
        """Of bands of the `straight` views as they were measured."""
        pixels = replace(self, flattening=None).straight(motion)
        bands = np.moveaxis(to_width(pixels.swapaxes(1, 2), min(pixels.shape[1], MOST_BANDS)), 2, 0)
        cone = self.cone.binned(len(bands)) if self.cone and motion.fan else None
        return Rough.of(bands, replace(self.geometry(motion), cone=cone), size)

    def change(self, motion: Motion, fan: float, size: int) -> np.ndarray:
        """``(view, row, column)`` to add to the `straight` views for each row to be a slice's view in this fan."""
        bands = self.rough(motion, size).change(fan * self.pitch)
        return to_width(np.moveaxis(bands, 0, 2), self.pixels.shape[1]).swapaxes(1, 2)

    def bands(self, motion: Motion, count: int) -> tuple[np.ndarray, np.ndarray]:
        """``(band, view, column)`` soft means across the `rows`, and their slopes per row of the detector."""
        rows, count = self.rows, min(count, len(self.rows))
        spacing = len(rows) / count
        places, spread = rows[0] - 0.5 + spacing * (np.arange(count) + 0.5), max(spacing / OVERLAP, THINNEST)
        distances = (np.arange(self.pixels.shape[1]) - places[:, None]) / spread
        windows = np.exp(-0.5 * np.minimum(distances**2, 50))
        windows /= windows.sum(1, keepdims=True)
        slopes = windows * (distances - (windows * distances).sum(1, keepdims=True)) / (spread * self.height)
        both = (np.vstack([windows, slopes]).astype(np.float32) @ self.straight(motion)).swapaxes(0, 1)
        return both[:count], both[count:]
