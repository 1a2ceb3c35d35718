"""The language of claims: inequalities as text, over named quantities and a few operators."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from adambounds.errors import refuse
from adambounds.problems.formulas.parser import parse

STEP_OPERATORS = ("running", "highest", "discounted", "previous", "final")
COORDINATE_OPERATORS = ("total", "largest")
OPERATORS = (*STEP_OPERATORS, *COORDINATE_OPERATORS, "mean", "taken", "expect", "worst", "above")
"""docs/audit.md says what they do."""

Guards = Callable[[str], Iterable[sp.Expr]]
_ARGUMENTS = {"discounted": (2,), "above": (2,), "previous": (1, 2)}


def _operator(name: str) -> Callable[..., sp.Expr]:
    def call(*arguments: sp.Expr) -> sp.Expr:
        if len(arguments) not in _ARGUMENTS.get(name, (1,)):
            raise TypeError
        return sp.Function(name)(*arguments)

    return call


FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    **{name: _operator(name) for name in OPERATORS},
    "norm": lambda x: sp.sqrt(sp.Function("total")(x**2)),
    "abs": lambda x: sp.Abs(x, evaluate=False),
    "floor": lambda x: sp.floor(x, evaluate=False),
}


class Relation(NamedTuple):
    """left <= right, or left = right. Only a hypothesis may be strict."""

    text: str
    left: sp.Expr
    right: sp.Expr
    is_identity: bool
    is_strict: bool = False
    guards: tuple[sp.Expr, ...] = ()
    """Parts of the text that cancelled. Where one has no value, the relation has none."""

    @property
    def sides(self) -> tuple[sp.Expr, sp.Expr]:
        """For evaluation: 0 times each guard is added, so that a NaN carries over."""
        zeros = (sp.Mul(0, guard, evaluate=False) for guard in self.guards)
        return sp.Add(self.left, *zeros, evaluate=False), self.right


def any_name(name: str) -> sp.Expr | None:
    return None if name in ("e", "pi") else sp.Symbol(name)


@lru_cache(4096)
def formula(text: str, name: str = "formula") -> sp.Expr:
    return parse(text, any_name, FUNCTIONS, name)


def define(**formulas: str | sp.Expr) -> dict[str, sp.Expr]:
    return {name: formula(body) if isinstance(body, str) else body for name, body in formulas.items()}


def by_name(*definitions: Mapping[sp.Symbol, sp.Expr]) -> dict[str, sp.Expr]:
    """The theory's definitions, keyed by name; later ones win."""
    return {symbol.name: sp.sympify(body) for chain in definitions for symbol, body in chain.items()}


def relations(
    text: str, read: Callable[[str], sp.Expr], name: str = "inequality", lost: Guards = lambda side: ()
) -> list[Relation]:
    """The links of a chain such as ``a <= b <= c``; ``read`` and ``lost`` give a side and its guards.

    >>> [link.text for link in relations("0 <= Delta <= 2*lam", formula)]
    ['0 <= Delta', 'Delta <= 2*lam']
    """
    pieces = [piece.strip() for piece in re.split("([<>=!]+)", text.replace("≤", "<=").replace("≥", ">="))]
    sides, signs = pieces[::2], pieces[1::2]
    allowed = ["<=", ">=", "=="] if name == "inequality" else ["<", "<=", ">", ">=", "=", "=="]
    if not 1 <= len(signs) <= 8 or set(signs) - set(allowed):
        listed = f"{', '.join(allowed[:-1])} or {allowed[-1]}"
        hint = "; a strict claim cannot be checked" if {"<", ">"} & (set(signs) - set(allowed)) else ""
        raise refuse(name, text, f"must join two to nine formulas by {listed}{hint}")
    links = []
    for (first, second), sign in zip(pairwise(sides), signs, strict=True):
        left, right = (second, first) if ">" in sign else (first, second)
        formulas, guards = (read(left), read(right)), (*lost(left), *lost(right))
        is_identity, is_strict = sign in ("=", "=="), "=" not in sign
        links.append(Relation(f"{first} {sign} {second}", *formulas, is_identity, is_strict, guards))
    return links
