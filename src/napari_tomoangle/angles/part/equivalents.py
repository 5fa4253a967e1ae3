"""The angles that a view of a symmetric part may have."""

import numpy as np

from ..distributions import peaks

UNNAMED, EVERYWHERE = 0.03, 200  # the probability that named peaks may leave over; and degrees that are all as likely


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
