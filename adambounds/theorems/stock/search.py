"""The search for a certificate of the stock bound. It only proposes: the checker decides.

It moves in logarithms, each measured from a natural scale, so that one start suits every problem. The budget
is not searched: at each point it is the least that pays for itself.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import complement, exact
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.setting import Setting
from adambounds.theorems import search
from adambounds.theorems.certificate import Certificate, Statement
from adambounds.theorems.checker import Check
from adambounds.theorems.search import MAX_LOGARITHM, logarithm
from adambounds.theorems.stock.simplex import Point, descend
from adambounds.theorems.stock.statement import METHODS, inputs

_FAILED = 1e8  # above the logarithm of every bound; what is added to it says by how much a point fails
_STARTS = {"c": 1.0, "eta": -0.5, "rho": -0.7, "knee": -6.0, "lam": 0.0, "z": 0.0, "delta1": 0.8}
_VALLEYS = {"knee": (-12, -3, -1, 0, 1.5), "eps": (-7, -6, -5, -4, -3, 0)}
_SCALES = ("sigma2", "sigma0", "A1", "U", "Lambda", "b_q", "A_q")
_WORTH_REFINING = 0.5  # how far above the best, in logarithms, a rough answer may lie; more if tuned
_LARGEST_EPS = math.log(1e4)  # over the size of a gradient: past this, Adam is SGD with momentum
_LEAST_KAPPA = math.log(1e-300)  # beta2 is written out in full


class Question(NamedTuple):
    setting: Setting
    choices: Mapping[str, Any]
    """Adam's lr, beta2, bias_correction and, if it has one, schedule."""
    tune: tuple[str, ...] = ()


def _share(x: float) -> float:
    """The logarithm of a number strictly between 0 and 1."""
    return -math.log1p(math.exp(-max(-30, min(x, 12))))


def _log_sum(x: float, y: float) -> float:
    """The logarithm of exp(x) + exp(y)."""
    return max(x, y) + math.log1p(math.exp(-abs(x - y)))


