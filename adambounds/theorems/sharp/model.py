"""One route's conditions as functions of logarithms, where they are nearly linear. Untrusted."""

import math
from typing import Any, NamedTuple

from flint import arb

from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_down
from adambounds.setting import Setting
from adambounds.theorems.search import Estimator, logarithm
from adambounds.theorems.sharp.statement import STATEMENTS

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


class Model(Estimator):
    """log G_z must lie above ``floor``, for U to exceed the gap, and below ``ceiling``, for c > 0."""

    def __init__(self, setting: Setting, route: str, *, wide: bool) -> None:
        super().__init__(STATEMENTS[route], setting.values, wide=wide)
        self.setting, self.route = setting, route
        self._needs = self.function("cost", "U", "Q_needed", "S_needed", "reach")
        self._height, self._reach = self.function("U"), self.function("reach")
        if not setting.gap:
            self.values["gap"] = self.exp(self._negligible_gap())
        self.gap = self.values["gap"]
        self.floor = self._least_gradient()
        self.ceiling = math.inf if route == "logarithmic" else -self.log(*self.function("chi")(self.values))
        L, L_min = self.function("L", "L_min")({**self.values, "G_z": self.exp(self.floor)})
        self._log_top_price = 1 + self.log(L / L_min)

    def _negligible_gap(self) -> float:
        """With gap = 0 the best stepsize is 0. A gap far below the cost of the noise stands in for it."""
        logs = self.logs
        noise = min(logs["C"], logs["v_init"]) if self.setting.C else logs["v_init"]
        return 2 * noise - logs["v_init"] - logs["T"] - max(logs["L0"], logs["Lp"]) - 40

    def _least_gradient(self) -> float:
        """The log G_z at which U is the gap, by the secant method from below."""
        target = self.log(self.gap)

        def shortfall(log_G_z: float) -> float:
            return target - self.log(self._height({**self.values, "G_z": self.exp(log_G_z)})[0])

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
        x, exp = self.values, self.exp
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
            value = self.values[name]
            numbers[name] = round_down(arb(value), _CHOICE_DIGITS) if value > 0 else Exact(0)
            self.values[name] = self.exp(logarithm(numbers[name])) if numbers[name] else 0
        return numbers

    def log_local_limit(self, log_Q: float) -> float:
        """The logarithm of the largest alpha_bar that condition 2 allows, if p > 0."""
        self.values["alpha_bar"], self.values["Q"] = 1, self.exp(log_Q)
        return -self.log(self._reach(self.values)[0])

    def needs(self, log_alpha_bar: float, log_G_z: float, log_Q: float, log_S: float) -> tuple[Any, ...]:
        """D - gap, U, Q_needed, S_needed and reach."""
        x, exp = self.values, self.exp
        x["alpha_bar"], x["G_z"], x["Q"], x["S"] = exp(log_alpha_bar), exp(log_G_z), exp(log_Q), exp(log_S)
        return self._needs(x)
