"""Pictures with a named row for each number. Those whose rows vary return the height that they need."""

from __future__ import annotations

import math
from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.report.plots import style
from adambounds.report.plots.powers import log10, logs, mark_powers, power_text
from adambounds.setting import PROBLEM
from adambounds.theorems.claims import OURS
from adambounds.theorems.result import Result
from adambounds.theorems.wording import hyperparameters

if TYPE_CHECKING:
    from adambounds.audit.findings import Audit
    from adambounds.audit.slack import Slack
    from adambounds.bounds.explanation import Explanation
    from adambounds.experiments.comparison import Comparison
    from adambounds.simulation.statistics import Estimate

_BETWEEN = 3.6  # rows, for a stacked panel's ticks and the title of the next
_INPUTS = ("objective", "noise", "model", *PROBLEM, "T", "delta", "runs")
_NOTE = 0.12  # inches, for a note on one optimiser's settings
_FAR = 4  # orders of magnitude above both the least bound and vacuity: such a bound is off the scale
_TICKS = (-100, -10, -3, -1, math.log10(0.3), 0, math.log10(3), 1, 3, 10, 100)


def factors(explanation: Explanation, ax: Axes) -> float:
    """A panel for each theorem, as one bound may span thousands of orders and another less than one."""
    results = list(explanation.answer)
    titles = [
        f"{style.titled(r.theorem)}, for {r.identity.family.named(r.request.options)[0]}\non {r.claim}"
        for r in results
    ]
    rows = [len(result.factors()) + 2 if result.guaranteed else 1 for result in results]
    panels, height = _stacked(ax, titles, rows)
    for result, panel in zip(results, panels, strict=True):
        if result.guaranteed:
            _waterfall(result, panel)
        else:
            panel.text(0, 0, "no guarantee", **style.SMALL)
            panel.set_axis_off()
    setting = explanation.answer.setting
    notes = [style.constants(setting.source), "Each panel has its own scale."]
    for result in results:
        if result.guaranteed:
            given = {"T": result.T, "delta": setting.delta, **hyperparameters(result)}
            notes.append(f"{result.theorem}: {style.listed(given)}.")
    style.frame(ax, "Where the bound comes from", " ".join(notes), "", "")
    return height + _NOTE * len(results)


def _waterfall(result: Result, ax: Axes) -> None:
    """Each bar starts where the one above it ends, so that the last of them ends at the bound."""
    found, colour = result.factors(), style.colour(result.theorem)
    sizes, bound = logs(found.values()), log10(result.bound)
    ends = np.cumsum(sizes)
    ax.barh(range(len(found)), sizes, left=ends - sizes, color=colour, edgecolor=colour, alpha=0.45)
    ax.barh(len(found), bound, color=colour, edgecolor=colour)
    for row, (right, value) in enumerate(zip(np.maximum(ends, ends - sizes), found.values(), strict=True)):
        _label(ax, right, row, f"× {rounded_text(value.mid() * (1 - 1e-9), 3, UP)}")
    text = rounded_text(result.bound_as_quoted, 4, UP) + style.vacuity([result.vacuous])
    _label(ax, max(bound, 0), len(found), text)
    _name_rows(ax, [*found, "bound"])
    _vacuous_from(ax, 2 * log10(result.setting.steepest_start))


