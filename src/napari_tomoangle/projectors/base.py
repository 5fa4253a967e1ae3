"""What all implementations of the projector share."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..model.circle import Gaps
from ..model.geometry import Geometry
from ..runtime.threads import core_count, shares
from .comb import STEEP, comb_table
from .rays import ray_table

GOLDEN = (math.sqrt(5) - 1) / 2
PIXELS_PER_THREAD = 2_000_000  # pixel visits below which starting a thread costs more than it saves
RUN = 8  # views in a row that share an orientation, and so spare the kernels a transpose


class BaseProjector:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.image_shape = (geometry.size, geometry.size)
        self.sinogram_shape = (geometry.views, geometry.width)
        self._table = (ray_table if geometry.fan else comb_table)(geometry)

    @cached_property
    def scattered_order(self) -> np.ndarray:
        ascending = Gaps.of(self.geometry.angles + 45).order  # from one change of orientation
        steep = comb_table(self.geometry)[ascending, STEEP] > 0
        run = min(RUN, 1 + self.geometry.views // 32)
        order, times = [], []
        for side, group in enumerate((ascending[~steep], ascending[steep])):
            turn = np.arange(len(group))
            order.append(group[np.argsort(np.argsort(turn * GOLDEN % 1))])
            times.append((turn // run + 0.25 + 0.5 * side) * run / max(len(group), 1))
        return np.concatenate(order)[np.argsort(np.concatenate(times), kind="stable")]


class ArrayProjector(BaseProjector):
    """A `Projector` for NumPy arrays."""

    def put(self, array: np.ndarray) -> np.ndarray:
        return np.array(array, np.float32, order="C")

    def fetch(self, array: np.ndarray) -> np.ndarray:
        return array

    def _shares(self, images: int) -> list[slice]:
        work = self.geometry.views * self.geometry.size**2
        return shares(self.geometry.views, min(core_count() // images, work // PIXELS_PER_THREAD))


def batch_of(arrays: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    if arrays.shape[-2:] != shape:
        raise ValueError(f"The projector expects arrays ending in {shape}, not {arrays.shape}.")
    return np.require(arrays, np.float32, ["C", "W"]).reshape(-1, *shape)


def ray_gains(lengths: Any) -> Any:
    """One over each ray's length inside the image; 0 for rays that miss it."""
    return (lengths > 0) / lengths.clip(1, None)
