"""Making a real optimiser follow a result's schedule."""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from adambounds.algorithms.base import Number
from adambounds.algorithms.schedules import Schedule

if TYPE_CHECKING:
    from torch.optim import Optimizer


def factor(xp: ModuleType, schedule: Schedule, t: Number, T: float) -> Number:
    """The factor of step t, in numpy or JAX. Past the schedule's end it stays at the last."""
    if schedule.factors:
        return xp.asarray(schedule.factors)[xp.minimum(t, len(schedule.factors)) - 1]
    functions = SimpleNamespace(minimum=xp.minimum, atan=xp.arctan, sin=xp.sin, number=float)
    return schedule.factor(functions, xp.minimum(t, float(T)), float(T), float(schedule.warmup))


@dataclass(frozen=True)
class FollowSchedule:
    """The step hook of ``torch_adam``. It counts in the parameter group, which ``state_dict`` saves."""

    lr: float
    schedule: Schedule
    T: int

    def attach(self, optimiser: Optimizer) -> None:
        optimiser.register_step_post_hook(self)
        self(optimiser)

    def rate(self, t: int) -> float:
        if factors := self.schedule.factors:  # without converting them all at each step
            return self.lr * factors[min(t, len(factors)) - 1]
        return self.lr * float(factor(np, self.schedule, t, self.T))

    def __call__(self, optimiser: Optimizer, *arguments: object) -> None:
        for group in optimiser.param_groups:
            group["next_step"] = group.get("next_step", 0) + 1
            group["lr"] = self.rate(group["next_step"])
