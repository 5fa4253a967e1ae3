"""The two stages that train the pair network: MPM, then PAE."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from ..angles.pair.transformer import BINS, AngleEstimator, MaskedProjectionModel, PairNetwork, normalised, view_levels
from ..model.circle import HALF_TURN, wrapped
from .banks import Pairs, ViewBank

VALIDATION_SNR = 10.0
VALIDATION_PAIRS = 1000


@dataclass(frozen=True, eq=False)
class PairData:
    training: ViewBank
    validation: ViewBank
    noisy_references: float
    snr: tuple[float, float] = (3.0, 35.0)

    def batch(self, rng: np.random.Generator, count: int) -> Pairs:
        return self.training.pairs(rng, count, self.noisy_references, self.snr)

    def held_out(self, network: PairNetwork) -> Pairs:
        count = min(VALIDATION_PAIRS, 10 * network.pass_size)
        return self.validation.pairs(
            np.random.default_rng(0), count, self.noisy_references, (VALIDATION_SNR, VALIDATION_SNR)
        )


@dataclass(frozen=True, eq=False)
class MpmTask:
    """other_ratios: the share of batches masked at a random ratio, so that the model serves every ratio."""

    network: MaskedProjectionModel
    data: PairData
    mask_ratio: float
    other_ratios: float

    def loss(self, rng: np.random.Generator, batch: int, done: float) -> torch.Tensor:
        ratio = rng.random() if rng.random() < self.other_ratios else self.mask_ratio
        return self._squared_error(self.data.batch(rng, batch), ratio, rng)

    def validate(self) -> dict[str, float]:
        error = self._squared_error(self.data.held_out(self.network), self.mask_ratio, np.random.default_rng(0))
        return {"restoration error (rms, in view means)": error.sqrt().item()}

    def _squared_error(self, pairs: Pairs, ratio: float, rng: np.random.Generator) -> torch.Tensor:
        scores = rng.random((len(pairs.clean), self.network.config.patches), np.float32)
        noisy, clean, order = (torch.from_numpy(a).to(self.network.device) for a in (pairs.noisy, pairs.clean, scores))
        restored = self.network(normalised(noisy), self.network.mask(order, ratio))
        return functional.mse_loss(restored.float(), clean / view_levels(noisy[:, 1]) - 1)


@dataclass(frozen=True, eq=False)
class PaeTask:
    """End to end, or a linear probe if the network's encoder is frozen."""

    network: AngleEstimator
    data: PairData
    label_sigma: float = 1.5

    def loss(self, rng: np.random.Generator, batch: int, done: float) -> torch.Tensor:
        pairs = self.data.batch(rng, batch)
        distance = (np.linspace(0, 180, BINS, dtype=np.float32) - pairs.difference[:, None]) / self.label_sigma
        # The cap keeps the tails of the labels out of the denormal range, where CPUs crawl.
        labels = torch.from_numpy(-0.5 * np.minimum(distance**2, 50)).to(self.network.device).softmax(1)
        return functional.kl_div(self._logits(pairs).log_softmax(1), labels, reduction="batchmean")

    def validate(self) -> dict[str, float]:
        pairs = self.data.held_out(self.network)
        errors = self._logits(pairs).argmax(1).cpu().numpy() * 180 / (BINS - 1) - pairs.difference
        return {
            f"median error at {VALIDATION_SNR:g} dB (°)": float(np.median(np.abs(errors))),
            f"error std at {VALIDATION_SNR:g} dB (°)": float(wrapped(errors, HALF_TURN).std()),
        }

    def _logits(self, pairs: Pairs) -> torch.Tensor:
        return self.network(normalised(torch.from_numpy(pairs.noisy).to(self.network.device))).float()
