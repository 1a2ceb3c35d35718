"""Noise laws. Each acts on every coordinate independently, and has conditional mean zero."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, fields
from fractions import Fraction
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple

import numpy as np

from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.exact import exact
from adambounds.errors import refuse
from adambounds.problems.backends import rational

MIN_PROBABILITY = Fraction(1, 10**13)  # uniform variates are multiples of 2**-52
_ZERO, _ONE = Fraction(0), Fraction(1)


class Variance(NamedTuple):
    """For a coordinate with slope h: constant + quadratic h**2 + cubic (h**3 - h**2) [h >= 2]."""

    constant: Fraction = _ZERO
    quadratic: Fraction = _ZERO
    cubic: Fraction = _ZERO


class Query(NamedTuple):
    """What an oracle may know when it is asked about one coordinate."""

    slope: Value
    t: Value
    memory: Value  # 0 at first; then whatever the law last returned


Answer = tuple[Value, Value]
"""What a law adds to the slope, and its new memory."""


@dataclass(frozen=True)
class Law(ABC):
    """A law's fields are exact. It draws variates in floats, then turns each into noise in any backend."""

    name: ClassVar[str]
    remembers: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for field in fields(self):
            value = rational(getattr(self, field.name), f"{self.name} noise: {field.name}")
            object.__setattr__(self, field.name, value)
            self.require(field.name, value >= 0, "at least 0")
            if field.name == "probability":
                self.require(field.name, not value or MIN_PROBABILITY <= value <= 1, "0 or from 1e-13 to 1")
            if field.name in ("nu", "shape"):
                self.require(field.name, value > 0, "above 0")

    @classmethod
    def usage(cls) -> str:
        slots = (
            (":{}" if slot.default is MISSING else "[:{}]").format(slot.name.upper()) for slot in fields(cls)
        )
        return cls.name + "".join(slots)

    def require(self, field: str, holds: bool, condition: str) -> None:
        if not holds:
            raise refuse(f"{self.name} noise: {field}", exact(getattr(self, field)), f"must be {condition}")

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{float(getattr(self, field.name)):.12g}" for field in fields(self))])

    @property
    def numbers(self) -> tuple[Fraction, ...]:
        """What ``noise`` needs. These reach the kernel at run time."""
        return tuple(getattr(self, field.name) for field in fields(self))

    def variate(self, xp: Backend, numbers: Sequence[Value], uniform: Value) -> Value:
        """Work that needs no query is quicker done here, in the compiled backend."""
        return uniform

    def noise(self, xp: Backend, numbers: Sequence[Value], variate: Value, query: Query) -> Answer:
        return variate, query.memory

    @abstractmethod
    def variance(self) -> Variance:
        """The largest conditional variance that is reached. Raises InputError if it is infinite."""

    def fourth_moment(self) -> Fraction | None:
        """An upper bound on the conditional fourth moment, if one holds for all slopes."""
        return None

    def tail_factor(self, index: Fraction) -> Fraction:
        if index <= 2:
            raise refuse("noise", self, "has infinite variance, so Assumption 3.3 fails")
        return index / (index - 2)


class Continuous(Law):
    """A symmetric law whose last field is its scale. Its variate is drawn from the law itself."""

    isf: ClassVar[Callable[..., np.ndarray]]
    """The value that is exceeded with each probability below 1/2, at scale 1, given the other fields."""


@dataclass(frozen=True)
class Gaussian(Continuous):
    sd: Any = _ONE
    name = "gaussian"

    @staticmethod
    def isf(tail: np.ndarray) -> np.ndarray:
        return -np.vectorize(NormalDist().inv_cdf)(tail)

    def variance(self) -> Variance:
        return Variance(self.sd**2)

    def fourth_moment(self) -> Fraction | None:
        return 3 * self.sd**4


@dataclass(frozen=True)
class Multiplicative(Gaussian):
    """The slope times 1 + sd Z, for a standard normal Z."""

    name = "multiplicative"

    def noise(self, xp: Backend, numbers: Sequence[Value], variate: Value, query: Query) -> Answer:
        return variate * query.slope, query.memory

    def variance(self) -> Variance:
        return Variance(quadratic=self.sd**2)

    def fourth_moment(self) -> Fraction | None:
        return None if self.sd else _ZERO


