"""Text to sympy. Python's grammar reads the text; nothing in it is ever evaluated as Python."""

import ast
import math
import re
import warnings
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import sympy
from sympy import Expr

from adambounds.arithmetic.rigorous import ELEMENTARY
from adambounds.errors import InputError, refuse

MAX_LENGTH = 20_000
MAX_NESTING = 40
MAX_EXPONENT = 1000
MAX_BITS = 4096  # of the numerator or denominator of a constant

CONSTANTS = {"pi": sympy.pi, "e": sympy.E}
FUNCTIONS: dict[str, Callable[..., Expr]] = {name: getattr(sympy, name) for name in ELEMENTARY} | {
    "abs": sympy.Abs,
    "max": lambda *values: sympy.Max(*values, evaluate=False),
    "min": lambda *values: sympy.Min(*values, evaluate=False),
    "ln": sympy.log,
    "arctan": sympy.atan,
    "log1p": lambda x: sympy.log(1 + x),
    "expm1": lambda x: sympy.exp(x) - 1,
    "log2": lambda x: sympy.log(x, 2),
    "log10": lambda x: sympy.log(x, 10),
    "relu": lambda x: sympy.Max(0, x, evaluate=False),
    "softplus": lambda x: sympy.log(1 + sympy.exp(x)),
    "sigmoid": lambda x: 1 / (1 + sympy.exp(-x)),
    "logsigmoid": lambda x: -sympy.log(1 + sympy.exp(-x)),
    "logcosh": lambda x: sympy.log(sympy.cosh(x)),
}
_NOT_A_FORMULA = "must be a formula such as 3*x**2 + exp(-x)"
_EXPONENTIAL = ("exp", "expm1", "softplus", "sigmoid", "logsigmoid")
TYPOGRAPHY = str.maketrans(
    {"^": "**", "−": "-", "·": "*", "×": "*", "π": "pi", "²": "**2", "³": "**3", "⁴": "**4"}
)

# Notations that are not read, each with the way to write it.
_ADVICE = {
    r"\b([a-z]{2,}) ?\*\* ?(\d+) ?\(": r"write \1(x)^\2 for a power of a function",
    r"\|": "write abs(x) for |x|",
    r"^[^=<>]*=[^=<>]*$": "write only what stands to the right of =",
    r"\b(np|numpy|math|torch|jnp)\.(\w+)": r"write \2 without \1",
    r"[{}\\]": "write it in plain text, such as exp(-x)/2, and not in LaTeX",
    r"\blambda\b": "write another name for lambda, such as lam0",
    r"\bif\b": "write cases with max, min and abs",
    r"(?<![\w.])[\d.]+ ?(?![eE][-+]?\d)[a-zA-Z(]|\) ?[\w(]|\bx\d* ?[x(]": "write products with *, as in 2*x",
}


def parse(
    text: str,
    symbols: Mapping[str, Expr] | Callable[[str], Expr | None],
    functions: Mapping[str, Callable[..., Expr]] | None = None,
    name: str = "formula",
    advice: str = "",
) -> Expr:
    """Read a real formula in the given variables. Numerals are exact, and ``^`` is a power.

    ``symbols`` maps each allowed name to its expression, ``functions`` adds to the built-in ones,
    and ``name`` is what an error calls the text. ``advice`` is added to the error for an unknown variable.

    >>> parse("0.1 * x^2 + cosh(x)", {"x": sympy.Symbol("x")})
    x**2/10 + cosh(x)
    """
    if len(text) > MAX_LENGTH:
        raise refuse(name, text, f"must have at most {MAX_LENGTH} characters")
    source = " ".join(text.translate(TYPOGRAPHY).split())
    lookup = symbols.get if isinstance(symbols, Mapping) else symbols
    try:
        if "#" in source:  # Python would drop the rest as a comment
            raise _Unreadable("must not contain #")
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval")
        reader = _Reader(source.encode(), lookup, FUNCTIONS | dict(functions or {}))
        return _bounded(reader.read(tree.body))
    except InputError:
        raise
    except (_Unreadable, SyntaxError, ValueError) as error:
        condition = str(error) if isinstance(error, _Unreadable) else _NOT_A_FORMULA
        hint = _notation(source) or (advice if isinstance(error, _UnknownVariable) else "")
        raise refuse(name, text, f"{condition}; {hint}" if hint else condition) from None
    except (RecursionError, MemoryError):
        raise refuse(name, text, "must have fewer terms or less nesting") from None


def _notation(source: str) -> str:
    """How to write a notation that the text uses and the parser does not read; empty if there is none."""
    for pattern, advice in _ADVICE.items():
        if match := re.search(pattern, source[:1000]):
            return match.expand(advice)
    return ""


class _Unreadable(Exception):
    """Carries the condition that the text breaks."""


class _UnknownVariable(_Unreadable):
    """The condition is broken by the name of a variable."""


