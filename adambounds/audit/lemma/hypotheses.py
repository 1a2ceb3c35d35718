"""Reading a user's hypotheses, and solving them for one input each, so that a search can meet them."""

import re
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import sympy as sp

from adambounds.audit.definedness import guards
from adambounds.audit.domain import CONTEXTUAL, Domain
from adambounds.audit.language import Relation
from adambounds.audit.recursion import previous, solved
from adambounds.errors import refuse
from adambounds.problems.formulas.parser import CONSTANTS

MAX_HYPOTHESES = 50
COUNTS = ("T", "d", "t")
_DECLARATION = re.compile(r"(\w+(?:\s*,\s*\w+)*)\s+(real|integer)")


class Bound(NamedTuple):
    formula: sp.Expr
    is_lower: bool
    is_strict: bool


class Hypotheses(NamedTuple):
    texts: list[str]
    declared: dict[str, str]
    """Each name that is said to be "real" or "integer"."""
    definitions: dict[str, sp.Expr]
    inequalities: list[Relation]

    @property
    def names(self) -> set[str]:
        sides = (side for link in self.inequalities for side in link.sides)
        used = {x.name for formula in (*sides, *self.definitions.values()) for x in formula.free_symbols}
        return {*self.declared, *self.definitions, *used}

    def bounds(self, name: str) -> list[Bound]:
        return [bound for link in self.inequalities for bound in bounds_on(name, link)]


def read_hypotheses(given: Iterable[str], domain: Domain, claim: str) -> Hypotheses:
    """A semicolon separates hypotheses."""
    parts = [part.strip() for text in given for part in text.split(";")]
    found = Hypotheses(list(filter(None, parts)), {}, {}, [])
    if len(found.texts) > MAX_HYPOTHESES:
        raise refuse("assume", f"{len(found.texts)} hypotheses", f"must be at most {MAX_HYPOTHESES}")
    statements = [claim, *(text for text in found.texts if not _DECLARATION.fullmatch(text))]
    for text in sorted(found.texts, key=statements.__contains__):  # the declarations first
        if declaration := _DECLARATION.fullmatch(text):
            for x in map(sp.Symbol, re.findall(r"\w+", declaration[1])):
                if x.name in CONSTANTS:
                    raise refuse("assume", text, f"must not declare {x}, which is a constant")
                found.declared[x.name] = declaration[2]
                if declaration[2] == "integer":
                    found.inequalities.append(Relation(text, x, sp.floor(x), False))
            continue
        depths = accumulate((c == "(") - (c == ")") for c in text)
        if any(c == "," and not depth for c, depth in zip(text, depths, strict=True)):
            raise refuse("assume", text, "must separate hypotheses by semicolons")
        for link in domain.parsed(text, "assume"):
            inequality = link._replace(is_identity=False)
            if not domain.words(link.text) and re.search(r"\b(e|pi)\b", link.text):
                raise refuse("assume", text, "must not be about e or pi, which is a constant")
            if not link.is_identity:
                found.inequalities.append(link)
            elif not link.left.is_Symbol or link.left.name in found.definitions:
                raise refuse("assume", text, "an equation must define a new name, as q = p/(p - 1) does")
            elif link.left.name in COUNTS and found.declared.get(link.left.name) != "real":
                found.inequalities.extend([inequality, inequality._replace(left=link.right, right=link.left)])
            else:
                if CONTEXTUAL.search(link.text) or (link.guards and any(map(CONTEXTUAL.search, statements))):
                    condition = "must not use at or derivative, nor have a part that cancels if they are used"
                    raise refuse("assume", text, f"a definition {condition}")
                found.definitions[link.left.name] = _definition(link)
                others = [other for other in statements if other != text]
                is_used = link.left.name in domain.words("; ".join(others))  # then its NaN will show
                if needed := (*link.guards, *(() if is_used else guards(link.right))):
                    found.inequalities.append(Relation(text, sp.S.Zero, sp.S.Zero, False, guards=needed))
    return found


def _earlier(formula: sp.Expr, name: sp.Symbol) -> sp.Expr | None:
    """The formula's one mention of the previous value of ``name``."""
    mentions = [x for x in formula.atoms(previous) if x.args[0] == name]
    return mentions[0] if len(mentions) == 1 else None


def _recursion(update: sp.Expr, earlier: sp.Expr) -> sp.Expr | None:
    before, (name, *start) = sp.Dummy(), earlier.args
    update = update.xreplace({earlier: before})
    return None if update.has(name) else solved(update, before, start[0] if start else sp.S.Zero)


def _definition(link: Relation) -> sp.Expr:
    if not link.right.has(link.left):
        return link.right
    earlier = _earlier(link.right, link.left)
    if earlier is None or (sequence := _recursion(link.right, earlier)) is None:
        raise refuse("assume", link.text, f"a recursion must be linear in previous({link.left})")
    return sequence


def _isolated(link: Relation, part: sp.Expr, hidden: sp.Expr | None = None) -> Bound | None:
    """The link as a bound on ``part``, if that stands alone in it, times a number. ``hidden`` may stay."""
    x, kept = sp.Dummy(), sp.Dummy()
    excess = (link.left - link.right).xreplace({part: x} if hidden is None else {hidden: kept, part: x})
    rest, term = excess.as_independent(x, as_Add=True)
    if not (factor := term / x).is_Rational or factor == 0:
        return None
    return Bound((-rest / factor).xreplace({kept: hidden}), bool(factor < 0), link.is_strict)


def bounds_on(name: str, link: Relation) -> list[Bound]:
    """Bounds on ``name`` that say the same as the link, or none."""
    x = sp.Symbol(name)
    if bound := _isolated(link, x):
        return [bound]
    if (bound := _isolated(link, sp.Abs(x, evaluate=False))) and not bound.is_lower:
        return [bound, Bound(-bound.formula, True, bound.is_strict)]
    return []


def by_slack(name: str, link: Relation, slack: sp.Symbol) -> sp.Expr | None:
    """Every sequence that meets a recursive inequality, in terms of the amount by which it does.

    Mere monotony is left to the search, whose sequences often have it.
    """
    x = sp.Symbol(name)
    earlier = _earlier(link.left - link.right, x)
    bound = None if earlier is None else _isolated(link, x, earlier)
    if bound and bound.formula == previous(x) and not bound.is_lower:
        raise refuse("assume", link.text, f"would make {x} start below 0: write previous({x}, {x.name[0]}0)")
    if bound is None or bound.formula == earlier:
        return None
    return _recursion(bound.formula + (slack if bound.is_lower else -slack), earlier)
