"""Training the projection selector on labelled objects."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from ..metrics import rme, wrapped
from ..radon import Projector
from ..reconstruction.sart import plain_sart
from ..selection.clustering import cluster_directions
from ..selection.cnn import DIRECTIONS, Selector
from ..selection.equiangular import distinct_views
from .labels import GEOMETRY, LABELS, Labelled

LABEL_SIGMA = 1.5
RANK_WEIGHTS = np.linspace(1, 0.5, LABELS)
VALIDATION_OBJECTS = 200


@dataclass(frozen=True, eq=False)
class SelectorTask:
    network: Selector
    training: Labelled
    validation: Labelled

    def loss(self, rng: np.random.Generator, batch: int) -> torch.Tensor:
        sinograms, targets = (torch.from_numpy(array).to(self.network.device) for array in self._batch(rng, batch))
        logits = self.network(sinograms).float()
        if self.network.config.architecture == "paper":
            return functional.mse_loss(logits.sigmoid(), targets)
        return functional.cross_entropy(logits, targets / targets.sum(1, keepdim=True))

    def validate(self) -> dict[str, float]:
        sinograms = self.validation.sinograms[:VALIDATION_OBJECTS].astype(np.float32)
        scores = self.network.scores(torch.from_numpy(sinograms).to(self.network.device)).cpu().numpy()
        projector = Projector(GEOMETRY)

        def error(index: int, count: int) -> float:
            views = distinct_views(GEOMETRY.angles, cluster_directions(scores[index], count))
            return rme(plain_sart(projector, sinograms[index], views) > 0.5, self.validation.images[index])

        return {f"RME at {count} views": float(np.mean([error(k, count) for k in range(len(scores))])) for count in (4, 6, 8)}

    def _batch(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Objects turned and mirrored at random, which only rolls their sinograms; some with noise."""
        chosen = rng.integers(len(self.training.labels), size=count)
        angles = (rng.choice([-1, 1], (count, 1)) * np.arange(DIRECTIONS) + rng.integers(360, size=(count, 1))) % 360
        sinograms = self.training.sinograms[chosen[:, None], angles % DIRECTIONS].astype(np.float32)
        sinograms[angles >= DIRECTIONS] = sinograms[angles >= DIRECTIONS, ::-1]
        noisy = count // 5
        sinograms[:noisy] += rng.uniform(0, 0.7, (noisy, 1, 1)) * rng.standard_normal(sinograms[:noisy].shape, np.float32)
        distances = wrapped(angles[:, :, None] - self.training.labels[chosen, None], DIRECTIONS) / LABEL_SIGMA
        targets = (RANK_WEIGHTS * np.exp(-0.5 * np.minimum(distances**2, 50))).max(2)
        return sinograms, targets.astype(np.float32)
