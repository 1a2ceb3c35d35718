"""A bound as the product of its factors: a waterfall in orders of magnitude."""

import numpy as np
from matplotlib.axes import Axes

from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.bounds.explanation import Explanation
from adambounds.report.plots import style
from adambounds.report.plots.powers import log10, logs, mark_powers
from adambounds.theorems.result import Result

_BETWEEN = 3.4  # rows, for a panel's ticks and the title of the next


def height(explanation: Explanation) -> float:
    """In inches."""
    return 1.3 + 0.21 * sum(_rows(result) + _BETWEEN for result in explanation.answer)


def _rows(result: Result) -> int:
    return len(result.factors()) + 2 if result.guaranteed else 0


def factors(explanation: Explanation, ax: Axes) -> None:
    """A panel for each theorem, as one bound may span thousands of orders and another less than one."""
    results = list(explanation.answer)
    sizes = np.array([_rows(result) for result in results])
    total = (sizes + _BETWEEN).sum()
    for result, size, end in zip(results, sizes, (sizes + _BETWEEN).cumsum(), strict=True):
        bottom = 1 - (end - 1) / total
        title = f"{style.titled(result.theorem)}, for {result.identity.family.name}"
        about = f"on {result.claim}" if result.guaranteed else "no guarantee"
        place = (0, bottom + size / total)
        ax.annotate(f"{title}\n{about}", place, xycoords="axes fraction", va="bottom", fontsize=8.5)
        if result.guaranteed:
            _waterfall(result, ax.inset_axes((0, bottom, 1, size / total)))
    source = explanation.answer.setting.source
    note = f"With {source} constants" + (", so these are estimates." if source == "fitted" else ".")
    style.frame(ax, "Where the bound comes from", f"{note} Each panel has its own scale.", "", "")
    ax.set_axis_off()


def _waterfall(result: Result, ax: Axes) -> None:
    """Each bar starts where the one above it ends, so that the last of them ends at the bound."""
    found, colour = result.factors(), style.colour(result.theorem)
    sizes, bound = logs(found.values()), log10(result.bound)
    ends = np.cumsum(sizes)
    ax.barh(range(len(found)), sizes, left=ends - sizes, color=colour, edgecolor=colour, alpha=0.45)
    ax.barh(len(found), bound, color=colour, edgecolor=colour)
    for row, (right, value) in enumerate(zip(np.maximum(ends, ends - sizes), found.values(), strict=True)):
        style.label_bar(ax, right, row, f"× {rounded_text(value.mid() * (1 - 1e-9), 3, UP)}")
    text = rounded_text(result.ball("bound"), 4, UP) + style.vacuity([result.vacuous])
    style.label_bar(ax, max(bound, 0), len(found), text)
    style.name_bars(ax, dict(enumerate([*found, "bound"])))
    style.vacuous_from(ax, 2 * log10(result.setting.steepest_start))
    mark_powers(ax.xaxis, 6)
    style.plain_axes(ax)
    ax.grid(False, axis="y")
    ax.tick_params(axis="x", labelsize=8)
