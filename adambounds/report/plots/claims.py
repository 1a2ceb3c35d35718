"""How close each audited claim comes to failing, and where the proof loses its orders of magnitude."""

from __future__ import annotations

import math
from textwrap import fill
from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from adambounds.audit.check import Status
from adambounds.audit.findings import Audit
from adambounds.report.plots import style
from adambounds.report.plots.powers import log10, logs, power_text

if TYPE_CHECKING:
    from adambounds.audit.slack import Slack

_LOOKS = {
    Status.PROVED: (style.GREEN, "o"),
    Status.UNREFUTED: (style.BLUE, "s"),
    Status.UNDECIDED: (style.ORANGE, "D"),
    Status.REFUTED: (style.RED, "X"),
}
_TICKS = (-100, -10, -3, -1, math.log10(0.3), 0, math.log10(3), 1, 3, 10, 100)


def tightness(audit: Audit, ax: Axes) -> None:
    """A mark at each claim's largest left/right, and a line back to that of its loosest inequality."""
    for status, (colour, marker) in _LOOKS.items():
        found = {row: finding for row, finding in enumerate(audit) if finding.status == status}
        if found:
            ratios = logs(finding.ratio for finding in found.values())
            ax.plot(ratios, list(found), marker, color=colour, markersize=5, label=status.value)
    for row, finding in enumerate(audit):
        colour, x = _LOOKS[finding.status][0], log10(finding.ratio)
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


def stages(slack: Slack, ax: Axes) -> None:
    """The bound as each of the proof's losses is undone in turn."""
    for status in dict.fromkeys(stage.status for stage in slack.stages):
        rows = {row: stage for row, stage in enumerate(slack.stages) if stage.status == status}
        colour = style.GREY if status == "estimate" else style.RED if 0 in rows else style.BLUE
        ax.barh(list(rows), [stage.bound for stage in rows.values()], 0.6, color=colour, label=status)
    vacuous = 2 * log10(slack.setting.steepest_start)
    for row, stage in enumerate(slack.stages):
        orders = f"{stage.bound:,.1f}" if abs(stage.bound) < 1e7 else f"{stage.bound:.4g}"
        style.label_bar(ax, max(stage.bound, 0), row, orders + style.vacuity([not stage.bound < vacuous]))
    names = [fill(stage.what, 28) for stage in slack.stages]
    style.name_bars(ax, dict(enumerate(names)))
    style.vacuous_from(ax, vacuous)
    note = "An estimate measures the proof's slack, and guarantees nothing."
    style.frame(ax, "Where the proof loses its orders", note, "log10 of the bound", "")
    ax.grid(False, axis="y")
