"""What all the pictures share: colours, names, and the frame around the data."""

import math
import re
from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from adambounds.arithmetic.exact import exact
from adambounds.arithmetic.rounding import round_down
from adambounds.document import printable
from adambounds.report.notation import pieces
from adambounds.theorems.claims import OURS
from adambounds.theorems.registry import THEOREMS

if TYPE_CHECKING:
    from adambounds.simulation.runs import Runs

# Okabe and Ito's colours, which stay apart for colour-blind readers.
RED, BLUE, GREEN, ORANGE, PINK, SKY = "#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
GREY = "#555555"
PALETTE = (BLUE, RED, GREEN, ORANGE, PINK, SKY, GREY, "black")

_THEOREM_COLOURS = (RED, BLUE, PINK, SKY, "black")

WITNESS = "witness: lower confidence limit"
STATIONARITY = "mean squared gradient norm"

SMALL: dict[str, Any] = {"fontsize": 9}
_NOTE_LINES = 10  # enough for a model's constants and every hyperparameter
PANEL = 1.15  # inches that each further panel adds above the axes


def colour(theorem: str) -> str:
    return _THEOREM_COLOURS[list(THEOREMS).index(theorem) % len(_THEOREM_COLOURS)]


def titled(theorem: str, *, vacuous: Sequence[bool | None] = ()) -> str:
    """A theorem's name in a legend. ``vacuous`` says it of each bound that is drawn."""
    identity = THEOREMS[theorem].identity
    title = identity.title + (" (not peer reviewed)" if identity.origin == OURS else "")
    return title + vacuity(vacuous)


def vacuity(vacuous: Sequence[bool | None]) -> str:
    if not any(vacuous):
        return ""
    return ": partly vacuous" if False in vacuous else ": vacuous"


def mathtext(text: str) -> str:
    """Symbols and formulas as matplotlib's mathematics. Nothing else in ``text`` can become markup."""

    def line(words: str) -> str:
        return "".join(
            f"${piece}$" if is_math and not re.fullmatch(r"[\d.]+", piece) else piece.replace("$", r"\$")
            for piece, is_math in pieces(words.replace("\xa0", " "))
        )

    return "\n".join(map(line, text.split("\n")))


def constants(source: str) -> str:
    return f"With {source} constants" + (", so these are estimates." if source == "fitted" else ".")


def described(runs: "Runs") -> str:
    """What was simulated."""
    settings = runs.optimiser_settings()
    settings.pop("alpha_bar", None)
    settings["lr"] = round_down(runs.algorithm.lr, 6)
    return listed(settings | {"T": exact(runs.T), "delta": runs.delta} | runs.instance.describe())


def listed(values: Mapping[str, object]) -> str:
    """Such as "T = 1e6, d = 1", with long values cut short."""
    return ", ".join(f"{name}\xa0=\xa0{cut(str(value))}" for name, value in values.items())


def cut(text: str, most: int = 70) -> str:
    text = printable(text[: most + 1])
    return text if len(text) <= most else text[: most - 3] + "..."


def plain_axes(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)


def raised(ax: Axes) -> float:
    """The inches that panels take above the axes."""
    return PANEL * sum(panel.get_gid() == "above" for panel in ax.child_axes)


def frame(ax: Axes, title: str, note: str, x: str, y: str) -> None:
    """The title, a note in small print of what the picture rests on, the labels, and the legend below."""
    lines = wrap(note, 97, max_lines=_NOTE_LINES, placeholder=" ...")
    height = 72 * raised(ax) + 5 + 10.5 * max(len(lines), 2)  # in points; neighbours' titles then line up
    ax.set_title(mathtext(title), loc="left", fontsize=12, y=1, pad=height + 5)
    above: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "top"}
    ax.annotate(mathtext("\n".join(lines)), (0, 1), (0, height), fontsize=7.5, color=GREY, **above)
    ax.set_xlabel(mathtext(x))
    ax.set_ylabel(mathtext(y))
    plain_axes(ax)
    entries = {
        label: handle
        for panel in (*reversed(ax.child_axes), ax)
        if isinstance(panel, Axes)
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
        if handle not in panel.lines or handle.get_visible()
    }
    if entries:
        below = offset_copy(ax.transAxes, ax.figure.figure, y=-34, units="points")
        fitting = max(1, (105 if y else 80) // (max(map(len, entries)) + 8))  # named rows leave less room
        columns = math.ceil(len(entries) / math.ceil(len(entries) / fitting))  # as even as they can be
        place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        labels = map(mathtext, entries)
        ax.legend(entries.values(), labels, ncols=columns, frameon=False, columnspacing=1.2, **place, **SMALL)


def interval(ax: Axes, x: ArrayLike, middle: ArrayLike, low: ArrayLike, high: ArrayLike, **look: Any) -> None:
    """Estimates with their confidence intervals. An open end is not drawn."""
    ax.plot(x, middle, **look)
    for end in (low, high):
        ax.vlines(x, middle, end, color=look["color"], linewidth=1)
