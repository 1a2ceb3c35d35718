"""Noise laws. Each acts on every coordinate independently, and has conditional mean zero."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import MISSING, dataclass, fields
from fractions import Fraction
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple

import numpy as np

from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.exact import exact
from adambounds.errors import InputError, refuse, unknown
from adambounds.problems.backends import rational

MIN_PROBABILITY = Fraction(1, 10**13)  # uniform variates are multiples of 2**-52
MAX_LAWS = 16
_SEPARATOR = re.compile(r"[+,](?=\s*[A-Za-z])")
_ZERO, _ONE = Fraction(0), Fraction(1)


class Moments(NamedTuple):
    """Of the noise in one coordinate, given the past. The variance is reached; the fourth is a bound."""

    constant: Fraction = _ZERO
    fourth: Fraction | None = None  # unless no bound holds for all slopes
    quadratic: Fraction = _ZERO
    cubic: Fraction = _ZERO

    def variance(self, xp: Backend, h: Value) -> Value:
        """Where the slope is h: constant + quadratic h**2 + cubic (h**3 - h**2) [h >= 2]."""
        if not (self.quadratic or self.cubic):
            return xp.number(self.constant)
        share = xp.number(self.quadratic) + xp.number(self.cubic) * xp.where(h >= 2, h - 1, 0)
        return xp.number(self.constant) + h * h * share

    def plus(self, other: "Moments") -> "Moments":
        """Those of a sum. The laws are independent with mean 0, so odd powers drop out."""
        fourth = None
        if self.fourth is not None and other.fourth is not None:
            fourth = self.fourth + 6 * self.constant * other.constant + other.fourth
        quadratic, cubic = self.quadratic + other.quadratic, self.cubic + other.cubic
        return Moments(self.constant + other.constant, fourth, quadratic, cubic)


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
    def moments(self) -> Moments:
        """Raises InputError if the variance is infinite."""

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

    def moments(self) -> Moments:
        return Moments(self.sd**2, 3 * self.sd**4)


@dataclass(frozen=True)
class Multiplicative(Gaussian):
    """The slope times 1 + sd Z, for a standard normal Z."""

    name = "multiplicative"

    def noise(self, xp: Backend, numbers: Sequence[Value], variate: Value, query: Query) -> Answer:
        return variate * query.slope, query.memory

    def moments(self) -> Moments:
        return Moments(fourth=None if self.sd else _ZERO, quadratic=self.sd**2)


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

    def moments(self) -> Moments:
        variance = self.scale**2 * self.tail_factor(self.nu)
        return Moments(variance, 3 * variance**2 * (self.nu - 2) / (self.nu - 4) if self.nu > 4 else None)


@dataclass(frozen=True)
class Pareto(Continuous):
    """With a random sign."""

    shape: Any
    minimum: Any = _ONE
    name = "pareto"

    @staticmethod
    def isf(tail: np.ndarray, shape: float) -> np.ndarray:
        return np.float_power(2 * tail, -1 / shape)

    def moments(self) -> Moments:
        fourth = self.minimum**4 * self.shape / (self.shape - 4) if self.shape > 4 else None
        return Moments(self.minimum**2 * self.tail_factor(self.shape), fourth)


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

    def moments(self) -> Moments:
        return Moments(self.probability * self.height**2, self.probability * self.height**4)


@dataclass(frozen=True)
class Staircase(Law):
    """The oracle (59): where h >= 2 it answers 2 h**2 - h with probability 1/h, and otherwise -h."""

    name = "staircase"

    def noise(self, xp: Backend, numbers: Sequence[Value], variate: Value, query: Query) -> Answer:
        h = query.slope
        return xp.where(h >= 2, 2 * h * xp.where(variate * h < 1, h - 1, -1), 0), query.memory

    def moments(self) -> Moments:
        return Moments(cubic=Fraction(4))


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

    def moments(self) -> Moments:
        height, probability, until, after, lull = self.numbers
        second, fourth = (probability * height**k + (1 - probability) * lull**k for k in (2, 4))
        return Moments(max(second if until >= 1 else _ZERO, after**2), max(fourth, after**4))


LAWS: dict[str, type[Law]] = {
    law.name: law for law in (Gaussian, Student, Pareto, Spike, Multiplicative, Staircase, Ambush)
}


def read_noise(noise: str | Law | Iterable[str | Law] | None) -> tuple[Law, ...]:
    """Laws from text such as "gaussian:1" or "student:3:0.5 + spike:100:1e-4", or from a list.

    >>> [str(law) for law in read_noise(["none", "Student:3"])]
    ['student:3:1']
    """
    if isinstance(noise, str):
        items: Iterable[Any] = _SEPARATOR.split(noise)
    else:
        items = noise if isinstance(noise, Iterable) else [noise]
    laws: list[Law] = []
    for item in items:
        if isinstance(item, str):
            laws += read_noise(item) if _SEPARATOR.search(item) else _read_law(item)
        elif isinstance(item, Law):
            laws.append(item)
        elif item is not None:
            raise refuse("noise", item, "must be text such as gaussian:1, or a list of such")
        if len(laws) > MAX_LAWS:
            raise InputError(f"noise: must add at most {MAX_LAWS} laws")
    return tuple(laws)


def _read_law(text: str) -> list[Law]:
    name, *numbers = named_parts(text)
    if name == "none" and not numbers:
        return []
    if name not in LAWS:
        raise unknown("noise", text if name == "none" else name, ["none", *LAWS])
    slots = fields(LAWS[name])
    if not sum(slot.default is MISSING for slot in slots) <= len(numbers) <= len(slots):
        raise refuse("noise", text, f"must have the form {LAWS[name].usage()}")
    return [LAWS[name](*numbers)]


def named_parts(text: str) -> list[str]:
    """The name and the numbers of text such as "student:3:0.5"."""
    return [part.strip() for part in text.lower().split(":")]
