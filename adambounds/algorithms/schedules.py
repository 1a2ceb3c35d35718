"""Stepsize schedules: step t = 1, 2, ... of a run with horizon T uses lr * factor(t)."""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.reading import integer
from adambounds.errors import refuse

MAX_WARMUP = 10**300
_FORMS = "must be constant, warmup:STEPS, cosine, cosine:STEPS or a list of factors"


@dataclass(frozen=True)
class Schedule:
    """With n = ``warmup`` (1 means none), factor(t) is

    - "warmup": min(t/n, 1), as torch's ``LinearLR(start_factor=1/n, total_iters=n - 1)``;
    - "cosine": min(t/n, 1) (1 + cos(pi (t - 1)/T))/2, as ``CosineAnnealingLR(T_max=T)``, joined to that
      warm-up by ``ChainedScheduler``;
    - "given": ``factors[t - 1]``, a float, as ``LambdaLR(lambda k: factors[k])``.

    A constant stepsize has no schedule: it is None.
    """

    kind: Literal["warmup", "cosine", "given"]
    warmup: int = 1
    factors: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in ("warmup", "cosine", "given"):
            raise refuse("schedule", self.kind, "must be of the kind warmup, cosine or given")
        object.__setattr__(self, "warmup", integer(self.warmup, "warmup", 1, MAX_WARMUP))
        object.__setattr__(self, "factors", _read_factors(self.factors))
        if self.kind != "given" and self.factors:
            raise refuse("schedule", self.kind, "must not have factors as well")
        if self.kind == "given" and (self.warmup != 1 or not any(self.factors)):
            raise refuse("schedule", list(self.factors), "must have a factor above 0, and no other warm-up")

    def factor(self, xp: Backend, t: Value, T: Value, warmup: Value) -> Value:
        """The formula of a named schedule, in the numbers of ``xp``."""
        rise = xp.minimum(t / warmup, xp.number(1))
        if self.kind == "warmup":
            return rise
        half_pi = 2 * xp.atan(xp.number(1))
        root = xp.sin(half_pi * ((T - t + 1) / T))  # the same, without cancellation near the end
        return rise * (root * root)

    def require_steps(self, steps: int) -> None:
        """Refuse given factors that end before the run does."""
        if self.kind == "given" and len(self.factors) < steps:
            raise refuse("schedule", self, f"must have a factor for each of the {steps} steps")

    def __str__(self) -> str:
        if self.kind == "given":
            return f"{len(self.factors)} given factors"
        return "cosine" if (self.kind, self.warmup) == ("cosine", 1) else f"{self.kind}:{self.warmup}"

    def __repr__(self) -> str:
        return f"Schedule({self})"


ScheduleLike = Schedule | str | Iterable[float] | None


def read_schedule(value: ScheduleLike) -> Schedule | None:
    """Read "constant", "warmup:STEPS", "cosine", "cosine:STEPS" (of warm-up), or a factor for each step.

    >>> read_schedule("cosine:1e3"), read_schedule([1, 0.5]), read_schedule("constant")
    (Schedule(cosine:1000), Schedule(2 given factors), None)
    """
    if value is None or isinstance(value, Schedule):
        return value
    if not isinstance(value, str):
        return Schedule("given", factors=_read_factors(value))
    kind, colon, steps = value.strip().lower().partition(":")
    if kind == "constant" and not colon:
        return None
    if kind == "cosine":
        return Schedule("cosine", integer(steps if colon else 1, "warmup", 1, MAX_WARMUP))
    if kind in ("warmup", "warm-up") and colon:
        return Schedule("warmup", integer(steps, "warmup", 1, MAX_WARMUP))
    raise refuse("schedule", value, _FORMS)


def _read_factors(given: object) -> tuple[float, ...]:
    if isinstance(given, Mapping | Set | bytes) or not (isinstance(given, Iterable) and _has_length(given)):
        raise refuse("schedule", given, _FORMS)
    for factor in given:
        if (
            isinstance(factor, bool)
            or not isinstance(factor, float | Real)
            or not (factor < math.inf and not factor < 0)
        ):
            raise refuse("schedule", factor, "each factor must be a finite number, at least 0")
    try:
        return tuple(map(float, given))
    except OverflowError:
        raise refuse("schedule", max(given), "each factor must fit a float") from None


def _has_length(given: object) -> bool:
    """An iterator might never end."""
    return hasattr(given, "__len__") and getattr(given, "ndim", 1) == 1
