"""Several optimisers on one problem: their guarantees, and what their runs did."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.experiments.comparison import Comparison, Entry
from adambounds.report.plots import panels, style
from adambounds.report.plots.powers import log10, logs
from adambounds.simulation.statistics import Estimate
from adambounds.theorems.claims import OURS

_INPUTS = ("objective", "noise", "model", "T", "delta", "runs")
_FAR = 4  # orders of magnitude above both the least bound and vacuity: such a bound is off the scale


def _sections(comparison: Comparison) -> dict[str, list[Entry]]:
    sections = {f"bounds on {claim}": entries for claim, entries in comparison.by_claim().items()}
    if measured := [entry for entry in comparison if entry.runs]:
        sections["measured for all: the mean squared gradient norm, averaged over the runs"] = measured
    return sections


def height(comparison: Comparison) -> float:
    return 0.6 + panels.stacked_height([len(entries) + 1 for entries in _sections(comparison).values()])


def guarantees(comparison: Comparison, ax: Axes) -> None:
    """A panel for each claim, since bounds on different things must not be ranked."""
    sections, claims = _sections(comparison), len(comparison.by_claim())
    made = panels.stacked(ax, list(sections), [len(entries) + 1 for entries in sections.values()])
    for position, (panel, entries) in enumerate(zip(made, sections.values(), strict=True)):
        if position < claims:
            _bounds(panel, entries)
        for row, entry in enumerate(entries):
            if estimate := entry.measured if position < claims else entry.mean_square:
                _estimate(panel, row, estimate, labelled=position >= claims)
        style.name_bars(panel, {row: entry.name for row, entry in enumerate(entries)})
    results = [entry.result for entry in comparison if entry.result]
    inputs = {name: comparison.inputs[name] for name in _INPUTS if name in comparison.inputs}
    notes = [f"{style.listed(inputs)}.", "Each panel has its own scale."]
    if ours := dict.fromkeys(result.theorem for result in results if result.identity.origin == OURS):
        notes.append(f"Not peer reviewed: {', '.join(ours)}.")
    if results:
        notes.append(style.constants(results[0].setting.source))
    style.frame(ax, "What each optimiser is guaranteed", " ".join(notes), "", "")


def _bounds(ax: Axes, entries: Sequence[Entry]) -> None:
    results = [entry.result for entry in entries if entry.result]
    bounds, line = logs(result.bound for result in results), 2 * log10(results[0].setting.steepest_start)
    near = bounds[bounds <= np.fmax(line, bounds.min()) + _FAR]
    edge = np.fmax(line, near.max())
    for row, (result, x) in enumerate(zip(results, bounds, strict=True)):
        marker, label = (">", "bound, off the scale") if x > edge else ("D", "bound")
        x = min(x, edge + 0.5)
        ax.plot(x, row, marker, color=style.BLUE, markersize=5, label=label)
        style.label_bar(
            ax, x, row, rounded_text(result.ball("bound"), 3, UP) + style.vacuity([result.vacuous])
        )
    style.vacuous_from(ax, line)


def _estimate(ax: Axes, row: int, estimate: Estimate, labelled: bool) -> None:
    value, low, high = logs(estimate[:3])
    ax.plot(value, row, "o", color=style.GREEN, markersize=5, label="measured, with its 99.9% interval")
    ax.hlines([row, row], [low, value], [value, high], color=style.GREEN, linewidth=1)
    if labelled and np.isfinite(value):
        style.label_bar(ax, np.fmax(value, high), row, f"{estimate.value:.3g}")
    elif labelled:
        ax.text(0.01, row, f"{estimate.value:g}", transform=ax.get_yaxis_transform(), va="center")


def losses(comparison: Comparison, ax: Axes) -> None:
    """The mean loss of the first few runs, which met the same noise."""
    measured = {entry.name: entry.runs for entry in comparison if entry.runs}
    problem = next(iter(measured.values())).instance
    floor = float(problem.f_star) if problem.knows_f_star else 0.0
    for (name, runs), colour in zip(measured.items(), cycle(style.PALETTE)):
        assert runs.trajectories is not None
        ax.plot(runs.trajectories.times, runs.losses.mean(axis=0) - floor, color=colour, label=name)
    ax.set_xscale("log")
    if problem.knows_f_star and ax.dataLim.y1 > 0:
        ax.set_yscale("log", nonpositive="mask")
    y = "f(theta_t) - f*" if problem.knows_f_star else "f(theta_t)"
    note = f"The mean of {len(runs.losses)} runs of each, on the same noise."
    style.frame(ax, "How each optimiser trains", note, "step t", y)
