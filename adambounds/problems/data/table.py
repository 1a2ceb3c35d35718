"""Read a table of numbers from a CSV file as people save it.

Where a file allows two readings, the reader stops and names the option that decides.
"""

from __future__ import annotations

import csv
import difflib
import re
from collections import Counter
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

MAX_BYTES = 2**32
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-", "."})

_SEPARATORS = "\t;|, "  # in order of preference: a comma or a space may also be part of a cell
_SAMPLE_ROWS = 100
_CHUNK_CELLS = 2**16
_MARKS = {"point": ".", "comma": ","}

Decimal = Literal["point", "comma"]
Record = tuple[int, list[str]]  # the line number and the cells


def _numeral(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group}'’ \xa0\u202f]\d{{3}})+|\d+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_NUMERAL = {".": _numeral(".", ","), ",": _numeral(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("−", "-", ",'’ \xa0\u202f"),
    ",": str.maketrans("−,", "-.", ".'’ \xa0\u202f"),
}


def read_number(cell: str, mark: str = ".") -> float | None:
    """The value of a cell under one decimal mark, or None if it is not a number."""
    cell = cell.strip()
    return float(cell.translate(_TO_PYTHON[mark])) if _NUMERAL[mark].fullmatch(cell) else None


def _is_number(cell: str) -> bool:
    return any(numeral.fullmatch(cell.strip()) for numeral in _NUMERAL.values())


def _records(lines: Sequence[str], separator: str, skip: int = 0) -> Iterator[Record]:
    """The rows after line `skip` that are neither empty nor comments."""
    rest: Iterator[str] = islice(lines, skip, None)
    if separator == " ":
        rest = map(str.strip, rest)
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and cells[0].split(maxsplit=1)[:1] != ["#"]:
                yield skip + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {skip + reader.line_num} is not CSV: {error}") from None


def find_column(names: Sequence[str], wanted: object, option: str = "column") -> int:
    """The index of a column, given its name in any letter case or its number from 1."""
    text = str(wanted).strip()
    for spell in (str, str.casefold):
        matches = [j for j, name in enumerate(names) if spell(name) == spell(text)]
        if len(matches) > 1:
            raise refuse(option, text, "names several columns; give its number instead")
        if matches:
            return matches[0]
    if text.isdecimal() and len(text) < 10 and 1 <= int(text) <= len(names):
        return int(text) - 1
    nearest = difflib.get_close_matches(text, names, n=3, cutoff=0)
    raise refuse(option, text, f"must name a column, such as {', '.join(map(repr, nearest))}")


@dataclass(frozen=True)
class Table:
    """The rows of a file, converted on demand so that only the columns in use must be numbers."""

    path: str
    names: tuple[str, ...]
    _lines: list[str]
    _separator: str
    _skip: int  # lines above the data
    _width: int  # cells in a row, with any unused ones at its start
    _offset: int  # unused cells at the start of a row
    _mark: str | None

    def __repr__(self) -> str:
        return f"Table({self.path!r}, names={self.names})"

    def find(self, name: object, option: str = "column") -> int:
        """The index of a column, given its name in any letter case or its number from 1."""
        return find_column(self.names, name, option)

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
        values = np.empty((len(self._lines) - self._skip, len(columns)))
        rows, filled = self._rows(columns), 0
        while chunk := list(islice(rows, 1 + _CHUNK_CELLS // len(columns))):
            values[filled : filled + len(chunk)] = self._convert(chunk, columns)
            filled += len(chunk)
        return values[:filled]

    def _plain(self, columns: Sequence[int]) -> NDArray[np.float64] | None:
        """The same numbers by numpy's faster parser, if the rows are regular and hold nothing else."""
        lines, separator = list(filter(None, self._lines[self._skip :])), self._separator
        if self._mark != "." or separator == " " or self._offset > 1:
            return None
        if any(line.count(separator) != self._width - 1 or '"' in line or "#" in line for line in lines):
            return None
        try:
            values = np.loadtxt(
                lines, delimiter=separator, usecols=[self._offset + j for j in columns], ndmin=2
            )
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    def _rows(self, columns: Sequence[int]) -> Iterator[tuple[int, Sequence[str]]]:
        places = [self._offset + column for column in columns]
        pick: Callable[[list[str]], Sequence[str]] = (
            itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))
        )
        end = self._offset + len(self.names)
        for line, cells in _records(self._lines, self._separator, self._skip):
            if len(cells) < end or any(map(str.strip, cells[end:] + cells[: self._offset][:-1])):
                raise InputError(
                    f"{self.path}, line {line}: expected {self._width} cells, found {len(cells)}"
                )
            yield line, pick(cells)

    def _convert(self, chunk: list[tuple[int, Sequence[str]]], columns: Sequence[int]) -> NDArray[np.float64]:
        text = "\n".join(chain.from_iterable(cells for _, cells in chunk))
        if not any(mark in text for mark in ".," if mark != self._mark):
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
        readings = {read_number(cell, mark) for mark in self._mark or ".,"}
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
        elif _is_number(cell) and self._mark and read_number(cell, self._mark) is None:
            cause = f"{cell!r} does not use the decimal mark {self._mark!r} of the other cells"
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
    separator = "\t" if decimal == "comma" and _is_one_column(lines) else _separator(lines)
    sample = list(islice(_records(lines, separator), _SAMPLE_ROWS))
    try:
        names, data = _split_header(sample, header)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    used = [j for row in (names, *(cells for _, cells in data)) for j in _filled(row)]
    offset, end = min(used), max(_filled(names) or used) + 1
    end = max(end, _usual(_filled(cells)[-1] + 1 for _, cells in data))
    if names and names[offset].strip() in ("", "Unnamed: 0") and offset + 1 < end:
        offset += 1  # the row labels that pandas and R write
    names += [""] * end
    labels = tuple(names[j].strip() or str(j - offset + 1) for j in range(offset, end))
    skip = data[0][0] - 1 - sum(cell.count("\n") for cell in data[0][1])
    mark = _MARKS[decimal] if decimal else _decimal_mark(lines, separator, skip)
    return Table(str(path), labels, lines, separator, skip, end, offset, mark)


