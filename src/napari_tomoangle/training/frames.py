"""One frame for examples that may lie any way round."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ..model.circle import wrapped
from ..model.resampling import resample
from .banks import ViewBank

COLUMNS, SPAN, BLUR = 32, 6, 4  # of a profile, which spans so many rms widths; and degrees
ANCHORS = 32  # examples that the later ones are compared with
SAME_WAY, SAME_WAY_BONUS = 10, 0.5  # degrees, and the factor on the misfit within them: examples mostly lie alike
LEAST_OVERLAP = 20  # degrees; two scans that share fewer directions prove nothing


@dataclass(frozen=True, eq=False)
class Frames:
    """``(example,)`` each: an example's view at θ lies at ``sign · θ + offset`` degrees in the common frame."""

    signs: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, examples: ViewBank) -> Frames:
        """Each example is turned like the earlier one that it is most like, so several kinds may be mixed."""
        signs, offsets = np.ones(len(examples.views)), np.zeros(len(examples.views))
        anchors: list[np.ndarray] = []
        turns = np.arange(360)
        for index, (views, angles) in enumerate(zip(examples.views, examples.angles, strict=True)):
            table = _table(views.astype(np.float32), angles)
            if anchors:
                misfits = np.stack([_misfits(np.stack(anchors), table[sign * turns]) for sign in (1, -1)])
                misfits[0, :, np.abs(wrapped(turns)) <= SAME_WAY] *= SAME_WAY_BONUS
                mirror, anchor, turn = np.unravel_index(misfits.argmin(), misfits.shape)
                signs[index], offsets[index] = signs[anchor] * (1 - 2 * mirror), signs[anchor] * turn + offsets[anchor]
            anchors += [table] * (len(anchors) < ANCHORS)
        return cls(signs, offsets)

    def __call__(self, objects: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """For copies that were made of the examples in turn."""
        examples = objects % len(self.signs)
        return self.signs[examples] * angles + self.offsets[examples]


def _table(views: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """``(degree, 2 + COLUMNS)``: whether a view is near; and times that, its profile's power and the profile."""
    weights = views.clip(0) / (views.clip(0).sum(1, keepdims=True) + 1e-30)
    columns = np.arange(views.shape[1])
    centroids = weights @ columns
    width = np.sqrt(np.mean(weights @ columns**2 - centroids**2).clip(1))
    profiles = resample(weights, COLUMNS, centroids, SPAN * width) * width
    sums = np.zeros((360, 1 + COLUMNS))
    for turn, side in ((0, profiles), (180, profiles[:, ::-1])):
        np.add.at(sums, np.rint(angles + turn).astype(int) % 360, np.pad(side, ((0, 0), (1, 0)), constant_values=1))
    sums = ndimage.gaussian_filter1d(sums, BLUR, axis=0, mode="wrap")
    seen, means = sums[:, :1] > 0.1 * sums[:, 0].mean(), sums[:, 1:] / (sums[:, :1] + 1e-30)
    return seen * np.hstack([seen, np.square(means).sum(1, keepdims=True), means])


def _misfits(anchors: np.ndarray, table: np.ndarray) -> np.ndarray:
    """``(anchor, turn)`` the mean squared difference from ``table``, turned on by so many degrees."""
    theirs, ours = fft.rfft(anchors, axis=1), fft.rfft(table, axis=0).conj()
    squares = theirs[..., 1] * ours[:, 0] + theirs[..., 0] * ours[:, 1] - 2 * (theirs[..., 2:] * ours[:, 2:]).sum(2)
    overlap = fft.irfft(theirs[..., 0] * ours[:, 0])
    return np.where(overlap > LEAST_OVERLAP, (fft.irfft(squares) + 1e-9) / overlap.clip(1), np.inf)
