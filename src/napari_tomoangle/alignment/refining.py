"""Projection matching from coarse to fine, with a prior that the data itself sets."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..measures.statistics import some_views
from ..runtime.progress import Progress, Update
from ..runtime.threads import thread_map
from .frames import Frames
from .matching import Match, matched
from .motion import Leeway, Motion

FINEST = 512  # pixels across the image
MOST_BANDS, FEWEST_BANDS = 12, 4
BUDGET = 1.2e7  # bands × size³, beyond which there are fewer bands
ROUNDS = (32, 128, 300), (50, 110, 25)  # at most, by the size
LIFTED_BANDS = 6  # fewer are too thick to place a view along the axis
TRIAL_VIEWS, TRIAL_ROUNDS = 64, 15
FARTHEST_LEAN, FLAT = 1.5, 0.005  # steps that the parabola is followed for; a relative change that is chance
LEAST_LEEWAY = 0.02  # degrees or pixels; keeps a move open that a finer level may yet see


def sizes(frames: Frames, radius: float, coarsest: int) -> list[int]:
    """Each twice the one before, up to the detector's own resolution."""
    found = [int(np.clip(2 * radius / frames.pitch, 8, FINEST))]
    while found[0] >= 2 * coarsest:
        found.insert(0, found[0] // 2)
    return found


def refinements(
    frames: Frames, motion: Motion, leeway: Leeway, radius: float, levels: list[int], progress: Progress
) -> Iterator[Match]:
    """The match at each of these sizes."""
    images, work = None, np.cumsum([0, *np.square(levels)])
    for done, size in zip(work / work[-1], levels, strict=False):
        bands = int(np.clip(BUDGET / size**3, FEWEST_BANDS, MOST_BANDS))
        now = leeway if frames.is_stack and bands >= LIFTED_BANDS else replace(leeway, lifts=0.0)

        def report(done: float = done) -> None:
            progress(Update("Matching the views to an image", done))

        match = matched(frames, motion, now, radius, size, bands, int(np.interp(size, *ROUNDS)), images, report)
        motion, images, leeway = match.motion, match.images, _borne_out(leeway, match) if leeway.learned else leeway
        yield match


def best_lean(frames: Frames, motion: Motion, leeway: Leeway, radius: float, size: int, step: float) -> Motion:
    """With the tilt at which the views match best, by a parabola through trials ``step`` degrees apart.

    A derivative by the tilt would be mostly noise for a round object, which looks the same however it leans.
    """
    views = some_views(np.argsort(motion.angles), TRIAL_VIEWS)
    frames, some, leeway = frames.of_views(views), motion.of_views(views), replace(leeway, log=leeway.log[views])

    def misfit(change: float) -> float:
        return matched(frames, some.leaning(change), leeway, radius, size, MOST_BANDS, TRIAL_ROUNDS).misfit

    before, here, after = thread_map(misfit, (-step, 0.0, step))
    slope, bend = (before - after) / 2, before - 2 * here + after
    if max(abs(slope), bend) < FLAT * here:
        return motion
    return motion.leaning(step * slope / max(bend, abs(slope) / FARTHEST_LEAN))


def _borne_out(leeway: Leeway, match: Match) -> Leeway:
    """MacKay's update (Neural Comput. 4, 415, 1992): the moves' size, per view that the data has a say in."""
    before = leeway.of_each_view
    say = (before**2 / (before**2 + match.errors**2)).sum(0)
    after = np.sqrt(np.square(leeway.departures(match.motion)).sum(0) / say.clip(1))
    angles, shifts, lifts = np.where(before > 0, after.clip(LEAST_LEEWAY), before)
    return replace(leeway, angles=angles, shifts=shifts, lifts=lifts)
