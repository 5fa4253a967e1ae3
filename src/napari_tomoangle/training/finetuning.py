"""Fine-tuning on the user's own kind of object."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from ..angles.pair.pae import framed
from ..angles.pair.transformer import WIDTH, AngleEstimator
from ..io.checkpoints import Weights, resume_path
from ..measures.noise import quiet_noise
from ..measures.support import reach
from ..model.resampling import resized
from ..model.scan import Scan
from ..runtime.devices import choose_device, seeded
from ..runtime.progress import Progress, portion, silent
from ..selection.cnn import Selector
from ..simulation import family_member
from .atlas import flows_to_the_mean, unbent
from .banks import VIEWS_PER_OBJECT, ViewBank, ViewsAndAngles, mixed_views, random_views
from .compass_task import CompassTask
from .frames import Frames
from .labels import SIZE, labelled
from .loop import Task, run, saved_run
from .pair_tasks import PaeTask, PairData
from .records import Schedule, TrainingResult
from .runs import DATA_SHARE
from .selector_task import SelectorTask

Example = np.ndarray | Scan
VARIANTS = {"pae": 6000, "selector": 256}  # augmented copies to train on, at most
COMPASS_WIDTH = 128
BENDS, GRAINS = (1.0, 3.0), (8, 22)


def adapt(
    objects: list[Example],
    task: str,
    weights: Weights,
    schedule: Schedule,
    output: Path,
    device: str | None,
    progress: Progress,
) -> TrainingResult:
    """See `finetune`. Scans are framed for the network already."""
    seed = schedule.seed
    settings = {
        "task": f"finetune {task}",
        "examples": _fingerprint(objects),
        "weights": weights and Path(weights).name,
        **asdict(schedule),
    }
    resumed = saved_run(output, settings) is not None
    network = (AngleEstimator if task == "pae" else Selector).load(resume_path(output) if resumed else weights)

    shuffled = [objects[index] for index in np.random.default_rng(seed).permutation(len(objects))]
    held_out = max(1, len(objects) // 5)
    training, validation = shuffled[held_out:] or shuffled, shuffled[:held_out]
    count = min(VARIANTS[task], max(16, schedule.steps * schedule.batch // 32))
    preparing = portion(progress, 0, DATA_SHARE)
    if isinstance(network, AngleEstimator):
        with seeded(seed):
            network = network if resumed else network.with_compass(COMPASS_WIDTH)
        job = _pae_task(network, training, validation, count, seed, preparing)
    else:
        job = _selector_task(network, training, validation, count, seed, preparing)
    job.network.to(choose_device(device))
    return replace(run(job, schedule, output, settings, portion(progress, DATA_SHARE, 1)), held_out=len(objects) > 1)


def _fingerprint(objects: Sequence[Example]) -> str:
    arrays = (example.projections if isinstance(example, Scan) else example for example in objects)
    return hashlib.sha256(b"".join(hashlib.sha256(array.tobytes()).digest() for array in arrays)).hexdigest()[:16]


def _pae_task(
    network: AngleEstimator,
    training: list[Example],
    validation: list[Example],
    count: int,
    seed: int,
    progress: Progress,
) -> Task:
    def bank(examples: list[Example], indices: range, augment: bool, progress: Progress) -> ViewBank:
        examples = [example if isinstance(example, Scan) else _within_field(example) for example in examples]
        images = [example for example in examples if isinstance(example, np.ndarray)]
        flows = flows_to_the_mean(images) if augment and len(images) == len(examples) else [None] * len(examples)

        def make(index: int) -> ViewsAndAngles:
            rng, example = np.random.default_rng([seed, index]), examples[index % len(examples)]
            if isinstance(example, Scan):
                assert example.angles is not None
                chosen = rng.integers(example.views, size=VIEWS_PER_OBJECT)
                views, angles = example.projections[chosen], example.angles[chosen]
            else:
                example = unbent(example, flows[index % len(examples)], rng)
                # The compass learns how bends show in a set of views, and so needs all kinds.
                warp = () if network.compass is None else (rng.uniform(*BENDS), rng.uniform(*GRAINS))
                views, angles = random_views(family_member(example, rng, *warp) if augment else example, rng)
            # Some copies are framed as `infer_angles` frames pairs; the rest stay as `pair_probabilities` gets them.
            if augment and rng.random() < (0.5 if network.compass is None else 0.1):
                views = framed(
                    views, (WIDTH - 1) / 2, reach(views, (WIDTH - 1) / 2, quiet_noise(views)) * rng.uniform(0.96, 1.04)
                )
            return views, angles

        return ViewBank.build(make, indices, progress)

    banks = (
        bank(training, range(count), True, progress),
        bank(validation, range(count, count + 5 * len(validation)), False, silent),
    )
    # A family's clean pairs are soon learned; the steps are better spent on noisy ones.
    pairs = PaeTask(network, PairData(*banks, noisy_references=0.3, snr=(2, 24)), label_sigma=2.5)
    if network.compass is None:  # a stopped run keeps the network that it began with
        return pairs
    frames = Frames.of(bank(training, range(min(len(training), count)), False, silent))
    return CompassTask(pairs, frames, ViewBank.build(partial(mixed_views, seed), range(count // 4), silent))


def _within_field(image: np.ndarray) -> np.ndarray:
    """At the network's size, with room added if the object reaches outside the inscribed circle."""
    radius = np.hypot(*(np.array(np.nonzero(image > 0.05 * image.max())) - (len(image) - 1) / 2)).max()
    return resized(np.pad(image, max(0, int(np.ceil(radius - len(image) / 2 - 0.5)))), WIDTH)


def _selector_task(
    network: Selector, training: list[Any], validation: list[Any], count: int, seed: int, progress: Progress
) -> Task:
    def turned(images: list[np.ndarray], first: int) -> Any:
        fitted = [_within_field(image / image.max()) for image in images]

        def make(index: int) -> np.ndarray:
            rng = np.random.default_rng([seed, first + index])
            image = ndimage.rotate(
                family_member(fitted[index % len(fitted)], rng), rng.uniform(0, 360), reshape=False, order=1
            )
            return resized(image, SIZE) > 0.5

        return make

    return SelectorTask(
        network,
        labelled(turned(training, 0), count, portion(progress, 0, 0.85)),
        labelled(turned(validation, count), max(8, count // 8), portion(progress, 0.85, 1)),
    )
