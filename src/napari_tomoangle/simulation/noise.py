"""White noise at a signal-to-noise ratio of ``10 log10(mean(clean²) / variance)`` dB."""

import numpy as np


def noise_level(clean: np.ndarray, snr: float) -> float:
    """The noise's standard deviation at ``snr`` dB."""
    return float(np.sqrt(np.mean(np.square(clean), dtype=np.float64)) * 10 ** (-snr / 20))


def add_noise(clean: np.ndarray, snr: float | None, rng: np.random.Generator) -> np.ndarray:
    """A float32 copy with Gaussian noise at ``snr`` dB; None adds none."""
    level = 0.0 if snr is None else noise_level(clean, snr)
    return (clean + level * rng.standard_normal(clean.shape, np.float32)).astype(np.float32, copy=False)
