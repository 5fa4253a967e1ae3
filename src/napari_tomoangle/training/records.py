"""Plain descriptions of a training run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..io.checkpoints import got_worse

TASKS = ("mpm", "probe", "pae", "selector")


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    learning_rate: float
    optimiser: Literal["adam", "adamw", "muon"]
    seed: int = 0

    def rate_at(self, step: int) -> float:
        """A short warm-up, a plateau, and a straight fall to zero over the last two thirds."""
        warm_up = (step + 1) / min(200, 1 + self.steps / 20)
        return self.learning_rate * min(warm_up, 1, 1.5 * (1 - step / self.steps))


@dataclass(frozen=True)
class TrainingStep:
    """The preview in a training run's progress updates. ``validation`` is None on most steps."""

    number: int
    loss: float
    seconds_left: float
    validation: dict[str, float] | None


@dataclass(frozen=True)
class TrainingResult:
    """The finished checkpoint, and the validation errors before and after training.

    held_out: False if there was only one object, so that validation had to use fresh views of it.
    """

    path: Path
    before: dict[str, float]
    after: dict[str, float]
    seconds: float
    held_out: bool = True

    @property
    def worse(self) -> bool:
        return got_worse(self.before, self.after)

    def scores(self) -> str:
        where = "objects left out of training" if self.held_out else "fresh views of the only object"
        lines = [f"  {name}: {self.before[name]:.3g} before, {value:.3g} after" for name, value in self.after.items()]
        advice = ["These weights are WORSE than those they began from. Try more examples, or a lower learning rate."]
        return "\n".join([f"Validation on {where}:", *lines, *advice * self.worse])
