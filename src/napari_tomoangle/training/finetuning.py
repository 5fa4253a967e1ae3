"""Fine-tuning on the user's own kind of object."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from ..angles.pae import framed
from ..angles.transformer import WIDTH, AngleEstimator
from ..axis import estimate_centre
from ..checks import check_choice
from ..devices import choose_device
from ..images import as_object
from ..io.image_files import TIFF_SUFFIXES
from ..io.preparation import prepare_scan
from ..io.scans import SUFFIXES, angle_files_beside, read_image, read_scan
from ..measures import quiet_noise, reach
from ..progress import Progress, portion, silent
from ..reconstruction.volume import fullest_row
from ..resampling import resized
from ..scan import Scan
from ..selection.cnn import Selector
from ..simulation import family_member
from .labels import SIZE, labelled
from .loop import Task, run, saved_run
from .pair_tasks import PaeTask, PairData
from .presets import FINETUNE_SCHEDULES
from .records import TrainingResult
from .runs import DATA_SHARE, adjusted, checked_checkpoint_path
from .selector_task import SelectorTask
from .views import VIEWS_PER_OBJECT, ViewBank, Views, random_views

Example = np.ndarray | Scan
VARIANTS = {"pae": 2000, "selector": 256}  # augmented copies to train on, at most


def finetune(
    examples: Any,
    output: str | Path,
    *,
    task: str = "pae",
    weights: str | Path | None = None,
    steps: int | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    device: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> TrainingResult:
    """Adapt a network to one kind of object, and save it to ``output`` (.safetensors).

    examples: images or masks, scans with known angles (for "pae" only), or files or folders of either.
        Where there are several, a fifth of them, and at least one, is left out for validation.
    task: "pae" or "selector". weights: the checkpoint to start from; by default the shipped one.
    """
    check_choice("task", task, FINETUNE_SCHEDULES)
    sources = list(examples) if isinstance(examples, list | tuple) else [examples]
    output = checked_checkpoint_path(output, weights)
    schedule = adjusted(FINETUNE_SCHEDULES[task], steps, batch, learning_rate, seed)
    objects = [example for source in sources for example in _examples(source)]
    if not objects:
        raise ValueError("There are no examples to fine-tune on.")
    if task == "selector" and any(isinstance(example, Scan) for example in objects):
        raise ValueError("The selector is fine-tuned on blueprints (images of objects), not on scans.")
    settings = {
        "task": f"finetune {task}",
        "examples": _fingerprint(objects),
        "weights": weights and Path(weights).name,
        **asdict(schedule),
    }
    saved_run(output, settings)

    shuffled = [objects[index] for index in np.random.default_rng(seed).permutation(len(objects))]
    held_out = max(1, len(objects) // 5)
    training, validation = shuffled[held_out:] or shuffled, shuffled[:held_out]
    count = min(VARIANTS[task], max(16, schedule.steps * schedule.batch // 32))
    preparing = portion(progress, 0, DATA_SHARE)
    job = (_pae_task if task == "pae" else _selector_task)(weights, training, validation, count, seed, preparing)
    job.network.to(choose_device(device))
    return replace(run(job, schedule, output, settings, portion(progress, DATA_SHARE, 1)), held_out=len(objects) > 1)


def _examples(source: Any) -> list[Example]:
    if isinstance(source, str | Path):
        path = Path(source).expanduser()
        if path.is_dir() and path.suffix != ".zarr":
            files = [
                file
                for file in sorted(path.iterdir())
                if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
            ]
            angle_files = {beside.name for file in files for beside in angle_files_beside(file)}
            return [example for file in files if file.name not in angle_files for example in _examples(file)]
        is_image = path.suffix.lower() in (*TIFF_SUFFIXES, ".png", ".npy") and not angle_files_beside(path)
        source = read_image(path) if is_image else read_scan(path)
    if not isinstance(source, Scan):
        images = np.asarray(source)
        return [as_object(image) for image in (images if images.ndim == 3 and images.shape[2] > 4 else [images])]
    scan = prepare_scan(source)
    if scan.angles is None:
        raise ValueError(
            "A scan can be fine-tuned on only with its angles; put an angle file of the same name beside it."
        )
    views = slice(None) if scan.fit is None else scan.fit.inliers
    sinogram, angles = fullest_row(scan.projections)[views], scan.angles[views]
    centre = estimate_centre(sinogram, angles) if scan.fit is None else scan.fit.centre
    centres = centre + (0 if scan.fit is None else scan.fit.shifts[views])
    return [Scan(framed(sinogram, centres, reach(sinogram, centre, quiet_noise(sinogram))), angles)]


def _fingerprint(objects: Sequence[Example]) -> str:
    arrays = (example.projections if isinstance(example, Scan) else example for example in objects)
    return hashlib.sha256(b"".join(hashlib.sha256(array.tobytes()).digest() for array in arrays)).hexdigest()[:16]


def _pae_task(
    weights: str | Path | None,
    training: list[Example],
    validation: list[Example],
    count: int,
    seed: int,
    progress: Progress,
) -> Task:
    network = AngleEstimator.load(weights)

    def bank(examples: list[Example], indices: range, augment: bool, progress: Progress) -> ViewBank:
        examples = [example if isinstance(example, Scan) else _within_field(example) for example in examples]

        def make(index: int) -> Views:
            rng, example = np.random.default_rng([seed, index]), examples[index % len(examples)]
            if isinstance(example, Scan):
                assert example.angles is not None
                chosen = rng.integers(example.views, size=VIEWS_PER_OBJECT)
                views, angles = example.projections[chosen], example.angles[chosen]
            else:
                views, angles = random_views(family_member(example, rng) if augment else example, rng)
            # Half the copies are framed as by `infer_angles`; half stay as `pair_probabilities` gets them.
            if augment and rng.random() < 0.5:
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
    return PaeTask(network, PairData(*banks, noisy_references=0.3, snr=(2, 24)), label_sigma=2.5)


def _within_field(image: np.ndarray) -> np.ndarray:
    """At the network's size, with room added if the object reaches outside the inscribed circle."""
    radius = np.hypot(*(np.array(np.nonzero(image > 0.05 * image.max())) - (len(image) - 1) / 2)).max()
    return resized(np.pad(image, max(0, int(np.ceil(radius - len(image) / 2 - 0.5)))), WIDTH)


def _selector_task(
    weights: str | Path | None, training: list[Any], validation: list[Any], count: int, seed: int, progress: Progress
) -> Task:
    network = Selector.load(weights)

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
