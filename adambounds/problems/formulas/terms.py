"""A formula in several variables as a sum of curves along directions, with bounds on its Hessian.

docs/objective-rules.md has the proofs. Numbers here are ``RATIONALS``: exact if they can be, else balls.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import combinations_with_replacement
from math import isfinite

import numpy as np
import sympy
from flint import arb, arb_mat
from sympy import Expr, Symbol

from adambounds.arithmetic.backends import RATIONALS, Value
from adambounds.problems.formulas.curves import Curve, curve
from adambounds.problems.formulas.ranges import LINE, above, image
from adambounds.problems.formulas.symbolic import (
    SWITCHES,
    X,
    affine_parts,
    coefficients,
    constant_factor,
    constant_term,
    derivative,
    derivative_size,
    is_quadratic,
    substituted,
    summands,
    value_of,
)

_MAX_SECOND_DERIVATIVE = 4000  # operations
_MAX_HESSIAN = 50_000  # the size of a term, times the number of entries of its Hessian
_TOLERANCE = 1e-8  # of a search for curvature

Row = tuple[tuple[Symbol, Expr], ...]
"""A linear form, as its variables and their coefficients."""

Matrix = list[list[Value]]


class Unproved(Exception):
    """No rule gives constants. The message says why, for the user."""


def normalised(formula: Expr) -> tuple[Expr, Expr, Curve]:
    """A formula in x, as a scale > 0, a stretch, and the curve that it is at stretch x + some shift."""
    scale, rest = formula.primitive()
    forms = list(affine_parts(rest))
    if len(forms) != 1 or not (line := coefficients(forms[0])):
        return scale, sympy.S.One, curve(rest)
    return scale, line[X], curve(substituted(rest, {forms[0]: X}))


@dataclass(frozen=True, eq=False)  # two that differ only in c must both be counted
class Profile:
    """``shape`` at a·x, for the one row a; or, with several rows A, at the distance |Ax + c|."""

    shape: Expr
    rows: tuple[Row, ...]

    @property
    def is_radial(self) -> bool:
        return len(self.rows) > 1

    @property
    def curvature(self) -> tuple[Value | None, Value | None]:
        """Bounds on the shape's second derivative, below and above. None stands for no bound."""
        return _curvature(self.shape)


@lru_cache(maxsize=256)
def _curvature(shape: Expr) -> tuple[Value | None, Value | None]:
    if derivative_size(derivative(shape)) > _MAX_SECOND_DERIVATIVE:
        raise Unproved("it is too long to be differentiated twice")
    quadratic, others = sympy.sift(summands(shape), is_quadratic, binary=True)
    constant = value_of(derivative(derivative(sympy.Add(*quadratic))))
    scale, stretch, rest = normalised(sympy.Add(*others))
    if not rest.is_defined:
        raise Unproved("it could not be shown to have a value and a gradient at every point")
    if not rest.is_smooth:
        raise Unproved("it could not be shown to have no kink")

    def bound(side: int) -> Value | None:
        least = rest.minimum(lambda f: side * derivative(derivative(f)), _TOLERANCE).low
        if not isfinite(least):
            return None
        return constant + value_of(scale * stretch**2) * side * RATIONALS.number(least)

    return bound(1), bound(-1)


class Terms:
    """A formula as ``constant``, plus ``profiles``, plus ``others``."""

    def __init__(self, formula: Expr) -> None:
        self.formula, self.variables = formula, sorted(formula.free_symbols, key=_position)
        self.constant, varying = constant_term(formula)
        self.others: list[Expr] = []
        shapes = defaultdict(list)
        for term in summands(varying) if self.variables else ():
            if found := _ridge(term) or _radial(term):
                key, shape = found
                shapes[key].append(shape)
            else:
                self.others.append(term)
        self.profiles = [Profile(sympy.Add(*parts), rows) for (rows, _), parts in shapes.items()]

    def hessian(self, side: int, profiles: Iterable[Profile]) -> Matrix | None:
        """A matrix that is everywhere below (-1) or above (1) the Hessian of ``profiles`` plus ``others``."""
        matrix = [[RATIONALS.number(0)] * len(self.variables) for _ in self.variables]
        index = {x: i for i, x in enumerate(self.variables)}
        for profile in profiles:
            low, high = profile.curvature
            if (bound := high if side > 0 else low) is None:
                return None
            for row in profile.rows:
                entries = [(index[x], value_of(coefficient)) for x, coefficient in row]
                for i, first in entries:
                    for j, second in entries:
                        matrix[i][j] += bound * first * second
        for term in self.others:
            for (x, y), entry in _second_derivatives(term).items():
                i, j = index[x], index[y]
                if entry.is_number:
                    matrix[i][j] += value_of(entry)
                elif (size := largest_size(entry)) is not None:
                    matrix[i][i] += side * size
                else:
                    return None
        return matrix


