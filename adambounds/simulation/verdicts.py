"""Whether runs agree with a claimed bound, with claimed constants, and with each theorem."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.bounds.questions import guarantees
from adambounds.errors import InputError
from adambounds.setting import Setting
from adambounds.simulation.plan import Problem
from adambounds.simulation.rounding import amplified_error, errors_of_run
from adambounds.simulation.statistics import Estimate
from adambounds.theorems.claims import Claim, Criterion
from adambounds.theorems.result import Result

if TYPE_CHECKING:
    from adambounds.simulation.runs import Runs

Status = Literal["consistent", "refuted", "uninformative"]

OUT_OF_REACH = exact("1e-4")
"""Runs that stay this far below a bound would stay below it if it were wrong, too."""

_LEAST_ERROR = 1e-4  # as a share of a statistic, for rounding that the estimates miss


class Verdict(NamedTuple):
    """``bound`` is None when the claim does not cover this run. ``ratio`` is the estimate over it.

    An "E" in ``statistic`` marks a bound on the mean over runs. Any other is on the (1 - delta)-quantile.
    """

    source: str
    label: str
    statistic: str
    status: Status
    reason: str
    bound: Exact | None = None
    ratio: Exact | None = None
    detail: str = ""
    vacuous: bool = False

    def as_dict(self) -> dict[str, Any]:
        numbers = {"bound": self.bound, "ratio": self.ratio}
        return self._asdict() | {
            k: None if x is None else rounded_text(x, 6, UP, scientific=True) for k, x in numbers.items()
        }


def judge(
    bound: Exact, estimate: Estimate, error: Callable[[], float], power: int = 1
) -> tuple[Status, str, Exact, Exact | None]:
    """The status, reason, bound and ratio, for a bound on a power of what is estimated.

    Refuted or consistent only if the whole confidence interval lies on one side of the bound. To refute,
    it must also be finite and stay there when the rounding ``error`` is taken off.
    """

    def passes(level: float) -> bool:
        return 0 < level < math.inf and exact(level) ** power > bound

    ratio = exact(estimate.value) ** power / bound if math.isfinite(estimate.value) and bound else None
    status: Status = "uninformative"
    if passes(estimate.low) and passes(estimate.low - error()):
        status, reason = "refuted", "the interval lies above it"
    elif passes(estimate.low):
        reason = "rounding could explain the excess"
    elif not math.isfinite(estimate.high):
        reason = "too few runs" if estimate.caveat.startswith("too few") else "the interval has no upper end"
    elif passes(estimate.high):
        reason = "the interval does not lie below it"
    elif ratio is not None and ratio < OUT_OF_REACH:
        reason = "far above every run"
    else:
        status, reason = "consistent", "the interval lies below it"
    return status, reason, bound, ratio


def bound_verdict(
    runs: Runs, source: str, label: str, bound: Exact, measure: str, criterion: Criterion, power: int = 1
) -> Verdict:
    """``measure`` is the attribute of the runs that the bound is about."""
    estimate = runs.estimate(measure, criterion)

    def error() -> float:
        nearest = int(np.nanargmin(np.abs(getattr(runs, measure) - estimate.low)))
        errors = errors_of_run(runs.plan, nearest)
        if measure == "max_psi":
            own = errors.value
        elif measure in ("stationarity", "weighted_square"):
            own = (2 * math.sqrt(estimate.low) + errors.gradient) * errors.gradient
        else:
            own = errors.gradient
        own += amplified_error(runs.plan, nearest, lambda x: getattr(replace(runs, outcome=x), measure))
        return own + estimate.low * max(_LEAST_ERROR, runs.plan.T * 2.0**-52)

    return Verdict(source, label, _about(measure, criterion, power), *judge(bound, estimate, error, power))


def _about(measure: str, criterion: Criterion, power: int) -> str:
    name = measure.replace("psi", "Psi").replace("_", " ")
    if criterion == "expectation":
        name = f"E {name}"
    return name if power == 1 else f"({name})^{power}"


def theorem_verdicts(runs: Runs) -> list[Verdict]:
    """For each claim that a theorem proves of exactly this algorithm, or else for why it proves none."""
    if runs.plan.reshuffle:
        detail = "the theorems need a fresh batch at every step, not reshuffling"
    else:
        try:
            if results := guarantees(runs.setting, runs.algorithm):
                return list(_verdicts_on(results, runs))
            detail = f"no theorem is about {runs.algorithm.name} with these hyperparameters"
        except InputError as error:
            detail = str(error)
    return [Verdict("theorems", "", "stationarity", "uninformative", "none applies", detail=detail)]


def _verdicts_on(results: Sequence[Result], runs: Runs) -> Iterator[Verdict]:
    for name in dict.fromkeys(result.theorem for result in results):
        own = [result for result in results if result.theorem == name]
        if not any(result.guaranteed for result in own):
            about = _about(*_measured(own[0].claim))
            yield Verdict(name, "", about, "uninformative", "outside the theorem", detail=own[0].reason)
        for result in own:
            if result.guaranteed:
                yield from _verdicts_on_bounds(result, runs)


def _measured(claim: Claim) -> tuple[str, Criterion, int]:
    return claim.statistic.measure, claim.criterion, claim.statistic.power


def _verdicts_on_bounds(result: Result, runs: Runs) -> Iterator[Verdict]:
    name, label = result.theorem, result.label
    verdict = bound_verdict(runs, name, label, result.printed_bound, *_measured(result.claim))
    yield verdict._replace(vacuous=bool(result.vacuous))
    plan, height = runs.plan, result.text("height")
    is_measured = result.identity.family.height_at == ("z_t" if plan.is_algorithm_1 else "theta_t")
    if height and is_measured and result.claim.criterion == "probability" and plan.problem.knows_f_star:
        yield bound_verdict(runs, name, label, exact(height), "max_psi", "probability")


def constants_verdict(problem: Problem, constants: Setting) -> Verdict:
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
