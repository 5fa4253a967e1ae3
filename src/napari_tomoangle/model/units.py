"""Angles in whatever unit they come, as degrees."""

import re
from typing import Any

import numpy as np

from ..runtime.checks import check_choice

UNITS = ("degrees", "radians")


def unit_named_in(text: str) -> str | None:
    """The unit that a header or an attribute names, if it names just one."""
    words = set(re.findall(r"[a-z]+|°", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))
    degrees = bool(words & {"°", "deg", "degs", "degree", "degrees", "grad"})
    radians = bool(words & {"rad", "rads", "radian", "radians"})
    return None if degrees == radians else UNITS[radians]


def in_degrees(angles: Any, unit: str | None) -> np.ndarray:
    """``(view,)`` float64. With no ``unit`` the values are degrees, unless they might as well be radians."""
    try:
        values = np.atleast_1d(np.asarray(angles, float).squeeze())
    except (TypeError, ValueError) as error:
        raise ValueError(f"The angles must be numbers: {error}") from error
    if values.ndim != 1 or not len(values):
        raise ValueError(f"The angles must be a list with one number per view, not an array of shape {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError(f"The angle of view {np.isfinite(values).argmin()} is not a finite number.")
    if unit is None and values.any() and np.abs(values).max() <= 2 * np.pi + 1e-2:
        raise ValueError(
            f"All angles lie between {values.min():.3g} and {values.max():.3g}, within 2π, so they may be radians "
            "rather than degrees. Say which with angle_unit='radians' or 'degrees' (--angle-unit)."
        )
    return np.rad2deg(values) if unit is not None and check_choice("angle_unit", unit, UNITS) == "radians" else values
