"""The paper's two lower bounds, with their experiments and the upper bounds for the same class."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from adambounds.experiments.lower_results import ConfidenceLimit, ExpectationLimit, Upper
from adambounds.report.plots import panels, style, tails
from adambounds.report.plots.powers import log10, logs, mark_powers


def confidence(limit: ConfidenceLimit, ax: Axes) -> None:
    """Proposition B.1: the level reached with probability delta/4 grows as delta^(-1/2)."""
    rows = sorted(limit.levels, key=lambda row: row.delta)
    x = logs(row.chance for row in rows)
    _uppers(ax, x, [row.upper for row in rows])
    if estimates := [row.measured[:3] for row in rows if row.measured]:
        slope = "" if limit.exponent is None else f", slope {limit.exponent:.3f}"
        columns = map(logs, zip(*estimates, strict=True))
        label = f"measured on the plateau{slope}"
        style.interval(ax, x, *columns, color=style.GREEN, marker="s", markersize=4, label=label)
    label = "Proposition B.1, slope -1/2"
    ax.plot(x, logs(row.level for row in rows), ".--", color="black", linewidth=1, label=label)
    note = style.listed(limit.inputs) + _own_stepsizes([row.upper for row in rows])
    tails.finish(ax, "The price of confidence", note)


def expectation(limit: ExpectationLimit, ax: Axes) -> None:
    """Proposition B.2: the quadratic punishes a small stepsize, and the staircase a large one."""
    rows = sorted(limit.stepsizes, key=lambda row: row.alpha_bar)
    x = logs(row.alpha_bar for row in rows)
    climbs = np.array([row.climb.log10_bound if row.climb else np.nan for row in rows])
    proved = logs(row.quadratic_bound for row in rows)
    shown = np.flatnonzero(climbs > proved - 3)  # the others bound nothing, and would take up the axis
    for i in shown:  # one at a time, as they may lie thousands of orders apart
        label = "staircase: at least this" if i == shown[0] else None
        ax.plot(x[[i]], climbs[[i]], "^", color=style.ORANGE, markersize=7, label=label)
    if rows[0].quadratic is not None:
        measured = logs(row.quadratic for row in rows)
        ax.plot(x, measured, "s-", color=style.GREEN, markersize=4, label="quadratic: measured")
    ax.plot(x, proved, ".--", color="black", linewidth=1, label="quadratic: at least (60)")
    if limit.inputs["T"] >= limit.T_0:
        rate = np.full_like(x, log10(limit.rate))
        ax.plot(x, rate, ".-", color=style.RED, label="the worst instance: at least (21)")
    mark_powers(ax.xaxis)
    panels.split(ax)
    inputs = {name: value for name, value in limit.inputs.items() if name != "delta"}
    y = f"expected {style.STATIONARITY}"
    style.frame(ax, "Every stepsize meets a hard instance", style.listed(inputs), "alpha_bar", y)


def _uppers(ax: Axes, x: np.ndarray, rows: Sequence[tuple[Upper, ...]]) -> None:
    for column in zip(*rows, strict=True):
        theorem, vacuous = column[0].theorem, [upper.vacuous for upper in column if upper.bound]
        if vacuous:
            y, label = logs(upper.bound for upper in column), style.titled(theorem, vacuous=vacuous)
            ax.plot(x, y, "o-", markersize=3.5, color=style.colour(theorem), label=label)


def _own_stepsizes(rows: Sequence[tuple[Upper, ...]]) -> str:
    own = any(upper.own_alpha_bar for row in rows for upper in row)
    return ". A theorem that does not cover this alpha_bar is drawn at its own." if own else ""
