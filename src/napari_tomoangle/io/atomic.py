"""Outputs appear whole or not at all, and never in place of an input."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..runtime.termination import orderly_termination

_OWN_NAME = re.compile(r"zarr\.json|\.zarray|\.zattrs|c|(c\.)?\d+(\.\d+)*")  # metadata and chunks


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
    if path.is_dir() and not _is_lone_zarr_array(path):
        raise ValueError(
            f"Cannot write {path}: it is a folder or a Zarr group that holds other things, which would be lost. "
            f"Choose another name, such as {path / 'volume.zarr'}."
        )
    return path


def _is_lone_zarr_array(folder: Path) -> bool:
    """The only kind of folder that an output replaces, as it would a file."""
    described = folder / "zarr.json"
    is_array = (folder / ".zarray").is_file() or (
        described.is_file() and json.loads(described.read_bytes()).get("node_type") == "array"
    )
    own = (_OWN_NAME.fullmatch(entry.name) for entry in folder.rglob("*"))
    return folder.suffix.lower() == ".zarr" and bool(is_array) and all(own)


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path to write a file or a Zarr folder to; it becomes ``path`` if the block succeeds."""
    path = check_output(path).resolve()
    try:
        with orderly_termination(), tempfile.TemporaryDirectory(prefix=".tomoangle-", dir=path.parent) as folder:
            new, old = Path(folder, path.name), Path(folder, f"{path.name}.old")
            yield new
            try:
                if check_output(path).is_dir():  # a folder cannot be replaced in one step
                    path.replace(old)
                new.replace(path)
            finally:
                if old.exists() and not path.exists():
                    old.replace(path)
    except OSError as error:
        # NumPy reports a short write without the system's reason.
        cause = error.strerror or f"the disk is full, or a quota or a limit on the file's size was reached ({error})"
        raise OSError(f"Cannot write {path}: {cause}.") from error


def check_table_output(path: Path) -> Path:
    """A table never replaces data, such as a file that a scan links to."""
    if path.is_file():
        with path.open("rb") as file:
            if b"\0" in file.read(4096):
                raise ValueError(f"The output {path} would overwrite a file that is no table; choose another name.")
    return path
