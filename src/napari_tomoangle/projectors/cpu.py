"""The projector pair on the CPU."""

from functools import cached_property

import numpy as np

from ..runtime.threads import core_count, shares, thread_map
from . import cpu_kernels
from .comb import CombProjector, ray_gains
from .protocol import UNBOUNDED

PIXELS_PER_THREAD = 2_000_000  # pixel visits below which starting a thread costs more than it saves


class CpuProjector(CombProjector):
    """A `Projector` for NumPy arrays."""

    def put(self, array: np.ndarray) -> np.ndarray:
        return np.array(array, np.float32, order="C")

    def fetch(self, array: np.ndarray) -> np.ndarray:
        return array

    def __call__(self, images: np.ndarray) -> np.ndarray:
        batch = _batch(images, self.image_shape)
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
        batch = _batch(sinograms, self.sinogram_shape)
        parts = self._shares(len(batch))
        images = np.empty((len(parts), len(batch), *self.image_shape), np.float32)

        def run(job: tuple[int, int]) -> None:
            part, index = job
            views = parts[part]
            cpu_kernels.back_project(batch[index, views], self._table[views], adjoint, images[job])

        thread_map(run, np.ndindex(len(parts), len(batch)))
        return (images.sum(0) if len(parts) > 1 else images).reshape(*sinograms.shape[:-2], *self.image_shape)

    def _shares(self, images: int) -> list[slice]:
        work = self.geometry.views * self.geometry.size**2
        return shares(self.geometry.views, min(core_count() // images, work // PIXELS_PER_THREAD))


def _batch(arrays: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    if arrays.shape[-2:] != shape:
        raise ValueError(f"The projector expects arrays ending in {shape}, not {arrays.shape}.")
    return np.require(arrays, np.float32, ["C", "W"]).reshape(-1, *shape)
