"""The stages that test the joint fit against an image, which knows what the curve does not: edges, and no negatives."""

from dataclasses import replace

import numpy as np

from ..alignment.aligning import Alignment
from ..alignment.matching import Match
from ..alignment.motion import FREE_WARPS, Leeway, Motion
from ..measures.statistics import some_views
from ..model.circle import HALF_TURN, SHORT, Arc, separations, wrapped
from ..runtime.progress import Progress, Update, portion
from ..runtime.threads import thread_map
from .distributions import uncertainties
from .estimate import Estimate
from .starts.candidates import WRONG, disagreement

MATCHED_VIEWS, COARSEST = 1000, 90  # coarser images bend the angles more than the joint fit does
UNHELD = 20.0  # degrees of leeway
FAR_APART, SHARP_IMAGE = 0.5, 40  # degrees (rms) between the curve's angles and the image's; pixels across
BLURRED, MANY = 1.0, 60  # degrees; so many views that are each so uncertain make no sharper an image than the curve
FEWEST_VIEWS = 24  # fewer fit an image at any angles
WARP_WIDTH = 10  # degrees over which a move counts as shared
STEPS_GAIN = 0.7  # of the joint fit's misfit
CLOSABLE = 100  # degrees that are left of a half turn that the curve has squeezed
NUDGE, RETURN_SIZE, RETURN_ROUNDS = 4, 64, 80  # degrees of a warp that matching is to undo; pixels
LEFT_OVER, LEAST_DOUBT = 1.3, 0.4  # the error for each degree of it that stays; and degrees, with few views
MOST_UNEXPLAINED = 0.012  # from here on the image's misfit bends the angles more than the curve's does


def try_even_steps(estimate: Estimate, progress: Progress) -> Estimate:
    """Take the views for an even half or full turn if that makes a clearly better image."""
    placed, (views, alignment) = estimate.placed, matched_views(estimate)
    angles, centre, arc = placed.motion.angles, placed.motion.centre, Arc.of(placed.motion.angles[views])
    if len(views) < FEWEST_VIEWS or arc.length < CLOSABLE:  # a short arc makes a poor image, however right it is
        return estimate
    progress(Update("Trying even steps", 0))
    glance = alignment.start(angles[views], centre)[1]
    if glance.within_noise:
        return estimate
    if estimate.problem.ordered:
        sense = np.sign(np.median(wrapped(np.diff(angles)))) if alignment.fan else 1
        rivals = [
            np.linspace(0, sense * turn, len(angles), end)
            for turn in (HALF_TURN, 2 * HALF_TURN)
            for end in (True, False)
        ]
    elif alignment.fan:
        return estimate
    else:
        offsets = arc.offsets(angles)
        rivals = [angles - offsets + np.searchsorted(np.sort(offsets[views]), offsets) * HALF_TURN / len(views)]
    tried = thread_map(lambda rival: (rival, alignment.start(rival[views])[1]), rivals)
    rival, best = min(tried, key=lambda pair: pair[1].misfit)
    if best.misfit > STEPS_GAIN * glance.misfit:
        contested = best.misfit < glance.misfit and disagreement(rival[views], angles[views]) > WRONG
        return replace(estimate, contested=contested or estimate.contested)
    motion = estimate.problem.views.alignment.start(rival)[0]
    # Whether the last view closes the turn is a matter of one step.
    placed = replace(placed, motion=motion, shared=np.abs(Arc.of(rival).offsets(rival)) / len(views) / 2)
    # Shuffled views owe their order to the very fit that has lost.
    return replace(estimate, placement=placed, scale_doubt=0.0, contested=not estimate.problem.ordered)


def match_to_image(estimate: Estimate, progress: Progress) -> Estimate:
    """Refine the motion by projection matching. How far that bends the angles counts towards their uncertainty.

    The angles stay as they are unless the image explains the views, and over a short arc, which an image stretches.
    An image from few views or of few pixels errs as much as the curve does, so there the two meet halfway.
    """
    placed, (views, alignment) = estimate.placed, matched_views(estimate)
    start = placed.motion.of_views(views)
    if len(views) > MANY and np.median(uncertainties(placed.offsets[views])) > BLURRED:
        return estimate
    leeway = leeway_for(estimate, alignment, start)
    settled = alignment.settled(start, leeway, portion(progress, 0, 0.2))
    *_, match = alignment.matches(settled, leeway, COARSEST, portion(progress, 0.2, 1))
    moves, explained = match.motion.angles - start.angles, match.unexplained <= MOST_UNEXPLAINED
    found, apart = match.motion, float(moves.std())
    sharp = len(views) >= MANY and match.images.shape[-1] >= SHARP_IMAGE
    if not explained or _is_short(start):
        found = replace(found, angles=start.angles)
    elif not sharp:
        found = replace(found, angles=start.angles + moves / 2)
    elif apart > FAR_APART and alignment.frames.whole:
        found, gap = _from_both_sides(alignment, start, found, leeway, portion(progress, 1, 1))
        apart = float(np.hypot(FAR_APART, gap))
    found = alignment.concluded(found)
    # Views beyond those that were matched follow their neighbours in angle.
    every = placed.motion.leaning(found.tilt - start.tilt)
    warp = shared_part(found.angles - start.angles, start.angles, every.angles)
    angles, shifts, lifts = every.angles + warp, every.shifts * found.shifts.any(), every.lifts * found.lifts.any()
    angles[views], shifts[views], lifts[views] = found.angles, found.shifts, found.lifts
    motion = replace(found, angles=angles, shifts=shifts, lifts=lifts)
    return replace(estimate, placement=replace(placed, motion=motion, shared=np.hypot(placed.shared, apart)))


