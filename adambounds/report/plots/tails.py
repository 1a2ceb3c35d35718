"""The levels that runs, witnesses and the paper's hard instances reach, beside the bounds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from adambounds.arithmetic.exact import Exact
from adambounds.report.plots import panels, style
from adambounds.report.plots.powers import log10, logs, mark_powers
from adambounds.theorems.registry import THEOREMS

if TYPE_CHECKING:
    from adambounds.experiments.lower_results import ConfidenceLimit, ExpectationLimit
    from adambounds.simulation.runs import Runs
    from adambounds.simulation.witness.result import Witness

_RANKS = 400  # drawn, of however many runs
_UPPER: dict[str, Any] = {"marker": "v", "linestyle": "", "markersize": 7}


def simulated(runs: Runs, ax: Axes) -> None:
    """The runs' distribution, the (1 - delta)-quantile with its interval, and each bound that applies."""
    _tail(ax, runs.stationarity, 1.0, f"{len(runs.stationarity):,} runs")
    x = [log10(runs.delta)]
    look: dict[str, Any] = {"color": style.ORANGE, "marker": "s", "linestyle": "", "markersize": 5}
    label = "quantile: too few runs" if runs.quantile.caveat else "quantile, 99.9% interval"
    style.interval(ax, x, *logs(runs.quantile[:3])[:, None], label=label, **look)
    notes, start = [style.described(runs)], None
    for verdict in runs.verdicts:
        if verdict.statistic != "stationarity" or verdict.bound is None:
            continue
        name, colour = verdict.source, "black"
        if name in THEOREMS:
            name, colour, start = style.titled(name), style.colour(name), runs.setting.steepest_start
        label = f"{name}: {'vacuous' if verdict.vacuous and verdict.status != 'refuted' else verdict.status}"
        ax.plot(x, [log10(verdict.bound)], color=colour, label=label, **_UPPER)
    if start is not None:
        notes.insert(0, runs.caveat or style.constants(runs.setting.source))
    if runs.failed:
        notes.insert(0, f"{runs.failed:,} runs overflowed; they rank highest and are not drawn.")
    _finish(ax, "The tail of the simulated runs", " ".join(notes), start)


def witnessed(witness: Witness, ax: Axes) -> None:
    """The runs, weighted by the probability of any forced spike, between the two limits."""
    sample, result, setting = witness.sample, witness.result, witness.setting
    x, look = [log10(setting.delta)], _UPPER
    inputs = {"T": setting.T, "lr": witness.lr, "delta": setting.delta}
    if result.claim.criterion == "expectation":  # a mean belongs to no one probability
        x, look = [-np.log10(len(sample)), 0], _UPPER | {"linestyle": "--"}
        del inputs["delta"]
    runs = "runs with a spike" if witness.trap.spike else "runs"
    shown = np.isfinite(sample) & (sample >= float(witness.level) / 10)  # the rest would take up the axis
    _tail(ax, np.where(shown, sample, 0), witness.event, f"{len(sample):,} {runs}")
    if witness.bound is not None:
        label, colour = style.titled(result.theorem, vacuous=[result.vacuous]), style.colour(result.theorem)
        ax.plot(x, np.full(len(x), log10(witness.bound)), color=colour, label=label, **look)
    lower: dict[str, Any] = look | {"marker": "^", "color": style.ORANGE}
    ax.plot(x, np.full(len(x), log10(witness.level)), label=style.WITNESS, **lower)
    note = f"{style.listed(inputs)}, with {setting.source} constants. "
    note += f"The bound is on {result.claim}. {witness.verdict()}"
    _finish(ax, "The witness against the bound", note, setting.steepest_start)
    if result.claim.statistic.power != 1:
        ax.set_ylabel(result.claim.statistic.name.replace("_", " ") + " of the gradient norm")


def confidence(limit: ConfidenceLimit, ax: Axes) -> None:
    """Proposition B.1: the level reached with probability delta/4 grows as delta^(-1/2)."""
    rows = sorted(limit.levels, key=lambda row: row.delta)
    x = logs(row.chance for row in rows)
    for column in zip(*(row.upper for row in rows), strict=True):
        theorem, vacuous = column[0].theorem, [upper.vacuous for upper in column if upper.bound]
        if vacuous:
            y, label = logs(upper.bound for upper in column), style.titled(theorem, vacuous=vacuous)
            ax.plot(x, y, "o-", markersize=3.5, color=style.colour(theorem), label=label)
    if estimates := [row.measured[:3] for row in rows if row.measured]:
        slope = "" if limit.exponent is None else f", slope {limit.exponent:.3f}"
        columns = map(logs, zip(*estimates, strict=True))
        label = f"measured on the plateau{slope}"
        style.interval(ax, x, *columns, color=style.GREEN, marker="s", markersize=4, label=label)
    label = "Proposition B.1, slope -1/2"
    ax.plot(x, logs(row.level for row in rows), ".--", color="black", linewidth=1, label=label)
    note = style.listed(limit.inputs)
    if any(upper.own_alpha_bar for row in rows for upper in row.upper):
        note += ". A theorem that does not cover this alpha_bar is drawn at its own."
    _finish(ax, "The price of confidence", note)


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


def _tail(ax: Axes, sample: np.ndarray, weight: float, label: str) -> None:
    """The k-th largest of n values is reached with probability weight k/n."""
    ranks = np.unique(np.geomspace(1, len(sample), _RANKS).round().astype(int))
    levels = logs(np.sort(sample)[len(sample) - ranks].tolist())
    marker = "." if len(ranks) < 20 else ""
    ax.plot(np.log10(weight * ranks / len(sample)), levels, color=style.GREEN, marker=marker, label=label)


def _finish(ax: Axes, title: str, note: str, start: Exact | None = None) -> None:
    """``start`` is the gradient norm at the start, from whose square on a bound is vacuous."""
    mark_powers(ax.xaxis)
    ax.set_xlim(limits := ax.get_xlim())  # so that the line runs right across
    panels.split(ax, {style.GREY: np.array([(x, 2 * log10(start)) for x in limits])})
    style.frame(ax, title, note, "probability of reaching that level", style.STATIONARITY)
