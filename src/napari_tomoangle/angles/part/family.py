"""What the views of a part may look like: a Gaussian for each direction, from bent and flawed copies of its drawing.

Views are centred, of unit mass, and taken as cosine coefficients. Half a turn on, the odd ones change sign.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ...runtime.threads import thread_map
from .drawing import GRID, PITCH, Drawing, views_of

# A probability, how far parts are bent along each axis (rms, in radii), the sizes tried, and the spread about each.
LIKENESSES = (
    (0.15, 0.005, np.ones(1), 0.005),
    (0.2, 0.016, np.linspace(0.9, 1.1, 7), 0.012),
    (0.65, 0.04, np.linspace(0.9, 1.1, 4), 0.025),
)
WINDOW, ORDERS, ORDERS_PER_PIXEL = 1.25, 40, 1.2  # radii; the last, of the window's half
WAVES, KNEE = 7, 3.0  # half waves of the bends across the template, and where their power has halved
COPIES, FLAW_RADII = 120, (0.02, 0.1)
GAIN, SHIFT, TURN, BLUR, HARDENING, LEVEL = 0.1, 0.03, 0.35, 0.3, 0.1, 0.005  # spreads of what changes any one view
SHRINKAGE, FLOOR = 0.3, 2e-4  # of a sampled covariance towards its diagonal; and the error of any coefficient
STRANGERS = ((1, 0), (5, 0), (25, 0), (1, 0.05), (5, 0.15))  # times the bends' variance; and detail of their own
GRID_BLUR = 0.6  # pixels that a template gains by being resampled, bent and projected


def cosines(places: np.ndarray, orders: int) -> np.ndarray:
    """``(..., place, order)`` for places in radii from the centroid."""
    phases = (np.pi / 2 * (places / WINDOW + 1)).astype(np.float32)[..., None] * np.arange(orders, dtype=np.float32)
    return np.cos(phases) * (np.abs(places) < WINDOW)[..., None]


@dataclass(frozen=True, eq=False)
class Copies:
    """Views ``(..., direction, GRID)``: the mean, its change with each bend, and what that leaves of each copy."""

    mean: np.ndarray
    slopes: np.ndarray
    rest: np.ndarray

    @classmethod
    def of(cls, templates: np.ndarray, bend: float, stretch: float) -> Copies:
        rng, count = np.random.default_rng(0), len(templates)
        # On average over such bends, an image changes as its blurred self does to first order.
        blurred = ndimage.gaussian_filter(templates, bend / PITCH, axes=(1, 2))
        usual, places = blurred.mean(0), np.indices((GRID, GRID), np.float32) - np.float32((GRID - 1) / 2)
        gradient = np.array(np.gradient(usual))
        fields = np.concatenate([_bends() * np.float32(bend / PITCH), stretch * places[None]])
        fields += np.tensordot((fields * gradient).sum(1), places, ((1, 2), (1, 2)))[..., None, None]  # centroid stays
        changes = (fields * gradient).sum(1)
        changes -= changes.sum((1, 2), keepdims=True) * usual
        slopes = views_of(np.concatenate([changes, (blurred - usual) / np.sqrt(count)]))
        draws, which = rng.standard_normal((COPIES, len(fields)), np.float32), np.arange(COPIES) % count
        copies = np.stack(
            [
                ndimage.map_coordinates(_flawed(templates[one], places, rng), places + (GRID - 1) / 2 + moves, order=1)
                for one, moves in zip(which, np.tensordot(draws, fields, 1), strict=True)
            ]
        )
        draws = np.hstack([draws, np.sqrt(count) * np.eye(count)[which]]).astype(np.float32)
        rest = views_of(copies / copies.sum((1, 2), keepdims=True)) - np.tensordot(draws, slopes, 1)
        return cls(rest.mean(0), slopes, rest - rest.mean(0))


@dataclass(frozen=True, eq=False)
class Variant:
    """Parts of one likeness and about one size. Arrays are ``(direction, order, ...)``."""

    copies: Copies
    basis: np.ndarray
    prior: float

    @property
    def slopes(self) -> np.ndarray:
        """By the bends, which all views of one part share."""
        return (self.copies.slopes @ self.basis).transpose(1, 2, 0)

    @cached_property
    def mean(self) -> np.ndarray:
        return self.copies.mean @ self.basis

    @cached_property
    def scatter(self) -> np.ndarray:
        """The covariance of what each view has to itself, apart from noise."""
        view, orders = self.copies.mean, np.arange(self.basis.shape[1])
        rest = (self.copies.rest @ self.basis).transpose(1, 2, 0)
        sampled = rest @ rest.swapaxes(1, 2) / COPIES
        diagonal = SHRINKAGE * np.einsum("dkk->dk", sampled) + FLOOR**2
        changes = [
            GAIN * view,
            SHIFT * np.gradient(view, PITCH, axis=1),
            TURN * np.gradient(np.vstack([view[-1:, ::-1], view, view[:1, ::-1]]), axis=0)[1:-1],
            HARDENING * view**2 / view.max(),
            LEVEL * view.max() + 0 * view,
        ]
        own = np.dstack([*(change @ self.basis for change in changes), BLUR * self.mean * (orders / ORDERS) ** 2])
        return (sampled + own @ own.swapaxes(1, 2) + diagonal[..., None] * np.eye(len(orders))).astype(np.float32)

    @property
    def covariance(self) -> np.ndarray:
        slopes = np.ascontiguousarray(self.slopes)
        return self.scatter + slopes @ slopes.swapaxes(1, 2)


@dataclass(frozen=True, eq=False)
class Family:
    """radius: the drawn part's, in pixels. means, variances: ``(variant, direction, order)`` along the principal axes.

    stranger: the mean and several covariances of other parts, whose views are like these but follow no direction.
    """

    radius: float
    variants: list[Variant]
    means: np.ndarray
    variances: np.ndarray
    axes: np.ndarray
    stranger: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, drawing: Drawing, report: Callable[[], None]) -> Family:
        orders = np.arange(int(np.clip(ORDERS_PER_PIXEL * WINDOW * drawing.radius, 4, ORDERS)))
        places = (np.arange(GRID) - (GRID - 1) / 2) * PITCH
        sharpening = np.exp(0.5 * (GRID_BLUR * PITCH * np.pi * orders / (2 * WINDOW)) ** 2).astype(np.float32)

        def variants_of(likeness: tuple) -> list[Variant]:
            report()
            prior, bend, sizes, stretch = likeness
            copies = Copies.of(drawing.templates, bend, stretch)
            bases = cosines(sizes[:, None] * places, len(orders)) * sharpening
            return [Variant(copies, basis, prior / len(sizes)) for basis in bases]

        variants = [variant for some in thread_map(variants_of, LIKENESSES) for variant in some]
        covariances = np.stack(thread_map(lambda variant: variant.covariance, variants))
        report()
        variances, axes = map(np.stack, zip(*thread_map(np.linalg.eigh, covariances), strict=True))
        means = np.stack([variant.mean for variant in variants])
        every = whole_turn(means.swapaxes(0, 1)).reshape(-1, len(orders))
        bent = whole_turn(covariances.mean((0, 1))[None], 2).mean(0)
        detail = np.diag(1 / (1 + (orders / 4) ** 3))  # like any shape's, its power falls as a cube
        spread = np.array([np.cov(every.T) + more * bent + size**2 * detail for more, size in STRANGERS])
        centred = (means[..., None, :] @ axes)[..., 0, :]
        return cls(drawing.radius, variants, centred, variances.clip(FLOOR**2), axes, (every.mean(0), spread))

    @property
    def priors(self) -> np.ndarray:
        """The variants', in logs."""
        return np.log([variant.prior for variant in self.variants])

    @property
    def orders(self) -> int:
        return self.means.shape[-1]


