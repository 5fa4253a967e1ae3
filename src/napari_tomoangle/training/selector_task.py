"""Training the projection selector on labelled objects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional

from ..measures.errors import rme
from ..model.circle import wrapped
from ..model.resampling import resample
from ..projectors import projector
from ..projectors.protocol import Projector
from ..reconstruction.methods.plain_sart import plain_sart
from ..selection.clustering import cluster_directions, damping
from ..selection.cnn import COLUMNS, DIRECTIONS, MOST_VIEWS, Selector
from ..selection.equiangular import distinct_views, equiangular
from .labels import GEOMETRY, LABELS, Labelled

LABEL_SIGMA = 1.5
RANK_WEIGHTS = np.linspace(1, 0.5, LABELS)
VALIDATION_OBJECTS = 200
IMITATION = 0.25  # the share of the circular network's steps that learn from labels; the rest learn from trials
TRIALS = 12
TEMPERATURE = 0.4
MEASURED = 0.3  # the share of the sinograms that get a real scan's flaws
SURE, JUDGING = 0.9, 5  # how often a choice must beat even steps to be taken; and the weight of learning that
UNAVOIDABLE = 0.01  # RME that a real scan's flaws leave, whatever its views


@dataclass(frozen=True, eq=False)
class SelectorTask:
    network: Selector
    training: Labelled
    validation: Labelled

    @cached_property
    def projector(self) -> Projector:
        return projector(GEOMETRY)

    def loss(self, rng: np.random.Generator, batch: int, done: float) -> torch.Tensor:
        objects = rng.integers(len(self.training.labels), size=batch)
        # Turning or mirroring an object only rolls its sinogram.
        angles = (rng.choice([-1, 1], (batch, 1)) * np.arange(DIRECTIONS) + rng.integers(360, size=(batch, 1))) % 360
        sinograms = self.training.sinograms[objects[:, None], angles % DIRECTIONS].astype(np.float32)
        sinograms[angles >= DIRECTIONS] = sinograms[angles >= DIRECTIONS, ::-1]
        for index in range(int(rng.binomial(batch, MEASURED))):
            sinograms[index] = _as_measured(sinograms[index], rng)
        count = round(2.5 * (MOST_VIEWS / 2.5) ** rng.beta(1.5, 2))
        logits, traits = self.network(self._tensor(sinograms), count)

        distances = wrapped(angles[:, :, None] - self.training.labels[objects, None], DIRECTIONS) / LABEL_SIGMA
        targets = self._tensor((RANK_WEIGHTS * np.exp(-0.5 * np.minimum(distances**2, 50))).max(2))
        if self.network.config.architecture == "paper":
            return functional.mse_loss(logits.sigmoid(), targets)
        loss = functional.cross_entropy(logits, targets / targets.sum(1, keepdim=True)) * min(1, LABELS / count) ** 2
        if self.network.config.judges:
            loss = loss + JUDGING * self._judging_loss(logits, traits, objects, angles % DIRECTIONS, count)
        if done >= IMITATION:
            loss = loss + 3 * self._trial_loss(logits, objects, angles % DIRECTIONS, count, rng)
        return loss

    def validate(self) -> dict[str, float]:
        sinograms = self._tensor(self.validation.sinograms[:VALIDATION_OBJECTS])

        def mean_error(count: int) -> float:
            logits, traits = self.network(sinograms, count)
            chosen, even = self._choices(logits, count)
            choices = np.where(self.network.risks(traits, chosen, even).cpu().numpy()[:, None] < 0, chosen, even)
            return float(np.mean([self._error(self.validation, *pair) for pair in enumerate(choices)]))

        return {f"RME at {count} views": mean_error(count) for count in (4, 6, 8)}

    def _choices(self, logits: torch.Tensor, count: int) -> tuple[np.ndarray, np.ndarray]:
        """``(batch, count)`` the network's, and even steps."""
        angles = GEOMETRY.angles
        chosen = np.stack(
            [distinct_views(angles, cluster_directions(row, count)) for row in self.network.scores(logits)]
        )
        return chosen, np.tile(equiangular(angles, count), (len(chosen), 1))

    def _judging_loss(
        self, logits: torch.Tensor, traits: torch.Tensor, objects: np.ndarray, views: np.ndarray, count: int
    ) -> torch.Tensor:
        """The pinball loss, whose minimum is the ratio of errors that the network's choices stay under `SURE`ly."""
        choices = self._choices(logits, count)
        ours, theirs = (
            np.array([self._error(self.training, *pair) for pair in zip(objects, own, strict=True)]) + UNAVOIDABLE
            for own in (np.take_along_axis(views, choice, 1) for choice in choices)
        )
        misses = self._tensor(np.log(ours / theirs)) - self.network.risks(traits, *choices)
        return torch.maximum(SURE * misses, (SURE - 1) * misses).mean()

    def _trial_loss(
        self, logits: torch.Tensor, objects: np.ndarray, views: np.ndarray, count: int, rng: np.random.Generator
    ) -> torch.Tensor:
        """Draw sets of views from the scores, and favour those that reconstruct better (REINFORCE).

        Labels tell which views are good, but not which go well together.
        """
        dampers = self._tensor(np.log(damping(count) + 1e-9))
        logits, drawn, chances = logits[:, None].expand(-1, TRIALS, -1), [], []
        for _ in range(count):
            chance = (logits / TEMPERATURE).log_softmax(-1)
            drawn.append((chance.detach() + self._tensor(rng.gumbel(size=chance.shape))).argmax(-1))
            chances.append(chance.gather(-1, drawn[-1][..., None])[..., 0])
            logits = logits + dampers[drawn[-1]]
        sets = torch.stack(drawn, -1).cpu().numpy()
        errors = np.array(
            [
                [self._error(self.training, index, own[one]) for one in trials]
                for index, own, trials in zip(objects, views, sets, strict=True)
            ]
        )
        regret = (errors - errors.mean(1, keepdims=True)) / np.sqrt(errors.std(1, keepdims=True) + 1e-3)
        surrogate = (self._tensor(regret / (regret.std() + 1e-9)) * torch.stack(chances).sum(0)).mean()
        return surrogate - surrogate.detach()  # only its gradient means anything

    def _error(self, data: Labelled, index: int, views: np.ndarray) -> float:
        return rme(
            plain_sart(self.projector, data.sinograms[index].astype(np.float32), views) > 0.5, data.images[index]
        )

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.network.device)


def _as_measured(sinogram: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Nearer or farther, hardened, and noisy."""
    middle = (COLUMNS - 1) / 2
    diameter = 2 * np.abs(np.flatnonzero(sinogram.any(0)) - middle).max(initial=1) + 1
    views = resample(sinogram, COLUMNS, middle, rng.uniform(1.02, 1.6) * diameter)
    views *= 1 - rng.uniform(0, 0.15) * views / (views.max() + 1e-9)
    return views + 0.7 * rng.random() ** 2 * rng.standard_normal(views.shape, np.float32)
