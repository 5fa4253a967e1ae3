"""Angles from probabilities at each degree of a turn."""

import numpy as np
from scipy import ndimage

from ...model.circle import full_turn, wrapped

NEAR = 10  # degrees
UNNAMED, EVERYWHERE = 0.03, 200  # the probability that named peaks may leave over; and degrees that are all as likely


def peaks(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of ``(view, degree)``: the mean within the heaviest peak, and which degrees that covers."""
    best = ndimage.gaussian_filter1d(probabilities, NEAR / 3, mode="wrap").argmax(1)
    offsets = wrapped(np.arange(probabilities.shape[1]) - best[:, None])
    near = probabilities * (within := np.abs(offsets) <= NEAR)
    return full_turn(best + (near * offsets).sum(1) / near.sum(1)), within


def equivalents(probabilities: np.ndarray) -> str:
    """In words, the angles that one view may have."""
    if np.square(probabilities).sum() < 1 / EVERYWHERE:
        return "almost any angle"
    rest, angles = probabilities[None], []
    while rest.sum() > UNNAMED:
        (angle,), within = peaks(rest)
        rest = rest * ~within
        angles.append(round(angle) % 360)
    *others, last = (f"{angle}°" for angle in sorted(angles))
    return f"{', '.join(others)} and {last}" if others else f"any angle near {last}"
