"""Where torch runs. It is imported on first use, since most jobs never need it."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

NATIVE_BFLOAT16 = 8  # the CUDA compute capability from which it is not emulated
_global_generator = RLock()


def available_devices() -> list[str]:
    """Device names, fastest first."""
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    return [name for name, found in present.items() if found]


def choose_device(name: str | None = None) -> torch.device:
    """For networks: the named device, or the fastest one for None and "auto"."""
    import torch

    if name == "cpu":  # asking after GPUs wakes their driver, which may be broken
        return torch.device(name)
    names = available_devices()
    if name is None or name == "auto":
        return torch.device(names[0])
    kind, _, index = str(name).partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if kind not in names or (index and not (index.isdigit() and int(index) < count)):
        raise ValueError(f"device={name!r} is not available; this computer has {', '.join(names)}.")
    return torch.device(name)


def named_gpu(name: str | None) -> torch.device | None:
    """For projectors, whose CPU kernels are the default: the GPU that ``name`` asks for, if it asks for one."""
    if name in (None, "auto", "cpu"):
        return None
    device = choose_device(name)
    return None if device.type == "cpu" else device


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context that runs networks in bfloat16 on CUDA cards built for it, and changes nothing elsewhere."""
    import torch

    if device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= NATIVE_BFLOAT16:
        return torch.autocast("cuda", torch.bfloat16)
    return torch.autocast("cpu", enabled=False)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators that torch's layers draw on, for one thread at a time, and restore them after.

    Only the CPU's and that of ``device`` are touched.
    """
    import torch

    gpu = None if device is None or device.type == "cpu" else torch.get_device_module(device)
    with _global_generator, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if gpu is None:
            yield
            return
        before = gpu.get_rng_state(device)
        gpu.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        try:
            yield
        finally:
            gpu.set_rng_state(before, device)


@contextmanager
def gpu_memory_errors() -> Iterator[None]:
    """A context or decorator under which a full GPU is a `MemoryError` that says what to do."""
    try:
        yield
    except RuntimeError as error:
        if "out of memory" not in str(error).lower():  # Apple's backend has no type of its own for it
            raise
        raise MemoryError(
            "The GPU ran out of memory. Free some, lower the size or the batch, or use device='cpu' (--device cpu)."
        ) from error
