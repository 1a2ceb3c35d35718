"""Evaluating formulas over whole batches of inputs, in floats or in balls.

Every array has up to five axes, counted from the right so that numpy broadcasts the missing ones:
the path through a tree, the oracle's branch at one step, the step, the coordinate, the candidate.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from adambounds.arithmetic.program import RELATIONS
from adambounds.audit.language import STEP_OPERATORS
from adambounds.audit.numbers import BALLS, Array

PATH, BRANCH, STEP, COORDINATE = -5, -4, -3, -2

Definition: TypeAlias = sp.Expr | Callable[["Scope"], Mapping[str, Array]]
"""A formula, or code that works out several bare arrays at once, as a recursion must."""

_WEIGHTS = {"mean": ("weight", BRANCH), "taken": ("choice", BRANCH), "expect": ("chance", PATH)}


class UndecidedBranch(ArithmeticError):
    """The inputs do not settle a condition of a piecewise definition."""


def axes_of(name: str) -> tuple[int, ...]:
    """Those along which a user's name varies, by its suffix."""
    stem, _, suffix = name.rpartition("_")
    return {"t": (STEP,), "i": (COORDINATE,), "ti": (STEP, COORDINATE)}.get(suffix, ()) if stem else ()


def along(axis: int, values: Any) -> Array:
    """``values`` laid out along one axis."""
    return np.reshape(values, (-1,) + (1,) * (-axis - 1))


def _is_never_negative(formula: sp.Expr) -> bool:
    """By its form alone, as a sum of squares is."""
    if type(formula).__name__ in ("Add", "Mul", "total", "running", "mean", "expect"):
        return all(map(_is_never_negative, formula.args))
    if isinstance(formula, sp.Max):
        return any(map(_is_never_negative, formula.args))
    if formula.is_Pow:
        return bool(formula.exp.is_even) or _is_never_negative(formula.base)
    return isinstance(formula, sp.Abs) or (formula.is_Rational and formula.p >= 0)


