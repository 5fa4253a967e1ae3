"""Angles from a log that is roughly right: refined, or refuted by a rival that explains the views far better."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..alignment.aligning import CLEARLY_BETTER, GLANCE_VIEWS, LOG_LEEWAY, Alignment
from ..alignment.matching import Match
from ..alignment.motion import FREE_WARPS, Motion
from ..alignment.source import better_source
from ..measures.statistics import some_views
from ..model.circle import HALF_TURN, SHORT, Arc, in_frame_of
from ..model.fit import AngleFit
from ..model.verdict import Trouble, Verdict
from ..runtime.progress import Progress, Update, portion
from ..runtime.threads import thread_map
from .remarks import remarks

COARSEST = 40  # pixels across the field
REFUTED = 3  # times a rival's misfit
SLIGHT_MISFIT, FIRST_STEP = 0.003, 0.3  # `Match.unexplained` of a steady scan; the share of a move that one step finds
FAINT_MISFIT, SHORTER = 0.015, 0.75  # `Match.unexplained` that cut edges cause; of the log's span
WORTH_A_LOOK = 0.75  # of the log's misfit, at a glance
LOST = 0.2  # `Match.unexplained` from which the angles are searched for anew
MOSTLY_NOISE = 0.8  # of the views' filtered power
FAR_OUT = 8  # degrees of median difference; nearer than that, a log only slipped
WORTH_SHIFTING, WORTH_TURNING = 0.2, 0.5  # pixels and degrees, rms
SUSPECT, MOST_UNEXPLAINED = 0.06, 0.3  # `Match.unexplained` from which shorter arcs are tried, and the verdict is red
ANY_SHARE, SHORT_ARC_SHARE = 0.1, 0.3  # of the angles' correction, that is still in doubt
UNSEEN_WARP = 0.6  # degrees of a log's smoothest error, which so short an arc may hide
CUT_OFF = 2.5  # times as much, if the object leaves the field
SLIP_SIZE, SLIP_ROUNDS, SLIP_SHARE = 64, 20, 0.25  # free angles must remove this share of the misfit beyond noise
PINNING_VIEWS, PINNING_ARC = 40, 130  # with fewer views or degrees, the image's prior stretches a right log
CHANCE = 0.2  # of the noise's misfit: free angles gain a little by fitting noise
BIAS, USUAL_BIAS = 0.15, 0.1  # pixels at the rim: how far the image's prior bends the angles

Inference = Callable[[Progress], np.ndarray | None]


def from_log(
    alignment: Alignment,
    log: np.ndarray,
    centre: float | None,
    infer: Inference,
    progress: Progress,
    needed: bool = True,
) -> AngleFit | None:
    """centre: the axis, were the scan steady. infer: gives angles found from nothing, if that can be done.

    needed: if False, the result is None unless the evidence against the log, or against a steady axis, is clear.
    """
    progress(Update("Checking the angles", 0))
    believed = None if needed or centre is None else Motion.steady(log, centre, alignment.fan)
    first = believed and alignment.glance(believed, alignment.leeway(log), rounds=0)
    if first and not alignment.frames.whole and _is_steady(alignment, first, log):
        return None
    start, glance = alignment.start(log, centre)
    start, cause = _unless_refuted(alignment, start, glance, infer, portion(progress, 0, 0.1))
    believed = believed if start.angles is log else None
    alignment = alignment.flattened(start)
    if cause is None and glance.unexplained > SLIGHT_MISFIT:
        held = alignment.leeway(start.angles, 0.0)
        if (source := better_source(alignment, start, held, CLEARLY_BETTER)) is not None:
            return _as_logged(start, Verdict.against(Trouble.FAN, source=source))
    # Centroids and row sums show a drift that is too fine for a glance.
    hinted = alignment.frames.whole and (alignment.tilt or alignment.lifts.any() or start.shifts.std() > WORTH_SHIFTING)
    if first and believed and not hinted and glance.misfit > WORTH_A_LOOK * first.misfit:
        return None
    leeway = alignment.leeway(start.angles)
    start = alignment.settled(start, leeway, portion(progress, 0.1, 0.3))
    alignment = alignment.flattened(start)
    slips, explained = _trial(alignment, start)
    leeway = replace(leeway, angles=leeway.angles * (slips or explained))
    if explained and alignment.frames.whole and Arc.of(start.angles).length > PINNING_ARC:
        leeway = replace(leeway, warps=FREE_WARPS)
    for match in alignment.matches(start, leeway, COARSEST, portion(progress, 0.3, 1)):
        if believed and not _matters(alignment, match.motion.centred(alignment.frames.width, alignment.axis), log):
            return None
    match = match if slips else _unless_slight(match, start.angles)
    return None if believed and not _clearly_better(alignment, match, believed) else _fit(alignment, match, log, cause)


def _fit(alignment: Alignment, match: Match, log: np.ndarray, cause: str | None) -> AngleFit:
    motion = alignment.concluded(match.motion)
    radius, arc = alignment.frames.radius(motion), Arc.of(motion.angles).length
    tilt, moved = alignment.whole_tilt(motion.tilt), 0.0 if cause else float((motion.angles - log).std())
    # Over a short arc the smoothest warps stay near the log, and so keep a share of its error.
    share = (SHORT_ARC_SHARE if arc < SHORT else ANY_SHARE) * (1 if alignment.frames.whole else CUT_OFF)
    shared = np.linalg.norm([moved * share, np.rad2deg(BIAS / radius), UNSEEN_WARP * (arc < PINNING_ARC)])
    uncertainty = np.hypot(np.minimum(2 * match.errors[:, 0], LOG_LEEWAY), shared)
    if cause:
        verdict = Verdict.against(Trouble.WRONG_LOG, cause=cause)
    elif match.noise > MOSTLY_NOISE:
        verdict = Verdict.against(Trouble.NOISY)
    elif match.unexplained > MOST_UNEXPLAINED:
        verdict = Verdict.against(Trouble.INCONSISTENT)
    else:
        verdict = Verdict.sound(len(log), arc)
    change = (
        f"differ from the log's by {moved:.2g}° (rms)" if moved else "are the log's, which the views do not contradict"
    )
    notes = (*[f"The angles {change}."] * (not cause), *remarks(motion.shifts, motion.lifts, tilt))
    inliers = np.ones(len(log), bool)
    return AngleFit(
        motion.angles, uncertainty, inliers, motion.centre, motion.shifts, verdict, notes, lifts=motion.lifts, tilt=tilt
    )


def _as_logged(motion: Motion, verdict: Verdict) -> AngleFit:
    zeros = np.zeros(len(motion.angles))
    return AngleFit(motion.angles, zeros + LOG_LEEWAY, zeros == 0, motion.centre, zeros, verdict)


def _is_steady(alignment: Alignment, first: Match, log: np.ndarray) -> bool:
    """By one step from the log, for an object that is too wide for `looks_steady`."""
    moves = _matters(alignment, first.motion, some_views(log, GLANCE_VIEWS), FIRST_STEP)
    return first.unexplained < SLIGHT_MISFIT and not moves


def _unless_refuted(
    alignment: Alignment, start: Motion, glance: Match, infer: Inference, progress: Progress
) -> tuple[Motion, str | None]:
    """The start; or a far better one, with the likely cause of the log's fault unless it only slipped."""
    log = start.angles
    rivals = {cause: angles for cause, angles in _mistakes(log) if _apart(angles, log) > 1}
    # An image can take up a log that is too short, as a pattern that repeats. The views' low moments cannot.
    consistent = set()
    if alignment.frames.whole and not alignment.fan:
        own, *others = alignment.inconsistencies([log, *rivals.values()])
        gains = {cause: own / other for cause, other in zip(rivals, others, strict=True)}
        rivals = {cause: angles for cause, angles in rivals.items() if gains[cause] > 1}
        consistent = {cause for cause in rivals if gains[cause] > REFUTED and np.ptp(rivals[cause]) > np.ptp(log)}
    elif glance.unexplained < FAINT_MISFIT:
        return start, None
    if glance.unexplained < SUSPECT:  # a shorter arc takes up any flaw, since it sees no line twice
        rivals = {cause: angles for cause, angles in rivals.items() if np.ptp(angles) > SHORTER * np.ptp(log)}
    tried = dict(zip(rivals, thread_map(alignment.start, rivals.values()), strict=True))
    unexplained = min([glance.unexplained, *(other.unexplained for _, other in tried.values())]) > LOST
    if unexplained and not consistent and (inferred := infer(progress)) is not None:
        cause = "It may be in another order than the views, or belong to another scan."
        tried[cause] = alignment.start(in_frame_of(inferred, log))
    # Of explanations that do about as well, the first names the mistake best.
    least = min((other.misfit for _, other in tried.values()), default=np.inf)
    for cause, (motion, other) in tried.items():
        enough = glance.misfit / (CLEARLY_BETTER if cause in consistent else REFUTED)
        if other.misfit < min(least / CLEARLY_BETTER, enough):
            return motion, cause if _apart(motion.angles, log) > FAR_OUT else None
    return start, None


