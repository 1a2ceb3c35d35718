"""Proving f* for a formula.

Anything may search for low values; a lower bound comes from interval arithmetic or from strong
convexity. f* counts as known only when the two meet.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from math import inf

import numpy as np
import sympy
from flint import arb
from sympy import Expr

from adambounds.arithmetic.backends import RATIONALS
from adambounds.arithmetic.program import Program
from adambounds.problems.backends import ARRAYS
from adambounds.problems.formulas.curves import EFFORT, TOLERANCE, Bracket
from adambounds.problems.formulas.ranges import LINE, Range, above, below, image
from adambounds.problems.formulas.symbolic import gradient, is_quadratic, program, summands, value_of
from adambounds.problems.formulas.terms import Profile, Terms, Unproved, are_independent, normalised

_PROBES = (0.0, 1.0, -1.0, 1e3, -1e3, 1e100, -1e100)
_MAX_EXACT = 12  # variables, for elimination in fractions
_STARTS = 8  # of the local search


def lowest_probe(formula: Expr) -> float:
    """An upper bound on f* from a few points on the diagonal, some very far out."""
    names = program(formula).inputs
    return min(_value_at(formula, dict.fromkeys(names, x)) for x in _PROBES)


def _value_at(formula: Expr, point: dict[str, float]) -> float:
    """Rounded up."""
    return above((image(formula, **{name: Range.of(x) for name, x in point.items()}) or LINE).high)


def _plain_floor(formula: Expr) -> float:
    return below((image(formula) or LINE).low)


def infimum(terms: Terms) -> Bracket:
    """Bracket the infimum over all real values of the variables."""
    formula = terms.formula
    found = Bracket(_plain_floor(formula), lowest_probe(formula))
    if found.is_tight:
        return found
    by_terms = _termwise(terms)
    found = Bracket(max(found.low, by_terms.low), min(found.high, by_terms.high))
    if found.is_tight or len(terms.variables) < 2:
        return found
    low = max(found.low, _termwise(Terms(_uncoupled(formula))).low, _above_a_bowl(formula))
    high = found.high
    if Bracket(low, high).is_tight:
        return Bracket(low, high)
    for attempt, point in enumerate(_local_minima(terms)):
        if attempt == 0:
            low = max(low, _convex_floor(terms, point))
        high = min(high, _value_at(formula, point))
        if Bracket(low, high).is_tight or low == -inf:
            break
    return Bracket(low, high)


def _termwise(terms: Terms) -> Bracket:
    """The sum of the terms' infima, which is attained if each can be reached apart from the others."""
    parts = [_least(profile) for profile in terms.profiles]
    constant = arb(value_of(terms.constant))
    low = sum((arb(part.low) for part in parts), constant + _plain_floor(sympy.Add(*terms.others)))
    if terms.others or not parts or not are_independent(terms.profiles):
        return Bracket(below(low), inf)
    return Bracket(below(low), above(sum((arb(part.high) for part in parts), constant)))


def _least(profile: Profile) -> Bracket:
    scale, _, shape = normalised(profile.shape)
    low, high = shape.minimum(lambda f: f, TOLERANCE / 100, attain=True)
    return Bracket(below(arb(low) * value_of(scale)), above(arb(high) * value_of(scale)))


def _uncoupled(formula: Expr) -> Expr:
    """A formula that lies below this one, as c x y >= -|c| (x**2 + y**2)/2."""
    terms = []
    for term in summands(formula):
        scale, factors = term.as_coeff_mul()
        is_product = len(factors) == 2 and all(factor.is_Symbol for factor in factors)
        terms += [-abs(scale) * x**2 / 2 for x in factors] if is_product else [term]
    return sympy.Add(*terms)


def _above_a_bowl(formula: Expr) -> float:
    """The least value of the quadratic terms, plus a lower bound on the rest."""
    parts = sympy.sift(summands(formula), is_quadratic, binary=True)
    quadratic, rest = (Terms(sympy.Add(*part)) for part in parts)
    origin = {x.name: 0.0 for x in quadratic.variables}
    return below(arb(_convex_floor(quadratic, origin)) + _termwise(rest).low)


def _with_gradient(terms: Terms) -> Program:
    return program(terms.formula, *gradient(terms.formula, terms.variables))


def _convex_floor(terms: Terms, point: dict[str, float]) -> float:
    """f* >= f(x) - g'M^-1 g / 2, if the Hessian is everywhere at least a positive definite M."""
    number = RATIONALS.number if len(terms.variables) <= _MAX_EXACT else arb
    inputs = {name: number(x) for name, x in point.items()}
    try:
        if (matrix := terms.hessian(-1, terms.profiles)) is None:
            return -inf
        value, *slopes = _with_gradient(terms).evaluate(RATIONALS, inputs)
    except (Unproved, ZeroDivisionError):
        return -inf
    rows = [[*row, slope] for row, slope in zip(matrix, slopes, strict=True)]
    rows.append([*slopes, 2 * value])  # Gaussian elimination leaves 2 f(x) - g'M^-1 g in this corner
    if number is arb:
        rows = [list(map(arb, row)) for row in rows]
    for i, row in enumerate(rows[:-1]):
        used = [j for j in range(i + 1, len(row)) if not row[j] == 0]  # noqa: SIM201 (it may be undecided)
        if not (row[i] > 0 or (row[i] == 0 and not used)):
            return -inf
        for j, k in combinations_with_replacement(used, 2):
            rows[j][k] -= row[j] * row[k] / row[i]
    return below(arb(rows[-1][-1]) / 2)


def _local_minima(terms: Terms) -> Iterator[dict[str, float]]:
    from scipy.optimize import minimize

    slopes, names = _with_gradient(terms), [x.name for x in terms.variables]

    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, *partials = slopes.evaluate(ARRAYS, dict(zip(names, point, strict=True)))
        return value, np.array(partials)

    for start in np.random.default_rng(0).normal(1, 1, (_STARTS, len(names))):
        with np.errstate(all="ignore"):
            options = {"ftol": 0, "gtol": 1e-10, "maxfun": 50 + 10 * EFFORT // slopes.size}
            point = minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
        if np.isfinite(point).all():
            yield dict(zip(names, point.tolist(), strict=True))
