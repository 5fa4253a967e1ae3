"""Sums on the circle, in degrees. A *direction* is an angle within a half turn: all that parallel rays depend on."""

from dataclasses import dataclass

import numpy as np

HALF_TURN = 180
CLOSED_ARC = 165  # degrees; a longer one meets its own mirror image, which fixes its length
SHORT = 145  # degrees; over a shorter arc an image can take up a wrong scale of the angles, or a lean


def wrapped(degrees: np.ndarray, period: float = 360) -> np.ndarray:
    """Wrap to ± half the period."""
    return (degrees + period / 2) % period - period / 2


def full_turn(degrees: np.ndarray) -> np.ndarray:
    """Wrap to [0, 360)."""
    return degrees % 360 % 360  # once leaves a tiny negative angle at exactly 360


def folded(degrees: np.ndarray) -> np.ndarray:
    """The directions of these angles, in [0, 180)."""
    return np.asarray(degrees) % HALF_TURN % HALF_TURN


def separations(angles: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """``(direction, view)`` how far each view's direction is from each of ``directions``."""
    return np.abs(wrapped(np.asarray(angles) - np.asarray(directions)[:, None], HALF_TURN))


@dataclass(frozen=True, eq=False)
class Gaps:
    """The views in ``order`` around a circle, their ``places`` on it, and the ``widths`` from each to the next."""

    order: np.ndarray
    places: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, angles: np.ndarray, period: float = HALF_TURN) -> Gaps:
        places = np.asarray(angles, float) % period
        order = np.argsort(places, kind="stable")
        return cls(order, places[order], np.diff(places[order], append=places[order[:1]] + period))


@dataclass(frozen=True)
class Arc:
    """The range of directions that views cover, and the widest gap within it."""

    middle: float
    length: float
    inner_gap: float

    @classmethod
    def of(cls, angles: np.ndarray) -> Arc:
        gaps = Gaps.of(angles)
        length = HALF_TURN - gaps.widths.max()
        return cls(gaps.places[gaps.widths.argmax()] - length / 2, length, np.sort(gaps.widths)[-2:][0])

    def offsets(self, angles: np.ndarray) -> np.ndarray:
        """Each direction's distance from the middle, with its sign."""
        return wrapped(angles - self.middle, HALF_TURN)


def swing_design(angles: np.ndarray) -> np.ndarray:
    """``(view, 3)``: 1, cos θ and sin θ, of which a centroid's path is made."""
    radians = np.deg2rad(angles)
    return np.stack([np.ones(len(angles)), np.cos(radians), np.sin(radians)], 1)


def frame_change(estimated: np.ndarray, true: np.ndarray) -> tuple[int, float]:
    """The ``sign`` and ``offset`` for which ``sign * estimated + offset`` is nearest to ``true`` (degrees)."""
    best = (np.inf, 1, 0.0)
    for sign in (1, -1):
        differences = true - sign * estimated
        # The doubled angle finds the offset even if half the views are half a turn out.
        halved = np.rad2deg(np.angle(np.exp(2j * np.deg2rad(differences)).sum())) / 2
        halved += np.median(wrapped(differences - halved, 180))
        for offset in (halved, halved + 180):
            best = min(best, (np.abs(wrapped(differences - offset)).mean(), sign, float(offset)))
    return best[1:]


def in_frame_of(estimated: np.ndarray, true: np.ndarray) -> np.ndarray:
    """``estimated``, turned and mirrored as a whole, each within half a turn of its ``true`` angle."""
    sign, offset = frame_change(estimated, true)
    return true + wrapped(sign * estimated + offset - true)


def posterior_angles(probabilities: np.ndarray) -> np.ndarray:
    """Degrees from ``(view, bin)`` over a full turn: the mean doubled angle, halved, on the heavier side."""
    radians = np.linspace(0, 2 * np.pi, probabilities.shape[1], endpoint=False)
    waves = np.stack([np.cos(radians), np.sin(radians), np.cos(2 * radians), np.sin(2 * radians)], axis=1)
    cos, sin, cos2, sin2 = (probabilities @ waves.astype(probabilities.dtype)).T.astype(float)
    halved = np.arctan2(sin2, cos2) / 2
    return np.rad2deg(halved + np.pi * (cos * np.cos(halved) + sin * np.sin(halved) < 0)) % 360