@dataclass(frozen=True)
class Student(Continuous):
    nu: Any
    scale: Any = _ONE
    name = "student"

    @staticmethod
    def isf(tail: np.ndarray, nu: float) -> np.ndarray:
        from scipy.special import betainccinv, betaincinv  # slow to load, and only this law needs it

        nu = min(nu, 1e20)  # beyond that, floats cannot tell it from a Gaussian
        share = betaincinv(nu / 2, 0.5, 2 * tail)  # nu / (nu + t**2). Where it underflows, t**2 overflows
        return np.where(share > 1e-300, np.sqrt(nu * betainccinv(0.5, nu / 2, 2 * tail) / share), np.inf)

    def variance(self) -> Variance:
        return Variance(self.scale**2 * self.tail_factor(self.nu))

    def fourth_moment(self) -> Fraction | None:
        return 3 * self.scale**4 * self.nu**2 / ((self.nu - 2) * (self.nu - 4)) if self.nu > 4 else None


@dataclass(frozen=True)
class Pareto(Continuous):
    """With a random sign."""

    shape: Any
    minimum: Any = _ONE
    name = "pareto"

    @staticmethod
    def isf(tail: np.ndarray, shape: float) -> np.ndarray:
        return np.float_power(2 * tail, -1 / shape)

    def variance(self) -> Variance:
        return Variance(self.minimum**2 * self.tail_factor(self.shape))

    def fourth_moment(self) -> Fraction | None:
        return self.minimum**4 * self.shape / (self.shape - 4) if self.shape > 4 else None


@dataclass(frozen=True)
class Spike(Law):
    """Plus or minus ``height``, with ``probability`` in all; otherwise 0. This is (54)."""

    height: Any
    probability: Any
    name = "spike"

    def variate(self, xp: Backend, numbers: Sequence[Value], uniform: Value) -> Value:
        height, probability = numbers
        signed = uniform - 0.5
        return xp.where(xp.abs(signed) < probability / 2, xp.where(signed < 0, -height, height), 0)

    def variance(self) -> Variance:
        return Variance(self.probability * self.height**2)

    def fourth_moment(self) -> Fraction | None:
        return self.probability * self.height**4


@dataclass(frozen=True)
class Staircase(Law):
    """The oracle (59): where h >= 2 it answers 2 h**2 - h with probability 1/h, and otherwise -h."""

    name = "staircase"

    def noise(self, xp: Backend, numbers: Sequence[Value], variate: Value, query: Query) -> Answer:
        h = query.slope
        return xp.where(h >= 2, 2 * h * xp.where(variate * h < 1, h - 1, -1), 0), query.memory

    def variance(self) -> Variance:
        return Variance(cubic=Fraction(4))


@dataclass(frozen=True)
class Ambush(Law):
    """One spike of ``height`` may come, with ``probability`` at each t <= ``until``.

    While it is awaited, a small negative noise keeps the mean at 0. Afterwards the noise is +-``after``.
    """

    height: Any
    probability: Any
    until: Any
    after: Any = _ONE
    name = "ambush"
    remembers = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("probability", self.probability < 1, "below 1")

    @property
    def numbers(self) -> tuple[Fraction, ...]:
        return (*super().numbers, -self.height * self.probability / (1 - self.probability))

    def noise(self, xp: Backend, numbers: Sequence[Value], variate: Value, query: Query) -> Answer:
        height, probability, until, after, lull = numbers
        waiting, strikes = (query.memory < 1) & (query.t <= until), variate < probability
        noise = xp.where(waiting, xp.where(strikes, height, lull), xp.where(variate < 0.5, after, -after))
        return noise, xp.where(strikes, 1, query.memory)

    def variance(self) -> Variance:
        awaited = self.height**2 * self.probability / (1 - self.probability) if self.until >= 1 else _ZERO
        return Variance(max(awaited, self.after**2))

    def fourth_moment(self) -> Fraction | None:
        height, probability, _, after, lull = self.numbers
        return max(probability * height**4 + (1 - probability) * lull**4, after**4)


LAWS: dict[str, type[Law]] = {
    law.name: law for law in (Gaussian, Student, Pareto, Spike, Multiplicative, Staircase, Ambush)
}
