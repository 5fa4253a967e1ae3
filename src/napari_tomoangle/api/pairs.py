"""The pair networks on single pairs of views."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..io.checkpoints import Weights
from ..runtime.checks import check_range
from ..runtime.devices import gpu_memory_errors
from ..runtime.progress import Progress, silent

if TYPE_CHECKING:
    from ..angles.pair.pae import Restoration


@gpu_memory_errors()
def pair_probabilities(
    references: Any, targets: Any, *, weights: Weights = None, device: str | None = None, progress: Progress = silent
) -> np.ndarray:
    """PAE: ``(pair, bin)`` the probability of each |Δθ|, in bins evenly over 0..180° inclusive.

    references, targets: ``(pair, column)``, or one ``(column,)`` view for all pairs; the axis at the middle.
    weights, device, progress: as for `infer_angles`.
    """
    from ..angles.pair import pae

    references, targets = _checked_pairs(references, targets)
    return pae.probabilities(pae.load_estimator(weights, device), references, targets, progress)


def restore_view(
    reference: Any, target: Any, mask_ratio: float = 0.75, *, weights: Weights = None, seed: int = 0
) -> Restoration:
    """MPM: hide a share of the ``(column,)`` target's patches, and restore it with the reference's help.

    mask_ratio: that share. weights: an MPM checkpoint in place of the shipped one. seed: picks the patches.
    """
    from ..angles.pair import pae
    from ..angles.pair.transformer import MaskedProjectionModel
    from ..runtime.devices import choose_device

    references, targets = _checked_pairs(reference, target)
    if len(targets) != 1:
        raise ValueError(f"restore_view takes one reference and one target, not {len(targets)}.")
    network = MaskedProjectionModel.for_inference(weights, choose_device("cpu"))
    return pae.restore(network, references[0], targets[0], check_range("mask_ratio", mask_ratio, 0, 1), seed)


def _checked_pairs(references: Any, targets: Any) -> list[np.ndarray]:
    sides = [np.atleast_2d(side) for side in (references, targets)]
    for name, side in zip(("references", "targets"), sides, strict=True):
        if side.ndim != 2 or side.dtype.kind not in "biuf" or not side.size or side.shape[1] < 2:
            raise ValueError(f"{name} must be numbers of shape (pair, column), not {side.dtype} of shape {side.shape}.")
        if not np.isfinite(side).all():
            raise ValueError(f"{name} hold NaN or infinite values.")
    if sides[0].shape[1] != sides[1].shape[1] or len({len(side) for side in sides} - {1}) > 1:
        raise ValueError(f"references of shape {sides[0].shape} do not pair with targets of shape {sides[1].shape}.")
    shape = np.broadcast_shapes(*(side.shape for side in sides))
    return [
        side if side.shape == shape else np.broadcast_to(side, shape)
        for side in (side.astype(np.float32, copy=False) for side in sides)
    ]
