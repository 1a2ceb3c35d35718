"""A lower bound on a formula in several variables, from its strong convexity."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from math import inf

import sympy
from flint import arb
from sympy import Expr, Symbol

from adambounds.problems.backends import BALLS
from adambounds.problems.formulas.brackets import curvature
from adambounds.problems.formulas.ranges import below
from adambounds.problems.formulas.symbolic import X, summands
from adambounds.problems.formulas.tape import Tape

_CONVEX = sympy.log(1 + sympy.exp(X)), sympy.log(sympy.cosh(X)), sympy.sqrt(1 + X**2)  # intervals miss these


def convex_bound(formula: Expr, variables: Sequence[Symbol], slopes: Tape, point: list[float]) -> float:
    """f* >= f(x) - g'M^-1 g / 2, if the Hessian is everywhere at least a positive definite M."""
    position = {x: i for i, x in enumerate(variables)}
    matrix = [[arb(0)] * len(variables) for _ in variables]
    for term in summands(formula):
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
    if all(part.is_number or part.as_coeff_Mul()[1].is_Symbol for part in summands(term)):
        return {term}
    return set().union(*map(_linear_forms, term.args))


def _ball(constant: Expr) -> arb:
    return Tape.record([constant], []).play(BALLS, [])[0]
