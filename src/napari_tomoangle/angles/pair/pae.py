"""Running the pair networks: one pair's probabilities, many views' angles, and a masked view's restoration."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import fft
from scipy.special import softmax

from ...io.checkpoints import Weights
from ...model.resampling import resample, to_width
from ...runtime.devices import choose_device, mixed_precision
from ...runtime.progress import Progress, Update, portion, silent
from ..distributions import sampled_offsets
from .compass import TURN
from .transformer import BINS, WIDTH, AngleEstimator, MaskedProjectionModel, normalised, view_levels

TOKENS_PER_BATCH = {"cpu": 2048, "mps": 2**16, "cuda": 2**19}
VIEWS_FOR_REFERENCES, VIEWS_TOGETHER = 200, 2000
FRAME = 2.1  # object radii across the network's input
LEAST_PROBABILITY = 2e-4  # so that one confident mistake cannot veto an angle
ANCHOR_TRIALS = 4  # references that are each tried as the one at 0°
INDEPENDENT_REFERENCES, INDEPENDENT_TARGETS = 4, 30  # pairs share their errors, so more count as no more than these
SHARPENING = np.linspace(0.5, 1, 10)  # the tempering of the mean-field rounds


def load_estimator(weights: Weights, device: str | None) -> AngleEstimator:
    return AngleEstimator.for_inference(weights, choose_device(device))


@torch.inference_mode()
def probabilities(
    network: AngleEstimator, references: np.ndarray, targets: np.ndarray, progress: Progress = silent
) -> np.ndarray:
    """``(pair, BINS)`` from ``(pair, column)`` float32 references and targets."""
    device = network.device
    views = [
        torch.from_numpy(np.require(to_width(side, WIDTH), np.float32, ["C", "W"])) for side in (references, targets)
    ]
    result = torch.empty(len(targets), BINS)
    batch, done = max(1, TOKENS_PER_BATCH[device.type] // (2 * network.config.patches)), 0
    while done < len(result):
        progress(Update("Comparing pairs of views", done / len(result)))
        part = slice(done, done + batch)
        try:
            pairs = normalised(torch.stack([side[part].to(device) for side in views], 1))
            with mixed_precision(device):
                logits = network(pairs)
            result[part].copy_(logits.float().softmax(1))
            done += batch
        except RuntimeError as error:
            if batch == 1 or "out of memory" not in str(error).lower():
                raise
            batch //= 2
    return result.numpy()


def framed(sinogram: np.ndarray, around: float | np.ndarray, radius: float) -> np.ndarray:
    """``(view, WIDTH)`` with the object about as large as those that the network was trained on."""
    return resample(sinogram, WIDTH, around, FRAME * radius)


@torch.inference_mode()
def bearings(network: AngleEstimator, views: np.ndarray, places: np.ndarray) -> np.ndarray:
    """``(view, degree)`` probabilities by the compass, from `framed` views whose middles lie at ``places``."""
    assert network.compass is not None
    found = np.empty((len(views), TURN), np.float32)
    parts = -(-len(views) // VIEWS_TOGETHER)
    for part in range(parts):
        some, at = (
            torch.tensor(array[None, part::parts], dtype=torch.float32, device=network.device)
            for array in (views, places)
        )
        found[part::parts] = network.compass(normalised(some), at)[0].exp().cpu().numpy()
    return found


@dataclass(frozen=True, eq=False)
class Beliefs:
    """angles: ``(view,)`` the most likely, in degrees. offsets: ``(view, sample)`` equally likely distances."""

    angles: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, beliefs: np.ndarray) -> Beliefs:
        angles = beliefs.argmax(1) * (360 / TURN)
        return cls(angles, sampled_offsets(beliefs, angles))


def from_one_reference(network: AngleEstimator, views: np.ndarray, reference: int, progress: Progress) -> Beliefs:
    """The paper's estimate: every view within half a turn after the reference."""
    beliefs = np.zeros((len(views), TURN), np.float32)
    beliefs[:, :BINS] = probabilities(network, np.broadcast_to(views[reference], views.shape), views, progress)
    beliefs[reference] = np.arange(TURN) == 0
    return Beliefs.of(beliefs)


