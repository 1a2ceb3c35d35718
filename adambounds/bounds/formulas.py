"""The definitions by name: to read, to manipulate in sympy, and to evaluate in plain mpmath."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mpmath
import sympy as sp

from adambounds.arithmetic.backends import mpmath_backend
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.program import Program
from adambounds.arithmetic.reading import integer
from adambounds.document import Block, Documented, Grid, Heading
from adambounds.errors import InputError, expect, one_of, refuse
from adambounds.parameters import PARAMETERS, read_parameter, read_parameters
from adambounds.setting import Setting
from adambounds.theorems.registry import THEOREMS, asks_several, theorem_named
from adambounds.theorems.theorem import Definition, Theorem
from adambounds.theory.branches import expanded, on_branch
from adambounds.theory.equations import equations
from adambounds.theory.notation import as_text
from adambounds.version import __version__


def definitions(theorem: str | None = None, route: str | None = None) -> dict[str, Definition]:
    """The formulas of one theorem, by default the first. With "all", names are such as "sgd.U"."""
    if theorem is not None and asks_several(theorem):
        if route is not None:
            raise refuse("route", route, "belongs to one theorem, so name that in place of all")
        return {f"{name}.{key}": each for name in THEOREMS for key, each in definitions(name).items()}
    record = theorem_named(next(iter(THEOREMS)) if theorem is None else theorem)
    if route is not None and not record.routes:
        raise refuse("route", route, f"{record.identity.title} has none")
    if route is not None:
        one_of("route", route, record.routes)
    return dict(record.definitions()) if record.definitions else _of_statements(record, route)


def _of_statements(theorem: Theorem, route: str | None) -> dict[str, Definition]:
    """Each name has its definition on the first route that uses it. The bound is the least S allowed."""
    found: dict[str, Definition] = {}
    whose = f" of {theorem.identity.title} ({theorem.identity.origin})"
    for statement in [theorem.routes[route]] if route else theorem.statements:
        for symbol in statement.formulas.define():
            source = f"on route {statement.route}"
            if says := getattr(symbol, "says", ""):
                source = f"the margin of the condition {says}, {source}"
            found.setdefault(symbol.name, Definition(symbol, statement.formulas.define, source, whose=whose))
    return {"bound": found["S_needed"]} | found if "S_needed" in found else found


@dataclass(frozen=True, repr=False, eq=False)
class Formula(Documented):
    """A theorem's definition, with the earlier ones that it uses."""

    name: str
    source: str
    symbol: sp.Symbol
    chain: Mapping[sp.Symbol, sp.Expr]
    written_out: tuple[sp.Symbol, ...] = ()

    @property
    def expr(self) -> sp.Expr:
        """The right side, in terms of earlier symbols. A bound is shown with its terms written out."""
        return self.chain[self.symbol].xreplace(
            {k: v for k, v in self.chain.items() if k in self.written_out}
        )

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
        return expanded(self.symbol, self.definitions())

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
        program = Program.of({k: on_branch(v, numbers) for k, v in self.definitions(values).items()})
        if missing := [name for name in program.inputs if name not in numbers]:
            raise InputError(f"required for {self.name} but not given: {', '.join(missing)}")
        context = _context(digits)
        function = program.function((self.symbol.name,), program.branch(numbers), mpmath_backend(context))
        (value,) = function({name: _mpf(context, numbers[name]) for name in program.inputs})
        return mpmath.mp.make_mpf(value._mpf_)

    def _read(self, values: Mapping[str, Any]) -> dict[str, Exact]:
        used = (symbol for value in self.chain.values() for symbol in value.free_symbols)
        scales = {symbol.name for symbol in (*self.chain, *used)} - PARAMETERS.keys()
        return {k: exact(v, k) if k in scales else read_parameter(k, v) for k, v in values.items()}

    def latex(self, *, full: bool = False) -> str:
        """The equation; with ``full``, after those that it rests on, as lines for an align environment."""
        shown = self.definitions() if full else {self.symbol: self.expr}
        return equations(shown, for_align=full)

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


def formula(
    name: str,
    setting: Setting | Mapping[str, Any] | None = None,
    *,
    theorem: str | None = None,
    route: str | None = None,
) -> Formula:
    """One of ``definitions``: general, or with the branch taken that a setting or a few parameters select.

    >>> formula("U_delta", {"p": 1})
    U_delta = 2^20*P^8
    >>> formula("K").subs(p=0, Lp=1, digits=3)
    Max(5.0, 2*sqrt(L0))
    """
    known = definitions(theorem, route)
    one_of("formula", name, known)
    definition = known[name]
    chain = {symbol: sp.S(value) for symbol, value in definition.chain().items()}
    if setting is not None:
        if not isinstance(setting, Mapping):
            expect(Setting, "setting", setting)
        values = setting.values if isinstance(setting, Setting) else read_parameters(setting)
        chain = {symbol: on_branch(value, values) for symbol, value in chain.items()}
    return Formula(
        name, definition.source + definition.whose, definition.symbol, chain, definition.written_out
    )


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
