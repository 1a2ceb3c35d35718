"""How a result describes itself: blocks of plain strings, shown here as text and notebook HTML."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, zip_longest
from math import inf
from textwrap import wrap
from typing import Any, NamedTuple

Progress = Callable[[int, int], None]
"""Called with (done, total) as long work advances."""

WIDTH = 100


class Math(str):
    """Plain text that has a form of its own in LaTeX, for math mode. Never build that from users' text.

    The LaTeX renderer finds numbers, symbols and simple formulas unaided, so this is for the rest.

    >>> norm = Math("|grad f|", r"\\|\\nabla f\\|")
    >>> norm == "|grad f|"
    True
    """

    latex: str

    def __new__(cls, text: str, latex: str = "") -> Math:
        self = super().__new__(cls, text)
        self.latex = latex
        return self


class Noted(str):
    """A cell with a ``note``, which LaTeX sets as a footnote. Other formats show a column headed "note"."""

    note: str

    def __new__(cls, text: str, note: str = "") -> Noted:
        self = super().__new__(cls, text)
        self.note = note
        return self


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str


class Grid(NamedTuple):
    header: Sequence[str]
    rows: Iterable[Sequence[str]]
    keys: int = 1
    """How many leading columns name a row. They are repeated when a narrow terminal splits the grid."""


Block = Heading | Paragraph | Grid


class Documented(ABC):
    """A result that prints, shows in a notebook and, through ``report``, exports."""

    __slots__ = ()

    @abstractmethod
    def blocks(self) -> list[Block]:
        """What a reader should see. Renderers do the escaping."""

    @abstractmethod
    def as_dict(self) -> dict[str, Any]:
        """The data for JSON."""

    def as_stream(self) -> dict[str, Any]:
        """As ``as_dict``, but a long top-level list may be an iterator."""
        return self.as_dict()

    def __str__(self) -> str:
        return "\n".join(text_lines(self.blocks()))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return "\n".join(map(_html, self.blocks()))


def assignments(values: Mapping[str, object]) -> str:
    """Such as "T = 1e6, delta = 0.05"."""
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def printable(text: str) -> str:
    """``text`` on one line, with control characters spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in text)


def text_lines(blocks: Iterable[Block], width: int = WIDTH) -> Iterator[str]:
    """Plain text. Prose wraps to ``width``; a number is never broken."""
    for index, block in enumerate(blocks):
        if index:
            yield ""
        if isinstance(block, Grid):
            yield from _grid_lines(block, width)
            continue
        lines = _wrapped(printable(block.text), width)
        yield from lines
        if isinstance(block, Heading):
            yield "=" * max(map(len, lines))


def _wrapped(text: str, width: int) -> list[str]:
    if len(text) <= width:
        return [text]
    return wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]


def panels(header: Sequence[str], least: Sequence[float], keys: int, room: float) -> list[list[int]]:
    """Split columns of these least widths into panels that fit ``room``, each with the first ``keys``.

    Neighbours whose headers start with the same word stay together if they can.
    """
    repeated = list(range(min(keys, len(header) - 1)))
    room -= sum(least[i] for i in repeated)
    found: list[list[int]] = [[]]
    for _, members in groupby(range(len(repeated), len(header)), lambda i: header[i].split()[:1]):
        group = list(members)
        for part in [group] if sum(least[i] for i in group) <= room else [[i] for i in group]:
            if found[-1] and sum(least[i] for i in found[-1] + part) > room:
                found.append([])
            found[-1] += part
    return [repeated + panel for panel in found]


def narrowed(widths: Sequence[int], least: Sequence[int], room: int) -> list[int]:
    """Cut the widest columns, none below its least width, until together they fit ``room``."""

    def capped(cap: int) -> list[int]:
        return [min(width, max(low, cap)) for width, low in zip(widths, least, strict=True)]

    return capped(bisect_right(range(max(widths) + 1), room, key=lambda cap: sum(capped(cap))) - 1)


def _grid_lines(grid: Grid, width: int) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in (grid.header, *grid.rows)]
    columns = list(zip_longest(*rows, fillvalue=""))
    least = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    room = width + 2 if width < WIDTH else inf  # only a narrow terminal splits a grid
    split = panels([column[0] for column in columns], [size + 2 for size in least], grid.keys, room)
    for position, panel in enumerate(split):
        if position:
            yield ""
        yield from _panel_lines([columns[i] for i in panel], [least[i] for i in panel], width)


def _panel_lines(columns: list[tuple[str, ...]], least: list[int], width: int) -> Iterator[str]:
    rows: list[Sequence[str]] = list(zip(*columns, strict=True))
    widths = narrowed([max(map(len, column)) for column in columns], least, width - 2 * (len(columns) - 1))
    rows[:1] = [rows[0], ["-" * size for size in widths]] if any(rows[0]) else []
    for row in rows:
        for line in zip_longest(*map(_wrapped, row, widths), fillvalue=""):
            yield "  ".join(map(str.ljust, line, widths)).rstrip()


def _html(block: Block) -> str:
    from html import escape

    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    if isinstance(block, Grid):
        header = [row(block.header, "th")] if any(block.header) else []
        return "\n".join(["<table>", *header, *(row(cells, "td") for cells in block.rows), "</table>"])
    tag = "h4" if isinstance(block, Heading) else "p"
    return f"<{tag}>{escape(block.text)}</{tag}>"
