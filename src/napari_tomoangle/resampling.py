"""Move views onto another detector grid."""

import numpy as np


def resample(views: np.ndarray, width: int, centre: float | np.ndarray, span: float) -> np.ndarray:
    """The ``span`` columns around ``centre`` (one, or one per view) of ``(view, column)``, as ``width`` columns.

    Each new column is the mean over its extent, or over one old column if that is more, which makes
    enlarging a linear interpolation. Beyond the detector lies zero.
    """
    old = views.shape[-1]
    pitch = span / width
    extent = max(pitch, 1.0)
    middles = np.reshape(centre, (-1, 1)) + 0.5 + (np.arange(width) - (width - 1) / 2) * pitch
    running = np.zeros((len(views), old + 1))
    np.cumsum(views, axis=-1, dtype=np.float64, out=running[:, 1:])

    def integral(edges: np.ndarray) -> np.ndarray:
        edges = np.clip(edges, 0, old)
        whole = np.minimum(edges.astype(np.intp), old - 1)
        return np.take_along_axis(running, whole, -1) + (edges - whole) * np.take_along_axis(views, whole, -1)

    return ((integral(middles + extent / 2) - integral(middles - extent / 2)) / extent).astype(np.float32)


def to_width(views: np.ndarray, width: int) -> np.ndarray:
    """The whole detector as ``width`` columns."""
    old = views.shape[-1]
    return views if old == width else resample(views, width, (old - 1) / 2, old)


def resized(image: np.ndarray, size: int) -> np.ndarray:
    """A square image as float32 ``(size, size)``."""
    return np.ascontiguousarray(to_width(to_width(image.astype(np.float32), size).T, size).T)
