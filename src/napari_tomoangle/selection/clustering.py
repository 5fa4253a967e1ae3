"""From scores over the 180 directions to a few directions: a threshold, then K-means on the circle."""

from functools import lru_cache

import numpy as np

from ..model.circle import separations

KEPT_PER_CLUSTER = 16


@lru_cache(maxsize=32)
def damping(count: int) -> np.ndarray:
    """``(180, 180)`` the factor by which choosing one direction lowers the worth of each other one."""
    directions = np.arange(180)
    return 1 - np.exp(-0.5 * (separations(directions, directions) * count / 80) ** 2)


def cluster_directions(scores: np.ndarray, count: int) -> np.ndarray:
    """``(count,)`` degrees, the best first, from ``(180,)`` scores; negative scores mark missing views."""
    kept = np.argsort(-scores, kind="stable")[: max(count, min(KEPT_PER_CLUSTER * count, (scores >= 0).sum()))]
    worth, dampers = scores[kept].clip(0).astype(float) + 1e-9, damping(count)[np.ix_(kept, kept)]

    def peaks(allowed: np.ndarray) -> np.ndarray:
        """The best direction of each row of ``allowed`` in turn, each damping the worth of its neighbours."""
        left, found = worth.copy(), []
        for row in allowed:
            found.append((left * row).argmax())
            left *= dampers[found[-1]]
        return kept[found]

    # Seeding with peaks spares K-means chance and restarts. Doubled, 0° and 180° are one direction.
    centres, doubled = peaks(np.ones((count, 1))).astype(float), worth * np.exp(2j * np.deg2rad(kept))
    members = np.zeros((count, len(kept)), bool)
    for _ in range(30):
        before, members = members, separations(kept, centres).argmin(0) == np.arange(count)[:, None]
        if np.array_equal(before, members):
            break
        centres = np.where(members.any(1), np.rad2deg(np.angle(members @ doubled)) / 2, centres)
    # A cluster stands for its best member, not its centre: an edge is sharp in one view, and blurred 2° away.
    return peaks(members + 1e-6)
