"""Where a user's text is defined. sympy reads x/x as 1 and sqrt(x)^2 as x, so its formulas do not say.

A *guard* is a formula that has a value only if some part of the text has one.
"""

import ast
from collections.abc import Callable, Iterable, Iterator

import sympy as sp

from adambounds.audit.language import OPERATORS
from adambounds.problems.formulas.parser import TYPOGRAPHY

_MOVING = set(OPERATORS) - {"above"}  # these look at other steps, coordinates or paths


def guards(formula: sp.Expr) -> Iterator[sp.Expr]:
    """The parts of the formula that could lack a value. A name may stand for one that does."""
    if formula.is_number and formula.is_real:
        return
    if formula.is_Atom or type(formula).__name__ in _MOVING:
        yield formula
        return
    if formula.is_Pow and formula.exp.is_Rational:
        if formula.exp < 0:
            yield sp.Pow(formula.base, -1, evaluate=False)
        if not formula.exp.is_Integer:
            yield sp.Pow(formula.base, sp.S.Half, evaluate=False)
    elif isinstance(formula, sp.Pow | sp.log | sp.tan):
        yield formula
    for part in formula.args:
        yield from guards(part)


def _lost(parts: Iterable[sp.Expr], formula: sp.Expr) -> list[sp.Expr]:
    kept = set(guards(formula))
    return list(dict.fromkeys(guard for part in parts for guard in guards(part) if guard not in kept))


def lost_guards(text: str, read: Callable[[str], sp.Expr], at: Callable[..., sp.Expr]) -> list[sp.Expr]:
    """The guards of the text that ``read`` simplifies away. ``at`` is the operator of that name.

    >>> from adambounds.audit.language import formula
    >>> lost_guards("x*sqrt(y)^2/x + running(g^3/g)/y", formula, None)
    [running(1/g), 1/x, x, sqrt(y)]
    """
    source = " ".join(text.translate(TYPOGRAPHY).split()).encode()

    def value(node: ast.expr) -> sp.Expr:
        return read(source[node.col_offset : node.end_col_offset].decode())

    def parts(root: ast.expr) -> Iterator[sp.Expr]:
        """Each name, quotient, power and call, before its surroundings can cancel it."""
        pending = [root]
        while pending:
            match node := pending.pop():
                case ast.Call(func=ast.Name(id="at"), args=[body, name, new]):
                    yield from (at(part, value(name), value(new)) for part in _lost(parts(body), sp.S.Zero))
                    pending.append(new)
                case ast.Call(func=ast.Name(id="norm"), args=[x]):
                    yield from map(sp.Function("total"), [value(x) ** 2, *_lost(parts(x), value(x) ** 2)])
                case ast.Call(func=ast.Name(id=name), args=arguments) if name in _MOVING:
                    yield value(node)
                    for x in arguments:
                        for guard in _lost(parts(x), value(x)):
                            yield sp.Function(name)(*(guard if other is x else 0 for other in arguments))
                case ast.Call(func=ast.Name(id="log" | "ln"), args=[x, base]):
                    yield from (sp.log(value(x)), 1 / sp.log(value(base)))
                    pending += [x, base]
                case ast.Call(args=arguments):
                    yield value(node)
                    pending += arguments
                case ast.BinOp(left=left, op=operation, right=right):
                    if isinstance(operation, ast.Div | ast.Pow):
                        yield value(node) if isinstance(operation, ast.Pow) else 1 / value(right)
                    pending += [left, right]
                case ast.UnaryOp(operand=operand):
                    pending.append(operand)
                case ast.Name():
                    yield value(node)

    return _lost(parts(ast.parse(source, mode="eval").body), read(text))
