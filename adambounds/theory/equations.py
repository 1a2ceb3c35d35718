"""Definitions as LaTeX equations that fit the line of a default article."""

from collections.abc import Iterator, Mapping
from itertools import count

import sympy as sp

from adambounds.theory.notation import as_latex

_LINE = 58  # characters of sympy's two-dimensional print, which is about as wide as the typeset form
_SHORT = 12  # not worth a name
_PAGE = 15  # lines


def equations(definitions: Mapping[sp.Symbol, sp.Expr], *, for_align: bool) -> str:
    """Lines for amsmath's align, or else the body of one equation.

    A long sum is broken between terms. Any other long part gets a name, defined on a line above.
    """
    names = (sp.Symbol(f"omega_{k}") for k in count(1))
    lines = [line for symbol, value in definitions.items() for line in _lines(symbol, value, names)]
    if for_align:
        end = r" \\" if len(lines) <= _PAGE else r" \displaybreak[0]\\"
        return f"{end}\n".join(lines)
    if len(lines) == 1:
        return lines[0].replace("&=", "=", 1)
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _width(expr: sp.Basic) -> int:
    return max(map(len, sp.pretty(expr, use_unicode=True, wrap_line=False).splitlines()))


def _lines(symbol: sp.Symbol, value: sp.Expr, names: Iterator[sp.Symbol]) -> Iterator[str]:
    sums: list[sp.Expr] = []
    for term in value.as_ordered_terms() if _width(value) > _LINE else [value]:
        while _width(term) > _LINE and (parts := [part for part in _parts(term) if _width(part) > _SHORT]):
            name, widest = next(names), max(parts, key=_width)
            yield from _lines(name, widest, names)
            term = term.xreplace({widest: name})
        if sums and _width(sums[-1] + term) <= _LINE:
            sums[-1] += term
        else:
            sums.append(term)
    first, *rest = map(as_latex, sums)
    yield f"{as_latex(symbol)} &= {first}"
    yield from (rf"&\quad {text}" if text.startswith("-") else rf"&\quad + {text}" for text in rest)


def _parts(expr: sp.Basic) -> list[sp.Expr]:
    """The outermost formulas inside ``expr``; of a power, its base."""
    parts = []
    for part in expr.args:
        if isinstance(part, sp.Expr) and not part.is_Pow and not part.is_Atom:
            parts.append(part)
        else:
            parts += _parts(part)
    return parts
