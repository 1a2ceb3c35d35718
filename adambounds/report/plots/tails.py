"""The level that runs reach with each probability, beside the bounds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from adambounds.report.plots import style
from adambounds.report.plots.powers import fold, log10, logs, mark_powers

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
    source = ""
    for verdict in runs.verdicts:
        if verdict.statistic == "stationarity" and verdict.bound is not None:
            label = f"{style.THEOREMS.get(verdict.source, verdict.source)}: {verdict.status}"
            colour = style.COLOURS.get(verdict.source, style.PINK)
            ax.plot(x, [log10(verdict.bound)], color=colour, label=label, **UPPER)
            if verdict.source in style.THEOREMS:
                source = f"With {runs.setting.source} constants. "
    failed = f"{runs.failed:,} runs overflowed; they rank highest and are not drawn. " * bool(runs.failed)
    finish(ax, "The tail of the simulated runs", failed + source + style.described(runs))


def witnessed(witness: Witness, ax: Axes) -> None:
    """The forced runs, weighted by the probability of their spike, between the two limits."""
    sample, x = witness.sample.stationarity, [log10(witness.setting.delta)]
    shown = np.isfinite(sample) & (sample >= float(witness.level) / 10)  # the rest would take up the axis
    _tail(ax, np.where(shown, sample, 0), witness.event, f"{len(sample):,} runs with a spike")
    if witness.bound is not None:
        ax.plot(x, [log10(witness.bound)], color=style.BLUE, label=style.THEOREMS["sharp"], **UPPER)
    lower: dict[str, Any] = UPPER | {"marker": "^", "color": style.ORANGE}
    ax.plot(x, [log10(witness.level)], label=style.WITNESS, **lower)
    inputs = {"T": witness.setting.T, "alpha_bar": witness.alpha_bar, "delta": witness.setting.delta}
    note = f"{style.listed(inputs)}, with {witness.setting.source} constants. {witness.verdict()}"
    finish(ax, "The witness against the bound", note)


def _tail(ax: Axes, sample: np.ndarray, weight: float, label: str) -> None:
    """The k-th largest of n values is reached with probability weight k/n."""
    ranks = np.unique(np.geomspace(1, len(sample), _RANKS).round().astype(int))
    levels = logs(np.sort(sample)[len(sample) - ranks].tolist())
    marker = "." if len(ranks) < 20 else ""
    ax.plot(np.log10(weight * ranks / len(sample)), levels, color=style.GREEN, marker=marker, label=label)


def finish(ax: Axes, title: str, note: str) -> None:
    mark_powers(ax.xaxis)
    fold(ax)
    style.frame(ax, title, note, CHANCE, style.STATIONARITY)
