"""Layers in and out: snapshots for workers to read, and results placed beside their inputs."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

import napari_tomoangle as ta

from ..model.scan import Scan
from .tags import KEY, Tag

ROLE = "tomoangle_role"
SIMULATED = "simulated"  # the one role whose layers are inputs to the other docks
MARK_COLOUR = "#ff9f1c"
SHOWN_AS_STORED = (".tif", ".tiff", ".npy", ".png", ".zarr")  # napari's own reader loses nothing of these


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A layer as it was when a job began; it outlives the layer's renaming or deletion."""

    data: Any
    name: str
    identity: Any
    scale: tuple[float, ...]
    translate: tuple[float, ...]
    units: tuple[Any, ...]
    tag: Tag | None
    path: Path | None
    is_labels: bool

    @classmethod
    def of(cls, layer: Any) -> Snapshot:
        if layer is None:
            raise ValueError(
                "Choose a layer first: drop a file here or on the viewer, or open a sample from the File menu."
            )
        if getattr(layer, "rgb", False):
            raise ValueError(f"The layer {layer.name!r} is in colour (RGB); convert it to grey values first.")
        tag = layer.metadata.get(KEY)
        path = tag.path if tag is not None else layer.source.path and Path(layer.source.path)
        data = layer.data[0] if layer.multiscale else layer.data
        return cls(
            data,
            layer.name,
            layer.unique_id,
            tuple(layer.scale),
            tuple(layer.translate),
            tuple(layer.units),
            tag,
            path or None,
            isinstance(layer, Labels),
        )

    def scan(self, options: dict[str, Any], angles: Any = None) -> Scan:
        """The prepared scan. ``options`` are `read_scan`'s, and hold only what the user has set."""
        from ..io.scans import SUFFIXES, angles_beside

        path = self.path if self.path is not None and self.path.exists() else None
        if path is not None and (path.is_dir() or path.suffix.lower() in SUFFIXES):
            lossy = path.suffix.lower() not in SHOWN_AS_STORED
            if (lossy and self.tag is None) or (self.tag is not None and options):
                return ta.read_scan(path, angles, **options)
        options = dict(options)
        stored = options.pop("stored_angles", True) and angles is None
        own_beam = options.pop("stored_beam", True)
        if self.tag is not None:
            scan = self.tag.scan(self.data)
            scan = scan if stored else replace(scan, angles=None, fit=None)
            return ta.prepare_scan(scan if own_beam else replace(scan, beam=None), angles, **options)
        notes: list[object] = []
        if stored and path is not None:
            angles = angles_beside(path, self.data.shape, options.get("angle_unit"), notes)
            options["angle_unit"] = "degrees"
        return ta.prepare_scan(Scan(self.data, history=tuple(notes)), angles, **options)

    def image(self) -> np.ndarray:
        """The layer as a picture of an object: as stored, even if it was dropped and prepared as a scan."""
        from ..io.scans import read_image

        image = read_image(self.path) if self.tag is not None and self.path is not None else np.asarray(self.data)
        return image > 0 if self.is_labels else image

    def true_angles(self, scan: Scan | Tag) -> np.ndarray | None:
        """The angles to judge an inference by: known ones, not an earlier inference's."""
        if self.tag is not None and self.tag.true_angles is not None:
            return self.tag.true_angles
        return scan.angles if scan.fit is None else None

    def axes(self, scan: Scan) -> list[int]:
        """Which of the layer's axes are the scan's: the same, unless it was transposed or read anew."""
        shape, own = tuple(scan.projections.shape), list(range(len(self.scale)))
        if len(own) != len(shape):
            return [own[-1]] * len(shape)
        return [1, 0, *own[2:]] if self.tag is None and scan.transposed else own

    def geometry(self, axes: list[int]) -> dict[str, Any]:
        """The scale and units of a result whose axes are these of the layer."""
        return {"scale": [self.scale[axis] for axis in axes], "units": [self.units[axis] for axis in axes]}

    def slice_geometry(self, scan: Scan) -> dict[str, Any]:
        *others, column = self.axes(scan)
        return self.geometry([*others[1:], column, column])


def add_result(viewer: ViewerModel, data: Any, kind: str, role: Any, **attributes: Any) -> Any:
    """A new layer to the right of all others, or over the last one of the same ``role``."""
    same = [layer for layer in viewer.layers if layer.metadata.get(ROLE) == role]
    translate = np.zeros(data.ndim)
    if same:
        translate[-1] = same[-1].translate[-1]
    elif len(viewer.layers):
        step = attributes.get("scale", [1])[-1]
        translate[-1] = max(layer.extent.world[1, -1] for layer in viewer.layers) + 0.08 * data.shape[-1] * step
    attributes["metadata"] = attributes.get("metadata", {}) | {ROLE: role}
    layer = viewer.add_layer(
        Layer.create(data, {"translate": translate, **attributes} | ({"rgb": False} if kind == "image" else {}), kind)
    )
    if data.ndim == 3:  # the slider may stand outside the new volume, which would be invisible then
        viewer.dims.set_point(viewer.dims.ndim - 3, len(data) // 2 * layer.scale[0])
    if not same:
        viewer.reset_view()
    return layer


def present(viewer: ViewerModel, layer: Any) -> bool:
    return layer is not None and layer in viewer.layers


def draw_lines(viewer: ViewerModel, name: str, lines: np.ndarray, over: Snapshot, width: float) -> None:
    """Show ``(line, start and step, row and column)`` over a layer, in the one marks layer of that ``name``."""
    place = {"scale": over.scale[-2:], "translate": over.translate[-2:], "edge_width": width}
    for layer in viewer.layers:
        if layer.metadata.get(ROLE) == name:
            for attribute, value in {"data": lines, **place}.items():
                setattr(layer, attribute, value)
            return
    selected = set(viewer.layers.selection)
    style = {"edge_color": MARK_COLOUR, "vector_style": "line", "opacity": 0.9, "units": over.units[-2:]}
    viewer.add_layer(Layer.create(lines, {"name": name, "metadata": {ROLE: name}, **style, **place}, "vectors"))
    viewer.layers.selection = selected


def mark_views(viewer: ViewerModel, name: str, views: np.ndarray, source: Snapshot, scan: Scan) -> None:
    """Lines across a sinogram; in a stack, the slider goes to the first of the views."""
    axis = source.axes(scan)[0]
    if len(source.scale) == 3:
        viewer.dims.set_point(viewer.dims.ndim - 3 + axis, source.translate[axis] + views[0] * source.scale[axis])
        return
    lines = np.zeros((len(views), 2, 2))
    lines[:, 0, axis], lines[:, 0, 1 - axis], lines[:, 1, 1 - axis] = views, -0.5, scan.width
    draw_lines(viewer, name, lines, source, max(1.0, scan.views / 80))


def mark_directions(viewer: ViewerModel, name: str, angles: np.ndarray, image: Snapshot) -> None:
    """Each view's central ray through an image."""
    shape, radians = np.array(image.data.shape[-2:]), np.deg2rad(angles)
    rays = shape.max() * np.stack([np.cos(radians), np.sin(radians)], 1)
    draw_lines(viewer, name, np.stack([(shape - 1) / 2 - rays / 2, rays], 1), image, shape.max() / 150)
