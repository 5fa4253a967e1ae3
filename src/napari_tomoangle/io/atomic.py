"""Outputs appear whole or not at all, and never in place of an input."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_output(path: str | Path, *inputs: str | Path | None) -> Path:
    """Refuse, before any work is done, an output that cannot be written or would destroy an input."""
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    for source in (Path(name).expanduser() for name in inputs if name is not None):
        if not source.exists():
            continue
        if path.exists() and any(path.samefile(place) for place in (source, *source.resolve().parents)):
            raise ValueError(f"The output {path} would overwrite the input {source}; choose another name.")
        if source.is_dir() and path.parent.samefile(source) and path.suffix.lower() in {".tif", ".tiff", ".png"}:
            raise ValueError(f"The output {path} would join the views in {source}; choose another folder.")
    if path.is_dir() and not any((path / marker).exists() for marker in ("zarr.json", ".zarray")):
        raise ValueError(f"Cannot write {path}: it is a folder.")
    return path


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path to write a file or a Zarr folder to; it becomes ``path`` if the block succeeds."""
    path = check_output(path).resolve()
    try:
        scratch = Path(tempfile.mkdtemp(prefix=".tomoangle-", dir=path.parent))
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        yield scratch / path.name
        if path.is_dir():  # a folder cannot be replaced in one step
            path.replace(scratch / f"{path.name}.old")
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
