"""From objects to scans."""

import math
from typing import Any

import numpy as np

from ..model.beam import ConeBeam, check_beam, fan_of
from ..model.circle import swing_design
from ..model.fit import AngleFit
from ..model.geometry import Cone, Geometry, Poses, diagonal, shadow
from ..model.images import square
from ..model.limits import LONGEST_SIDE, check_header
from ..model.scan import Scan
from ..model.units import in_degrees
from ..projectors import projector
from ..runtime.checks import check_count, check_range
from ..simulation.noise import add_noise


def project(
    image: Any, angles: Any, width: int | None = None, *, centre: float | None = None, beam: ConeBeam | None = None
) -> np.ndarray:
    """The ``(view, column)`` sinogram of an image, or the ``(view, row, column)`` stack of a volume.

    width: by default wide enough for the image's corners. centre: the axis column; defaults to the middle.
    beam: None for parallel beams. A cone's detector has a row for each slice.
    """
    image = np.asarray(image)
    padded, offset = square(image)
    angles = in_degrees(angles.angles if isinstance(angles, AngleFit) else angles, "degrees")
    check_beam(beam, diagonal(*image.shape[-2:]))
    corners = math.ceil(2 * shadow(math.hypot(*image.shape[-2:]) / 2, fan_of(beam)))
    width = corners if width is None else check_count("width", width, 1, LONGEST_SIDE)
    check_header((len(angles), *image.shape[:-2], width), np.float32, in_memory=True)
    middle = (width - 1) / 2 if centre is None else check_range("centre", centre)
    poses, cone = Poses(angles, swing_design(angles)[:, 1:] @ offset), None
    if beam is not None and image.ndim == 3:  # between empty slices, since the projector continues the outermost
        cone = Cone.level(len(image), beam.level(len(image))).between(range(len(image)), range(-1, len(image) + 1))
        padded = np.pad(padded, ((1, 1), (0, 0), (0, 0)))
    geometry = Geometry(poses, padded.shape[-1], width, middle, fan_of(beam), cone)
    return np.ascontiguousarray(np.moveaxis(projector(geometry)(padded), -2, 0))


def simulate(
    image: Any,
    views: int = 1000,
    span: float = 360.0,
    snr: float | None = None,
    *,
    shuffled: bool = True,
    width: int | None = None,
    beam: ConeBeam | None = None,
    seed: int = 0,
) -> Scan:
    """A scan of ``image`` over ``span`` degrees, at random angles or (not ``shuffled``) in even steps.

    snr: in dB; None adds no noise. width: by default the image's, if the object fits in that.
    beam: as for `project`.
    """
    rng = np.random.default_rng(check_count("seed", seed, 0))
    views, span = check_count("views", views, 2), check_range("span", span, 1e-3)
    angles = rng.uniform(0, span, views) if shuffled else np.arange(views) * span / views
    padded = square(np.asarray(image))[0]
    side = padded.shape[-1]
    check_beam(beam, side)
    outside = np.hypot(*(np.indices((side, side)) - (side - 1) / 2)) > side / 2 / math.hypot(1, fan_of(beam) * side / 2)
    clean = project(image, angles, side if width is None and not padded[..., outside].any() else width, beam=beam)
    return Scan(
        add_noise(clean, None if snr is None else check_range("snr", snr), rng), angles, prepared=True, beam=beam
    )
