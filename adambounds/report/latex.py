"""Blocks as LaTeX that fits the line of a default article. It needs only the booktabs package."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, count, groupby, islice, product, zip_longest
from math import ceil
from string import ascii_lowercase

from adambounds.document import Block, Grid, Heading, Math, Noted, narrowed, panels, printable
from adambounds.report.notation import GREEK, LONG, pieces

LINE = 345  # points, as are all widths here
_GAP = 8  # between columns
_PAGE = 36  # lines of a table, which cannot itself break across pages
_ESCAPES = {
    **{c: "\\" + c for c in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "−": "$-$",
    **{c: f"{{{c}}}" for c in "[]*`"},  # after \\ or ! these would be read as part of a command
    **{
        unicodedata.lookup(f"greek small letter {n.replace('mb', 'm')}"): f"$\\{n}$"
        for n in GREEK
        if n.islower()
    },
}
_EMS = {r"\\(mathrm|mathcal|bar|hat|tilde|allowbreak|left|right)\b|[$^_{}]": 0.0}
_EMS |= {
    r"\\(leq|geq|neq|sum|log|exp|max|min|a?(sin|cos|tan)h?)\b|(?<![{($])[-+=<>]": 1.4,
    r"\\[A-Za-z]+": 0.8,
}
_EMS |= {
    r"[iljftr.,;:'()\[\] ]": 0.37,
    r"[MW]": 1.05,
    r"[-+<A-Zmw@]|\\[%&#]": 0.83,
    r"\d": 0.5,
    r"\\?.": 0.54,
}
_GLYPH = re.compile("|".join(f"(?P<_{i}>{pattern})" for i, pattern in enumerate(_EMS)))


def latex_lines(blocks: Sequence[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Grid):
            rows = iter(block.rows)
            while page := list(islice(rows, _PAGE)):  # so that a long table streams
                yield from _page(block, page)
        elif isinstance(block, Heading):
            yield rf"\subsection*{{\raggedright {typeset(block.text)}}}"
        else:
            yield from _paragraph(typeset(block.text))


def typeset(text: str) -> str:
    r"""Mathematics as such, and all else escaped.

    >>> print(typeset("5% if alpha_bar <= 2e-3"))
    5\% if $\bar{\alpha}\leq2{\times}10^{-3}$
    """
    if isinstance(text, Math) and text.latex:
        return f"${text.latex}$"
    return "--" if text == "-" else _typeset(printable(text))


@lru_cache(1024)
def _typeset(text: str) -> str:
    return "".join(
        f"${_breakable(piece)}$" if is_math else _escaped(piece) for piece, is_math in pieces(text)
    )


def _breakable(formula: str) -> str:
    formula = re.sub(rf"\d{{{LONG}}}(?=\d{{4}})", r"\g<0>\\allowbreak ", formula)
    return re.sub(r"\\,|[/,](?!})", r"\g<0>\\allowbreak ", formula) if len(formula) > 2 * LONG else formula


def _escaped(text: str) -> str:
    def character(c: str) -> str:
        # pdflatex stops at most other characters, so they are shown by their code.
        is_latin = c.isascii() or (c < "Ā" and (c in "°±×µ²³" or len(unicodedata.normalize("NFD", c)) == 2))
        return _ESCAPES.get(c) or (c if is_latin else f"{{[}}U+{ord(c):04X}{{]}}\\allowbreak{{}}")

    def word(letters: str) -> str:
        step = LONG // 2 if len(letters) > LONG + 4 else LONG + 4
        parts = ("".join(map(character, letters[i : i + step])) for i in range(0, len(letters), step))
        return r"\allowbreak{}".join(parts)

    return " ".join(map(word, text.split(" ")))


@lru_cache(1024)
def width(latex: str) -> int:
    r"""A little more than this takes in \small type."""
    ems = list(_EMS.values())
    glyphs = _GLYPH.finditer(re.sub(r"(?<=[a-z])(?=[\d_])", "{}", latex))
    return ceil(9.3 * sum(ems[int(str(glyph.lastgroup)[1:])] for glyph in glyphs))


def _paragraph(latex: str) -> Iterator[str]:
    yield from (r"\begin{flushleft}", latex, r"\end{flushleft}")


def _page(grid: Grid, rows: list[Sequence[str]]) -> Iterator[str]:
    """Reasons become footnotes, columns of prose wrap, and what is still too wide is split into panels."""
    marks: dict[str, str] = {}
    letters = ("".join(mark) for size in count(1) for mark in product(ascii_lowercase, repeat=size))

    def footnoted(cell: str) -> str:
        if not isinstance(cell, Noted):
            return cell
        if cell.note not in marks:
            marks[cell.note] = next(letters)
        shown = rf"\mbox{{{typeset(cell or '-')}}}"
        return Math(cell or "-", rf"{shown}^{{\mathrm{{({marks[cell.note]})}}}}")

    columns = [
        [heading, *map(footnoted, cells)]
        for heading, *cells in zip_longest(grid.header, *rows, fillvalue="")
        if heading != "note"
    ]
    least, room = [_least(column) + _GAP for column in columns], LINE + _GAP
    keys = grid.keys if sum(least[: grid.keys]) + max(least) <= room else 0
    for panel in panels([column[0] for column in columns], least, keys, room):
        yield from _tabulars([columns[i] for i in panel])
    if marks:
        footnotes = [rf"({mark}) {typeset(text)}\par" for text, mark in marks.items()]
        yield from _paragraph("\n".join([r"\footnotesize", *footnotes]))


def _least(column: list[str]) -> int:
    """The width of the longest stretch that cannot be broken. TeX breaks after an operator, not before."""
    words = (word for cell in column for word in _unbroken(cell))
    return max((width(part) for word in words for part in typeset(word).split(r"\allowbreak")), default=0)


def _unbroken(cell: str) -> list[str]:
    if (isinstance(cell, Math) and cell.latex) or " " not in cell:
        return [cell]
    return re.findall(r"(?:\|?grad )?\S+(?: [-+=<>*]+(?= ))?", cell)


def _height(cell: str, room: int) -> int:
    """The lines that a cell takes, if it wraps between words."""
    if width(typeset(cell)) <= room:
        return 1
    lines, used = 0, room
    for word in _unbroken(cell):
        size = width(typeset(word) + " ")
        lines, used = (
            (lines, used + size) if used + size <= room else (lines + ceil(size / max(room, 1)), size)
        )
    return lines


def _tabulars(columns: list[list[str]]) -> Iterator[str]:
    natural = [max(width(typeset(cell)) for cell in column) for column in columns]
    room = LINE - _GAP * (len(columns) - 1)
    widths = narrowed(natural, [_least(column) for column in columns], room)
    kinds = ["l" if size == most else f"p{{{size}pt}}" for size, most in zip(widths, natural, strict=True)]

    def line(row: Sequence[str]) -> str:
        cells = (
            typeset(cell) if kind == "l" else rf"\raggedright {typeset(cell)}"
            for cell, kind in zip(row, kinds, strict=True)
        )
        return " & ".join(cells) + (r" \\" if kinds[-1] == "l" else r" \tabularnewline")

    header, *rows = zip(*columns, strict=True)
    heights = (max(map(_height, row, widths)) for row in rows)
    for _, page in groupby(zip(rows, accumulate(heights), strict=True), lambda row: (row[1] - 1) // _PAGE):
        yield rf"\begin{{center}}\small\setlength{{\tabcolsep}}{{{_GAP // 2}pt}}"
        yield from (rf"\begin{{tabular}}{{@{{}}{''.join(kinds)}@{{}}}}", r"\toprule")
        if any(header):
            yield from (line(header), r"\midrule")
        yield from (line(row) for row, _ in page)
        yield from (r"\bottomrule", r"\end{tabular}", r"\end{center}")
