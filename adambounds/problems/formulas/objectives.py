"""Objectives given as a formula or as Python callables."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np
import sympy
from flint import arb
from sympy import Expr, Symbol

from adambounds.arithmetic.backends import BALLS, Backend, Value
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import exact
from adambounds.arithmetic.rounding import round_down
from adambounds.caching import cached_property
from adambounds.errors import refuse
from adambounds.problems.backends import ARRAYS
from adambounds.problems.formulas.curves import Bracket, curve
from adambounds.problems.formulas.infimum import infimum, lowest_probe
from adambounds.problems.formulas.parser import parse
from adambounds.problems.formulas.smoothness import Smoothness, proved_smoothness
from adambounds.problems.formulas.stable import stable
from adambounds.problems.formulas.symbolic import (
    X,
    constant_term,
    derivative_size,
    gradient,
    program,
    substituted,
    value_of,
)
from adambounds.problems.formulas.terms import Terms, Unproved

MAX_COUPLED = 200
MAX_OPERATIONS = 10_000
UNBOUNDED = "must be bounded below (Assumption 3.1), but falls under -1e90"
_BITS = 128
_VARIABLES = "write x, which is summed over the coordinates, or x1, x2, ... for several variables"

AtPoint = Callable[[np.ndarray], Any]


class Kink(NamedTuple):
    """The gradient of a term jumps at ``point``, on the way along ``direction``."""

    point: tuple[Fraction, ...]
    direction: tuple[Fraction, ...]


class Objective(ABC):
    """One term over ``width`` coordinates. A problem sums copies of it over consecutive coordinates.

    Values leave out the term's additive ``constant``, which would swamp their differences.
    """

    text: str
    width: int = 1
    is_summed: bool = True  # otherwise one term holds every coordinate
    constant: Fraction = Fraction(0)
    rigorous: Backend | None = BALLS
    structure: Hashable = None  # equal for objectives that share a kernel
    infimum = Bracket(-inf, inf)
    proof: Smoothness | str = "only a formula can be given a proof"  # the constants, or why there are none
    kinks: tuple[Kink, ...] = ()  # those that can be placed exactly; there may be others

    @abstractmethod
    def value(self, xs: Any, xp: Backend = ARRAYS) -> Value:
        """At ``width`` coordinates, each a number of the backend or an array of them."""

    @abstractmethod
    def gradient(self, xs: Any, xp: Backend = ARRAYS) -> Sequence[Value]: ...

    @property
    def smoothness(self) -> Smoothness | None:
        """Proved constants for Assumption 3.2, in any dimension."""
        return self.proof if isinstance(self.proof, Smoothness) else None

    def shifted(self, origin: Sequence[Fraction]) -> Self | None:
        """The objective whose term at x is this one's at ``origin`` + x, if that can be written exactly."""
        return None


@dataclass(eq=False, repr=False)
class FormulaObjective(Objective):
    """A formula in x, which is summed over the coordinates, or in x1, x2, ...

    >>> [float(slope) for slope in read_formula("x1^2 * x2^2").gradient([1.0, 3.0])]
    [18.0, 6.0]
    """

    text: str
    variables: list[Symbol]
    expression: Expr  # as it was typed
    varying: Expr  # its stable form less the constant: this is what is evaluated and analysed
    constant: Fraction

    def __post_init__(self) -> None:
        self.width, self.is_summed = len(self.variables), self.variables == [X]
        self._names, self._value = [x.name for x in self.variables], program(self.varying)
        self.structure = self.varying, self.width
        self._check_size(derivative_size(self.varying))
        self._slopes = program(*gradient(self.varying, self.variables))
        self._check_size(self._slopes.size)

    def _check_size(self, size: int) -> None:
        if size > MAX_OPERATIONS:
            condition = f"must take at most {MAX_OPERATIONS} operations, gradient too"
            raise refuse("objective", self.text, condition)

    def value(self, xs: Any, xp: Backend = ARRAYS) -> Value:
        return self._value.evaluate(xp, dict(zip(self._names, xs, strict=True)))[0]

    def gradient(self, xs: Any, xp: Backend = ARRAYS) -> Sequence[Value]:
        return self._slopes.evaluate(xp, dict(zip(self._names, xs, strict=True)))

    @cached_property
    def _terms(self) -> Terms:
        return Terms(self.varying)

    @cached_property
    def infimum(self) -> Bracket:
        with precision(_BITS):
            return infimum(self._terms)

    @cached_property
    def proof(self) -> Smoothness | str:
        try:
            with precision(_BITS):
                return proved_smoothness(self._terms)
        except Unproved as reason:
            if not self.kinks or self._terms.others:  # another kind of term might cancel the jump
                return str(reason)
        place = zip(self._names, self.kinks[0].point, strict=True)
        where = ", ".join([f"{name} = {exact(x)}" for name, x in place][:5])
        return f"its gradient jumps at {where}, so Assumption 3.2 holds with no constants at all"

    @cached_property
    def kinks(self) -> tuple[Kink, ...]:
        found = []
        with precision(_BITS):
            for profile in self._terms.profiles:
                if profile.is_radial:
                    continue
                row, first = dict(profile.rows[0]), profile.rows[0][0][0]
                direction = tuple(_near(row.get(x, sympy.S.Zero)) for x in self.variables)
                for place in curve(profile.shape).kinks:
                    point = tuple(place if x == first else Fraction(0) for x in self.variables)
                    found.append(Kink(point, direction))
        return tuple(found)

    def shifted(self, origin: Sequence[Fraction]) -> Self:
        moved = {x: x + sympy.Rational(shift) for x, shift in zip(self.variables, origin, strict=True)}
        return replace(self, varying=substituted(self.varying, moved))


