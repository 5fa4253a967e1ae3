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
THREADED = 2 * PIXELS_PER_THREAD


class CpuRayProjector(ArrayProjector):
    def __call__(self, images: np.ndarray) -> np.ndarray:
        cone, batch = self.geometry.cone, batch_of(images, self.image_shape)
        sinograms = np.empty((len(batch) if cone is None else cone.rows, *self.sinogram_shape), np.float32)
        for slices, rows in self._groups(batch, sinograms):
            volume, frames = self._bordered(slices), np.empty((*self.sinogram_shape, len(rows)), np.float32)

            def run(views: slice, volume: np.ndarray = volume, frames: np.ndarray = frames) -> None:
                ray_kernels.project(volume, self._table[views], frames[views])

            thread_map(run, self._parts(self.geometry.views, volume.size * self.geometry.views))
            rows[...] = np.moveaxis(frames, 2, 0)
        return sinograms if cone else sinograms.reshape(*images.shape[:-2], *self.sinogram_shape)

    def transpose(self, sinograms: np.ndarray) -> np.ndarray:
        images = np.zeros(self.geometry.volume_shape(sinograms.shape), np.float32)
        for slices, rows in self._groups(images, batch_of(sinograms, self.sinogram_shape)):
            volume = self._bordered(slices)
            ray_kernels.transpose(np.ascontiguousarray(np.moveaxis(rows, 0, 2)), self._table, volume)
            self._exchange(slices, False, volume)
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
            self._exchange(slices, False, volume)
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
        size, width, relaxations = self.geometry.size, self.geometry.width, np.full(len(order), relaxation, float)
        bounds = float(lower), float(upper)
        for slices, rows in self._groups(images, sinograms):
            volume, frame = self._bordered(slices), np.zeros((width + 2 * BORDER, len(rows)), np.float32)
            measured, views = np.ascontiguousarray(rows.swapaxes(0, 1)[order]), self._table[order]
            if volume.size < THREADED:
                ray_kernels.correct(volume, measured, views, relaxations, *bounds, frame)
            else:
                for view in zip(measured, views, relaxations, strict=True):
                    self._spread(partial(ray_kernels.residuals, volume, *view), width, frame, size)
                    self._spread(partial(ray_kernels.add_view, frame, view[1], False, *bounds), size, volume)
            self._exchange(slices, False, volume)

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
        if target.size * visits < THREADED:
            run(0, count, target)
        else:
            thread_map(lambda part: run(part.start, part.stop, target), self._parts(count, target.size * visits))

    def _bordered(self, slices: np.ndarray) -> np.ndarray:
        side = slices.shape[1] + 2 * BORDER
        return self._exchange(slices, True, np.zeros((side, side, len(slices)), np.float32))

    def _exchange(self, slices: np.ndarray, inwards: bool, volume: np.ndarray) -> np.ndarray:
        if len(slices) > 1:
            self._spread(partial(ray_kernels.exchange, slices, inwards), slices.shape[1], volume)
        elif inwards:
            volume[INNER, INNER, 0] = slices[0]
        else:
            slices[0] = volume[INNER, INNER, 0]
        return volume
