"""The projector's CPU kernels; `geometry` explains the comb.

Indices are unsigned and arrays flat so that the loops along a line compile to vector instructions.
"""

import numpy as np
from numpy import float32, uint64

from ..compiled import kernel
from .geometry import ORIGIN, PHASES, SLOPE, START, STEEP, STEP

TILE = 16


@kernel
def _new_comb(size: int) -> np.ndarray:
    # One more phase than PHASES, so that a line's two neighbouring phases start at the same tooth.
    return np.zeros((PHASES + 1, 2 * size + 4), np.float32)


@kernel
def _teeth_used(view: np.ndarray, size: int) -> int:
    return size + int(abs(view[SLOPE]) * (size - 1)) + 4


@kernel
def _line_place(view: np.ndarray, line: int, stride: int) -> tuple[uint64, float32]:
    """Where in the flat comb a line starts, and the weight of the following phase."""
    position = (view[START] + view[SLOPE] * line) * PHASES
    whole = int(position)
    return uint64((whole % PHASES) * stride + whole // PHASES), float32(position - whole)


@kernel
def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    size = uint64(len(source))
    for top in range(uint64(0), size, uint64(TILE)):
        for column in range(size):
            for row in range(top, min(top + uint64(TILE), size)):
                target[column, row] = source[row, column]


@kernel
def _project_view(lines: np.ndarray, view: np.ndarray, comb: np.ndarray, detector: np.ndarray) -> None:
    size, stride = len(lines), comb.shape[1]
    pixels, teeth = lines.reshape(-1), comb.reshape(-1)
    teeth[:] = 0
    for line in range(size):
        near, weight = _line_place(view, line, stride)
        far, first = near + uint64(stride), uint64(line * size)
        for k in range(uint64(size)):
            value = pixels[first + k]
            teeth[near + k] += (float32(1) - weight) * value
            teeth[far + k] += weight * value
    spacing, origin, last = 1 / view[STEP], view[ORIGIN], _teeth_used(view, size) - 1
    for column in range(len(detector)):
        position = (column - origin) * spacing
        total = float32(0)
        if 0 < position < last:
            tooth = uint64(position)
            fraction = float32(position - tooth)
            before = uint64(max(int(position) - 1, 0))  # tooth 0 is always empty
            for phase in range(PHASES + 1):
                distance = fraction - float32(phase / PHASES)
                total += (
                    max(-distance, float32(0)) * comb[phase, before]
                    + (float32(1) - abs(distance)) * comb[phase, tooth]
                    + max(distance, float32(0)) * comb[phase, tooth + uint64(1)]
                )
        detector[column] = total * abs(spacing)


@kernel
def _fill_comb(detector: np.ndarray, view: np.ndarray, size: int, adjoint: bool, comb: np.ndarray) -> None:
    """Spread a view over the comb: by the projector's transpose, or else by linear interpolation."""
    step, width = view[STEP], len(detector)
    sharpness = float32(1 / abs(step) if adjoint else 1)
    for phase in range(PHASES + 1):
        first = view[ORIGIN] + step * phase / PHASES + 1
        for tooth in range(uint64(_teeth_used(view, size))):
            position = first + step * tooth
            value = float32(0)
            if 0 < position < width + 1:
                right = int(position)
                fraction = float32(position - right)
                if right > 0:
                    value += max(float32(1) - sharpness * fraction, float32(0)) * detector[uint64(right - 1)]
                if right < width:
                    value += max(float32(1) - sharpness * (float32(1) - fraction), float32(0)) * detector[uint64(right)]
            comb[phase, tooth] = value * sharpness


@kernel
def _add_comb(comb: np.ndarray, view: np.ndarray, lower: float, upper: float, lines: np.ndarray) -> None:
    size, stride = len(lines), comb.shape[1]
    pixels, teeth = lines.reshape(-1), comb.reshape(-1)
    low, high = float32(lower), float32(upper)
    for line in range(size):
        near, weight = _line_place(view, line, stride)
        far, first = near + uint64(stride), uint64(line * size)
        for k in range(uint64(size)):
            value = pixels[first + k] + (float32(1) - weight) * teeth[near + k] + weight * teeth[far + k]
            pixels[first + k] = min(max(value, low), high)


@kernel
def project(image: np.ndarray, table: np.ndarray, sinogram: np.ndarray) -> None:
    """Fill ``sinogram (view, column)`` from ``image (size, size)``."""
    comb, transposed = _new_comb(len(image)), np.empty_like(image)
    _transpose(image, transposed)
    for index in range(len(table)):
        _project_view(transposed if table[index, STEEP] else image, table[index], comb, sinogram[index])


@kernel
def back_project(sinogram: np.ndarray, table: np.ndarray, adjoint: bool, image: np.ndarray) -> None:
    """Fill ``image (size, size)`` from ``sinogram (view, column)``."""
    size, huge = len(image), np.finfo(np.float32).max
    comb, other = _new_comb(size), np.zeros_like(image)
    for steep in (1, 0):
        for index in range(len(table)):
            if table[index, STEEP] == steep:
                _fill_comb(sinogram[index], table[index], size, adjoint, comb)
                _add_comb(comb, table[index], -huge, huge, other if steep else image)
        if steep:
            _transpose(other, image)


@kernel
def correct(
    image: np.ndarray,
    sinogram: np.ndarray,
    gains: np.ndarray,
    table: np.ndarray,
    order: np.ndarray,
    relaxations: np.ndarray,
    lower: float,
    upper: float,
) -> None:
    """For each view in ``order``, add its residual times its relaxation and ``gains`` to ``image``, and clip."""
    size = len(image)
    comb, transposed = _new_comb(size), np.empty_like(image)
    residual = np.empty(sinogram.shape[1], np.float32)
    steep = False
    for turn in range(len(order)):
        index, relaxation = order[turn], float32(relaxations[turn])
        view = table[index]
        if bool(view[STEEP]) != steep:
            steep = not steep
            _transpose(image if steep else transposed, transposed if steep else image)
        lines = transposed if steep else image
        _project_view(lines, view, comb, residual)
        for column in range(len(residual)):
            residual[column] = (sinogram[index, column] - residual[column]) * gains[index, column] * relaxation
        _fill_comb(residual, view, size, False, comb)
        _add_comb(comb, view, lower, upper, lines)
    if steep:
        _transpose(transposed, image)
