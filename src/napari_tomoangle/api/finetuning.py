"""Fine-tuning, and the examples that it takes."""

from pathlib import Path
from typing import Any

import numpy as np

from ..alignment.locating import located
from ..angles.pair.pae import framed
from ..io.scans import SUFFIXES, angle_files_beside, is_scan_file, read_image
from ..measures.noise import quiet_noise
from ..measures.rows import liveliest_row, liveliness
from ..measures.support import reach
from ..model.images import as_object
from ..model.scan import Scan
from ..runtime.checks import check_choice
from ..runtime.devices import gpu_memory_errors
from ..runtime.progress import Progress, silent
from ..training.finetuning import Example, adapt
from ..training.presets import FINETUNE_SCHEDULES
from ..training.records import TrainingResult
from ..training.runs import adjusted, checked_checkpoint_path
from .scans import prepare_scan, read_scan

EVEN_SUMS = 0.6  # the least of a sinogram's sums over the greatest, even as counts
FEW_LEVELS = 16  # of a drawing or a mask


@gpu_memory_errors()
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
    steps, batch, learning_rate: in place of the defaults.
    """
    check_choice("task", task, FINETUNE_SCHEDULES)
    sources = list(examples) if isinstance(examples, list | tuple) else [examples]
    output = checked_checkpoint_path(output, weights)
    schedule = adjusted(FINETUNE_SCHEDULES[task], output, steps, batch, learning_rate, seed)
    objects = [example for source in sources for example in _examples(source)]
    if not objects:
        raise ValueError("There are no examples to fine-tune on.")
    if task == "selector" and any(isinstance(example, Scan) for example in objects):
        raise ValueError("The selector is fine-tuned on blueprints (images of objects), not on scans.")
    return adapt(objects, task, weights, schedule, output, device, progress)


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
        source = read_scan(path) if is_scan_file(path) else read_image(path)
    if not isinstance(source, Scan):
        images = np.asarray(source)
        return [_picture(image) for image in (images if images.ndim == 3 and images.shape[2] > 4 else [images])]
    scan = prepare_scan(source)
    if scan.angles is None:
        raise ValueError(
            "A scan can be fine-tuned on only with its angles; put an angle file of the same name beside it."
        )
    found = located(scan, None)
    sinogram, geometry = (
        liveliest_row(found.scan.projections, found.bands)[found.usable],
        found.geometry.of_views(found.usable),
    )
    radius = reach(sinogram, geometry.centre, quiet_noise(sinogram))
    return [Scan(framed(sinogram, geometry.centres, radius), geometry.angles)]


def _picture(image: np.ndarray) -> np.ndarray:
    """An object has a top and a bottom, or few grey levels. A sinogram shows the same amount in every row."""
    picture = as_object(image)
    for lines in (image.astype(float), image.T.astype(float)):
        sums = np.abs(lines - np.median(lines[:, [0, -1]])).sum(1)
        if sums.min() > EVEN_SUMS * sums.max() and len(np.unique(lines)) > FEW_LEVELS and liveliness(lines[None])[0]:
            raise ValueError(
                "One example is a sinogram, not a picture of an object. A scan can be fine-tuned on only with its "
                "angles; put an angle file of the same name beside it."
            )
    return picture
