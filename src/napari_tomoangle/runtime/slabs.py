"""Stacks that do not fit in memory are worked through in slabs of whole sinograms."""

from typing import Any

LAZY_FROM_BYTES = 2**30
STREAMED_FROM_BYTES = 2**28
SLAB_BYTES = 2**26
MOST_ROWS = 16  # a slab is also what a viewer waits for when it shows one slice


def streamed(projections: Any, size: int) -> Any:
    """A stack whose volume of ``size²`` slices would be large, as a dask array; anything else as it is."""
    if projections.ndim == 2 or 4 * projections.shape[1] * size**2 <= STREAMED_FROM_BYTES:
        return projections
    import dask.array

    if isinstance(projections, dask.array.Array):
        return projections
    # `from_array` would copy the stack.
    return dask.array.from_delayed(dask.delayed(projections, pure=False), projections.shape, projections.dtype)


def rows_per_slab(shape: tuple[int, ...], size: int | None = None) -> int:
    """For a ``(view, row, column)`` stack and ``size²`` slices."""
    views, _, width = shape
    return max(1, min(MOST_ROWS, SLAB_BYTES // (4 * max(views * width, (size or width) ** 2))))
