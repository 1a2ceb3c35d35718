"""Curves that cannot share a vertical scale get panels of their own, stacked above the axes."""

from collections.abc import Mapping
from textwrap import fill
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from adambounds.report.plots import style
from adambounds.report.plots.powers import mark_powers

WIDE_GAP = 15
"""Curves this many orders of magnitude apart do not share a panel."""

VACUOUS = "vacuous from this line up"
_NEAR = 1.5  # orders of magnitude by which a panel is stretched to show that line


class _Group(NamedTuple):
    low: float
    high: float
    lines: list[Line2D]


def split(ax: Axes, vacuous: Mapping[str, np.ndarray] | None = None) -> None:
    """Mark the vertical axis in powers, and give panels to the curves that lie far from those nearest to 1.

    A curve's gid names what it measures, and different ones never share a panel. ``ax.lines`` keeps every
    curve. ``vacuous`` holds by colour the lines, as rows of (x, y), from which a bound is vacuous.
    """
    by_gid: dict[str | None, list[_Group]] = {}
    for line in ax.lines:
        y = np.asarray(line.get_ydata(), float)
        if (y := y[np.isfinite(y)]).size:
            by_gid.setdefault(line.get_gid(), []).append(_Group(y.min(), y.max(), [line]))
    if not by_gid:
        ax.set_yticks([])
        ax.text(0.5, 0.5, "nothing to show", transform=ax.transAxes, ha="center", color=style.GREY)
        return
    thresholds = {colour: line for colour, line in (vacuous or {}).items() if np.isfinite(line[:, 1]).any()}
    home, *others = (group for curves in by_gid.values() for group in _groups(curves))
    _scale(ax, home, thresholds, ticks=8)
    for position, group in enumerate(others):
        panel = above(ax, position)
        for line in group.lines:
            copy = Line2D(*line.get_data())
            copy.update_from(line)
            copy.set(transform=panel.transData, clip_box=panel.bbox, clip_path=panel.patch)
            panel.add_line(copy)
            line.set_visible(False)
        if (gid := group.lines[0].get_gid()) != home.lines[0].get_gid():
            panel.set_ylabel(fill(str(gid), 22), fontsize=7)
        _scale(panel, group, thresholds, ticks=4)


def _groups(curves: list[_Group]) -> list[_Group]:
    """The curves nearest to 1, then all that lie far below them, then all far above."""
    runs: list[list[_Group]] = []
    for curve in sorted(curves, key=lambda curve: curve.low):
        if runs and curve.low - _joined(runs[-1]).high < max(WIDE_GAP, 1e-4 * abs(curve.low)):
            runs[-1].append(curve)
        else:
            runs.append([curve])
    groups = list(map(_joined, runs))
    home = min(range(len(groups)), key=lambda i: max(groups[i].low, -groups[i].high))
    return [_joined(part) for part in ([groups[home]], groups[:home], groups[home + 1 :]) if part]


def _joined(groups: list[_Group]) -> _Group:
    lines = [line for group in groups for line in group.lines]
    return _Group(min(group.low for group in groups), max(group.high for group in groups), lines)


def above(ax: Axes, position: int) -> Axes:
    """A further panel. Its height is in inches, as a share of the axes' would defeat the layout."""
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(0, 1, ax.transAxes)  # type: ignore[arg-type]
    bounds = 0, position * style.PANEL + 0.22, 1, style.PANEL - 0.22
    panel = ax.inset_axes(bounds, transform=blended_transform_factory(ax.transAxes, inches), sharex=ax)
    panel.set_gid("above")
    panel.tick_params(labelbottom=False)
    style.plain_axes(panel)
    return panel


def _scale(ax: Axes, group: _Group, thresholds: Mapping[str, np.ndarray], ticks: int) -> None:
    low, high = group.low, group.high
    for colour, line in thresholds.items():
        least, most = np.nanmin(line[:, 1]), np.nanmax(line[:, 1])
        if least < group.high + _NEAR and most > group.low - _NEAR:
            low, high = min(low, most), max(high, least)
            ax.add_collection(LineCollection([line], color=colour, lw=1, ls="-.", label=VACUOUS), False)
    is_flat = high - low < max(0.005, 1e-7 * abs(high))
    margin = max(0.3, 1e-6 * abs(high)) if is_flat else (high - low) / (2 * ticks)
    ax.set_ylim(low - margin, high + margin)
    mark_powers(ax.yaxis, ticks)