def guarantees(comparison: Comparison, ax: Axes) -> float:
    """A panel for each claim, since bounds on different things must not be ranked."""
    sections = {fill(f"bounds on {claim}", 75): entries for claim, entries in comparison.by_claim().items()}
    if measured := [entry for entry in comparison if entry.runs]:
        sections["measured for all: the mean squared gradient norm, averaged over the runs"] = measured
    panels, height = _stacked(ax, list(sections), [len(entries) + 1 for entries in sections.values()])
    for panel, entries in zip(panels, sections.values(), strict=True):
        if entries is not measured:
            _bounds(panel, [entry.result for entry in entries if entry.result])
        for row, entry in enumerate(entries):
            if estimate := entry.mean_square if entries is measured else entry.measured:
                _estimate(panel, row, estimate, labelled=entries is measured)
        _name_rows(panel, [entry.name for entry in entries])
    results = [entry.result for entry in comparison if entry.result]
    inputs = {name: comparison.inputs[name] for name in _INPUTS if name in comparison.inputs}
    notes = [f"{style.listed(inputs)}.", "Each panel has its own scale."]
    if ours := dict.fromkeys(result.theorem for result in results if result.identity.origin == OURS):
        notes.append(f"Not peer reviewed: {', '.join(ours)}.")
    if any(entry.is_void for entry in comparison):
        notes.append("The constants are REFUTED, so no bound applies.")
    elif results:
        notes.append(style.constants(results[0].setting.source))
    certified = [entry for entry in comparison if entry.is_certified and entry.algorithm]
    notes += [f"{e.name}: {style.listed(hyperparameters(e.result))}." for e in certified if e.result]
    is_fitted = comparison.setting and comparison.setting.source == "fitted"
    title = "Estimates of each optimiser's bound" if is_fitted else "What each optimiser is guaranteed"
    style.frame(ax, title, " ".join(notes), "", "")
    return height + 0.6 + _NOTE * len(certified)


def _bounds(ax: Axes, results: Sequence[Result]) -> None:
    bounds, line = logs(result.bound for result in results), 2 * log10(results[0].setting.steepest_start)
    near = bounds[bounds <= np.fmax(line, bounds.min()) + _FAR]
    edge = np.fmax(line, near.max())
    for row, (result, x) in enumerate(zip(results, bounds, strict=True)):
        marker, label = (">", "bound, off the scale") if x > edge else ("D", "bound")
        x = min(x, edge + 0.5)
        ax.plot(x, row, marker, color=style.BLUE, markersize=5, label=label)
        _label(ax, x, row, rounded_text(result.bound_as_quoted, 3, UP) + style.vacuity([result.vacuous]))
    _vacuous_from(ax, line)


def _estimate(ax: Axes, row: int, estimate: Estimate, labelled: bool) -> None:
    value, low, high = logs(estimate[:3])
    ax.plot(value, row, "o", color=style.GREEN, markersize=5, label="measured, with its 99.9% interval")
    ax.hlines([row, row], [low, value], [value, high], color=style.GREEN, linewidth=1)
    if labelled and np.isfinite(value):
        _label(ax, np.fmax(value, high), row, f"{estimate.value:.3g}")
    elif labelled:
        ax.text(0.01, row, f"{estimate.value:g}", transform=ax.get_yaxis_transform(), va="center")


def tightness(audit: Audit, ax: Axes) -> float:
    """A mark at each claim's largest left/right, and a line back to that of its loosest inequality."""
    from adambounds.audit.check import Status  # slow to load, and no other picture needs it

    looks = {
        Status.PROVED: (style.GREEN, "o"),
        Status.UNREFUTED: (style.BLUE, "s"),
        Status.UNDECIDED: (style.ORANGE, "D"),
        Status.REFUTED: (style.RED, "X"),
    }
    for status, (colour, marker) in looks.items():
        found = {row: finding for row, finding in enumerate(audit) if finding.status == status}
        if found:
            ratios = logs(finding.ratio for finding in found.values())
            ax.plot(ratios, list(found), marker, color=colour, markersize=5, label=status.value)
    for row, finding in enumerate(audit):
        colour, x = looks[finding.status][0], log10(finding.ratio)
        if math.isnan(x):
            ratio = "no ratio" if finding.ratio is None else f"ratio {finding.ratio:g}"
            words = f" {finding.status}, {ratio}"
            ax.text(0, row, words, transform=ax.get_yaxis_transform(), va="center", color=colour, fontsize=7)
        elif finding.slack:
            ax.hlines(row, -finding.slack, x, color=colour, alpha=0.5, linewidth=1)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    ax.set_xscale("symlog", linthresh=1)  # from 0.1 to 10 in detail; beyond, the exponent's own logarithm
    ax.set_xticks(_TICKS, [power_text(x, plain=abs(x) <= 1) for x in _TICKS])
    ax.set_xlim(min(1.3 * ax.dataLim.x0, -1.1), max(1.3 * ax.dataLim.x1, 0.2))
    ax.set_yticks(range(len(audit)), [style.cut(finding.id) for finding in audit], size=8, parse_math=False)
    ax.set_ylim(len(audit) - 0.3, -0.7)
    note = f"{audit.tally()}. A line, if any, runs back to the claim's loosest inequality."
    if audit.options.shrink != 1:
        note += f" Every right side was multiplied by {float(audit.options.shrink):g}."
    style.frame(ax, "How tight each claim is", note, "largest left/right found; above 1 is a violation", "")
    return 1.9 + 0.15 * max(len(audit), 6)


