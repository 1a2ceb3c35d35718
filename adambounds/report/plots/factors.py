"""A bound as the product of its factors: a waterfall in orders of magnitude."""

import numpy as np
from matplotlib.axes import Axes

from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.bounds.explanation import Explanation
from adambounds.report.plots import panels, style
from adambounds.report.plots.powers import log10, logs
from adambounds.theorems.result import Result


def height(explanation: Explanation) -> float:
    return panels.stacked_height(_rows(explanation))


def _rows(explanation: Explanation) -> list[int]:
    return [len(result.factors()) + 2 if result.guaranteed else 1 for result in explanation.answer]


def factors(explanation: Explanation, ax: Axes) -> None:
    """A panel for each theorem, as one bound may span thousands of orders and another less than one."""
    results = list(explanation.answer)
    titles = [f"{style.titled(r.theorem)}, for {r.identity.family.name}\non {r.claim}" for r in results]
    for result, panel in zip(results, panels.stacked(ax, titles, _rows(explanation)), strict=True):
        if result.guaranteed:
            _waterfall(result, panel)
        else:
            panel.text(0, 0, "no guarantee", **style.SMALL)
            panel.set_axis_off()
    note = style.constants(explanation.answer.setting.source)
    style.frame(ax, "Where the bound comes from", f"{note} Each panel has its own scale.", "", "")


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
