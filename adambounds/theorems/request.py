"""What the user asks of a theorem, beyond the setting."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, get_args

from adambounds.arithmetic.exact import Exact, Numeral, integer, positive
from adambounds.errors import refuse, unknown
from adambounds.setting import PARAMETERS

Criterion = Literal["probability", "expectation"]

DIGITS = 6
MAX_DIGITS = 1000
NUMBERS = ("alpha_bar", "lr", "A_tail", "target")
ROUTES = ("joint", "basic", "logarithmic")
TUNABLE = ("v_init", "beta1")


@dataclass(frozen=True)
class Request:
    """Checked options. With neither ``alpha_bar`` nor ``lr``, the theorem chooses the stepsize."""

    criterion: Criterion = "probability"
    alpha_bar: Exact | None = None
    lr: Exact | None = None
    A_tail: Exact | None = None
    target: Exact | None = None
    digits: int = DIGITS
    route: str | None = None
    tune: tuple[str, ...] = ()

    @cached_property
    def numbers(self) -> dict[str, Exact]:
        """Those of ``NUMBERS`` that were given."""
        return {name: value for name in NUMBERS if (value := getattr(self, name)) is not None}

    def as_dict(self) -> dict[str, Any]:
        numbers = {name: str(value) for name, value in self.numbers.items()}
        return {**numbers, "criterion": self.criterion, "digits": self.digits}


def read_request(
    criterion: str = "probability",
    digits: Numeral = DIGITS,
    route: str | None = None,
    tune: str | Iterable[str] = (),
    **numbers: Numeral | None,
) -> Request:
    """A request from users' values; ``numbers`` are those of ``NUMBERS``."""
    if not (numbers or tune or route) and type(digits) is int:
        return _plain_request(criterion, digits)
    if criterion not in get_args(Criterion):
        raise unknown("criterion", criterion, get_args(Criterion))
    if route not in (None, "best", *ROUTES):
        raise unknown("route", route, (*ROUTES, "best"))
    if not isinstance(tune, Iterable):
        raise refuse("tune", tune, f"must name what to tune: {', '.join(TUNABLE)}")
    for name in numbers.keys() - NUMBERS:
        if name in PARAMETERS:
            raise refuse(name, numbers[name], f"belongs to the setting: use setting.replace({name}=...)")
        raise unknown("option", name, (*NUMBERS, "criterion", "digits", "route", "tune", "theorem"))
    given: dict[str, Any] = {k: positive(v, k) for k, v in numbers.items() if v is not None}
    if "alpha_bar" in given and "lr" in given:
        raise refuse("lr", numbers["lr"], "give either lr or alpha_bar, since lr = alpha_bar/sqrt(T)")
    if "A_tail" in given and criterion != "expectation":
        raise refuse("A_tail", numbers["A_tail"], "applies only with criterion = expectation")
    names = [
        str(name).strip().replace("-", "_") for name in (tune.split(",") if isinstance(tune, str) else tune)
    ]
    for name in names:
        if name and name not in TUNABLE:
            raise unknown("parameter to tune", name, TUNABLE)
    tuned = tuple(name for name in TUNABLE if name in names)
    checked: Any = criterion
    return Request(checked, digits=integer(digits, "digits", 1, MAX_DIGITS), route=route, tune=tuned, **given)


@lru_cache(maxsize=64)
def _plain_request(criterion: str, digits: int) -> Request:
    return read_request(criterion, digits, lr=None)