def stages(slack: Slack, ax: Axes) -> None:
    """The bound as each of the proof's losses is undone in turn."""
    for status in dict.fromkeys(stage.status for stage in slack.stages):
        rows = {row: stage for row, stage in enumerate(slack.stages) if stage.status == status}
        colour = style.GREY if status == "estimate" else style.RED if 0 in rows else style.BLUE
        ax.barh(list(rows), [stage.bound for stage in rows.values()], 0.6, color=colour, label=status)
    vacuous = 2 * log10(slack.setting.steepest_start)
    for row, stage in enumerate(slack.stages):
        orders = f"{stage.bound:,.1f}" if abs(stage.bound) < 1e7 else f"{stage.bound:.4g}"
        _label(ax, max(stage.bound, 0), row, orders + style.vacuity([not stage.bound < vacuous]))
    _name_rows(ax, [fill(stage.what, 28) for stage in slack.stages])
    _vacuous_from(ax, vacuous)
    note = "An estimate measures the proof's slack, and guarantees nothing."
    style.frame(ax, "Where the proof loses its orders", note, "log10 of the bound", "")
    ax.grid(False, axis="y")


def _stacked(ax: Axes, titles: Sequence[str], rows: Sequence[int]) -> tuple[list[Axes], float]:
    """Panels that take the place of the axes and hold logarithms across, and the inches that they need."""
    sizes = np.array(rows) + _BETWEEN
    panels = []
    for title, count, end in zip(titles, rows, sizes.cumsum(), strict=True):
        panel = ax.inset_axes((0, 1 - (end - 1) / sizes.sum(), 1, count / sizes.sum()))
        panel.set_title(style.mathtext(title), loc="left", fontsize=8.5, pad=3)
        mark_powers(panel.xaxis, 6)
        style.plain_axes(panel)
        panel.grid(False, axis="y")
        panel.tick_params(axis="x", labelsize=8)
        panels.append(panel)
    ax.set_axis_off()
    return panels, 1.3 + 0.21 * sizes.sum()


def _label(ax: Axes, x: float, row: float, text: str) -> None:
    backing = {"facecolor": "white", "linewidth": 0, "pad": 0.5}  # a line may pass behind
    place: dict[str, Any] = {"textcoords": "offset points", "va": "center"}
    ax.annotate(style.mathtext(text), (x, row), (6, 0), bbox=backing, **place, **style.SMALL)


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name the rows from the top down, and make room on the right for the bars' labels."""
    ax.set_yticks(range(len(names)), list(map(style.mathtext, names)), **style.SMALL)
    ax.set_ylim(len(names) - 0.2, -0.8)
    ax.use_sticky_edges = False
    low, high = ax.get_xlim()
    ax.set_xlim(low, high + 0.35 * (high - low))


def _vacuous_from(ax: Axes, x: float) -> None:
    """Among bars, the line beyond which a bound is vacuous."""
    if math.isfinite(x):
        ax.axvline(x, color=style.GREY, lw=1, ls="-.", label="vacuous to the right of this line")
