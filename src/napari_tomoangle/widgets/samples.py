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
    volume = _rounded(ta.make_shape("grey", seed=3, size=96), np.linspace(-0.9, 0.9, 32))
    angles = np.cumsum(3 + 2 * np.sin(np.linspace(0, 17, 240)))
    scan = ta.Scan(add_noise(ta.project(volume, angles, 96), 25, rng), angles, prepared=True)
    return [(scan.projections, {"name": "rolling sample", "metadata": tagged(scan)}, "image")]


def cone_scan() -> list[LayerData]:
    """A porous grain in a laboratory scanner, whose stage slips: the log says even steps."""
    rng, beam, log = np.random.default_rng(0), ta.ConeBeam(100, 300, 1.5), np.arange(180) * 2.0
    volume = np.pad(_rounded(ta.make_shape("porous", seed=5, size=80), np.linspace(-0.97, 0.97, 48)), 8)
    views = ta.project(volume, log + 2 * np.sin(np.linspace(0, 20, len(log))), 96, beam=beam)
    scan = ta.Scan(add_noise(views, 30, rng), log, prepared=True, beam=beam)
    return [(scan.projections, {"name": "cone-beam scan", "metadata": tagged(scan)}, "image")]


def _rounded(section: np.ndarray, heights: np.ndarray) -> np.ndarray:
    return np.stack([placed(section, np.sqrt(1 - height**2)) for height in heights])


def binary_part() -> list[LayerData]:
    return [(ta.make_shape("porous", seed=12, size=96).astype(np.uint8), {"name": "binary part"}, "labels")]
