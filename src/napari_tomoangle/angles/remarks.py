"""A fit's motion in words."""

import numpy as np

from ..model.geometry import is_horizontal


def remarks(shifts: np.ndarray, lifts: np.ndarray, tilt: float) -> list[str]:
    found = []
    if shifts.any():
        found.append(f"The views are shifted by {shifts.std():.2g} px (rms), which reconstruction undoes.")
    if lifts.any():
        found.append(f"The object moves along the axis by {lifts.std():.2g} px (rms), which reconstruction undoes.")
    if is_horizontal(tilt):
        found.append(f"The axis lies across the frames, at {tilt:.1f}°, so the slices follow their columns.")
    elif tilt:
        found.append(f"The axis leans by {tilt:.2f}°, which reconstruction undoes.")
    return found
