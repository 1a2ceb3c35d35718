"""Where the bound (17) loses its orders of magnitude, at one setting.

The proof of Lemma D.2 bounds nine sums. It first trades every parameter for a power of X, and then asks
the stepsize to absorb X^48 and 2^100, when far less is needed. Undoing those steps one at a time, with
the proof otherwise unchanged, shows what each costs. The figures are estimates, not guarantees.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp
from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.audit.claims.theorem import DEVIATIONS, RESIDUALS
from adambounds.audit.given import THEORY
from adambounds.audit.language import define, formula
from adambounds.audit.numbers import BALLS
from adambounds.audit.scope import Scope, UndecidedBranch
from adambounds.bounds.questions import bound
from adambounds.document import Block, Documented, Grid, Heading, Paragraph, assignments
from adambounds.errors import InputError, expect
from adambounds.parameters import require
from adambounds.setting import Setting
from adambounds.theorems.claims import OURS
from adambounds.theorems.search import edge
from adambounds.version import __version__

BITS = 2048

_PRINTED = RESIDUALS | DEVIATIONS

_DIRECT = THEORY | define(
    X="R",
    h=sp.Piecewise(
        (formula("sqrt(2*(L0 + Lp)*U) + 1"), sp.Eq(formula("p"), 0)), (formula("G_q"), True)
    ),  # (41)
    Z="d*(ell + log(1 + (h^2 + X)/v_init))",  # (45)
    energy_g="4*alpha_bar^2*Z",  # (31)
    energy_m="64*alpha_bar^2*Z",
    energy_prev="energy_m",
    energy_change="9*energy_prev",
    drift="2*e*ell*d*alpha_bar/sqrt(T*v_init)",  # (46)
    lagged_product="2*T*h*sqrt(d)*alpha_bar",  # (27)
    P6="P6_factor*energy_prev",
    D12="alpha_bar*h*(sqrt(8*X*ell/v_init) + 2*ell/3*(2*sqrt(d) + 4*h/sqrt(T*v_init)))",  # (25)
    D3="r*h*(sqrt(18*energy_prev*ell) + 8*ell*sqrt(d)*alpha_bar)",
    local="sqrt(d)*alpha_bar*max((1 + 6*r)*Lp, 2*(L0 + Lp)*r)",  # must be at most 1
    printed_load=f"32*max({' + '.join(RESIDUALS.values())}, {', '.join(DEVIATIONS.values())})/U",
    L_1="gap + 1 + alpha*grad_norm^2/(sqrt(v_init) + eps)",
    direct_load=f"max(local, 2*(L_1 + {' + '.join(_PRINTED)})/U)",
)
"""The proof's own bounds on its sums, before any parameter is traded for a power of X = R(U)."""


class Stage(NamedTuple):
    """``alpha_bar`` and ``bound`` are base-10 logarithms; ``regained`` is the drop from the stage before."""

    what: str
    status: str
    alpha_bar: float
    bound: float
    regained: float | None = None
    vacuous: bool = False


class Sum(NamedTuple):
    """In orders of magnitude: what the trade for powers of X adds, and what is still unused of U/32."""

    term: str
    traded: float | None
    unused: float


def _orders(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}" if abs(value) < 1e9 else f"{value:.4g}"


@dataclass(frozen=True)
class Slack(Documented):
    setting: Setting
    stages: tuple[Stage, ...]
    sums: tuple[Sum, ...]

    def blocks(self) -> list[Block]:
        stages = [
            (s.what, f"{s.status}; vacuous" if s.vacuous else s.status, *map(_orders, s[2:5]))
            for s in self.stages
        ]
        return [
            Heading("Where the bound loses its orders of magnitude"),
            Paragraph(assignments(self.setting.values)),
            Grid(("stage", "status", "log10 alpha_bar", "log10 bound", "regained"), stages),
            Heading("The nine sums of Lemma D.2, at the stepsize of (16)"),
            Grid(
                ("sum", "lost to powers of X", "left unused of U/32"),
                [(term, _orders(traded), _orders(unused)) for term, traded, unused in self.sums],
            ),
            Paragraph(
                "In orders of magnitude. An estimate measures the proof's slack, and guarantees nothing."
            ),
        ]

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "inputs": self.setting.as_dict(),
            "stages": [stage._asdict() for stage in self.stages],
            "sums": [entry._asdict() for entry in self.sums],
        }


def _log10(x: arb) -> float:
    return float(x.log_base(10))


def _largest(fits: Callable[[arb], bool], start: arb) -> arb:
    """The largest stepsize that fits, by bisection of its logarithm. Every load grows with it."""
    lows = (float(start.log()) * 2**doublings for doublings in range(40))
    if (low := next((x for x in lows if fits(arb(x).exp())), None)) is None:
        raise InputError("the slack cannot be measured: no stepsize certainly fits the proof's sums")
    return arb(edge(lambda x: fits(arb(x).exp()), low, 0, -1e-12 * low)).exp()


def slack(setting: Setting) -> Slack:
    """The paper's bound with its losses undone in turn, and then this project's, for the same algorithm.

    >>> setting = Setting(L0=1, Lp=1, p=0, C=1, gap="0.5", grad_norm=1, d=1, T="1e6")
    >>> round(slack(setting).stages[0].bound, 1)
    319.9
    """
    expect(Setting, "setting", setting)
    require(("T",), setting.values)

    def value(text: str, **changes: arb) -> arb:
        return Scope(BALLS, {**setting.values, **changes}, _DIRECT, {}).value(formula(text))[0]

    def stage(what: str, status: str, alpha_bar: arb, bound: arb) -> None:
        vacuous = not bound < setting.steepest_start.ball() ** 2
        regained = stages[-1].bound - _log10(bound) if stages else None
        stages.append(Stage(what, status, _log10(alpha_bar), _log10(bound), regained, vacuous))

    def relax(what: str, load: str, **changes: arb) -> None:
        known = changes | {name: value(name, **changes) for name in ("U", "R", "V_q", "h", "Z", "ell")}
        largest = _largest(lambda a: value(load, **known, alpha_bar=a) < 1, value("alpha_bar_max"))
        stage(what, "estimate", largest, value("bound", **known, alpha_bar=largest))

    stages: list[Stage] = []
    with precision(BITS):
        try:
            stage("(17) at the stepsize of (16)", "the paper's theorem", value("alpha_bar"), value("bound"))
        except UndecidedBranch as condition:
            raise InputError(f"the setting is too close to the edge of {condition} to decide it") from None
        if not stages[0].bound < 1e100:
            raise InputError("the bound has an exponent beyond 1e100: p, rho1 or rho2 is too extreme")
        relax("the stepsize that the nine sums need, not 2^-100 X^-48", "printed_load")
        relax("no parameter traded for a power of X", "direct_load")
        relax("the height 4 Psi(theta_1), not 2^20 P^8 ell^4", "direct_load", U_delta=value("4*(gap + 1)"))
        sums = [(name, value(name), value(printed), value("U/32")) for name, printed in _PRINTED.items()]
        rows = [Sum(n, _log10(p / x) if x > 0 else None, _log10(limit / p)) for n, x, p, limit in sums]
        for result in bound(setting):
            if result.guaranteed and result.identity.origin == OURS:
                label = "this project's theorem, not peer reviewed"
                stage(result.identity.title, label, result.ball("alpha_bar"), result.ball("bound"))
    return Slack(setting, tuple(stages), tuple(rows))