class Landscape(search.Estimator):
    """The logarithm of one statement's bound, as a function of its numbers and of what is tuned."""

    def __init__(self, statement: Statement, question: Question) -> None:
        self.question, self._method, setting = question, METHODS[statement], question.setting
        given = {**setting.values, **inputs(setting, question.choices)}
        super().__init__(statement, given, wide=not search.fits_floats(setting, *given.values()))
        self.names = [*(name for name in statement.numbers if name in _STARTS), *question.tune]
        margins = [name for name in statement.conditions if name not in ("budget", "average", "height")]
        self._scale_names = tuple(name for name in _SCALES if name in statement.formulas.program.names)
        self._scales = self.function(*self._scale_names)
        self._needs = self.function("D_needed", "S_needed", *margins)

        # Where the certificate has a G, that is solved for, and D is the height that it allows.
        self._budget = "G" if "G" in statement.numbers else "D"
        curvature, gap = logarithm(setting.L0), max(self.logs["gap"], self.logs["C"] - 200, -MAX_LOGARITHM)
        gap = gap if setting.gap or setting.C else -60.0
        self._gradient = max(curvature + gap, self.logs["C"]) / 2
        # The first slope is the steepest possible, so that the secant method does not overshoot.
        self._root, self._slope = ((curvature + gap) / 2, -2.0) if self._budget == "G" else (gap, -1.0)
        self._sgd_rate = min(-curvature, (gap - curvature - self.logs["T"]) / 2 - self._gradient)

    def start(self) -> Point:
        is_large = self._method == "large-eps"
        start = {**_STARTS, "lr": -1.0, "beta2": 0.0, "eps": 0.0 if is_large else -12.0}
        if self._method == "small-eps":
            start |= {"c": -0.5, "eta": 1.0}
        if "lr" in self.names:  # a small enough rate meets every condition that a rate can
            while start["lr"] > -1e3 and self([start[name] for name in self.names]) >= _FAILED:
                start["lr"] = 2 * start["lr"] - 1
        return [start[name] for name in self.names]

    def valleys(self, point: Point) -> list[Point]:
        """``point`` with one variable changed, of those that have plateaus or several local minima."""
        return [
            [*point[:index], other, *point[index + 1 :]]
            for index, name in enumerate(self.names)
            for other in _VALLEYS.get(name, ())
        ]

    def _set(self, name: str, log: float) -> None:
        self.logs[name], self.values[name] = log, self.exp(log)

    def _log(self, value: Any) -> float:
        return -math.inf if value == 0 else self.log(value)

    def _place(self, x: Mapping[str, float]) -> None:
        """Set whatever does not depend on the budget."""
        logs = self.logs
        if "eps" in x:
            self._set("eps", self._gradient + max(_LARGEST_EPS, logs["T"] / 4 + 5) - abs(2 * x["eps"]))
        if "beta2" in x:  # between 1/T and the largest 1 - beta2 that the momentum allows
            most = self._log(1 - self.values["beta1"]) - 0.5
            self._set(
                "kappa", most + min(max(-logs["T"], _LEAST_KAPPA) - most, -1) * math.exp(_share(x["beta2"]))
            )
        if "lr" in x:
            self._set("lr", self._sgd_rate + max(logs["eps"], self._gradient) + x["lr"])
        for name in x.keys() & {"eta", "knee"}:
            self._set(name, _share(x[name]))
        if "rho" in x:
            self._set("rho", x["rho"])
        if "delta1" in x:
            self._set("delta1", logs["delta"] + _share(x["delta1"]))

    def _shortfall(self, x: Mapping[str, float], budget: float) -> tuple[float, float]:
        """The logarithms of D_needed/D and of the bound, once the numbers that follow the budget are set."""
        logs = self.logs
        self._set(self._budget, budget)
        scale = dict(zip(self._scale_names, map(self._log, self._scales(self.values)), strict=True))
        if self._budget == "G":
            self._set("D", scale["U"] - 2e-7)
        s, lag = scale["sigma0"] + logs["kappa"] / 2, -self._log(1 - self.values["beta1"])
        if self._method == "small-eps":
            self._set("c", x["c"] + max(s + lag / 2, logs["eps"]))
        elif "c" in x:  # what curvature takes of the room, and the orders that noise and old momentum need
            lagging = scale["b_q"] + _log_sum(x["rho"], -x["rho"])
            curvature = scale["Lambda"] + _log_sum(0, lagging) - scale["A_q"] - math.log(2)
            old = (2 * scale["b_q"] + 2 * s + max(s, logs["eps"] + 1.4) - scale["A_q"] - 2.8) / 3
            spare = max(curvature - 5, s, s + (lag - scale["A_q"]) / 2 - 0.7, old)
            self._set("c", _log_sum(curvature, x["c"] + spare))
        if "lam" in x:
            level = max(scale["sigma2"] / 2, logs["c"] + 1, logs["eps"])
            balance = (logs["D"] - scale["A1"] - level) / 2 - 0.7
            self._set("lam", x["lam"] + min(balance, -1.5))
        if "z" in x:
            self._set("z", x["z"] + max(2 * s + 1.5, (logs["kappa"] + logs["C4"]) / 2, 2 * logs["eps"] - 9))
        needed, bound, *margins = self._needs(self.values)
        excess = max(self._log(needed) - logs["D"], -MAX_LOGARITHM)
        if all(margin > 0 for margin in margins):
            return excess, max(self._log(bound), -MAX_LOGARITHM)
        return excess, _FAILED + sum(self._log(1 - margin) for margin in margins if not margin > 0)

    def __call__(self, point: Sequence[float], tolerance: float = 3e-4) -> float:
        """By the secant method, from the last point's budget."""
        x = dict(zip(self.names, point, strict=True))
        budget, slope = self._root, self._slope
        try:
            self._place(x)
            excess, bound = self._shortfall(x, budget)
            for _ in range(30):
                if abs(excess) < tolerance or bound >= _FAILED:
                    break
                step = -excess / slope
                after, next_bound = self._shortfall(x, budget + step)
                slope = (after - excess) / step
                if not slope < -1e-3:  # the need grows as fast as the budget
                    break
                budget, excess, bound = budget + step, after, next_bound
        except search.OUTSIDE:
            return math.inf
        if not (excess < tolerance and bound < _FAILED):
            return max(bound, _FAILED) + max(0, excess) if math.isfinite(bound + excess) else math.inf
        if excess < -tolerance:  # any budget would do, as when there is no gap and no noise
            self._root = budget
            return bound
        self._root, self._slope = budget, slope
        return bound - excess / slope * (2 if self._budget == "G" else 1)

    def tuned(self, point: Point, retreat: float, digits: int) -> Question:
        """The question about the hyperparameters at ``point``, as short numerals, lr less ``retreat``."""
        self(point)
        setting, choices, tune = self.question
        chosen, value = dict(choices), {name: arb(self.logs[name]).exp() for name in ("lr", "kappa", "eps")}
        if "eps" in tune:
            setting = setting.replace(eps=round_up(value["eps"], 3))
        if "beta2" in tune:
            chosen["beta2"] = complement(round_up(value["kappa"], 3), "beta2")
        if "lr" in tune:
            chosen["lr"] = round_down(value["lr"] * math.exp(-retreat), min(digits, 4))
        return Question(setting, chosen)

    def certify(self, point: Point, digits: int) -> Check | None:
        """The first of ever larger budgets that the checker accepts."""
        self(point, 1e-7)
        x, numbers = dict(zip(self.names, point, strict=True)), self.statement.numbers[:-1]
        for extra in (2e-6, 1e-4, 1e-2, 0.1, 1):
            try:
                self._shortfall(x, self._root + extra)
            except search.OUTSIDE:
                return None
            values = {name: round_down(arb(self.logs[name]).exp(), 8) for name in numbers}
            if self._budget == "G":
                values["G"] = round_up(arb(self.logs["G"]).exp(), 8)
            setting, choices, _ = self.question
            draft = Certificate(self.statement, setting, choices, {**values, "S": exact(1)})
            if check := search.with_least_bound(draft, digits):
                return check
        return None


