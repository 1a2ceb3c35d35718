"""The stock bound for the checker: its algorithms, its claims, and the inputs of ``theory.stock``."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm, complement, read_decay, read_flag
from adambounds.algorithms.schedules import Schedule, read_schedule
from adambounds.arithmetic.exact import Exact, exact, positive
from adambounds.arithmetic.generated import Generated
from adambounds.errors import refuse
from adambounds.setting import Setting
from adambounds.theorems.certificate import Case, Certificate, Statement
from adambounds.theorems.claims import (
    MEAN_SQUARE,
    OURS,
    SQUARED_MEAN,
    Claim,
    Criterion,
    Family,
    Hypothesis,
    Identity,
    Statistic,
)
from adambounds.theorems.result import Result

WEIGHTED_MEAN = Statistic(
    "squared_weighted_mean",
    "the square of the mean gradient norm, weighted by the learning rate",
    "sum_{t<=T} lr_t |grad f(theta_t)| / sum_{t<=T} lr_t",
    "weighted_norm",
    2,
)


class StockAdam(Family):
    name = "stock Adam"
    description = "PyTorch's, at its defaults unless stated; RMSprop if there is no bias correction"
    reads = ("beta1", "eps")

    def hypotheses(self, algorithm: Algorithm, T: Exact) -> Iterator[Hypothesis]:
        if not isinstance(algorithm, Adam):
            yield Hypothesis("Adam or RMSprop", "fails", f"this is {algorithm.name}")
            return
        x, that = algorithm, Hypothesis.that
        yield that("T >= 10", T >= 10, f"the run has {T} steps")
        yield that("v starts at 0", not x.v_init, f"it starts at {x.v_init}")
        yield that(
            "bias correction, or no momentum",
            x.bias_correction or not x.beta1,
            "the momentum is not divided by 1 - beta1^t",
        )
        yield that("beta1 < beta2", x.kappa < complement(x.beta1, "beta1"), "m remembers for longer than v")
        decay = "put the penalty in the loss and its constants"
        if x.decoupled:
            decay = "AdamW pulls the weights towards 0, so no bound in these constants can hold for it"
        yield that("no weight decay", not x.weight_decay, decay)
        yield that("no AMSGrad", not x.amsgrad, "the proof needs v to forget, and its maximum does not")
        yield that("no clipping", not x.clip, "a clipped gradient is biased")
        if x.schedule and x.schedule.factors:
            yield that(
                "a factor for each step",
                _is_complete(x.schedule.factors, T),
                f"the {len(x.schedule.factors)} factors end before the run, or are all 0 during it",
            )

    def question(self, algorithm: Adam, setting: Setting) -> tuple[Setting, dict[str, Any]]:
        options = {name: getattr(algorithm, name) for name in ("lr", "beta2", "schedule", "bias_correction")}
        return setting.replace(beta1=algorithm.beta1, eps=algorithm.eps), options

    def member(self, setting: Setting, choices: Mapping[str, Any]) -> Adam:
        return Adam().replace(beta1=setting.beta1, eps=setting.eps, **choices)

    def settings(self, result: Result) -> dict[str, str | None]:
        if not isinstance(adam := result.algorithm, Adam):
            return {}
        shown = {name: str(getattr(adam, name)) for name in ("beta1", "beta2", "eps")}
        return {**shown, "schedule": str(adam.schedule or "constant")}


IDENTITY = Identity(
    "stock", "the stock bound", OURS, StockAdam(), "3.1 to 3.3; in expectation p = 0 and a bounded variance"
)


def _is_complete(factors: Sequence[float], T: Exact) -> bool:
    """A run makes T - 1 steps. A missing last factor is 0."""
    return len(factors) + 1 >= T and any(factors[: int(T)])


@lru_cache(maxsize=2)
def _listed_numbers(schedule: Schedule, T: Exact) -> dict[str, Exact]:
    """The seven numbers of a listed schedule, each on its safe side."""
    if not _is_complete(schedule.factors, T):
        raise refuse("schedule", schedule, f"must have a factor for each of {T} - 1 steps, and one above 0")
    factors = (*schedule.factors, 0.0)[: int(T)]
    peak = max(factors)
    shape = [factor / peak for factor in factors]
    ceiling = list(accumulate(reversed(shape), max))
    changes = [after - before for before, after in pairwise(shape)]
    rise = math.fsum(change for change in changes if change > 0)
    upper = {
        "T1": math.fsum(ceiling),
        "T2": math.fsum(level * level for level in ceiling),
        "rise": rise,
        "fall": -math.fsum(change for change in changes if change < 0),
        "climb": shape[0] + rise,
    }
    error = Fraction(len(shape), 2**49)  # each term is at most 1, and has a few roundings of 2^-53
    numbers = {"peak": Fraction(peak), "T0": Fraction(math.fsum(shape)) - error}
    numbers |= {name: Fraction(value) + error for name, value in upper.items()}
    return {f"listed_{name}": exact(value) for name, value in numbers.items()}


def inputs(setting: Setting, choices: Mapping[str, Any]) -> dict[str, Exact]:
    """What the formulas read, beyond the setting's values and a certificate's numbers."""
    given, schedule = setting.values, choices.get("schedule")
    flags = {
        "is_corrected": choices["bias_correction"],
        "has_C_coord": "C_coord" in given,
        "has_C4": "C4" in given,
        "has_G": given.keys() >= {"G_coord", "G_sample", "G_slope"},
    }
    values = {name: given.get(name, exact(0)) for name in ("C4", "G_coord", "G_sample", "G_slope")}
    values |= {"lr": choices["lr"], "kappa": complement(choices["beta2"], "beta2")}
    if schedule:
        flags |= {"is_cosine": schedule.kind == "cosine", "is_listed": schedule.kind == "given"}
        values["warmup"] = exact(schedule.warmup)
        if schedule.kind == "given":
            values |= _listed_numbers(schedule, given["T"])
    return values | {name: exact(int(flag)) for name, flag in flags.items()}


def _cases(certificate: Certificate) -> list[Case]:
    return [inputs(certificate.setting, certificate.choices)]


def _read_schedule(value: Any, name: str) -> Schedule:
    """A saved file's factors arrive as text."""
    try:
        schedule = read_schedule([float(factor) for factor in value] if isinstance(value, list) else value)
    except (TypeError, ValueError):
        schedule = None
    if schedule is None:
        raise refuse(name, value, "must be warmup:STEPS, cosine, cosine:STEPS or a list of factors")
    return schedule


