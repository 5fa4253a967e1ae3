"""What the stages of inference hand on to each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..alignment.motion import Motion
from ..measures.statistics import some_views
from ..model.circle import Arc
from ..runtime.progress import Progress, Update
from .conditioning import Conditioned
from .joint.em import Solution
from .joint.moments import Moments
from .starts.candidates import Candidate

SEARCH_VIEWS = 400  # enough to trace the curve, and few enough to try dozens of starts
FIT_VIEWS = 3000  # more no longer improve the curve


@dataclass(frozen=True, eq=False)
class Problem:
    """What the stages work on. Only those for fans and cones change it.

    axis: its binned column, if it is given. starts: ``(view,)`` degrees, NaN for views that they do not place.
    fitted: the views that the curve is fitted to.
    """

    views: Conditioned
    axis: float | None
    ordered: bool
    starts: Sequence[np.ndarray]
    seed: int
    fitted: np.ndarray

    @cached_property
    def searched(self) -> np.ndarray:
        """The few of the fitted views that the search works on."""
        return some_views(self.fitted, SEARCH_VIEWS)

    def showing(self, progress: Progress, chosen: np.ndarray) -> Progress:
        """Spreads previews of the ``chosen`` views' angles over all views, with NaN for the rest."""

        def report(update: Update) -> None:
            if update.preview is not None:
                angles = np.full(len(self.views.usable), np.nan)
                angles[chosen] = update.preview
                update = replace(update, preview=angles)
            progress(update)

        return report


@dataclass(frozen=True, eq=False)
class Placement:
    """Of all views. offsets: ``(view, sample)`` degrees from each angle, as it is spread if all the others are right.

    shared: ``(view,)`` degrees, the standard error that the angles have in common.
    """

    motion: Motion
    inliers: np.ndarray
    offsets: np.ndarray
    shared: np.ndarray


@dataclass(frozen=True, eq=False)
class Estimate:
    """All that is known so far.

    moments: of all views. candidates: the search's finalists, best first. solution: the fit to the fitted views.
    scale_doubt: the relative error of a short arc's length.
    axis: its binned column. jittery: whether the views are shifted against it.
    contested: other angles make as good an image. unexplained: as in a `Match`, if the views are too few for a curve.
    source: the distance from the axis, in pixels, of a fan's source that explains the views better.
    """

    problem: Problem
    moments: Moments
    candidates: Sequence[Candidate] = ()
    solution: Solution | None = None
    scale_doubt: float = 0.0
    axis: float | None = None
    jittery: bool = False
    placement: Placement | None = None
    contested: bool = False
    unexplained: float | None = None
    source: float | None = None

    @property
    def solved(self) -> Solution:
        assert self.solution is not None, "this stage must come after the fit"
        return self.solution

    @property
    def placed(self) -> Placement:
        assert self.placement is not None, "this stage must come after every view is placed"
        return self.placement

    @property
    def arc(self) -> Arc:
        return Arc.of(self.solved.angles[self.solved.inliers])


Stage = Callable[[Estimate, Progress], Estimate]
