"""A part whose drawing is known."""

from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..model.fit import AngleFit
from ..model.images import as_object
from ..model.scan import Scan
from ..runtime.progress import Progress, Update, portion

if TYPE_CHECKING:
    from ..angles.part.family import Family

MOST_IMAGES, KEPT_FAMILIES = 64, 3
FREE_VIEWS = 24  # from which the views tell the angles between them better than a drawing does

_families: dict[bytes, Family] = {}


def fit_part(
    scan: Scan, part: Any, centre: float | None, ordered: bool | None, seed: int, progress: Progress
) -> AngleFit:
    """`infer_angles` with ``part=``, for a prepared scan."""
    from ..angles.conditioning import condition
    from ..angles.inference import fit_jointly
    from ..angles.part.method import in_drawings_frame, part_method
    from ..measures.rows import liveliest

    if scan.beam is not None:
        raise ValueError("part= knows only parallel beams. Leave it out for a fan or a cone.")
    family, sinogram, notes = _family(part, portion(progress, 0, 0.3)), scan.projections, scan.notes
    if sinogram.ndim == 3:
        row, sinogram = liveliest(sinogram)
        notes = (*notes, f"The part was looked for in row {row}.")
    fit = part_method(np.asarray(sinogram), family, centre, portion(progress, 0.3, 0.5))
    if fit.reliable and fit.inliers.sum() >= FREE_VIEWS:
        starts, views = [np.where(fit.inliers, fit.angles, np.nan)], condition(scan.projections)
        free = fit_jointly(views, centre, ordered, starts, seed, portion(progress, 0.5, 1, previews=False))
        fit = in_drawings_frame(free, fit) if free.reliable else fit
    return replace(fit, notes=notes + fit.notes)


def deviations(image: Any, part: Any) -> np.ndarray:
    """Where a slice or mask differs from its drawing: near −1 for missing material, and +1 for excess.

    image: in the drawing's frame, as ``infer_angles(part=...)`` leaves it; its place and density do not matter.
    part: as for `infer_angles`; of several images, the first counts.
    """
    from ..measures.deviations import deviations as measured

    image = np.asarray(image)
    as_object(image)
    if image.max() <= 0:
        raise ValueError("The slice has no positive value, so it shows no part.")
    return measured(image.astype(np.float32), images_of(part)[0])


def images_of(part: Any) -> list[np.ndarray]:
    """From an image, a stack of them, a file, or a list of any of these."""
    from ..io.scans import read_image

    if isinstance(part, list | tuple) and not any(isinstance(one, list | tuple | int | float) for one in part):
        images = [image for one in part for image in images_of(one)]
    else:
        pixels = read_image(part) if isinstance(part, str | Path) else np.asarray(part)
        several = pixels.ndim == 3 and pixels.shape[2] > 4
        images = [as_object(_without_undershoot(image)) for image in (pixels if several else [pixels])]
    if not 0 < len(images) <= MOST_IMAGES:
        raise ValueError(f"part= takes from 1 to {MOST_IMAGES} images of the part, not {len(images)}.")
    return images


def _without_undershoot(image: np.ndarray) -> np.ndarray:
    """A slice's air is at 0, and not at its lowest value."""
    return image.clip(0) if image.dtype.kind in "if" and image.size and 0 < -image.min() < image.max() else image


def _family(part: Any, progress: Progress) -> Family:
    """The last few are kept, since they take a second to make and a view takes milliseconds."""
    from ..angles.part.drawing import Drawing
    from ..angles.part.family import Family

    images = images_of(part)
    key = b"".join(blake2b(image.tobytes()).digest() for image in images)
    if (family := _families.pop(key, None)) is None:
        with threadpool_limits(1, "blas"):
            family = Family.of(Drawing.of(images), lambda: progress(Update("Preparing the part", 0)))
    _families[key] = family
    for stale in list(_families)[:-KEPT_FAMILIES]:
        _families.pop(stale, None)
    return family
