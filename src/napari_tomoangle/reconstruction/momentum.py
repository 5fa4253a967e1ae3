"""SART with Nesterov's momentum under total variation, for few views, where plain sweeps only creep."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..projectors.protocol import UNBOUNDED, Projector
from .total_variation import TotalVariation

MOST_MOMENTUM = 0.95  # beyond this the clipped updates start to circle


def momentum_sweeps(
    operator: Projector,
    sinograms: np.ndarray,
    sweeps: int,
    relaxation: float,
    smoothing: float,
    lower: float = 0.0,
    upper: float = UNBOUNDED,
) -> Iterator[Any]:
    """The bounded images after each sweep, as the projector's arrays. Changes to them carry on."""
    data = operator.put(sinograms)
    images = previous = operator.put(np.zeros(operator.geometry.volume_shape(sinograms.shape), np.float32))
    variation = TotalVariation(images)
    for sweep in range(sweeps):
        images, previous = images + min(MOST_MOMENTUM, sweep / (sweep + 3)) * (images - previous), images
        operator.correct(images, data, operator.scattered_order, relaxation, lower, upper)
        variation.smooth(images, smoothing)
        yield images


def momentum_image(
    operator: Projector, sinogram: np.ndarray, sweeps: int, relaxation: float, smoothing: float, lower: float = 0.0
) -> Any:
    """The last of `momentum_sweeps`."""
    return deque(momentum_sweeps(operator, sinogram, sweeps, relaxation, smoothing, lower), 1).pop()
