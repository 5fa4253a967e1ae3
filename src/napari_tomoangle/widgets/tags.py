"""What a sinogram layer knows about itself, in ``layer.metadata["tomoangle"]``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..model.beam import ConeBeam
from ..model.fit import AngleFit
from ..model.scan import Scan

KEY = "tomoangle"


@dataclass(frozen=True, eq=False)
class Tag:
    """The layer holds prepared line integrals, with these angles, fit, history and beam.

    true_angles: where they are known beside inferred ones. path: the file that it was read from.
    """

    angles: np.ndarray | None = None
    fit: AngleFit | None = None
    history: tuple[object, ...] = ()
    true_angles: np.ndarray | None = None
    path: Path | None = None
    beam: ConeBeam | None = None

    def scan(self, data: Any) -> Scan:
        return Scan(data, self.angles, self.history, self.fit, prepared=True, beam=self.beam)


def tagged(scan: Scan, true_angles: np.ndarray | None = None, path: Path | None = None) -> dict[str, Any]:
    """The metadata for a layer that shows ``scan``."""
    from .saving import keep_angles_in_npz

    keep_angles_in_npz()
    return {KEY: Tag(scan.angles, scan.fit, scan.history, true_angles, path, scan.beam)}


def squarish(scan: Scan) -> tuple[float, ...]:
    """A scale under which a sinogram is as tall as it is wide."""
    return (scan.width / scan.views, 1.0) if scan.projections.ndim == 2 else (1.0, 1.0, 1.0)
