"""An alignment for the Infer angles dock, with a slice from before it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel

import napari_tomoangle as ta

from ..model.fit import AngleFit
from ..model.scan import Scan
from ..runtime.progress import Progress, portion
from .layers import Snapshot, add_result
from .slices import Slice


@dataclass(frozen=True, eq=False)
class Aligned:
    """``scan`` carries the fit. before: the liveliest slice as the ``log`` gives it. row: its place in a stack."""

    source: Snapshot
    scan: Scan
    fit: AngleFit
    log: np.ndarray
    before: Slice
    row: int | None

    @classmethod
    def of(cls, source: Snapshot, options: dict[str, Any], centre: float | None, progress: Progress) -> Aligned:
        from ..alignment.locating import level_row
        from ..alignment.straightening import upright
        from ..measures.rows import liveliest

        scan = source.scan(options)
        if scan.angles is None:
            raise ValueError(
                f"{source.name!r} has no angles to start from. Put an angle file beside it, or infer them."
            )
        fit = ta.align(scan, centre=centre, progress=portion(progress, 0, 0.9))
        senses = [scan.angles, -scan.angles][: 1 + (scan.beam is not None)]  # a fan's may have been reversed
        row, sinogram, log = None, scan.projections, min(senses, key=lambda angles: np.abs(angles - fit.angles).sum())
        if scan.cone is not None:
            row, sinogram = scan.cone.level_row, level_row(sinogram, scan.cone)
        elif sinogram.ndim == 3:
            row, sinogram = liveliest(upright(sinogram, fit.tilt)[0])
        logged = Scan(sinogram, scan.angles, prepared=True, beam=scan.beam)
        before = Slice.of(logged, portion(progress, 0.9, 1), centre=centre, align=False)
        return cls(source, scan.with_fit(fit).noting(*fit.notes[len(scan.history) :]), fit, log, before, row)

    def show_as_logged(self, viewer: ViewerModel, metadata: dict[str, Any]) -> None:
        source, which = self.source, "slice" if self.row is None else f"slice {self.row}"
        add_result(
            viewer,
            self.before.found.image,
            "image",
            ("as logged", source.identity),
            name=f"{source.name} {which} as logged",
            contrast_limits=self.before.limits,
            metadata=metadata,
            **{name: values[-2:] for name, values in source.slice_geometry(self.scan).items()},
        )
