"""Networks that score each of 180 directions from a ``(180, 91)`` sinogram, without any reconstruction.

Pap, Lékó and Grósz, "A reconstruction-free projection selection procedure for binary tomography using
convolutional neural networks", ICIAR 2019.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..networks import Network

DIRECTIONS = 180
COLUMNS = 91
MOST_VIEWS = 40  # that the network is trained to choose


@dataclass(frozen=True)
class SelectorConfig:
    """judges: the circular network is told how many views are wanted, and weighs its choice against even steps."""

    architecture: Literal["paper", "circular"]
    channels: int
    judges: bool = False


class Selector(Network):
    """Takes ``(batch, DIRECTIONS, COLUMNS)`` line integrals of a material of value 1."""

    kind = "selector"
    config_type = SelectorConfig

    def __init__(self, config: SelectorConfig) -> None:
        super().__init__(config)
        self.body = _paper_layers(config.channels) if config.architecture == "paper" else Circular(config)
        self.judge = _Judge(config.channels) if config.judges else None

    def forward(self, sinograms: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """``(batch, DIRECTIONS)`` logits for a choice of ``count`` views; and the traits that `risks` takes."""
        sinograms = sinograms[:, None] / COLUMNS
        if self.config.architecture == "paper":
            logits = self.body(sinograms).float()
            return logits, logits[..., None]
        return self.body(sinograms, count)

    def scores(self, logits: Tensor) -> np.ndarray:
        """From 0 to 1."""
        scores = logits.sigmoid() if self.config.architecture == "paper" else (logits - logits.amax(1, True)).exp()
        return scores.detach().cpu().numpy()

    def risks(self, traits: Tensor, chosen: np.ndarray, even: np.ndarray) -> Tensor:
        """``(batch,)`` the log of the chosen views' error over that of the even ones, if things go badly.

        Both are ``(batch, count)`` whole degrees. A network that does not judge is always sure to gain.
        """
        if self.judge is None:
            return traits[:, 0, 0] * 0 - 1
        sets = torch.tensor(np.stack([chosen, even], 1) % DIRECTIONS, device=self.device)
        return self.judge(traits, sets)


def _paper_layers(channels: int) -> nn.Module:
    def convolution(inputs: int, outputs: int, side: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, side), nn.ReLU(), nn.MaxPool2d(3), nn.BatchNorm2d(outputs), nn.Dropout(0.1)]

    return nn.Sequential(
        *convolution(1, channels, 5),
        *convolution(channels, 2 * channels, 3),
        *convolution(2 * channels, 4 * channels, 3),
        nn.Flatten(),
        nn.Linear(4 * channels * 5 * 2, 500),
        nn.ReLU(),
        nn.Dropout(0.25),
        nn.Linear(500, DIRECTIONS),
    )


class Circular(nn.Module):
    """Describes each view by itself, then convolves around the circle of directions.

    Turning the object only shifts the scores, so no direction can become a favourite.
    """

    def __init__(self, config: SelectorConfig) -> None:
        super().__init__()
        channels = config.channels
        self.wanted = nn.Parameter(0.1 * torch.randn(3, channels)) if config.judges else None
        self.edges = nn.Linear(12, 16)
        self.patterns = nn.Linear(48, 24)
        self.describe = nn.Linear(2 * 48 + 16, channels)
        self.around = nn.ModuleList(_CircularBlock(channels, reach) for reach in (1, 3, 9, 22, 45, 2))
        self.head = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 1))

    def forward(self, sinograms: Tensor, count: int) -> tuple[Tensor, Tensor]:
        views = sinograms[:, 0]
        # Half a turn on, the first view comes back mirrored.
        ring = torch.cat([views[:, -1:].flip(2), views, views[:, :1].flip(2)], 1)
        slopes = views.diff(dim=2)
        scale = slopes.square().mean((1, 2), keepdim=True).sqrt() + 1e-20
        bends = (ring[:, 2:] + ring[:, :-2] - 2 * views)[..., 1:]
        parts = [
            slopes.unfold(2, 6, 2),
            3 * bends.unfold(2, 6, 2)[..., 1:5],
            0.1 * views[..., 1:].unfold(2, 6, 2)[..., 1:5:3],
        ]
        edges = self.edges(torch.cat(parts, 3) / scale[..., None]).abs()
        patterns = self.patterns(edges[:, :, :42].reshape(*edges.shape[:2], 14, 48)).relu()
        summary = torch.cat([patterns.mean(2), patterns.amax(2)], 2)
        relative = (summary - summary.mean(1, keepdim=True)) / (summary.std(1, keepdim=True) + 0.02)
        tokens = self.describe(torch.cat([summary, relative, edges.mean(2)], 2))
        if self.wanted is not None:
            octaves = math.log2(min(count, MOST_VIEWS) / 10)
            tokens = tokens + octaves * self.wanted[0] + octaves**2 * self.wanted[1] + abs(octaves) * self.wanted[2]
        for block in self.around:
            tokens = block(tokens)
        return self.head(tokens)[..., 0].float(), tokens


class _Judge(nn.Module):
    """Compares two sets of directions by the mean traits of each, and of all directions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.traits = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, channels), nn.GELU())
        self.compare = nn.Sequential(nn.Linear(3 * channels, 2 * channels), nn.GELU(), nn.Linear(2 * channels, 1))

    def forward(self, traits: Tensor, sets: Tensor) -> Tensor:
        traits = self.traits(traits)
        means = traits[:, None].take_along_dim(sets[..., None], 2).mean(2)
        return self.compare(torch.cat([means.flatten(1), traits.mean(1)], 1))[:, 0].float()


class _CircularBlock(nn.Module):
    """A residual convolution over directions 0, ± ``reach`` and ± 2 ``reach`` degrees away."""

    def __init__(self, channels: int, reach: int) -> None:
        super().__init__()
        taps = torch.arange(DIRECTIONS)[:, None] + reach * torch.arange(-2, 3)
        self.taps = nn.Buffer(taps.flatten() % DIRECTIONS, persistent=False)
        self.norm = nn.LayerNorm(channels)
        self.mix = nn.Linear(5 * channels, channels)
        self.out = nn.Linear(channels, channels)

    def forward(self, tokens: Tensor) -> Tensor:
        neighbours = self.norm(tokens).index_select(1, self.taps).reshape(len(tokens), DIRECTIONS, -1)
        return tokens + self.out(functional.gelu(self.mix(neighbours)))
