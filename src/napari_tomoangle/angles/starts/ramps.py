"""Starts for views in the order of acquisition."""

from collections.abc import Callable

import numpy as np

from ...runtime.threads import thread_map
from ..joint.curve import Points, fit_curve
from ..joint.em import converge, straightened
from ..joint.expectation import expect
from ..joint.moments import Moments
from ..joint.order import step_probabilities
from .candidates import SETTLING_BINS, SETTLING_ROUNDS, Candidate, distinct

RAMP_TOTALS = range(90, 811, 45)  # degrees
PARTS, FEWEST_VIEWS = np.array([1, 2, 4]), 20  # the whole, the first half and the first quarter
LEAST_CHANGE = 0.2  # between two views, in noise variances per moment, so that a ramp never stands still
RAMP_ERROR = 0.05  # the share of the moments' power that a rough ramp may leave unexplained
RAMP_WARPS = 6  # a ramp starts farther off than other starts


def ramp_starts(moments: Moments, report: Callable[[], None]) -> list[Candidate]:
    """For views in order: steady turning, in time or in appearance, through the total that fits best.

    An uneven speed soon outruns any ramp, so the first half and the first quarter are tried by themselves too,
    and the order then carries their curve on to the other views.
    """
    values = moments.with_mirrors()[0]
    change = np.sqrt(
        np.maximum(np.square(np.diff(values, axis=0)).sum(1) - 2 * values.shape[1], LEAST_CHANGE * values.shape[1])
    )
    variance = np.full(len(moments.orders), 1 + RAMP_ERROR * moments.power.mean())

    def follow(ramp: np.ndarray) -> Candidate:
        report()
        part, ramp = moments.of_views(slice(len(ramp))), ramp / ramp[-1]
        curves = {
            total: fit_curve(part, Points.of_views(part, np.deg2rad(ramp * total)), variance) for total in RAMP_TOTALS
        }
        total = min(curves, key=lambda total: curves[total].misfit + curves[total].penalty)
        radians = straightened(part, np.deg2rad(ramp * total), RAMP_WARPS)[0]
        start = converge(part, Points.of_views(part, radians), SETTLING_ROUNDS, SETTLING_BINS, np.rad2deg(radians))
        angles = expect(
            moments, start.curve, SETTLING_BINS, steps=step_probabilities(start.angles, SETTLING_BINS)
        ).angles()
        return Candidate.of(
            converge(moments, Points.of_views(moments, np.deg2rad(angles)), 2, SETTLING_BINS, angles), moments
        )

    lengths = [length for length in len(moments) // PARTS if length >= min(FEWEST_VIEWS, len(moments))]
    ramps = [ramp[:length] for ramp in (np.arange(len(moments)), np.append(0, np.cumsum(change))) for length in lengths]
    return distinct(thread_map(follow, ramps), 2)
