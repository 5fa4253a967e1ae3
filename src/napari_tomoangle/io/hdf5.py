"""HDF5 files: Data Exchange, NeXus NXtomo, or any one dataset."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..model.beam import ConeBeam
from ..model.limits import MOST_VIEWS
from ..model.units import unit_named_in
from .chunks import check_chunks
from .raw import Frames, Raw
from .spool import decodes_whole_views

PROJECTION, FLAT, DARK = 0, 1, 2  # NXtomo's image keys; 3 is an invalid frame, and −1 an alignment one

UNSEEN_FAN = 0.5  # pixels by which the rays at the field's rim depart from parallel ones
METRES = {"m": 1.0, "meter": 1.0, "cm": 1e-2, "mm": 1e-3, "nm": 1e-9} | dict.fromkeys(
    ("um", "µm", "μm", "micron"), 1e-6
)


@contextmanager
def open_hdf5(path: Path, dataset: str | None) -> Iterator[Raw]:
    with h5py.File(path, "r") as file:
        yield _scan_in(file, dataset)


def _scan_in(file: h5py.File, dataset: str | None) -> Raw:
    entries = [group for name in file if isinstance(group := file.get(name), h5py.Group)]
    entries += [child for group in entries for name in group if isinstance(child := group.get(name), h5py.Group)]
    tomograms = [
        entry
        for entry in entries
        if _text(entry.get("definition")) == "NXtomo" or "instrument/detector/image_key" in entry
    ]
    chosen = file.get(dataset) if dataset else None
    if dataset and chosen is None:
        raise ValueError(f"It has nothing at {dataset!r}.")
    if isinstance(chosen, h5py.Dataset):
        return Raw(chosen, verify=partial(_verify, chosen))
    if chosen is not None:
        return _nxtomo(chosen) if chosen in tomograms else _data_exchange(chosen)
    if "exchange/data" in file:
        return _data_exchange(file["exchange"])
    if len(tomograms) == 1:
        return _nxtomo(tomograms[0])
    found = tomograms or _stacks(file)
    if len(found) != 1:
        names = ", ".join(item.name for item in found[:8]) or "no 2-D or 3-D dataset"
        raise ValueError(
            f"It is not one Data Exchange or NXtomo scan. It holds {names}; name one with dataset= (--dataset)."
        )
    return Raw(found[0], *_angles(_first(found[0].parent, "angles", "theta")), verify=partial(_verify, found[0]))


def _text(value: Any) -> str:
    if isinstance(value, h5py.Dataset):
        value = value[()] if value.size == 1 else ""
    value = np.ravel(value)[0] if isinstance(value, np.ndarray) and value.size else value
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")


def _first(group: h5py.Group, *names: str) -> Any:
    for name in names:
        if isinstance(link := group.get(name, getlink=True), h5py.ExternalLink) and group.get(name) is None:
            raise ValueError(f"{group.name}/{name} links to {link.path} in {link.filename}, which is missing.")
    return next((item for name in names if isinstance(item := group.get(name), h5py.Dataset) and item.size), None)


def _stacks(file: h5py.File) -> list[h5py.Dataset]:
    found: list[h5py.Dataset] = []
    file.visititems(
        lambda _, item: found.append(item) if isinstance(item, h5py.Dataset) and item.ndim in (2, 3) else None
    )
    return found


def _per_frame(dataset: h5py.Dataset) -> np.ndarray:
    if dataset.size > MOST_VIEWS:
        raise ValueError(
            f"{dataset.name} is too large: {dataset.size:,} entries, where the limit is {MOST_VIEWS:,} views."
        )
    return np.ravel(dataset[()])


def _angles(dataset: h5py.Dataset | None) -> tuple[np.ndarray | None, str | None]:
    if dataset is None:
        return None, None
    return _per_frame(dataset), unit_named_in(_text(dataset.attrs.get("units", dataset.attrs.get("unit"))))


def _data_exchange(group: h5py.Group) -> Raw:
    def rows_first(dataset: h5py.Dataset) -> bool:
        return dataset.ndim == 3 and _text(dataset.attrs.get("axes")).startswith("y:theta")

    def frames(name: str) -> Any:
        dataset = _first(group, name)
        return dataset[()].swapaxes(0, 1) if dataset is not None and rows_first(dataset) else dataset

    if (data := _first(group, "data")) is None:
        raise ValueError(f"The dataset {group.name}/data is missing or empty.")
    return Raw(
        data,
        *_angles(_first(group, "theta")),
        frames("data_white"),
        frames("data_dark"),
        rows_first(data),
        verify=partial(_verify, data, *(_first(group, name) for name in ("data_white", "data_dark"))),
    )


def _nxtomo(entry: h5py.Group) -> Raw:
    def find(nexus_class: str, *names: str) -> Any:
        """Groups are known by their class; their names are only customary."""
        groups = [group for name in entry if isinstance(group := entry.get(name), h5py.Group)]
        groups += [child for group in groups for name in group if isinstance(child := group.get(name), h5py.Group)]
        for wanted in (nexus_class, "NXdata"):
            for group in groups:
                fits = wanted in (_text(group.attrs.get("NX_class")), "NX" + group.name.rpartition("/")[2])
                if fits and (found := _first(group, *names)) is not None:
                    return found
        return None

    if (data := find("NXdetector", "data")) is None:
        raise ValueError(f"The NXtomo entry {entry.name} has no detector data; a file that it links to may be missing.")
    keys = find("NXdetector", "image_key_control", "image_key")
    keys = np.zeros(len(data)) if keys is None else _per_frame(keys)
    angles, unit = _angles(find("NXsample", "rotation_angle"))
    for name, values in (("image_key", keys), ("rotation_angle", angles)):
        if values is not None and len(values) != len(data):
            raise ValueError(f"{name} has {len(values)} entries for {len(data)} frames.")

    def frames(key: int) -> Frames | None:
        chosen = np.flatnonzero(keys == key).tolist()
        stored = data.shape[1:], data.dtype, data.ndim == 3 and decodes_whole_views(data)
        return Frames(chosen, lambda frame, slices: data[frame, *slices], *stored) if chosen else None

    if frames(PROJECTION) is None:
        raise ValueError("No frame has the image_key 0 of a projection.")
    unused = np.count_nonzero(~np.isin(keys, (PROJECTION, FLAT, DARK)))
    notes = (f"{unused} frames are marked as invalid or for alignment, and were left out.",) if unused else ()
    return Raw(
        frames(PROJECTION),
        None if angles is None else angles[keys == PROJECTION],
        unit,
        frames(FLAT),
        frames(DARK),
        notes=notes,
        verify=partial(_verify, data),
        beam=_beam(
            find("NXsource", "distance"),
            find("NXdetector", "distance"),
            find("NXdetector", "x_pixel_size"),
            data.shape[-1],
        ),
    )


def _beam(source: Any, detector: Any, pixel: Any, width: int) -> ConeBeam | None:
    """NeXus measures both distances from the sample. None for a source too far away to matter, as at a synchrotron."""
    lengths = []
    for dataset in (source, detector, pixel):
        if (
            dataset is None
            or (metres := METRES.get(_text(dataset.attrs.get("units", dataset.attrs.get("unit"))))) is None
        ):
            return None
        lengths.append(metres * abs(float(_per_frame(dataset)[0])) * 1e3)
    if not (lengths[0] > 0 and lengths[1] >= 0 and lengths[2] > 0):
        return None
    beam = ConeBeam(lengths[0], lengths[0] + lengths[1], lengths[2])
    return beam if (width / 2) ** 2 / beam.distance > UNSEEN_FAN else None


def _verify(*datasets: h5py.Dataset | None) -> None:
    for dataset in (dataset for dataset in datasets if dataset is not None):
        if dataset.is_virtual:
            for name, inner in {(source.file_name, source.dset_name) for source in dataset.virtual_sources()}:
                _verify_source(dataset, name, inner)
        elif dataset.chunks is not None:
            stored: set[tuple[int, ...]] = set()
            dataset.id.chunk_iter(
                lambda info, add=stored.add, sides=dataset.chunks: add(tuple(np.floor_divide(info.chunk_offset, sides)))
            )
            check_chunks(dataset, dataset.chunks, stored.__contains__, dataset.fillvalue)
        elif not dataset.id.get_storage_size():
            raise ValueError(f"{dataset.name} was made, but never written.")


def _verify_source(virtual: h5py.Dataset, name: str, inner: str) -> None:
    """HDF5 looks for a source as it is named, and beside the file that names it."""
    if "%b" in name + inner:  # a series without a set end is as long as the files that are there
        return
    own = Path(virtual.file.filename)
    places = [own] if name == "." else [own.parent / name, Path(name), own.parent / Path(name).name]
    if (place := next((place for place in places if place.is_file()), None)) is None:
        raise ValueError(f"The virtual dataset {virtual.name} needs the file {name}, which is missing.")
    with h5py.File(place, "r") as file:
        if not isinstance(source := file.get(inner), h5py.Dataset):
            raise ValueError(f"The virtual dataset {virtual.name} needs {inner} in {place.name}, which is missing.")
        _verify(source)
