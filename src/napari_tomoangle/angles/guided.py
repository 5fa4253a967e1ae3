"""Angles from the compass of a fine-tuned network, where the views alone leave them open.

The network cannot be asked whether it is right, so its angles must also make the views consistent.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from ..model.circle import full_turn
from ..model.fit import UNKNOWN, AngleFit
from ..model.verdict import Trouble, Verdict
from .conditioning import FEWEST_VIEWS, Conditioned
from .distributions import equally_likely, peaks, sampled_offsets, uncertainties
from .joint.centroids import axis_and_shifts
from .joint.curve import Points, fit_curve
from .joint.moments import Moments, around_centroids
from .scale import FEW_VIEWS
from .signs import MOST_AMBIGUITY, MOST_ERROR, SOME_TRUNCATION

CHECKED_MOMENTS, REFINING_MOMENTS = 5, 12  # the lowest, which even a few views fix more than once
SLACK, MOST_MISFIT = 2.0, 2.0  # degrees by which the angles may be out; and variances that may be left over then
FLAWS = 1e-3  # of a moment's power, which no angles explain
MOST_DOUBT = 0.5  # the probability away from a view's peak, from which the network does not know where it lies
TAKEN = "The angles rest on the fine-tuned network, since the views alone are too few or too noisy."


def guided(views: Conditioned, probabilities: np.ndarray, centre: float | None) -> AngleFit | None:
    """From the usable views' ``(view, degree)`` probabilities; None if they are vague, or the views refute them."""
    usable, (angles, near) = np.flatnonzero(views.usable), peaks(probabilities)
    doubts, offsets = (probabilities * ~near).sum(1), sampled_offsets(probabilities, angles)
    sure, uncertainty = doubts < MOST_DOUBT, np.minimum(uncertainties(offsets), UNKNOWN)
    if doubts.mean() > MOST_DOUBT or sure.sum() < FEWEST_VIEWS:
        return None
    moments = around_centroids(views, None if centre is None else views.from_detector(centre)).of_views(usable[sure])
    if _misfit(moments, angles[sure]) > MOST_MISFIT:  # a stage that jitters spoils only the centroids
        moments = moments.only(np.arange(1, len(moments.orders)))
        if _misfit(moments, angles[sure]) > MOST_MISFIT:
            return None
    if len(moments) < FEW_VIEWS:
        angles[sure] = _refined(moments, angles[sure], uncertainty[sure])

    if views.truncation > SOME_TRUNCATION:
        verdict = Verdict.against(Trouble.TRUNCATED)
    elif doubts.mean() > MOST_AMBIGUITY or np.median(uncertainty) > MOST_ERROR:
        verdict = Verdict.against(Trouble.FEW_VIEWS if len(usable) < FEW_VIEWS else Trouble.NOISY)
    else:
        verdict = Verdict.of_family(len(usable))
    centroids, width = views.offset + views.pitch * views.centroids[usable], 2 * views.to_detector(views.middle) + 1
    axis, shifts = axis_and_shifts(centroids, views.pitch * views.centroid_noise, angles, sure, round(width), centre)
    notes, every = (*map(str, views.history), TAKEN), np.ones(len(usable), bool)
    fit = AngleFit(
        full_turn(angles - angles[0]), uncertainty, every, axis, shifts, verdict, notes, equally_likely(offsets)
    )
    fit, still = fit.among(usable, np.zeros(len(views.usable))), views.alignment.still(np.zeros(len(views.usable)))
    return replace(fit, lifts=still.lifts, tilt=views.alignment.whole_tilt(still.tilt))


def _misfit(moments: Moments, angles: np.ndarray) -> float:
    """About 1 if the views are those of one object at about these angles."""
    moments = moments.only(np.arange(len(moments.orders))[:CHECKED_MOMENTS])
    speeds = (moments.prior * moments.harmonics**2)[:, 1:].sum(1) / 2
    curve = fit_curve(moments, Points.of_views(moments, np.deg2rad(angles)), 1 + speeds * np.deg2rad(SLACK) ** 2)
    return 2 * (curve.misfit + curve.size) / moments.values.size


def _refined(moments: Moments, angles: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
    """The most probable angles by the network and the views' consistency together."""
    moments = moments.only(np.arange(len(moments.orders))[:REFINING_MOMENTS])

    def cost(moves: np.ndarray) -> float:
        points = Points.of_views(moments, np.deg2rad(angles + uncertainty * moves))
        curve = fit_curve(moments, points, 1 + FLAWS * moments.power)
        return curve.misfit + curve.penalty + moves @ moves / 2

    return angles + uncertainty * minimize(cost, np.zeros(len(angles)), method="L-BFGS-B").x
