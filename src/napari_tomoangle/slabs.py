"""Stacks that do not fit in memory are worked through in slabs of whole sinograms."""

SLAB_BYTES = 2**26
MOST_ROWS = 16  # a slab is also what a viewer waits for when it shows one slice


def rows_per_slab(shape: tuple[int, ...], size: int | None = None) -> int:
    """For a ``(view, row, column)`` stack and ``size²`` slices."""
    views, _, width = shape
    return max(1, min(MOST_ROWS, SLAB_BYTES // (4 * max(views * width, (size or width) ** 2))))
