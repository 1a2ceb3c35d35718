"""An inequality in LaTeX, as a paper would print it: with sums, norms and subscripts."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import NamedTuple

import sympy as sp
from sympy.printing.latex import LatexPrinter, greek_letters_set

from adambounds.audit.domain import Domain
from adambounds.audit.language import COORDINATE_OPERATORS, Relation
from adambounds.audit.scope import BRANCH, STEP

_LETTERS = {"eps": "epsilon", "lam": "lambda"}
_VECTORS = ("g", "h", "k", "theta", "m_prev", "v_prev", "noise", "variance")  # of the built-in families
_LINE = 36  # glyphs that surely fit a line of a table
_ACCENTS = ("bar", "hat", "tilde")
_SHIFTS = {"prev": "-1", "next": "+1"}
_STEP_INDICES, _COORDINATE_INDICES = "sklquwyz", "ijabcfox"


class Inequality(NamedTuple):
    """A relation, and the names in it that vary with the step and with the coordinate."""

    relation: Relation
    sequences: Collection[str] = ()
    vectors: Collection[str] = ()

    @classmethod
    def on(
        cls,
        domain: Domain,
        link: Relation,
        sequences: Collection[str] | None = None,
        vectors: Collection[str] = _VECTORS,
    ) -> Inequality:
        """``sequences`` and ``vectors`` name the inputs that vary so; what depends on them varies too."""
        if sequences is None:
            sequences = ("t", *_VECTORS) if domain.sizes.keys() & {STEP, BRANCH} else ()
        names = link.left.free_symbols | link.right.free_symbols
        return cls(
            link,
            {x.name for x in names if domain.varies(x, sequences, ("final", "worst"))},
            {x.name for x in names if domain.varies(x, vectors, COORDINATE_OPERATORS)},
        )

    def latex(self) -> str:
        left, right = self.relation.left, self.relation.right
        printer = _Printer(
            self, any(side.has(*map(sp.Function, COORDINATE_OPERATORS)) for side in (left, right))
        )
        sign = "=" if self.relation.is_identity else r"\le"
        claim = f"{printer.doprint(left)} {sign} {printer.doprint(right)}"
        return r", \quad ".join([claim, *dict.fromkeys(printer.conventions)])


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


class _Printer(LatexPrinter):
    def __init__(self, inequality: Inequality, has_coordinates: bool) -> None:
        super().__init__()
        taken = {
            x.name for x in inequality.relation.left.free_symbols | inequality.relation.right.free_symbols
        }
        self.steps, self.coordinates = (
            [x for x in letters if x not in taken] + [f"{letters[0]}'"]
            for letters in (_STEP_INDICES, _COORDINATE_INDICES)
        )
        self.inequality, self.step = inequality, "t"
        self.coordinate = self.coordinates[0] if has_coordinates else ""
        self.conventions: list[str] = []
        """The value before the first step, of each formula that is taken one step earlier."""

    def _as_ordered_terms(self, total: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        return sorted(
            super()._as_ordered_terms(total, order), key=lambda term: term.could_extract_minus_sign()
        )

    @contextmanager
    def _at(self, **indices: str) -> Iterator[None]:
        before = self.step, self.coordinate
        self.step, self.coordinate = (
            indices.get("step", self.step),
            indices.get("coordinate", self.coordinate),
        )
        yield
        self.step, self.coordinate = before

    def _operand(self, formula: sp.Expr, **indices: str) -> str:
        with self._at(**indices):
            text = self._print(formula)
        return rf"\left({text}\right)" if formula.is_Add or formula.could_extract_minus_sign() else text

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        if symbol.name == "t":
            return self.step if len(self.step) == 1 else f"({self.step})"
        head, *words = re.findall(r"[A-Za-z]+|\d+", symbol.name) or [r"\_"]
        letter, subscripts, step = _letter(head), [], self.step
        is_sequence, is_vector = (
            symbol.name in self.inequality.sequences,
            symbol.name in self.inequality.vectors,
        )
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

    def _print_Mul(self, product: sp.Expr) -> str:
        number, rest = product.as_coeff_Mul()
        if number.is_Rational and number.p > 1 and number.q >= 100 and 10**12 % number.q == 0:
            return f"{self._print(number)} {self._operand(rest)}"
        return str(super()._print_Mul(product))

    def _print_Rational(self, number: sp.Rational) -> str:
        if number.q >= 10 and 10**12 % number.q == 0 and abs(number) < 1000:
            return f"{Decimal(number.p) / number.q:f}"
        return str(super()._print_Rational(number))

    def _norm(self, formula: sp.Expr) -> str | None:
        """The norm whose square the formula is, if it is one."""
        inner = formula.args[0] if type(formula).__name__ == "total" else None
        powers = [x.as_base_exp() for x in sp.Mul.make_args(inner)] if inner else []
        if not powers or not all(exponent.is_even for _, exponent in powers):
            return None
        with self._at(coordinate=""):
            vector = self._print(sp.Mul(*(base ** (exponent / 2) for base, exponent in powers)))
        return rf"\left\|{vector}\right\|"

    def _print_Pow(self, power: sp.Expr) -> str:
        if abs(power.exp) == sp.S.Half and (norm := self._norm(power.base)):
            return norm if power.exp > 0 else rf"\frac{{1}}{{{norm}}}"
        return str(super()._print_Pow(power))

    def _print_Function(self, call: sp.Expr, exp: str | None = None) -> str:
        if (text := self._operator(type(call).__name__, call)) is None:
            return str(super()._print_Function(call, exp))
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _needs_mul_brackets(self, factor: sp.Expr, first: bool = False, last: bool = False) -> bool:
        is_open = type(factor).__name__ in ("running", "discounted", "highest", "total", "largest")
        return (is_open and not last and not self._norm(factor)) or super()._needs_mul_brackets(
            factor, first, last
        )

    def _operator(self, name: str, call: sp.Expr) -> str | None:
        x, step = call.args[0], self.step
        inner, coordinate = (
            _after(step[0], self.steps),
            _after(self.coordinate or self.coordinates[0], self.coordinates),
        )
        match name:
            case "total" if norm := self._norm(call):
                return f"{norm}^2"
            case "total":
                return rf"\sum_{{{coordinate}=1}}^{{d}} {self._operand(x, coordinate=coordinate)}"
            case "largest":
                return rf"\max_{{{coordinate}}} {self._operand(x, coordinate=coordinate)}"
            case "running":
                return rf"\sum_{{{inner}=1}}^{{{step}}} {self._operand(x, step=inner)}"
            case "highest":
                return rf"\max_{{{inner} \le {step}}} {self._operand(x, step=inner)}"
            case "discounted":
                factor = call.args[1]
                if any(y.name == "t" or y.name in self.inequality.sequences for y in factor.free_symbols):
                    weight = (
                        rf"\left(\prod_{{n={inner}+1}}^{{{step}}} {self._operand(factor, step='n')}\right)"
                    )
                else:
                    base = self._print(factor)
                    base = (
                        base if re.fullmatch(r"[\d.]+", base) or factor.is_Symbol else rf"\left({base}\right)"
                    )
                    weight = f"{base}^{{{step}-{inner}}}"
                return rf"\sum_{{{inner}=1}}^{{{step}}} {weight} {self._operand(x, step=inner)}"
            case "previous":
                start = self._print(call.args[1]) if call.args[1:] else "0"
                self.conventions.append(f"{self._operand(x, step='0')} = {start}")
                return self._operand(x, step=f"{step}-1")
            case "final":
                return self._operand(x, step="T-1")
            case "taken":
                return self._operand(x)
            case "mean" | "expect" | "worst":
                symbol = {"mean": rf"\mathrm{{E}}_{{{step}}}", "expect": r"\mathrm{E}", "worst": r"\sup"}[
                    name
                ]
                return rf"{symbol}\left[{self._print(x)}\right]"
            case "above":
                return rf"\mathbf{{1}}\left\{{{self._print(x)} > {self._print(call.args[1])}\right\}}"
        return None
