"""The SGD bound's answers, and the search for their certificates."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import DOWN, round_down, round_up, rounded_text
from adambounds.caching import cached_property
from adambounds.document import Block, Grid, Paragraph
from adambounds.setting import OPTIONAL, Setting
from adambounds.start import largest_grad_norm
from adambounds.theorems import search
from adambounds.theorems.certificate import Certificate, Statement
from adambounds.theorems.checker import Certified, Check, evaluate
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.search import MAX_LOGARITHM, edge, logarithm, minimise
from adambounds.theorems.sgd.family import IDENTITY
from adambounds.theorems.sgd.statement import MEAN, STOPPED
from adambounds.theorems.theorem import Theorem
from adambounds.theorems.wording import informal

_CREDITS = {
    "stopped": "The stopping time follows Li, Qian, Tian, Rakhlin and Jadbabaie (2023)",
    "mean": "The method is that of Ghadimi and Lan (2013) and Khaled and Richtárik (2023)",
}


@dataclass(frozen=True, repr=False, eq=False)
class SGDResult(Certified):
    @cached_property
    def lower_bound(self) -> str | None:
        """The mean that a quadratic in the class reaches at every constant lr, rounded down."""
        x = self.setting
        noise_is_free = x.B >= 1 and x.rho2 == 2 and x.values.keys().isdisjoint(OPTIONAL)
        if self.route != "mean" or not noise_is_free:
            return None
        level = self._scales("floor")["floor"]
        return rounded_text(level, self.request.digits, DOWN) if level > 0 else None

    def _scales(self, *names: str) -> dict[str, arb]:
        assert self.certificate
        with precision(search.search_bits(self.setting) + 4 * self.request.digits):
            return evaluate(self.certificate, names)[0]

    def details(self) -> dict[str, Any]:
        return {"lower_bound": self.lower_bound}

    def remarks(self) -> list[str]:
        if not self.route:
            return []
        remarks = [f"{_CREDITS[self.route]}; the statement and its constants are this project's."]
        if self.lower_bound:
            remarks.append(f"At every constant lr, a quadratic in this class reaches {self.lower_bound}.")
        return remarks

    def factors(self) -> Mapping[str, arb]:
        x = self._scales("U", "c")
        with precision(128):
            return {
                "U": x["U"],
                "1/c": 1 / x["c"],
                "1/(lr T)": 1 / (self.ball("alpha") * self.setting.balls()["T"]),
            }

    def explanation(self) -> list[Block]:
        meanings = (
            "the budget: the gap, and all that the noise adds to it",
            "for the share of the descent that curvature takes back",
            "one over the sum of the learning rates",
        )
        rows = [
            (name, informal(x), why) for (name, x), why in zip(self.factors().items(), meanings, strict=True)
        ]
        return [Paragraph("The bound is the product of:"), Grid(("factor", "value", "meaning"), rows)]


def _statement(request: Request) -> Statement:
    in_mean = request.criterion == "expectation" or (request.route == "mean" and not request.criterion_given)
    return MEAN if in_mean else STOPPED


def solve(setting: Setting, request: Request, neighbour: Result | None = None) -> SGDResult:
    """The least certified bound, at the best stepsize or the user's own."""
    statement = _statement(request)

    def declined(reason: str) -> SGDResult:
        return SGDResult(IDENTITY, statement.claim, setting, request, {}, reason)

    if request.route not in (None, statement.route):
        return declined(f"route {request.route} does not bound in {request.criterion}")
    is_tame = not (setting.p or (setting.A and setting.rho1 > 1) or (setting.B and setting.rho2 > 2))
    if statement is MEAN and not is_tame:
        return declined("in expectation it needs p = 0, rho1 <= 1 and rho2 <= 2")
    if not search.in_range(setting, request.lr):
        return declined("a parameter is beyond 1e1000000 or below its inverse, where the search cannot work")
    if check := _certify(statement, setting, request.lr, request.digits):
        return SGDResult.of(check, request)
    if request.lr and (best := _certify(statement, setting, None, request.digits)):
        return declined(f"no certificate was found at this lr; lr = {best.certificate.lr} has one")
    return declined("the search found no certificate that the checker accepts")


