"""A table as curves: the bound, or the stepsize, against the parameter that is varied."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import cycle
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, exact
from adambounds.bounds.cells import Cell
from adambounds.bounds.tables import Table
from adambounds.caching import cached_property
from adambounds.errors import refuse
from adambounds.report.plots import panels, style
from adambounds.report.plots.powers import Number, log10, logs, mark_powers
from adambounds.setting import PROBLEM
from adambounds.theorems.claims import MEAN_SQUARE, OURS, Claim
from adambounds.theorems.registry import THEOREMS

if TYPE_CHECKING:
    from adambounds.simulation.runs import Runs
    from adambounds.simulation.witness.result import Witness

MAX_POINTS = 20_000
_MARKED = 40  # the most points on a curve that get a marker each
_NAMES = {"T": "steps T", "delta": "failure probability delta", "p": "exponent p", "d": "dimension d"}
_DASHES = ("-", "--", ":", "-.")
_MEASURED = Claim(MEAN_SQUARE, "probability")

Place = Callable[[Exact], float]
"""Where a value of the varied parameter lies on the horizontal axis."""


class _Curve(NamedTuple):
    theorem: str
    claim: Claim
    others: tuple[tuple[str, Exact], ...]  # the values of the axes that do not run across


_Curves = dict[_Curve, dict[Exact, Cell]]


class Remembered(Table):
    """A table that works out its cells once, however often it is printed and drawn."""

    @cached_property
    def _points(self) -> list[tuple[Cell, ...]]:
        return list(super().points())

    def points(self) -> Iterator[tuple[Cell, ...]]:
        return iter(self._points)


def remembered(table: Table) -> Remembered:
    """Refuses a table that is too large to draw, before any cell is worked out."""
    if "setting" in table.axes:
        raise refuse("result", table, "has unrelated settings in its rows, which no curve can join")
    points = len(table) // len(table.theorems)
    if points > MAX_POINTS:
        raise refuse("vary", f"{points:,} points", f"a picture holds at most {MAX_POINTS:,}")
    if (curves := points // len(table.axes[_across(table)])) > len(style.PALETTE):
        condition = f"a picture holds at most {len(style.PALETTE)}: the longest axis runs across"
        raise refuse("vary", f"{curves:,} curves for each theorem", condition)
    values = list(table.axes[_across(table)])
    if not _is_logarithmic(values) and not -1e300 < float(min(values)) <= float(max(values)) < 1e300:
        raise refuse("vary", _across(table), "must be all above 0, or all within 1e300 of it, to be drawn")
    given = {field.name: getattr(table, field.name) for field in fields(table)}
    return table if isinstance(table, Remembered) else Remembered(**given)


def bound(table: Table, ax: Axes, *, measured: Iterable[Runs | Witness] = ()) -> None:
    """The bound, or the horizon if there is a target. ``measured`` holds simulations and witnesses."""
    groups, curves, place = _grouped(table, measured), _curves(table), _axis(table, ax)
    if table.request.target:
        _draw(ax, curves, place, lambda cell: exact(text) if (text := cell.text("T")) else None)
        for line in ax.lines:
            line.set_gid(f"steps T, for {line.get_gid()}")
        panels.split(ax)
        title = "Estimates of the steps that suffice" if table.source == "fitted" else "Steps that suffice"
        _frame(table, ax, curves, f"{title} to reach the target", fill(_lowest(ax), 40))
        return
    _draw(ax, curves, place, lambda cell: cell.bound)
    for (label, points), colour in zip(groups.items(), cycle(style.PALETTE[2:])):
        _measured(ax, place, sorted(points, key=lambda point: point[0]), label, colour)
    panels.split(ax, _vacuous_lines(table, curves, place))
    claim = next((curve.claim for curve in curves if str(curve.claim) == _lowest(ax)), _MEASURED)
    senses = {curve.claim.criterion for curve in curves}
    sense = " with probability 1 - delta" if senses == {"probability"} else " in expectation"
    title = "Estimates of bounds" if table.source == "fitted" else "Bounds that hold"
    y = fill(claim.statistic.words.removeprefix("the "), 40)
    if len(senses) > 1:
        sense, y = ", each in its own sense", f"{y},\nin {claim.criterion}"
    _frame(table, ax, curves, title + sense, y)


def stepsize(table: Table, ax: Axes) -> None:
    """The learning rate at which each bound holds."""
    _draw(ax, curves := _curves(table), _axis(table, ax), lambda cell: cell.alpha)
    for line in ax.lines:
        line.set_gid("learning rate")  # whatever the claim
    panels.split(ax)
    _frame(table, ax, curves, "The stepsize at which each bound holds", "learning rate")


def _across(table: Table) -> str:
    """The longest axis; of equals, the last."""
    return max(reversed(list(table.axes)), key=lambda name: len(table.axes[name]))


def _is_logarithmic(values: Sequence[Exact]) -> bool:
    low, high = min(values), max(values)
    return low > 0 and (high >= low * 50 or not 1e-100 < low < 1e100)


def _axis(table: Table, ax: Axes) -> Place:
    """Linear, logarithmic, or for a beta near 1 the logarithm of 1/(1 - beta): 0.9, 0.99, 0.999 are even."""
    across = _across(table)
    values = list(table.axes[across])
    if across.startswith("beta") and min(values) >= 0 and 0.95 < max(values) < 1:
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True))
        ax.xaxis.set_major_formatter(_beta_text)
        return _nines
    if _is_logarithmic(values):
        mark_powers(ax.xaxis)
        return log10
    return float


def _nines(beta: Exact) -> float:
    with precision(2**14):
        return -log10(1 - beta.ball())


def _beta_text(nines: float, position: float) -> str:
    if nines < 6:
        return f"{1 - 10**-nines:.{int(nines) + 3}f}".rstrip("0").rstrip(".")
    return f"$1-10^{{-{nines:g}}}$"


def _curves(table: Table) -> _Curves:
    """One for each theorem, claim and combination of the other axes, in order along the horizontal axis."""
    across, curves = _across(table), defaultdict[_Curve, dict[Exact, Cell]](dict)
    for cell in remembered(table):
        inputs = cell.inputs
        x = inputs.pop(across)
        curves[_Curve(cell.theorem, cell.claim, tuple(inputs.items()))][x] = cell
    return {curve: dict(sorted(cells.items())) for curve, cells in curves.items()}


def _draw(ax: Axes, curves: _Curves, place: Place, value: Callable[[Cell], Number]) -> None:
    families = list(dict.fromkeys(curve.others for curve in curves))
    theorems = list(dict.fromkeys(curve.theorem for curve in curves))
    for curve, cells in curves.items():
        x, y = np.array([place(x) for x in cells]), logs(map(value, cells.values()))
        if len(families) == 1:
            name, colour, dashes = style.titled(curve.theorem), style.colour(curve.theorem), "-"
        else:
            name = f"{curve.theorem}, {style.listed(dict(curve.others))}"
            colour = style.PALETTE[families.index(curve.others)]
            dashes = _DASHES[(len(theorems) - 1 - theorems.index(curve.theorem)) % len(_DASHES)]
        remark = style.vacuity([cell.vacuous for cell in cells.values()])
        ax.plot(
            x,
            y,
            label=name + (remark if np.isfinite(y).any() else ": no guarantee"),
            gid=str(curve.claim),
            color=colour,
            linestyle=dashes,
            marker="o" if len(x) <= _MARKED else "",
            markersize=3.5,
        )
        ax.update_datalim(np.column_stack([x, np.zeros_like(x)]), updatey=False)  # blank cells too


def _lowest(ax: Axes) -> str:
    """What the curves of the lowest panel measure."""
    drawn = [line for line in ax.lines if line.get_visible() and np.isfinite(line.get_ydata()).any()]
    return str((drawn or ax.lines)[0].get_gid())


def _vacuous_lines(table: Table, curves: _Curves, place: Place) -> dict[str, np.ndarray]:
    """The squared gradient norm at the start, which may vary with the table's parameters."""

    def height(cell: Cell) -> float:
        return 2 * log10(result.setting.steepest_start) if (result := cell.result) else math.nan

    families = list({curve.others: cells for curve, cells in curves.items()}.values())
    if table.axes.keys().isdisjoint(PROBLEM):
        heights = (height(cell) for cells in families for cell in cells.values())
        level = next((y for y in heights if not math.isnan(y)), math.nan)
        return {style.GREY: np.array([(place(x), level) for x in families[0]])}
    return {
        colour: np.array([(place(x), height(cell)) for x, cell in cells.items()])
        for colour, cells in zip(style.PALETTE if families[1:] else [style.GREY], families, strict=False)
    }


