"""The commands that train networks."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import napari_tomoangle as ta

from .bar import progress_bar
from .options import Batch, CheckpointOutput, Device, LearningRate, Seed, Steps, WeightsFile


def train(
    task: Annotated[str, Argument(help="mpm, probe (linear PAE), pae (end to end) or selector.")],
    output: CheckpointOutput,
    preset: Annotated[str, Option(help="compact or paper.")] = "compact",
    weights: Annotated[Path | None, Option(help="The MPM checkpoint that probe and pae start from.")] = None,
    steps: Steps = None,
    batch: Batch = None,
    learning_rate: LearningRate = None,
    mask_ratio: Annotated[float, Option(help="For mpm: the share of the target's patches that is hidden.")] = 0.75,
    test_fold: Annotated[int, Option(help="For selector: the tenth of the icons, 0 to 9, that it never sees.")] = 0,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Train a network on generated data. A stopped run goes on when the same command is given again."""
    schedule: dict[str, Any] = {"steps": steps, "batch": batch, "learning_rate": learning_rate, "seed": seed}
    with progress_bar() as progress:
        result = ta.train(
            task,
            output,
            preset=preset,
            weights=weights,
            mask_ratio=mask_ratio,
            test_fold=test_fold,
            device=device,
            progress=progress,
            **schedule,
        )
    print(f"{result.scores()}\nWrote {output}")


def finetune(
    examples: Annotated[list[Path], Argument(help="Images or masks, scans with angles, or folders of them.")],
    output: CheckpointOutput,
    task: Annotated[str, Option(help="pae or selector.")] = "pae",
    weights: WeightsFile = None,
    steps: Steps = None,
    batch: Batch = None,
    learning_rate: LearningRate = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Adapt a network to your own kind of object. A stopped run goes on when the same command is given again."""
    schedule: dict[str, Any] = {"steps": steps, "batch": batch, "learning_rate": learning_rate, "seed": seed}
    with progress_bar() as progress:
        result = ta.finetune(examples, output, task=task, weights=weights, device=device, progress=progress, **schedule)
    print(f"{result.scores()}\nWrote {output}")
