"""Any result as text, Markdown, booktabs LaTeX, CSV or JSON, a line at a time."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal, get_args

from adambounds.document import WIDTH, Block, Documented, Grid, Heading, printable, text_lines
from adambounds.errors import expect, unknown

Format = Literal["text", "markdown", "latex", "csv", "json"]

_NUMBER = re.compile(r"([-+]?[\d,]*\.?\d+)(?:e\+?(-?\d+))?(/\d+)?")
_MAY_START_FORMULA = re.compile(r',[" ]*[-=+@]')
_LATEX_LINE = 72  # characters
_LATEX = str.maketrans(
    {
        **{c: "\\" + c for c in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        **{c: f"{{{c}}}" for c in "[]*"},  # after \\ these would be read as its arguments
    }
)


def export(result: Documented, format: Format = "text") -> str:
    """``result`` in one of the formats. LaTeX needs the booktabs package."""
    return "\n".join(lines(result, format))


def lines(result: Documented, format: Format, width: int = WIDTH) -> Iterator[str]:
    """As ``export``. All formats but text stream: a long table is never held in memory."""
    expect(Documented, "result", result)
    if format not in get_args(Format):
        raise unknown("format", format, get_args(Format))
    if format == "json":
        return _json(result.as_stream())
    blocks = result.blocks()
    if format == "text":
        return text_lines(blocks, width)
    if format == "csv":
        return _spaced(_csv, [block for block in blocks if isinstance(block, Grid)])
    return _spaced(_markdown if format == "markdown" else _latex, blocks)


def _spaced(render: Callable[[Any], Iterable[str]], blocks: Sequence[Block]) -> Iterator[str]:
    for index, block in enumerate(blocks):
        if index:
            yield ""
        yield from render(block)


def _json(data: dict[str, Any]) -> Iterator[str]:
    yield "{"
    for position, (key, value) in enumerate(data.items(), 1):
        comma = "," * (position < len(data))
        if isinstance(value, Iterator):
            yield f"  {json.dumps(key)}: ["
            last = ""
            for item in value:
                if last:
                    yield last + ","
                last = "    " + json.dumps(item, allow_nan=False)
            yield f"{last}\n  ]{comma}"
        else:
            yield json.dumps({key: value}, indent=2, allow_nan=False)[2:-2] + comma
    yield "}"


def _markdown(block: Block) -> Iterator[str]:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*|<>\[\]$~&#]|(?<!\w)_|_(?!\w))", r"\\\1", printable(text))

    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    if isinstance(block, Grid):
        yield row(block.header)
        yield row("---" for _ in block.header)
        yield from map(row, block.rows)
    else:
        yield "### " * isinstance(block, Heading) + escaped(block.text)


def _latex_text(text: str) -> str:
    number = _NUMBER.fullmatch(text)
    if number is None:
        return printable(text).translate(_LATEX)
    mantissa, exponent, denominator = number.groups("")
    power = rf"\times10^{{{int(exponent)}}}" if exponent else ""
    return f"${(mantissa + power).replace(',', '{,}')}{denominator}$".replace(r"$1\times", "$")


def _latex_columns(grid: Grid) -> str:
    """Columns of prose share what the others leave of the line. A streamed table ends in its notes."""
    if isinstance(grid.rows, Sequence):
        widest = [max(column, key=len) for column in zip(grid.header, *grid.rows, strict=False)]
    else:
        widest = [*("0" * 9 for _ in grid.header[:-1]), "a note " * 5]
    prose = [len(cell) > 24 and " " in cell for cell in widest]
    taken = sum(2 + len(cell) * (not wraps) for cell, wraps in zip(widest, prose, strict=True))
    share = max(0.15, (1 - taken / _LATEX_LINE) / max(sum(prose), 1))
    return "".join(rf"p{{{share:.2f}\linewidth}}" if wraps else "l" for wraps in prose)


def _latex(block: Block) -> Iterator[str]:
    def row(cells: Iterable[str]) -> str:
        return " & ".join(map(_latex_text, cells)) + r" \\"

    if isinstance(block, Grid):
        yield rf"\begin{{tabular}}{{{_latex_columns(block)}}}"
        yield from (r"\toprule", row(block.header), r"\midrule")
        yield from map(row, block.rows)
        yield from (r"\bottomrule", r"\end{tabular}")
    else:
        text = _latex_text(block.text)
        yield rf"\paragraph{{{text}}}" if isinstance(block, Heading) else text


class _Echo:
    """Makes ``csv.writer.writerow`` return its line."""

    write = str


def _csv(grid: Grid) -> Iterator[str]:
    def inert(cell: str) -> str:
        """A spreadsheet would run a cell that starts like a formula."""
        risky = cell.lstrip()[:1] in ("=", "+", "-", "@") and cell != "-" and not _NUMBER.fullmatch(cell)
        return "'" * risky + printable(cell)

    writer = csv.writer(_Echo(), lineterminator="")
    for row in chain([grid.header], grid.rows):
        line = writer.writerow(row)
        plain = line.isprintable() and not _MAY_START_FORMULA.search("," + line)
        yield line if plain else writer.writerow(map(inert, row))
