"""Checkpoints: safetensors files that carry their own configuration. No pickle is ever loaded."""

import json
import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from .atomic import replacing

FORMAT_VERSION = 2
SUFFIX = ".safetensors"
RESUME_SUFFIX = ".resume.safetensors"
_KEY = "napari-tomoangle"
Weights = str | Path | None  # a checkpoint's file, or None for the shipped one


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """kind: "mpm", "pae" or "selector". config: how to build the network. record: how it was trained."""

    kind: str
    config: dict[str, Any]
    record: dict[str, Any] = field(default_factory=dict)
    tensors: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    version: int = FORMAT_VERSION


def save_checkpoint(path: str | Path, checkpoint: Checkpoint) -> None:
    header = {
        "format_version": checkpoint.version,
        "kind": checkpoint.kind,
        "config": checkpoint.config,
        "record": checkpoint.record,
    }
    with replacing(path) as scratch:
        scratch.write_bytes(save(checkpoint.tensors, {_KEY: json.dumps(header)}))


def load_checkpoint(path: str | Path, kinds: Collection[str] = (), *, tensors: bool = True) -> Checkpoint:
    """Read a checkpoint, which must be of one of ``kinds`` if any are given."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise ValueError(f"The weights file {path} does not exist.")
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_KEY)
            if text is None:
                raise ValueError(f"{path.name} is a safetensors file, but not a napari-tomoangle checkpoint.")
            header = json.loads(text)
            if header["format_version"] > FORMAT_VERSION:
                raise ValueError(
                    f"{path.name} has checkpoint format {header['format_version']}, newer than the "
                    f"{FORMAT_VERSION} that this release reads; upgrade napari-tomoangle."
                )
            arrays = {name: file.get_tensor(name) for name in (file.keys() if tensors else ())}
            checkpoint = Checkpoint(
                header["kind"], header["config"], header["record"], arrays, header["format_version"]
            )
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError, OSError) as error:
        raise ValueError(
            f"{path.name} is damaged or is not a safetensors checkpoint ({error}). "
            "Pickled files such as .pt are never loaded."
        ) from error
    if kinds and checkpoint.kind not in kinds:
        raise ValueError(f"{path.name} holds {checkpoint.kind} weights, but {' or '.join(kinds)} are needed.")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError(f"{path.name} is damaged: some of its weights are not finite numbers.")
    return checkpoint


def resume_path(output: Path) -> Path:
    """Where an unfinished run is kept; ``output`` itself is written only by a finished one."""
    return output.with_name(output.name.removesuffix(SUFFIX) + RESUME_SUFFIX)


def shipped_weights(kind: str) -> Path:
    """The checkpoint that comes with the package."""
    package = Path(__file__).parents[1]
    in_wheel = package / "weights"
    return (in_wheel if in_wheel.is_dir() else package.parents[1] / "weights") / f"{kind}{SUFFIX}"


def user_weights_folder() -> Path:
    """Where the plugin keeps the weights that it trains."""
    return platformdirs.user_data_path("napari-tomoangle", appauthor=False) / "weights"


def user_weights(kind: str) -> list[Path]:
    """The finished checkpoints of one kind in `user_weights_folder`, but for those that training made worse."""
    found = []
    for path in sorted(user_weights_folder().glob(f"*{SUFFIX}")):
        with suppress(ValueError, KeyError):  # one stray file must not hide the others
            checkpoint = load_checkpoint(path, [kind], tensors=False)
            worse = got_worse(checkpoint.record.get("before", {}), checkpoint.record.get("after", {}))
            found += [] if worse or path.name.endswith(RESUME_SUFFIX) else [path]
    return found


def got_worse(before: dict[str, float], after: dict[str, float]) -> bool:
    """Whether a run's validation errors, taken together, rose."""
    return math.prod(after[name] for name in before) > math.prod(before.values())