def whole_turn(table: np.ndarray, order_axes: int = 1) -> np.ndarray:
    """From ``(direction, ..., order)``, whose last axes are orders."""
    signs = 1 - 2 * (np.indices(table.shape[-order_axes:]).sum(0) % 2).astype(np.float32)
    return np.concatenate([table, table * signs])


def _bends() -> np.ndarray:
    """``(bend, axis, GRID, GRID)`` smooth displacements, whose sum has a variance of 1 along each axis."""
    waves = np.cos(np.pi * np.arange(WAVES)[:, None] * (np.arange(GRID) + 0.5) / GRID)
    weights = 1 / np.sqrt(1 + (np.hypot(*np.indices((WAVES, WAVES))) / KNEE) ** 4)
    shapes = np.einsum("ab,ay,bx->abyx", weights, waves, waves).reshape(-1, GRID, GRID)[1:]
    shapes /= np.sqrt(np.square(shapes).sum(0).mean())
    return (shapes[:, None, None] * np.eye(2)[:, :, None, None]).reshape(-1, 2, GRID, GRID).astype(np.float32)


def _flawed(template: np.ndarray, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a round hole somewhere in its material."""
    weights = template.ravel().astype(float)
    middle = places.reshape(2, -1)[:, rng.choice(template.size, p=weights / weights.sum())]
    return template * (np.hypot(*(places - middle[:, None, None])) - rng.uniform(*FLAW_RADII) / PITCH + 0.5).clip(0, 1)
