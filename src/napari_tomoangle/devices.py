"""Choose where torch runs."""

import torch


def available_devices() -> list[str]:
    """Device names, fastest first."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    return [name for name, found in present.items() if found]


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or the fastest one for None and "auto"."""
    names = available_devices()
    if name is None or name == "auto":
        return torch.device(names[0])
    kind, _, index = str(name).partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if kind not in names or (index and not (index.isdigit() and int(index) < count)):
        raise ValueError(f"device={name!r} is not available; this computer has {', '.join(names)}.")
    return torch.device(name)


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context that runs networks in bfloat16 on CUDA cards that have it, and changes nothing elsewhere."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported():
        return torch.autocast("cuda", torch.bfloat16)
    return torch.autocast("cpu", enabled=False)
