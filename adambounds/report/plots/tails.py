"""The level that runs reach with each probability, beside the bounds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from adambounds.arithmetic.exact import Exact
from adambounds.report.plots import panels, style
from adambounds.report.plots.powers import log10, logs, mark_powers
from adambounds.theorems.registry import THEOREMS

if TYPE_CHECKING:
    from adambounds.simulation.runs import Runs
    from adambounds.simulation.witness.result import Witness

_RANKS = 400  # drawn, of however many runs
UPPER: dict[str, Any] = {"marker": "v", "linestyle": "", "markersize": 7}
CHANCE = "probability of reaching that level"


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
        ax.plot(x, [log10(verdict.bound)], color=colour, label=label, **UPPER)
    if start is not None:
        notes.insert(0, style.constants(runs.setting.source))
    if runs.failed:
        notes.insert(0, f"{runs.failed:,} runs overflowed; they rank highest and are not drawn.")
    finish(ax, "The tail of the simulated runs", " ".join(notes), start)


def witnessed(witness: Witness, ax: Axes) -> None:
    """The runs, weighted by the probability of any forced spike, between the two limits."""
    sample, result, setting = witness.sample, witness.result, witness.setting
    x, look = [log10(setting.delta)], UPPER
    inputs = {"T": setting.T, "lr": witness.lr, "delta": setting.delta}
    if result.claim.criterion == "expectation":  # a mean belongs to no one probability
        x, look = [-np.log10(len(sample)), 0], UPPER | {"linestyle": "--"}
        del inputs["delta"]
    runs = "runs with a spike" if witness.trap.spike else "runs"
    shown = np.isfinite(sample) & (sample >= float(witness.level) / 10)  # the rest would take up the axis
    _tail(ax, np.where(shown, sample, 0), witness.event, f"{len(sample):,} {runs}")
    if witness.bound is not None:
        label, colour = style.titled(result.theorem, vacuous=[result.vacuous]), style.colour(result.theorem)
        ax.plot(x, np.full(len(x), log10(witness.bound)), color=colour, label=label, **look)
    lower: dict[str, Any] = look | {"marker": "^", "color": style.ORANGE}
    ax.plot(x, np.full(len(x), log10(witness.level)), label=style.WITNESS, **lower)
    note = f"{style.listed(inputs)}, with {setting.source} constants. {witness.verdict()}"
    finish(ax, "The witness against the bound", note, setting.steepest_start)
    if result.claim.statistic.power != 1:
        ax.set_ylabel(result.claim.statistic.name.replace("_", " ") + " of the gradient norm")


def _tail(ax: Axes, sample: np.ndarray, weight: float, label: str) -> None:
    """The k-th largest of n values is reached with probability weight k/n."""
    ranks = np.unique(np.geomspace(1, len(sample), _RANKS).round().astype(int))
    levels = logs(np.sort(sample)[len(sample) - ranks].tolist())
    marker = "." if len(ranks) < 20 else ""
    ax.plot(np.log10(weight * ranks / len(sample)), levels, color=style.GREEN, marker=marker, label=label)


def finish(ax: Axes, title: str, note: str, start: Exact | None = None) -> None:
    """``start`` is the gradient norm at the start, from whose square on a bound is vacuous."""
    mark_powers(ax.xaxis)
    panels.split(ax, panels.level(ax, 2 * log10(start)) if start else None)
    style.frame(ax, title, note, CHANCE, style.STATIONARITY)
