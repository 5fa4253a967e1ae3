"""What matching believes of an image: few edges, and nothing below zero."""

import numpy as np
from numpy import float32

from ..runtime.compiling import kernel


@kernel
def add_prior(images: np.ndarray, weight: float, rounding: float, floor: float, gradient: np.ndarray) -> float:
    """The cost of ``(band, row, column)`` images, whose gradient is added to ``gradient``.

    weight: of total variation, whose kink is smoothed over ``rounding``. floor: of the squared negative values.
    """
    size, cost, pull = images.shape[1], 0.0, float32(floor)
    down, right = np.zeros((size + 1, size + 1), np.float32), np.zeros((size + 1, size + 1), np.float32)
    for band in range(len(images)):
        image, slope = images[band], gradient[band]
        for row in range(size):
            here, below, edges, negative = image[row], image[min(row + 1, size - 1)], float32(0), float32(0)
            for column in range(size - 1):
                right[row + 1, column + 1] = here[column + 1] - here[column]
            for column in range(size):
                across, along = right[row + 1, column + 1], below[column] - here[column]
                length = np.sqrt(across * across + along * along + float32(rounding**2))
                edges += length - float32(rounding)
                right[row + 1, column + 1] = float32(weight) * across / length
                down[row + 1, column + 1] = float32(weight) * along / length
            for column in range(size):
                under = min(here[column], float32(0))
                negative += under * under
                outflow = right[row + 1, column + 1] + down[row + 1, column + 1]
                slope[row, column] += pull * under + right[row + 1, column] + down[row, column + 1] - outflow
            cost += weight * float(edges) + 0.5 * floor * float(negative)
    return cost
