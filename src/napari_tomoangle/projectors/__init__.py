"""`projector` is the only way to a projector."""

from typing import TYPE_CHECKING

from ..model.geometry import Geometry
from .cpu import CpuProjector
from .cpu_rays import CpuRayProjector
from .protocol import Projector

if TYPE_CHECKING:
    import torch


def projector(geometry: Geometry, device: "torch.device | None" = None) -> Projector:
    """The numba kernels on arrays, or with a ``device`` the same operator on its tensors."""
    if device is None:
        return (CpuRayProjector if geometry.fan else CpuProjector)(geometry)
    from .tensors import TensorProjector

    return TensorProjector(geometry, device)
