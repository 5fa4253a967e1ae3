"""Seeds, timing and tables."""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from napari_tomoangle.runtime.threads import core_count

SEED = 20_270_104  # for reporting only: tune on other seeds


def generator(*keys):
    return np.random.default_rng([SEED, *keys])


def scans_folder():
    folder = os.environ.get("TOMOANGLE_SCANS")
    return Path(folder) if folder and Path(folder).is_dir() else None


def seconds(action, repeats=5):
    """The median of ``repeats`` runs after one to warm up."""
    action()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def duration(value):
    return f"{1000 * value:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float | np.floating) else str(cell) for cell in line) + " |"
        for line in lines
    )


def slashes(values, digits=2):
    return " / ".join(f"{value:.{digits}f}" for value in values)


def _one_thread():
    import threadpoolctl
    import torch

    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)


@cache
def _pool():
    return ProcessPoolExecutor(core_count(), get_context("spawn"), _one_thread)


def in_processes(function, jobs):
    """For accuracy benchmarks, which are many independent cases."""
    return [future.result() for future in [_pool().submit(function, *job) for job in jobs]]
