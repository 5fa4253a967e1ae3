"""What all methods of reconstruction have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ...model.fit import AngleDistributions
from ...model.geometry import Geometry
from ...projectors import projector
from ...projectors.protocol import Projector
from ...runtime.devices import named_gpu
from ...runtime.progress import Progress
from ..pooling import Pool
from ..signal import Signal

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, eq=False)
class Method(ABC):
    """geometry, spread: of the views in use. sweeps: None suits the data. level: the material's value, if known."""

    geometry: Geometry
    spread: AngleDistributions | None = None
    sweeps: int | None = None
    level: float | None = None
    device: str | None = None
    seed: int = 0

    needs_level: ClassVar[bool] = False
    takes_cones: ClassVar[bool] = True
    iterative: ClassVar[bool] = True  # then it needs a bound, and an image that holds the whole object

    @abstractmethod
    def __call__(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        """``(slice, size, size)`` from ``(row, view, column)``."""

    @cached_property
    def torch_device(self) -> torch.device | None:
        """Where the method runs; None for the CPU kernels."""
        return named_gpu(self.device)

    @cached_property
    def pool(self) -> Pool:
        return Pool.of(self.geometry, self.spread)

    @cached_property
    def projector(self) -> Projector:
        return projector(self.geometry, self.torch_device)
