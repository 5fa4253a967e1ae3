"""Choose views by trying them: sequential forward selection, then swaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..projectors.protocol import Projector
from ..reconstruction.methods.plain_sart import plain_sart
from ..runtime.progress import Progress, Update, silent
from .equiangular import equiangular, nearest_views

COARSE_STEP = 6  # degrees
MOST_SECOND_TURNS = 10


@dataclass(frozen=True, eq=False)
class Trial:
    """A binary ``truth``, and its ``sinogram (view, column)`` scaled so that the material is 1."""

    projector: Projector
    sinogram: np.ndarray
    truth: np.ndarray
    pitch: float = 1.0  # the input's pixels per pixel here

    @property
    def angles(self) -> np.ndarray:
        return self.projector.geometry.angles

    def cost(self, views: Sequence[int]) -> float:
        """Wrong pixels after the yardstick SART, plus its squared error, which settles ties and near-ties."""
        error = np.abs(plain_sart(self.projector, self.sinogram, np.array(views)) - self.truth).ravel()
        return float(np.count_nonzero(error > 0.5) + 0.2 * (error @ error))

    def best_addition(self, chosen: list[int], hints: Sequence[int] = ()) -> tuple[int, dict[int, float]]:
        """The view that helps ``chosen`` most, found in coarse and then in 1° steps, and every cost met."""
        free = np.setdiff1d(np.arange(len(self.angles)), chosen)
        costs: dict[int, float] = {}

        def best_of(directions: np.ndarray) -> int:
            for view in {*free[nearest_views(self.angles[free], directions)].tolist(), *hints} - costs.keys():
                costs[view] = self.cost([*chosen, view])
            return min(costs, key=lambda view: (costs[view], view))

        coarse = best_of(np.arange(0, 180, COARSE_STEP) + len(chosen) * 5 % COARSE_STEP)
        return best_of(self.angles[coarse] + np.arange(-3, 4)), costs


def forward_selection(trial: Trial, count: int, progress: Progress = silent) -> tuple[list[int], np.ndarray]:
    """Views in order of usefulness, from none, and ``(view,)`` how much each would have helped, from 0 to 1."""
    chosen: list[int] = []
    scores = np.zeros(len(trial.angles))
    for step in range(count):
        progress(Update("Adding views", (step / count) ** 2))
        best, costs = trial.best_addition(chosen)
        chosen.append(best)
        values = np.array(list(costs.values()))
        gains = np.interp(trial.angles, trial.angles[list(costs)], values.max() - values, period=180)
        scores = np.maximum(scores, (gains / (np.ptp(values) + 1e-12)) ** 4 * (1 - 0.5 * step / count))
    return chosen, scores


def with_swaps(trial: Trial, chosen: list[int], progress: Progress = silent) -> list[int]:
    """Replace each view by the best one given the others, up to twice. Never worse than evenly spread views."""
    chosen = min(chosen, equiangular(trial.angles, len(chosen)).tolist(), key=trial.cost).copy()
    settled = 0  # how many views in a row have stayed
    for turn in range(turns := len(chosen) + min(len(chosen), MOST_SECOND_TURNS)):
        progress(Update("Swapping views", turn / turns))
        view = chosen.pop(0)
        chosen.append(trial.best_addition(chosen, [view])[0])
        settled = settled + 1 if chosen[-1] == view else 1
        if settled == len(chosen):
            break
    return chosen
