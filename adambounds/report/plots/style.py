"""What all the pictures share: colours, names, and the frame around the data."""

import math
from collections.abc import Mapping
from textwrap import wrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy

from adambounds.arithmetic.exact import exact
from adambounds.arithmetic.rounding import round_down
from adambounds.document import printable

# Okabe and Ito's colours, which stay apart for colour-blind readers.
RED, BLUE, GREEN, ORANGE, PINK, SKY = "#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
GREY = "#555555"
PALETTE = (BLUE, RED, GREEN, ORANGE, PINK, SKY, GREY, "black")

COLOURS = {"paper": RED, "sharp": BLUE}
THEOREMS = {"paper": "the paper's bound", "sharp": "sharp bound (not peer reviewed)"}
WITNESS = "witness: lower confidence limit"
STATIONARITY = "mean squared gradient norm"

SMALL: dict[str, Any] = {"fontsize": 9}
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For any text that may hold a user's words."""


def described(runs: Any) -> str:
    """What was simulated."""
    numbers = {"T": exact(runs.T), "alpha_bar": round_down(runs.alpha_bar, 6), "delta": runs.delta}
    return listed(numbers | runs.instance.describe())


def listed(values: Mapping[str, Any]) -> str:
    """Such as "T = 1e6, d = 1", with long values cut short."""
    return ", ".join(f"{name}\xa0=\xa0{cut(str(value))}" for name, value in values.items())


def cut(text: str, most: int = 70) -> str:
    text = printable(text[: most + 1])
    return text if len(text) <= most else text[: most - 3] + "..."


def frame(ax: Axes, title: str, note: str, x: str, y: str) -> None:
    """The title, a note in small print of what the picture rests on, the labels, and the legend below."""
    lines = wrap(note, 95, max_lines=4, placeholder=" ...")
    height = 4 + 9 * max(len(lines), 2)  # in points; neighbours' titles then line up
    ax.set_title(title, loc="left", fontsize=12, pad=height + 5, **LITERAL)
    above: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "top"}
    ax.annotate("\n".join(lines), (0, 1), (0, height), fontsize=7.5, color=GREY, **above, **LITERAL)
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    if labels := ax.get_legend_handles_labels()[1]:
        below = offset_copy(ax.transAxes, ax.figure.figure, y=-34, units="points")
        fitting = max(1, (105 if y else 80) // (max(map(len, labels)) + 8))  # named rows leave less room
        columns = math.ceil(len(labels) / math.ceil(len(labels) / fitting))  # as even as they can be
        place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        for text in ax.legend(ncols=columns, frameon=False, columnspacing=1.2, **place, **SMALL).get_texts():
            text.set(**LITERAL)


def label_bar(ax: Axes, x: float, row: float, text: str) -> None:
    ax.annotate(text, (x, row), (4, 0), textcoords="offset points", va="center", **SMALL)


def name_bars(ax: Axes, names: Mapping[Any, str]) -> None:
    """Name the rows from the top down, and make room on the right for the bars' labels."""
    ax.set_yticks(list(names), list(names.values()), **SMALL, **LITERAL)
    ax.set_ylim(max(names) + 0.8, -0.8)
    ax.use_sticky_edges = False
    low, high = ax.get_xlim()
    ax.set_xlim(low, high + 0.25 * (high - low))
    ax.axvline(0, color=GREY, linewidth=0.6)


def interval(ax: Axes, x: Any, middle: Any, low: Any, high: Any, **look: Any) -> None:
    """Estimates with their confidence intervals. An open end is not drawn."""
    ax.plot(x, middle, **look)
    for end in (low, high):
        ax.vlines(x, middle, end, color=look["color"], linewidth=1)
