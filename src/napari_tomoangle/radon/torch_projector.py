"""The projector pair on torch devices: the same operator as the CPU kernels, in tensor operations."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .geometry import PHASES, Geometry
from .projector import UNBOUNDED, ray_gains


class TorchProjector:
    """`Projector` for float32 tensors. Calling it is differentiable; the gradient is `transpose`."""

    def __init__(self, geometry: Geometry, device: torch.device) -> None:
        self.geometry, self.device = geometry, device
        self.image_shape = (geometry.size, geometry.size)
        self.sinogram_shape = (geometry.views, geometry.width)
        self._teeth = PHASES * (2 * geometry.size + 7)
        self._pixels = PHASES * torch.arange(geometry.size, device=device)

    def put(self, array: np.ndarray) -> Tensor:
        """A float32 copy on the device."""
        return torch.tensor(np.ascontiguousarray(array, np.float32), device=self.device)

    def fetch(self, tensor: Tensor) -> np.ndarray:
        return tensor.cpu().numpy()

    def __call__(self, images: Tensor) -> Tensor:
        return _Project.apply(images, self)

    def transpose(self, sinograms: Tensor) -> Tensor:
        return self._back_project(sinograms, adjoint=True)

    def smear(self, sinograms: Tensor) -> Tensor:
        return self._back_project(sinograms, adjoint=False)

    @cached_property
    def gains(self) -> Tensor:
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
            residual = (sinograms[..., index, :] - view.project(images)) * (share * self.gains[index])
            images.add_(view.back_project(residual, adjoint=False)).clamp_(lower, upper)

    def _back_project(self, sinograms: Tensor, adjoint: bool) -> Tensor:
        images = sinograms.new_zeros((*sinograms.shape[:-2], *self.image_shape))
        for index, view in enumerate(self._views()):
            images += view.back_project(sinograms[..., index, :], adjoint)
        return images

    def _views(self, order: Any = slice(None)) -> Iterator["_View"]:
        return (_View(self, *row) for row in self.geometry.table[order].tolist())


class _View:
    """The two interpolations of one view: pixels to comb, and comb to detector."""

    def __init__(
        self, projector: TorchProjector, steep: float, start: float, slope: float, origin: float, step: float
    ) -> None:
        self.steep, self.sharpness, self.width = bool(steep), 1 / abs(step), projector.geometry.width
        # Positions are worked out in float64 on the host, since Apple's GPUs lack it.
        lines = PHASES * (start + slope * np.arange(projector.geometry.size))
        columns = np.clip(origin + 1 + step / PHASES * np.arange(projector._teeth), 0, self.width + 1)
        split = projector.put(np.stack(np.modf(np.concatenate([lines, columns]))))
        self.line_fraction, self.fraction = split[0, : len(lines), None], split[0, len(lines) :]
        self.teeth = (split[1, : len(lines), None].long() + projector._pixels).flatten()
        self.left = split[1, len(lines) :].long()  # on a detector with one spare column before it and two after

    def _weights(self, adjoint: bool) -> tuple[Tensor, Tensor]:
        sharpness = self.sharpness if adjoint else 1.0
        left, right = (sharpness * (1 - sharpness * gap).clamp(min=0) for gap in (self.fraction, 1 - self.fraction))
        return left, right

    def project(self, images: Tensor) -> Tensor:
        lines = images.mT if self.steep else images
        comb = images.new_zeros((*images.shape[:-2], len(self.left)))
        comb.index_add_(-1, self.teeth, (lines * (1 - self.line_fraction)).flatten(-2))
        comb.index_add_(-1, self.teeth + 1, (lines * self.line_fraction).flatten(-2))
        detector = images.new_zeros((*images.shape[:-2], self.width + 3))
        for side, weight in enumerate(self._weights(adjoint=True)):
            detector.index_add_(-1, self.left + side, comb * weight)
        return detector[..., 1:-2]

    def back_project(self, detector: Tensor, adjoint: bool) -> Tensor:
        padded = functional.pad(detector, (1, 2))
        left, right = self._weights(adjoint)
        comb = padded[..., self.left] * left + padded[..., self.left + 1] * right
        near, far = (comb[..., self.teeth + side].unflatten(-1, (len(self.line_fraction), -1)) for side in (0, 1))
        lines = torch.lerp(near, far, self.line_fraction)
        return lines.mT if self.steep else lines


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, projector: TorchProjector) -> Tensor:
        context.projector = projector
        return torch.stack([view.project(images) for view in projector._views()], -2)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.projector.transpose(gradients[0]), None
