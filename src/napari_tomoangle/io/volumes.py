"""Write slices and volumes; a lazy volume is computed and written a few slabs at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..runtime.progress import Progress, Update, silent
from ..runtime.threads import core_count, thread_map
from .atomic import replacing

SUFFIXES = (".tif", ".tiff", ".npy", ".zarr")
CLASSIC_TIFF_BYTES = 2**32 - 2**26


def check_image_suffix(path: str | Path) -> str:
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise ValueError(f"Cannot write {Path(path).name}: its ending is not one of {' '.join(SUFFIXES)}.")
    return suffix


def write_image(path: str | Path, image: Any, *, scheduler: str | None = None, progress: Progress = silent) -> None:
    """Save an array or a dask volume as TIFF (BigTIFF from 4 GB), NPY or Zarr. A mask is saved as 0 and 1.

    scheduler: the address of a ``dask.distributed`` cluster that computes the slabs.
    """
    suffix = check_image_suffix(path)
    image = image.astype(np.uint8) if image.dtype == bool else image
    with replacing(path) as scratch, ExitStack() as stack:
        slabs = _slabs(image, _client(scheduler, stack), progress)
        if suffix == ".zarr":
            import zarr

            chunks = (1,) * (image.ndim - 2) + image.shape[-2:]
            stored, start = (
                zarr.create_array(
                    scratch, shape=image.shape, dtype=image.dtype, chunks=chunks, config={"write_empty_chunks": True}
                ),
                0,
            )
            for slab in slabs:
                # Chunk by chunk: after one has failed, Zarr would go on writing others into the scratch folder.
                chunked: Any = list(enumerate(slab, start)) if image.ndim > 2 else [(..., slab)]
                thread_map(lambda page: stored.__setitem__(*page), chunked)
                start += len(slab)
        elif suffix == ".npy":
            with scratch.open("wb") as file:
                header = {"descr": image.dtype.str, "fortran_order": False, "shape": image.shape}
                np.lib.format.write_array_header_1_0(file, header)
                for slab in slabs:
                    file.write(np.ascontiguousarray(slab).data)
        else:
            pages = (page for slab in slabs for page in slab.reshape(-1, *image.shape[-2:]))
            big = image.nbytes > CLASSIC_TIFF_BYTES
            tifffile.imwrite(
                scratch, pages, shape=image.shape, dtype=image.dtype, photometric="minisblack", bigtiff=big
            )


def _client(scheduler: str | None, stack: ExitStack) -> Any:
    if scheduler is None:
        return None
    try:
        from distributed import Client

        return stack.enter_context(Client(scheduler, timeout=10, set_as_default=False))
    except ImportError as error:
        raise ValueError("A scheduler needs dask.distributed: pip install 'napari-tomoangle[cluster]'.") from error
    except OSError as error:
        raise ValueError(f"No dask scheduler answers at {scheduler}.") from error


def _slabs(image: Any, client: Any, progress: Progress) -> Iterator[np.ndarray]:
    if isinstance(image, np.ndarray):
        yield image
        return
    together = core_count() if client is None else max(1, sum(client.nthreads().values()))
    for first in range(0, image.numblocks[0], together):
        progress(Update("Reconstructing and writing slabs", first / image.numblocks[0]))
        yield image.blocks[first : first + together].compute(scheduler=client)
