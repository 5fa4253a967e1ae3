"""File ▸ Open Sample: generated on the spot."""

import numpy as np

import napari_tomoangle as ta

from ..simulation import add_noise
from ..simulation.shapes import placed
from .files import LayerData
from .tags import squarish, tagged

SAMPLE_SHAPE = ("porous", 5)  # kind and seed


def sample_scan() -> ta.Scan:
    return ta.simulate(ta.make_shape(*SAMPLE_SHAPE), views=600, snr=25, seed=1)


def shuffled_sinogram() -> list[LayerData]:
    scan = sample_scan()
    return [
        (scan.projections, {"name": "shuffled sinogram", "scale": squarish(scan), "metadata": tagged(scan)}, "image")
    ]


def rolling_stack() -> list[LayerData]:
    """A rounded body that turns twice at an uneven speed."""
    rng = np.random.default_rng(0)
    section = ta.make_shape("grey", seed=3, size=96)
    volume = np.stack([placed(section, np.sqrt(1 - height**2)) for height in np.linspace(-0.9, 0.9, 32)])
    angles = np.cumsum(3 + 2 * np.sin(np.linspace(0, 17, 240)))
    scan = ta.Scan(add_noise(ta.project(volume, angles, 96), 25, rng), angles, prepared=True)
    return [(scan.projections, {"name": "rolling sample", "metadata": tagged(scan)}, "image")]


def binary_part() -> list[LayerData]:
    return [(ta.make_shape("porous", seed=12, size=96).astype(np.uint8), {"name": "binary part"}, "labels")]
