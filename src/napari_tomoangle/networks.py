"""What all trained networks share: the way to and from a checkpoint."""

from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import nn

from .io.checkpoints import Checkpoint, load_checkpoint, shipped_weights
from .runtime.devices import seeded


class Network(nn.Module):
    """A network built from one dataclass of plain values."""

    kind: ClassVar[str]
    config_type: ClassVar[type]

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def pass_size(self) -> int:
        """How many examples one training pass may hold; larger batches take several."""
        return 64

    def checkpoint(self, record: dict[str, Any]) -> Checkpoint:
        tensors = {name: value.cpu().contiguous().numpy() for name, value in self.state_dict().items()}
        return Checkpoint(self.kind, asdict(self.config), record, tensors)

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        """A new network with the weights in ``path``, or the shipped ones."""
        path = Path(path or shipped_weights(cls.kind))
        checkpoint = load_checkpoint(path, [cls.kind])
        try:
            with seeded(0):
                network = cls(cls.config_type(**checkpoint.config))
            network.load_state_dict({name: torch.tensor(checkpoint.tensors[name]) for name in network.state_dict()})
        except (KeyError, TypeError, RuntimeError, ZeroDivisionError) as error:
            raise ValueError(f"{path.name} is damaged: its weights do not fit its configuration.") from error
        return network

    @classmethod
    def for_inference(cls, path: str | Path | None, device: torch.device) -> Self:
        """Like `load`, but shared between calls for as long as the file is unchanged."""
        path = Path(path or shipped_weights(cls.kind)).expanduser().absolute()
        kind: Any = cls
        return _cached(kind, path, path.stat().st_mtime_ns if path.exists() else 0, device)


@lru_cache(maxsize=6)
def _cached(kind: Any, path: Path, modified: int, device: torch.device) -> Any:
    return kind.load(path).to(device).eval().requires_grad_(False)
