"""The values that a table varies a parameter over."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact, integer, positive
from adambounds.arithmetic.rounding import round_down
from adambounds.errors import refuse

MAX_CELLS = 10**7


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


Axis = LogRange | list[Exact]


def read_axis(name: str, values: str | Iterable[Numeral]) -> Axis:
    """From a list, from text such as "0,1/2,1", or from a log range "FIRST:LAST:COUNT".

    >>> [str(value) for value in read_axis("T", "10:1e3:5")]
    ['10', '31', '100', '316', '1000']
    """
    if isinstance(values, str) and ":" in values:
        if values.count(":") != 2:
            raise refuse(name, values, "a log range must be FIRST:LAST:COUNT, such as 1e4:1e12:9")
        first, last, count = values.split(":")
        ends = (positive(end, f"an end of the log range for {name}") for end in (first, last))
        size = integer(count, f"the count of the log range for {name}", 1, MAX_CELLS)
        return LogRange(next(ends), next(ends), size, whole=name in ("T", "d"))
    if not isinstance(values, Iterable):
        raise refuse(name, values, "must be varied over a list or a log range")
    listed = values.split(",") if isinstance(values, str) else islice(values, MAX_CELLS + 1)
    axis = [exact(value, name) for value in listed]
    if not axis:
        raise refuse(name, values, "must be varied over at least one value")
    return axis