class _Candidate(NamedTuple):
    bound: float
    point: Point
    landscape: Landscape


def _improved(candidate: _Candidate, size: float, tolerance: float, steps: int) -> _Candidate:
    """One run of the simplex, with ``steps`` steps for each variable."""
    bound, point, landscape = candidate
    bound, point = min([(bound, point), *((landscape(other), other) for other in landscape.valleys(point))])
    found = descend(landscape, point, size, tolerance, steps * len(point))
    return _Candidate(*min((bound, point), found), landscape)


def _refined(candidate: _Candidate) -> _Candidate:
    """Restart the simplex, which stalls on ridges, for as long as that pays."""
    for size in (0.3, -0.3) * 6:
        before, candidate = candidate.bound, _improved(candidate, size, 1e-4, 20)
        if not before - candidate.bound > (0.002 if candidate.landscape.question.tune else 0.01):
            break
    return candidate


def _candidates(statements: Sequence[Statement], question: Question) -> list[_Candidate]:
    """Each route is followed a little way, and the promising ones to the end. The best comes first."""
    rough = []
    for statement in statements:
        landscape = Landscape(statement, question)
        start = _Candidate(math.inf, landscape.start(), landscape)
        rough.append(_improved(start, 0.7, 1e-2, 8 if question.tune else 4))
    least = min(candidate.bound for candidate in rough)
    limit = least + _WORTH_REFINING * (1 + len(question.tune) / 2) if least < _FAILED else math.inf
    found = [_refined(candidate) if candidate.bound < limit else candidate for candidate in rough]
    return sorted((each for each in found if each.bound < _FAILED), key=lambda candidate: candidate.bound)


def _retyped(statements: Sequence[Statement], best: _Candidate, digits: int) -> Check | None:
    """A fresh search at the tuned values, so that typing them in gives the same bound.

    The best lr may lie at the edge of a condition, which rounding can cross: then a smaller one is tried.
    """
    checks, tune = [], best.landscape.question.tune
    for retreat in (0, 0.003, 0.03, 0.3) if "lr" in tune else (0,):
        if check := certify(statements, best.landscape.tuned(best.point, retreat, digits), digits):
            checks.append(check)
            if logarithm(check.certificate.S) < best.bound + 0.02 + retreat:
                break
    return min(checks, key=lambda check: check.certificate.S, default=None)


def certify(statements: Sequence[Statement], question: Question, digits: int) -> Check | None:
    """The accepted certificate with the least bound that the search finds, on any of ``statements``."""
    with precision(search.search_bits(question.setting)):
        for best in _candidates(statements, question):
            check = (
                _retyped(statements, best, digits)
                if question.tune
                else best.landscape.certify(best.point, digits)
            )
            if check:
                return check
    return None
