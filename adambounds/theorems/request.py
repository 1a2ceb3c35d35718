"""What the user asks of a theorem, beyond the setting."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, get_args

from adambounds.algorithms.base import plain, read_decay, read_flag
from adambounds.algorithms.schedules import Schedule, ScheduleLike, read_schedule
from adambounds.arithmetic.exact import Exact, Numeral
from adambounds.arithmetic.reading import integer, positive
from adambounds.caching import cached_property
from adambounds.errors import expect, one_of, refuse, unknown
from adambounds.parameters import PARAMETERS
from adambounds.theorems.claims import Criterion

DIGITS = 6
MAX_DIGITS = 1000
NUMBERS = ("alpha_bar", "lr", "beta2", "A_tail", "target")
"""The options that a table can vary."""
HYPERPARAMETERS = ("alpha_bar", "lr", "beta2", "schedule", "bias_correction")
"""The options that describe the user's algorithm."""
_WORDS = ("criterion", "statistic", "digits", "route", "tune", "schedule", "bias_correction", "theorem")


@dataclass(frozen=True)
class Request:
    """Checked options. What is None is left to the theorem, and so is ``criterion`` unless it was given."""

    criterion: Criterion = "probability"
    criterion_given: bool = False
    statistic: str | None = None
    alpha_bar: Exact | None = None
    lr: Exact | None = None
    beta2: Exact | None = None
    schedule: Schedule | None = None
    bias_correction: bool | None = None
    A_tail: Exact | None = None
    target: Exact | None = None
    digits: int = DIGITS
    route: str | None = None
    tune: tuple[str, ...] = ()

    @cached_property
    def numbers(self) -> dict[str, Exact]:
        """Those of ``NUMBERS`` that were given."""
        return {name: value for name in NUMBERS if (value := getattr(self, name)) is not None}

    @cached_property
    def options(self) -> dict[str, Any]:
        """Those that were given, of the options that only some theorems take."""
        names = (*HYPERPARAMETERS, "A_tail")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def stepsize(self) -> Exact | None:
        """In whichever of its two forms it was given."""
        return self.alpha_bar or self.lr

    def as_dict(self) -> dict[str, Any]:
        given = {name: plain(value) for name, value in (self.numbers | self.options).items()}
        if self.tune:
            given["tune"] = list(self.tune)
        return {**given, "digits": self.digits}


def read_number(name: str, value: Numeral) -> Exact:
    """One of ``NUMBERS``."""
    return read_decay(value, name) if name == "beta2" else positive(value, name)


def read_request(
    criterion: str | None = None,
    digits: Numeral = DIGITS,
    *,
    statistic: str | None = None,
    route: str | None = None,
    tune: str | Iterable[str] = (),
    schedule: ScheduleLike = None,
    bias_correction: bool | None = None,
    **numbers: Numeral | None,
) -> Request:
    """A request from users' values. Whether some theorem takes them is for ``registry.chosen`` to say."""
    if criterion is not None:
        one_of("criterion", criterion, get_args(Criterion))
    for name, word in {"route": route, "statistic": statistic}.items():
        if word is not None:
            expect(str, name, word)
    for name in sorted(numbers.keys() - NUMBERS):
        if name in PARAMETERS:
            raise refuse(name, numbers[name], f"belongs to the setting: use setting.replace({name}=...)")
        raise unknown("option", name, (*NUMBERS, *_WORDS))
    given: dict[str, Any] = {k: read_number(k, v) for k, v in numbers.items() if v is not None}
    if "alpha_bar" in given and "lr" in given:
        raise refuse("lr", numbers["lr"], "give either lr or alpha_bar, since lr = alpha_bar/sqrt(T)")
    if "A_tail" in given and criterion != "expectation":
        raise refuse("A_tail", numbers["A_tail"], "applies only with criterion = expectation")
    if criterion:
        given |= {"criterion": criterion, "criterion_given": True}
    if bias_correction is not None:
        given["bias_correction"] = read_flag(bias_correction, "bias_correction")
    return Request(
        statistic=statistic,
        schedule=read_schedule(schedule),
        digits=integer(digits, "digits", 1, MAX_DIGITS),
        route=None if route == "best" else route,
        tune=_read_tune(tune),
        **given,
    )


@lru_cache(maxsize=64)
def plain_request(digits: int) -> Request:
    """The commonest request, read once."""
    return read_request(digits=digits)


def _read_tune(tune: str | Iterable[str]) -> tuple[str, ...]:
    if not isinstance(tune, Iterable):
        raise refuse("tune", tune, "must name what to tune, such as v_init or lr,eps")
    names = [str(name).strip() for name in (tune.split(",") if isinstance(tune, str) else tune)]
    return tuple(dict.fromkeys(name.replace("-", "_") for name in names if name))
