"""From wanted directions to views that the scan has."""

import numpy as np

from ..model.circle import HALF_TURN, Arc, separations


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
    arc, step = Arc.of(angles), HALF_TURN / count
    if arc.length >= HALF_TURN - step:
        return distinct_views(angles, angles.min() + step * np.arange(count))
    return distinct_views(angles, arc.middle + np.linspace(-arc.length / 2, arc.length / 2, count))
