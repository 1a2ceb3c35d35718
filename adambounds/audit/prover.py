"""A small prover for inequalities between real expressions. It is sound, and far from complete.

Its variables are positive, and those in ``large`` are at least 1. Maxima, radicals, logarithms and
variable powers are removed one at a time, by cases, by squaring, or by a bound plus a new variable.
What remains is a sum of monomials, which is nonnegative if its positive terms cover its negative ones.
Constants are compared exactly or in ball arithmetic.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from math import lcm, prod

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from adambounds.arithmetic.balls import precision
from adambounds.audit.numbers import BALLS, FLOATS
from adambounds.audit.scope import Scope
from adambounds.problems.formulas.symbolic import substituted

MAX_GOALS, MAX_SIZE, MAX_TERMS = 100, 400, 150
"""Limits on the goals tried, on the nodes of a goal, and on the terms of an expansion about 1."""


def holds(goals: Iterable[sp.Expr], large: Collection[sp.Symbol], is_identity: bool = False) -> bool:
    """Whether each goal is shown to be nonnegative or, for an identity, 0."""
    if is_identity:
        return all(sp.expand(sp.together(goal, deep=False).as_numer_denom()[0]) == 0 for goal in goals)
    with suppress(NotImplementedError):
        return all(Prover(large).nonnegative(goal) for goal in goals)
    return False


class Prover:
    """``Prover(large).nonnegative(formula)`` is True only if that holds wherever the formula is defined.

    >>> x, y = sp.symbols("x y", positive=True)
    >>> Prover([y]).nonnegative(y**2 - sp.sqrt(y)), Prover([]).nonnegative(x**2 - sp.sqrt(x))
    (True, False)
    """

    def __init__(self, large: Collection[sp.Symbol]) -> None:
        self.large, self.goals = frozenset(large), 0

    def nonnegative(self, formula: sp.Expr) -> bool:
        if formula.is_number:
            return _constant_is_nonnegative(formula)
        self.goals += 1
        if self.goals > MAX_GOALS or sum(1 for _ in sp.preorder_traversal(formula)) > MAX_SIZE:
            return False
        if formula.is_nonnegative:
            return True
        if self._looks_false(formula):
            return False
        formula = _with_shared_powers(formula)
        if (obstacle := _obstacle(formula)) is None:
            return self._rational(formula)
        # 0^x jumps at x = 0, so a power whose base may be 0 goes before anything in its exponent.
        powers = [x for x in sp.preorder_traversal(formula) if x.is_Pow and not x.exp.is_number]
        if any(x.base == 0 for x in powers):
            return False
        obstacle = next((x for x in powers if x.exp.has(obstacle) and not x.base.is_positive), obstacle)
        return any(all(map(self.nonnegative, goals)) for goals in self._reductions(formula, obstacle))

    def _looks_false(self, formula: sp.Expr) -> bool:
        """Whether floats show a negative value, which spares the work on a hopeless goal."""
        if formula.has(sp.Piecewise, AppliedUndef, sp.nan, sp.zoo, sp.I):
            return False
        rng, points = np.random.default_rng(0), {}
        for x in sorted(formula.free_symbols, key=str):
            exponents = 8 * rng.uniform(-1, 1, 256) ** 5
            points[x.name] = np.exp(np.abs(exponents) if x in self.large else exponents)
        with np.errstate(all="ignore"):
            value, error = Scope(FLOATS, points, {}, {}).value(formula)
            return bool((value < -1e3 * error - 1e-290).any())

    def _reductions(self, formula: sp.Expr, part: sp.Expr) -> Iterator[list[sp.Expr]]:
        """Lists of goals, each of which implies the formula's."""

        def put(value: sp.Expr) -> sp.Expr:
            return substituted(formula, {part: value})

        slack = sp.Symbol(f"slack {self.goals}", positive=True)
        if isinstance(part, sp.Piecewise):
            yield [put(value) for value, _ in part.args]
        elif isinstance(part, sp.Abs):
            inner = part.args[0]
            yield from ([sign * inner, put(sign * inner)] for sign in (1, -1))
            yield [put(slack)]
        elif isinstance(part, sp.Max | sp.Min):
            sign = 1 if part.func is sp.Max else -1
            if len(part.args) == 2:
                yield from ([sign * (a - b), put(a)] for a, b in (part.args, part.args[::-1]))
            yield [put(value) for value in part.args]
            yield from ([put(value + sign * slack)] for value in part.args)
        elif isinstance(part, sp.log):
            inner = part.args[0]
            yield [inner - 1, put(slack)]
            yield [put(inner - 1 - slack)]
            yield [put(inner / sp.E - slack)]
            yield [put(1 - 1 / inner + slack)]
            yield [put(4 * (sp.root(inner, 4) - 1) - slack)]
        elif isinstance(part, sp.Pow | sp.exp):
            base, exponent = part.as_base_exp()
            if exponent.is_Rational and exponent.q == 2:
                yield from self._squarings(formula, base, slack)
            if base == sp.E:
                yield from ([put(value)] for value in (1 + exponent + slack, 1 / (1 - exponent + slack)))
            yield [base, put(slack)]
            yield [exponent, base - 1, put(1 + slack)]
            yield [exponent - 1, base - 1, put(base + slack)]
            yield [-exponent, base - 1, put(1 / (1 + slack))]
            if exponent.is_Add:
                yield [put(sp.expand_power_exp(part))]

    def _squarings(self, formula: sp.Expr, square: sp.Expr, root: sp.Symbol) -> Iterator[list[sp.Expr]]:
        """With the formula as (a + b root)/c, compare the squares of a and of b root."""
        powers = [x for x in formula.atoms(sp.Pow) if x.base == square and (2 * x.exp).is_Integer]
        in_root = substituted(formula, {x: root ** (2 * x.exp) for x in powers})
        top, bottom = sp.together(in_root).as_numer_denom()
        if (polynomial := sp.expand(top).as_poly(root)) is None:
            return
        a, b = sp.S.Zero, sp.S.Zero
        for (degree,), coefficient in polynomial.terms():
            term = coefficient * square ** (degree // 2)
            a, b = (a, b + term) if degree % 2 else (a + term, b)
        for sign in (1, -1):
            if self.nonnegative(sign * bottom):
                yield [sign * a, sign * b]
                yield [sign * a, a**2 - b**2 * square]
                yield [sign * b, b**2 * square - a**2]
                return

    def _rational(self, formula: sp.Expr) -> bool:
        top, bottom = sp.together(formula).as_numer_denom()
        top = sp.expand(top)
        if top == 0:
            return True
        sign = 1 if bottom.is_positive else self._sign(bottom)
        top *= sign
        return bool(sign) and (self._covered(top) or self._sign(top, True) == 1 or self._parabola(top))

    def _parabola(self, formula: sp.Expr) -> bool:
        """Whether the formula is a quadratic in some variable, opening upwards, with no two real roots."""
        for x in sorted(formula.free_symbols, key=str):
            if (polynomial := formula.as_poly(x)) is not None and polynomial.degree() == 2:
                a, b, c = polynomial.all_coeffs()
                return self._sign(a) == 1 and self._covered(c) and self._covered(4 * a * c - b**2)
        return False

    def _sign(self, formula: sp.Expr, factorise: bool = False) -> int:
        """The sign of a product of sums of monomials, or 0 if it is not found."""
        if formula.is_Mul:
            return prod(self._sign(factor, factorise) for factor in formula.args)
        if formula.is_Pow and formula.exp.is_Integer:
            return 1 if formula.exp.is_even else self._sign(formula.base, factorise)
        if formula.is_positive:
            return 1
        formula = sp.expand(formula)
        whole = self._without_roots(formula)
        if whole is not None:
            formula = sp.expand(whole.xreplace({y: 1 + y for y in self.large}))
        plain = Prover([]) if whole is not None else self
        for sign in (1, -1):
            if plain._covered(sign * formula):
                return sign
        if len(formula.free_symbols) == 1 and whole is not None:
            polynomial = sp.Poly(formula, *formula.free_symbols).terms_gcd()[1]
            if polynomial.domain in (sp.ZZ, sp.QQ) and not polynomial.count_roots(0):
                return int(sp.sign(polynomial.LC()))
        return plain._sign(sp.factor(formula)) if factorise and whole is not None else 0

    def _without_roots(self, formula: sp.Expr) -> sp.Expr | None:
        """A polynomial with the same range, if it is small enough to expand about 1."""
        monomials = [_monomial(term)[1] for term in sp.Add.make_args(formula)]
        orders = {x: lcm(*(powers.get(x, sp.S.Zero).q for powers in monomials)) for x in formula.free_symbols}
        size = sum(prod(abs(e) * orders[x] + 1 for x, e in m.items() if x in self.large) for m in monomials)
        if size > MAX_TERMS or any(e < 0 for powers in monomials for e in powers.values()):
            return None
        return formula.xreplace({x: x**order for x, order in orders.items()})

    def _covered(self, formula: sp.Expr) -> bool:
        """Whether each negative term can be paid for by positive terms that are no smaller anywhere."""
        terms: dict[frozenset, sp.Expr] = {}
        for term in sp.Add.make_args(sp.expand(formula)):
            coefficient, powers = _monomial(term)
            key = frozenset(powers.items())
            terms[key] = terms.get(key, 0) + coefficient
        funds = {key: value for key, value in terms.items() if _constant_is_nonnegative(value)}
        payers = {debt: [key for key in funds if self._dominates(key, debt)] for debt in terms.keys() - funds}
        for debt in sorted(payers, key=lambda key: (len(payers[key]), sorted(map(str, key)))):
            balance = terms[debt]
            for key in payers[debt]:
                balance, funds[key] = balance + funds[key], sp.S.Zero
                if _constant_is_nonnegative(balance):
                    funds[key] = balance
                    break
            else:
                return False
        return True

    def _dominates(self, first: frozenset, second: frozenset) -> bool:
        a, b = dict(first), dict(second)
        gaps = {x: a.get(x, 0) - b.get(x, 0) for x in a | b}
        return all(gap >= 0 if x in self.large else gap == 0 for x, gap in gaps.items())


def _with_shared_powers(formula: sp.Expr) -> sp.Expr:
    """Split variable powers, so that x^a is one obstacle although it stands in (x y)^a and in x^(a + 1)."""
    powers = [x for x in formula.atoms(sp.Pow) if not x.exp.is_number]
    formula = substituted(formula, {x: sp.expand_power_base(x, deep=False) for x in powers})
    powers = [x for x in formula.atoms(sp.Pow) if not x.exp.is_number]
    shared = [x for x in powers if sum(x.base == other.base for other in powers) > 1]
    return substituted(formula, {x: sp.expand_power_exp(x) for x in shared})


def _monomial(term: sp.Expr) -> tuple[sp.Expr, dict[sp.Symbol, sp.Rational]]:
    coefficient, powers = sp.S.One, {}
    for factor in sp.Mul.make_args(term):
        if factor.is_number:
            coefficient *= factor
            continue
        base, exponent = factor.as_base_exp()
        if not (base.is_Symbol and exponent.is_Rational):
            raise NotImplementedError(f"{factor} is not a monomial")
        powers[base] = exponent
    return coefficient, powers


def _obstacle(formula: sp.Expr) -> sp.Expr | None:
    """The outermost part that keeps the formula from being a ratio of sums of monomials."""
    if formula.is_Symbol or formula.is_number:
        return None
    if formula.is_Pow and formula.exp.is_Rational and (formula.exp.is_Integer or formula.base.is_Symbol):
        return _obstacle(formula.base)
    if formula.is_Add or formula.is_Mul:
        return next((found for part in formula.args if (found := _obstacle(part)) is not None), None)
    return formula


def _constant_is_nonnegative(constant: sp.Expr) -> bool:
    if constant.is_Rational:
        return constant.p >= 0
    if constant.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
        return False
    with precision(256):
        ball = Scope(BALLS, {}, {}, {}).value(constant)[0]
        return ball >= 0 or (not ball < 0 and sp.expand(constant) == 0)
