"""Move views onto another detector grid."""

import math
from dataclasses import replace

import numpy as np

from .geometry import Geometry


def resample(views: np.ndarray, width: int, centre: float | np.ndarray, span: float | np.ndarray) -> np.ndarray:
    """The ``span`` columns around ``centre`` (each one, or one per view) of ``(view, column)``, as ``width`` columns.

    Each new column is the mean over its extent, or over one old column if that is more, which makes
    enlarging a linear interpolation. Beyond the detector lies zero.
    """
    old = views.shape[-1]
    pitch = np.reshape(span, (-1, 1)) / width
    extent = np.maximum(pitch, 1.0)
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
    if old == width:
        return views
    return resample(views.reshape(-1, old), width, (old - 1) / 2, old).reshape(*views.shape[:-1], width)


def resized(image: np.ndarray, size: int) -> np.ndarray:
    """A square image as float32 ``(size, size)``, each pixel the mean over its extent."""
    from skimage.transform import resize, resize_local_mean

    image = image.astype(np.float32)
    scaled = resize_local_mean(image, (size, size)) if size < len(image) else resize(image, (size, size), order=1)
    return np.ascontiguousarray(scaled, np.float32)


def coarsened(geometry: Geometry, sinogram: np.ndarray, size: int) -> tuple[Geometry, np.ndarray, float]:
    """The same scan on an image of at most ``size²`` larger pixels of the same values; and by what it shrank."""
    shrink = min(1.0, size / geometry.size)
    if shrink == 1:
        return geometry, sinogram, shrink
    width, middle = math.ceil(geometry.width * shrink), (geometry.width - 1) / 2
    poses = replace(geometry.poses, shifts=geometry.poses.shifts * shrink)
    centre = (geometry.centre - middle) * shrink + (width - 1) / 2
    cone = geometry.cone and replace(geometry.cone, height=geometry.cone.height * shrink)
    coarse = Geometry(poses, size, width, centre, geometry.fan / shrink, cone)
    views = resample(sinogram.reshape(-1, geometry.width), width, middle, width / shrink) * np.float32(shrink)
    return coarse, views.reshape(*sinogram.shape[:-1], width), shrink
