"""Tables: a bound or a horizon at every point of a grid, worked out as it is read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from adambounds.arithmetic.exact import Exact, Numeral
from adambounds.bounds import layout
from adambounds.bounds.axes import MAX_CELLS, Axis, read_axis
from adambounds.bounds.cells import Cell, Row, SweptCell
from adambounds.bounds.questions import ask
from adambounds.caching import cached_property
from adambounds.document import Block, Documented, Progress
from adambounds.errors import InputError, expect, expect_progress, one_of, refuse
from adambounds.parameters import PARAMETERS, REQUIRED, read_parameters, require
from adambounds.setting import SOURCES, Setting, Source, overridden
from adambounds.theorems.claims import Claim
from adambounds.theorems.registry import THEOREMS, chosen
from adambounds.theorems.request import NUMBERS, Request, read_number, read_request
from adambounds.theorems.result import Result
from adambounds.theorems.theorem import Sweep

if TYPE_CHECKING:
    from pandas import DataFrame

MIN_SWEEP = 256
"""With fewer cells, a sweep saves less than it costs."""
_BLOCK = 4096  # cells that are swept at once


@dataclass(frozen=True, repr=False, eq=False)
class Table(Documented):
    """Iterates over its cells: the last axis runs fastest, and each point gives one cell a theorem."""

    settings: Mapping[str, Mapping[str, Any]]
    """The keywords that are not varied. A lone setting is named ""; other names form the axis "setting"."""
    axes: Mapping[str, Any]
    theorems: tuple[str, ...]
    request: Request
    progress: Progress | None = None
    columns: tuple[str, ...] = ()

    @property
    def fixed(self) -> dict[str, Exact]:
        """The parameters of a lone setting that are not varied."""
        return {name: value for name, value in self.settings.get("", {}).items() if name in PARAMETERS}

    @property
    def source(self) -> Source:
        """The weakest among the settings'."""
        return max((each["source"] for each in self.settings.values()), key=SOURCES.index)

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

    def _question(self, point: Mapping[str, Any]) -> tuple[Setting, Request]:
        numbers: dict[str, Any] = {k: read_number(k, v) for k, v in point.items() if k in NUMBERS}
        parameters = {name: point[name] for name in PARAMETERS if name in point}
        setting = Setting(**self.settings[point.get("setting", "")], **parameters)
        return setting, replace(self.request, **numbers) if numbers else self.request

    def _solve(self, theorem: str, point: Mapping[str, Any], neighbour: Result | None = None) -> Result:
        return ask(THEOREMS[theorem], *self._question(point), neighbour)

    def _runs(self, theorem: str) -> Iterator[list[Cell]]:
        """The cells in order, a few at a time. What a sweep cannot vouch for is solved by itself."""
        neighbour: Result | None = None

        def alone(row: Row, value: Exact) -> Cell:
            nonlocal neighbour
            try:
                similar = None if "setting" in self.axes else neighbour
                neighbour = self._solve(theorem, {**row.point, row.column: value}, similar)
            except InputError as error:
                return Cell(row, value, str(error))
            return Cell(row, value, neighbour)

        sweep, claim, column = self._sweep(theorem), self.claims[theorem], list(self.axes)[-1]
        solve = partial(replace(self, progress=None)._solve, theorem)
        for points, values in self._blocks():
            rows = [Row(theorem, claim, point, column, self.request.digits, solve) for point in points]
            if sweep is None:
                yield from ([alone(row, value)] for row in rows for value in values)
                continue
            for row, balls in zip(rows, sweep(points, [{column: x} for x in values]).tolist(), strict=True):
                swept, places = row._replace(balls=balls), enumerate(values)
                yield [alone(row, x) if balls[0][j] is None else SweptCell(swept, x, j) for j, x in places]

    def _blocks(self) -> Iterator[tuple[list[dict[str, Exact]], list[Exact]]]:
        """Points of the outer axes, with values of the last: several whole rows, or a part of one."""
        *outer, last = self.axes
        points, axis = _product({name: self.axes[name] for name in outer}), self.axes[last]
        if len(axis) <= _BLOCK:
            values = list(axis)
            return ((rows, values) for rows in _batched(points, _BLOCK // len(axis)))
        return (([point], values) for point in points for values in _batched(axis, _BLOCK))

    def _sweep(self, name: str) -> Sweep | None:
        theorem = THEOREMS[name]
        if "setting" in self.axes or len(self) < MIN_SWEEP or theorem.objection(self.request):
            return None
        return theorem.sweep(*self._first_question) if theorem.sweep and self._first_question else None

    @cached_property
    def _first_question(self) -> tuple[Setting, Request] | None:
        for point in islice(_product(self.axes), 1000):
            with suppress(InputError):
                return self._question(point)
        return None

    @cached_property
    def claims(self) -> dict[str, Claim]:
        """What the caption states for each theorem. A cell that makes another claim says so."""
        setting = self._first_question[0] if self._first_question else None
        return {name: THEOREMS[name].claim(setting, self.request) for name in self.theorems}

    def caption(self) -> list[str]:
        """What the numbers mean, and what they rest on."""
        return layout.caption(self)

    def blocks(self) -> list[Block]:
        return layout.blocks(self)

    def as_stream(self) -> dict[str, Any]:
        return layout.stream(self)

    def as_dict(self) -> dict[str, Any]:
        data = self.as_stream()
        return {**data, "cells": list(data["cells"])}

    def to_frame(self) -> DataFrame:
        """A pandas frame with a row for each cell. Floats are on their safe side: 1e320 becomes inf.

        The ``_text`` columns keep the certified digits, and ``attrs["caption"]`` says what they rest on.
        """
        return layout.frame(self)

    def __repr__(self) -> str:
        return f"<table of {len(self):,} cells over {', '.join(self.axes)}>"


def table(
    setting: Setting | Mapping[str, Any] | Sequence[Setting],
    *,
    vary: Mapping[str, str | Iterable[Numeral]] | None = None,
    theorem: str | None = None,
    columns: str | Iterable[str] = (),
    progress: Progress | None = None,
    **options: Any,
) -> Table:
    """The bound at every combination of the values in ``vary``; with a ``target``, the horizon.

    Any parameter can be varied, and so can alpha_bar, lr, beta2, A_tail and target. ``setting`` may be a
    mapping of parameters that leaves out what is varied. It may also be several settings, in a list or by
    name, each of which gets its own rows. ``columns`` chooses what is shown for each theorem. The options
    are those of ``bound``.

    >>> cells = table(Setting.preset("quadratic"), vary={"p": "0,1,2"}, theorem="paper", digits=2)
    >>> [cell.text("alpha_bar") or cell.reason for cell in cells]
    ['4.9e-136', '1.2e-1241', 'p = 2: must be at least 0 and below 2']
    """
    expect_progress(progress)
    settings = _several(setting)
    axes: dict[str, Any] = {"setting": list(settings)} if settings else {}
    if vary is not None or not settings:
        axes |= _read_axes(vary)
    if (size := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise refuse("vary", f"{size:,} points", f"a table may have at most {MAX_CELLS:,}")
    request = read_request(**{**options, **{name: "0.5" for name in axes if name in NUMBERS}})
    if solved := axes.keys() & {*request.tune, *(["T"] if request.target else [])}:
        raise refuse("vary", min(solved), "cannot be varied, since it is being solved for")
    named: Mapping[str, Any] = settings or {"": setting}
    held = {name: _held(each, axes, request) for name, each in named.items()}
    theorems = tuple(each.name for each in chosen(theorem, request))
    for name in axes:
        if all(THEOREMS[each].identity.family.ignores(name) for each in theorems):
            raise refuse("vary", name, f"is not a hyperparameter for theorem = {' or '.join(theorems)}")
    return Table(held, axes, theorems, request, progress, layout.read_columns(columns))


def _several(given: Any) -> dict[str, Setting]:
    if isinstance(given, list | tuple):
        given = {str(number): setting for number, setting in enumerate(given, 1)}
    elif not (isinstance(given, Mapping) and any(isinstance(value, Setting) for value in given.values())):
        return {}
    for setting in given.values() or [given]:
        expect(Setting, "setting", setting)
    return {str(name): setting for name, setting in given.items()}


def _read_axes(vary: Any) -> dict[str, Axis]:
    if not isinstance(vary, Mapping) or not vary:
        raise refuse("vary", vary, "must name at least one parameter and its values")
    for name in vary:
        one_of("parameter", name, (*PARAMETERS, *NUMBERS))
    return {name: read_axis(name, values) for name, values in vary.items()}


def _held(setting: Any, axes: Mapping[str, Axis], request: Request) -> dict[str, Any]:
    """The keywords of a setting, but for the parameters that are varied or are the answer."""
    if not isinstance(setting, Mapping):
        expect(Setting, "setting", setting)
    given = setting.given() if isinstance(setting, Setting) else overridden({}, setting)
    given = overridden(given, dict.fromkeys(axes.keys() & PARAMETERS.keys()))
    facts = {"source": given.pop("source", "asserted"), "start": given.pop("start", None)}
    one_of("source", facts["source"], SOURCES)
    values = read_parameters(given)
    fixed = {name: values[name] for name in PARAMETERS if name in values and name not in axes}
    if request.target:
        fixed.pop("T", None)
    require(REQUIRED if request.target else (*REQUIRED, "T"), {**fixed, **axes})
    return fixed | facts


def _product(axes: Mapping[str, Axis]) -> Iterator[dict[str, Exact]]:
    """As itertools.product, which would first copy every axis."""
    if not axes:
        yield {}
        return
    *outer, last = axes
    for point in _product({name: axes[name] for name in outer}):
        for value in axes[last]:
            yield {**point, last: value}


def _batched(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch
