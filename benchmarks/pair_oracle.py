"""About the best that a pair of views allows: a Gaussian model of the very generator that makes a family's members."""

import numpy as np
from scipy import fft
from scipy.special import softmax

import napari_tomoangle as ta
from napari_tomoangle.measures.noise import spectral_noise

ORDERS, STEP, UNLIKELY = 32, 2, 5  # cosines of a view; degrees; and the log odds against an angle that is left out


def _coefficients(views):
    return fft.dct(views / views.mean(-1, keepdims=True), norm="ortho")[..., 1 : ORDERS + 1]


def _log_densities(values, means, covariances):
    """``(view, angle)``"""
    whitening = np.linalg.inv(np.linalg.cholesky(covariances))
    squares = np.square((values - means[:, None]) @ whitening.swapaxes(1, 2)).sum(2)
    return (np.log(np.einsum("akk->ak", whitening)).sum(1, keepdims=True) - squares / 2).T


def oracle(members):
    """A function like `pair_probabilities`. Its clean reference tells of the member's size and bends, too."""
    halves = _coefficients(np.stack([ta.project(image, np.arange(0.0, 180, STEP), 128) for image in members], 1))
    copies = np.concatenate([halves, halves * (-1.0) ** np.arange(1, ORDERS + 1)])
    means = copies.mean(1)
    spread = (copies - means[:, None]).swapaxes(0, 1).reshape(len(members), -1).astype(np.float32)
    between = (spread.T @ spread / len(members)).reshape(2 * means.shape).swapaxes(1, 2)
    own = 1.1 * np.einsum("aakl->akl", between).astype(float) + 1e-4 * np.eye(ORDERS)
    apart = np.abs((np.arange(0, 360, STEP) + 180) % 360 - 180)

    def of_one(reference, targets):
        values, first = _coefficients(targets), _coefficients(reference)
        noise, before = (spectral_noise(targets) / targets.mean()) ** 2, _log_densities(first[None], means, own)[0]
        logs = []
        for angle in np.flatnonzero(before > before.max() - UNLIKELY):
            shared = between[:, angle].astype(float)
            gain = shared @ np.linalg.inv(own[angle])
            left = own - gain @ shared.swapaxes(1, 2) + noise * np.eye(ORDERS)
            found = _log_densities(values, means + gain @ (first - means[angle]), left)
            logs.append(before[angle] + np.roll(found, -angle, 1))
        turns = softmax(np.array(logs), (0, 2)).sum(0)
        return turns @ np.exp(-0.5 * ((apart[:, None] - np.arange(181)) / STEP) ** 2)

    def probabilities(references, targets):
        starts = np.flatnonzero(np.diff(references, axis=0, prepend=np.nan).any(1))
        return np.vstack(
            [of_one(*pair) for pair in zip(references[starts], np.split(targets, starts[1:]), strict=True)]
        )

    return probabilities
