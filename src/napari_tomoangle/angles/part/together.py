"""Several views of one part: they share its bends and, on a steady stage, its place.

Both enter the views linearly, so each view is placed by what the others predict of it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from ...model.circle import HALF_TURN, swing_design
from ..distributions import peaks
from ..joint.centroids import WOBBLE, place_prior
from .family import Variant, whole_turn
from .likelihood import Profiles, log_density

STEADY, UNSTEADY = 0.9, 1e-30  # shares of the views that keep their place
LOOSE = 5.0  # degrees by which a view's angle may follow the shape
ALIKE = 6  # degrees within which views have the same flaws


@dataclass(frozen=True, eq=False)
class Prediction:
    """Of any view at each degree: its coefficients and lastly its centroid, and what whitens them in that order.

    steady: the prior probability that a view is where the others put it.
    """

    means: np.ndarray
    whitening: np.ndarray
    width: int
    steady: float

    def likelihoods(self, profiles: Profiles) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """``(view, degree)`` in logs; the shape's squared miss; and the probability that the view is in its place."""
        values = np.column_stack([profiles.values, profiles.centroids]).astype(np.float32)
        squares = np.square(self.whitening @ (values.T - self.means[..., None])).transpose(2, 0, 1)
        logs, shape = -2 * np.log(np.einsum("dkk->dk", self.whitening)), squares[..., :-1].sum(2)
        in_place = np.log(self.steady) - 0.5 * (squares[..., -1] + logs[:, -1] + np.log(2 * np.pi))
        anywhere = np.logaddexp(in_place, np.log((1 - self.steady) / self.width))
        by_shape = log_density(shape, logs[:, :-1].sum(1), values.shape[1] - 1)
        return by_shape + anywhere, shape, np.exp(in_place - anywhere)


@dataclass(frozen=True, eq=False)
class Together:
    """The unknowns are the variant's bends, then the axis and the centroid's x and y."""

    variant: Variant
    profiles: Profiles
    width: int
    axis: float | None
    steady: float = STEADY

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """``(degree, feature, ...)`` means, slopes by the unknowns, and covariances."""
        variant, profiles = self.variant, self.profiles
        slopes = np.pad(whole_turn(variant.slopes.swapaxes(1, 2)).swapaxes(1, 2), ((0, 0), (0, 1), (0, 3)))
        axis, spreads = place_prior(self.width, self.axis)
        slopes[:, -1, -3:] = swing_design(np.arange(2 * HALF_TURN)) * spreads
        means = np.pad(whole_turn(variant.mean), ((0, 0), (0, 1))).astype(float)
        means[:, -1] = axis
        scatter = np.pad(whole_turn(variant.scatter, 2), ((0, 0), (0, 1), (0, 1)))
        noise = np.append(np.full(len(means.T) - 1, profiles.variance), profiles.jitter**2 + WOBBLE**2)
        return means, slopes.astype(float), scatter + np.diag(noise)

    def solved(self, first: np.ndarray, report: Callable[[], None]) -> tuple[np.ndarray, Prediction]:
        """From ``(view, degree)`` log likelihoods, the surest view first.

        Gives each view's log likelihoods and squared misses by the others, stacked; and the prediction by them all.
        """
        order = np.argsort(-softmax(first, 1).max(1))
        found, degrees, steady = np.zeros((3, *first.shape)), np.full(len(first), -1), np.zeros(len(first), bool)
        for view in np.tile(order, 2)[:-1]:
            report()
            degrees[view] = -1
            prediction = self._predicted(degrees, steady)
            found[:, view] = np.concatenate(prediction.likelihoods(self.profiles.of_views(np.array([view]))))
            degrees[view] = np.rint(peaks(softmax(found[0, view])[None])[0][0]) % first.shape[1]
            steady[view] = found[2, view, degrees[view]] > 0.5
        if self.steady == STEADY and steady.mean() < STEADY:  # some always agree by chance, and pull on each other
            return replace(self, steady=UNSTEADY).solved(first, report)
        return found[:2], self._predicted(degrees, steady)

    def _predicted(self, degrees: np.ndarray, steady: np.ndarray) -> Prediction:
        """By the views whose ``degrees`` are not −1."""
        (means, slopes, scatter), views = self._tables, np.flatnonzero(degrees >= 0)
        at, unknowns = degrees[views], np.zeros(slopes.shape[2])
        misses = np.column_stack([self.profiles.values, self.profiles.centroids])[views] - means[at]
        crowds = np.exp(-0.5 * (np.rad2deg(np.sin(np.deg2rad(at - at[:, None]))) / ALIKE) ** 2).sum(1)
        own = scatter[at] * crowds[:, None, None]
        own[:, -1, -1] += ~steady[views] * self.width**2 * 100
        for _ in range(3):  # how a view changes with its angle depends on the unknowns
            before, after = (means[near] + slopes[near] @ unknowns for near in (at - 1, (at + 1) % len(means)))
            turning = (after - before) * LOOSE / 2
            whitening = np.linalg.inv(np.linalg.cholesky(own + turning[:, :, None] * turning[:, None]))
            design = (whitening @ slopes[at]).reshape(-1, len(unknowns))
            root = np.linalg.inv(np.linalg.cholesky(np.eye(len(unknowns)) + design.T @ design))
            unknowns = root.T @ (root @ (design.T @ (whitening @ misses[..., None]).ravel()))
        doubt = (slopes.reshape(-1, len(unknowns)) @ root.T).reshape(slopes.shape)
        means = means + slopes @ unknowns
        step = np.zeros_like(scatter)
        step[:, -1, -1] = np.square(np.gradient(means[:, -1])) / 8  # the centroid moves within one degree
        whitening = np.linalg.inv(np.linalg.cholesky(scatter + step + doubt @ doubt.swapaxes(1, 2)))
        return Prediction(means.astype(np.float32), whitening.astype(np.float32), self.width, self.steady)
