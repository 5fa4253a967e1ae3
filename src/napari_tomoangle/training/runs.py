"""Training from generated data."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ..angles.transformer import WIDTH, AngleEstimator, MaskedProjectionModel
from ..devices import choose_device
from ..networks import seeded
from ..progress import Progress, portion, silent
from ..simulation import mixed
from .loop import run
from .pair_tasks import MpmTask, PaeTask, PairData
from .presets import PAIR_PRESETS
from .views import ViewBank, random_views


def train(task, output, *, preset="compact", weights=None, steps=None, mask_ratio=0.75, device=None, seed=0, progress=silent):
    chosen = PAIR_PRESETS[preset]
    schedule = replace(chosen.schedules[task], seed=seed)
    schedule = replace(schedule, steps=steps or schedule.steps)

    def make(index):
        rng = np.random.default_rng([seed, index, 1])
        return random_views(mixed(rng, WIDTH), rng)

    count = min(chosen.objects, max(100, schedule.steps * schedule.batch // 50))
    tenth = count // 10
    data = PairData(
        ViewBank.build(make, range(8 * tenth), portion(progress, 0, 0.04)),
        ViewBank.build(make, range(8 * tenth, 8 * tenth + min(tenth, 1000)), portion(progress, 0.04, 0.05)),
        chosen.noisy_references,
    )
    with seeded(seed):
        network = (MaskedProjectionModel if task == "mpm" else AngleEstimator)(chosen.config)
    if weights:
        network.encoder = MaskedProjectionModel.load(weights).encoder.requires_grad_(task != "probe")
    network.to(choose_device(device))
    job = MpmTask(network, data, mask_ratio, chosen.other_mask_ratios) if task == "mpm" else PaeTask(network, data)
    settings = {"task": task, "preset": preset, "weights": weights and Path(weights).name, **asdict(schedule)}
    if task == "mpm":
        settings["mask_ratio"] = mask_ratio
    return run(job, schedule, Path(output), settings, portion(progress, 0.05, 1))
