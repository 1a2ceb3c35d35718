"""Proving f* for a formula.

Anything may search for low values; a lower bound comes from interval arithmetic or from strong
convexity. f* counts as known only when the two meet.
"""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from math import inf, isfinite
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb
from sympy import Expr, Symbol

from adambounds.arithmetic.balls import precision
from adambounds.problems.backends import BALLS, FLOATS
from adambounds.problems.ranges import RANGES, Range, above, below
from adambounds.problems.tape import Tape, derivative

TOLERANCE = 1e-12
_EFFORT = 20_000  # splits of branch and bound, times the size of the formula
_LINE = Range(-inf, inf)
_PROBES = (0.0, 1.0, -1.0, 1e3, -1e3, 1e100, -1e100)
X = Symbol("x", real=True)
_CONVEX = sympy.log(1 + sympy.exp(X)), sympy.log(sympy.cosh(X)), sympy.sqrt(1 + X**2)  # intervals miss these


class Bracket(NamedTuple):
    """Proved: low <= f* <= high."""

    low: float
    high: float

    @property
    def is_tight(self) -> bool:
        return isfinite(self.low) and self.high - self.low <= TOLERANCE * max(1, abs(self.low))


def infimum(formula: Expr, variables: Sequence[Symbol]) -> Bracket:
    """Bracket the infimum over all real values of the variables.

    >>> x = Symbol("x", real=True)
    >>> round(infimum(x**4 / 4 - x**2 / 2, [x]).low, 9)
    -0.25
    """
    with precision(128):
        value = Tape.record([formula], variables)
        found = Bracket(_image(value, [_LINE] * len(variables)).low, lowest_probe(value, len(variables)))
        if found.is_tight:
            return found
        groups = _groups(formula)
        parts = [_group_bracket(group) for group in groups]
        low = max(found.low, below(_total(part.low for part in parts)))
        if all(len(group.free_symbols) <= 1 for group in groups):
            return Bracket(low, min(found.high, above(_total(part.high for part in parts))))
        uncoupled = _total(_group_bracket(group).low for group in _groups(_uncoupled(formula)))
        low = max(low, below(uncoupled))
        found = Bracket(low, found.high)
        if found.is_tight:
            return found
        slopes = Tape.record([formula, *(derivative(formula, x) for x in variables)], variables)
        for attempt, point in enumerate(_local_minima(slopes, len(variables))):
            low = found.low if attempt else max(low, _convex_bound(formula, variables, slopes, point))
            found = Bracket(low, min(found.high, _at(value, point).high))
            if found.is_tight or found.low == -inf:
                break
        return found


def lowest_probe(value: Tape, width: int) -> float:
    """An upper bound on f* from a few points on the diagonal, some very far out."""
    with precision(128):
        return min(_at(value, [x] * width).high for x in _PROBES)


def _total(floats: Iterable[float]) -> arb:
    return sum(map(arb, floats), arb(0))


def _is_defined(tape: Tape, x: Range) -> bool:
    try:
        tape.play(RANGES, [x])
    except ArithmeticError:
        return False
    return True


def _image(tape: Tape, box: Sequence[Range]) -> Range:
    try:
        return tape.play(RANGES, box)[0]
    except ArithmeticError:
        return _LINE


def _at(tape: Tape, point: Sequence[float]) -> Range:
    return _image(tape, [Range(x, x) for x in point])


def _terms(formula: Expr) -> Iterator[Expr]:
    """The summands, with constant factors multiplied into inner sums."""
    for term in sympy.Add.make_args(formula):
        scale, rest = term.as_independent(*term.free_symbols, as_Add=False)
        yield from (scale * inner for inner in _terms(rest)) if rest.is_Add else [term]


def _groups(formula: Expr) -> list[Expr]:
    """Split a sum into parts, each of the terms that share one set of variables."""
    groups = defaultdict(list)
    for term in _terms(formula):
        groups[frozenset(term.free_symbols)].append(term)
    return [sympy.Add(*terms) for terms in groups.values()]


def _uncoupled(formula: Expr) -> Expr:
    """A formula that lies below this one, as c x y >= -|c| (x**2 + y**2)/2."""
    terms = []
    for term in _terms(formula):
        scale, factors = term.as_coeff_mul()
        is_product = len(factors) == 2 and all(factor.is_Symbol for factor in factors)
        terms += [-abs(scale) * x**2 / 2 for x in factors] if is_product else [term]
    return sympy.Add(*terms)


def _group_bracket(group: Expr) -> Bracket:
    variables = list(group.free_symbols)
    if len(variables) != 1:
        return Bracket(*_image(Tape.record([group], variables), [_LINE] * len(variables)))
    return line_infimum(group.xreplace({variables[0]: X}))


