"""From the last estimate to a fit, with every view's uncertainty and the verdict."""

import numpy as np

from ..model.circle import full_turn
from ..model.fit import UNKNOWN, AngleFit
from .distributions import equally_likely, uncertainties
from .estimate import Estimate
from .remarks import remarks
from .signs import Signs, verdict


def judge(estimate: Estimate) -> AngleFit:
    views, placed, signs = estimate.problem.views, estimate.placed, Signs.of(estimate)
    motion, inliers = placed.motion, placed.inliers
    uncertainty = np.sqrt(uncertainties(placed.offsets) ** 2 + placed.shared**2 + signs.bias**2)
    tilt = views.alignment.whole_tilt(motion.tilt)
    notes = [*map(str, views.history), *remarks(motion.shifts[inliers], motion.lifts[inliers], tilt)]
    if strays := np.count_nonzero(~inliers):
        notes.append(f"{strays} of {len(inliers)} views are blank, saturated or of something else, and are left out.")
    return AngleFit(
        full_turn(motion.angles - motion.angles[inliers.argmax()]),
        np.where(inliers, np.minimum(uncertainty, UNKNOWN), UNKNOWN),
        inliers,
        round(motion.centre, 6),
        motion.shifts,
        verdict(signs),
        tuple(notes),
        equally_likely(placed.offsets),
        lifts=motion.lifts,
        tilt=tilt,
    )
