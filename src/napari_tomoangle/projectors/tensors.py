"""The projector pair on torch devices."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..model.geometry import Geometry
from .base import BaseProjector
from .protocol import UNBOUNDED, Projector
from .tensor_views import CombView, RayView, on_device


class TensorProjector(BaseProjector):
    """A `Projector` for tensors. Calling it is differentiable; the gradient is `transpose`."""

    def __init__(self, geometry: Geometry, device: torch.device) -> None:
        super().__init__(geometry)
        self.device = device

    def put(self, array: np.ndarray) -> Tensor:
        return on_device(array, self.device)

    def fetch(self, tensor: Tensor) -> np.ndarray:
        return tensor.cpu().numpy()

    def __call__(self, images: Tensor) -> Tensor:
        return _Linear.apply(images, self._project, self.transpose)

    def _project(self, images: Tensor) -> Tensor:
        batch = images.reshape(-1, *self.image_shape)
        sinograms = torch.stack([view.project(batch) for view in self._views()], 1)
        return sinograms if self.geometry.cone else sinograms.reshape(*images.shape[:-2], *self.sinogram_shape)

    def transpose(self, sinograms: Tensor) -> Tensor:
        return self._summed(sinograms, lambda view, rows: view.transpose(rows))

    def back_project(self, sinograms: Tensor) -> Tensor:
        return self._summed(sinograms, lambda view, rows: view.back_project(rows, weighted=True))

    @cached_property
    def _gains(self) -> list[Tensor]:
        return [view.gains() for view in self._views()]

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
        images, sinograms = images.view(-1, *self.image_shape), sinograms.reshape(-1, *self.sinogram_shape)
        for index, share, view in zip(order, relaxations, self._views(order), strict=True):
            residual = (sinograms[:, index] - view.project(images)) * (share * self._gains[index])
            images.add_(view.back_project(residual, weighted=False)).clamp_(lower, upper)

    def _summed(self, sinograms: Tensor, spread: Callable[[CombView | RayView, Tensor], Tensor]) -> Tensor:
        images, batch = (
            sinograms.new_zeros(self.geometry.volume_shape(sinograms.shape)),
            sinograms.reshape(-1, *self.sinogram_shape),
        )
        for index, view in enumerate(self._views()):
            images += spread(view, batch[:, index]).reshape(images.shape)
        return images

    def _views(self, order: Any = slice(None)) -> Iterator[CombView | RayView]:
        return (
            (RayView if self.geometry.fan else CombView)(self.geometry, row, self.device) for row in self._table[order]
        )


def through_arrays(operator: Projector) -> Callable[[Tensor], Tensor]:
    """A projector for arrays, as a differentiable function of tensors on the CPU."""

    def wrapped(run: Callable[[np.ndarray], np.ndarray]) -> Callable[[Tensor], Tensor]:
        return lambda tensor: torch.from_numpy(run(tensor.detach().numpy()))

    return lambda images: _Linear.apply(images, wrapped(operator), wrapped(operator.transpose))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, project: Callable[[Tensor], Tensor], transpose: Any) -> Tensor:
        context.transpose = transpose
        return project(images)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.transpose(gradients[0]), None, None
