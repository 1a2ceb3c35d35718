"""Where the orders of magnitude in the paper's bound come from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp
from flint import arb

from adambounds.arithmetic.balls import precision, rising_precisions, uncertifiable
from adambounds.arithmetic.exact import exact
from adambounds.arithmetic.program import Program
from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.document import Block, Grid, Paragraph
from adambounds.theorems.paper.evaluation import TERMS
from adambounds.theorems.paper.result import PaperResult
from adambounds.theorems.wording import orders
from adambounds.theory import paper
from adambounds.theory.branches import on_branch
from adambounds.theory.notation import as_text

_CLASSICAL = {"p": exact(0), "A": exact(0), "B": exact(1), "rho2": exact(2)}


@dataclass(frozen=True)
class Breakdown:
    """Each mapping holds balls. The factors multiply to their quantity; the summands add to theirs."""

    result: PaperResult
    largest_term: str
    stepsize_factors: Mapping[str, arb]
    bound_factors: Mapping[str, arb]
    P_summands: Mapping[str, arb]
    R_summands: Mapping[str, arb]
    P_costs: Mapping[str, arb]
    """The factor by which the bound would fall if a summand of P were absent."""
    branch_cost: arb
    """The bound over what it would be with p = 0, A = 0, B = 1 and rho2 = 2."""

    def blocks(self) -> list[Block]:
        def factors(title: str, found: Mapping[str, arb], total: str) -> Grid:
            rows = [(name, orders(value)) for name, value in found.items()]
            return Grid(
                (title, "orders of magnitude"), [*rows, ("all together", orders(self.result.ball(total)))]
            )

        def value(ball: arb) -> str:
            return rounded_text(ball.mid() * arb(1 - 1e-9), 4, UP)

        P_rows = [(name, value(ball), orders(self.P_costs[name])) for name, ball in self.P_summands.items()]
        R_rows = [(name, value(ball)) for name, ball in self.R_summands.items()]
        return [
            Paragraph(self._branch()),
            factors("factor of the largest alpha_bar", self.stepsize_factors, "alpha_bar_max"),
            factors(f"factor of the bound, through {self.largest_term}", self.bound_factors, "bound"),
            Grid(
                (f"summand of P = {self.result.text('P')}", "value", "orders that it adds to the bound"),
                P_rows,
            ),
            Grid((f"summand of R = {self.result.text('R')}", "value"), R_rows),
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
        return (
            f"Branch: eta_gen > 0, because {' and '.join(causes)}. So R takes in powers of the height U, and "
            f"ell = 1 + log(16/delta) moves from U to the stepsize.{exponents} Against p = 0, A = 0, "
            f"B = 1 and rho2 = 2, this branch changes the bound by {orders(self.branch_cost)} orders."
        )


def breakdown(result: PaperResult) -> Breakdown:
    """Take apart a result that has a bound. The figures are for information, not guarantees."""
    inputs = {**result.setting.values, **result.request.numbers}
    statement: Any = result.statement
    general = paper.definitions(statement, tuple(result.request.options))
    chain = {symbol: on_branch(value, inputs) for symbol, value in general.items()}

    def evaluate(exprs: Mapping[str, Any], definitions: Mapping[Any, Any] = chain) -> dict[str, arb]:
        named = {sp.Symbol(f"output {name}"): expr for name, expr in exprs.items()}
        program = Program.of({**definitions, **named})
        function = program.function(tuple(symbol.name for symbol in named), ())
        for bits in rising_precisions(12):
            with precision(bits):
                balls = function({name: value.ball() for name, value in inputs.items()})
            if all(ball.rel_accuracy_bits() > 40 for ball in balls):
                return dict(zip(exprs, balls, strict=True))
        raise uncertifiable(12)

    def fall(definitions: Mapping[Any, Any]) -> arb:
        return result.ball("bound") / evaluate({"bound": paper.bound}, definitions)["bound"]

    def factors(expr: sp.Expr) -> dict[str, sp.Expr]:
        written_out = {
            k: chain[k] for k in (paper.alpha_bar, paper.alpha_bar_max, paper.U_delta) if k in chain
        }
        expr = expr.xreplace(written_out).xreplace(written_out)
        return {as_text(factor): factor for factor in sp.Mul.make_args(expr)}

    def present(summands: Mapping[str, sp.Expr]) -> dict[str, arb]:
        balls = evaluate({name: on_branch(sp.S(expr), inputs) for name, expr in summands.items()})
        return _largest_first({name: ball for name, ball in balls.items() if not ball.is_zero()})

    term = max((t for t in paper.TERMS if t.name in result.values), key=lambda t: result.ball(t.name).mid())
    P_summands = present(paper.P_SUMMANDS)
    without = {name: chain[paper.P] - paper.P_SUMMANDS[name] for name in P_summands}
    return Breakdown(
        result=result,
        largest_term=f"term {TERMS.index(term.name) + 1}",
        stepsize_factors=dict(
            reversed(_largest_first(evaluate(factors(chain[paper.alpha_bar_max]))).items())
        ),
        bound_factors=_largest_first(
            evaluate({**factors(chain[term]), "the other terms": paper.bound / term})
        ),
        P_summands=P_summands,
        R_summands=present(paper.R_SUMMANDS),
        P_costs={name: fall({**chain, paper.P: rest}) for name, rest in without.items()},
        branch_cost=fall({k: on_branch(v, _CLASSICAL).xreplace({paper.p: 0}) for k, v in general.items()}),
    )


def _largest_first(balls: Mapping[str, arb]) -> dict[str, arb]:
    return dict(sorted(balls.items(), key=lambda item: item[1].mid(), reverse=True))
