"""Whether runs agree with a claimed bound on a quantile."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.bounds.questions import THEOREMS, bound
from adambounds.errors import InputError
from adambounds.setting import Setting
from adambounds.simulation.statistics import Estimate
from adambounds.theorems.result import Result

Status = Literal["consistent", "refuted", "uninformative"]

OUT_OF_REACH = exact("1e-4")
"""Runs that stay this far below a bound would stay below it if it were wrong, too."""

_ROUNDING = 1 + 1e-9  # runs are in floats: a bound that they pass by less than this stands
_SURELY_BELOW_OVERFLOW = sys.float_info.max / 1e13


class Verdict(NamedTuple):
    """``bound`` is None when the claim does not cover this run. ``ratio`` is the quantile over it."""

    source: str
    label: str
    statistic: str
    status: Status
    reason: str
    bound: Exact | None = None
    ratio: Exact | None = None
    detail: str = ""

    def as_dict(self) -> dict[str, Any]:
        numbers = {"bound": self.bound, "ratio": self.ratio}
        return self._asdict() | {
            k: None if x is None else rounded_text(x, 6, UP, scientific=True) for k, x in numbers.items()
        }


def judge(source: str, label: str, statistic: str, bound: Exact, quantile: Estimate) -> Verdict:
    """Refuted or consistent only if the whole confidence interval lies on one side of the bound."""
    ratio = exact(quantile.value) / bound if quantile.value < math.inf and bound else None
    status: Status = "uninformative"
    if bound < min(quantile.low, _SURELY_BELOW_OVERFLOW) / _ROUNDING:
        status, reason = "refuted", "the interval lies above it"
    elif bound < quantile.high:
        reason = "too few runs" if quantile.caveat else "the interval does not lie below it"
    elif ratio is not None and ratio < OUT_OF_REACH:
        reason = "far above every run"
    else:
        status, reason = "consistent", "the interval lies below it"
    return Verdict(source, label, statistic, status, reason, bound, ratio)


def guarantee(setting: Setting, theorem: str, alpha_bar: Exact | None) -> Result | str:
    """The theorem's result at this stepsize, or at its own; or else the text of its objection."""
    try:
        result = bound(setting, theorem=theorem, alpha_bar=alpha_bar)
    except InputError as error:
        return str(error)
    return result if result.guaranteed else result.reason


def theorem_verdicts(setting: Setting, alpha_bar: Exact, quantiles: dict[str, Estimate]) -> Iterator[Verdict]:
    """``quantiles`` holds those of "stationarity" and, if f* is known, of "max Psi"."""
    for name in THEOREMS:
        result = guarantee(setting, name, alpha_bar)
        if isinstance(result, str):
            yield Verdict(name, "", "stationarity", "uninformative", "outside the theorem", detail=result)
            continue
        limits = {"stationarity": result.text("bound"), "max Psi": result.text("height")}
        for statistic, quantile in quantiles.items():
            yield judge(name, result.label, statistic, exact(limits[statistic]), quantile)


def constants_verdict(problem: Any, constants: Setting) -> Verdict:
    """Constants can be false although their bound holds, so the assumptions are attacked directly too."""
    from adambounds.problems.falsify import falsify

    about = "claimed constants", "", "assumptions"
    try:
        found = falsify(problem, constants)
    except InputError as error:
        return Verdict(*about, "uninformative", "not tested", detail=str(error))
    if (witness := found.witness) is None:
        if untested := [finding.claim for finding in found.findings if not finding.is_tested]:
            detail = f"{', '.join(untested)} could not be evaluated"
            return Verdict(*about, "uninformative", "not tested", detail=detail)
        return Verdict(*about, "consistent", "a search found no witness")
    extent = f"by a factor {witness.ratio_text}" if witness.ratio < math.inf else "outright"
    detail = f"{witness.claim} fails {extent} at {witness.place('.6g')}"
    return Verdict(*about, "refuted", "a search found a witness", detail=detail)