class _Reader(NamedTuple):
    source: bytes
    lookup: Callable[[str], Expr | None]
    functions: Mapping[str, Callable[..., Expr]]

    def read(self, node: ast.expr, depth: int = 0) -> Expr:
        if depth > MAX_NESTING:
            raise _Unreadable(f"must be nested at most {MAX_NESTING} deep")
        result = self.build(node, depth + 1)
        if result.is_number and not (result.is_Rational and abs(result.p) + result.q < 2**64):
            _check_constant(result)
        return result

    def build(self, node: ast.expr, depth: int) -> Expr:
        match node:
            case ast.Constant(value=int() | float()) if not isinstance(node.value, bool):
                return self.numeral(node)
            case ast.Name(id=name):
                found = self.lookup(name)
                if found is None and name not in CONSTANTS:
                    if name in self.functions:
                        raise _Unreadable(f"must give {name} an argument in brackets")
                    raise _UnknownVariable(f"must not use the unknown name {name}")
                return CONSTANTS[name] if found is None else sympy.S.One * found
            case ast.Subscript(value=ast.Name()):
                index = self.text(node)
                raise _UnknownVariable(f"must use only numbers, names and calls, not the index {index}")
            case ast.UnaryOp(op=ast.USub()):
                return -self.read(node.operand, depth)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.read(node.operand, depth)
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                terms = self.chain(node, ast.Add, ast.Sub, depth)
                return sympy.Add(*(-term if inverted else term for term, inverted in terms))
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                terms = self.chain(node, ast.Mult, ast.Div, depth)
                return sympy.Mul(*(1 / term if inverted else term for term, inverted in terms))
            case ast.BinOp(op=ast.Pow()):
                base, exponent = self.read(node.left, depth), self.read(node.right, depth)
                _check_exponent(sympy.Mul(exponent, sympy.log(_bounded(base), evaluate=False)))
                return _bounded(base**exponent)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self.call(name, [self.read(argument, depth) for argument in node.args])
        raise _Unreadable(f"must use only numbers, names, + - * / ** and calls: {self.text(node)}")

    def text(self, node: ast.expr) -> str:
        return self.source[node.col_offset : node.end_col_offset].decode()

    def numeral(self, node: ast.expr) -> Expr:
        digits = self.text(node)
        try:
            value = Decimal(digits)
        except ArithmeticError:
            raise _Unreadable(f"must use decimal numerals, unlike {digits[:20]}") from None
        if len(digits) > 400 or abs(value.adjusted()) > 400:
            raise _Unreadable("must have numerals of at most 400 digits, within 1e-400 to 1e400")
        return sympy.Rational(Fraction(value))

    def chain(self, node: ast.expr, direct: type, inverse: type, depth: int) -> list[tuple[Expr, bool]]:
        """The operands of a - b + c, read by a loop so that a long sum is not deep nesting."""
        operands = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, (direct, inverse)):
            operands.append((self.read(node.right, depth), isinstance(node.op, inverse)))
            node = node.left
        return [(self.read(node, depth), False), *reversed(operands)]

    def call(self, name: str, arguments: list[Expr]) -> Expr:
        if name not in self.functions:
            known = ", ".join(sorted(self.functions))
            raise _Unreadable(f"must not call {name}; the functions are {known}")
        if name in _EXPONENTIAL and arguments:
            _check_exponent(arguments[0])
        try:
            if not arguments or (name == "sqrt" and len(arguments) > 1):
                raise TypeError
            return self.functions[name](*arguments)
        except TypeError:
            raise _Unreadable(f"must not give {name} {len(arguments)} arguments") from None


def _check_constant(constant: Expr) -> None:
    value = constant.evalf(5)
    if not value.is_real:
        raise _Unreadable("must be real and finite")
    if value and abs(sympy.log(abs(value))) > MAX_BITS * math.log(2):
        raise _Unreadable("must not contain so large or small a constant")


def _check_exponent(logarithm: Expr) -> None:
    """sympy turns exp(c log a) into a**c and works that out exactly, however long it takes."""
    for term in sympy.Add.make_args(logarithm):
        if term.has(sympy.log) and abs(term.as_coeff_Mul()[0]) > MAX_EXPONENT:
            raise _Unreadable(f"must have exponents of at most {MAX_EXPONENT}")


def _bounded(formula: Expr) -> Expr:
    for part in sympy.preorder_traversal(formula):
        if part.is_Rational and max(abs(part.p), part.q).bit_length() > MAX_BITS:
            raise _Unreadable("must not contain so large or small a constant")
        if part.is_Pow and part.exp.is_Rational and abs(part.exp) > MAX_EXPONENT:
            raise _Unreadable(f"must have exponents of at most {MAX_EXPONENT}")
        if part in (sympy.zoo, sympy.nan, sympy.I):
            raise _Unreadable("must be real and finite")
    return formula