def _definitions(method: str, criterion: str, is_scheduled: bool) -> Mapping[Any, Any]:
    from adambounds.theory import stock

    return stock.definitions(method, criterion, is_scheduled)


NUMBERS = {
    "passive": ("c", "eta", "rho", "knee", "lam"),
    "passive-square": ("c", "eta", "rho", "knee", "z"),
    "small-eps": ("c", "eta"),
    "large-eps": (),
}
"""Each method of proof, and the numbers that it adds to D and S."""


def _conditions(method: str, in_probability: bool) -> dict[str, str]:
    """The names of the margins in ``theory.stock``, and what each says when it is positive."""
    is_passive, conditions = method.startswith("passive"), {}
    if is_passive or not in_probability:
        conditions["smoothness"] = "p = 0"
    if in_probability:
        conditions["confidence"] = "delta1 < delta"
    else:
        conditions["variance"] = "one number bounds the variance everywhere"
    if is_passive:
        conditions |= {
            "correction": "both moments are bias-corrected",
            "momentum": "beta1 < beta2^(3/2)",
            "level": "s < c",
            "storage": "room > 0",
            "descent": "eta + eta2 < 1",
            "weights": "knee < 1",
            "conversion": "k lam < 1" if method == "passive" else "s^2 < z",
        }
    else:
        conditions |= {
            "correction": "both moments are bias-corrected, or beta1 = 0",
            "momentum": "beta1 < beta2",
            "descent": "eta < 1" if method == "small-eps" else "o < 1",
        }
    if method == "passive-square":
        conditions["moments"] = "C4, G_coord, G_sample and G_slope are given"
    if in_probability and not is_passive:
        conditions |= {"height": "D < U", "locality": "p = 0, or a step is shorter than 1/Lp"}
    return conditions | {"budget": "D_needed < D", "average": "S_needed < S"}


def _statement(method: str, statistic: Statistic, criterion: Criterion) -> Statement:
    """Only a statement about the weighted mean takes a schedule."""
    in_probability, is_scheduled = criterion == "probability", statistic is WEIGHTED_MEAN
    route, numbers = "mean-square" if statistic is MEAN_SQUARE else method, NUMBERS[method]
    choices: dict[str, Any] = {"lr": positive, "beta2": read_decay, "bias_correction": read_flag}
    if in_probability:
        route += "-stopped"
        numbers += ("delta1",) if method == "passive" else ("delta1", "G")
    if is_scheduled:
        route += "-scheduled"
        choices["schedule"] = _read_schedule
    return Statement(
        identity=IDENTITY,
        route=route,
        claim=Claim(statistic, criterion),
        formulas=Generated(f"stock-{route}", partial(_definitions, method, criterion, is_scheduled)),
        numbers=(*numbers, "D", "S"),
        conditions=_conditions(method, in_probability),
        choices=choices,
        cases=_cases,
        heights=("F_max",) if in_probability else (),
    )


_CRITERIA: tuple[Criterion, ...] = ("expectation", "probability")

METHODS = {
    _statement(method, statistic, criterion): method
    for statistic in (SQUARED_MEAN, WEIGHTED_MEAN)
    for criterion in _CRITERIA
    for method in NUMBERS
    if (method, criterion) != ("passive-square", "probability")
} | {_statement("passive-square", MEAN_SQUARE, "expectation"): "passive-square"}
"""Every statement, and the method that proves it."""
