"""Saving a sinogram layer with its angles."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from npe2 import PluginManager

import napari_tomoangle as ta

from .tags import KEY

NAPARI_WRITER = "napari.write_image"


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    data = data[0] if attributes.get("multiscale") else data
    tag = attributes.get("metadata", {}).get(KEY)
    ta.write_scan(path, ta.Scan(data) if tag is None else ta.prepare_scan(tag.scan(data)))
    return [path]


@dataclass(frozen=True)
class _Forwarding:
    original: Callable[..., Any]

    def __call__(self, path: str, data: Any, attributes: dict[str, Any]) -> Any:
        ours = str(path).lower().endswith(".npz") and KEY in attributes.get("metadata", {})
        return (write_layer if ours else self.original)(path, data, attributes)


def keep_angles_in_npz() -> None:
    """napari's own writer claims ``.npz`` too, comes first in the dialog, and would drop the angles.

    No manifest can outrank it, so it is told to hand on this plugin's layers; all others it saves as before.
    """
    commands = PluginManager.instance().commands
    with suppress(KeyError):  # napari's own plugin is not loaded
        if not isinstance(original := commands.get(NAPARI_WRITER), _Forwarding):
            commands.unregister(NAPARI_WRITER)
            commands.register(NAPARI_WRITER, _Forwarding(original))