def from_many_references(
    network: AngleEstimator,
    views: np.ndarray,
    count: int,
    rng: np.random.Generator,
    progress: Progress,
    good: np.ndarray | None = None,
) -> Beliefs:
    """The angles that agree best with every view's distance from ``count`` references, which settles the signs.

    ``good`` are the views that may serve as references; by default, all.
    """
    order = rng.permutation(len(views))
    if good is not None:
        order, count = order[np.argsort(~np.isin(order, good), kind="stable")], min(count, len(good))
    references = views[order[:count]]
    angles, offsets, anchors = [], [], None
    for start in range(0, len(views), VIEWS_FOR_REFERENCES):
        targets = views[order[start : start + VIEWS_FOR_REFERENCES]]
        report = portion(progress, start / len(views), (start + len(targets)) / len(views))
        half = probabilities(
            network, np.repeat(references, len(targets), 0), np.tile(targets, (len(references), 1)), report
        )
        logs = np.log(half + np.float32(LEAST_PROBABILITY))
        # A pair tells only |Δθ|, so the log probability is even, and its spectrum real.
        spectra = fft.rfft(np.hstack([logs, logs[:, -2:0:-1]])).real.reshape(len(references), len(targets), -1)
        if anchors is None:
            anchors = max(
                (_agree(spectra, first) for first in range(min(ANCHOR_TRIALS, len(references)))), key=lambda fit: fit[1]
            )[0]
        estimate = Beliefs.of(
            softmax(min(1, INDEPENDENT_REFERENCES / len(references)) * _messages(spectra, anchors), axis=1)
        )
        angles.append(estimate.angles)
        offsets.append(estimate.offsets)
    back = np.argsort(order)
    return Beliefs(np.concatenate(angles)[back], np.concatenate(offsets)[back])


def _messages(spectra: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """``(receiver, TURN)`` expected log probabilities, from ``(sender, receiver, frequency)`` and senders' beliefs."""
    transform = fft.rfft(beliefs.astype(np.float32))
    return fft.irfft(
        np.einsum("srf,sf->rf", spectra, transform.real) + 1j * np.einsum("srf,sf->rf", spectra, transform.imag), TURN
    )


def _agree(spectra: np.ndarray, first: int) -> tuple[np.ndarray, float]:
    """Tempered mean-field updates from reference ``first`` at 0°: the references' beliefs, and how well all agree.

    The first targets are the references themselves.
    """
    count = len(spectra)
    anchors = np.full((count, TURN), 1 / TURN)
    anchors[first] = np.arange(TURN) == 0
    # The reference that is most surely to one side breaks the mirror symmetry.
    beliefs = softmax(_messages(spectra, anchors)[:count], axis=1)
    sideways = beliefs @ np.abs(np.sin(np.linspace(0, 2 * np.pi, TURN, endpoint=False))) - (np.arange(count) == first)
    anchors[sideways.argmax()] = 2 * beliefs[sideways.argmax()] * (np.arange(TURN) < TURN // 2)
    for sharpness in SHARPENING:
        messages = _messages(spectra, anchors)
        beliefs = softmax(sharpness * min(1, 2 * INDEPENDENT_REFERENCES / count) * messages, axis=1)
        anchors = softmax(
            sharpness * min(1, INDEPENDENT_TARGETS / len(beliefs)) * _messages(spectra.swapaxes(0, 1), beliefs), axis=1
        )
    return anchors, float((beliefs * messages).sum())


@dataclass(frozen=True, eq=False)
class Restoration:
    """``(column,)`` each: the restored target, in the target's units, and where the model could see it."""

    restored: np.ndarray
    visible: np.ndarray


@torch.inference_mode()
def restore(
    network: MaskedProjectionModel, reference: np.ndarray, target: np.ndarray, ratio: float, seed: int
) -> Restoration:
    """Mask ``target`` and restore it. With one seed, a higher ratio hides more patches and uncovers none."""
    pair = torch.from_numpy(to_width(np.stack([reference, target]), WIDTH)).to(network.device)
    patches = network.config.patches
    scores = np.random.default_rng(seed).random((1, patches), np.float32)
    kept = network.mask(torch.from_numpy(scores).to(network.device), ratio)
    restored = (network(normalised(pair[None]), kept) + 1) * view_levels(pair[1])
    token = patches + np.arange(len(target)) * patches // len(target)
    return Restoration(to_width(restored.cpu().numpy(), len(target))[0], np.isin(token, kept.cpu().numpy()))
