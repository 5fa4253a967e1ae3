"""The projector pair for parallel beams on the CPU."""

from functools import cached_property

import numpy as np

from ..runtime.threads import thread_map
from . import cpu_kernels
from .base import ArrayProjector, batch_of, ray_gains
from .protocol import UNBOUNDED


class CpuProjector(ArrayProjector):
    def __call__(self, images: np.ndarray) -> np.ndarray:
        batch = batch_of(images, self.image_shape)
        sinograms = np.empty((len(batch), *self.sinogram_shape), np.float32)

        def run(job: tuple[int, slice]) -> None:
            index, views = job
            cpu_kernels.project(batch[index], self._table[views], sinograms[index, views])

        thread_map(run, [(index, views) for index in range(len(batch)) for views in self._shares(len(batch))])
        return sinograms.reshape(*images.shape[:-2], *self.sinogram_shape)

    def transpose(self, sinograms: np.ndarray) -> np.ndarray:
        return self._back_project(sinograms, adjoint=True)

    def back_project(self, sinograms: np.ndarray) -> np.ndarray:
        return self._back_project(sinograms, adjoint=False)

    @cached_property
    def _gains(self) -> np.ndarray:
        return ray_gains(self(np.ones(self.image_shape, np.float32)))

    def correct(
        self,
        images: np.ndarray,
        sinograms: np.ndarray,
        order: np.ndarray,
        relaxation: float | np.ndarray = 1.0,
        lower: float = -UNBOUNDED,
        upper: float = UNBOUNDED,
    ) -> None:
        settings = (
            self._gains,
            self._table,
            order,
            np.full(len(order), relaxation, float),
            float(lower),
            float(upper),
        )
        for index in np.ndindex(images.shape[:-2]):
            cpu_kernels.correct(images[index], sinograms[index], *settings)

    def _back_project(self, sinograms: np.ndarray, adjoint: bool) -> np.ndarray:
        batch = batch_of(sinograms, self.sinogram_shape)
        parts = self._shares(len(batch))
        images = np.empty((len(parts), len(batch), *self.image_shape), np.float32)

        def run(job: tuple[int, int]) -> None:
            part, index = job
            views = parts[part]
            cpu_kernels.back_project(batch[index, views], self._table[views], adjoint, images[job])

        thread_map(run, np.ndindex(len(parts), len(batch)))
        return (images.sum(0) if len(parts) > 1 else images).reshape(*sinograms.shape[:-2], *self.image_shape)
