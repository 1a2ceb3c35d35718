"""Objectives given as a formula or as Python callables."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from math import inf
from typing import Any

import numpy as np
import sympy

from adambounds.errors import refuse
from adambounds.problems.backends import BALLS, FLOATS, Backend, Value
from adambounds.problems.formulas.brackets import Bracket, lowest_probe
from adambounds.problems.formulas.catalogue import Smoothness, proved_smoothness
from adambounds.problems.formulas.infimum import infimum
from adambounds.problems.formulas.parser import parse
from adambounds.problems.formulas.symbolic import X, derivative
from adambounds.problems.formulas.tape import Tape

MAX_COUPLED = 200
MAX_OPERATIONS = 10_000


class Objective(ABC):
    """A sum of copies of one term, each over ``width`` consecutive coordinates.

    A point ``theta`` is a sequence of d coordinates, each a number or an array of them.
    """

    text: str
    width: int = 1
    is_summed: bool = True  # otherwise one term holds every coordinate
    numbers: tuple[Fraction, ...] = ()  # reach the kernel at run time
    rigorous: Backend | None = BALLS
    size: int = 0  # roughly, the operations in a term's gradient

    @property
    @abstractmethod
    def structure(self) -> Hashable:
        """Equal for objectives that differ only in ``numbers``, and so share a kernel."""

    @abstractmethod
    def term(self, xp: Backend, numbers: Sequence[Value], xs: Sequence[Value]) -> Value: ...

    @abstractmethod
    def slopes(self, xp: Backend, numbers: Sequence[Value], xs: Sequence[Value]) -> Sequence[Value]: ...

    @property
    def infimum(self) -> Bracket:
        """Of one term."""
        return Bracket(-inf, inf)

    @property
    def smoothness(self) -> Smoothness | None:
        """Proved constants for Assumption 3.2, in any dimension."""
        return None

    def value(self, theta: Any, xp: Backend = FLOATS) -> Value:
        numbers = [xp.number(number) for number in self.numbers]
        return sum(self.term(xp, numbers, xs) for xs in self._split(theta))

    def gradient(self, theta: Any, xp: Backend = FLOATS) -> list[Value]:
        numbers = [xp.number(number) for number in self.numbers]
        slopes = [slope for xs in self._split(theta) for slope in self.slopes(xp, numbers, xs)]
        return list(np.broadcast_arrays(theta[0], *slopes)[1:]) if xp is FLOATS else slopes

    def _split(self, theta: Any) -> list[Any]:
        return [theta[i : i + self.width] for i in range(0, len(theta), self.width)]


class Formula(Objective):
    """A formula in x, which is summed over the coordinates, or in x1, x2, ...

    >>> [float(slope) for slope in Formula("x1^2 * x2^2").gradient([1.0, 3.0])]
    [18.0, 6.0]
    """

    def __init__(self, text: str, d: int | None = None) -> None:
        self.text = " ".join(text.split())
        self.expression = parse(text, _variable, name="objective")
        names = {symbol.name for symbol in self.expression.free_symbols}
        self.is_summed = names <= {"x"}
        if self.is_summed:
            self.variables = [X]
        elif "x" in names:
            raise refuse("objective", text, "must use either x or x1, x2, ..., not both")
        else:
            needed = max(int(name[1:]) for name in names)
            self.width = d or needed
            if self.width < needed:
                raise refuse("d", d, f"must be at least {needed}, as the objective uses x{needed}")
            if self.width > MAX_COUPLED:
                raise refuse("objective", text, f"must couple at most {MAX_COUPLED} coordinates")
            self.variables = [_variable(f"x{i + 1}") for i in range(self.width)]
        try:
            self._value = Tape.record([self.expression], self.variables)
            products = sum(len(op.operands) ** 2 for op in self._value.operations if op.name == "mul")
            self._check_size(max(self._value.size, products // 2))  # before the product rule squares it
            slopes = [derivative(self.expression, x) for x in self.variables]
            self._slopes = Tape.record(slopes, self.variables)
            self.size = self._slopes.size
            self._check_size(self.size)
        except NotImplementedError:
            raise refuse("objective", text, "must be real and differentiable everywhere") from None
        if lowest_probe(self._value, self.width) < -1e90:
            raise refuse("objective", text, "must be bounded below (Assumption 3.1), but falls under -1e90")

    def _check_size(self, size: int) -> None:
        if size > MAX_OPERATIONS:
            raise refuse(
                "objective", self.text, f"must take at most {MAX_OPERATIONS} operations, gradient too"
            )

    @property
    def structure(self) -> Hashable:
        return self._value, self.width

    def term(self, xp: Backend, numbers: Sequence[Value], xs: Sequence[Value]) -> Value:
        return self._value.play(xp, xs)[0]

    def slopes(self, xp: Backend, numbers: Sequence[Value], xs: Sequence[Value]) -> Sequence[Value]:
        return self._slopes.play(xp, xs)

    @cached_property
    def infimum(self) -> Bracket:
        return infimum(self.expression, self.variables)

    @cached_property
    def smoothness(self) -> Smoothness | None:
        return proved_smoothness(self.expression) if self.is_summed else None


cached_formula = lru_cache(maxsize=64)(Formula)


def _variable(name: str) -> sympy.Symbol | None:
    return sympy.Symbol(name, real=True) if re.fullmatch("x([1-9][0-9]{0,8})?", name) else None


@dataclass(frozen=True)
class Callables(Objective):
    """A user's value and gradient, each a function of one point, an array of shape (d,)."""

    f: Callable[[np.ndarray], float]
    grad: Callable[[np.ndarray], Any]
    width: int
    is_summed = False
    rigorous = None

    @property
    def text(self) -> str:  # type: ignore[override]
        return f"the function {getattr(self.f, '__name__', type(self.f).__name__)}"

    @property
    def structure(self) -> Hashable:
        return self

    def term(self, xp: Backend, numbers: Sequence[Value], xs: Sequence[Value]) -> Value:
        return self._at_each_point("objective", self.f, xs, 1)[0]

    def slopes(self, xp: Backend, numbers: Sequence[Value], xs: Sequence[Value]) -> Sequence[Value]:
        return self._at_each_point("gradient", self.grad, xs, self.width)

    def _at_each_point(self, name: str, function: Callable[[np.ndarray], Any], xs: Any, size: int) -> Any:
        points = np.array(xs, dtype=float)  # a copy, in case the function writes to its argument
        rows = np.ascontiguousarray(points.reshape(self.width, -1).T)
        results = np.array([np.array(function(row), dtype=float) for row in rows])
        if results.size != len(rows) * size:
            shape = results.shape[1:]
            raise refuse(name, self.text, f"must return {size} number(s) for a point, not shape {shape}")
        return results.reshape(len(rows), size).T.reshape(size, *points.shape[1:])
