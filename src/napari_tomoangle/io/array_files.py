"""NPY, NPZ, MATLAB, MRC and Zarr. NPZ is also the format that scans are saved in."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..model.beam import BEAM_FIELDS, ConeBeam, beam_fields, beam_from
from ..model.fit import AngleFit
from ..model.limits import MOST_BYTES_IN_MEMORY, check_header
from ..model.scan import Scan
from ..model.units import unit_named_in
from ..model.verdict import Verdict
from .atomic import replacing
from .chunks import check_chunks
from .raw import Raw

FORMAT_VERSION = 2
_FIT_FIELDS = ("uncertainty", "inliers", "centre", "shifts", "reliable", "reason")
_STACK_FIELDS = ("lifts", "tilt")  # from version 2
_IMOD_STAMP = 1146047817


def _npy_header(file: Any) -> tuple[tuple[int, ...], np.dtype]:
    formats = np.lib.format
    read = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
    shape, _, dtype = read(file)
    if dtype.hasobject:
        raise ValueError("It holds pickled Python objects, which are never loaded; save a plain array of numbers.")
    return shape, dtype


@contextmanager
def open_npy(path: Path) -> Iterator[Raw]:
    with path.open("rb") as file:
        check_header(*_npy_header(file))
    yield Raw(np.lib.format.open_memmap(path, "r"))


@contextmanager
def open_npz(path: Path, dataset: str | None) -> Iterator[Raw]:
    with path.open("rb") as handle, np.lib.npyio.NpzFile(handle, allow_pickle=False) as file:

        def header(name: str) -> tuple[tuple[int, ...], np.dtype]:
            assert file.zip is not None
            with file.zip.open(f"{name}.npy") as member:
                return _npy_header(member)

        def load(*names: str) -> Any:
            name = next((name for name in names if name in file.files), None)
            if (
                name is not None
                and np.prod(header(name)[0], dtype=float) * header(name)[1].itemsize > MOST_BYTES_IN_MEMORY
            ):
                raise ValueError(f"The array {name!r} is too large: the limit is {MOST_BYTES_IN_MEMORY // 2**30} GiB.")
            return None if name is None else file[name]

        version = int(load("format_version") or 0)
        if version > FORMAT_VERSION:
            raise ValueError(f"It has scan format {version}, newer than this release reads; upgrade napari-tomoangle.")
        names = [
            name for name in ([dataset] if dataset else ["projections", "sinogram", "data"]) if name in file.files
        ][:1]
        if not names and not dataset:
            names = [name for name in file.files if len(header(name)[0]) in (2, 3)]
        if len(names) != 1:
            raise ValueError(
                f"It has no array {dataset or 'projections'!r}, but {file.files}; name one with dataset= (--dataset)."
            )
        check_header(*header(names[0]), in_memory=True)
        angle_name = next((name for name in file.files if name.lower().startswith(("angles", "theta"))), "")
        angles, unit = load(angle_name), unit_named_in(f"{angle_name} {load('angle_unit')}")
        lengths = {name: load(name).item() for name in BEAM_FIELDS if name in file.files and not header(name)[0]}
        beam = beam_from(lengths)
        if version and "inliers" in file.files:
            fields = _FIT_FIELDS + _STACK_FIELDS * (version > 1)
            stored = {name: value if (value := load(name)).ndim else value.item() for name in fields}
            verdict = Verdict(stored.pop("reliable"), stored.pop("reason"))
            angles = AngleFit(angles, **stored, verdict=verdict, beam=beam)
        notes = tuple(load("notes").tolist()) if version else ()
        yield Raw(
            file[names[0]],
            angles,
            unit,
            load("flats"),
            load("darks"),
            prepared=bool(version and load("prepared")),
            notes=notes,
            beam=beam,
        )


def write_scan(path: str | Path, scan: Scan) -> None:
    """Save a scan with its angles, beam, notes and fit as NPZ."""
    if Path(path).suffix.lower() != ".npz":
        raise ValueError(f"A scan is saved with its angles as .npz, not as {Path(path).name}.")
    arrays: dict[str, Any] = {
        "projections": scan.projections,
        "notes": np.array(scan.notes, str),
        "prepared": scan.prepared,
    }
    if scan.angles is not None:
        arrays |= {"angles": scan.angles, "angle_unit": "degrees"}
    if scan.fit is not None:
        arrays |= {name: getattr(scan.fit, name) for name in _FIT_FIELDS + _STACK_FIELDS}
    arrays |= beam_fields(scan.beam)
    check_header(scan.projections.shape, scan.projections.dtype, in_memory=True)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, format_version=FORMAT_VERSION, **arrays)


@contextmanager
def open_mat(path: Path, dataset: str | None) -> Iterator[Raw]:
    """An array, or the struct of the Helsinki Tomography Challenge and of its HelTomo toolbox."""
    from scipy.io import loadmat

    found = {
        name: value
        for name, value in loadmat(path, simplify_cells=True).items()
        if name == (dataset or name) and ("sinogram" in value if isinstance(value, dict) else np.ndim(value) in (2, 3))
    }
    if len(found) != 1:
        names = ", ".join(found) or "no such array"
        raise ValueError(f"It must hold one scan, but has {names}; name one with dataset= (--dataset).")
    (scan,) = found.values()
    if not isinstance(scan, dict):
        yield Raw(scan)
        return
    views, stated = scan["sinogram"], scan.get("parameters", {})
    lengths = [stated.get(name) for name in ("distanceSourceOrigin", "distanceSourceDetector", "pixelSizePost")]
    views = views.transpose(1, 2, 0) if views.ndim == 3 else views  # as ASTRA has it: (column, view, row)
    yield Raw(views, stated.get("angles"), "degrees", beam=None if None in lengths else ConeBeam(*lengths))


@contextmanager
def open_mrc(path: Path) -> Iterator[Raw]:
    import mrcfile

    with mrcfile.open(path, header_only=True) as file:
        header = file.header
        check_header((int(header.nz), int(header.ny), int(header.nx)), mrcfile.utils.data_dtype_from_header(header))
        stamp, flags = np.frombuffer(header.extra2.tobytes()[40:48], header.nx.dtype)
    with mrcfile.mmap(path) as file:
        data = file.data[0] if file.data.ndim == 3 and len(file.data) == 1 else file.data
        # MRC2014's bytes are signed; IMOD's are not, unless a flag says so.
        yield Raw(data.view(np.uint8) if header.mode == 0 and stamp == _IMOD_STAMP and not flags & 1 else data)


@contextmanager
def open_zarr(path: Path, dataset: str | None) -> Iterator[Raw]:
    import zarr

    array = zarr.open_array(path, mode="r", path=dataset or "")

    def is_stored(place: tuple[int, ...]) -> bool:
        return (path / array.path / array.metadata.encode_chunk_key(place)).is_file()

    yield Raw(
        array, verify=partial(check_chunks, array, array.shards or array.chunks, is_stored, array.fill_value or 0)
    )
