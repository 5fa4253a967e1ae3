"""Fans and cones in the joint method: their views are made parallel, and an undeclared one is named."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ..alignment.aligning import CLEARLY_BETTER
from ..alignment.drift import lifts_from_sums
from ..alignment.lean import lean
from ..alignment.locating import level_row
from ..alignment.motion import Motion
from ..alignment.rebinning import FINE, QUICK, as_parallel
from ..alignment.source import FAN_SIZE, better_source
from ..model.circle import frame_change, in_frame_of
from ..model.geometry import Cone, is_horizontal
from ..preparation.hardening import hardening_in
from ..runtime.progress import Progress, Update
from .conditioning import Conditioned, of_frames
from .estimate import Estimate, Problem
from .imaging import FEWEST_VIEWS, leeway_for, matched_views, shared_part
from .joint.divergent import FanFit
from .joint.moments import around_centroids
from .signs import Signs
from .starts.candidates import WRONG, disagreement
from .starts.fans import fan_search
from .starts.search import polished

CONE_ROUNDS, SETTLED = 7, 0.4  # at most; degrees
CLEAR_SENSE = 30  # log evidence
MIRROR_FIXED = "Unlike parallel beams, a fan tells the object from its mirror image: the sense of turning was found."
MIRROR_OPEN = "These views fit either sense of turning, so the slice may be the object's mirror image."
FAN_GAIN = 0.9  # of the misfit
SUSPECT_MISFIT, SUSPECT_AMBIGUITY = 0.04, 0.003  # from which a fan may have misled the search


def made_parallel(estimate: Estimate, progress: Progress) -> Estimate:
    """Solve a declared fan or cone in low orders, and go on with its views as parallel beams would give them."""
    problem, raw = estimate.problem, estimate.problem.views
    if not raw.alignment.fan:
        return estimate
    best, *others = _searched(estimate, raw.alignment.fan * raw.pitch, [], progress)
    mirrored = max((other.evidence for other in others if _sense(other, best) < 0), default=-np.inf)
    note = MIRROR_FIXED if best.evidence - mirrored > CLEAR_SENSE else MIRROR_OPEN
    motion = _placed(estimate, best)
    for _ in range(CONE_ROUNDS * (raw.alignment.frames.cone is not None)):
        progress(Update("Making the views parallel", 0.7))
        before, motion = motion, _as_a_cone(problem, motion)
        if (motion.angles - before.angles).std() < SETTLED:
            break
    progress(Update("Making the views parallel", 0.9))
    views, start = _parallel(raw, motion, FINE), np.where(raw.usable, motion.angles, np.nan)
    views = replace(views, history=(*raw.history, *views.history, note), fan_fit=start)
    axis = None if problem.axis is None else views.from_detector(raw.to_detector(problem.axis))
    return Estimate(replace(problem, views=views, axis=axis, starts=[start]), around_centroids(views, axis))


def flatten(estimate: Estimate, progress: Progress) -> Estimate:
    """Make a cone's rows fans for matching, and see whether the fit agrees with the fan's own."""
    views, placed = estimate.problem.views, estimate.placed
    if views.fan_fit is None:
        return estimate
    progress(Update("Making the rows fans", 0))
    contested = disagreement(placed.motion.angles[placed.inliers], views.fan_fit[placed.inliers]) > WRONG
    views = replace(views, alignment=views.alignment.flattened(placed.motion))
    return replace(estimate, problem=replace(estimate.problem, views=views), contested=contested)


def try_fan(estimate: Estimate, progress: Progress) -> Estimate:
    """See whether rays from a point, or from another than was declared, explain the views better."""
    views, alignment = matched_views(estimate)
    if len(views) < FEWEST_VIEWS:
        return estimate
    progress(Update("Trying a fan beam", 0))
    motion, signs = estimate.placed.motion, Signs.of(estimate)
    if not alignment.fan and not signs.noisy and (signs.misfit > SUSPECT_MISFIT or signs.ambiguity > SUSPECT_AMBIGUITY):
        fan = _searched(estimate, None, [np.deg2rad(motion.angles[estimate.problem.searched])], progress)[0]
        rival = replace(_placed(estimate, fan), lifts=motion.lifts, tilt=motion.tilt).of_views(views)
        own, other = (
            alignment.glance(one, leeway_for(estimate, alignment, one), FAN_SIZE)
            for one in (motion.of_views(views), rival)
        )
        if other.misfit < FAN_GAIN * own.misfit:
            flat = replace(rival, fan=0.0)
            source = better_source(alignment, flat, leeway_for(estimate, alignment, flat), FAN_GAIN)
            return replace(
                estimate,
                source=source,
                contested=estimate.contested or disagreement(rival.angles, motion.angles[views]) > WRONG,
            )
    motion = motion.of_views(views)
    gain = CLEARLY_BETTER if alignment.fan else FAN_GAIN  # any change flatters a failed search
    return replace(estimate, source=better_source(alignment, motion, leeway_for(estimate, alignment, motion), gain))


def _as_a_cone(problem: Problem, motion: Motion) -> Motion:
    """A better motion, by the views that this one makes parallel. The search took a cone's rows for fans."""
    raw, searched, start = problem.views, problem.searched, motion.angles[problem.searched]
    views = _parallel(raw, motion, QUICK)
    found = in_frame_of(polished(around_centroids(views, None).of_views(searched), [start], False)[0].angles, start)
    angles = motion.angles + shared_part(found - start, start, motion.angles)
    angles[searched] = found
    motion = replace(motion, angles=angles, lifts=views.alignment.lifts, tilt=views.alignment.tilt)
    if not raw.alignment.frames.whole:
        return motion
    swings = raw.usable * (views.offset + views.pitch * views.centroids - motion.centre)
    axis = None if problem.axis is None else raw.to_detector(problem.axis)
    return replace(replace(motion, shifts=swings, fan=0.0).centred(raw.alignment.frames.width, axis), fan=motion.fan)


