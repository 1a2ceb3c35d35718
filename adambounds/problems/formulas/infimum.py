"""Proving f* for a formula.

Anything may search for low values; a lower bound comes from interval arithmetic or from strong
convexity. f* counts as known only when the two meet.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import inf

import numpy as np
import sympy
from flint import arb
from sympy import Expr, Symbol

from adambounds.arithmetic.balls import precision
from adambounds.problems.backends import FLOATS
from adambounds.problems.formulas.brackets import EFFORT, Bracket, line_infimum, lowest_probe
from adambounds.problems.formulas.convexity import convex_bound
from adambounds.problems.formulas.ranges import LINE, above, below, image, image_at
from adambounds.problems.formulas.symbolic import X, derivative, summands
from adambounds.problems.formulas.tape import Tape


def infimum(formula: Expr, variables: Sequence[Symbol]) -> Bracket:
    """Bracket the infimum over all real values of the variables.

    >>> x = Symbol("x", real=True)
    >>> round(infimum(x**4 / 4 - x**2 / 2, [x]).low, 9)
    -0.25
    """
    with precision(128):
        value = Tape.record([formula], variables)
        found = Bracket(image(value, [LINE] * len(variables)).low, lowest_probe(value, len(variables)))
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
            low = found.low if attempt else max(low, convex_bound(formula, variables, slopes, point))
            found = Bracket(low, min(found.high, image_at(value, point).high))
            if found.is_tight or found.low == -inf:
                break
        return found


def _total(floats: Iterable[float]) -> arb:
    return sum(map(arb, floats), arb(0))


def _groups(formula: Expr) -> list[Expr]:
    """Split a sum into parts, each of the terms that share one set of variables."""
    groups = defaultdict(list)
    for term in summands(formula):
        groups[frozenset(term.free_symbols)].append(term)
    return [sympy.Add(*terms) for terms in groups.values()]


def _uncoupled(formula: Expr) -> Expr:
    """A formula that lies below this one, as c x y >= -|c| (x**2 + y**2)/2."""
    terms = []
    for term in summands(formula):
        scale, factors = term.as_coeff_mul()
        is_product = len(factors) == 2 and all(factor.is_Symbol for factor in factors)
        terms += [-abs(scale) * x**2 / 2 for x in factors] if is_product else [term]
    return sympy.Add(*terms)


def _group_bracket(group: Expr) -> Bracket:
    variables = list(group.free_symbols)
    if len(variables) != 1:
        return Bracket(*image(Tape.record([group], variables), [LINE] * len(variables)))
    return line_infimum(group.xreplace({variables[0]: X}))


def _local_minima(slopes: Tape, width: int) -> Iterator[list[float]]:
    from scipy.optimize import minimize

    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, *gradient = slopes.play(FLOATS, list(point))
        return value, np.array(gradient)

    for start in np.random.default_rng(0).normal(1, 1, (8, width)):
        with np.errstate(all="ignore"):
            options = {"ftol": 0, "gtol": 1e-10, "maxfun": 50 + 10 * EFFORT // slopes.size}
            point = minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
        if np.isfinite(point).all():
            yield point.tolist()
