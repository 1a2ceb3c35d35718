"""The two kinds of array in which a statement is evaluated: floats to search, balls to decide.

Floats carry a first-order estimate of their rounding error. Without it a search climbs straight into
cancellation, and reports the noise that it finds there.
"""

from collections.abc import Callable
from fractions import Fraction
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from flint import arb
from numpy.typing import NDArray

from adambounds.arithmetic.exact import exact
from adambounds.problems import backends

Array = NDArray[Any]
Operation = Callable[..., Array]

ROUNDING = 2e-15
"""The relative error charged to every input. No result is taken to be more accurate than that."""

UNDERFLOW = 1e-300
"""The absolute error charged wherever a result could have underflowed."""


def _discounted(x: Array, factor: Array) -> Array:
    """y_t = factor_t y_(t-1) + x_t along the third axis from the right. Pairs of steps merge, recursively."""
    if (steps := x.shape[-3]) == 1:
        return x
    odd, even, rest = (np.s_[..., start:end:2, :, :] for start, end in ((0, steps - 1), (1, None), (2, None)))
    varies = factor.ndim >= 3 and factor.shape[-3] > 1
    first, second, third = (factor[part] if varies else factor for part in (odd, even, rest))
    pairs = _discounted(x[even] + second * x[odd], first * second)
    y = np.empty(np.broadcast_shapes(x.shape, factor.shape), pairs.dtype)
    y[..., :1, :, :], y[even] = x[..., :1, :, :], pairs
    y[rest] = x[rest] + third * pairs[..., : (steps - 1) // 2, :, :]
    return y


class Approximation(NamedTuple):
    value: Any
    error: Any


class Floats:
    where = staticmethod(np.where)
    sqrt = staticmethod(np.sqrt)
    maximum = staticmethod(np.maximum)

    def number(self, value: Any) -> Array:
        """An input, as a bare array."""
        if isinstance(value, Fraction):
            value = backends.to_float(value)
        return np.atleast_1d(np.asarray(value, float))

    def lift(self, bare: Array) -> Approximation:
        return Approximation(bare, ROUNDING * np.abs(bare))

    def bare(self, x: Approximation) -> Array:
        return x.value

    def add(self, x: Approximation, y: Approximation) -> Approximation:
        return Approximation(x.value + y.value, x.error + y.error)

    def negate(self, x: Approximation) -> Approximation:
        return Approximation(-x.value, x.error)

    def multiply(self, x: Approximation, y: Approximation) -> Approximation:
        error = x.error * (np.abs(y.value) + y.error) + y.error * np.abs(x.value) + UNDERFLOW
        return Approximation(x.value * y.value, error)

    def raise_to(self, x: Approximation, exponent: Fraction) -> Approximation:
        power = float(exponent)
        if power > 0:
            return self._through(lambda base: base**power, x)
        value, relative = x.value**power, x.error / np.abs(x.value)  # no estimate holds if the base may be 0
        return Approximation(value, np.abs(value) * np.where(relative < 0.5, -2 * power * relative, np.nan))

    def power(self, x: Approximation, y: Approximation) -> Approximation:
        value = x.value**y.value
        moved = np.abs((x.value + x.error) ** y.value - value)
        relative = ROUNDING + np.abs(np.log(np.abs(x.value) + UNDERFLOW)) * y.error
        return Approximation(value, moved + np.abs(value) * relative + UNDERFLOW)

    def apply(self, name: str, x: Approximation) -> Approximation:
        if name == "Abs":
            return Approximation(np.abs(x.value), x.error)
        if not hasattr(np, name):  # the prover's substitutions can turn tan into cot
            raise NotImplementedError(name)
        return self._through(getattr(np, name), x)

    def _through(self, function: Operation, x: Approximation) -> Approximation:
        value, moved = self.monotone(function, x)
        return Approximation(value, np.abs(moved) + ROUNDING * np.abs(value) + UNDERFLOW)

    def is_positive(self, x: Approximation) -> Approximation:
        return Approximation(np.heaviside(x.value, 0), 1.0 * (np.abs(x.value) < x.error) * (x.value != 0))

    def linear(self, operation: Operation, *xs: Approximation) -> Approximation:
        """``operation`` must only add and select entries."""
        return Approximation(*starmap(operation, zip(*xs, strict=True)))

    def monotone(self, operation: Operation, *xs: Approximation) -> Approximation:
        """``operation`` must rise with every entry, as a maximum does."""
        value = operation(*(x.value for x in xs))
        return Approximation(value, operation(*(x.value + x.error for x in xs)) - value)

    def discounted(self, x: Approximation, factor: Approximation) -> Approximation:
        value = _discounted(x.value, factor.value)
        fresh = x.error + np.abs(value - x.value) * (factor.error / (np.abs(factor.value) + UNDERFLOW))
        return Approximation(value, _discounted(fresh + UNDERFLOW, np.abs(factor.value)))


def _ball(value: Any) -> arb:
    return arb(value) if isinstance(value, arb | float | int) else exact(value).ball()


def _ball_power(base: arb, exponent: arb) -> arb:
    """Arb gives NaN for any power of a ball around 0, and 1 for NaN to the power 0."""
    if base.is_nan() or exponent.is_nan():
        return arb.nan()
    if base.is_exact() or not base.contains(0) or not exponent > 0:
        return base**exponent
    reach = base.abs_upper() ** exponent
    if base >= 0:
        return reach.union(arb(0))
    return reach.union(-reach) if exponent.is_integer() else arb.nan()  # a root of what may be negative


def _ball_abs(x: arb) -> arb:
    return x if x.is_nan() else abs(x).nonnegative_part()


def _ball_is_positive(x: arb) -> arb:
    if x.is_nan():
        return x
    return arb(1) if x > 0 else arb(0) if x <= 0 else arb(0).union(arb(1))


_each_ball: Any = np.frompyfunc(_ball, 1, 1)
_each_power: Any = np.frompyfunc(_ball_power, 2, 1)


class Balls:
    """Object arrays of Arb balls. A float input means exactly that float."""

    where = staticmethod(np.where)
    add = staticmethod(np.add)
    negate = staticmethod(np.negative)
    multiply = staticmethod(np.multiply)
    power = staticmethod(_each_power)
    maximum = staticmethod(np.frompyfunc(arb.max, 2, 1))
    is_positive = staticmethod(np.frompyfunc(_ball_is_positive, 1, 1))
    discounted = staticmethod(_discounted)

    def number(self, value: Any) -> Array:
        return _each_ball(np.atleast_1d(np.asarray(value, object)))

    def lift(self, bare: Array) -> Array:
        return bare

    bare = lift

    def sqrt(self, x: Array) -> Array:
        return self.raise_to(x, Fraction(1, 2))

    def raise_to(self, x: Array, exponent: Fraction) -> Array:
        return x * x if exponent == 2 else _each_power(x, self.number(exponent))

    def apply(self, name: str, x: Array) -> Array:
        function = {"Abs": _ball_abs, "sign": arb.sgn}.get(name) or getattr(arb, name)
        return np.vectorize(function, [object])(x)

    def linear(self, operation: Operation, *xs: Array) -> Array:
        return operation(*xs)

    monotone = linear


FLOATS, BALLS = Floats(), Balls()