def _frame(table: Table, ax: Axes, curves: Iterable[_Curve], title: str, y: str) -> None:
    across, identities = _across(table), [THEOREMS[name].identity for name in table.theorems]
    named = {identity.name: identity.family.named(table.request.options) for identity in identities}
    about = "For {} ({}).".format(*named[table.theorems[0]])
    if len(set(named.values())) > 1:
        about = ", ".join(f"{theorem}: for {name}" for theorem, (name, _) in named.items()) + "."
    notes = [about, table.caption()[-1].replace(" = ", "\xa0=\xa0")]
    ours = [identity.name for identity in identities if identity.origin == OURS]
    if ours and len({curve.others for curve in curves}) > 1:  # the legend has no room for it
        notes.append(f"Not peer reviewed: {', '.join(ours)}.")
    style.frame(ax, title, " ".join(notes), _NAMES.get(across, across), y)


def _grouped(table: Table, measured: Iterable[Any]) -> dict[str, list[tuple[Exact, Any]]]:
    """By label, each with its value of the varied parameter. What belongs to another setting is refused."""
    across, groups = _across(table), defaultdict(list)
    theorems = [THEOREMS[name] for name in table.theorems]
    asked = [each for each in theorems if not each.objection(table.request)]
    bounding = [each for each in asked if table.claims[each.name] == _MEASURED]
    for found in measured if isinstance(measured, Iterable) else [measured]:
        if hasattr(found, "trap"):
            label, values = style.WITNESS, found.setting.values
            if found.result.claim != _MEASURED:
                raise refuse("measured", label, f"must be a witness for {_MEASURED}")
        elif hasattr(found, "stationarity"):
            instance = found.instance
            if found.plan.reshuffle:
                raise refuse("measured", "reshuffled runs", "are covered by no bound")
            described = ", ".join(style.cut(text, 24) for text in list(instance.describe().values())[:2])
            label = f"simulated quantile: {described}"
            values = {"T": exact(found.T), "delta": found.delta, "d": exact(instance.d)}
            values |= found.hyperparameters
            values = values if across in (*values, "lr", "alpha_bar") else found.setting.values | values
        else:
            raise refuse("measured", type(found).__name__, "must hold what simulate or witness returned")
        if table.request.target or not bounding:
            raise refuse("measured", label, f"can stand only beside bounds on {_MEASURED}")
        algorithm = found.algorithm
        verdicts = (each.hypotheses(algorithm, values["T"]) for each in bounding)
        if not any(all(hypothesis.status == "holds" for hypothesis in each) for each in verdicts):
            raise refuse("measured", algorithm.name, "must be an optimiser that the table's bounds are for")
        if len({each.identity.family.name for each in theorems}) > 1:
            label += f", {algorithm.name}"
        values = values | {"lr": algorithm.lr, "alpha_bar": found.alpha_bar}
        for name in sorted(table.fixed.keys() & values.keys() - {*table.axes, *table.request.tune}):
            if values[name] != table.fixed[name]:
                wanted = f"must have {name} = {table.fixed[name]}, as in the table"
                raise refuse("measured", f"{name} = {values[name]}", wanted)
        if others := style.listed({name: values[name] for name in table.axes if name != across}):
            label += f", {others}"
        groups[label].append((values[across], found))
    return groups


def _measured(ax: Axes, place: Place, points: list[tuple[Exact, Any]], label: str, colour: str) -> None:
    x = [place(value) for value, _ in points]
    look: dict[str, Any] = {"label": label, "color": colour, "linestyle": ":", "gid": str(_MEASURED)}
    if hasattr(points[0][1], "trap"):
        ax.plot(x, logs(found.level for _, found in points), marker="^", markersize=5, **look)
    else:
        quantiles = [found.quantile for _, found in points]
        if any(quantile.caveat for quantile in quantiles):
            look["label"] += " (gaps: too few runs)"
        estimates = zip(*((None,) * 3 if q.caveat else q[:3] for q in quantiles), strict=True)
        style.interval(ax, x, *map(logs, estimates), marker="s", markersize=4, **look)
