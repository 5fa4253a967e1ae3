"""The projector pair for fans and cones on the CPU."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..runtime.threads import core_count, shares, thread_map
from . import ray_kernels
from .base import PIXELS_PER_THREAD, ArrayProjector, batch_of
from .protocol import UNBOUNDED
from .rays import BORDER

INNER = slice(BORDER, -BORDER)


class CpuRayProjector(ArrayProjector):
    def __call__(self, images: np.ndarray) -> np.ndarray:
        cone, batch = self.geometry.cone, batch_of(images, self.image_shape)
        sinograms = np.empty((len(batch) if cone is None else cone.rows, *self.sinogram_shape), np.float32)
        for slices, rows in self._groups(batch, sinograms):
            volume, frames = _bordered(slices), np.empty((*self.sinogram_shape, len(rows)), np.float32)

            def run(views: slice, volume: np.ndarray = volume, frames: np.ndarray = frames) -> None:
                ray_kernels.project(volume, self._table[views], frames[views])

            thread_map(run, self._parts(self.geometry.views, volume.size * self.geometry.views))
            rows[...] = np.moveaxis(frames, 2, 0)
        return sinograms if cone else sinograms.reshape(*images.shape[:-2], *self.sinogram_shape)

    def transpose(self, sinograms: np.ndarray) -> np.ndarray:
        images = np.zeros(self.geometry.volume_shape(sinograms.shape), np.float32)
        for slices, rows in self._groups(images, batch_of(sinograms, self.sinogram_shape)):
            volume = _bordered(slices)
            ray_kernels.transpose(np.ascontiguousarray(np.moveaxis(rows, 0, 2)), self._table, volume)
            _unborder(volume, slices)
        return images

    def back_project(self, sinograms: np.ndarray) -> np.ndarray:
        images, (views, width) = np.empty(self.geometry.volume_shape(sinograms.shape), np.float32), self.sinogram_shape
        side = self.geometry.size + 2 * BORDER
        for slices, rows in self._groups(images, batch_of(sinograms, self.sinogram_shape)):
            volume = np.zeros((side, side, len(slices)), np.float32)
            frames = np.zeros((views, width + 2 * BORDER, len(rows)), np.float32)
            for view in range(views):
                frames[view, INNER] = rows[:, view].T
            self._spread(partial(ray_kernels.back_project, frames, self._table), self.geometry.size, volume, views)
            _unborder(volume, slices)
        return images

    def correct(
        self,
        images: np.ndarray,
        sinograms: np.ndarray,
        order: np.ndarray,
        relaxation: float | np.ndarray = 1.0,
        lower: float = -UNBOUNDED,
        upper: float = UNBOUNDED,
    ) -> None:
        size, width = self.geometry.size, self.geometry.width
        for slices, rows in self._groups(images, sinograms):
            volume, frame = _bordered(slices), np.zeros((width + 2 * BORDER, len(rows)), np.float32)
            for index, share in zip(order.tolist(), np.full(len(order), relaxation, float).tolist(), strict=True):
                view, measured = self._table[index], np.ascontiguousarray(rows[:, index])
                self._spread(partial(ray_kernels.residuals, volume, measured, view, share), width, frame, size)
                self._spread(
                    partial(ray_kernels.add_view, frame, view, False, float(lower), float(upper)), size, volume
                )
            _unborder(volume, slices)

    def _groups(self, images: np.ndarray, sinograms: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The slices and the rows that share rays: all of a cone's, and one of each at a time in a fan."""
        images, sinograms = images.reshape(-1, *self.image_shape), sinograms.reshape(-1, *self.sinogram_shape)
        if (cone := self.geometry.cone) is None:
            return zip(images[:, None], sinograms[:, None], strict=True)
        if (len(images), len(sinograms)) != (cone.slices, cone.rows):
            raise ValueError(f"The projector expects {cone.slices} slices and {cone.rows} rows.")
        return iter([(images, sinograms)])

    def _parts(self, count: int, work: int) -> list[slice]:
        return shares(count, min(core_count(), work // PIXELS_PER_THREAD))

    def _spread(self, run: partial[None], count: int, target: np.ndarray, visits: int = 1) -> None:
        """Call ``run(begin, end, target)`` on parts of ``range(count)``; it makes so many ``visits`` to each entry."""
        if target.size * visits < 2 * PIXELS_PER_THREAD:
            run(0, count, target)
        else:
            thread_map(lambda part: run(part.start, part.stop, target), self._parts(count, target.size * visits))


def _bordered(slices: np.ndarray) -> np.ndarray:
    side = slices.shape[1] + 2 * BORDER
    volume = np.zeros((side, side, len(slices)), np.float32)
    for lines in _blocks(slices):
        volume[INNER, INNER][lines] = np.moveaxis(slices[:, lines], 0, 2)
    return volume


def _unborder(volume: np.ndarray, slices: np.ndarray) -> None:
    for lines in _blocks(slices):
        slices[:, lines] = np.moveaxis(volume[INNER, INNER][lines], 2, 0)


def _blocks(slices: np.ndarray) -> list[slice]:
    """Of lines, small enough to be transposed within the cache."""
    return shares(slices.shape[1], slices.size // 2**16)
