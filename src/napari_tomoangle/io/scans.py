"""Open a scan in any format, with the angles that belong to it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import UUID, uuid4

import numpy as np

from ..model.fit import AngleFit
from ..model.limits import check_header
from ..model.units import in_degrees
from ..runtime.slabs import LAZY_FROM_BYTES, rows_per_slab
from .angle_files import is_fit_file, read_angles
from .array_files import open_mat, open_mrc, open_npy, open_npz, open_zarr
from .image_files import TIFF_SUFFIXES, open_folder, open_image
from .raw import Raw
from .spool import Spool, decodes_whole_views

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".nxs", ".nx")
MRC_SUFFIXES = (".mrc", ".mrcs", ".st", ".ali", ".preali")
SUFFIXES = (*TIFF_SUFFIXES, ".png", ".npy", ".npz", ".mat", ".zarr", *HDF5_SUFFIXES, *MRC_SUFFIXES)
_ANGLE_ENDINGS = (".tlt", ".rawtlt", *(f"{joint}angles.{kind}" for joint in "_.-" for kind in ("csv", "txt", "npy")))
KEPT_SPOOLS = 3
_spooling = Lock()


def read_image(path: str | Path) -> np.ndarray:
    """An image, a mask or a stack of them, exactly as stored."""
    with _opened(Path(path).expanduser(), None) as raw:
        check_header(tuple(raw.data.shape), raw.data.dtype, in_memory=True)
        return np.array(raw.data[:])


@contextmanager
def _opened(path: Path, dataset: str | None) -> Iterator[Raw]:
    suffix = path.suffix.lower()
    if not path.exists():
        raise ValueError(f"{path} does not exist.")
    if suffix not in SUFFIXES and not path.is_dir():
        raise ValueError(f"Cannot read {path.name}: its ending is not one of {' '.join(SUFFIXES)}.")
    if path.is_file() and path.stat().st_size == 0:
        raise ValueError(f"Cannot read {path.name}: the file is empty.")
    if suffix == ".zarr":
        opening = open_zarr(path, dataset)
    elif path.is_dir():
        opening = open_folder(path)
    elif suffix in HDF5_SUFFIXES:
        from .hdf5 import open_hdf5

        opening = open_hdf5(path, dataset)
    elif suffix == ".npz":
        opening = open_npz(path, dataset)
    elif suffix == ".mat":
        opening = open_mat(path, dataset)
    else:
        opening = (open_npy if suffix == ".npy" else open_mrc if suffix in MRC_SUFFIXES else open_image)(path)
    try:
        with opening as raw:
            yield raw
    except MemoryError:
        raise
    except Exception as error:  # each format's library has its own ways to fail on a damaged file
        raise ValueError(f"Cannot read {path.name}: {error or type(error).__name__}") from error


@dataclass(frozen=True)
class _Source:
    """A stack that opens its file for each read, so that it can travel to other processes."""

    path: Path
    dataset: str | None
    shape: tuple[int, ...]
    dtype: np.dtype
    spooled: bool
    token: UUID = field(default_factory=uuid4)  # a file that is opened anew may have changed
    ndim: int = 3

    def __getitem__(self, index: Any) -> np.ndarray:
        if self.spooled:
            with _spooling:
                spool = _spool(self)
            if spool is not None:
                return spool[index]
        with _opened(self.path, self.dataset) as raw:
            return np.array(raw.data[index], self.dtype.newbyteorder("="))

    def lazily(self, rows_first: bool) -> Any:
        import dask.array

        first, second, width = self.shape
        chunks = (rows_per_slab((second, first, width)), -1, -1) if rows_first else (-1, rows_per_slab(self.shape), -1)
        return dask.array.from_array(
            self, chunks, name=False, fancy=False, meta=np.empty((0, 0, 0), self.dtype.newbyteorder("="))
        )


@lru_cache(maxsize=KEPT_SPOOLS)
def _spool(source: _Source) -> Spool | None:
    with _opened(source.path, source.dataset) as raw:
        return Spool(raw.data) if Spool.has_room_for(raw.data) else None


def own_angles(raw: Raw, path: Path, unit: str | None, notes: list[object]) -> np.ndarray | AngleFit | None:
    """The angles that the scan's file holds, if they are any."""
    if raw.angles is None or isinstance(raw.angles, AngleFit):
        return raw.angles
    if np.size(raw.angles) > 1 and (np.ravel(raw.angles) == np.ravel(raw.angles)[0]).all():
        notes.append(f"The angles in {path.name} are all the same, so they were never recorded, and are ignored.")
        return None
    try:
        return in_degrees(raw.angles, unit or raw.unit)
    except ValueError as error:
        raise ValueError(f"Cannot use the angles in {path.name}: {error}") from error