@cache
def line_infimum(formula: Expr, splits: int = 1500) -> Bracket:
    """The infimum of a formula in the real symbol x, by branch and bound on both half-lines."""
    with precision(128):
        sides = [_HalfLine(formula), _HalfLine(formula.xreplace({X: -X}))]
        high = lowest_probe(sides[0].derivatives[0], 1)
        pieces = [(side.low(0.0, inf), index, 0.0, inf) for index, side in enumerate(sides)]
        heapq.heapify(pieces)
        for _ in range(min(splits, _EFFORT // (1 + sides[0].derivatives[0].size))):
            low, index, left, right = pieces[0]
            if high - low <= TOLERANCE / 100 * max(1, abs(high)) or left > 1e15:
                break
            middle = 2 * left + 1 if right == inf else (left + right) / 2
            high = min(high, _at(sides[index].derivatives[0], [middle]).high)
            heapq.heapreplace(pieces, (sides[index].low(left, middle), index, left, middle))
            heapq.heappush(pieces, (sides[index].low(middle, right), index, middle, right))
        return Bracket(pieces[0][0], high)


def curvature(formula: Expr) -> Range:
    """Bounds on the second derivative of a formula in x; the whole line unless it is smooth."""
    derivatives = _HalfLine(formula, orders=2).derivatives
    with precision(128):
        if len(derivatives) < 3 or not all(_is_defined(tape, _LINE) for tape in derivatives):
            return _LINE
        second = derivative(derivative(formula, X), X)
        return Range(line_infimum(second, 60).low, -line_infimum(-second, 60).low)


class _HalfLine:
    """Lower bounds for a formula on pieces of [0, inf)."""

    def __init__(self, formula: Expr, orders: int = 10) -> None:
        self.derivatives = [Tape.record([formula], [X])]
        for _ in range(orders):
            if formula.has(sympy.sign, sympy.Heaviside) or self.derivatives[-1].size > 150:
                break
            formula = derivative(formula, X)
            self.derivatives.append(Tape.record([formula], [X]))

    def low(self, left: float, right: float) -> float:
        value, *slopes = self.derivatives
        direct = _image(value, [Range(left, right)])
        if not slopes or not _is_defined(value, Range(left, right)):
            return direct.low
        if right == inf:
            return _at(value, [left]).low if self.rises_from(left) else direct.low
        middle = (left + right) / 2
        change = _image(slopes[0], [Range(left, right)]) * (Range(left, right) + -middle)
        return max(direct.low, (_at(value, [middle]) + change).low)

    def rises_from(self, left: float) -> bool:
        """True if some derivative is nonnegative from here on, and the lower ones start so."""
        for slope in self.derivatives[1:]:
            if _image(slope, [Range(left, inf)]).low >= 0:
                return True
            if not (_at(slope, [left]).low >= 0 and _is_defined(slope, Range(left, inf))):
                break
        return False


def _local_minima(slopes: Tape, width: int) -> Iterator[list[float]]:
    from scipy.optimize import minimize

    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, *gradient = slopes.play(FLOATS, list(point))
        return value, np.array(gradient)

    for start in np.random.default_rng(0).normal(1, 1, (8, width)):
        with np.errstate(all="ignore"):
            options = {"ftol": 0, "gtol": 1e-10, "maxfun": 50 + 10 * _EFFORT // slopes.size}
            point = minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
        if np.isfinite(point).all():
            yield point.tolist()


def _convex_bound(formula: Expr, variables: Sequence[Symbol], slopes: Tape, point: list[float]) -> float:
    """f* >= f(x) - g'M^-1 g / 2, if the Hessian is everywhere at least a positive definite M."""
    position = {x: i for i, x in enumerate(variables)}
    matrix = [[arb(0)] * len(variables) for _ in variables]
    for term in _terms(formula):
        floor = _hessian_floor(term)
        if floor is None:
            return -inf
        for (x, y), entry in floor.items():
            matrix[position[x]][position[y]] += entry
    bound, *gradient = slopes.play(BALLS, [arb(x) for x in point])
    for i, row in enumerate(matrix):  # Gaussian elimination: every pivot must be positive
        if not row[i] > 0:
            return -inf
        bound -= gradient[i] * gradient[i] / row[i] / 2
        for j in range(i + 1, len(row)):
            ratio = row[j] / row[i]
            gradient[j] -= ratio * gradient[i]
            matrix[j] = [entry - ratio * pivot for entry, pivot in zip(matrix[j], row, strict=True)]
    return below(bound)


def _hessian_floor(term: Expr) -> dict[tuple[Symbol, Symbol], arb] | None:
    """A constant matrix below the Hessian of a quadratic term, or of a function of one linear form."""
    pairs = list(itertools.product(term.free_symbols, repeat=2))
    inner = _linear_forms(term)
    if len(inner) == 1:
        (form,) = inner
        scale, shape = term.xreplace({form: X}).as_coeff_Mul()
        floor = 0.0 if scale > 0 and shape in _CONVEX else curvature(scale * shape).low
        if floor == -inf:
            return None
        weights = {x: _ball(form.diff(x)) for x in term.free_symbols}
        return {(x, y): floor * weights[x] * weights[y] for x, y in pairs}
    if not term.is_polynomial():
        return None
    floors = {}
    for x, y in pairs:
        if not (entry := term.diff(x).diff(y)).is_number:
            return None
        floors[x, y] = _ball(entry)
    return floors


def _linear_forms(term: Expr) -> set[Expr]:
    """The largest subexpressions that are affine in the variables."""
    if term.is_number:
        return set()
    if all(part.is_number or part.as_coeff_Mul()[1].is_Symbol for part in _terms(term)):
        return {term}
    return set().union(*map(_linear_forms, term.args))


def _ball(constant: Expr) -> arb:
    return Tape.record([constant], []).play(BALLS, [])[0]
