"""FBP's weights: how much each ray counts, where some lines are seen more often than others."""

import numpy as np

from ...model.circle import HALF_TURN, Gaps, wrapped
from ...model.geometry import Geometry
from ..support import WEDGE, edge_distances, widest_step

LONGEST_FADE = 32  # columns; within the rest of the overlap, equal weights let noise average out best
TURN_FADE = 30  # degrees at each end of a short scan


def ray_weights(geometry: Geometry, sides: np.ndarray | None, sharing: float) -> np.ndarray:
    """``(view, column)`` or ``(view, 1)`` radians. sides: the `offset_weights`, if they apply.

    Views within ``sharing`` degrees share their weights, since equal weights let noise average out best.
    """
    turn = Gaps.of(geometry.angles, 2 * HALF_TURN)
    if geometry.fan:
        return _of_a_fan(geometry, turn, 1.0 if sides is None else sides, sharing)
    gaps = geometry.gaps if sides is None else turn
    # A missing wedge is spread over all views, since its two neighbours would draw streaks across the image.
    weights = _shares(gaps, np.minimum(gaps.widths, max(WEDGE, 2 * gaps.widths.mean())), sharing)
    return weights * np.pi / weights.sum() * (1.0 if sides is None else sides)


def offset_weights(wide: Geometry, measured: Geometry) -> np.ndarray:
    """``(view, column)`` for a full turn, in which lines beyond the nearer edge are seen once, not twice.

    A line's two weights sum to 2, and fade smoothly at that edge, since the ramp would make a streak of a step.
    """
    distances = edge_distances(measured)
    towards_far = (np.arange(wide.width) - wide.centres[:, None]) * (1 if distances[0] < distances[1] else -1)
    overlap = max(distances.min() - np.abs(measured.poses.shifts).max(), 1)
    fade = min(overlap, LONGEST_FADE)
    return 1 + np.sign(towards_far) * _rise((np.abs(towards_far) - overlap + fade) / fade)


def _of_a_fan(geometry: Geometry, turn: Gaps, sides: np.ndarray | float, sharing: float) -> np.ndarray:
    """Each ray shares its line with one from the other side, as far as that was measured.

    This is Parker's weighting for any gaps (Noo et al., Phys. Med. Biol. 47, 2525, 2002).
    """
    missing = turn.widths > widest_step(turn)
    step = turn.widths[~missing].mean() if not missing.all() else WEDGE

    def measured(angles: np.ndarray) -> np.ndarray:
        """1 within the scan, and fading to 0 towards a missing range."""
        result = np.ones(angles.shape)
        for start, width in zip(turn.places[missing], turn.widths[missing], strict=True):
            result *= _rise((np.abs(wrapped(angles - start - width / 2)) - (width - step) / 2) / TURN_FADE)
        return result

    angles, offsets = geometry.angles[:, None], np.arange(geometry.width) - geometry.centres[:, None]
    own = (measured(angles) + 1e-6) * sides
    other = measured(angles + HALF_TURN - 2 * np.rad2deg(np.arctan(geometry.fan * offsets))) * (2 - sides)
    weights = np.deg2rad(_shares(turn, np.where(missing, step, turn.widths), sharing)) * own / (own + other + 1e-30)
    return weights * max(1.0, np.pi / weights.sum(0).mean()) if missing.any() else weights


def _shares(gaps: Gaps, widths: np.ndarray, sharing: float) -> np.ndarray:
    """``(view, 1)`` the degrees that each view stands for."""
    groups = np.rint(gaps.places / sharing).astype(int)
    weights = np.empty(len(widths))
    weights[gaps.order] = (np.bincount(groups, widths + np.roll(widths, 1)) / np.bincount(groups).clip(1))[groups]
    return weights[:, None] / 2


def _rise(places: np.ndarray) -> np.ndarray:
    return np.sin(np.pi / 2 * np.clip(places, 0, 1)) ** 2
