"""Theorem B.1 along the rows of a table, with all that a row or a column shares computed once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby, islice
from typing import Any

from adambounds.arithmetic.balls import precision, rising_precisions
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.program import Branch
from adambounds.bounds.axes import Axis
from adambounds.setting import PARAMETERS, Setting
from adambounds.theorems.paper.theorem import program_for
from adambounds.theorems.request import Request

OUTPUTS = {"bound": 0, "alpha_bar": 1, "alpha": 2, "height": 3}
"""Where each value stands among a cell's balls. After them come margins that must be positive."""

_CHUNK = 1024
_KEPT_COLUMNS = 20_000

Segment = tuple[list[Exact], Callable[..., Any] | None]


def in_range(name: str, value: Exact) -> bool:
    return PARAMETERS[name].holds(value) if name in PARAMETERS else value.top > 0


class Sweep:
    """Evaluates rows, given any one valid ``setting`` of the table. It vouches for no cell by itself."""

    def __init__(self, setting: Setting, request: Request, axes: Mapping[str, Axis]) -> None:
        *self._rows, self._column = axes
        self._axis = axes[self._column]
        self._program = program_for("Theorem B.1", request)
        self._values = {**setting.values, **request.numbers}
        self._bits = next(rising_precisions(request.digits + 5))
        with precision(self._bits):
            self._fixed = {name: value.ball() for name, value in self._values.items()}
        margins = ("start_margin",) * setting.grad_norm_given + ("stepsize_margin",) * bool(request.numbers)
        self._outputs = ("bound_by_T", "prefactor", "alpha", "U_delta", *margins)
        self._kept: dict[Branch, list[Segment]] = {}

    def row(self, point: Mapping[str, Exact]) -> Iterator[tuple[list[Exact], list[tuple[Any, ...]] | None]]:
        """Runs of column values, each with its cells' balls, or with None if a value is out of range."""
        valid = all(in_range(name, value) for name, value in point.items())
        values = {**self._values, **point}
        key = tuple([holds(values[x], limit) for x, holds, limit in self._program.tests if x in point])
        if len(self._axis) <= _KEPT_COLUMNS and key not in self._kept:
            self._kept[key] = list(self._segments(values))
        for columns, function in self._kept.get(key) or self._segments(values):
            with precision(self._bits):
                balls = function({k: v.ball() for k, v in point.items()}) if valid and function else None
            yield columns, balls

    def _segments(self, values: Mapping[str, Exact]) -> Iterator[Segment]:
        tests = [(holds, limit) for name, holds, limit in self._program.tests if name == self._column]

        def kind(value: Exact) -> tuple[bool, ...]:
            return in_range(self._column, value), *[holds(value, limit) for holds, limit in tests]

        for (valid, *_), run in groupby(self._axis, kind):
            while columns := list(islice(run, _CHUNK)):
                branch = self._program.branch({**values, self._column: columns[0]})
                prepare = self._program.sweep(self._outputs, branch, self._rows, self._column)
                with precision(self._bits):
                    function = prepare(self._fixed, [value.ball() for value in columns]) if valid else None
                yield columns, function
