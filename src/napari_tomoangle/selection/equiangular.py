"""From wanted directions to views that the scan has."""

import numpy as np

from ..metrics import wrapped


def separations(angles: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """``(direction, view)`` degrees; views half a turn apart are the same direction."""
    return np.abs(wrapped(np.asarray(angles) - np.asarray(directions)[:, None], 180))


def nearest_views(angles: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return separations(angles, directions).argmin(1)


def distinct_views(angles: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """For each direction in turn the nearest view not yet taken, and of a new direction while there is one."""
    taken = np.zeros(len(angles))
    views = []
    for distances in separations(angles, directions):
        views.append(int((distances + taken).argmin()))
        taken += 180 * (separations(angles, angles[views[-1:]])[0] < 0.01)
        taken[views[-1]] = np.inf
    return np.array(views)


def equiangular(angles: np.ndarray, count: int) -> np.ndarray:
    """``count`` views in even steps from the lowest angle, over the half turn or the part of it that was scanned."""
    folded = np.sort(angles % 180)
    gaps = np.diff(folded, append=folded[0] + 180)
    if gaps.max() <= 180 / count:
        return distinct_views(angles, angles.min() + np.arange(count) * 180 / count)
    return distinct_views(angles, folded[(gaps.argmax() + 1) % len(gaps)] + np.linspace(0, 180 - gaps.max(), count))
