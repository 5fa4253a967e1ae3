"""Angles from a log that is roughly right: refined, or refuted by a rival that explains the views far better."""

from collections.abc import Callable, Iterator

import numpy as np

from ..alignment.aligning import CLEARLY_BETTER, Alignment
from ..alignment.matching import Match
from ..alignment.motion import Motion
from ..model.circle import HALF_TURN, Arc, in_frame_of, wrapped
from ..model.fit import AngleFit
from ..model.verdict import Trouble, Verdict
from ..runtime.progress import Progress, Update, portion
from ..runtime.threads import thread_map
from .remarks import remarks

COARSEST = 40  # pixels across the field
REFUTED = 3  # times a rival's misfit
BEST_MISFIT = 3e-4, 3e-3  # what a coarse image leaves of an object that stays in view, and of one that does not
FAR_OUT = 8  # degrees of median difference; nearer than that, a log only slipped
WORTH_SHIFTING, WORTH_TURNING = 0.2, 0.5  # pixels and degrees, rms
MOST_UNEXPLAINED = 0.05  # of the views' filtered power
BIAS = 0.15  # pixels at the rim: how far the image's prior bends the angles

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
    believed = None if needed or centre is None or alignment.turn else Motion.steady(log, centre)
    first = believed and alignment.glance(believed)
    if first and not alignment.frames.whole and not _could_be_beaten(alignment, first, 1 / CLEARLY_BETTER):
        return None
    start, glance = alignment.start(log, centre)
    start, cause = _unless_refuted(alignment, start, glance, infer, portion(progress, 0, 0.2))
    believed = None if cause else believed
    if first and believed and not alignment.frames.whole and glance.misfit > CLEARLY_BETTER * first.misfit:
        return None
    log, radius = start.angles, alignment.frames.radius(start)
    for match in alignment.matches(start, alignment.leeway(log), COARSEST, portion(progress, 0.2, 1)):
        motion = match.motion.centred(alignment.frames.width, alignment.axis)
        if believed and not _matters(alignment, motion, log, radius):
            return None
    if believed and not _clearly_better(alignment, match, believed):
        return None
    motion = motion.without_slight(radius, alignment.frames.tall)
    tilt, moved = alignment.whole_tilt(motion.tilt), motion.angles - log
    uncertainty = np.hypot(np.minimum(2 * match.errors[:, 0], max(moved.std(), 0.1)), np.rad2deg(BIAS / radius))
    if cause:
        verdict = Verdict.against(Trouble.WRONG_LOG, cause=cause)
    elif match.misfit - 2 * match.noise > MOST_UNEXPLAINED:
        verdict = Verdict.against(Trouble.INCONSISTENT)
    else:
        verdict = Verdict.sound(len(log), Arc.of(motion.angles).length)
    notes = [f"The angles differ from the log's by {moved.std():.2g}° (rms)."] * (not cause)
    notes += remarks(motion.shifts, motion.lifts, tilt)
    inliers = np.ones(len(log), bool)
    return AngleFit(
        motion.angles,
        uncertainty,
        inliers,
        motion.centre,
        motion.shifts,
        verdict,
        tuple(notes),
        lifts=motion.lifts,
        tilt=tilt,
    )


def _could_be_beaten(alignment: Alignment, glance: Match, factor: float) -> bool:
    return glance.misfit > factor * (glance.noise + BEST_MISFIT[not alignment.frames.whole])


def _unless_refuted(
    alignment: Alignment, start: Motion, glance: Match, infer: Inference, progress: Progress
) -> tuple[Motion, str | None]:
    """The start; or a far better one, with the likely cause of the log's fault unless it only slipped."""
    if not _could_be_beaten(alignment, glance, REFUTED):
        return start, None
    log = start.angles
    rivals = {cause: angles for cause, angles in _mistakes(log) if _apart(angles, log) > 1}
    tried = dict(zip(rivals, thread_map(alignment.start, rivals.values()), strict=True))
    unexplained = all(_could_be_beaten(alignment, other, REFUTED) for _, other in tried.values())
    if unexplained and (inferred := infer(progress)) is not None:
        cause = "It may be in another order than the views, or belong to another scan."
        tried[cause] = alignment.start(in_frame_of(inferred, log))
    # Of explanations that do about as well, the first names the mistake best.
    least = min((other.misfit for _, other in tried.values()), default=np.inf)
    for cause, (motion, other) in tried.items():
        if other.misfit < min(least / CLEARLY_BETTER, glance.misfit / REFUTED):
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


def _matters(alignment: Alignment, motion: Motion, log: np.ndarray, radius: float) -> bool:
    lean = abs(np.deg2rad(motion.tilt)) * max(radius, alignment.frames.tall / 2) / 2
    turned = wrapped(motion.angles - log).std()
    return bool(max(motion.shifts.std(), motion.lifts.std(), lean) > WORTH_SHIFTING or turned > WORTH_TURNING)


def _clearly_better(alignment: Alignment, match: Match, believed: Motion) -> bool:
    """At a glance, where noise hides least, or in finer detail."""
    pairs = ([alignment.glance(motion, size=size) for motion in (match.motion, believed)] for size in (32, 96))
    return any(new.misfit < CLEARLY_BETTER * old.misfit for new, old in pairs)
