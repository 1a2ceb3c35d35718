"""Any result as text, Markdown, booktabs LaTeX, CSV or JSON, a line at a time."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal, get_args

from adambounds.document import WIDTH, Block, Documented, Grid, Heading, printable, text_lines
from adambounds.errors import expect, one_of
from adambounds.report.latex import latex_lines

Format = Literal["text", "markdown", "latex", "csv", "json"]

_NUMBER = re.compile(r"[-+]?[\d,]*\.?\d+(e[-+]?\d+)?(/\d+)?")
_MAY_START_FORMULA = re.compile(r',[" ]*[-=+@]')


def export(result: Documented, format: Format = "text") -> str:
    """``result`` in one of the formats. LaTeX needs the booktabs package."""
    return "\n".join(lines(result, format))


def lines(result: Documented, format: Format, width: int = WIDTH) -> Iterator[str]:
    """As ``export``. All formats but text stream: a long table is never held in memory."""
    expect(Documented, "result", result)
    one_of("format", format, get_args(Format))
    if format == "json":
        return _json(result.as_stream())
    blocks = result.blocks()
    if format == "text":
        return text_lines(blocks, width)
    if format == "csv":
        return _spaced(_csv, [block for block in blocks if isinstance(block, Grid)])
    return _spaced(_markdown, blocks) if format == "markdown" else latex_lines(blocks)


def _spaced(render: Callable[[Any], Iterable[str]], blocks: Sequence[Block]) -> Iterator[str]:
    for index, block in enumerate(blocks):
        if index:
            yield ""
        yield from render(block)


def _json(data: dict[str, Any]) -> Iterator[str]:
    yield "{"
    for position, (key, value) in enumerate(data.items(), 1):
        comma = "," if position < len(data) else ""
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
    elif isinstance(block, Heading):
        yield f"### {escaped(block.text)}"
    else:
        yield escaped(block.text)


class _Echo:
    """Makes ``csv.writer.writerow`` return its line."""

    write = str


def _csv(grid: Grid) -> Iterator[str]:
    def inert(cell: str) -> str:
        """A spreadsheet would run a cell that starts like a formula."""
        risky = cell.lstrip()[:1] in ("=", "+", "-", "@") and cell != "-" and not _NUMBER.fullmatch(cell)
        return printable(f"'{cell}" if risky else cell)

    writer = csv.writer(_Echo(), lineterminator="")
    for row in chain([grid.header], grid.rows):
        line = writer.writerow(row)
        plain = line.isprintable() and not _MAY_START_FORMULA.search("," + line)
        yield line if plain else writer.writerow(map(inert, row))
