"""The INR's network, and how it is fitted.

By the slice theorem a view's Hartley transform is a line through the origin of the image's. Each view is fitted
as the probability-weighted sum of such slices (Chen et al., section IV C). Left at that, the network fits the
noise as well, so its image is also held to positivity and to small total variation.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ...model.geometry import Geometry
from ...projectors import differentiable
from ...runtime.devices import seeded
from ...runtime.progress import Progress, Update
from ..pooling import Pool
from ..signal import Signal

STEPS = 160
PADDING = 3  # slices are interpolated from a transform this much finer than the image's own
POSITIVITY = 10.0


class HartleyField(nn.Module):
    """Maps the frequencies of a ``size²`` image to its Hartley transform.

    Coordinates are encoded by sinusoids and by a learned table (as in Müller et al., 2022), which lets one small
    perceptron serve detectors of any width.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.table = nn.Parameter(0.01 * torch.randn(size, size, 4))
        axis = torch.fft.fftfreq(size)
        frequencies = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)
        phases = frequencies @ (torch.randn(2, 6) * (math.pi * size / 6))
        self.waves = nn.Buffer(torch.cat([phases.sin(), phases.cos()], -1))
        # Spectra of real objects fall like this, so the network's own output stays near one.
        self.envelope = nn.Buffer((1 + size * frequencies.square().sum(-1).sqrt()) ** -1.3)
        self.perceptron = nn.Sequential(nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 1))
        self.direct = nn.Linear(4, 1, bias=False)

    def forward(self) -> Tensor:
        value = self.direct(self.table) + 0.1 * self.perceptron(torch.cat([self.table, self.waves], -1))
        return value[..., 0] * self.envelope

    def image(self) -> Tensor:
        return _hartley(torch.fft.fft2(self()))


def _hartley(fourier: Tensor) -> Tensor:
    return fourier.real - fourier.imag


class Slicer:
    """Central slices ``(angle, frequency)`` of an image's Hartley transform about the rotation axis."""

    def __init__(self, angles: np.ndarray, frequencies: np.ndarray, size: int, device: torch.device) -> None:
        self.fine = PADDING * size // 2 * 2
        radians = np.deg2rad(angles)[:, None]
        lines = np.stack([frequencies * np.cos(radians), -frequencies * np.sin(radians)], -1)
        # Bilinear interpolation, spelled out: grid_sample's gradient adds in no fixed order on a GPU.
        places = (lines + 0.5) * self.fine
        corners = np.floor(places) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, None, None]
        weights = (1 - np.abs(places - corners)).prod(-1) * ((corners >= 0) & (corners < self.fine)).all(-1)
        self.weights = torch.tensor(weights, dtype=torch.float32, device=device)
        self.corners = torch.tensor(
            ((corners + self.fine // 2) % self.fine @ [1, self.fine]).astype(int).ravel(), device=device
        )
        # Dividing by the transform of the interpolation's kernel makes the interpolation nearly exact.
        taper = np.sinc((np.arange(size) - (size - 1) / 2) / self.fine) ** -2
        self.taper = torch.tensor(np.outer(taper, taper), dtype=torch.float32, device=device)
        phase = np.exp(1j * np.pi * (size - 1) * np.fft.fftfreq(self.fine))
        self.phase = torch.tensor(np.outer(phase, phase), dtype=torch.complex64, device=device)

    def __call__(self, image: Tensor) -> Tensor:
        rows = torch.fft.fft(image * self.taper, self.fine)  # the rows of padding need no transform
        transform = _hartley(torch.fft.fft(rows, self.fine, 0) * self.phase)
        # Each of the two ways to pick values has a repeatable gradient on just one kind of device.
        values = transform.flatten()
        picked = values.index_select(0, self.corners) if values.device.type == "cpu" else values[self.corners]
        return (picked.view_as(self.weights) * self.weights).sum(0)


Views = tuple[Callable[[Tensor], Tensor], np.ndarray, int]  # of an image; as measured; and their power over the rays'


def _slices(geometry: Geometry, sinogram: np.ndarray, device: torch.device) -> Views:
    length = max(geometry.width, math.ceil(1.2 * geometry.size))
    frequencies = np.fft.fftfreq(length)
    spectra = np.fft.fft(sinogram, length) * np.exp(2j * np.pi * frequencies * geometry.centres[:, None])
    return Slicer(geometry.angles, frequencies, geometry.size, device), spectra.real - spectra.imag, length


def _rays(geometry: Geometry, sinogram: np.ndarray, device: torch.device) -> Views:
    """A fan's view is no slice of the transform, so it is projected from the image."""
    return differentiable(geometry, device), sinogram, 1


def fit_field(
    pool: Pool,
    sinogram: np.ndarray,
    signal: Signal,
    steps: int | None,
    device: torch.device,
    seed: int,
    progress: Progress,
) -> np.ndarray:
    """``(size, size)`` from ``(view, column)``."""
    geometry, size, steps = pool.geometry, pool.geometry.size, steps or STEPS
    scale = signal.rms / min(size, geometry.width)
    slicer, means, length = (_rays if geometry.fan else _slices)(geometry, pool.means(sinogram[None])[0], device)
    # |shares' · slices − views|² needs the views only through these sums per bin.
    sums = torch.tensor(means * pool.mass[:, None] / scale, dtype=torch.float32, device=device)
    overlaps = pool.shares @ pool.shares.T
    apart = overlaps.nnz == geometry.views  # no view is shared between bins
    gram = torch.tensor(overlaps.diagonal()[:, None] if apart else overlaps.toarray(), device=device)
    smoothing = 1.7 * signal.smoothing(pool.source) * size / scale

    with seeded(seed):
        field = HartleyField(size)
    field.to(device)
    others = [parameter for parameter in field.parameters() if parameter is not field.table]
    optimiser = torch.optim.Adam(
        [{"params": [field.table], "lr": 0.2}, {"params": others, "lr": 2e-3}], betas=(0.8, 0.95), fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: (1 - step / steps) ** 2)
    with torch.enable_grad():
        for step in range(steps):
            image = field.image()
            slices = slicer(image)
            slope = (torch.mul if apart else torch.matmul)(gram, slices.detach()) - sums
            misfit = (slices * slope).sum() / (length * pool.source.views)  # only its gradient means anything
            down, right = image.diff(dim=0)[:, :-1], image.diff(dim=1)[:-1]
            variation = (down.square() + right.square() + 1e-3).sqrt().sum()
            negative = image.clamp(max=0).square().sum() if signal.lower == 0 else 0
            optimiser.zero_grad()
            (misfit + smoothing * variation + POSITIVITY * negative).backward()
            optimiser.step()
            schedule.step()
            progress(
                Update("Fitting the network", step / steps, _result(image, scale, signal) if step % 10 == 9 else None)
            )
    return _result(field.image(), scale, signal)


def _result(image: Tensor, scale: float, signal: Signal) -> np.ndarray:
    return np.maximum(image.detach().cpu().numpy() * np.float32(scale), np.float32(signal.lower))
