"""A reconstruction on its way into a layer."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.components import ViewerModel

from ..model.scan import Scan
from ..runtime.progress import Progress
from .layers import Snapshot, add_result, present
from .plots import BLUE, ORANGE

if TYPE_CHECKING:
    from ..reconstruction.volume import Reconstruction

LARGE = 2**19  # values in a scan
DEVIATIONS = {"name": "missing, excess", "colors": [ORANGE, "black", BLUE]}


@dataclass(frozen=True, eq=False)
class Slice:
    """limits: for display. They are found in the worker, so that napari need not compute a lazy volume for them.

    deviations: of a single slice from the drawing of its part.
    """

    found: Reconstruction
    limits: tuple[float, float]
    deviations: np.ndarray | None = None

    @classmethod
    def of(cls, scan: Scan, progress: Progress, part: np.ndarray | None = None, **settings: Any) -> Slice:
        """A ``part`` that is drawn in two values is taken to be of one material."""
        from ..api.parts import deviations
        from ..api.reconstruction import reconstruct_in_detail

        if part is not None:
            settings["binary"] = len(np.unique(part)) == 2
        found = reconstruct_in_detail(scan, progress=progress, **settings)
        limits = _limits(np.asarray(found.image if found.image.ndim == 2 else found.image[len(found.image) // 2]))
        return cls(found, limits, None if part is None or found.image.ndim > 2 else deviations(found.result(), part))


def first_look(scan: Scan, centre: float | None) -> np.ndarray | None:
    """FBP of one row as it is logged, for a scan whose checks and slices take a while."""
    from ..api.reconstruction import reconstruct_in_detail

    if scan.projections.size < LARGE:
        return None
    row = scan.projections if scan.projections.ndim == 2 else np.asarray(scan.projections[:, _shown_row(scan)])
    fit = scan.fit and replace(scan.fit, lifts=0 * scan.fit.lifts, tilt=0.0)
    with suppress(ValueError):  # this row may be empty; any other fault is the whole job's to name
        one = replace(scan, projections=row, fit=fit)
        return reconstruct_in_detail(one, "fbp", centre=centre, align=False, unharden=False, trusted=True).image
    return None


def _shown_row(scan: Scan) -> int:
    return scan.projections.shape[1] // 2 if scan.cone is None else scan.cone.level_row


def _limits(image: np.ndarray) -> tuple[float, float]:
    low, high = float(image.min()), float(image.max())
    return low, high if high > low else low + 1


class SliceLayer:
    """One result layer: first the previews, then the slice, which later runs may replace."""

    def __init__(self, viewer: ViewerModel, source: Snapshot, scan: Scan, name: str) -> None:
        self._viewer, self._name, self._role = viewer, name, ("slice", source.identity)
        self._geometry = source.slice_geometry(scan)
        self._row = _shown_row(scan) if scan.projections.ndim == 3 else None  # of a volume's previews
        self.layer: Any = None
        self._kind = "image"
        self.shown: Slice | None = None

    def preview(self, images: list[np.ndarray]) -> None:
        # Once there is a slice, or the user has deleted the preview, previews would only flicker.
        if self.shown is None and (self.layer is None or present(self._viewer, self.layer)):
            first, image = self.layer is None, images[-1]
            self._put(image if self._row is None else image[None], "image", _limits(image))
            if first and self._row is not None:
                self._move(self._row)
                self._viewer.dims.set_point(self._viewer.dims.ndim - 3, self.layer.translate[0])

    def rename(self, name: str) -> None:
        self._name = name
        if self.layer is not None:
            self.layer.name = name

    def show(self, result: Slice, threshold: float = 0.5) -> None:
        """``threshold`` is a share of the material's value."""
        previewed, self.shown, found = self.shown is None and self.layer is not None, result, result.found
        if found.level is None:
            self._put(found.image, "image", result.limits)
        else:
            self._put((found.image > threshold * found.level).astype(np.uint8), "labels")
        if previewed and self._row is not None:
            self._move(0)
            self._viewer.dims.set_point(self._viewer.dims.ndim - 3, self._row * self.layer.scale[0])
        if result.deviations is not None:
            name, role = f"{self._name} less the drawing", ("deviations", self._role[1])
            shading = {"colormap": DEVIATIONS, "contrast_limits": (-1, 1)}
            add_result(self._viewer, result.deviations, "image", role, name=name, **self._geometry, **shading)

    def drop_preview(self) -> None:
        if self.shown is None and present(self._viewer, self.layer):
            self._viewer.layers.remove(self.layer)

    def _move(self, row: int) -> None:
        self.layer.translate = [row * self.layer.scale[0], *self.layer.translate[1:]]

    def _put(self, data: Any, kind: str, limits: tuple[float, float] | None = None) -> None:
        old = self.layer if present(self._viewer, self.layer) else None
        if old is not None and kind == self._kind:
            old.data = data
            if limits is not None:
                old.contrast_limits_range = old.contrast_limits = limits
            return
        shading = {"opacity": 1.0} if limits is None else {"contrast_limits": limits}
        self.layer, self._kind = (
            add_result(self._viewer, data, kind, self._role, name=self._name, **self._geometry, **shading),
            kind,
        )
        if old is not None:  # only now: emptying the viewer before adding a layer can crash napari
            self._viewer.layers.remove(old)
            self.layer.name = self._name
