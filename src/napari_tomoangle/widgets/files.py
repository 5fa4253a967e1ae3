"""The npe2 reader."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari_tomoangle as ta

from .tags import tagged

LayerData = tuple[Any, dict[str, Any], str]


def get_reader(path: str | list[str]) -> Callable[..., list[LayerData]]:
    return read_layers


def read_layers(paths: str | list[str], **options: Any) -> list[LayerData]:
    """One image layer per file, through `read_scan`."""
    layers = []
    for path in map(Path, [paths] if isinstance(paths, str) else paths):
        scan = ta.read_scan(path, **options)
        layers.append(
            (scan.projections, {"name": path.stem, "rgb": False, "metadata": tagged(scan, path=path)}, "image")
        )
    return layers
