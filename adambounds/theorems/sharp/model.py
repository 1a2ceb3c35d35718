"""One route's conditions as functions of logarithms, where they are nearly linear. Untrusted."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from flint import arb

from adambounds.arithmetic.backends import BALLS, FLOATS
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_down
from adambounds.setting import Setting
from adambounds.theorems.search import logarithm
from adambounds.theorems.sharp.statement import STATEMENTS

_OUTPUTS = ("cost", "U", "Q_needed", "S_needed", "reach")
_CHOICE_DIGITS = 6
_MAX_TILT = 1e6  # roughly; a larger one changes nothing


class Choices(NamedTuple):
    """The numbers of a certificate that no condition determines, in the coordinates of the search."""

    log_odds: float
    """The logarithm of delta1 / (delta - delta1)."""
    log_eta: float
    log_eta_prime: float
    tilt_angle: float
    """0 is no tilt and pi/2 the greatest. An angle has no plateau at either end for a descent to stall on."""


class Model:
    """The formulas on floats or, if ``wide``, on balls used as floats with an unbounded exponent.

    ``floor`` and ``ceiling`` are the logarithms between which G_z must lie: U must exceed the gap, and c
    must be positive.
    """

    def __init__(self, setting: Setting, route: str, *, wide: bool) -> None:
        self.setting, self.route = setting, route
        self.exp: Callable[[float], Any] = (lambda x: arb(x).exp()) if wide else math.exp
        self.log: Callable[[Any], float] = logarithm if wide else math.log
        self._inputs: dict[str, Any] = (
            dict(setting.balls()) if wide else {name: float(value) for name, value in setting.values.items()}
        )
        formulas = STATEMENTS[route].formulas.program
        branch, backend = formulas.branch(setting.values), BALLS if wide else FLOATS
        self._needs = formulas.function(_OUTPUTS, branch, backend)
        self._height = formulas.function(("U",), branch, backend)
        self._reach = formulas.function(("reach",), branch, backend)
        self.logs: Mapping[str, float] = {k: logarithm(v) for k, v in setting.values.items() if v}
        if not setting.gap:
            self._inputs["gap"] = self.exp(self._negligible_gap())
        self.gap = self._inputs["gap"]
        self.floor = self._least_gradient()
        (chi,) = formulas.function(("chi",), branch, backend)(self._inputs)
        self.ceiling = math.inf if route == "logarithmic" else -self.log(chi)
        L, L_min = formulas.function(("L", "L_min"), branch, backend)(
            {**self._inputs, "G_z": self.exp(self.floor)}
        )
        self._log_top_price = 1 + self.log(L / L_min)

    def _negligible_gap(self) -> float:
        """With gap = 0 the best stepsize is 0. A gap far below the cost of the noise stands in for it."""
        logs = self.logs
        noise = min(logs.get("C", math.inf), logs["v_init"])
        return 2 * noise - logs["v_init"] - logs["T"] - max(logs["L0"], logs["Lp"]) - 40

    def _least_gradient(self) -> float:
        """The log G_z at which U is the gap, by the secant method from below."""
        target = self.log(self.gap)

        def shortfall(log_G_z: float) -> float:
            return target - self.log(self._height({**self._inputs, "G_z": self.exp(log_G_z)})[0])

        x = (target + self.logs["L0"]) / 2
        missing, slope, least_slope = shortfall(x), 2.0, min(1, 2 - float(self.setting.p))
        for _ in range(100):
            if abs(step := missing / slope) < 1e-11 * (1 + abs(x)):
                break
            x, before, missing = x + step, missing, shortfall(x + step)
            slope = min(2, max((before - missing) / step, least_slope))
        return x

    def choose(self, choices: Choices) -> None:
        """Fix delta1, eta, eta_prime and the tilt for the calls of ``needs`` that follow."""
        x, exp = self._inputs, self.exp
        x["delta1"] = x["delta"] / (1 + exp(-choices.log_odds))
        x["eta"], x["eta_prime"] = exp(choices.log_eta), exp(choices.log_eta_prime)
        weight = exp(self._log_top_price * math.sin(choices.tilt_angle) ** 2)  # about Omega_max
        room = exp(self._log_top_price) - weight
        x["tilt"] = (weight - 1) / (room + weight / _MAX_TILT)

    def choose_rounded(self, choices: Choices) -> dict[str, Exact]:
        """As ``choose``, at the decimal digits that are returned."""
        self.choose(choices)
        numbers = {}
        for name in ("delta1", "eta", "eta_prime", "tilt"):
            value = self._inputs[name]
            numbers[name] = round_down(arb(value), _CHOICE_DIGITS) if value > 0 else Exact(0)
            self._inputs[name] = self.exp(logarithm(numbers[name])) if numbers[name] else 0
        return numbers

    def log_local_limit(self, log_Q: float) -> float:
        """The logarithm of the largest alpha_bar that condition 2 allows, if p > 0."""
        self._inputs["alpha_bar"], self._inputs["Q"] = 1, self.exp(log_Q)
        return -self.log(self._reach(self._inputs)[0])

    def needs(self, log_alpha_bar: float, log_G_z: float, log_Q: float, log_S: float) -> tuple[Any, ...]:
        """D - gap, U, Q_needed, S_needed and reach."""
        x, exp = self._inputs, self.exp
        x["alpha_bar"], x["G_z"], x["Q"], x["S"] = exp(log_alpha_bar), exp(log_G_z), exp(log_Q), exp(log_S)
        return self._needs(x)
