"""Run kernels that release the GIL on all cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> list[Result]:
    """``[function(item) for item in items]`` on threads. An error, or a cancel, drops the items not yet begun."""
    items = list(items)
    workers = min(workers or core_count(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    # A pool per call: nested calls cannot starve each other, and nothing is left behind in a forked process.
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))


def shares(count: int, parts: int) -> list[slice]:
    """``range(count)`` cut into at most ``parts`` nearly equal slices."""
    parts = max(1, min(parts, count))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
