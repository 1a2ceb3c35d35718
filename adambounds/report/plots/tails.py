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
        notes.insert(0, f"With {runs.setting.source} constants.")
    if runs.failed:
        notes.insert(0, f"{runs.failed:,} runs overflowed; they rank highest and are not drawn.")
    finish(ax, "The tail of the simulated runs", " ".join(notes), start)


def witnessed(witness: Witness, ax: Axes) -> None:
    """The forced runs, weighted by the probability of their spike, between the two limits."""
    sample, x = witness.sample.stationarity, [log10(witness.setting.delta)]
    shown = np.isfinite(sample) & (sample >= float(witness.level) / 10)  # the rest would take up the axis
    _tail(ax, np.where(shown, sample, 0), witness.event, f"{len(sample):,} runs with a spike")
    if witness.bound is not None:
        theorem = witness.sharp.theorem
        label = style.titled(theorem, vacuous=[witness.sharp.vacuous])
        ax.plot(x, [log10(witness.bound)], color=style.colour(theorem), label=label, **UPPER)
    lower: dict[str, Any] = UPPER | {"marker": "^", "color": style.ORANGE}
    ax.plot(x, [log10(witness.level)], label=style.WITNESS, **lower)
    inputs = {"T": witness.setting.T, "alpha_bar": witness.alpha_bar, "delta": witness.setting.delta}
    note = f"{style.listed(inputs)}, with {witness.setting.source} constants. {witness.verdict()}"
    finish(ax, "The witness against the bound", note, witness.setting.steepest_start)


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
