"""The values that a table varies a parameter over."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Protocol

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import integer
from adambounds.arithmetic.rounding import round_down
from adambounds.errors import refuse

MAX_CELLS = 10**7


class Axis(Protocol):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Exact]: ...


@dataclass(frozen=True)
class LogRange:
    """``count`` values, evenly spaced in the logarithm and cut to short decimals, made as they are read."""

    first: Exact
    last: Exact
    count: int
    whole: bool

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Exact]:
        yield self.first
        with precision(512):
            step = (self.last / self.first).ball().log() / max(self.count - 1, 1)
            digits = max(6, 3 - int(float(abs(step).max(arb(1e-25)).log()) / 2.3))
            start = self.first.ball().log() + arb(10) ** -(digits + 4)  # so that 1e5 is not cut to 99999.9
        for index in range(1, self.count - 1):
            with precision(512):
                value = round_down((start + step * index).exp(), digits)
            yield exact(int(value)) if self.whole and value > 1 and not value.is_integer() else value
        if self.count > 1:
            yield self.last


@dataclass(frozen=True)
class LinearRange:
    """``count`` values, evenly spaced and exact, but for the cut to whole numbers."""

    first: Fraction
    last: Fraction
    count: int
    whole: bool

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Exact]:
        step = (self.last - self.first) / max(self.count - 1, 1)
        values = (self.first + step * index for index in range(self.count))
        return (exact(int(value) if self.whole else value) for value in values)


def read_axis(name: str, values: str | Iterable[Numeral]) -> Axis:
    """From a list, from text such as "0,1/2,1", or from a range: "FIRST:LAST:COUNT", or that and ":linear".

    >>> [str(value) for value in read_axis("T", "10:1e3:5")]
    ['10', '31', '100', '316', '1000']
    >>> [str(value) for value in read_axis("p", "0:1.5:4:linear")]
    ['0', '0.5', '1', '1.5']
    """
    if isinstance(values, str) and ":" in values:
        return _read_range(name, values)
    if not isinstance(values, Iterable):
        raise refuse(name, values, "must be varied over a list or a range")
    listed = values.split(",") if isinstance(values, str) else islice(values, MAX_CELLS + 1)
    axis = [exact(value, name) for value in listed]
    if not axis:
        raise refuse(name, values, "must be varied over at least one value")
    return axis


def _read_range(name: str, text: str) -> Axis:
    parts = text.split(":")
    is_linear = len(parts) == 4 and parts.pop().strip().lower() == "linear"
    if text.count(":") != (3 if is_linear else 2):
        forms = "FIRST:LAST:COUNT, such as 1e4:1e12:9, and a linear one FIRST:LAST:COUNT:linear"
        raise refuse(name, text, f"a log range must be {forms}")
    kind, whole = "linear" if is_linear else "log", name in ("T", "d")
    count = integer(parts[2], f"the count of the {kind} range for {name}", 1, MAX_CELLS)
    first, last = (exact(end, f"an end of the {kind} range for {name}") for end in parts[:2])
    if not is_linear and min(first, last) <= 0:
        raise refuse(name, text, "the ends of a log range must be above 0; for even steps, add :linear")
    if not is_linear:
        return LogRange(first, last, count, whole)
    if not all(1e-300 < abs(float(end)) < 1e300 for end in (first, last) if end):
        raise refuse(name, text, "the ends of a linear range must be 0 or between 1e-300 and 1e300")
    return LinearRange(first.fraction(), last.fraction(), count, whole)