def angle_files_beside(path: Path) -> list[Path]:
    """Files that may hold the angles of the scan at ``path``, the likeliest first."""
    if not path.exists():
        return []
    path = path.resolve()
    stem = path.name if path.is_dir() and path.suffix != ".zarr" else path.stem.removesuffix(".ome")
    places = [(path.parent, f"{stem}{ending}") for ending in (*_ANGLE_ENDINGS, ".csv", ".txt")]
    places += [(path, name) for name in ("angles.csv", "angles.txt", "angles.npy", "angles.tlt") if path.is_dir()]
    present = {
        (folder, file.name.casefold()): file for folder in {folder for folder, _ in places} for file in folder.iterdir()
    }
    return [file for folder, name in places if (file := present.get((folder, name.casefold())))]


def angles_beside(
    path: Path, shape: tuple[int, ...], unit: str | None, notes: list[object]
) -> np.ndarray | AngleFit | None:
    """The angles in the first of `angle_files_beside` that fits data of this shape; ``notes`` gets to know which."""
    for file in angle_files_beside(path):
        try:
            angles = read_angles(file, unit, shape[:2])
            count = len(angles.angles if isinstance(angles, AngleFit) else angles)
            if count not in shape[:2]:
                raise ValueError(f"There are {count} angles in {file.name} for {shape[0]} views.")
        except ValueError as error:
            if file.name.casefold().endswith((*_ANGLE_ENDINGS, "angles.csv", "angles.txt")):
                raise
            notes.append(
                f"{file.name} lies beside the scan, but was not used. {error}"
            )  # it may be about something else
        else:
            notes.append(f"The angles come from {file.name}.")
            return angles
    return None


def read_raw(path: Path, dataset: str | None, lazy: bool | None) -> Raw:
    """The file's arrays in memory, or for a ``lazy`` stack its views as a dask array. None goes by the size."""
    with _opened(path, dataset) as raw:
        shape = tuple(raw.data.shape)
        lazy = 4 * math.prod(shape) > LAZY_FROM_BYTES if lazy is None else lazy
        check_header(shape, raw.data.dtype, in_memory=not lazy)
        raw.verify()
        on_disk = lazy and len(shape) == 3 and path.suffix.lower() not in (".npz", ".mat")
        if on_disk:
            spooled = not raw.rows_first and decodes_whole_views(raw.data)
            data = _Source(path.resolve(), dataset, shape, raw.data.dtype, spooled).lazily(raw.rows_first)
        else:
            data = np.array(raw.data[:])
        flats, darks = (
            None if frames is None else np.array(frames[:], np.float32) for frames in (raw.flats, raw.darks)
        )
    return replace(raw, data=data, flats=flats, darks=darks)


def inputs_of(path: Path | None) -> list[Path]:
    """What no output may replace: the scan, and the angle files beside it, but for fits that can be made again."""
    return [] if path is None else [path, *(file for file in angle_files_beside(path) if not is_fit_file(file))]


def is_scan_file(path: Path) -> bool:
    """Where a file may be a scan or a picture of an object: pictures come in plain formats, and have no angles."""
    return path.suffix.lower() not in (*TIFF_SUFFIXES, ".png", ".npy") or bool(angle_files_beside(path))