def _certify(statement: Statement, setting: Setting, lr: Exact | None, digits: int) -> Check | None:
    for wide in (False, True) if search.fits_floats(setting, lr) else (True,):
        with precision(search.search_bits(setting)):
            estimate = _log_bound(search.Estimator(statement, setting.values, wide=wide))
            draft = (_in_mean if statement is MEAN else _stopped)(estimate, setting, lr, min(digits, 4))
        if draft and (check := search.with_least_bound(draft, digits)):
            return check
    return None


def _log_bound(x: search.Estimator) -> Callable[..., float]:
    """From the logarithms of the other inputs to that of "S_needed"; infinite if a condition fails."""
    needs = x.function("S_needed", *(name for name in x.statement.conditions if name != "average"))

    def estimate(**logarithms: float) -> float:
        try:
            for name, log in logarithms.items():
                x.values[name] = x.exp(log)
            needed, *margins = needs(x.values)
            if not all(margin > 0 for margin in margins):
                return math.inf
            return -MAX_LOGARITHM if needed == 0 else x.log(needed)
        except search.OUTSIDE:
            return math.inf

    return estimate


def _best_stepsize(bound: Callable[[float], float], setting: Setting) -> float | None:
    """The logarithm of the best lr. Every condition holds on an interval of stepsizes that starts at 0."""
    high = math.log(2) - logarithm(setting.L0) + (0 if setting.B >= 1 else logarithm(setting.values["T"]))
    depth = 1.0
    while bound(high - depth) == math.inf:
        if (depth := 2 * depth) > MAX_LOGARITHM:
            return None
    lowest = high - 2 * depth - logarithm(setting.values["T"]) - 200
    return minimise(bound, high - depth, lowest, high, 1e-4)


def _printable(log_lr: float, digits: int) -> Exact:
    return round_down(arb(log_lr - 1e-6).exp(), digits)


def _in_mean(
    estimate: Callable[..., float], setting: Setting, lr: Exact | None, digits: int
) -> Certificate | None:
    if lr is None:
        if (best := _best_stepsize(lambda x: estimate(lr=x), setting)) is None:
            return None
        lr = _printable(best, digits)
    return Certificate(MEAN, setting, {"lr": lr}, {"S": exact(1)})


def _stopped(
    estimate: Callable[..., float], setting: Setting, lr: Exact | None, digits: int
) -> Certificate | None:
    """G must exceed the gradient norm that the gap allows. The search is over how far, in logarithms."""
    floor = logarithm(largest_grad_norm(setting.values) or setting.L0 / setting.values["T"] * "1e-20")
    near, far = 1e-9 * (1 + abs(floor) / 1000), 200 + 2 * logarithm(setting.values["T"])

    def log_G(x: float) -> float:
        return floor + math.exp(x)

    def best_at(x: float) -> tuple[float, float]:
        """The logarithms of the least bound with this G, and of its lr."""
        log_lr = _best_stepsize(lambda y: estimate(lr=y, G=log_G(x)), setting)
        return (math.inf, -math.inf) if log_lr is None else (estimate(lr=log_lr, G=log_G(x)), log_lr)

    limits = math.log(near), math.log(far)
    start = next((x for x in (-1, -5, -12) if best_at(x)[0] < math.inf), None)
    if start is None:
        return None
    x = minimise(lambda x: best_at(x)[0], start, *limits, 0.01)
    lr = lr or _printable(best_at(x)[1], digits)

    def holds(x: float) -> bool:
        return estimate(lr=logarithm(lr), G=log_G(x)) < math.inf

    if not holds(x):  # this lr is above the best one: look for a G that admits it
        x = minimise(
            lambda x: -_largest_stepsize(partial(estimate, G=log_G(x)), best_at(x)[1], lr), x, *limits, 0.01
        )
        if not holds(x):
            return None
    G = round_up(arb(log_G(edge(holds, x, limits[0], 1e-8))).exp(), 12 + len(str(int(abs(floor)))))
    return Certificate(STOPPED, setting, {"lr": lr}, {"G": G, "S": exact(1)})


def _largest_stepsize(estimate: Callable[..., float], inside: float, wanted: Exact) -> float:
    if inside == -math.inf:
        return inside
    return edge(lambda x: estimate(lr=x) < math.inf, inside, logarithm(wanted) + 0.1, 1e-4)


THEOREM = Theorem(
    identity=IDENTITY,
    claims=(STOPPED.claim, MEAN.claim),
    solve=solve,
    choose=lambda _, request: _statement(request).claim,
    statements=(STOPPED, MEAN),
)
