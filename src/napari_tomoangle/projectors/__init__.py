"""`projector` is the only way to a projector."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..model.geometry import Geometry
from .cpu import CpuProjector
from .cpu_rays import CpuRayProjector
from .protocol import Projector

if TYPE_CHECKING:
    import torch


def projector(geometry: Geometry, device: torch.device | None = None) -> Projector:
    """The numba kernels on arrays, or with a ``device`` the same operator on its tensors."""
    if device is None:
        return (CpuRayProjector if geometry.fan else CpuProjector)(geometry)
    from .tensors import TensorProjector

    return TensorProjector(geometry, device)


def differentiable(geometry: Geometry, device: torch.device) -> Callable[[torch.Tensor], torch.Tensor]:
    """Projection of the device's tensors by whichever projector is fastest there."""
    from .tensors import through_arrays

    return through_arrays(projector(geometry)) if device.type == "cpu" else projector(geometry, device)
