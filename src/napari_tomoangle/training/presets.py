"""Named training set-ups: "paper" follows the publications, "compact" is what the package ships."""

from dataclasses import dataclass

from ..angles.pair.transformer import TransformerConfig
from ..selection.cnn import SelectorConfig
from .records import Schedule


@dataclass(frozen=True)
class PairPreset:
    """objects: how many shapes are generated; 8 in 10 train, 1 validates and 1 is kept for tests."""

    config: TransformerConfig
    objects: int
    noisy_references: float
    other_mask_ratios: float
    schedules: dict[str, Schedule]


PAIR_PRESETS = {
    "compact": PairPreset(
        TransformerConfig(patch=16, width=96, heads=4, expansion=2, encoder_blocks=4, decoder_blocks=2, contrast=True),
        objects=40_000,
        noisy_references=0.5,
        other_mask_ratios=0.5,
        schedules={
            "mpm": Schedule(1_200, 256, 3e-3, "muon"),
            "probe": Schedule(1_000, 256, 2e-2, "adamw"),
            "pae": Schedule(16_000, 256, 3e-3, "muon"),
        },
    ),
    "paper": PairPreset(
        TransformerConfig(
            patch=2, width=192, heads=3, expansion=4, encoder_blocks=16, decoder_blocks=4, contrast=False
        ),
        objects=100_000,
        noisy_references=0.0,
        other_mask_ratios=0.0,
        schedules={
            "mpm": Schedule(50_000, 512, 5e-4, "adamw"),
            "probe": Schedule(15_000, 512, 5e-3, "adamw"),
            "pae": Schedule(50_000, 512, 5e-4, "adamw"),
        },
    ),
}

FINETUNE_SCHEDULES = {
    "pae": Schedule(8_000, 64, 4e-3, "muon"),
    "selector": Schedule(300, 32, 1e-3, "muon"),
}


@dataclass(frozen=True)
class SelectorPreset:
    """shapes: generated objects to add per icon."""

    config: SelectorConfig
    shapes: float
    schedule: Schedule


SELECTOR_PRESETS = {
    "compact": SelectorPreset(SelectorConfig("circular", 48, judges=True), 0.4, Schedule(8_000, 16, 2e-3, "muon")),
    "paper": SelectorPreset(SelectorConfig("paper", 16), 0.15, Schedule(4_000, 32, 1e-3, "adam")),
}
