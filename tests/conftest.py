import gc
import os
from pathlib import Path

import numpy as np
import pytest

import napari_tomoangle as ta

gc.set_threshold(200_000)  # with torch and napari loaded, each full collection is slow


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """No test reads or writes the user's own weights or cache."""
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "user-data")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "user-cache")


@pytest.fixture(scope="session")
def scans():
    folder = os.environ.get("TOMOANGLE_SCANS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TOMOANGLE_SCANS does not name the folder of measured scans")
    return Path(folder)


@pytest.fixture(scope="session")
def shape():
    return ta.make_shape("field", seed=101, size=64)


@pytest.fixture(scope="session")
def even(shape):
    """90 clean views in even steps over a half turn, with air on both sides."""
    angles = np.arange(90) * 2.0
    return ta.Scan(ta.project(shape, angles, 80), angles)


@pytest.fixture(scope="session")
def shuffled(shape):
    return ta.simulate(shape, views=150, snr=30, seed=7)


@pytest.fixture(scope="session")
def shuffled_fit(shuffled):
    return ta.infer_angles(shuffled.projections)
