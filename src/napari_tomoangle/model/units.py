"""Angles in whatever unit they come, as degrees."""

import math
import re
from typing import Any

import numpy as np

from ..runtime.checks import check_choice

DEGREES_PER = {
    "degrees": 1.0,
    "radians": 180 / math.pi,
    "mrad": 0.18 / math.pi,
    "mdeg": 1e-3,
    "turns": 360.0,
    "gon": 0.9,
}
_SPELLINGS = {
    "degrees": "° deg degs degree degrees grad",
    "radians": "rad rads radian radians",
    "mrad": "mrad mrads millirad milliradian milliradians",
    "mdeg": "mdeg millideg millidegree millidegrees",
    "turns": "turn turns rev revs revolution revolutions",
    "gon": "gon",
}
UNIT_WORDS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
SHORTEST_ARC = 8 * math.pi + 0.1  # in degrees hardly a scan; in radians four turns
GOLDEN_STEPS = np.outer([180, 360], [(math.sqrt(5) - 1) / 2, (3 - math.sqrt(5)) / 2]).ravel()
ROUND = 0.01  # degrees: people type no finer steps
EXACT = 2e-5  # relative; what is left of a round number after six digits in another unit


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|°", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text).lower())


def unit_named_in(text: str) -> str | None:
    """The unit that a column's name or an attribute names, if it names just one."""
    units = {UNIT_WORDS[word] for word in words_in(text) if word in UNIT_WORDS}
    return units.pop() if len(units) == 1 else None


def in_degrees(angles: Any, unit: str | None) -> np.ndarray:
    """``(view,)`` float64. With no ``unit`` the values are degrees, unless they might as well be something else."""
    try:
        values = np.atleast_1d(np.asarray(angles, float).squeeze())
    except (TypeError, ValueError) as error:
        raise ValueError(f"The angles must be numbers: {error}") from error
    if values.ndim != 1 or not len(values):
        raise ValueError(f"The angles must be a list with one number per view, not an array of shape {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError(f"The angle of view {np.isfinite(values).argmin()} is not a finite number.")
    if unit is None and (other := _other_unit(values)):
        raise ValueError(
            f"The angles run from {values.min():.4g} to {values.max():.4g}, and may be {other} rather than degrees. "
            f"Say which with angle_unit='{other}' or 'degrees' (--angle-unit)."
        )
    return values * DEGREES_PER[check_choice("angle_unit", unit or "degrees", DEGREES_PER)]


def _other_unit(values: np.ndarray) -> str | None:
    if not np.ptp(values):
        return None
    if np.abs(values).max() <= 2 * np.pi + ROUND:
        return "radians"
    if _is_round(values):
        return None
    if np.ptp(values) < SHORTEST_ARC:
        return "radians"
    return next((unit for unit in ("radians", "mrad") if _is_round(values * DEGREES_PER[unit], strictly=True)), None)


def _is_round(degrees: np.ndarray, strictly: bool = False) -> bool:
    """Whether they are what a person would ask of a stage: even steps that are round, golden, or fill half turns."""
    steps = np.diff(degrees)
    step = abs(float(steps.mean()))
    if len(steps) < 2 or np.ptp(steps) > ROUND * step:
        return not strictly and np.allclose(degrees, np.round(degrees * 2) / 2)
    wanted = [*GOLDEN_STEPS, *(np.rint(step * count / 180) * 180 / count for count in (len(steps), len(degrees)))]
    wanted += [round(step) if strictly else round(step / ROUND) * ROUND]
    return bool(np.isclose(step, wanted, EXACT if strictly else EXACT / 5, 0).any()) and (not strictly or step < 360)