def _near(constant: Expr) -> Fraction:
    """The constant if it is rational, and otherwise a number just below it."""
    if constant.is_Rational:
        return Fraction(constant.p, constant.q)
    with precision(4 * _BITS):
        return round_down(arb(value_of(constant)), 60).fraction()


@lru_cache(maxsize=64)
def read_formula(text: str, d: int | None = None) -> FormulaObjective:
    expression = parse(text, _variable, name="objective", advice=_VARIABLES)
    names = {symbol.name for symbol in expression.free_symbols}
    if names <= {"x"}:
        variables = [X]
    elif "x" in names:
        raise refuse("objective", text, "must use either x or x1, x2, ..., not both")
    else:
        needed = max(int(name[1:]) for name in names)
        if d is not None and d < needed:
            raise refuse("d", d, f"must be at least {needed}, as the objective uses x{needed}")
        if (d or needed) > MAX_COUPLED:
            raise refuse("objective", text, f"must couple at most {MAX_COUPLED} coordinates")
        variables = [Symbol(f"x{i + 1}", real=True) for i in range(d or needed)]
    try:
        constant, varying = constant_term(stable(expression))
        objective = FormulaObjective(" ".join(text.split()), variables, expression, varying, _near(constant))
    except TypeError:  # sympy has brought in a function of complex numbers
        raise refuse("objective", text, "must be real and differentiable everywhere") from None
    with precision(_BITS):
        if lowest_probe(varying) < -1e90:
            raise refuse("objective", text, UNBOUNDED)
    return objective


def _variable(name: str) -> Symbol | None:
    return Symbol(name, real=True) if re.fullmatch("x([1-9][0-9]{0,8})?", name) else None


class Callables(Objective):
    """A user's value and gradient, each a function of one point, an array of shape (d,)."""

    is_summed = False
    rigorous = None

    def __init__(self, f: AtPoint, grad: AtPoint, width: int) -> None:
        self.f, self.grad, self.width = f, grad, width
        self.text = f"the function {getattr(f, '__name__', type(f).__name__)}"

    def value(self, xs: Any, xp: Backend = ARRAYS) -> Value:
        return self._at_each_point("objective", self.f, xs, 1)[0]

    def gradient(self, xs: Any, xp: Backend = ARRAYS) -> Sequence[Value]:
        return self._at_each_point("gradient", self.grad, xs, self.width)

    def _at_each_point(self, name: str, function: AtPoint, xs: Any, size: int) -> Any:
        points = np.array(xs, dtype=float)  # a copy, in case the function writes to its argument
        rows = np.ascontiguousarray(points.reshape(self.width, -1).T)
        results = np.array([np.array(function(row), dtype=float) for row in rows])
        if results.size != len(rows) * size:
            shape = results.shape[1:]
            raise refuse(name, self.text, f"must return {size} number(s) for a point, not shape {shape}")
        return results.reshape(len(rows), size).T.reshape(size, *points.shape[1:])
