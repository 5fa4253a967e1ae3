"""Training from generated shapes and icons."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..angles.pair.transformer import AngleEstimator, MaskedProjectionModel
from ..io.atomic import check_output
from ..io.checkpoints import RESUME_SUFFIX, SUFFIX, load_checkpoint, resume_path
from ..runtime.checks import check_choice, check_count, check_range
from ..runtime.devices import choose_device, gpu_memory_errors, seeded
from ..runtime.progress import Progress, portion, silent
from ..selection.cnn import Selector, SelectorConfig
from ..simulation import mixed, perforated
from .banks import ViewBank, mixed_views
from .labels import SIZE, Labelled, labelled
from .loop import Task, run, saved_run
from .pair_tasks import MpmTask, PaeTask, PairData
from .presets import PAIR_PRESETS, SELECTOR_PRESETS, PairPreset, SelectorPreset
from .records import TASKS, Schedule, TrainingResult
from .selector_task import VALIDATION_OBJECTS, SelectorTask

DATA_SHARE = 0.1  # of the progress bar


@gpu_memory_errors()
def train(
    task: str,
    output: str | Path,
    *,
    preset: str = "compact",
    weights: str | Path | None = None,
    steps: int | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    mask_ratio: float = 0.75,
    test_fold: int = 0,
    device: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> TrainingResult:
    """Train a network on generated data and save it to ``output`` (.safetensors).

    task: "mpm"; "probe" (PAE's linear layer on a frozen MPM encoder); "pae" (end to end); or "selector".
    preset: "compact" or "paper".
    weights: the MPM checkpoint whose encoder PAE starts from. Without one, "pae" starts from nothing and
        "probe" takes the shipped one.
    steps, batch, learning_rate: in place of the preset's. mask_ratio: the share of a target that "mpm" hides.
    test_fold: the tenth of the icons, 0 to 9, that the selector never sees.

    A run that was stopped goes on when it is started again with the same settings.
    """
    check_choice("task", task, TASKS)
    check_choice("preset", preset, PAIR_PRESETS)
    check_range("mask_ratio", mask_ratio, 0, 1)
    check_count("test_fold", test_fold, 0, 9)
    if weights is not None and task in ("mpm", "selector"):
        raise ValueError(f"weights= is the MPM checkpoint that PAE starts from; task={task!r} takes none.")
    output, place = checked_checkpoint_path(output, weights), choose_device(device)
    schedule = SELECTOR_PRESETS[preset].schedule if task == "selector" else PAIR_PRESETS[preset].schedules[task]
    schedule = adjusted(schedule, output, steps, batch, learning_rate, seed)
    particular: dict[str, Any] = {"mpm": {"mask_ratio": mask_ratio}, "selector": {"test_fold": test_fold}}
    settings = {
        "task": task,
        "preset": preset,
        "weights": weights and Path(weights).name,
        **asdict(schedule),
        **particular.get(task, {}),
    }
    saved = saved_run(output, settings)
    preparing = portion(progress, 0, DATA_SHARE)
    if task == "selector":
        chosen = SELECTOR_PRESETS[preset]
        chosen = chosen if saved is None else replace(chosen, config=SelectorConfig(**saved.config))
        job: Task = _selector_task(chosen, schedule, test_fold, preparing)
    else:
        job = _pair_task(task, PAIR_PRESETS[preset], schedule, weights, mask_ratio, preparing)
    job.network.to(place)
    return run(job, schedule, output, settings, portion(progress, DATA_SHARE, 1))


def checked_checkpoint_path(output: str | Path, *inputs: str | Path | None) -> Path:
    output = check_output(output, *inputs)
    if not output.name.endswith(SUFFIX) or output.name.endswith(RESUME_SUFFIX):
        raise ValueError(f"The output {output.name} must end in {SUFFIX}, and not in {RESUME_SUFFIX}.")
    return output


def adjusted(
    schedule: Schedule, output: Path, steps: int | None, batch: int | None, learning_rate: float | None, seed: int
) -> Schedule:
    """The preset's schedule with the user's choices. A run stopped in format 1 had other presets, and keeps them."""
    if resume_path(output).exists() and (saved := load_checkpoint(resume_path(output), tensors=False)).version == 1:
        earlier = saved.record.get("settings", {})
        schedule = replace(schedule, **{name: earlier[name] for name in asdict(schedule).keys() & earlier.keys()})
    return replace(
        schedule,
        steps=schedule.steps if steps is None else check_count("steps", steps, 1),
        batch=schedule.batch if batch is None else check_count("batch", batch, 2),
        learning_rate=schedule.learning_rate
        if learning_rate is None
        else check_range("learning_rate", learning_rate, 1e-9, 1),
        seed=check_count("seed", seed, 0),
    )


def _pair_task(
    task: str, preset: PairPreset, schedule: Schedule, weights: str | Path | None, mask_ratio: float, progress: Progress
) -> Task:
    start = MaskedProjectionModel.load(weights) if weights or task == "probe" else None
    if start is not None and start.config != preset.config:
        raise ValueError("The MPM weights are of another preset; give the same preset to both stages.")

    make = partial(mixed_views, schedule.seed)
    tenth = min(preset.objects, max(100, schedule.steps * schedule.batch // 50)) // 10
    data = PairData(
        ViewBank.build(make, range(8 * tenth), portion(progress, 0, 0.9)),
        ViewBank.build(make, range(8 * tenth, 8 * tenth + min(tenth, 1000)), portion(progress, 0.9, 1)),
        preset.noisy_references,
    )
    with seeded(schedule.seed):
        if task == "mpm":
            return MpmTask(MaskedProjectionModel(preset.config), data, mask_ratio, preset.other_mask_ratios)
        network = AngleEstimator(preset.config)
    if start is not None:
        network.encoder = start.encoder.requires_grad_(task != "probe")
    return PaeTask(network, data)


def _selector_task(preset: SelectorPreset, schedule: Schedule, test_fold: int, progress: Progress) -> Task:
    from ..simulation.icons import Split, icons, render_icon

    def objects(split: Split, shapes: float, most: int, progress: Progress) -> Labelled:
        # The objects do not depend on the seed, so that every run shares the cached labels.
        chosen = icons(split, test_fold)
        order = np.random.default_rng(0).permutation(round(len(chosen) * (1 + shapes)))

        def make(index: int) -> np.ndarray:
            rng = np.random.default_rng([index, 2])
            if order[index] < len(chosen):
                return render_icon(chosen[order[index]], rng, SIZE)
            return (mixed, perforated)[order[index] % 2](rng, SIZE) > 0.3

        return labelled(make, min(len(order), most), progress)

    most = max(16, schedule.steps * schedule.batch // 4)
    training = objects("training", preset.shapes, most, portion(progress, 0, 0.95))
    validation = objects("validation", 0, min(most, VALIDATION_OBJECTS), portion(progress, 0.95, 1))
    with seeded(schedule.seed):
        return SelectorTask(Selector(preset.config), training, validation)
