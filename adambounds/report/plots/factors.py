"""A bound as the product of its factors: a waterfall in orders of magnitude."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from adambounds.arithmetic.exact import exact
from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.bounds.questions import Explanation
from adambounds.document import Grid
from adambounds.report.plots import style
from adambounds.report.plots.powers import count_text, log10
from adambounds.theorems.paper.breakdown import breakdown
from adambounds.theorems.paper.theorem import PaperResult
from adambounds.theorems.result import Result


def factors(explanation: Explanation, ax: Axes) -> None:
    """Each bar starts where the one above it ends, so that the last of them ends at the bound."""
    names: dict[float, str] = {}
    for result in explanation.answer:
        colour, top = style.COLOURS[result.theorem], max(names, default=-1.5) + 1.5
        steps = _orders(explanation, result) if result.guaranteed else {}
        sizes = np.array(list(steps.values()))
        rows = top + np.arange(len(steps) + 1)
        total = f"{result.theorem}: {'bound' if result.guaranteed else 'no guarantee'}"
        names |= dict(zip(rows, [*steps, total], strict=True))
        if not steps:
            continue
        ends = np.cumsum(sizes)
        ax.barh(rows[:-1], sizes, left=ends - sizes, color=colour, edgecolor=colour, alpha=0.45)
        label = style.THEOREMS[result.theorem]
        ax.barh(rows[-1], log10(result.bound), color=colour, edgecolor=colour, label=label)
        texts = [("+" if size >= 0 else "") + count_text(size, 2) for size in sizes.round(2) + 0.0]
        rights = [*np.maximum(ends, ends - sizes), max(log10(result.bound), 0)]
        for row, right, text in zip(
            rows, rights, [*texts, rounded_text(result.ball("bound"), 4, UP)], strict=True
        ):
            style.label_bar(ax, right, row, text)
    style.name_bars(ax, names)
    setting = explanation.answer.setting
    estimate = ", so these are estimates" * (setting.source == "fitted")
    note = f"With {setting.source} constants{estimate}."
    style.frame(ax, "Where the bound comes from", note, "orders of magnitude", "")
    ax.grid(False, axis="y")


def _orders(explanation: Explanation, result: Result) -> Mapping[str, float]:
    if isinstance(result, PaperResult):
        return {name: log10(ball) for name, ball in breakdown(result).bound_factors.items()}
    grid = next(block for block in explanation.sections[result.theorem] if isinstance(block, Grid))
    return {name: log10(exact(value)) for name, value, *_ in grid.rows}