def _position(x: Symbol) -> tuple[int, str]:
    return len(x.name), x.name


def _row(form: Expr, scale: Expr = sympy.S.One) -> Row:
    line = coefficients(form) or {}
    return tuple((x, line[x] * scale) for x in sorted(line, key=_position))


Key = tuple[tuple[Row, ...], Expr | None]  # terms with the same key are added before any rule applies


def _ridge(term: Expr) -> tuple[Key, Expr] | None:
    """For a function of one linear form, which is scaled to begin with the coefficient 1."""
    if len(term.free_symbols) == 1:
        (x,) = term.free_symbols
        return ((((x, sympy.S.One),),), None), substituted(term, {x: X})
    rows = {form: _row(form) for form in affine_parts(term)}
    if not all(rows.values()):
        return None
    directions = {_row(form, 1 / row[0][1]) for form, row in rows.items()}
    if len(directions) != 1:
        return None
    along = {form: row[0][1] * X + constant_term(form)[0] for form, row in rows.items()}
    return (tuple(directions), None), substituted(term, along)


def _radial(term: Expr) -> tuple[Key, Expr] | None:
    """For a function of one sum of squares of affine forms, with weights of one sign."""
    for total in sympy.ordered(term.atoms(sympy.Add)):
        constant, varying = constant_term(total)
        parts = [constant_factor(part) for part in sympy.ordered(summands(varying))]
        if len(parts) < 2 or not all(part.is_Pow and part.exp == 2 and _row(part.base) for _, part in parts):
            continue
        first = parts[0][0]
        shape = substituted(term, {total: constant + first * X**2})
        if shape.free_symbols == {X} and all((weight / first).is_positive for weight, _ in parts):
            rows = tuple(_row(part.base, sympy.sqrt(weight / first)) for weight, part in parts)
            return (rows, varying / first), shape
    return None


@lru_cache(maxsize=256)
def _second_derivatives(term: Expr) -> dict[tuple[Symbol, Symbol], Expr]:
    variables = term.free_symbols
    if len(variables) ** 2 * derivative_size(term) > _MAX_HESSIAN:
        raise Unproved("one of its terms couples too many variables")
    if term.has(*SWITCHES):
        raise Unproved("it could not be shown to have no kink")
    slopes = {x: derivative(term, x) for x in variables}
    if None in map(image, [term, *slopes.values()]):
        raise Unproved("it could not be shown to have a value and a gradient at every point")
    entries = {}
    for x, y in combinations_with_replacement(sorted(variables, key=_position), 2):
        entries[x, y] = entries[y, x] = derivative(slopes[x], y)  # one formula, so the bounds are symmetric
    return entries


def largest_size(formula: Expr) -> Value | None:
    """A bound on |formula| at all points, by plain interval arithmetic."""
    size = above(abs(image(formula) or LINE).high)
    return RATIONALS.number(size) if isfinite(size) else None


def largest(values: Iterable[Value]) -> Value:
    return reduce(RATIONALS.maximum, values)


def largest_eigenvalue(matrix: Matrix) -> Value:
    """An upper bound, for a symmetric matrix M. It is exact for a diagonal one.

    Any M + R R' is above M. Floats choose R to make that nearly diagonal, and its discs are then small.
    """
    plain, balls = _rightmost_disc(matrix), arb_mat([[arb(entry) for entry in row] for row in matrix])
    floats = np.array([[float(entry) for entry in row] for row in balls.tolist()])
    if not np.abs(floats).max() < 1e150:
        return plain
    values, vectors = np.linalg.eigh(floats)
    root = arb_mat((vectors * np.sqrt(values[-1] - values)).tolist())
    refined = _rightmost_disc((balls + root * root.transpose()).tolist())
    return refined if refined < plain else plain


def _rightmost_disc(matrix: Matrix) -> Value:
    """Gershgorin's bound on the largest eigenvalue."""
    return largest(sum(map(abs, row[:i] + row[i + 1 :]), row[i]) for i, row in enumerate(matrix))


def least_eigenvalue(matrix: Matrix) -> Value:
    """A lower bound, for a symmetric matrix."""
    return -largest_eigenvalue([[-entry for entry in row] for row in matrix])


def gram(profiles: Iterable[Profile]) -> Matrix:
    """A A', where A has the rows of all the profiles."""
    rows = [{x: value_of(coefficient) for x, coefficient in row} for p in profiles for row in p.rows]
    zero = RATIONALS.number(0)
    return [[sum((a[x] * b[x] for x in a.keys() & b.keys()), zero) for b in rows] for a in rows]


def are_independent(profiles: list[Profile]) -> bool:
    """True if their rows are proved to be linearly independent."""
    rows = [row for profile in profiles for row in profile.rows]
    return len(rows) <= len({x for row in rows for x, _ in row}) and least_eigenvalue(gram(profiles)) > 0