def _parallel(raw: Conditioned, motion: Motion, size: int) -> Conditioned:
    """With the hardening, the lean and the lifts that only parallel views show."""
    alignment, frames, usable = raw.alignment, raw.alignment.frames, np.flatnonzero(raw.usable)
    motion = motion.of_views(usable)
    row = level_row(frames.of_views(usable).straight(motion), frames.cone or Cone.level(1, 0))
    if (hardening := hardening_in(as_parallel(row[None], frames.geometry(motion))[0])) is not None:
        frames = replace(frames, pixels=hardening(frames.pixels))
    flat = replace(frames, pixels=frames.pixels.copy(), cone=None)
    # The change is that of the straight views, and smooth enough to be added where they were.
    flat.pixels[usable] += frames.of_views(usable).change(motion, 0.0, size)
    tilt, clear = lean(flat) if flat.is_stack else (0.0, False)
    tilt *= clear and not is_horizontal(tilt)
    lifts = lifts_from_sums(flat, tilt)
    views = of_frames(flat, replace(alignment, frames=frames, tilt=tilt, lifts=lifts))
    return replace(views, usable=raw.usable, truncation=raw.truncation, history=(hardening,) if hardening else ())


def _searched(estimate: Estimate, fan: float | None, given: list[np.ndarray], progress: Progress) -> list[FanFit]:
    problem = estimate.problem
    moments = around_centroids(problem.views, None).of_views(problem.searched)

    def report() -> None:
        progress(Update("Searching for a fan's angles", 0))

    return fan_search(
        problem.views, moments, problem.searched, problem.ordered, problem.axis, fan, given, problem.seed, report
    )


def _placed(estimate: Estimate, fit: FanFit) -> Motion:
    """Of all views, with a positive fan. Those that were not searched get the angle of the likest that was."""
    views, searched = estimate.problem.views, estimate.problem.searched
    values = estimate.moments.leading(30).values
    likest = KDTree(values[searched]).query(values)[1]
    likest[searched] = np.arange(len(searched))
    shifts = np.zeros(len(values))
    shifts[searched] = fit.shifts * views.pitch
    angles = np.rad2deg(fit.radians[likest]) * np.copysign(1, fit.fan)
    return replace(
        views.alignment.still(angles),
        shifts=shifts,
        centre=views.to_detector(fit.centre),
        fan=abs(fit.fan) / views.pitch,
    )


def _sense(first: FanFit, second: FanFit) -> float:
    """Negative if the two are mirror images of each other."""
    return frame_change(np.rad2deg(first.radians), np.rad2deg(second.radians))[0] * first.fan * second.fan
