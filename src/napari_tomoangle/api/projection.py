"""From objects to scans."""

from typing import Any

import numpy as np

from ..model.circle import swing_design
from ..model.fit import AngleFit
from ..model.geometry import Geometry, Poses, diagonal
from ..model.images import square
from ..model.limits import LONGEST_SIDE, check_header
from ..model.scan import Scan
from ..model.units import in_degrees
from ..projectors import projector
from ..runtime.checks import check_count, check_range
from ..simulation.noise import add_noise


def project(image: Any, angles: Any, width: int | None = None, *, centre: float | None = None) -> np.ndarray:
    """The ``(view, column)`` sinogram of an image, or the ``(view, row, column)`` stack of a volume.

    width: defaults to the image's diagonal, rounded up. centre: the axis column; defaults to the middle.
    """
    image = np.asarray(image)
    padded, offset = square(image)
    angles = in_degrees(angles.angles if isinstance(angles, AngleFit) else angles, "degrees")
    width = diagonal(*image.shape[-2:]) if width is None else check_count("width", width, 1, LONGEST_SIDE)
    check_header((len(angles), *image.shape[:-2], width), np.float32, in_memory=True)
    middle = (width - 1) / 2 if centre is None else check_range("centre", centre)
    poses = Poses(angles, swing_design(angles)[:, 1:] @ offset)
    return np.ascontiguousarray(np.moveaxis(projector(Geometry(poses, padded.shape[-1], width, middle))(padded), -2, 0))


def simulate(
    image: Any,
    views: int = 1000,
    span: float = 360.0,
    snr: float | None = None,
    *,
    shuffled: bool = True,
    width: int | None = None,
    seed: int = 0,
) -> Scan:
    """A scan of ``image`` over ``span`` degrees, at random angles or (not ``shuffled``) in even steps.

    snr: in dB; None adds no noise. width: by default the image's, if the object fits in that, else its diagonal.
    """
    rng = np.random.default_rng(check_count("seed", seed, 0))
    views, span = check_count("views", views, 2), check_range("span", span, 1e-3)
    angles = rng.uniform(0, span, views) if shuffled else np.arange(views) * span / views
    padded = square(np.asarray(image))[0]
    side = padded.shape[-1]
    outside = np.hypot(*(np.indices((side, side)) - (side - 1) / 2)) > side / 2
    clean = project(image, angles, side if width is None and not padded[..., outside].any() else width)
    return Scan(add_noise(clean, None if snr is None else check_range("snr", snr), rng), angles, prepared=True)
