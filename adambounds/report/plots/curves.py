"""A table as curves: the bound, or the stepsize, against the parameter that is varied."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from adambounds.arithmetic.exact import Exact, exact
from adambounds.bounds.cells import Cell
from adambounds.bounds.tables import Table
from adambounds.errors import refuse
from adambounds.report.plots import style
from adambounds.report.plots.powers import fold, log10, logs, mark_powers

MAX_POINTS = 20_000
_MARKED = 40  # the most points on a curve that get a marker each
_NAMES = {"T": "steps T", "delta": "failure probability delta", "p": "exponent p", "d": "dimension d"}
_DASHES = {"paper": "--", "sharp": "-"}


class Remembered(Table):
    """A table that works out its cells once, however often it is printed and drawn."""

    @cached_property
    def _points(self) -> list[tuple[Cell, ...]]:
        return list(super().points())

    def points(self) -> Iterator[tuple[Cell, ...]]:
        return iter(self._points)


def remembered(table: Table) -> Remembered:
    """Refuses a table that is too large to draw, before any cell is worked out."""
    points = len(table) // len(table.theorems)
    if points > MAX_POINTS:
        raise refuse("vary", f"{points:,} points", f"a picture holds at most {MAX_POINTS:,}")
    if (curves := points // len(table.axes[_across(table)])) > len(style.PALETTE):
        condition = f"a picture holds at most {len(style.PALETTE)}: the longest axis runs across"
        raise refuse("vary", f"{curves:,} curves for each theorem", condition)
    values = list(table.axes[_across(table)])
    if not _is_logarithmic(values) and not -1e300 < float(min(values)) <= float(max(values)) < 1e300:
        raise refuse("vary", _across(table), "must be all above 0, or all within 1e300 of it, to be drawn")
    return table if isinstance(table, Remembered) else Remembered(**vars(table))


def bound(table: Table, ax: Axes, *, measured: Iterable[Any] = ()) -> None:
    """The bound, or the horizon if there is a target. ``measured`` holds simulations and witnesses."""
    groups = _grouped(table, measured)
    if table.request.target:
        _curves(table, ax, lambda cell: (text := cell.text("T")) and exact(text))
        _finish(table, ax, "Steps needed to reach the target", "horizon T")
        return
    place = _curves(table, ax, lambda cell: cell.bound)
    for index, (label, found) in enumerate(groups.items()):
        _measured(ax, place, label, found, index)
    sense = "in expectation" if table.request.criterion == "expectation" else "with probability 1 - delta"
    title = f"{'Estimates of bounds' if table.source == 'fitted' else 'Bounds that hold'} {sense}"
    _finish(table, ax, title, style.STATIONARITY)


def stepsize(table: Table, ax: Axes) -> None:
    """The learning rate at which each bound holds."""
    _curves(table, ax, lambda cell: cell.alpha)
    _finish(table, ax, "The stepsize at which each bound holds", "lr = alpha_bar / sqrt(T)")


def _across(table: Table) -> str:
    """The longest axis; of equals, the last."""
    return max(reversed(list(table.axes)), key=lambda name: len(table.axes[name]))


def _is_logarithmic(values: Sequence[Exact]) -> bool:
    low, high = min(values), max(values)
    return low > 0 and (high >= low * 50 or not 1e-100 < low < 1e100)


def _curves(table: Table, ax: Axes, value: Callable[[Cell], Any]) -> Callable[[Exact], float]:
    """Draw a curve for each theorem and each combination of the other axes. Returns the map to x."""
    across, curves = _across(table), defaultdict(list)
    for cells in remembered(table).points():
        inputs = cells[0].inputs
        x = inputs.pop(across)
        for cell in cells:
            curves[cell.theorem, tuple(inputs.items())].append((x, log10(value(cell))))
    place: Callable[[Exact], float] = log10 if _is_logarithmic(list(table.axes[across])) else float
    families = list(dict.fromkeys(others for _, others in curves))
    alone = len(families) == 1
    for (theorem, others), points in curves.items():
        x, y = np.array(sorted((place(x), y) for x, y in points)).T
        missing = "" if np.isfinite(y).any() else ": no guarantee"
        name = style.THEOREMS[theorem] if alone else f"{theorem}, {style.listed(dict(others))}"
        ax.plot(
            x,
            y,
            label=name + missing,
            color=style.COLOURS[theorem] if alone else style.PALETTE[families.index(others)],
            linestyle="-" if alone else _DASHES[theorem],
            marker="o" if len(x) <= _MARKED else "",
            markersize=3.5,
        )
        ax.update_datalim(np.column_stack([x, np.zeros_like(x)]), updatey=False)  # blank cells too
    if place is log10:
        mark_powers(ax.xaxis)
    return place


def _finish(table: Table, ax: Axes, title: str, y: str) -> None:
    fold(ax)
    across, (*_, constants) = _across(table), table.caption()
    unnamed = len(table) > len(table.axes[across]) * len(table.theorems) and "sharp" in table.theorems
    note = constants.replace(" = ", "\xa0=\xa0") + " The sharp bound is not peer reviewed." * unnamed
    if table.request.tune and "sharp" in table.theorems:
        note += f" The sharp theorem chooses its own {' and '.join(table.request.tune)} at each point."
    style.frame(ax, title, note, _NAMES.get(across, across), y)


def _grouped(table: Table, measured: Iterable[Any]) -> dict[str, list[tuple[Exact, Any]]]:
    """By label, each with its value of the varied parameter. What belongs to another setting is refused."""
    across, groups = _across(table), defaultdict(list)
    for found in measured if isinstance(measured, Iterable) else [measured]:
        if hasattr(found, "trap"):
            label, values = style.WITNESS, found.setting.values | {"lr": found.lr}
        elif hasattr(found, "stationarity"):
            instance = found.instance
            described = ", ".join(style.cut(text, 24) for text in list(instance.describe().values())[:2])
            label = f"simulated quantile: {described}"
            values = found.adam.exact | {"T": exact(found.T), "delta": found.delta, "d": exact(instance.d)}
            values = values if across in values or across == "lr" else found.setting.values | values
        else:
            raise refuse("measured", type(found).__name__, "must hold what simulate or witness returned")
        if table.request.target or table.request.criterion != "probability":
            raise refuse("measured", label, "can stand only beside bounds in probability")
        values = {"lr": found.alpha_bar / math.sqrt(values["T"]), **values, "alpha_bar": found.alpha_bar}
        for name in sorted(table.fixed.keys() & values.keys() - {*table.axes, *table.request.tune}):
            if values[name] != table.fixed[name]:
                wanted = f"must have {name} = {table.fixed[name]}, as in the table"
                raise refuse("measured", f"{name} = {values[name]}", wanted)
        others = style.listed({name: values[name] for name in table.axes if name != across})
        groups[label + f", {others}" * bool(others)].append((values[across], found))
    return groups


def _measured(ax: Axes, place: Callable[[Exact], float], label: str, points: list[Any], index: int) -> None:
    points = sorted(points, key=lambda point: point[0])
    x = [place(value) for value, _ in points]
    colours = style.PALETTE[2:]
    look: dict[str, Any] = {"label": label, "color": colours[index % len(colours)], "linestyle": ":"}
    if hasattr(points[0][1], "trap"):
        ax.plot(x, logs(found.level for _, found in points), marker="^", markersize=5, **look)
    else:
        quantiles = [found.quantile for _, found in points]
        look["label"] += " (gaps: too few runs)" * any(quantile.caveat for quantile in quantiles)
        estimates = zip(*((None,) * 3 if q.caveat else q[:3] for q in quantiles), strict=True)
        style.interval(ax, x, *map(logs, estimates), marker="s", markersize=4, **look)
