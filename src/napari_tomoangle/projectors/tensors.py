"""The projector pair on torch devices: the same operator as the CPU kernels, in tensor operations.

It only gathers. Scattering would add in an order that changes from run to run on a GPU.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..model.geometry import Geometry
from .comb import PHASES, CombProjector, ray_gains
from .protocol import UNBOUNDED


class TensorProjector(CombProjector):
    """A `Projector` for tensors. Calling it is differentiable; the gradient is `transpose`."""

    def __init__(self, geometry: Geometry, device: torch.device) -> None:
        super().__init__(geometry)
        self.device = device

    def put(self, array: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array, np.float32), device=self.device)

    def fetch(self, tensor: Tensor) -> np.ndarray:
        return tensor.cpu().numpy()

    def __call__(self, images: Tensor) -> Tensor:
        return _Project.apply(images, self)

    def transpose(self, sinograms: Tensor) -> Tensor:
        return self._back_project(sinograms, adjoint=True)

    def back_project(self, sinograms: Tensor) -> Tensor:
        return self._back_project(sinograms, adjoint=False)

    @cached_property
    def _gains(self) -> Tensor:
        return ray_gains(self(torch.ones(self.image_shape, device=self.device)))

    def correct(
        self,
        images: Tensor,
        sinograms: Tensor,
        order: np.ndarray,
        relaxation: float | np.ndarray = 1.0,
        lower: float = -UNBOUNDED,
        upper: float = UNBOUNDED,
    ) -> None:
        relaxations = np.full(len(order), relaxation).tolist()
        for index, share, view in zip(order, relaxations, self._views(order), strict=True):
            residual = (sinograms[..., index, :] - view.project(images)) * (share * self._gains[index])
            images.add_(view.back_project(residual, adjoint=False)).clamp_(lower, upper)

    def _back_project(self, sinograms: Tensor, adjoint: bool) -> Tensor:
        images = sinograms.new_zeros((*sinograms.shape[:-2], *self.image_shape))
        for index, view in enumerate(self._views()):
            images += view.back_project(sinograms[..., index, :], adjoint)
        return images

    def _views(self, order: Any = slice(None)) -> Iterator["_View"]:
        return (_View(self, *row) for row in self._table[order].tolist())


class _View:
    """The two interpolations of one view: pixels to comb, and comb to detector."""

    def __init__(
        self, owner: TensorProjector, steep: float, start: float, slope: float, origin: float, step: float
    ) -> None:
        self.steep, self.sharpness = bool(steep), 1 / abs(step)
        size, width = owner.geometry.size, owner.geometry.width
        self.size, self.teeth = size, PHASES * (2 * size + 7)
        self.count = partial(torch.arange, device=owner.device)
        # Positions are worked out in float64 on the host, since Apple's GPUs lack it.
        lines = PHASES * (start + slope * np.arange(size))
        teeth = np.clip(origin + 1 + step / PHASES * np.arange(self.teeth), 0, width + 1)
        columns = np.clip((np.arange(width) - origin) * PHASES / step, 0, self.teeth)
        split = owner.put(np.stack(np.modf(np.concatenate([lines, teeth, columns]))))
        self.line_fraction, self.tooth_fraction, self.column_fraction = split[0].split([size, self.teeth, width])
        # Teeth lie on a detector with one spare column before it and two after.
        self.line_tooth, self.tooth_column, self.column_tooth = split[1].long().split([size, self.teeth, width])

    def project(self, images: Tensor) -> Tensor:
        lines = functional.pad(images.mT if self.steep else images, (1, 1))
        pixels = (self.count(self.teeth // PHASES) + 1 - self.line_tooth[:, None] // PHASES).clamp(0, self.size + 1)
        sheared = lines[..., self.count(self.size)[:, None], pixels]
        shares = _hat(self.line_tooth % PHASES + self.line_fraction - self.count(PHASES + 1)[:, None])
        phases = shares @ sheared
        phases[..., 0, 1:] += phases[..., PHASES, :-1]  # the last phase is the next pixel's first
        comb = functional.pad(phases[..., :PHASES, :].mT.flatten(-2), (PHASES, PHASES + 1))
        near = self.count(2 * PHASES + 1)
        weights = self.sharpness * _hat((near - PHASES - self.column_fraction[:, None]) / PHASES)
        return (comb[..., self.column_tooth[:, None] + near] * weights).sum(-1)

    def back_project(self, detector: Tensor, adjoint: bool) -> Tensor:
        padded, sharpness = functional.pad(detector, (1, 2)), self.sharpness if adjoint else 1.0
        left, right = (
            padded[..., self.tooth_column + side] * (sharpness * _hat(sharpness * (self.tooth_fraction - side)))
            for side in (0, 1)
        )
        comb, teeth = left + right, self.line_tooth[:, None] + PHASES * self.count(self.size)
        lines = torch.lerp(comb[..., teeth], comb[..., teeth + 1], self.line_fraction[:, None])
        return lines.mT if self.steep else lines


def _hat(distance: Tensor) -> Tensor:
    return (1 - distance.abs()).clamp(min=0)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, projector: TensorProjector) -> Tensor:
        context.projector = projector
        return torch.stack([view.project(images) for view in projector._views()], -2)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.projector.transpose(gradients[0]), None
