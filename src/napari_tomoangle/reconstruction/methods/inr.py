"""An implicit neural representation of the slice in Hartley space."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...runtime.devices import choose_device
from ...runtime.progress import Progress, portion
from ..signal import Signal
from .method import Method

if TYPE_CHECKING:
    import torch


class Inr(Method):
    """``sweeps`` counts the optimiser's steps. Like every network, it takes a GPU if there is one."""

    takes_cones = False

    @cached_property
    def torch_device(self) -> torch.device:
        return choose_device(self.device)

    def __call__(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        from .hartley import fit_field

        settings = (signal, self.sweeps, self.torch_device, self.seed)
        parts = (
            portion(progress, done / len(sinograms), (done + 1) / len(sinograms)) for done in range(len(sinograms))
        )
        return np.stack(
            [fit_field(self.pool, rows, *settings, part) for rows, part in zip(sinograms, parts, strict=True)]
        )
