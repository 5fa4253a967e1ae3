"""Users' images as objects to project."""

from typing import Any

import numpy as np


def square(image: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    """An image or volume padded to square float32 slices, and the (x, y) of the new middle from the old one."""
    if image.ndim not in (2, 3) or image.dtype.kind not in "biuf" or not image.size:
        raise ValueError(f"The image must be numbers in 2 or 3 dimensions, not {image.dtype} of shape {image.shape}.")
    if image.ndim == 3 and image.shape[2] in (3, 4) and image.shape[1] > 4:
        raise ValueError(f"The image's shape {image.shape} is that of a colour (RGB) image; give grey values.")
    if not np.isfinite(image).all():
        raise ValueError("The image holds NaN or infinite values.")
    rows, columns = (max(image.shape[-2:]) - side for side in image.shape[-2:])
    padding = [(0, 0)] * (image.ndim - 2) + [(spare // 2, spare - spare // 2) for spare in (rows, columns)]
    return np.pad(image.astype(np.float32), padding), (columns % 2 / 2, -(rows % 2) / 2)


def as_object(image: Any) -> np.ndarray:
    """One square float32 image with its surroundings at 0, whether the object is the brighter or the darker."""
    image = np.asarray(image)
    if image.ndim != 2:
        raise ValueError(f"An image of an object has 2 dimensions, but this has shape {image.shape}.")
    square(image)
    image = image.astype(np.float32)
    if np.ptp(image) == 0:
        raise ValueError(f"The image is constant (every value is {image.flat[0]:g}), so it shows no object.")
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    # Ink on paper is brightest all along its border; a mask of 0 and 1 means what it says even then.
    drawing = np.mean(border > (image.min() + image.max()) / 2) > 0.98 and not (image.min() == 0 and image.max() == 1)
    return square(image.max() - image if drawing else image - image.min())[0]


def as_mask(image: Any) -> np.ndarray:
    """A blueprint as a square boolean image."""
    values = as_object(image)
    return values > values.max() / 2
