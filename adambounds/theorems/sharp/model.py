"""One route's conditions as functions of logarithms, where they are nearly linear. Untrusted."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from flint import arb

from adambounds.arithmetic.backends import BALLS, FLOATS
from adambounds.setting import Setting
from adambounds.theorems.search import logarithm
from adambounds.theorems.sharp.numerics import Triple
from adambounds.theorems.sharp.statement import STATEMENTS

_OUTPUTS = ("cost", "U", "Q_needed", "S_needed", "reach")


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
        self.logs: Mapping[str, float] = {k: logarithm(v) for k, v in setting.values.items() if v}
        if not setting.gap:
            self._inputs["gap"] = self.exp(self._negligible_gap())
        self.gap = self._inputs["gap"]
        self.floor = self._least_gradient()
        (chi,) = formulas.function(("chi",), branch, backend)(self._inputs)
        self.ceiling = math.inf if route == "logarithmic" else -self.log(chi)

    def _negligible_gap(self) -> float:
        """With gap = 0 the best stepsize is 0. A gap far below the cost of the noise stands in for it."""
        logs = self.logs
        noise = min(logs.get("C", math.inf), logs["v_init"])
        return 2 * noise - logs["v_init"] - logs["T"] - max(logs["L0"], logs["Lp"]) - 40

    def _least_gradient(self) -> float:
        """The log G_z at which U is the gap, by the secant method from below."""
        target = self.log(self.gap)

        def shortfall(g: float) -> float:
            return target - self.log(self._height({**self._inputs, "G_z": self.exp(g)})[0])

        g = (target + self.logs["L0"]) / 2
        missing, slope, least_slope = shortfall(g), 2.0, min(1, 2 - float(self.setting.p))
        for _ in range(100):
            if abs(step := missing / slope) < 1e-11 * (1 + abs(g)):
                break
            g, before, missing = g + step, missing, shortfall(g + step)
            slope = min(2, max((before - missing) / step, least_slope))
        return g

    def share(self, shares: Triple) -> None:
        """Fix the logarithms of delta1, eta and eta_prime for the calls of ``needs`` that follow."""
        self._inputs["delta1"], self._inputs["eta"], self._inputs["eta_prime"] = map(self.exp, shares)

    def needs(self, a: float, g: float, q: float, s: float) -> tuple[Any, ...]:
        """D - gap, U, Q_needed, S_needed and reach, from the logarithms of alpha_bar, G_z, Q and S."""
        x, exp = self._inputs, self.exp
        x["alpha_bar"], x["G_z"], x["Q"], x["S"] = exp(a), exp(g), exp(q), exp(s)
        return self._needs(x)
