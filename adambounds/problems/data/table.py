"""Read a table of numbers from a CSV file as people save it."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from adambounds.errors import InputError, refuse
from adambounds.files import read_text
from adambounds.problems.data.layout import Layout, find_layout, records
from adambounds.problems.data.numerals import MISSING, is_number, read_number

MAX_BYTES = 2**32
_CHUNK_CELLS = 2**16
_MARKS = {"point": ".", "comma": ","}

Decimal = Literal["point", "comma"]


@dataclass(frozen=True)
class Table:
    """The rows of a file, converted on demand so that only the columns in use must be numbers."""

    path: str
    lines: list[str]
    layout: Layout

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    def __repr__(self) -> str:
        return f"Table({self.path!r}, names={self.names})"

    def find(self, wanted: object, option: str = "column") -> int:
        """The index of a column, given its name in any letter case or its number from 1."""
        text = str(wanted).strip()
        for spell in (str, str.casefold):
            matches = [j for j, name in enumerate(self.names) if spell(name) == spell(text)]
            if len(matches) > 1:
                raise refuse(option, text, "names several columns; give its number instead")
            if matches:
                return matches[0]
        if text.isdecimal() and len(text) < 10 and 1 <= int(text) <= len(self.names):
            return int(text) - 1
        nearest = difflib.get_close_matches(text, self.names, n=3, cutoff=0)
        raise refuse(option, text, f"must name a column, such as {', '.join(map(repr, nearest))}")

    def text(self, column: int) -> list[str]:
        """The cells of one column, none of them empty."""
        cells = []
        for line, (cell,) in self._rows([column]):
            if cell.strip().casefold() in MISSING:
                raise self._bad_cell(line, column, cell)
            cells.append(cell.strip())
        return cells

    def numbers(self, columns: Sequence[int] | None = None) -> NDArray[np.float64]:
        """The chosen columns, by default all, as finite floats with one row for each record."""
        columns = range(len(self.names)) if columns is None else columns
        if (plain := self._plain(columns)) is not None:
            return plain
        values = np.empty((len(self.lines) - self.layout.skip, len(columns)))
        rows, filled = self._rows(columns), 0
        while chunk := list(islice(rows, 1 + _CHUNK_CELLS // len(columns))):
            values[filled : filled + len(chunk)] = self._convert(chunk, columns)
            filled += len(chunk)
        return values[:filled]

    def _plain(self, columns: Sequence[int]) -> NDArray[np.float64] | None:
        """The same numbers by numpy's faster parser, if the rows are regular and hold nothing else."""
        _, separator, skip, offset, mark = self.layout
        lines, separators = list(filter(None, self.lines[skip:])), self.layout.width - 1
        if mark != "." or separator == " " or offset > 1:
            return None
        if any(line.count(separator) != separators or '"' in line or "#" in line for line in lines):
            return None
        try:
            values = np.loadtxt(lines, delimiter=separator, usecols=[offset + j for j in columns], ndmin=2)
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    def _rows(self, columns: Sequence[int]) -> Iterator[tuple[int, Sequence[str]]]:
        offset, end = self.layout.offset, self.layout.width
        places = [offset + column for column in columns]
        pick: Callable[[list[str]], Sequence[str]] = (
            itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))
        )
        for line, cells in records(self.lines, self.layout.separator, self.layout.skip):
            if len(cells) < end or any(map(str.strip, cells[end:] + cells[:offset][:-1])):
                raise InputError(f"{self.path}, line {line}: expected {end} cells, found {len(cells)}")
            yield line, pick(cells)

    def _convert(self, chunk: list[tuple[int, Sequence[str]]], columns: Sequence[int]) -> NDArray[np.float64]:
        text = "\n".join(chain.from_iterable(cells for _, cells in chunk))
        if not any(mark in text for mark in ".," if mark != self.layout.mark):
            try:
                plain = np.array(text.replace(",", ".").split("\n"), dtype=float)
                if np.isfinite(plain).all():
                    return plain.reshape(len(chunk), len(columns))
            except ValueError:
                pass  # the slower reading below accepts grouped digits, or names the cell
        return np.array(
            [
                [self._number(line, j, cell) for j, cell in zip(columns, cells, strict=True)]
                for line, cells in chunk
            ]
        )

    def _number(self, line: int, column: int, cell: str) -> float:
        readings = {read_number(cell, mark) for mark in self.layout.mark or ".,"}
        if len(readings - {None}) > 1:
            raise InputError(
                f"{self._place(line, column)}: {cell.strip()!r} may have decimals or thousands;"
                " say which mark is the decimal one with --decimal point or --decimal comma"
            )
        value = (readings - {None} or {None}).pop()
        if value is None or not np.isfinite(value):
            raise self._bad_cell(line, column, cell)
        return value

    def _place(self, line: int, column: int) -> str:
        return f"{self.path}, line {line}, column {self.names[column]!r}"

    def _bad_cell(self, line: int, column: int, cell: str) -> InputError:
        cell = cell.strip()
        if cell.casefold() in MISSING:
            cause = f"the value is missing ({cell!r}); fill it in or delete the row"
        elif is_number(cell) and self.layout.mark and read_number(cell, self.layout.mark) is None:
            cause = f"{cell!r} does not use the decimal mark {self.layout.mark!r} of the other cells"
        else:
            cause = f"{cell[:40]!r} is not a finite number; correct it, or leave the column out"
        return InputError(f"{self._place(line, column)}: {cause}")


def read_table(path: str | Path, *, header: bool | None = None, decimal: Decimal | None = None) -> Table:
    """Open a table whose cells are separated by commas, semicolons, tabs, bars or spaces.

    Title lines, comments, empty rows and an unnamed column of row numbers are passed over.
    `header` says whether the first full row names the columns, and `decimal` which mark starts the
    decimals. Either is needed only if the file does not show it.
    """
    if decimal is not None and decimal not in _MARKS:
        raise refuse("decimal", decimal, "must be 'point' or 'comma'")
    lines = read_text(Path(path), MAX_BYTES).split("\n")
    return Table(str(path), lines, find_layout(path, lines, header, decimal and _MARKS[decimal]))
