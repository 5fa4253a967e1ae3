"""Fine-tuning PAE on a family of objects: its pairs as before, and its compass on sets of views."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from ..angles.pair.compass import TURN
from ..angles.pair.pae import FRAME
from ..angles.pair.transformer import WIDTH, AngleEstimator, normalised
from ..model.resampling import resample
from .banks import ViewBank, with_noise
from .frames import Frames
from .pair_tasks import PaeTask

VIEWS_PER_PAIR, PAIR_STEPS = 12, 0.1  # the compass is far cheaper than the transformer, which only some steps train
SET_SIZES, FRAMED = (2, 2, 2, 2, 6, 10, 28), 0.7  # and the share of the sets larger than pairs that is framed
SNR, LOW_SNR = (2.0, 30.0), (2.0, 18.0)  # of framed views; and of the others, whose gross errors all lie there
STRANGERS = 0.03  # the share of sets that show other objects, of which the compass must claim to know nothing
MOVED, FAR = 0.04, 0.5  # the shares of the sets whose object is moved within its window, and beyond it
SHAKEN = 0.15  # the share of those that have no steady place
IN_FRAME = 0.25  # the share of the run that teaches the examples' own frame, before any will do


@dataclass(frozen=True, eq=False)
class CompassTask:
    pairs: PaeTask
    frames: Frames
    strangers: ViewBank

    @property
    def network(self) -> AngleEstimator:
        return self.pairs.network

    def loss(self, rng: np.random.Generator, batch: int, done: float) -> torch.Tensor:
        loss = self._set_loss(rng, batch * VIEWS_PER_PAIR, done)
        return loss + self.pairs.loss(rng, batch, done) if rng.random() < PAIR_STEPS else loss

    def validate(self) -> dict[str, float]:
        return self.pairs.validate()

    def _set_loss(self, rng: np.random.Generator, views: int, done: float) -> torch.Tensor:
        compass, size = self.network.compass, int(rng.choice(SET_SIZES))
        assert compass is not None
        count = math.ceil(views / size)
        objects, known, angles = self.pairs.data.training.sets(rng, count, size)
        others = self.strangers.sets(rng, math.ceil(STRANGERS * count), size)[1]
        clean = _moved(np.concatenate([known, others]), angles, rng)
        # `pair_probabilities` takes views as they come, and `infer_angles` frames them.
        if size > 2 and rng.random() < FRAMED:
            inputs, places = _framed(with_noise(clean, rng, SNR, 1), clean, angles, rng)
            logs = compass(normalised(self._tensor(inputs)), self._tensor(places))
        else:
            logs = compass(normalised(self._tensor(with_noise(clean, rng, LOW_SNR, self.pairs.data.noisy_references))))

        truth = self._tensor(self.frames(objects, angles))[..., None]
        misses = logs[:count].gather(2, (truth.floor().long() + torch.arange(TURN + 1, device=logs.device)) % TURN)
        misses = torch.lerp(misses[..., :-1], misses[..., 1:], truth - truth.floor())  # by degrees beyond the truth
        own_frame, any_frame = -misses[..., 0].mean(), -misses.sum(1).logsumexp(1).mean() / size
        return (own_frame if done < IN_FRAME else 0.1 * own_frame + any_frame) - STRANGERS * logs[count:].mean()

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.network.device)


def _moved(views: np.ndarray, angles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With some objects smaller, and elsewhere on the stage. ``angles`` are those of the first objects."""
    swings, spans = _swings(views, angles, rng), WIDTH * rng.uniform(1, 1.5, (len(views), 1))
    middles = (WIDTH - 1) / 2 + (spans - WIDTH) / 2 * swings / (np.abs(swings).max(1, keepdims=True) + 0.05)
    chosen = rng.random(len(views)) < MOVED
    views[chosen] = _windows(views[chosen], middles[chosen], spans[chosen])
    return views


def _framed(
    noisy: np.ndarray, clean: np.ndarray, angles: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The views about their centroids, and where those lie on a detector of any width."""
    columns = np.arange(WIDTH, dtype=np.float32)
    masses = clean.sum(2) + 1e-30
    centroids = clean @ columns / masses
    offsets = columns - centroids[..., None]
    radii = (np.abs(offsets) * (clean > 0.05 * clean.max((1, 2), keepdims=True))).max((1, 2), initial=4)[:, None]
    centroids += (noisy * offsets * (np.abs(offsets) < radii[..., None])).sum(2) / masses
    spans = FRAME * radii * rng.uniform(0.92, 1.2, radii.shape)
    places = (centroids - (WIDTH - 1) / 2) / spans + (rng.random(radii.shape) < FAR) * _swings(noisy, angles, rng)
    return _windows(noisy, centroids, spans), places


def _swings(views: np.ndarray, angles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """``(object, view)`` windows by which an object is moved: about another axis, and some unsteadily."""
    shape = views.shape[:2]
    radians = np.deg2rad(np.resize(angles, shape) + rng.uniform(0, 360, (len(views), 1)))
    axes, radii, shakes = rng.exponential([[[0.05]], [[0.15]], [[0.03]]], (3, len(views), 1))
    shakes *= rng.random(shakes.shape) < SHAKEN
    return axes * rng.normal(size=axes.shape) + radii * np.cos(radians) + shakes * rng.normal(size=shape)


def _windows(views: np.ndarray, middles: np.ndarray, spans: np.ndarray) -> np.ndarray:
    flat = resample(views.reshape(-1, WIDTH), WIDTH, middles, np.broadcast_to(spans, middles.shape))
    return flat.reshape(views.shape)
