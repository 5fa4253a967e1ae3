"""One view of each kind of beam in tensor operations: the same operators as the CPU kernels.

Nothing here adds in an order that changes from run to run on a GPU.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..model.geometry import Geometry
from . import rays
from .base import ray_gains
from .comb import PHASES


def on_device(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array, np.float32), device=device)


class CombView:
    """The two interpolations of one view: pixels to comb, and comb to detector."""

    def __init__(self, geometry: Geometry, view: np.ndarray, device: torch.device) -> None:
        steep, start, slope, origin, step = view.tolist()
        self.steep, self.sharpness = bool(steep), 1 / abs(step)
        size, width = geometry.size, geometry.width
        self.size, self.teeth = size, PHASES * (2 * size + 7)
        self.count = partial(torch.arange, device=device)
        # Positions are worked out in float64 on the host, since Apple's GPUs lack it.
        lines = PHASES * (start + slope * np.arange(size))
        teeth = np.clip(origin + 1 + step / PHASES * np.arange(self.teeth), 0, width + 1)
        columns = np.clip((np.arange(width) - origin) * PHASES / step, 0, self.teeth)
        split = on_device(np.stack(np.modf(np.concatenate([lines, teeth, columns]))), device)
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

    def transpose(self, detector: Tensor) -> Tensor:
        return self._spread(detector, adjoint=True)

    def back_project(self, detector: Tensor, weighted: bool) -> Tensor:
        return self._spread(detector, adjoint=False)

    def gains(self) -> Tensor:
        return ray_gains(self.project(self.line_fraction.new_ones((self.size, self.size))))

    def _spread(self, detector: Tensor, adjoint: bool) -> Tensor:
        padded, sharpness = functional.pad(detector, (1, 2)), self.sharpness if adjoint else 1.0
        left, right = (
            padded[..., self.tooth_column + side] * (sharpness * _hat(sharpness * (self.tooth_fraction - side)))
            for side in (0, 1)
        )
        comb, teeth = left + right, self.line_tooth[:, None] + PHASES * self.count(self.size)
        lines = torch.lerp(comb[..., teeth], comb[..., teeth + 1], self.line_fraction[:, None])
        return lines.mT if self.steep else lines


class RayView:
    """Takes ``(slice, size, size)`` and ``(row, column)``. In a fan each row sees its own slice."""

    def __init__(self, geometry: Geometry, view: np.ndarray, device: torch.device) -> None:
        self.geometry, self.view, self.side = geometry, view.tolist(), geometry.size + 2 * rays.BORDER
        self.count = partial(torch.arange, device=device)
        self.rays = on_device(rays.rays_of(view, geometry.size, geometry.width), device)
        self.heights = (self.count(geometry.cone.rows if geometry.cone else 1) - self.view[rays.SOURCE_ROW])[:, None]
        self.lengths = self.rays[rays.LENGTH] * (1 + self.rays[rays.RISE] * self.heights**2).sqrt()

    def project(self, images: Tensor) -> Tensor:
        voxels = functional.pad(images, (rays.BORDER,) * 4).flatten(1)
        return self.lengths * sum((voxels[at] * weights).sum(-1) for at, weights in self._taps(len(images)))

    def transpose(self, detector: Tensor) -> Tensor:
        slices = self.geometry.cone.slices if self.geometry.cone else len(detector)
        voxels, inner = detector.new_zeros((slices, self.side**2)), slice(rays.BORDER, -rays.BORDER)
        for at, weights in self._taps(slices):
            voxels.index_put_(at, (detector * self.lengths)[..., None] * weights, accumulate=True)
        return voxels.view(-1, self.side, self.side)[:, inner, inner]

    def back_project(self, detector: Tensor, weighted: bool) -> Tensor:
        cos, sin, centre, fan, source_row, source_slice, _ = self.view
        x, cone = self.count(self.geometry.size) - (self.geometry.size - 1) / 2, self.geometry.cone
        scales = 1 / (1 - fan * (x[:, None] * cos + x * sin)).clamp(min=rays.NEAREST)
        frame = functional.pad(detector, (rays.BORDER,) * 2)
        columns = _neighbours(centre + rays.BORDER + scales * (x * cos - x[:, None] * sin), frame.shape[1])
        rows = self._own(len(frame))
        if cone:
            rows = _neighbours(source_row + scales * (self.count(cone.slices)[:, None, None] - source_slice), cone.rows)
        total = sum(frame[row, column] * (down * across) for (row, down), (column, across) in product(rows, columns))
        return total * scales ** (2 * weighted)

    def gains(self) -> Tensor:
        return 1 / (self.lengths * (self.rays[rays.LAST] - self.rays[rays.FIRST]).clamp(min=1))

    def _own(self, count: int) -> list[tuple[Tensor, Tensor]]:
        return [(self.count(count)[:, None, None], self.lengths.new_ones(1))]

    def _taps(self, slices: int) -> Iterator[tuple[tuple[Tensor, Tensor], Tensor]]:
        """``(row, column, line)`` the slices and bordered pixels that the rays read, and their weights."""
        table, lines = self.rays[..., None], self.count(self.geometry.size) + rays.BORDER
        places, levels = _neighbours(table[rays.START] + table[rays.SLOPE] * lines, self.side), self._own(slices)
        if self.geometry.cone:
            scales = table[rays.SCALE] + table[rays.GROWTH] * lines
            levels = _neighbours(self.view[rays.SOURCE_SLICE] + self.heights[..., None] * scales, slices)
        for (level, down), (place, across) in product(levels, places):
            pixels = torch.where(table[rays.STEEP] > 0, place * self.side + lines, lines * self.side + place)
            yield (level, pixels), down * across


def _neighbours(places: Tensor, count: int) -> list[tuple[Tensor, Tensor]]:
    """The two of ``count`` samples around each place, with their weights."""
    places = places.clamp(0, count - 1)
    before = places.long()
    return [(before, 1 + before - places), ((before + 1).clamp(max=count - 1), places - before)]


def _hat(distance: Tensor) -> Tensor:
    return (1 - distance.abs()).clamp(min=0)
