"""The definitions by name: to read, to manipulate in sympy, and to evaluate in plain mpmath."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mpmath
import sympy as sp

from adambounds.arithmetic.backends import mpmath_backend
from adambounds.arithmetic.exact import Exact, Numeral, exact, integer
from adambounds.arithmetic.program import Program
from adambounds.document import Block, Documented, Grid, Heading
from adambounds.errors import InputError, expect, unknown
from adambounds.setting import PARAMETERS, Setting, read_parameter, read_parameters
from adambounds.theory import paper
from adambounds.theory.branches import on_branch
from adambounds.theory.notation import as_latex, as_text
from adambounds.version import __version__

FORMULAS: dict[str, tuple[sp.Symbol, paper.Statement, str]] = {
    "eta_gen": (paper.eta_gen, "Theorem B.1", "(3), the stepsize excess factor"),
    "q": (paper.q, "Theorem B.1", "the exponent max{1, 1/(2 - p)} in (10)"),
    "K": (paper.K, "Theorem B.1", "(10), gradient growth"),
    "C_q": (paper.C_q, "Theorem B.1", "(11), the comparison of nearby gaps"),
    "P": (paper.P, "Theorem B.1", "(12), the parameter scale"),
    "G_q": (paper.G_q, "Theorem B.1", "(13), the gradient radius at height U"),
    "V_q": (paper.V_q, "Theorem B.1", "(13), the growing part of the variance at height U"),
    "R": (paper.R, "Theorem B.1", "(14), the calibration scale at height U"),
    "ell": (paper.ell, "Theorem B.1", "the logarithm in (15) and (16)"),
    "U_delta": (paper.U_delta, "Theorem B.1", "(15), the confidence height"),
    "alpha_bar": (paper.alpha_bar_max, "Theorem B.1", "(16), which admits 0 < alpha_bar <= alpha_bar_max"),
    **{f"term{k}": (paper.TERMS[k - 1], "Theorem B.1", f"term {k} of (17)") for k in (1, 2, 3)},
    "bound": (paper.bound, "Theorem B.1", "(17), Theorem B.1: the bound in probability"),
    "claim_B1": (paper.bound, "Claim B.1", "(18), Claim B.1: the bound in expectation if eta_gen = 0"),
    "A_tail": (paper.A_tail, "Theorem B.2", "(19), the default; any value above 1/2 + 2/(1 - p) serves"),
    "delta_T": (paper.delta_T, "Theorem B.2", "(19), the cutoff"),
    "alpha_bar_T": (paper.alpha_bar_max, "Theorem B.2", "(19), the prefactor: (16) at delta = delta_T"),
    "theorem_B2": (paper.bound, "Theorem B.2", "(20), Theorem B.2: the bound in expectation if p < 1"),
}


@dataclass(frozen=True, repr=False, eq=False)
class Formula(Documented):
    """A definition of the paper, with the earlier ones that it uses."""

    name: str
    source: str
    symbol: sp.Symbol
    chain: Mapping[sp.Symbol, sp.Expr]

    @property
    def expr(self) -> sp.Expr:
        """The right side, in terms of earlier symbols. A bound is shown with its terms written out."""
        return self.chain[self.symbol].xreplace({k: v for k, v in self.chain.items() if k in paper.TERMS})

    def definitions(self, given: Mapping[str, Any] | None = None) -> dict[sp.Symbol, sp.Expr]:
        """This definition and all that it rests on, in order, stopping at the names in ``given``."""
        needed, kept = {self.symbol}, {}
        for symbol, value in reversed({**self.chain, self.symbol: self.expr}.items()):
            if symbol in needed and (symbol.name not in (given or {}) or symbol == self.symbol):
                kept[symbol] = value
                needed |= value.free_symbols
        return dict(reversed(kept.items()))

    def expanded(self) -> sp.Expr:
        """The right side in terms of the parameters alone."""
        return paper.expanded(self.symbol, self.definitions())

    def subs(self, *, digits: int = 30, **values: Numeral | sp.Expr) -> sp.Expr:
        """The right side with numbers or sympy expressions for some parameters or scales.

        Branches are taken exactly. Numbers then become Floats, as exact powers take for ever near p = 2.
        """
        numbers = self._read({k: v for k, v in values.items() if not getattr(v, "free_symbols", None)})
        context = _context(digits)
        known = {**values, **{k: sp.Float(_mpf(context, v), context.dps) for k, v in numbers.items()}}
        for symbol, value in self.definitions(values).items():
            branch = on_branch(value, numbers)
            known[symbol.name] = branch.xreplace({x: known.get(x.name, x) for x in branch.free_symbols})
        return known[self.symbol.name]

    def evaluate(self, setting: Setting | None = None, *, digits: int = 30, **values: Numeral) -> mpmath.mpf:
        """The value in plain mpmath, working with ``digits`` digits. It is not certified: ``bound`` is."""
        numbers = {**(setting.values if setting else read_parameters({})), **self._read(values)}
        program = Program.of(self.definitions(values))
        if missing := [name for name in program.inputs if name not in numbers]:
            raise InputError(f"required for {self.name} but not given: {', '.join(missing)}")
        context = _context(digits)
        function = program.function((self.symbol.name,), program.branch(numbers), mpmath_backend(context))
        (value,) = function({name: _mpf(context, numbers[name]) for name in program.inputs})
        return mpmath.mp.make_mpf(value._mpf_)

    def _read(self, values: Mapping[str, Any]) -> dict[str, Exact]:
        scales = {symbol.name for symbol in self.chain} - PARAMETERS.keys()
        return {k: exact(v, k) if k in scales else read_parameter(k, v) for k, v in values.items()}

    def latex(self, *, full: bool = False) -> str:
        """The equation; with ``full``, after those that it rests on, as lines for an align environment."""
        shown = self.definitions() if full else {self.symbol: self.expr}
        return " \\\\\n".join(f"{as_latex(k)} {'&' * full}= {as_latex(v)}" for k, v in shown.items())

    def blocks(self, *, full: bool = False) -> list[Block]:
        shown = self.definitions() if full else {self.symbol: self.expr}
        rows = [(f"{symbol} =", as_text(value)) for symbol, value in shown.items()]
        return [Heading(f"{self.name}: {self.source}"), Grid(("", ""), rows)]

    def as_dict(self) -> dict[str, Any]:
        texts = {symbol.name: as_text(value) for symbol, value in self.definitions().items()}
        described = {"name": self.name, "source": self.source, "text": as_text(self.expr)}
        return {"version": __version__, **described, "latex": self.latex(), "definitions": texts}

    def _repr_html_(self) -> Any:
        return None  # a notebook then uses the LaTeX

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.latex()}$"

    def __repr__(self) -> str:
        return f"{self.symbol} = {as_text(self.expr)}"


def formula(name: str, setting: Setting | Mapping[str, Any] | None = None) -> Formula:
    """One of ``FORMULAS``: general, or with the branch taken that a setting or a few parameters select.

    >>> formula("U_delta", {"p": 1})
    U_delta = 2^20*P^8
    >>> formula("K").subs(p=0, Lp=1, digits=3)
    Max(5.0, 2*sqrt(L0))
    """
    if name not in FORMULAS:
        raise unknown("formula", name, FORMULAS)
    symbol, statement, source = FORMULAS[name]
    chain = paper.definitions(statement)
    if statement == "Claim B.1":  # its hypothesis
        chain = {k: on_branch(v, read_parameters({"p": 0})) for k, v in chain.items()}
    elif setting is not None:
        if not isinstance(setting, Mapping):
            expect(Setting, "setting", setting)
        values = setting.values if isinstance(setting, Setting) else read_parameters(setting)
        chain = {k: on_branch(v, values) for k, v in chain.items()}
    return Formula(name, source, symbol, chain)


def _context(digits: int) -> Any:
    """A private mpmath context, so that the caller's precision is left alone."""
    context = mpmath.MPContext()
    context.dps = integer(digits, "digits", 1, 100_000)
    return context


def _mpf(context: Any, number: Exact) -> Any:
    with context.extraprec(10):
        value = context.ldexp(
            context.mpf(number.top) / number.bottom * context.mpf(5) ** number.fives, number.twos
        )
    return +value