def _from_both_sides(
    alignment: Alignment, start: Motion, found: Motion, leeway: Leeway, progress: Progress
) -> tuple[Motion, float]:
    """Matched without being held to the start, and again from as far beyond; and the degrees between the two."""

    def freely(motion: Motion) -> Motion:
        *_, match = alignment.matches(motion, replace(leeway, angles=UNHELD, warps=np.inf), COARSEST, progress)
        return match.motion

    near = freely(found)
    far = freely(replace(near, angles=2 * near.angles - start.angles))
    return replace(near, angles=(near.angles + far.angles) / 2), float((near.angles - far.angles).std())


def nudge_few_views(estimate: Estimate, progress: Progress) -> Estimate:
    """Match from either side of the smoothest warps. What stays of them is the doubt, in place of the curve's.

    Few views leave the curve nearly free, while an image with edges and no negatives can still pin them down.
    """
    placed, (views, alignment) = estimate.placed, matched_views(estimate)
    if len(views) >= FEWEST_VIEWS:
        return estimate
    motion = placed.motion.of_views(views)
    leeway = replace(leeway_for(estimate, alignment, motion), angles=UNHELD, warps=np.inf, lifts=0.0, scale=True)
    doubled = np.deg2rad(2 * motion.angles)

    def returned(phase: float) -> Match:
        progress(Update("Matching the views to an image", phase / (2 * np.pi)))
        nudged = replace(motion, angles=motion.angles + NUDGE * np.cos(doubled + phase))
        return alignment.glance(nudged, leeway, RETURN_SIZE, RETURN_ROUNDS)

    matches = thread_map(returned, np.arange(4) * np.pi / 2)
    ends = np.array([match.motion.angles - np.mean(match.motion.angles - motion.angles) for match in matches])
    angles, shared = placed.motion.angles.copy(), placed.shared.copy()
    angles[views], shared[views] = ends.mean(0), np.hypot(LEFT_OVER * ends.std(0), LEAST_DOUBT)
    placed = replace(placed, motion=replace(placed.motion, angles=angles), shared=shared)
    return replace(estimate, placement=placed, unexplained=float(np.mean([match.unexplained for match in matches])))


def matched_views(estimate: Estimate) -> tuple[np.ndarray, Alignment]:
    problem = estimate.problem
    views = some_views(np.flatnonzero(estimate.placed.inliers), MATCHED_VIEWS)
    axis = None if problem.axis is None else problem.views.to_detector(problem.axis)
    return views, problem.views.alignment.of_views(views, axis)


def leeway_for(estimate: Estimate, alignment: Alignment, motion: Motion) -> Leeway:
    """Only what has moved so far may move. Over a short arc an image would stretch, so there the warps are held."""
    free = alignment.leeway(motion.angles)
    leeway = replace(
        free, shifts=free.shifts * motion.shifts.any(), lifts=free.lifts * motion.lifts.any(), learned=False
    )
    leeway = replace(leeway, centre=alignment.axis is None or bool(leeway.shifts))
    return replace(leeway, scale=False) if _is_short(motion) else replace(leeway, warps=FREE_WARPS)


def _is_short(motion: Motion) -> bool:
    return Arc.of(motion.angles).length < SHORT and len(motion.angles) >= FEWEST_VIEWS


def shared_part(moves: np.ndarray, angles: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The part of the views' ``moves`` that those of like direction have in common, ``at`` other angles."""
    grid = np.arange(HALF_TURN)
    weights = np.exp(-0.5 * (separations(angles, grid) / WARP_WIDTH) ** 2)
    return np.interp(at, grid, weights @ moves / (weights.sum(1) + 1), period=HALF_TURN)
