"""Tables: a bound or a horizon at every point of a grid, worked out as it is read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import Exact, Numeral, exact, positive
from adambounds.bounds.axes import MAX_CELLS, Axis, read_axis
from adambounds.bounds.cells import Cell, Row, SweptCell
from adambounds.bounds.questions import ask, chosen_theorems
from adambounds.bounds.sweep import OUTPUTS, Sweep
from adambounds.document import Block, Documented, Grid, Paragraph, Progress, assignments
from adambounds.errors import InputError, expect, refuse, unknown
from adambounds.setting import PARAMETERS, PROBLEM, REQUIRED, Setting, overridden, read_parameters, require
from adambounds.theorems.request import NUMBERS, Request, read_request
from adambounds.theorems.result import HEADLINE, Result
from adambounds.theorems.wording import ORIGINS, promise
from adambounds.version import __version__

_DECIDE_GRAD_NORM = {"L0", "Lp", "p", "gap"}


@dataclass(frozen=True, repr=False, eq=False)
class Table(Documented):
    """Iterates over its cells: the last axis runs fastest, and each point gives one cell a theorem."""

    fixed: Mapping[str, Exact]
    source: str
    axes: Mapping[str, Axis]
    theorems: tuple[str, ...]
    request: Request
    progress: Progress | None = None

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values())) * len(self.theorems)

    def __iter__(self) -> Iterator[Cell]:
        return (
            self._cells(self.theorems[0]) if len(self.theorems) == 1 else chain.from_iterable(self.points())
        )

    def points(self) -> Iterator[tuple[Cell, ...]]:
        """For each point of the grid, the cells of all the theorems."""
        return zip(*map(self._cells, self.theorems), strict=True)

    def _cells(self, theorem: str) -> Iterator[Cell]:
        runs = self._runs(theorem)
        return chain.from_iterable(self._counted(runs) if theorem == self.theorems[-1] else runs)

    def _counted(self, runs: Iterable[list[Cell]]) -> Iterator[list[Cell]]:
        done, total = 0, len(self) // len(self.theorems)
        for run in runs:
            yield run
            if self.progress:
                self.progress(done := done + len(run), total)

    def _question(self, point: Mapping[str, Exact]) -> tuple[Setting, Request]:
        numbers: dict[str, Any] = {k: positive(v, k) for k, v in point.items() if k in NUMBERS}
        parameters: dict[str, Any] = {k: point.get(k, self.fixed.get(k)) for k in PARAMETERS}
        setting = Setting(**parameters | {"source": self.source})
        return setting, replace(self.request, **numbers) if numbers else self.request

    def _runs(self, theorem: str) -> Iterator[list[Cell]]:
        """The cells in order, a few at a time. What a sweep cannot vouch for is solved by itself."""
        *rows, column = self.axes
        neighbour: Result | None = None

        def alone(row: Row, value: Exact) -> Cell:
            nonlocal neighbour
            try:
                neighbour = ask(theorem, *self._question({**row.point, column: value}), neighbour)
            except InputError as error:
                return Cell(row, value, str(error))
            return Cell(row, value, neighbour)

        def solve(point: Mapping[str, Exact]) -> Result:
            return ask(theorem, *self._question(point))

        sweep, grad_norm = self._sweep() if theorem == "paper" else (None, None)
        needed = bits_for(self.request.digits)
        for point in _product({name: self.axes[name] for name in rows}):
            row = Row(theorem, point, column, self.request.digits, grad_norm, solve)
            for values, cells in sweep.row(point) if sweep else [(self.axes[column], None)]:
                if cells is None:
                    yield from ([alone(row, value)] for value in values)
                elif _all_sound(cells, needed):
                    yield list(map(SweptCell, repeat(row), values, cells))
                else:
                    for value, balls in zip(values, cells, strict=True):
                        sound = _all_sound([balls], needed)
                        yield [SweptCell(row, value, balls) if sound else alone(row, value)]

    def _sweep(self) -> tuple[Sweep | None, arb | None]:
        """A sweep if one applies, and the initial gradient norm if all cells share it."""
        derived = "grad_norm" not in {**self.fixed, **self.axes}
        if self.request.criterion != "probability" or self.request.target:
            return None, None
        if derived and _DECIDE_GRAD_NORM & self.axes.keys():
            return None, None
        for point, _ in zip(_product(self.axes), range(1000), strict=False):
            try:
                setting, request = self._question(point)
            except InputError:
                continue
            with precision(128):
                grad_norm = None if self.axes.keys() & PROBLEM else setting.steepest_start.ball()
            return Sweep(setting, request, self.axes), grad_norm
        return None, None

    def _found(self, theorem: str) -> tuple[str, ...]:
        """The parameters that the theorem works out at each point."""
        return ("T",) * bool(self.request.target) + self.request.tune * (theorem != "paper")

    def caption(self) -> list[str]:
        """What the numbers mean, and what they rest on."""
        fixed = assignments(self._shared())
        kind = "Estimates, not guarantees, from fitted" if self.source == "fitted" else f"With {self.source}"
        origins = "; ".join(f"{theorem}: {ORIGINS[theorem]}" for theorem in self.theorems)
        rounding = " The paper's bound is for its stepsize before rounding." * ("paper" in self.theorems)
        asked = replace(self.request, target=None)
        return [
            f"{promise('delta', asked, height=False)} {origins}.{rounding}",
            f"{kind} constants: {fixed}.",
        ]

    def _shared(self) -> dict[str, Exact]:
        return {k: v for k, v in {**self.fixed, **self.request.numbers}.items() if k not in self.axes}

    def blocks(self) -> list[Block]:
        names = {theorem: (*self._found(theorem), "alpha_bar", "alpha", "bound") for theorem in self.theorems}
        titles = {"alpha": "lr", "bound": "estimate" if self.source == "fitted" else "bound"}
        header = [f"{theorem} {titles.get(x, x)}" for theorem in self.theorems for x in names[theorem]]
        named = len(self.theorems) > 1

        def line(cells: tuple[Cell, ...]) -> list[str]:
            notes = ((cell.theorem, cell.reason or "vacuous" * bool(cell.vacuous)) for cell in cells)
            return [
                *map(str, cells[0].inputs.values()),
                *[cell.text(name) or "" for cell in cells for name in names[cell.theorem]],
                "; ".join([f"{theorem}: " * named + note for theorem, note in notes if note]),
            ]

        grid = Grid((*self.axes, *header, "note"), map(line, self.points()), keys=len(self.axes))
        return [grid, *map(Paragraph, self.caption())]

    def as_stream(self) -> dict[str, Any]:
        def fields(cell: Cell) -> dict[str, Any]:
            texts = {
                name: cell.text(name, scientific=True) for name in (*self._found(cell.theorem), *HEADLINE)
            }
            return {**texts, "vacuous": cell.vacuous, "reason": cell.reason or None}

        def record(cells: tuple[Cell, ...]) -> dict[str, Any]:
            inputs = {name: str(value) for name, value in cells[0].inputs.items()}
            return {"inputs": inputs, "results": {cell.theorem: fields(cell) for cell in cells}}

        options = {"criterion": self.request.criterion, "digits": self.request.digits, "source": self.source}
        return {
            "version": __version__,
            "inputs": {name: str(value) for name, value in self._shared().items()} | options,
            "labels": {theorem: ORIGINS[theorem] for theorem in self.theorems},
            "caption": " ".join(self.caption()),
            "cells": map(record, self.points()),
        }

    def as_dict(self) -> dict[str, Any]:
        data = self.as_stream()
        return {**data, "cells": list(data["cells"])}

    def __repr__(self) -> str:
        return f"<table of {len(self):,} cells over {', '.join(self.axes)}>"


def table(
    setting: Setting | Mapping[str, Any],
    *,
    vary: Mapping[str, str | Iterable[Numeral]],
    theorem: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Table:
    """The bound at every combination of the values in ``vary``; with a ``target``, the horizon.

    Any parameter can be varied, and so can alpha_bar, lr, A_tail and target. ``setting`` may be a mapping
    that leaves out what is varied. The options are those of ``bound``.

    >>> cells = table(Setting.preset("quadratic"), vary={"p": "0,1,2"}, theorem="paper", digits=2)
    >>> [cell.text("alpha_bar") or cell.reason for cell in cells]
    ['4.9e-136', '1.2e-1241', 'p = 2: must be at least 0 and below 2']
    """
    if not isinstance(vary, Mapping) or not vary:
        raise refuse("vary", vary, "must name at least one parameter and its values")
    for name in vary:
        if name not in (*PARAMETERS, *NUMBERS):
            raise unknown("parameter", name, (*PARAMETERS, *NUMBERS))
    axes = {name: read_axis(name, values) for name, values in vary.items()}
    if (size := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise refuse("vary", f"{size:,} points", f"a table may have at most {MAX_CELLS:,}")
    request = read_request(**{**options, **{name: exact(1) for name in axes if name in NUMBERS}})
    for name in axes.keys() & {*request.tune, *("T",) * bool(request.target)}:
        raise refuse("vary", name, "cannot be varied, since it is being solved for")
    if not isinstance(setting, Mapping):
        expect(Setting, "setting", setting)
    given = setting.given() if isinstance(setting, Setting) else setting
    parameters = overridden(given, dict.fromkeys(axes.keys() & PARAMETERS.keys()))
    source = parameters.pop("source", "asserted")
    parameters.pop("start", None)
    fixed = read_parameters(parameters)
    if request.target:
        fixed.pop("T", None)
    require(REQUIRED if request.target else (*REQUIRED, "T"), {**fixed, **axes})
    return Table(fixed, source, axes, chosen_theorems(theorem, request), request, progress)


def _product(axes: Mapping[str, Axis]) -> Iterator[dict[str, Exact]]:
    """As itertools.product, which would first copy every axis."""
    if not axes:
        yield {}
        return
    *outer, last = axes
    for point in _product({name: axes[name] for name in outer}):
        for value in axes[last]:
            yield {**point, last: value}


def _all_sound(cells: list[tuple[arb, ...]], needed: int) -> bool:
    """Whether every bound has its digits and every margin is certainly positive."""
    if min(map(arb.rel_accuracy_bits, map(itemgetter(0), cells))) < needed:
        return False
    zero, margins = arb(0), range(len(OUTPUTS), len(cells[0]))
    varying = [k for k in margins if cells[0][k] is not cells[-1][k]]  # the others are one shared ball
    return all(cells[0][k] > zero for k in margins) and all(c[k] > zero for k in varying for c in cells)