def _filled(cells: Sequence[str]) -> list[int]:
    return [j for j, cell in enumerate(cells) if cell.strip()]


def _usual(values: Iterator[int]) -> int:
    """The commonest value, and the largest of those in a tie."""
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value), default=0)


def _is_one_column(lines: Sequence[str]) -> bool:
    sample = [line for line in lines[:_SAMPLE_ROWS] if line.strip()]
    return 2 * sum(map(_is_number, sample)) >= len(sample)


def _separator(lines: Sequence[str]) -> str:
    """The first separator that splits most rows with digits into several cells, with a number."""
    sample = list(islice(filter(re.compile(r"\d").search, lines), _SAMPLE_ROWS))
    for separator in _SEPARATORS:
        rows = [cells for _, cells in _records(sample, separator)]
        if 2 * sum(len(cells) > 1 and any(map(_is_number, cells)) for cells in rows) >= len(rows):
            return separator
    return "\t"


def _split_header(sample: list[Record], header: bool | None) -> tuple[list[str], list[Record]]:
    """The column names, if any, and the rows of data."""
    with_numbers = [cells for _, cells in sample if any(map(_is_number, cells))]
    if not with_numbers:
        raise InputError("found no rows of numbers")
    width = _usual(len(cells) for cells in with_numbers)
    counts = Counter(j for row in with_numbers for j, cell in enumerate(row) if _is_number(cell))
    numeric = [j for j, count in counts.items() if 2 * count >= len(with_numbers)] or list(counts)

    def is_data(cells: list[str]) -> bool:
        present = [cells[j] for j in numeric if j < len(cells)]
        words = [c for c in present if not _is_number(c) and c.strip().casefold() not in MISSING]
        return any(map(_is_number, present)) and 2 * len(words) <= len(present)

    def is_title(cells: list[str]) -> bool:
        return len(_filled(cells)) == 1 < width - (len(cells) == width and not cells[0].strip())

    first = next((i for i, (_, cells) in enumerate(sample) if is_data(cells)), 0)
    above = [record for record in sample[:first] if not is_title(record[1])]
    line, top = sample[first]
    counted = [cell.strip() for cell in top if _is_number(cell)]
    if header is None and not above and len(counted) > 1 and _counts_from_zero(counted):
        if len(counted) == len(_filled(top)) > 2:
            raise InputError(f"line {line} may be data or names; say --header or --no-header")
        # pandas names columns 0, 1, 2, ...; a word in a numeric column shows that these are names
        header = any(not _is_number(top[j]) for j in numeric if j < len(top)) or None
    if header and not above:
        above, first = [sample[first]], first + 1
    if header is False and above:
        first, above = sample.index(above[0]), []
    if first == len(sample):
        raise InputError("found no rows of numbers below the names")
    if not above:
        if first and header is None and width == 2 and all(map(_is_split_decimal, with_numbers)):
            raise InputError(
                "this may be two columns or one with decimal commas; say --no-header or --decimal comma"
            )
        return [], sample[first:]
    # Below the names there may be a row of units, and above them a title of several cells.
    line, names = max(above, key=lambda record: len(_filled(record[1])))
    first = next((i for i, (at, cells) in enumerate(sample) if at > line and cells in with_numbers), first)
    if len(names) < _usual(_filled(cells)[-1] + 1 for cells in with_numbers):
        raise InputError(f"line {line} names {len(names)} columns, but the rows have {width}")
    return list(names), sample[first:]


def _counts_from_zero(cells: list[str]) -> bool:
    return cells == [str(j) for j in range(len(cells))]


def _is_split_decimal(cells: list[str]) -> bool:
    return read_number(",".join(cells), ",") is not None


def _decimal_mark(lines: Sequence[str], separator: str, skip: int) -> str | None:
    """The mark of the first cell that has only one reading, or None if no cell tells."""
    saw_comma = False
    for _, cells in _records(lines, separator, skip):
        text = "".join(cells)
        for cell in cells if "." in text or "," in text else ():
            fits = [mark for mark in ".," if _NUMERAL[mark].fullmatch(cell.strip())]
            if len(fits) == 1:
                return fits[0]
            saw_comma |= bool(fits) and "," in cell
    # Semicolons are the habit of countries that write a thousand as 1.000.
    return None if saw_comma or separator == ";" else "."
