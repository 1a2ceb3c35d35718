"""Handing a lemma about numbers to the prover, in cases that together cover its hypotheses.

Each input is written in terms of a new positive variable, within one lower and one upper bound. An end
that this only approaches is a case of its own. Other hypotheses are not used, which only asks for more.
"""

from functools import partial
from itertools import islice, product

import sympy as sp

from adambounds.audit.domain import renamed
from adambounds.audit.language import Relation
from adambounds.audit.lemma.hypotheses import Bound
from adambounds.audit.lemma.reading import Lemma
from adambounds.audit.prover import holds
from adambounds.problems.formulas.symbolic import substituted

MAX_CASES, MAX_DEGREE, MAX_CHOICES = 243, 24, 4
_JUMPS = {"above", "floor", "sign", "Piecewise"}


def _cases(low: Bound | None, high: Bound | None, small: sp.Symbol, large: sp.Symbol) -> list[sp.Expr]:
    """Values that cover the range, as ``small`` > 0 and ``large`` >= 1 vary."""
    ends = [bound.formula for bound in (low, high) if bound and not bound.is_strict]
    if low and high:
        return [low.formula + (high.formula - low.formula) / large, *ends]
    if low and low.formula.is_number and low.formula.is_positive:
        return [low.formula * large]
    if low:
        return [low.formula + small, *ends]
    return [high.formula - small, *ends] if high else [small, -small, sp.S.Zero]


def _jumps(formula: sp.Expr) -> bool:
    """Whether it may be discontinuous. The prover reaches the ends of a range by continuity."""
    return any(type(x).__name__ in _JUMPS for x in sp.preorder_traversal(formula))


def _degree(formula: sp.Expr) -> float:
    """A limit on the work of expanding it."""
    if formula.is_Pow and formula.exp.is_Rational and not formula.base.is_Symbol:
        return max(1, abs(formula.exp)) * _degree(formula.base)
    degrees = [_degree(part) for part in formula.args]
    return sum(degrees) if formula.is_Mul else max(degrees, default=1 if formula.is_Symbol else 0)


def proves(lemma: Lemma, link: Relation) -> bool:
    """Whether the link holds wherever the hypotheses do and both its sides are defined."""
    definitions = lemma.domain.definitions

    def value_of(name: str) -> sp.Expr:
        return opened(sp.sympify(definitions[name])) if name in definitions else sp.Symbol(name)

    opened = partial(renamed, value=value_of)

    def with_bounds(choice: tuple[tuple[Bound | None, Bound | None], ...]) -> bool:
        goals, large = [margin], []
        for name, (low, high) in reversed(list(zip(lemma.inputs, choice, strict=True))):
            x, small = sp.Symbol(name), sp.Symbol(f"{name} beyond", positive=True)
            large.append(sp.Symbol(f"{name} ratio", positive=True))
            values = _cases(low, high, small, large[-1])
            goals = list({substituted(goal, {x: value}): None for goal in goals for value in values})
            if len(goals) > MAX_CASES:
                return False
        defined = [goal for goal in goals if not goal.has(sp.nan, sp.zoo)]
        return not any(map(_jumps, defined)) and holds(defined, large, link.is_identity)

    if len(lemma.domain.reached([link.left, link.right]) & set(definitions)) > 16:
        return False
    margin = opened(link.right - link.left)
    if _degree(margin) > MAX_DEGREE or _jumps(margin):
        return False
    pairs = []
    for entry in lemma.inputs.values():
        bounds = [x._replace(formula=opened(x.formula)) for x in reversed(entry.bounds)]
        lows, highs = ([x for x in bounds if x.is_lower == side] for side in (True, False))
        pairs.append(list(product(lows or [None], highs or [None])))
    try:
        return any(map(with_bounds, islice(product(*pairs), MAX_CHOICES)))
    except (NotImplementedError, ValueError, TypeError, sp.PolynomialError):  # a form that sympy cannot order
        return False
