"""Where a lemma's text is defined. sympy reads x/x as 1 and sqrt(x)^2 as x, so its formulas do not say."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator

import sympy as sp

from adambounds.audit.language import Relation

_PYTHON = str.maketrans({"^": "**", "−": "-", "·": "*", "×": "*", "≤": "<=", "≥": ">="})
_RESTRICTED = ("sqrt", "log", "ln", "log2", "log10", "log1p")


def _needs(part: sp.Expr) -> Iterator[Relation]:
    """What a power or a logarithm needs of its argument. A variable exponent may be whole."""
    argument, exponent = part.args[0], part.exp if part.is_Pow else sp.Rational(-1, 2)
    number, rest = argument.as_coeff_Mul()
    if exponent.is_number and not exponent.is_Integer and rest.free_symbols:
        yield Relation("", sp.S.Zero, sp.sign(number) * rest, False)
    if exponent.is_number and exponent < 0:
        for base in (factor.as_base_exp()[0] for factor in sp.Mul.make_args(rest)):
            if base.free_symbols:
                yield Relation("", sp.S.Zero, sp.Abs(base, evaluate=False), False, is_strict=True)


def _written(side: str, read: Callable[[str], sp.Expr]) -> Iterator[sp.Expr]:
    """Each quotient, power and logarithm in the text, as an unevaluated power or logarithm."""

    def value(node: ast.expr) -> sp.Expr:
        return read(ast.get_source_segment(side, node) or "")

    for node in ast.walk(ast.parse(side, mode="eval")):
        match node:
            case ast.BinOp(op=ast.Div()):
                yield sp.Pow(value(node.right), -1, evaluate=False)
            case ast.BinOp(op=ast.Pow()):
                yield sp.Pow(value(node.left), value(node.right), evaluate=False)
            case ast.Call(func=ast.Name(id="sqrt"), args=[argument]):
                yield sp.Pow(value(argument), sp.S.Half, evaluate=False)
            case ast.Call(func=ast.Name(id=name), args=[argument, *_]) if name in _RESTRICTED:
                yield sp.log(1 + value(argument) if name == "log1p" else value(argument), evaluate=False)


def lost_conditions(
    texts: Iterable[str], formulas: Iterable[sp.Expr], read: Callable[[str], sp.Expr]
) -> list[Relation]:
    """What the texts need to be defined, and evaluating the formulas would not show."""
    chains = (re.split("[<>=]+", " ".join(text.translate(_PYTHON).split())) for text in texts)
    parts = (
        part for sides in chains if len(sides) > 1 for side in sides for part in _written(side.strip(), read)
    )
    kept = {need for formula in formulas for part in formula.atoms(sp.Pow, sp.log) for need in _needs(part)}
    return list(dict.fromkeys(need for part in parts for need in _needs(part) if need not in kept))
