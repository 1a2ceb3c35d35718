"""The stock bound's routes, as statements for the checker, and the inputs of ``theory.stock``."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any

from adambounds.algorithms.base import read_decay, read_flag
from adambounds.algorithms.schedules import Schedule
from adambounds.arithmetic.exact import Exact, complement, exact
from adambounds.arithmetic.generated import Generated
from adambounds.arithmetic.reading import positive
from adambounds.errors import refuse
from adambounds.setting import Setting
from adambounds.theorems.certificate import Case, Certificate, Statement
from adambounds.theorems.claims import MEAN_SQUARE, SQUARED_MEAN, Claim, Criterion, Statistic
from adambounds.theorems.stock.family import IDENTITY, WEIGHTED_MEAN, read_saved_schedule


@lru_cache(maxsize=2)
def _listed_numbers(schedule: Schedule, T: Exact) -> dict[str, Exact]:
    """The seven numbers of a listed schedule, each on its safe side."""
    factors = (*schedule.factors, 0.0)  # a run makes T - 1 steps, so the last factor may be missing
    if len(factors) < T or not any(factors := factors[: int(T)]) or min(factors) < 0:
        raise refuse("schedule", schedule, f"must have a factor for each of {T} - 1 steps, and one above 0")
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
    given, schedule = setting.parameters, choices.get("schedule")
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
        choices["schedule"] = read_saved_schedule
    return Statement(
        identity=IDENTITY,
        route=route,
        claim=Claim(statistic, criterion),
        formulas=Generated(f"stock-{route}", partial(_definitions, method, criterion, is_scheduled)),
        numbers=(*numbers, "D", "S"),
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
