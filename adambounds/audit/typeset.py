"""An inequality in LaTeX, term by term as it was written, with sums, norms and subscripts."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import sympy as sp
from sympy.printing.latex import greek_letters_set

from adambounds.audit.domain import Domain
from adambounds.audit.language import COORDINATE_OPERATORS
from adambounds.audit.scope import BRANCH, STEP
from adambounds.problems.formulas.parser import TYPOGRAPHY

_LETTERS = {"eps": "epsilon", "lam": "lambda"}
_VECTORS = ("g", "h", "k", "theta", "m_prev", "v_prev", "noise", "variance")  # of the built-in families
_LINE = 36  # glyphs that surely fit a line of a table
_ACCENTS = ("bar", "hat", "tilde")
_SHIFTS = {"prev": "-1", "next": "+1"}
_SIGNS = {ast.LtE: r"\le", ast.GtE: r"\ge", ast.Eq: "="}
_FUNCTIONS = ("max", "min", "exp", "log", "ln", "sin", "cos", "tan", "sinh", "cosh", "tanh", "arctan")
_BRACKETS = {
    "sqrt": r"\sqrt{%s}",
    "abs": r"\left|%s\right|",
    "floor": r"\left\lfloor %s\right\rfloor",
    "expect": r"\mathrm{E}\left[%s\right]",
    "worst": r"\sup\left[%s\right]",
}

SUM, OPEN, PRODUCT, ATOM = range(4)
"""How tightly a formula binds. A sum over steps is OPEN: it would take in a later factor."""


def typeset(
    domain: Domain, text: str, sequences: Collection[str] | None = None, vectors: Collection[str] = _VECTORS
) -> str:
    """One link of a statement. The inputs that vary with the step and the coordinate get subscripts."""
    if sequences is None:
        sequences = ("t", *_VECTORS) if domain.sizes.keys() & {STEP, BRANCH} else ()
    names = domain.words(text)
    sequences = domain.varying(names, sequences, ("final", "worst"))
    vectors = domain.varying(names, vectors, COORDINATE_OPERATORS)
    taken = {name.partition("_")[0] for name in names}
    steps = [x for x in "sklquwyz" if x not in taken] + ["s'"]
    coordinates = [x for x in "ijabcfox" if x not in taken] + ["i'"]
    coordinate = coordinates[0] if re.search(r"\b(total|largest|norm)\b", text) else ""
    source = " ".join(text.translate(TYPOGRAPHY).split())
    printer = _Printer(source.encode(), sequences, vectors, steps, coordinates, "t", coordinate, {})
    claim = printer.text(ast.parse(source, mode="eval").body)
    return r", \quad ".join([claim, *map(" = ".join, printer.starts.items())])


def breakable(latex: str) -> str:
    """With a break allowed after each outermost sign; or "" if a term is too long for a line."""
    terms, depth = [""], 0
    for token in re.findall(r"\\[a-z]+|\\?.", latex):
        depth += (token in ("{", r"\left")) - (token in ("}", r"\right"))
        terms[-1] += token
        if not depth and token in ("+", "-", "=", r"\le", r"\quad"):
            terms.append("")
    glyphs = max(len(re.sub(r"\\(left|right|frac|mathrm)|[{}^_ ]|(?<=\\)[a-z]+", "", term)) for term in terms)
    return r"\allowbreak ".join(terms) if glyphs <= _LINE else ""


def _after(index: str, indices: list[str]) -> str:
    """An index for a sum inside the one over ``index``."""
    return indices[(indices.index(index) + 1) % len(indices)] if index in indices else indices[0]


def _letter(word: str) -> str:
    word = _LETTERS.get(word, word)
    if word.lower() in greek_letters_set or word == "ell":
        return sp.latex(sp.Symbol(word))
    return word if len(word) == 1 or word.isdigit() else rf"\mathrm{{{word}}}"


def _chain(node: ast.expr, direct: type, inverse: type) -> list[tuple[ast.expr, bool]]:
    """The operands of a - b + c, each with whether it is inverted. A long sum needs no recursion."""
    operands = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, (direct, inverse)):
        operands.append((node.right, isinstance(node.op, inverse)))
        node = node.left
    return [(node, False), *reversed(operands)]


@dataclass(frozen=True)
class _Printer:
    """Prints at one step and coordinate; ``steps`` and ``coordinates`` are the letters free for indices."""

    source: bytes
    sequences: Collection[str]
    vectors: Collection[str]
    steps: list[str]
    coordinates: list[str]
    step: str
    coordinate: str
    starts: dict[str, str]
    """The value before the first step, of each sequence that is taken one step earlier."""

    def text(self, node: ast.expr, needed: int = SUM) -> str:
        """In brackets, if it binds less tightly than is ``needed``."""
        text, binding = self._print(node)
        return text if binding >= needed else rf"\left({text}\right)"

    def _print(self, node: ast.expr) -> tuple[str, int]:
        match node:
            case ast.Compare(left=left, ops=[relation], comparators=[right]):
                return f"{self.text(left)} {_SIGNS[type(relation)]} {self.text(right)}", SUM
            case ast.Name(id=name):
                return self._symbol(name), ATOM
            case ast.UnaryOp(op=sign, operand=x):
                return ("-" if isinstance(sign, ast.USub) else "+") + self.text(x, OPEN), SUM
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                (first, _), *rest = _chain(node, ast.Add, ast.Sub)
                terms = (f"{'-' if inverted else '+'} {self.text(x, OPEN)}" for x, inverted in rest)
                return " ".join([self.text(first), *terms]), SUM
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                return self._product(_chain(node, ast.Mult, ast.Div))
            case ast.BinOp(left=base, right=exponent):
                return f"{self.text(base, ATOM)}^{{{self.text(exponent)}}}", PRODUCT
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return self._over_steps(name, *arguments) or self._call(name, *arguments)
        digits, _, power = self.source[node.col_offset : node.end_col_offset].decode().lower().partition("e")
        digits = digits.replace("_", "")
        if not power:
            return digits, ATOM
        return (f"10^{{{int(power)}}}" if digits == "1" else rf"{digits} \cdot 10^{{{int(power)}}}"), PRODUCT

    def _symbol(self, name: str) -> str:
        if name == "t":
            return self.step if len(self.step) == 1 else f"({self.step})"
        head, *words = re.findall(r"[A-Za-z]+|\d+", name) or [r"\_"]
        letter, subscripts, step = _letter(head), [], self.step
        is_sequence, is_vector = name in self.sequences, name in self.vectors
        for word in words:
            if word in _ACCENTS:
                letter = rf"\{word}{{{letter}}}"
            elif word in _SHIFTS and is_sequence:
                step += _SHIFTS[word]
            elif word not in ("t", "i", "ti") or not (is_sequence or is_vector):
                subscripts.append(_letter(word))
        if is_sequence:
            subscripts.append(step)
        if is_vector and self.coordinate:
            subscripts.append(self.coordinate)
        return f"{letter}_{{{','.join(subscripts)}}}" if subscripts else letter

    def _product(self, operands: list[tuple[ast.expr, bool]]) -> tuple[str, int]:
        """Each division puts the factors before it over its divisor."""
        if isinstance(first := operands[0][0], ast.UnaryOp) and isinstance(first.op, ast.USub):
            text, binding = self._product([(first.operand, False), *operands[1:]])
            return (rf"-\left({text}\right)" if binding == SUM else f"-{text}"), SUM
        factors: list[tuple[str, int]] = []
        for x, is_divisor in operands:
            if is_divisor:
                factors = [(rf"\frac{{{_joined(factors)[0]}}}{{{self.text(x)}}}", PRODUCT)]
            else:
                factors.append(self._print(x))
        return _joined(factors)

    def _at(self, step: str) -> _Printer:
        return replace(self, step=step)

    def _names(self, node: ast.expr) -> set[str]:
        return {x.id for x in ast.walk(node) if isinstance(x, ast.Name)}

    def _over_steps(self, name: str, x: ast.expr, *rest: ast.expr) -> tuple[str, int] | None:
        step, inner = self.step, _after(self.step[0], self.steps)
        match name:
            case "running":
                return rf"\sum_{{{inner}=1}}^{{{step}}} {self._at(inner).text(x, OPEN)}", OPEN
            case "highest":
                return rf"\max_{{{inner} \le {step}}} {self._at(inner).text(x, OPEN)}", OPEN
            case "discounted":
                weight = self._weight(rest[0], inner)
                return rf"\sum_{{{inner}=1}}^{{{step}}} {weight} {self._at(inner).text(x, OPEN)}", OPEN
            case "previous":
                return self._previous(x, self._at("1").text(rest[0]) if rest else "0")
            case "final":
                return self._at("T-1")._print(x)
        return None

    def _weight(self, factor: ast.expr, index: str) -> str:
        """By how much a sum is discounted, from step ``index`` to the present one."""
        if self._names(factor).isdisjoint({"t", *self.sequences}):
            return f"{self.text(factor, ATOM)}^{{{self.step}-{index}}}"
        later = _after(index, self.steps)
        return (
            rf"\left(\prod_{{{later}={index}+1}}^{{{self.step}}} {self._at(later).text(factor, OPEN)}\right)"
        )

    def _previous(self, x: ast.expr, first: str) -> tuple[str, int]:
        """A sequence gets an entry 0, and a sum is empty at first. Anything else needs its two cases."""
        earlier = self._at(f"{self.step}-1")._print(x)
        match x:
            case ast.Call(func=ast.Name(id="running" | "discounted")) if first == "0":
                return earlier
            case ast.Name(id=name) if name in self.sequences and not re.search("^t$|_prev|_next", name):
                if self.starts.setdefault(self._at("0").text(x), first) == first:
                    return earlier
        return rf"\left[{earlier[0]} \mbox{{ if }} {self.step} > 1 \mbox{{, else }} {first}\right]", ATOM

    def _call(self, name: str, *arguments: ast.expr) -> tuple[str, int]:
        x, index = arguments[0], _after(self.coordinate, self.coordinates)
        inside = replace(self, coordinate=index)
        match name, x:
            case "norm", _ if self._names(x).isdisjoint(self.vectors):
                return rf"\sqrt{{d}} \left|{self.text(x)}\right|", PRODUCT
            case "norm", _:
                return rf"\left\|{replace(self, coordinate='').text(x)}\right\|", ATOM
            case "total", ast.BinOp(ast.Name() as y, ast.Pow(), ast.Constant(2)) if y.id in self.vectors:
                return f"{self._call('norm', y)[0]}^2", PRODUCT
            case "total", _:
                return rf"\sum_{{{index}=1}}^{{d}} {inside.text(x, OPEN)}", OPEN
            case "largest", _:
                return rf"\max_{{{index}}} {inside.text(x, OPEN)}", OPEN
            case "taken", _:
                return self._print(x)
        texts = list(map(self.text, arguments))
        match name:
            case _ if name in _BRACKETS:
                return _BRACKETS[name] % texts[0], ATOM
            case "mean":
                return rf"\mathrm{{E}}_{{{self.step}}}\left[{texts[0]}\right]", ATOM
            case "above":
                return rf"\mathbf{{1}}\left\{{{texts[0]} > {texts[1]}\right\}}", ATOM
            case "at":
                return rf"\left[{texts[0]}\right]_{{{texts[1]} = {texts[2]}}}", ATOM
            case "derivative":
                return rf"\frac{{\partial}}{{\partial {texts[1]}}} {self.text(x, OPEN)}", OPEN
            case "log" | "ln" if len(texts) == 2:
                return rf"\log_{{{texts[1]}}}\left({texts[0]}\right)", PRODUCT
        function = f"\\{name}" if name in _FUNCTIONS else rf"\mathrm{{{name}}}"
        return rf"{function}\left({', '.join(texts)}\right)", PRODUCT


def _joined(factors: list[tuple[str, int]]) -> tuple[str, int]:
    """Side by side, with a dot where numerals would run together."""
    if len(factors) == 1:
        return factors[0]
    product = ""
    for position, (text, binding) in enumerate(factors, 1):
        if binding < (OPEN if position == len(factors) else PRODUCT):
            text, binding = rf"\left({text}\right)", ATOM
        product += rf" \cdot {text}" if product and re.match(r"(\\frac{)?[\d.]", text) else f" {text}"
    return product.lstrip(), min(binding, PRODUCT)
