"""Back-projection of parallel views through their spectra, whose cost grows only with the number of pixels.

By the slice theorem each spectrum is a line through the image's. The lines are spread onto a finer grid by a small
kernel (Barnett et al., SIAM J. Sci. Comput. 41, C479, 2019), whose own transform is divided out afterwards.
"""

from functools import lru_cache

import numpy as np
from numpy import float32, uint64
from scipy import fft

from ..model.geometry import Geometry
from ..runtime.compiling import add_scaled, kernel
from ..runtime.threads import shares

TAPS, PHASES = 4, 1024  # of the kernel along each axis, and the places within a cell that it is tabled for
FINER, SHARPNESS = 1.35, 7.7  # the grid, against the image's own; and the kernel's shape that suits it
VIEWS_AT_ONCE = 32  # their spectra stay in the cache
RIM = TAPS  # cells around the half plane


def gridded(geometry: Geometry, sinogram: np.ndarray, weights: np.ndarray, response: np.ndarray) -> np.ndarray:
    """``(size, size)`` the sum of the views, times ``(view, 1)`` or ``(view, column)`` weights, through a filter.

    response: the filter's ``rfft``, of an even length with which each view repeats.
    """
    size, middle, length = geometry.size, geometry.size // 2, 2 * (len(response) - 1)
    response = np.concatenate([response[:1] / 2, response[1:-1], response[-1:] / 2]).astype(float)
    half = fft.next_fast_len(max(int(FINER * size / 2) + 1, 2 * RIM), real=True)
    cos, sin = np.cos(np.deg2rad(geometry.angles)), np.sin(np.deg2rad(geometry.angles))
    origins = geometry.centres + (middle - (size - 1) / 2) * (cos - sin)
    lines = np.stack([2 * half * cos, -2 * half * sin, 2 * np.pi * origins], 1) / length
    grid = np.zeros((2 * half + 2 * RIM, half + 2 * RIM), np.complex64)
    order = np.argsort(geometry.angles % 180)  # neighbours write to the same cells
    padded = np.zeros((VIEWS_AT_ONCE, length), np.float32)
    for first in range(0, len(order), VIEWS_AT_ONCE):
        views = order[first : first + VIEWS_AT_ONCE]
        np.multiply(sinogram[views], weights[views], out=padded[: len(views), : geometry.width])
        _spread(fft.rfft(padded[: len(views)]), response, lines[views], _taps(), grid.view(np.float32))
    grid[RIM : 2 * RIM] += grid[-RIM:]
    grid[-2 * RIM : -RIM] += grid[:RIM]

    places = np.arange(size) - middle
    gains = _gains(size, half)
    rows = fft.ifft(grid[RIM:-RIM], axis=0, norm="forward", overwrite_x=True)[places]
    rows *= (gains * (1 - 2 * (places % 2)) / length).astype(np.float32)[:, None]
    # Only the real part counts, so what lies beyond the half plane is folded back.
    inner = rows[:, RIM : RIM + half + 1]
    inner[:, : RIM + 1] += rows[:, RIM::-1].conj()
    inner[:, : -RIM - 1 : -1] += rows[:, RIM + half :].conj()
    image = np.empty((size, size), np.float32)
    for some in shares(size, size // VIEWS_AT_ONCE):
        whole = fft.irfft(inner[some], norm="forward")
        image[some] = np.hstack([whole[:, 2 * half - middle :], whole[:, : size - middle]]) * gains
    return image


def _shape(distances: np.ndarray) -> np.ndarray:
    return np.exp(SHARPNESS * (np.sqrt(np.maximum(1 - (2 * distances / TAPS) ** 2, 0)) - 1))


@lru_cache(maxsize=1)
def _taps() -> np.ndarray:
    return _shape(np.arange(TAPS) - 1 - (np.arange(PHASES)[:, None] + 0.5) / PHASES).astype(np.float32)


@lru_cache(maxsize=16)
def _gains(size: int, half: int) -> np.ndarray:
    distances = (np.arange(64) + 0.5) * TAPS / 128
    waves = np.cos(np.pi * np.outer(np.arange(size) - size // 2, distances) / half)
    return (1 / (TAPS * (waves * _shape(distances)).mean(1))).astype(np.float32)


@kernel
def _spread(spectra: np.ndarray, response: np.ndarray, lines: np.ndarray, taps: np.ndarray, grid: np.ndarray) -> None:
    """lines: ``(view, 3)`` how the column, the row and the phase advance. grid: of real and imaginary parts in turn."""
    cells, weights, stride, count = grid.reshape(-1), taps.reshape(-1), uint64(grid.shape[1]), spectra.shape[1]
    for view in range(len(lines)):
        side = 1.0 if lines[view, 0] >= 0 else -1.0
        across, down = side * PHASES * lines[view, 0], side * PHASES * lines[view, 1]
        phase, turn = 1 + 0j, complex(np.cos(lines[view, 2]), np.sin(lines[view, 2]))
        for frequency in range(count):
            value = spectra[view, frequency] * phase * response[frequency]
            real, imaginary, phase = float32(value.real), float32(side * value.imag), phase * turn
            x = uint64(np.int64((RIM - 1) * PHASES + across * frequency))
            y = uint64(np.int64((len(grid) // 2 - 1) * PHASES + down * frequency))
            at = y // uint64(PHASES) * stride + x // uint64(PHASES) * uint64(2)
            x, y = x % uint64(PHASES) * uint64(TAPS), y % uint64(PHASES) * uint64(TAPS)
            a, b, c, d = weights[x], weights[x + uint64(1)], weights[x + uint64(2)], weights[x + uint64(3)]
            row = (a * real, a * imaginary, b * real, b * imaginary, c * real, c * imaginary, d * real, d * imaginary)
            for line in range(TAPS):
                add_scaled(cells, at + uint64(line) * stride, weights[y + uint64(line)], row)
