"""Whether runs agree with a claimed bound on a quantile."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import UP, round_up, rounded_text
from adambounds.errors import InputError
from adambounds.setting import Setting
from adambounds.simulation.statistics import Estimate

Status = Literal["consistent", "refuted", "uninformative"]

OUT_OF_REACH = exact("1e-6")
"""Runs that stay this far below a bound would stay below it if it were wrong, too."""

_ROUNDING = 1 + 1e-9  # runs are in floats: a bound that they pass by less than this stands
_SURELY_BELOW_OVERFLOW = sys.float_info.max / 1e13


class Verdict(NamedTuple):
    """``bound`` is None when the claim does not cover this run. ``ratio`` is the measured quantile over it."""

    source: str
    label: str
    statistic: str
    status: Status
    reason: str
    bound: Exact | None = None
    ratio: Exact | None = None

    def as_dict(self) -> dict[str, Any]:
        numbers = {"bound": self.bound, "ratio": self.ratio}
        return self._asdict() | {
            k: None if x is None else rounded_text(x, 16, UP, scientific=True) for k, x in numbers.items()
        }


def judge(source: str, label: str, statistic: str, bound: Exact, quantile: Estimate) -> Verdict:
    """Refuted or consistent only if the whole confidence interval lies on one side of the bound."""
    ratio = exact(quantile.value) / bound if quantile.value < float("inf") and bound else None
    status: Status = "uninformative"
    if bound < min(quantile.low, _SURELY_BELOW_OVERFLOW) / _ROUNDING:
        status, reason = "refuted", "more than a share delta of runs exceeds it"
    elif bound < quantile.high:
        reason = quantile.caveat or "the interval does not lie below it"
    elif ratio is not None and ratio < OUT_OF_REACH:
        reason = "so far above the runs that they cannot test it"
    else:
        status, reason = "consistent", "the interval lies below it"
    return Verdict(source, label, statistic, status, reason, bound, ratio)


def guarantees(setting: Setting, alpha_bar: Exact | None) -> Iterator[tuple[str, Any]]:
    """Each theorem's result at this stepsize, or at its own; or else the text of its objection."""
    from adambounds.bounds.bound import THEOREMS, bound

    for name in THEOREMS:
        try:
            result = bound(setting, theorem=name, alpha_bar=alpha_bar)
        except InputError as error:
            yield name, str(error)
        else:
            yield name, result if result.guaranteed else result.reason


def theorem_verdicts(setting: Setting, alpha_bar: Exact, quantiles: dict[str, Estimate]) -> Iterator[Verdict]:
    """``quantiles`` holds those of "stationarity" and, if f* is known, of "max Psi"."""
    for name, result in guarantees(setting, alpha_bar):
        if isinstance(result, str):
            yield Verdict(name, "", "stationarity", "uninformative", f"outside the theorem: {result}")
            continue
        limits = {"stationarity": result.bound, "max Psi": result.height}
        for statistic, quantile in quantiles.items():
            yield judge(name, result.label, statistic, round_up(limits[statistic], 16), quantile)


def constants_verdict(problem: Any, constants: Setting) -> Verdict:
    return Verdict("claimed constants", "", "the assumptions", "uninformative", "not tested")
