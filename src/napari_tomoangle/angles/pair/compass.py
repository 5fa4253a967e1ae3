"""The part of a fine-tuned PAE that knows one family of objects, and so can give each view an angle of its own.

Views of one object share its bends, size and place, so each view is read in the light of the others.
"""

import torch
from torch import Tensor, nn

TURN = 360  # bins
FREQUENCIES, WHITENING = 18, 0.5  # waves across the window, and the power by which the finer ones are raised
MESSAGE = 64


class Compass(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.read = nn.Sequential(
            nn.Linear(4 * FREQUENCIES + 2, width), _Residual(width), _Residual(width), nn.LayerNorm(width)
        )
        self.tell = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, MESSAGE))
        self.hear = nn.Linear(MESSAGE, 2 * width)
        self.decide = nn.Sequential(_Residual(width), _Residual(width), nn.LayerNorm(width))
        self.head = nn.Linear(width, TURN)
        nn.init.zeros_(self.head.weight)

    def forward(self, views: Tensor, places: Tensor | None = None) -> Tensor:
        """``(object, view, TURN)`` log probabilities from normalised ``(object, view, column)``.

        places: ``(object, view)`` how far each window's middle lies from the axis, in windows, for views
            that were framed anew. Their size then tells nothing.
        """
        readings = self.read(_features(views, places))
        messages = self.tell(readings).float()
        gain, bias = self.hear((messages.sum(1, keepdim=True) - messages) / (views.shape[1] + 1)).chunk(2, -1)
        return self.head(self.decide(readings * (1 + gain) + bias)).float().log_softmax(-1)

    def differences(self, pairs: Tensor) -> Tensor:
        """``(pair, TURN / 2 + 1)`` the probability of each |Δθ|."""
        reference, target = torch.fft.rfft(self(pairs).exp()).unbind(1)
        turns = torch.fft.irfft(reference.conj() * target)
        return (turns + turns.flip(1).roll(1, 1))[:, : TURN // 2 + 1]


class _Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, values: Tensor) -> Tensor:
        return values + super().forward(values)


def _features(views: Tensor, places: Tensor | None) -> Tensor:
    """Each view's spectrum as it lies and about its centroid, and where that is."""
    columns = views.shape[-1]
    centroids = (views * (torch.arange(columns, device=views.device) / columns - 0.5)).mean(-1).clamp(-0.5, 0.5)
    waves = torch.arange(1, FREQUENCIES + 1, device=views.device)
    spectra = torch.fft.rfft(views)[..., 1 : FREQUENCIES + 1] * (4 * waves**WHITENING / columns)
    centred = spectra * torch.exp(2j * torch.pi * waves * centroids[..., None])
    swings = centroids if places is None else centroids + places
    swings = 8 * swings / (2 * swings.abs().amax(1, keepdim=True)).clamp(min=1)
    others = torch.stack([2 * swings, torch.full_like(swings, -2 if places is None else 2)], -1)
    return torch.cat([spectra.real, spectra.imag, centred.real, centred.imag, others], -1)
