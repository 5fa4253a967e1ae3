"""What alignment solves for, and how far it may move each part."""

from dataclasses import dataclass, replace

import numpy as np

from ..model.circle import swing_design

CENTRE_SPREAD = 0.05  # of the detector's width: how far from its middle axes usually lie
SLIGHT = 0.05  # pixels, rms
FREE_WARPS = 5.0  # `Leeway.warps` for views that an image explains
INDEPENDENT_SHIFTS = 8  # in a scan that drifts


@dataclass(frozen=True, eq=False)
class Motion:
    """As in an `AngleFit`, of an upright stack. fan: one over the source's distance from the axis, in pixels."""

    angles: np.ndarray
    shifts: np.ndarray
    lifts: np.ndarray
    centre: float
    tilt: float = 0.0
    fan: float = 0.0

    @classmethod
    def steady(cls, angles: np.ndarray, centre: float, fan: float = 0.0) -> Motion:
        return cls(angles, np.zeros(len(angles)), np.zeros(len(angles)), centre, fan=fan)

    def of_views(self, views: np.ndarray) -> Motion:
        return replace(self, angles=self.angles[views], shifts=self.shifts[views], lifts=self.lifts[views])

    def leaning(self, degrees: float, columns: np.ndarray | None = None) -> Motion:
        """With the tilt changed by a little, and the axis, or else these ``columns``, where it was on the detector."""
        radians, across = np.deg2rad(degrees), self.centre + self.shifts if columns is None else columns
        shifts, lifts = self.shifts + radians * self.lifts, self.lifts - radians * (across - across.mean())
        return replace(self, shifts=shifts, lifts=lifts, tilt=self.tilt + degrees)

    def without_slight(self, radius: float, height: float) -> Motion:
        """Without a drift or a lean that moves nothing in an object of this radius and height visibly."""
        return replace(
            self,
            shifts=self.shifts * (self.shifts.std() > SLIGHT),
            lifts=self.lifts * (self.lifts.std() > SLIGHT),
            tilt=self.tilt * (abs(np.deg2rad(self.tilt)) * max(radius, height / 2) > 2 * SLIGHT),
        )

    def centred(self, width: int, centre: float | None = None) -> Motion:
        """With the object in its mean position: no parallel view can tell a swing of the shifts from its place."""
        design, columns = swing_design(self.angles), self.centre + self.shifts
        if not self.shifts.any():
            return replace(self, lifts=self.lifts - self.lifts.mean())
        if self.fan:
            centre = float(columns.mean()) if centre is None else centre
            return replace(self, shifts=columns - centre, lifts=self.lifts - self.lifts.mean(), centre=centre)
        if centre is None:  # over a short arc it can hardly be told from a swing, and then stays near the middle
            middle = (width - 1) / 2
            rest = columns - design @ np.linalg.lstsq(design, columns)[0]
            pull = rest @ rest / INDEPENDENT_SHIFTS / (CENTRE_SPREAD * width) ** 2
            gram = design.T @ design + np.diag([pull, 0, 0])
            centre = middle + float(np.linalg.lstsq(gram, design.T @ (columns - middle))[0][0])
        shifts = columns - centre - design[:, 1:] @ np.linalg.lstsq(design[:, 1:], columns - centre)[0]
        return replace(self, shifts=shifts, lifts=self.lifts - self.lifts.mean(), centre=centre)


@dataclass(frozen=True, eq=False)
class Leeway:
    """The prior: standard deviations of the angles about ``log``, and of the shifts and lifts about 0. 0 holds them.

    centre, fan: whether they may move. scale: whether the arc as a whole may stretch.
    learned: whether the deviations are only a first guess, which the data is to correct.
    warps: degrees, a further prior on the smoothest moves of the angles, which the model's flaws pull on.
    """

    log: np.ndarray
    angles: float = 0.0
    shifts: float = 0.0
    lifts: float = 0.0
    centre: bool = False
    fan: bool = False
    scale: bool = True
    learned: bool = False
    warps: float = 0.7

    @property
    def of_each_view(self) -> np.ndarray:
        return np.array([self.angles, self.shifts, self.lifts])

    def departures(self, motion: Motion) -> np.ndarray:
        """``(view, 3)`` in the order of `of_each_view`."""
        return np.column_stack([motion.angles - self.log, motion.shifts, motion.lifts])
