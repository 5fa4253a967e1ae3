"""Masked projection modelling (MPM) and probabilistic angle estimation (PAE).

Chen, Wang, Leung and Dragotti, "Fast and direct angle inference using masked projection modelling in 2D
tomography with unknown views". Pairs are ``(pair, 2, WIDTH)``: the reference, then the target.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...networks import Network
from .compass import Compass

WIDTH = 128
BINS = 181
LEAST_CHANCE = 1e-5  # of any bin by the compass, which the transformer can so overrule
LEAST_LEVEL = 0.05  # of a view's mean magnitude
POSITION_SCALE, CONTRAST_GAIN = 0.2, 3  # both bring their embedding to the size of the patches'
GPU_ACTIVATIONS, CPU_ACTIVATIONS = 2**26, 2**22  # per training pass: what fits the memory, and the cache


@dataclass(frozen=True)
class TransformerConfig:
    """contrast: target tokens also embed how the patch differs from the reference and from its mirror image.

    compass: the width of PAE's `Compass`, which fine-tuning adds; 0 for none.
    """

    patch: int
    width: int
    heads: int
    expansion: int
    encoder_blocks: int
    decoder_blocks: int
    contrast: bool
    compass: int = 0

    @property
    def patches(self) -> int:
        return WIDTH // self.patch


def view_levels(views: Tensor) -> Tensor:
    """``(..., 1)`` the mean of each view, kept away from zero for views that are blank or all noise."""
    return torch.maximum(views.mean(-1, keepdim=True), LEAST_LEVEL * views.abs().mean(-1, keepdim=True)) + 1e-30


def normalised(views: Tensor) -> Tensor:
    """Views as the networks take them, whatever their intensity scale."""
    return views / view_levels(views) - 1


class Block(nn.Module):
    """A vision transformer's block."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        width, hidden = config.width, config.width * config.expansion
        self.heads = config.heads
        self.before_attention = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.after_attention = nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.before_attention(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if tokens.is_cuda:
            attended = functional.scaled_dot_product_attention(query, key, value)
        else:  # on so few tokens the fused kernel is the slower one
            attended = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value
        tokens = tokens + self.after_attention(attended.transpose(1, 2).flatten(2))
        return tokens + self.perceptron(tokens)


def _stack(config: TransformerConfig, blocks: int) -> nn.Sequential:
    return nn.Sequential(*(Block(config) for _ in range(blocks)), nn.LayerNorm(config.width))


def _positions(config: TransformerConfig) -> nn.Parameter:
    return nn.Parameter(POSITION_SCALE * torch.randn(2 * config.patches, config.width))


class Encoder(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.patch = config.patch
        self.embedding = nn.Linear(config.patch, config.width)
        self.contrast = nn.Linear(2 * config.patch, config.width) if config.contrast else None
        self.positions = _positions(config)
        self.blocks = _stack(config, config.encoder_blocks)

    def tokens(self, pairs: Tensor) -> Tensor:
        """``(pair, 2 · patches, width)``; a target token knows nothing of the target's other patches."""
        tokens = self.embedding(pairs.reshape(len(pairs), -1, self.patch)) + self.positions
        if self.contrast is None:
            return tokens
        reference, target = pairs.unbind(1)
        differences = [(target - view).unflatten(1, (-1, self.patch)) for view in (reference, reference.flip(1))]
        contrast = self.contrast(CONTRAST_GAIN * torch.cat(differences, -1))
        return tokens + functional.pad(contrast, (0, 0, contrast.shape[1], 0))

    def forward(self, pairs: Tensor) -> Tensor:
        return self.blocks(self.tokens(pairs))


class PairNetwork(Network):
    config_type = TransformerConfig

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.encoder = Encoder(config)

    @property
    def pass_size(self) -> int:
        activations = 2 * self.config.patches * self.config.width * self.config.encoder_blocks
        return max(1, (GPU_ACTIVATIONS if self.device.type == "cuda" else CPU_ACTIVATIONS) // activations)


class MaskedProjectionModel(PairNetwork):
    """Restores a target view from a few of its noisy patches and a reference view."""

    kind = "mpm"

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.placeholder = nn.Parameter(torch.zeros(config.width))
        self.positions = _positions(config)
        self.decoder = _stack(config, config.decoder_blocks)
        self.head = nn.Linear(config.width, config.patch)

    def mask(self, scores: Tensor, ratio: float) -> Tensor:
        """``(pair, token)`` the tokens kept: the reference's, and the target's of lowest random ``scores``."""
        patches = self.config.patches
        visible = scores.argsort(1)[:, : patches - round(ratio * patches)]
        reference = torch.arange(patches, device=scores.device).expand(len(scores), -1)
        return torch.cat([reference, visible + patches], 1)

    def encode(self, pairs: Tensor, kept: Tensor) -> Tensor:
        return self.encoder.blocks(self.encoder.tokens(pairs).take_along_dim(kept[..., None], 1))

    def decode(self, latent: Tensor, kept: Tensor) -> Tensor:
        tokens = self.placeholder.to(latent.dtype).expand(len(latent), len(self.positions), -1)
        tokens = tokens.scatter(1, kept[..., None].expand_as(latent), latent) + self.positions
        return self.head(self.decoder(tokens)[:, self.config.patches :]).flatten(1)

    def forward(self, pairs: Tensor, kept: Tensor) -> Tensor:
        """``(pair, WIDTH)`` the restored targets."""
        return self.decode(self.encode(pairs, kept), kept)


class AngleEstimator(PairNetwork):
    """The MPM encoder and one linear layer from all its tokens onto angle bins over 0..180° inclusive."""

    kind = "pae"

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.head = nn.Linear(2 * config.patches * config.width, BINS)
        nn.init.zeros_(self.head.weight)
        self.compass = Compass(config.compass) if config.compass else None

    def with_compass(self, width: int) -> AngleEstimator:
        """This network, with an untrained compass if it has none."""
        if self.compass is None:
            self.config, self.compass = replace(self.config, compass=width), Compass(width)
        return self

    def forward(self, pairs: Tensor) -> Tensor:
        """``(pair, BINS)`` logits."""
        latent = self.encoder(pairs)
        logits = self.head(latent.flatten(1) * latent.shape[1] ** -0.5)
        if self.compass is None:
            return logits
        with torch.no_grad():  # it learns by itself, and the transformer learns what it leaves
            chances = self.compass.differences(pairs).clamp(min=LEAST_CHANCE)
        return logits + chances.log()
