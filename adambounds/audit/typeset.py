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
        by_step = domain.varying(names, sequences, ("final", "worst"))
        return cls(link, by_step, domain.varying(names, vectors, COORDINATE_OPERATORS))

    def latex(self) -> str:
        left, right = self.relation.left, self.relation.right
        printer = _Printer(self)
        sign = "=" if self.relation.is_identity else r"\le"
        claim = f"{printer.doprint(left)} {sign} {printer.doprint(right)}"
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


class _Printer(LatexPrinter):
    def __init__(self, inequality: Inequality) -> None:
        super().__init__()
        sides = sp.Tuple(inequality.relation.left, inequality.relation.right)
        taken = {x.name.partition("_")[0] for x in sides.free_symbols}
        has_coordinates = sides.has(*map(sp.Function, COORDINATE_OPERATORS))
        self.steps, self.coordinates = (
            [x for x in letters if x not in taken] + [f"{letters[0]}'"]
            for letters in (_STEP_INDICES, _COORDINATE_INDICES)
        )
        self.inequality, self.step = inequality, "t"
        self.coordinate = self.coordinates[0] if has_coordinates else ""
        self.starts: dict[str, str] = {}
        """The value before the first step, of each sequence that is taken one step earlier."""

    def _as_ordered_terms(self, total: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        return sorted(
            super()._as_ordered_terms(total, order), key=lambda term: term.could_extract_minus_sign()
        )

    @contextmanager
    def _at(self, step: str | None = None, coordinate: str | None = None) -> Iterator[None]:
        before = self.step, self.coordinate
        self.step = self.step if step is None else step
        self.coordinate = self.coordinate if coordinate is None else coordinate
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
        is_sequence = symbol.name in self.inequality.sequences
        is_vector = symbol.name in self.inequality.vectors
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
        if type(formula).__name__ != "total":
            return None
        powers = [x.as_base_exp() for x in sp.Mul.make_args(formula.args[0])]
        is_vector = any(x.name in self.inequality.vectors for x in formula.free_symbols)
        if not (is_vector and all(exponent.is_even for _, exponent in powers)):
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
        name = type(factor).__name__
        if name in ("final", "previous", "taken") and not factor.args[0].is_Add:
            return factor.args[0].is_Mul or self._needs_mul_brackets(factor.args[0], first, last)
        if name in ("running", "discounted", "highest", "total", "largest"):
            return not (last or self._norm(factor))
        return bool(super()._needs_mul_brackets(factor, first, last))

    def _previous(self, x: sp.Expr, start: sp.Expr = sp.S.Zero) -> str:
        """A sequence gets an entry 0, and a sum is empty at first. Anything else needs its two cases."""
        earlier, first = self._operand(x, step=f"{self.step}-1"), self._operand(start, step="1")
        if type(x).__name__ in ("running", "discounted") and start == 0:
            return earlier
        if x.is_Symbol and x.name in self.inequality.sequences and not re.search("^t$|_prev|_next", x.name):
            is_scalar = not any(y.name in self.inequality.vectors for y in start.free_symbols)
            if (
                is_scalar
                and self.starts.setdefault(self._operand(x, step="0", coordinate=""), first) == first
            ):
                return earlier
        return rf"\left[{earlier} \mbox{{ if }} {self.step} > 1 \mbox{{, else }} {first}\right]"

    def _weight(self, factor: sp.Expr, index: str) -> str:
        """By how much a sum is discounted, from step ``index`` to the present one."""
        if any(y.name == "t" or y.name in self.inequality.sequences for y in factor.free_symbols):
            later = _after(index, self.steps)
            term = self._operand(factor, step=later)
            return rf"\left(\prod_{{{later}={index}+1}}^{{{self.step}}} {term}\right)"
        base = self._print(factor)
        if not (factor.is_Symbol or re.fullmatch(r"[\d.]+", base)):
            base = rf"\left({base}\right)"
        return f"{base}^{{{self.step}-{index}}}"

    def _operator(self, name: str, call: sp.Expr) -> str | None:
        x, step = call.args[0], self.step
        inner = _after(step[0], self.steps)
        coordinate = _after(self.coordinate or self.coordinates[0], self.coordinates)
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
                weight = self._weight(call.args[1], inner)
                return rf"\sum_{{{inner}=1}}^{{{step}}} {weight} {self._operand(x, step=inner)}"
            case "previous":
                return self._previous(*call.args)
            case "final":
                return self._operand(x, step="T-1")
            case "taken":
                return self._operand(x)
            case "mean":
                return rf"\mathrm{{E}}_{{{step}}}\left[{self._print(x)}\right]"
            case "expect":
                return rf"\mathrm{{E}}\left[{self._print(x)}\right]"
            case "worst":
                return rf"\sup\left[{self._print(x)}\right]"
            case "above":
                return rf"\mathbf{{1}}\left\{{{self._print(x)} > {self._print(call.args[1])}\right\}}"
        return None