class Scope:
    """Values of formulas at given inputs. Each subexpression is worked out once."""

    def __init__(
        self,
        numbers: Any,
        inputs: Mapping[str, Any],
        definitions: Mapping[str, Definition],
        sizes: Mapping[int, int],
    ) -> None:
        self.numbers, self.inputs, self.definitions, self.sizes = numbers, inputs, definitions, sizes
        self._named: dict[str, Any] = {}
        self._known: dict[sp.Expr, Any] = {}

    def __getitem__(self, name: str) -> Array:
        """A named quantity as a bare array."""
        return self.numbers.bare(self.named(name))

    def named(self, name: str) -> Any:
        if name not in self._named:
            if name in self.inputs:
                self._named[name] = self._constant(self.inputs[name])
            elif isinstance(definition := self.definitions[name], sp.Basic):
                self._named[name] = self.value(definition)
            else:
                self._named |= {key: self.numbers.lift(bare) for key, bare in definition(self).items()}
        return self._named[name]

    def value(self, formula: sp.Expr) -> Any:
        if formula.is_Symbol:
            return self.named(formula.name)
        if (found := self._known.get(formula)) is None:
            found = self._known[formula] = self._work_out(formula)
        return found

    def _constant(self, value: Any) -> Any:
        return self.numbers.lift(self.numbers.number(value))

    def _work_out(self, formula: sp.Expr) -> Any:
        numbers, name = self.numbers, type(formula).__name__
        if formula.is_Rational:
            return self._constant(Fraction(formula.p, formula.q))
        if formula.is_Pow and formula.exp.is_Rational:
            base = self.value(formula.base)
            if numbers is BALLS and _is_never_negative(formula.base):  # its ball may still reach below 0
                base = numbers.apply("Abs", base)
            return numbers.raise_to(base, Fraction(formula.exp.p, formula.exp.q))
        if name == "Piecewise":
            return self._piecewise(formula.args)
        if formula.is_Mul and formula.args[0] == -1:
            return numbers.negate(reduce(numbers.multiply, map(self.value, formula.args[1:])))
        parts = [self.value(part) for part in formula.args]
        larger = partial(numbers.monotone, numbers.maximum)
        match name:
            case "Add":
                return reduce(numbers.add, parts)
            case "Mul":
                return reduce(numbers.multiply, parts)
            case "Pow":
                return numbers.power(*parts)
            case "Max":
                return reduce(larger, parts)
            case "Min":
                return numbers.negate(reduce(larger, map(numbers.negate, parts)))
            case "Exp1":
                return numbers.apply("exp", self.value(sp.S.One))
            case "Pi":
                return numbers.apply("acos", self.value(sp.S.NegativeOne))
            case "above":
                return numbers.is_positive(numbers.add(parts[0], numbers.negate(parts[1])))
            case "total":
                has_groups = "copies" in self.inputs  # each coordinate then stands for so many equal ones
                x = numbers.multiply(self.named("copies"), parts[0]) if has_groups else parts[0]
                return self._sum(x, COORDINATE)
            case "mean" | "taken" | "expect":
                weight, axis = _WEIGHTS[name]
                return self._sum(numbers.multiply(self.named(weight), parts[0]), axis)
            case "largest":
                return self._maximum(parts[0], COORDINATE)
            case "worst":
                return self._maximum(self._maximum(parts[0], STEP), PATH)
        if name in STEP_OPERATORS:
            return self._over_steps(name, self._spread(parts[0], STEP), *parts[1:])
        return numbers.apply(name, *parts)

    def _over_steps(self, name: str, x: Any, *rest: Any) -> Any:
        numbers = self.numbers
        match name:
            case "running":
                return numbers.linear(lambda a: a.cumsum(STEP), x)
            case "highest":
                return numbers.monotone(lambda a: numbers.maximum.accumulate(a, STEP), x)
            case "final":
                return numbers.linear(lambda a: a.take([-1], STEP), x)
            case "previous":
                is_first = along(STEP, np.arange(self.sizes[STEP]) == 0)
                start = rest[0] if rest else self._constant(0)
                return numbers.linear(lambda a, b: np.where(is_first, a, np.roll(b, 1, STEP)), start, x)
        return numbers.discounted(x, *rest)

    def _spread(self, x: Any, axis: int) -> Any:
        """``x`` at the full length of ``axis``."""
        shape = (self.sizes.get(axis, 1),) + (1,) * (-axis - 1)
        have = self.numbers.bare(x).shape
        if len(have) >= -axis and have[axis] >= shape[0]:
            return x
        return self.numbers.linear(lambda a: np.broadcast_to(a, np.broadcast_shapes(a.shape, shape)), x)

    def _sum(self, x: Any, axis: int) -> Any:
        return self.numbers.linear(lambda a: a.sum(axis, keepdims=True), self._spread(x, axis))

    def _maximum(self, x: Any, axis: int) -> Any:
        largest = partial(self.numbers.maximum.reduce, axis=axis, keepdims=True)
        return self.numbers.monotone(largest, self._spread(x, axis))

    def _piecewise(self, pieces: tuple[Any, ...]) -> Any:
        (formula, condition), rest = pieces[0], pieces[1:]
        holds = self._truth(condition)
        if holds.all():
            return self.value(formula)
        if not holds.any():
            return self._piecewise(rest)
        return self.numbers.linear(partial(np.where, holds), self.value(formula), self._piecewise(rest))

    def _truth(self, condition: Any) -> Array:
        if condition in (sp.true, sp.false):
            return np.array([bool(condition)])
        if isinstance(condition, sp.And | sp.Or):
            join = np.logical_and if isinstance(condition, sp.And) else np.logical_or
            return reduce(join, map(self._truth, condition.args))
        sides = [self.numbers.bare(self.value(side)) for side in condition.args]
        holds = RELATIONS[condition.rel_op](*sides)
        if self.numbers is BALLS and not (holds | RELATIONS[condition.negated.rel_op](*sides)).all():
            raise UndecidedBranch(str(condition))
        return holds
