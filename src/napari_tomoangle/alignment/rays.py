"""The views of an image as smooth functions of their angles and shifts, and the way back."""

import numpy as np

from ..model.circle import HALF_TURN
from ..model.geometry import Geometry
from ..projectors import projector
from . import splines

SHARPENING = np.float32(0.2)  # undoes the splines' blur along the angle
CLEARANCE = 3  # nodes between a ray and the dense sinogram's edge


class Rays:
    """The ``size²`` images are projected at even angles, and any ray within ``reach`` of the axis is read off that."""

    def __init__(self, size: int, reach: float) -> None:
        self.count, self.width = size, 2 * (int(reach) + CLEARANCE + 1)
        self.operator = projector(Geometry.steady(np.arange(size) * HALF_TURN / size, size, self.width))

    def places(self, angles: np.ndarray, offsets: np.ndarray, fan: float) -> tuple[np.ndarray, np.ndarray]:
        """In the dense sinogram, of ``(view, ray)`` ``offsets`` from the axis in views at these ``angles``."""
        degrees = angles.astype(np.float32)[:, None] + 0 * offsets
        if fan:
            slant = np.arctan(np.float32(fan) * offsets)
            degrees, offsets = (degrees - np.rad2deg(slant)) % (2 * HALF_TURN), np.sin(slant) / np.float32(fan)
        columns = offsets + np.float32((self.width - 1) / 2)
        return degrees * np.float32(self.count / HALF_TURN) + 1, columns.clip(1, self.width - CLEARANCE)

    def dense(self, images: np.ndarray) -> np.ndarray:
        """``(band, line, column)`` over a full turn, with the lines that the splines need on either side."""
        half = self.operator(images)
        turn = _sharpened(np.concatenate([half, half[..., ::-1]], 1))
        return np.concatenate([turn[:, -1:], turn, turn[:, :CLEARANCE]], 1)

    def read(self, dense: np.ndarray, places: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """``(3, view, ray)`` of one band: the values, and their slopes per degree and per pixel of offset."""
        result = splines.sample(dense, *places)
        result[1] *= np.float32(self.count / HALF_TURN)
        return result

    def transpose(self, dense: np.ndarray) -> np.ndarray:
        """Of `dense`."""
        turn = dense[:, 1:-CLEARANCE].copy()
        turn[:, -1] += dense[:, 0]
        turn[:, :CLEARANCE] += dense[:, -CLEARANCE:]
        turn = _sharpened(turn)
        return self.operator.transpose(turn[:, : self.count] + turn[:, self.count :, ::-1])


def _sharpened(turn: np.ndarray) -> np.ndarray:
    return (1 + 2 * SHARPENING) * turn - SHARPENING * (np.roll(turn, 1, 1) + np.roll(turn, -1, 1))
