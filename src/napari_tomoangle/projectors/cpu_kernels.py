"""The projector's CPU kernels; `comb` explains the comb.

Indices are unsigned and arrays flat so that the loops along a line compile to vector instructions.
"""

import numpy as np
from numpy import float32, uint64

from ..runtime.compiling import helper, kernel
from .comb import ORIGIN, PHASES, SLOPE, START, STEEP, STEP
from .protocol import UNBOUNDED

TILE = 16


@helper
def _new_comb(size: int) -> np.ndarray:
    # One more phase than PHASES, so that a line's two neighbouring phases start at the same tooth.
    # The second half is scratch.
    return np.zeros((2 * (PHASES + 1), 2 * size + 7), np.float32)


@helper
def _teeth_used(view: np.ndarray, size: int) -> int:
    return size + int(abs(view[SLOPE]) * (size - 1)) + 6


@helper
def _line_place(view: np.ndarray, line: int, stride: int) -> tuple[uint64, float32]:
    """Where in the flat comb a line starts, and the weight of the following phase."""
    position = (view[START] + view[SLOPE] * line) * PHASES
    whole = int(position)
    return uint64((whole % PHASES) * stride + whole // PHASES), float32(position - whole)


@helper
def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    size = uint64(len(source))
    for top in range(uint64(0), size, uint64(TILE)):
        for column in range(size):
            for row in range(top, min(top + uint64(TILE), size)):
                target[column, row] = source[row, column]


@helper
def _project_view(lines: np.ndarray, view: np.ndarray, comb: np.ndarray, detector: np.ndarray) -> None:
    size, stride = len(lines), comb.shape[1]
    pixels, teeth = lines.reshape(-1), comb.reshape(-1)
    teeth[: (PHASES + 1) * stride] = 0
    for line in range(size):
        near, weight = _line_place(view, line, stride)
        far, first = near + uint64(stride), uint64(line * size)
        for k in range(uint64(size)):
            value = pixels[first + k]
            teeth[near + k] += (float32(1) - weight) * value
            teeth[far + k] += weight * value
    # Each phase of the comb is spread over one pixel to either side, which is Joseph's interpolation ...
    used, smooth = uint64(_teeth_used(view, size)), uint64((PHASES + 1) * stride)
    one, step = uint64(1), uint64(stride)
    for phase in range(PHASES + 1):
        target = smooth + uint64(phase) * step
        for tooth in range(one, used):
            total = float32(0)
            for source in range(PHASES + 1):
                distance, at = float32((phase - source) / PHASES), uint64(source) * step + tooth
                total += (float32(1) - abs(distance)) * teeth[at]
                total += abs(distance) * teeth[at + one if distance > 0 else at - one]
            teeth[target + tooth] = total
    # ... and the result is straight between teeth, so reading it off at each ray is exact.
    spacing, origin = PHASES / view[STEP], view[ORIGIN]
    for column in range(len(detector)):
        position = min(max((column - origin) * spacing, 0.0), PHASES * float(used - one))
        whole = uint64(position)
        at = smooth + whole % uint64(PHASES) * step + whole // uint64(PHASES)
        value = teeth[at] + float32(position - whole) * (teeth[at + step] - teeth[at])
        detector[column] = value * float32(abs(spacing) / PHASES)


@helper
def _fill_comb(detector: np.ndarray, view: np.ndarray, size: int, adjoint: bool, comb: np.ndarray) -> None:
    """Spread a view over the comb: by the projector's transpose, or else by linear interpolation."""
    step, width = view[STEP], len(detector)
    sharpness, one, zero = float32(1 / abs(step) if adjoint else 1), float32(1), float32(0)
    padded = np.zeros(width + 3, np.float32)
    for column in range(uint64(width)):
        padded[column + uint64(1)] = sharpness * detector[column]
    for phase in range(PHASES + 1):
        first = view[ORIGIN] + step * phase / PHASES + 1
        for tooth in range(_teeth_used(view, size)):
            position = min(max(first + step * tooth, 0.0), width + 1.0)
            whole = np.int32(position)
            fraction = float32(position - whole)
            left, right = max(one - sharpness * fraction, zero), max(one - sharpness * (one - fraction), zero)
            comb[phase, uint64(tooth)] = left * padded[uint64(whole)] + right * padded[uint64(whole) + uint64(1)]


@helper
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
    comb, transposed = _new_comb(len(image)), np.zeros(image.shape, np.float32)
    _transpose(image, transposed)
    for index in range(len(table)):
        _project_view(transposed if table[index, STEEP] else image, table[index], comb, sinogram[index])


@kernel
def back_project(sinogram: np.ndarray, table: np.ndarray, adjoint: bool, image: np.ndarray) -> None:
    """Fill ``image (size, size)`` from ``sinogram (view, column)``."""
    size = len(image)
    comb, other = _new_comb(size), np.zeros((size, size), np.float32)
    for steep in (1, 0):
        for index in range(len(table)):
            if table[index, STEEP] == steep:
                _fill_comb(sinogram[index], table[index], size, adjoint, comb)
                _add_comb(comb, table[index], -UNBOUNDED, UNBOUNDED, other if steep else image)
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
