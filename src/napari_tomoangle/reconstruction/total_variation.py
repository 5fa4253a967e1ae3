"""Total-variation smoothing, for arrays and tensors alike."""

from typing import Any

import numpy as np

from ..runtime.threads import shares, thread_map

CACHED_PIXELS = 2**16


class TotalVariation:
    """Smooths each slice. A CPU takes a large volume in parts, which stay in its cache."""

    def __init__(self, images: Any) -> None:
        large = isinstance(images, np.ndarray) and images.ndim == 3 and images.size > 8 * CACHED_PIXELS
        self.parts = shares(len(images), images.size // CACHED_PIXELS if large else 1)
        self.duals = [_Dual(images[part]) for part in self.parts]

    def smooth(self, images: Any, weight: float) -> None:
        """Move contiguous ``images``, in place, towards the minimum of ``½ |change|² + weight · TV``."""
        thread_map(lambda job: job[0].step(images[job[1]], weight), zip(self.duals, self.parts, strict=True))


class AlongTheAxis:
    """The same from slice to slice. A cone's rays cross slices, and hardly see those that alternate."""

    def __init__(self, images: Any) -> None:
        self.dual = images[1:] * 0

    def smooth(self, images: Any, weight: float) -> None:
        trial = images * (0.25 / float(weight))
        trial[:-1] += 0.25 * self.dual
        trial[1:] -= 0.25 * self.dual
        self.dual = (self.dual + trial[1:] - trial[:-1]).clip(-1, 1)
        change = float(weight) * self.dual
        images[:-1] += change
        images[1:] -= change


class _Dual:
    """The proximal step of isotropic total variation on ``(..., row, column)`` images.

    Each call is one step of Chambolle's dual iteration (J. Math. Imaging Vis. 20, 89, 2004), warm-started from
    the call before, which is enough between the small updates of an iterative reconstruction.
    """

    def __init__(self, images: Any) -> None:
        self.width = images.shape[-1]
        self.down, self.right, self.divergence = (self._flat(images) * 0 for _ in range(3))

    def _flat(self, images: Any) -> Any:
        # On flattened images both differences are contiguous slices.
        return images.reshape(*images.shape[:-2], -1)

    def step(self, images: Any, weight: float) -> None:
        weight = float(weight)  # a NumPy scalar would turn the arithmetic into float64
        pixels, width, down, right = self._flat(images), self.width, self.down, self.right
        trial = (pixels + weight * self.divergence) * (0.2 / weight)
        down[..., :-width] += trial[..., width:] - trial[..., :-width]
        right[..., :-1] += trial[..., 1:] - trial[..., :-1]
        right[..., width - 1 :: width] = 0
        length = (down * down + right * right).clip(1, None) ** 0.5
        down /= length
        right /= length
        self.divergence = down + right
        self.divergence[..., width:] -= down[..., :-width]
        self.divergence[..., 1:] -= right[..., :-1]
        pixels += weight * self.divergence
