"""Where the orders of magnitude in the paper's bound come from."""

from collections.abc import Mapping
from typing import Any

import sympy as sp
from flint import arb

from adambounds.arithmetic.balls import precision, rising_precisions, uncertifiable
from adambounds.arithmetic.exact import exact
from adambounds.arithmetic.program import Program
from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.document import Block, Grid, Paragraph
from adambounds.parameters import enclose
from adambounds.theorems.result import Result
from adambounds.theorems.wording import orders
from adambounds.theory import paper
from adambounds.theory.branches import on_branch
from adambounds.theory.notation import as_text

_CLASSICAL = {"p": exact(0), "A": exact(0), "B": exact(1), "rho2": exact(2)}
_WRITTEN_OUT = {paper.alpha_bar, paper.alpha_bar_max, paper.U_delta}


class Breakdown:
    """A result that has a bound, taken apart. The figures are for information, not guarantees.

    The factors multiply to their quantity, and the summands add to theirs.
    """

    def __init__(self, result: Result) -> None:
        statement: Any = result.statement
        self.result, self._inputs = result, {**result.setting.values, **result.request.numbers}
        self._general = paper.definitions(statement, tuple(result.request.options))
        self._chain = {symbol: on_branch(value, self._inputs) for symbol, value in self._general.items()}
        terms = [term for term in paper.TERMS if term.name in result.values]
        self._term = term = max(terms, key=lambda term: result.ball(term.name).mid())
        self.bound_factors = self._evaluate({**self._factors(term), "the other terms": paper.bound / term})
        self.stepsize_factors = dict(reversed(self._evaluate(self._factors(paper.alpha_bar_max)).items()))
        self.P_summands, self.R_summands = map(self._summands, (paper.P_SUMMANDS, paper.R_SUMMANDS))

    def _evaluate(self, exprs: Mapping[str, Any], chain: paper.Definitions | None = None) -> dict[str, arb]:
        """The largest comes first."""
        named = {sp.Symbol(f"output {name}"): expr for name, expr in exprs.items()}
        function = Program.of((chain or self._chain) | named).function(tuple(map(str, named)), ())
        for bits in rising_precisions(12):
            with precision(bits):
                balls = function(enclose(self._inputs))
            if all(ball.rel_accuracy_bits() > 40 for ball in balls):
                return dict(sorted(zip(exprs, balls, strict=True), key=lambda x: x[1].mid(), reverse=True))
        raise uncertifiable(12)

    def _factors(self, symbol: sp.Symbol) -> dict[str, sp.Expr]:
        inner = {k: self._chain[k] for k in self._chain.keys() & _WRITTEN_OUT}
        factors = sp.Mul.make_args(self._chain[symbol].xreplace(inner).xreplace(inner))
        return {as_text(factor): factor for factor in factors}

    def _summands(self, summands: Mapping[str, sp.Expr]) -> dict[str, arb]:
        balls = self._evaluate({name: on_branch(sp.S(x), self._inputs) for name, x in summands.items()})
        return {name: ball for name, ball in balls.items() if not ball.is_zero()}

    def _cost(self, chain: paper.Definitions) -> str:
        """The orders of magnitude that the bound would fall by, with these definitions."""
        return orders(self.result.ball("bound") / self._evaluate({"bound": paper.bound}, chain)["bound"])

    def blocks(self) -> list[Block]:
        def factors(title: str, found: Mapping[str, arb], total: str) -> Grid:
            rows = [(name, orders(x)) for name, x in {**found, "all together": result.ball(total)}.items()]
            return Grid((title, "orders of magnitude"), rows)

        def value(ball: arb) -> str:
            return rounded_text(ball.mid() * arb(1 - 1e-9), 4, UP)

        def without(summand: str) -> paper.Definitions:
            return self._chain | {paper.P: self._chain[paper.P] - paper.P_SUMMANDS[summand]}

        result, term = self.result, paper.TERMS.index(self._term) + 1
        P_rows = [(name, value(ball), self._cost(without(name))) for name, ball in self.P_summands.items()]
        R_rows = [(name, value(ball)) for name, ball in self.R_summands.items()]
        return [
            Paragraph(self._branch()),
            factors("factor of the largest alpha_bar", self.stepsize_factors, "alpha_bar_max"),
            factors(f"factor of the bound, through term {term}", self.bound_factors, "bound"),
            Grid((f"summand of P = {result.text('P')}", "value", "orders that it adds to the bound"), P_rows),
            Grid((f"summand of R = {result.text('R')}", "value"), R_rows),
        ]

    def _branch(self) -> str:
        s = self.result.setting
        departures = {
            f"p = {s.p} > 0": s.p,
            f"A = {s.A} > 0": s.A,
            f"B = {s.B} > 1": s.B > 1,
            f"rho2 = {s.rho2} is not 2 while B > 0": s.B and s.rho2 != 2,
        }
        causes = [cause for cause, applies in departures.items() if applies]
        if not causes:
            return (
                "Branch: eta_gen = 0, because p = 0, A = 0, and B = 0 or else B <= 1 with rho2 = 2. "
                "So V_q = 0 and R = P. The least step outside this case, such as B = 1.000001, "
                "can cost thousands of orders of magnitude."
            )
        exponents = (
            " As p > 1, the exponents in (10) and (13) grow like powers of 1/(2 - p)." if s.p > 1 else ""
        )
        classical = {k: on_branch(v, _CLASSICAL).xreplace({paper.p: 0}) for k, v in self._general.items()}
        return (
            f"Branch: eta_gen > 0, because {' and '.join(causes)}. So R takes in powers of the height U, and "
            f"ell = 1 + log(16/delta) moves from U to the stepsize.{exponents} Against p = 0, A = 0, "
            f"B = 1 and rho2 = 2, this branch changes the bound by {self._cost(classical)} orders."
        )
