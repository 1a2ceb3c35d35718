"""Tools for a theorem's search. Nothing here is trusted: it only proposes certificates to the checker."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from flint import arb

from adambounds.arithmetic.backends import BALLS, FLOATS
from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_up
from adambounds.setting import Setting
from adambounds.theorems.certificate import Certificate, Statement
from adambounds.theorems.checker import Check, accept, as_printed, evaluate

MAX_LOGARITHM = 2.4e6
"""Past about 1e1000000, a float logarithm is too coarse to search with."""

OUTSIDE = (ArithmeticError, ValueError)
"""What a formula raises outside its domain."""

_FLOAT_RANGE = 70  # of a logarithm: the formulas multiply several such numbers together
_GOLDEN = (3 - math.sqrt(5)) / 2


def logarithm(value: Exact | arb) -> float:
    """The natural logarithm of a number of any size. Raises ValueError unless it is certainly positive."""
    if isinstance(value, Exact):
        tens = value.twos * math.log(2) + value.fives * math.log(5)
        return math.log(value.top) - math.log(value.bottom) + tens
    if not math.isfinite(result := float(value.log())):
        raise ValueError("not positive")
    return result


def in_range(setting: Setting, *others: Exact | None) -> bool:
    return all(
        abs(logarithm(value)) < MAX_LOGARITHM for value in (*setting.values.values(), *others) if value
    )


def fits_floats(setting: Setting, *others: Exact | None) -> bool:
    """Whether floats can hold the numbers, and tell them from the points where the formulas cancel."""
    sizes = [abs(logarithm(value)) for value in (*setting.values.values(), *others) if value]
    gaps = [
        abs(float(setting.values[name]) - edge)
        for name, edge in (("p", 2), ("rho2", 2), ("B", 1), ("beta1", 1), ("delta", 1))
        if setting.values[name] != edge
    ]
    return max(sizes) < _FLOAT_RANGE and min(gaps) > 1e-6


def search_bits(setting: Setting) -> int:
    """A precision at which balls tell the setting's numbers from their neighbours."""
    return 128 + max(value.top.bit_length() for value in setting.values.values())


class Estimator:
    """A statement's formulas on floats or, if ``wide``, on balls used as floats with an unbounded exponent.

    ``values`` holds the inputs in that arithmetic. ``exp`` and ``log`` lead to it and back from floats.
    """

    def __init__(self, statement: Statement, given: Mapping[str, Exact], *, wide: bool) -> None:
        self.statement, self._backend = statement, BALLS if wide else FLOATS
        self._branch = statement.formulas.program.branch(given)
        self.values: dict[str, Any] = {name: x.ball() if wide else float(x) for name, x in given.items()}
        self.logs = {name: logarithm(x) if x else -math.inf for name, x in given.items()}
        self.exp: Callable[[float], Any] = (lambda x: arb(x).exp().mid()) if wide else math.exp
        self.log: Callable[[Any], float] = logarithm if wide else math.log

    def function(self, *names: str) -> Callable[[Mapping[str, Any]], tuple[Any, ...]]:
        return self.statement.formulas.program.function(names, self._branch, self._backend)


def edge(holds: Callable[[float], bool], inside: float, outside: float, tolerance: float) -> float:
    """The last point on the way from ``inside`` to ``outside`` at which ``holds``, by bisection."""
    while abs(outside - inside) > tolerance and (middle := (inside + outside) / 2) not in (inside, outside):
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def minimise(f: Callable[[float], float], x: float, low: float, high: float, tolerance: float) -> float:
    """A point of [low, high] where ``f`` is locally least, by golden sections. ``f(x)`` must be finite.

    scipy's methods need finite values, and take longer to import than this takes to run.
    """
    least, stride = f(x), 1.0
    while high - low > tolerance:
        far = high if high - x > x - low else low
        trial = x + math.copysign(min(stride, _GOLDEN * abs(far - x)), far - x)
        if (value := f(trial)) < least:
            low, high = (x, high) if trial > x else (low, x)
            x, least, stride = trial, value, 2 * stride
        else:
            low, high = (low, trial) if trial > x else (trial, high)
    return x


def with_least_bound(draft: Certificate, digits: int) -> Check | None:
    """The check of ``draft``, with S the least number of ``digits`` digits above the formula "S_needed"."""
    with precision(search_bits(draft.setting) + bits_for(digits)):
        cases = [*evaluate(draft, ("S_needed",)), *evaluate(as_printed(draft, digits), ("S_needed",))]
        if not all(case["S_needed"].is_finite() and case["S_needed"] >= 0 for case in cases):
            return None
        above = 1 + arb(10) ** -(digits + 5)  # the condition is strict
        S = max(round_up(case["S_needed"] * above, digits) for case in cases)
    return accept(draft.replace(S=S or "1e-300"), digits)
