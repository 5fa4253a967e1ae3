"""Training the projection selector on labelled objects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional

from ..measures.errors import rme
from ..model.circle import wrapped
from ..projectors import projector
from ..projectors.protocol import Projector
from ..reconstruction.methods.plain_sart import plain_sart
from ..selection.clustering import cluster_directions, damping
from ..selection.cnn import DIRECTIONS, Selector
from ..selection.equiangular import distinct_views
from .labels import GEOMETRY, LABELS, Labelled

LABEL_SIGMA = 1.5
RANK_WEIGHTS = np.linspace(1, 0.5, LABELS)
VALIDATION_OBJECTS = 200
IMITATION = 0.5  # the share of the circular network's steps that learn from labels; the rest learn from trials
TRIALS = 12
TEMPERATURE = 0.4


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
        noisy = sinograms[: batch // 5]
        noisy += rng.uniform(0, 0.7, (len(noisy), 1, 1)) * rng.standard_normal(noisy.shape, np.float32)
        logits = self.network(self._tensor(sinograms)).float()

        distances = wrapped(angles[:, :, None] - self.training.labels[objects, None], DIRECTIONS) / LABEL_SIGMA
        targets = self._tensor((RANK_WEIGHTS * np.exp(-0.5 * np.minimum(distances**2, 50))).max(2))
        if self.network.config.architecture == "paper":
            return functional.mse_loss(logits.sigmoid(), targets)
        imitation = functional.cross_entropy(logits, targets / targets.sum(1, keepdim=True))
        return (
            imitation
            if done < IMITATION
            else imitation + 3 * self._trial_loss(logits, objects, angles % DIRECTIONS, rng)
        )

    def validate(self) -> dict[str, float]:
        scores = self.network.scores(self._tensor(self.validation.sinograms[:VALIDATION_OBJECTS])).cpu().numpy()

        def mean_error(count: int) -> float:
            choices = (distinct_views(GEOMETRY.angles, cluster_directions(row, count)) for row in scores)
            return float(np.mean([self._error(self.validation, *pair) for pair in enumerate(choices)]))

        return {f"RME at {count} views": mean_error(count) for count in (4, 6, 8)}

    def _trial_loss(
        self, logits: torch.Tensor, objects: np.ndarray, views: np.ndarray, rng: np.random.Generator
    ) -> torch.Tensor:
        """Draw sets of views from the scores, and favour those that reconstruct better (REINFORCE).

        Labels tell which views are good, but not which go well together.
        """
        count = int(rng.integers(4, LABELS + 1))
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
