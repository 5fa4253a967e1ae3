"""From scores over the 180 directions to a few directions: a threshold, then K-means on the circle."""

import numpy as np

from .equiangular import separations

KEPT_PER_CLUSTER = 14


def cluster_directions(scores: np.ndarray, count: int) -> np.ndarray:
    """``(count,)`` degrees, the best-scored first, from ``(180,)`` scores; negative scores mark missing views."""
    kept = np.argsort(-scores, kind="stable")[: max(count, min(KEPT_PER_CLUSTER * count, (scores >= 0).sum()))]
    weights = scores[kept].clip(0) + 1e-9
    between = separations(kept, kept)
    # Seeds are peaks, each damping its surroundings, so that the result needs neither chance nor restarts.
    damping = 1 - np.exp(-0.5 * (between * count / 45) ** 2)
    seeds, left = [], weights.copy()
    for _ in range(count):
        seeds.append(int(left.argmax()))
        left *= damping[seeds[-1]]
    centres, doubled = kept[seeds].astype(float), weights * np.exp(2j * np.deg2rad(kept))
    labels = np.full(len(kept), -1)
    for _ in range(30):
        before, labels = labels, separations(kept, centres).argmin(0)
        if (before == labels).all():
            break
        sums = (labels == np.arange(count)[:, None]) @ doubled
        centres = np.where(sums != 0, np.rad2deg(np.angle(sums)) / 2, centres)
    # A cluster stands for its best member: an edge is sharp in one view, and blurred 2° away.
    members = (labels == np.arange(count)[:, None]) * weights
    directions = np.where(members.any(1), kept[members.argmax(1)], centres)
    return directions[np.argsort(-members.max(1), kind="stable")] % 180