def _mistakes(log: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The usual ones, with the angles that would then be true."""
    span, even = np.ptp(log), np.arange(len(log)) / len(log)
    for factor in (2, 0.5):
        yield f"It spans {span:.0f}°, but the views span about {factor * span:.0f}°.", log[0] + factor * (log - log[0])
    if span < HALF_TURN / 4:
        yield "It seems to be in radians, not degrees.", np.rad2deg(log)
    if span > 4 * HALF_TURN:
        yield "It seems to be in degrees, not radians.", np.deg2rad(log)
    yield "The views are in ascending order of angle, and it is not.", np.sort(log)
    for turn, name in ((HALF_TURN, "half"), (2 * HALF_TURN, "full")):
        steps = np.copysign(turn, log[-1] - log[0]) * even
        yield f"It spans {span:.0f}°, but the views are even steps over a {name} turn.", steps + np.median(log - steps)


def _apart(angles: np.ndarray, log: np.ndarray) -> float:
    return float(np.median(np.abs(in_frame_of(angles, log) - log)))


def _trial(alignment: Alignment, motion: Motion) -> tuple[bool, bool]:
    """Whether free angles explain the views clearly better; and whether many of them to within their noise.

    Short of either, the angles of a round object would follow any flaw of the model.
    """
    leeways = (replace(alignment.leeway(motion.angles), angles=angles) for angles in (0.0, LOG_LEEWAY))
    held, free = thread_map(lambda leeway: alignment.glance(motion, leeway, SLIP_SIZE, SLIP_ROUNDS), leeways)
    gain, explained = held.misfit - free.misfit, free.within_noise and len(motion.angles) >= PINNING_VIEWS
    return gain > SLIP_SHARE * max(held.misfit - held.noise, CHANCE * held.noise), explained


def _unless_slight(match: Match, angles: np.ndarray) -> Match:
    """With these angles again, if it has moved them no more than it would move true ones."""
    usual = np.rad2deg(USUAL_BIAS / match.radius) + np.median(match.errors[:, 0])
    slight = (match.motion.angles - angles).std() < usual
    return replace(match, motion=replace(match.motion, angles=angles)) if slight else match


def _matters(alignment: Alignment, motion: Motion, log: np.ndarray, share: float = 1.0) -> bool:
    """``share``: of the whole motion, that this is."""
    lean = abs(np.deg2rad(motion.tilt)) * max(alignment.frames.width, alignment.frames.tall) / 4
    moved = max(motion.shifts.std(), motion.lifts.std(), lean) / WORTH_SHIFTING
    return bool(max(moved, (motion.angles - log).std() / WORTH_TURNING) > share)


def _clearly_better(alignment: Alignment, match: Match, believed: Motion) -> bool:
    """At a glance, where noise hides least, or in finer detail."""
    pairs = ([alignment.glance(motion, size=size) for motion in (match.motion, believed)] for size in (32, 96))
    return any(new.misfit < CLEARLY_BETTER * old.misfit for new, old in pairs)
