"""The training loop of every task: progress, validation, cancel and resume."""

import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from ..io.checkpoints import Checkpoint, load_checkpoint, resume_path, save_checkpoint
from ..networks import Network
from ..runtime.devices import mixed_precision, seeded
from ..runtime.progress import Cancelled, Progress, Update
from ..runtime.termination import Terminated, orderly_termination
from ..runtime.threads import shares
from .optimisers import make_optimisers
from .records import Schedule, TrainingResult, TrainingStep

SAVE_EVERY_SECONDS = 60
VALIDATIONS = 10


class Task(Protocol):
    """A network, with the data and the loss that train it."""

    @property
    def network(self) -> Network: ...

    def loss(self, rng: np.random.Generator, batch: int, done: float) -> torch.Tensor:
        """The loss on one random batch, when a share ``done`` of the run has passed."""

    def validate(self) -> dict[str, float]:
        """Named errors on held-out data."""


@dataclass
class _State:
    step: int
    before: dict[str, float]
    seconds: float = 0.0


def saved_run(output: Path, settings: dict[str, Any]) -> Checkpoint | None:
    """The unfinished run for ``output``, if there is one. A run with other settings is never overwritten."""
    path = resume_path(output)
    if not path.exists():
        return None
    saved = load_checkpoint(path)
    earlier = saved.record.get("settings", {})
    if changed := sorted(f"{name} {earlier.get(name)}" for name in settings if earlier.get(name) != settings[name]):
        raise ValueError(
            f"{path} holds an unfinished run with other settings ({', '.join(changed)}). "
            "Repeat that run to finish it, delete the file, or choose another output."
        )
    return saved


@orderly_termination()
def run(task: Task, schedule: Schedule, output: Path, settings: dict[str, Any], progress: Progress) -> TrainingResult:
    """Train ``task`` and save it to ``output``, going on from the unfinished run with these ``settings``."""
    network = task.network
    optimisers = make_optimisers(network, schedule)
    saved = saved_run(output, settings)
    state = _State(0, _validate(task)) if saved is None else _restore(saved, network, optimisers)
    started, last_saved = time.monotonic() - state.seconds, time.monotonic()

    def save_unfinished() -> None:
        checkpoint = network.checkpoint({"settings": settings, "state": asdict(state)})
        tensors = checkpoint.tensors | _optimiser_tensors(optimisers)
        save_checkpoint(
            resume_path(output), replace(checkpoint, tensors=tensors, version=(saved or checkpoint).version)
        )

    try:
        while state.step < schedule.steps:
            loss = _step(task, schedule, state.step, optimisers, progress)
            state.step += 1
            state.seconds = time.monotonic() - started
            due = state.step % max(schedule.steps // VALIDATIONS, 50) == 0
            if time.monotonic() - last_saved > SAVE_EVERY_SECONDS:
                save_unfinished()
                last_saved = time.monotonic()
            seconds_left = state.seconds * (schedule.steps / state.step - 1)
            step = TrainingStep(state.step, loss, seconds_left, _validate(task) if due else None)
            progress(Update("Training", state.step / schedule.steps, step))
    except Cancelled, KeyboardInterrupt, Terminated:
        save_unfinished()
        raise
    result = TrainingResult(output, state.before, _validate(task), state.seconds)
    record = {"settings": settings, "before": result.before, "after": result.after, "seconds": result.seconds}
    save_checkpoint(output, network.checkpoint(record))
    resume_path(output).unlink(missing_ok=True)
    return result


def _step(
    task: Task, schedule: Schedule, step: int, optimisers: list[torch.optim.Optimizer], progress: Progress
) -> float:
    # Each step has its own seed, so a resumed run sees the batches that an unbroken one would.
    rng = np.random.default_rng([schedule.seed, step])
    network = task.network.train()
    network.zero_grad()
    done, total = step / schedule.steps, 0.0
    for part in shares(schedule.batch, -(-schedule.batch // network.pass_size)):
        progress(Update("Training", done))
        count = part.stop - part.start
        with seeded(int(rng.integers(2**62)), network.device), mixed_precision(network.device):
            loss = task.loss(rng, count, done) * (count / schedule.batch)
        loss.backward()
        total += loss.item()
    if not np.isfinite(total):
        raise ValueError(f"The loss stopped being finite at step {step}; lower the learning rate.")
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
        optimiser.step()
    return total


def _validate(task: Task) -> dict[str, float]:
    task.network.eval()
    with torch.no_grad():
        return task.validate()


def _optimiser_tensors(optimisers: list[torch.optim.Optimizer]) -> dict[str, np.ndarray]:
    return {
        f"optimiser/{number}/{parameter}/{name}": value.cpu().contiguous().numpy()
        for number, optimiser in enumerate(optimisers)
        for parameter, values in optimiser.state_dict()["state"].items()
        for name, value in values.items()
    }


def _restore(saved: Checkpoint, network: Network, optimisers: list[torch.optim.Optimizer]) -> _State:
    network.load_state_dict({name: torch.tensor(saved.tensors[name]) for name in network.state_dict()})
    states = [optimiser.state_dict() for optimiser in optimisers]
    for key, value in saved.tensors.items():
        if key.startswith("optimiser/"):
            _, number, parameter, name = key.split("/")
            states[int(number)]["state"].setdefault(int(parameter), {})[name] = torch.tensor(value)
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)
    return _State(**saved.record["state"])
