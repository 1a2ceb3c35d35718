"""Taking a real formula apart: its derivatives, its summands and its affine parts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from math import inf

import sympy
from sympy import Expr, Symbol

from adambounds.arithmetic.backends import RATIONALS, Value
from adambounds.arithmetic.program import Program

X = Symbol("x", real=True)
SWITCHES = (sympy.Abs, sympy.Max, sympy.Min)
"""The functions that change from one formula to another, and so can make a kink."""


@lru_cache(maxsize=1024)
def program(*formulas: Expr) -> Program:
    """The formulas, ready to be evaluated in any backend. Its inputs are the names of their variables."""
    return Program.of({Symbol(f"output{i}"): formula for i, formula in enumerate(formulas)})


def value_of(constant: Expr) -> Value:
    """A formula without variables, as an exact rational if it is one, and otherwise as a ball."""
    if constant.is_Rational:
        return RATIONALS.number(constant.p) / constant.q
    return program(constant).evaluate(RATIONALS, {})[0]


@lru_cache(maxsize=1024)
def derivative(formula: Expr, x: Symbol = X) -> Expr:
    """As ``formula.diff(x)``, but every subexpression is taken to be real, and each is visited once.

    A jump counts for nothing: the derivative of ``sign`` is 0.
    """

    @cache
    def slope(part: Expr) -> Expr:
        if not part.args or part.func is sympy.sign:
            return sympy.Integer(part == x)
        inner = [(i, change) for i, change in enumerate(map(slope, part.args)) if change != 0]
        return sympy.Add(*(_partial(part, i) * change for i, change in inner))

    return slope(formula)


def derivative_size(formula: Expr) -> int:
    """Roughly the operations in a derivative, without forming it. The product rule squares their number."""
    products = sum(len(product.args) ** 2 for product in formula.atoms(sympy.Mul))
    return max(program(formula).size, products // 2)


def gradient(formula: Expr, variables: Sequence[Symbol]) -> list[Expr]:
    """The partial derivatives. Each summand is differentiated by its own variables only."""
    parts = defaultdict(list)
    for term in sympy.Add.make_args(formula):
        for x in term.free_symbols:
            parts[x].append(term)
    return [derivative(sympy.Add(*parts[x]), x) for x in variables]


def _partial(part: Expr, i: int) -> Expr:
    """The derivative of an operation with respect to its operand i."""
    if part.is_Add:
        return sympy.S.One
    operand, others = part.args[i], part.args[:i] + part.args[i + 1 :]
    if part.is_Mul:
        return sympy.Mul(*others)
    if part.is_Pow:
        return part * sympy.log(part.base) if i else part.exp * operand ** (part.exp - 1)
    if part.func is sympy.Abs:
        return sympy.sign(operand, evaluate=False)
    if part.func in (sympy.Max, sympy.Min):
        side = sympy.sign(operand - part.func(*others, evaluate=False), evaluate=False)
        return (1 + side) / 2 if part.func is sympy.Max else (1 - side) / 2
    return part.fdiff()


def magnitude(formula: Expr) -> Expr:
    return sympy.Abs(formula, evaluate=False)


def with_operands(formula: Expr, operands: list[Expr]) -> Expr:
    """The same operation on other operands. sympy is slow to order a maximum, so it is not asked to."""
    if all(new is old for new, old in zip(operands, formula.args, strict=True)):
        return formula
    if isinstance(formula, (*SWITCHES, sympy.sign, sympy.floor)):
        return formula.func(*operands, evaluate=False)
    return formula.func(*operands)


def substituted(formula: Expr, changes: Mapping[Expr, Expr]) -> Expr:
    """As ``formula.xreplace(changes)``, by way of ``with_operands``."""
    if formula in changes:
        return changes[formula]
    return with_operands(formula, [substituted(part, changes) for part in formula.args])


def constant_factor(term: Expr) -> tuple[Expr, Expr]:
    """The term as a constant times the rest."""
    constants, others = sympy.sift(sympy.Mul.make_args(term), lambda factor: factor.is_number, binary=True)
    return sympy.Mul(*constants), sympy.Mul(*others)


def summands(formula: Expr) -> Iterator[Expr]:
    """The summands, with constant factors multiplied into inner sums."""
    for term in sympy.Add.make_args(formula):
        scale, rest = constant_factor(term)
        yield from (scale * inner for inner in summands(rest)) if rest.is_Add else [term]


def constant_term(formula: Expr) -> tuple[Expr, Expr]:
    """The formula as a constant plus the rest."""
    constants, others = sympy.sift(summands(formula), lambda term: term.is_number, binary=True)
    return (sympy.Add(*constants), sympy.Add(*others)) if constants else (sympy.S.Zero, formula)


@lru_cache(maxsize=4096)
def coefficients(formula: Expr) -> Mapping[Symbol, Expr] | None:
    """The coefficient of each variable, or None unless the formula is affine."""
    found: dict[Symbol, Expr] = defaultdict(lambda: sympy.S.Zero)
    for scale, rest in map(constant_factor, summands(formula)):
        if rest.is_Symbol:
            found[rest] += scale
        elif rest != 1:
            return None
    return {x: coefficient for x, coefficient in found.items() if coefficient != 0}


def is_quadratic(formula: Expr) -> bool:
    """Whether it is written as a polynomial of degree 2 or less."""
    return _degree(formula) <= 2


def _degree(formula: Expr) -> float:
    if formula.is_number or formula.is_Symbol:
        return 0 if formula.is_number else 1
    if formula.is_Add or formula.is_Mul:
        degrees = [_degree(part) for part in formula.args]
        return max(degrees) if formula.is_Add else sum(degrees)
    return 2 * _degree(formula.base) if formula.is_Pow and formula.exp == 2 else inf


def affine_parts(formula: Expr) -> set[Expr]:
    """The largest affine subexpressions, through which alone the formula depends on its variables."""
    if coefficients(formula) is not None:
        return {formula} if formula.free_symbols else set()
    return set().union(*map(affine_parts, formula.args))
