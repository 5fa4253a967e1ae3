"""What the stages of inference hand on to each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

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
    """What no stage changes.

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
class Estimate:
    """All that is known so far.

    moments: of all views. candidates: the search's finalists, best first. solution: the fit to the fitted views.
    scale_doubt: the share of a short arc's doubt about its scale that is left.
    axis: its binned column. jittery: whether the views are shifted against it.
    """

    problem: Problem
    moments: Moments
    candidates: Sequence[Candidate] = ()
    solution: Solution | None = None
    scale_doubt: float = 1.0
    axis: float | None = None
    jittery: bool = False

    @property
    def solved(self) -> Solution:
        assert self.solution is not None, "this stage must come after the fit"
        return self.solution

    @property
    def arc(self) -> Arc:
        return Arc.of(self.solved.angles[self.solved.inliers])


Stage = Callable[[Estimate, Progress], Estimate]
