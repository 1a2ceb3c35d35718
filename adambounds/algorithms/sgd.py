"""Stochastic gradient descent, with PyTorch's momentum."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from adambounds.algorithms.base import Number, Numbers, State, plain, read_clip, read_decay
from adambounds.algorithms.schedules import Schedule, ScheduleLike, read_schedule
from adambounds.arithmetic.backends import Backend
from adambounds.arithmetic.exact import Exact, Numeral
from adambounds.arithmetic.reading import positive
from adambounds.errors import unknown


@dataclass(frozen=True, init=False, repr=False)
class SGD:
    """m = momentum * m + g, from m = 0, and then theta = theta - lr * m, as in ``torch.optim.SGD``.

    ``clip`` limits the norm of g as ``clip_grad_norm_`` does. For ``schedule``, see ``read_schedule``.

    >>> SGD(lr=0.1, momentum=0.9)
    SGD(lr='0.1', momentum='0.9')
    """

    lr: Exact
    momentum: Exact
    clip: Exact | None
    schedule: Schedule | None

    def __init__(
        self,
        lr: Numeral = "1e-3",
        momentum: Numeral = 0,
        clip: Numeral | None = None,
        schedule: ScheduleLike = None,
    ) -> None:
        vars(self).update(
            lr=positive(lr, "lr"),
            momentum=read_decay(momentum, "momentum"),
            clip=read_clip(clip),
            schedule=read_schedule(schedule),
        )

    @property
    def name(self) -> str:
        return "SGD"

    @property
    def state(self) -> tuple[str, ...]:
        return ("m",) if self.momentum else ()

    def numbers(self) -> dict[str, Exact]:
        return {"momentum": self.momentum}

    def init(self, h: Numbers) -> State:
        return dict.fromkeys(self.state, 0)

    def step(
        self, xp: Backend, h: Numbers, state: State, g: Number, theta: Number, t: Number
    ) -> tuple[Number, State]:
        if not self.momentum:
            return g, {}
        m = h["momentum"] * state["m"] + g
        return m, {"m": m}

    def replace(self, **changes: Any) -> SGD:
        if strangers := changes.keys() - vars(self).keys():
            raise unknown("hyperparameter", min(strangers), vars(self))
        return SGD(**vars(self) | changes)

    def as_dict(self) -> dict[str, Any]:
        return {"name": self.name} | {name: plain(value) for name, value in vars(self).items()}

    def __repr__(self) -> str:
        return f"SGD({', '.join(f'{name}={str(value)!r}' for name, value in vars(self).items() if value)})"
