"""Examples are bent themselves, so copies bent from them would vary twice as much as their family does."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..runtime.threads import thread_map

FEWEST, MOST, ROUNDS = 3, 64, 2  # examples to register
BLUR, WINDOW, SMOOTHNESS = 2, 16, 4  # pixels
UNLIKE = 0.05  # of an example's power, left over when it is bent onto the others
OWN_SHARE = 0.5  # the spread of how much of its own bends a copy keeps


def flows_to_the_mean(images: Sequence[np.ndarray]) -> list[np.ndarray | None]:
    """For each image the ``(2, size, size)`` moves that give it the mean shape; None if they are not of one shape."""
    from skimage.registration import optical_flow_ilk

    if len(images) < FEWEST:
        return [None] * len(images)
    blurred = ndimage.gaussian_filter([image / image.max() for image in images[:MOST]], BLUR, axes=(1, 2))
    alike = blurred

    def flow(image: np.ndarray) -> np.ndarray:
        return optical_flow_ilk(alike.mean(0), image, radius=WINDOW, num_warp=4, gaussian=True)

    for _ in range(ROUNDS):
        flows = ndimage.gaussian_filter(thread_map(flow, blurred), SMOOTHNESS, axes=(2, 3))
        flows -= flows.mean(0)
        alike = np.stack(list(map(_moved, blurred, flows, strict=True)))
    if (np.square(alike - alike.mean(0)).sum((1, 2)) > UNLIKE * np.square(alike).sum((1, 2))).any():
        return [None] * len(images)
    return [*flows, *[None] * (len(images) - len(flows))]


def unbent(image: np.ndarray, flow: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """With a random share of its own bends, so that a family that varies widely still does."""
    return image if flow is None else _moved(image, flow * (1 + OWN_SHARE * rng.standard_normal()))


def _moved(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(image, np.indices(image.shape) + flow, order=1)
