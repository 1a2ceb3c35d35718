"""Theorem B.1 along the rows of a table, with all that a row or a column shares computed once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision, rising_precisions
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.program import Branch
from adambounds.setting import PARAMETERS, Setting
from adambounds.theorems.paper.evaluation import program_for
from adambounds.theorems.request import Request
from adambounds.theorems.theorem import SWEPT, Axis

_CHUNK = 1024
_KEPT_COLUMNS = 20_000

Segment = tuple[list[Exact], Callable[..., Any] | None]


def in_range(name: str, value: Exact) -> bool:
    return PARAMETERS[name].holds(value) if name in PARAMETERS else value.top > 0


def sweep(setting: Setting, request: Request, axes: Mapping[str, Axis]) -> PaperSweep | None:
    """A sweep, if one applies."""
    varies_grad_norm = not setting.grad_norm_given and not axes.keys().isdisjoint(("L0", "Lp", "p", "gap"))
    if request.criterion != "probability" or request.target or varies_grad_norm:
        return None
    return PaperSweep(setting, request, axes)


class PaperSweep:
    """Evaluates rows, given any one valid ``setting`` of the table."""

    def __init__(self, setting: Setting, request: Request, axes: Mapping[str, Axis]) -> None:
        *self._rows, self._column = axes
        self._axis = axes[self._column]
        self._program = program_for("Theorem B.1", request)
        self._values = {**setting.values, **request.numbers}
        self._bits = next(rising_precisions(request.digits + 5))
        with precision(self._bits):
            self._fixed = {name: value.ball() for name, value in self._values.items()}
        self._needed = bits_for(request.digits)
        margins = {"start_margin": setting.grad_norm_given, "stepsize_margin": bool(request.options)}
        self._outputs = ("bound_by_T", "prefactor", "alpha", "U_delta", *filter(margins.get, margins))
        self._kept: dict[Branch, list[Segment]] = {}

    def row(self, point: Mapping[str, Exact]) -> Iterator[tuple[list[Exact], list[tuple[Any, ...]] | None]]:
        """Runs of column values, each with its cells' balls, or with None if they are not all certified."""
        valid = all(in_range(name, value) for name, value in point.items())
        values = {**self._values, **point}
        key = tuple([holds(values[x], limit) for x, holds, limit in self._program.tests if x in point])
        if len(self._axis) <= _KEPT_COLUMNS and key not in self._kept:
            self._kept[key] = list(self._segments(values))
        for columns, function in self._kept.get(key) or self._segments(values):
            with precision(self._bits):
                balls = function({k: v.ball() for k, v in point.items()}) if valid and function else None
            if balls is None or self._all_sound(balls):
                yield columns, balls
                continue
            for value, cell in zip(columns, balls, strict=True):
                yield [value], [cell] if self._all_sound([cell]) else None

    def _all_sound(self, cells: list[tuple[arb, ...]]) -> bool:
        """Whether every bound has its digits and every margin is certainly positive."""
        if min(map(arb.rel_accuracy_bits, map(itemgetter(0), cells))) < self._needed:
            return False
        zero, margins = arb(0), range(len(SWEPT), len(cells[0]))
        varying = [k for k in margins if cells[0][k] is not cells[-1][k]]  # the others are one shared ball
        return all(cells[0][k] > zero for k in margins) and all(c[k] > zero for k in varying for c in cells)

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
