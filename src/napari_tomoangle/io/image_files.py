"""TIFF files, PNG files, and folders of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..model.limits import check_header
from .raw import Frames, Raw
from .view_names import ViewNames

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
_FLAT = re.compile(r"(?<![a-z])(flat|white|openbeam|open_beam)", re.IGNORECASE)
_DARK = re.compile(r"(?<![a-z])dark", re.IGNORECASE)


@contextmanager
def open_tiff(path: Path) -> Iterator[Raw]:
    with tifffile.TiffFile(path) as file:
        if not file.series:
            raise ValueError("It holds no image.")
        series = max(file.series, key=lambda series: series.size)
        _check_whole(file, series)
        pages: Any = series.pages
        frame = series.keyframe.shape
        shape = tuple(series.shape)
        if len(file.series) > 1 and all(other.shape == frame for other in file.series):  # pages appended one by one
            pages, shape = [other.pages[0] for other in file.series], (len(file.series), *frame)
        elif sum(other.size == series.size for other in file.series) > 1:
            raise ValueError(f"It holds {len(file.series)} separate image series; save the scan by itself.")
        coloured = series.axes.endswith("S") and shape[-1] <= 4
        grey_shape = shape[:-1] if coloured else shape
        if len(grey_shape) > 3:
            grey_shape = tuple(length for length in grey_shape if length > 1)
        check_header(grey_shape, series.dtype)

        def part(page: Any, slices: tuple[Any, ...]) -> np.ndarray:
            return (without_colour(page.asarray()) if coloured else page.asarray())[slices]

        if series.dataoffset is not None and shape == series.shape and not coloured:
            yield Raw(np.memmap(path, series.dtype.newbyteorder(file.byteorder), "r", series.dataoffset, grey_shape))
        elif len(grey_shape) == 3 and len(pages) == grey_shape[0] > 1:
            yield Raw(Frames(list(pages), part, grey_shape[1:], series.dtype))
        else:
            check_header(grey_shape, series.dtype, in_memory=True)
            yield Raw((without_colour(series.asarray()) if coloured else series.asarray()).reshape(grey_shape))


def _check_whole(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> None:
    """tifffile makes the best of a file that was cut short, which is a smaller scan or a single frame."""
    handle, pages = file.filehandle, list(series.pages)
    last = file.pages[-1]
    handle.seek(file.pages.next_page_offset or 0)
    chain_ends = handle.read(file.tiff.offsetsize) == bytes(file.tiff.offsetsize)
    data_ends = max(np.add(last.dataoffsets, last.databytecounts), default=0) <= handle.size
    frames = sum(other.size for other in file.series) // series.keyframe.size
    promised = (file.imagej_metadata or {}).get("images", 1)
    if not chain_ends or not data_ends or frames < promised or any(page is None for page in pages):
        raise ValueError("It was cut short, or is one part of several: some of its pages are missing.")


@contextmanager
def open_png(path: Path) -> Iterator[Raw]:
    import imageio.v3 as imageio

    properties = imageio.improps(path, plugin="pillow", index=0)
    check_header(properties.shape[:2], properties.dtype, in_memory=True)
    image = imageio.imread(path, plugin="pillow", index=0)
    yield Raw(without_colour(image) if image.ndim == 3 else image)


def image_paths(folder: Path) -> list[Path]:
    """The folder's TIFF files, or else its PNG files."""
    visible = [path for path in folder.iterdir() if not path.name.startswith(".") and path.is_file()]
    for suffixes in (TIFF_SUFFIXES, (".png",)):
        if paths := [path for path in visible if path.suffix.lower() in suffixes]:
            return sorted(paths)
    raise ValueError("The folder holds no TIFF or PNG files.")


def open_image(path: Path) -> Any:
    return open_png(path) if path.suffix.lower() == ".png" else open_tiff(path)


@contextmanager
def open_folder(folder: Path) -> Iterator[Raw]:
    """One view per file. Files named as flats or darks are taken as such."""
    paths = image_paths(folder)
    flats, darks = ([path for path in paths if pattern.search(path.stem)] for pattern in (_FLAT, _DARK))
    flats, darks = (named if len(named) < len(paths) else [] for named in (flats, darks))  # or it is the sample's name
    calibration = {*flats, *darks}
    views = [path for path in paths if path not in calibration]
    if not views:
        raise ValueError("The folder holds only flats and darks.")
    names = ViewNames.of(views)
    views = names.paths
    with open_image(views[0]) as raw:
        shape, dtype = tuple(raw.data.shape), raw.data.dtype

    def part(path: Path, slices: tuple[Any, ...]) -> np.ndarray:
        with open_image(path) as raw:
            if tuple(raw.data.shape) != shape:
                raise ValueError(f"{path.name} has shape {raw.data.shape}, but {views[0].name} has {shape}.")
            return np.array(raw.data[slices or slice(None)], np.float32 if dtype.kind == "f" else None)

    def frames(paths: list[Path]) -> Frames | None:
        return Frames(paths, part, shape, np.dtype(np.float32) if dtype.kind == "f" else dtype) if paths else None

    yield Raw(frames(views), flats=frames(flats), darks=frames(darks), notes=(names,))


def without_colour(image: np.ndarray) -> np.ndarray:
    """Grey values from ``(..., channel)`` grey-with-alpha, RGB or RGBA pixels whose colours are all equal."""
    if image.shape[-1] >= 3 and (image[..., :3] != image[..., :1]).any():
        raise ValueError("The image is in colour (RGB), and colours are not line integrals; save it in grey values.")
    return image[..., 0]
