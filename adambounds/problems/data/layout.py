"""How a CSV file is laid out: its separator, its names, where its data start, and its decimal mark.

Where a file allows two readings, this stops and names the option that decides.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from adambounds.errors import InputError
from adambounds.problems.data.numerals import MISSING, fitting_marks, is_number, read_number

_SEPARATORS = "\t;|, "  # in order of preference: a comma or a space may also be part of a cell
_SAMPLE_ROWS = 100

Record = tuple[int, list[str]]  # the line number and the cells


class Layout(NamedTuple):
    names: tuple[str, ...]
    separator: str
    skip: int  # lines above the data
    offset: int  # unused cells at the start of a row
    mark: str | None  # None if no cell tells

    @property
    def width(self) -> int:
        """The cells in a row, with any unused ones at its start."""
        return self.offset + len(self.names)


def records(lines: Sequence[str], separator: str, skip: int = 0) -> Iterator[Record]:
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


def find_layout(path: str | Path, lines: Sequence[str], header: bool | None, mark: str | None) -> Layout:
    """``header`` and ``mark`` are the user's word, or None for the file to show them."""
    separator = "\t" if mark == "," and _is_one_column(lines) else _separator(lines)
    sample = list(islice(records(lines, separator), _SAMPLE_ROWS))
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
    return Layout(labels, separator, skip, offset, mark or _decimal_mark(lines, separator, skip))


def _filled(cells: Sequence[str]) -> list[int]:
    return [j for j, cell in enumerate(cells) if cell.strip()]


def _usual(values: Iterator[int]) -> int:
    """The commonest value, and the largest of those in a tie."""
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value), default=0)


def _is_one_column(lines: Sequence[str]) -> bool:
    sample = [line for line in lines[:_SAMPLE_ROWS] if line.strip()]
    return 2 * sum(map(is_number, sample)) >= len(sample)


def _separator(lines: Sequence[str]) -> str:
    """The first separator that splits most rows with digits into several cells, with a number."""
    sample = list(islice(filter(re.compile(r"\d").search, lines), _SAMPLE_ROWS))
    for separator in _SEPARATORS:
        rows = [cells for _, cells in records(sample, separator)]
        if 2 * sum(len(cells) > 1 and any(map(is_number, cells)) for cells in rows) >= len(rows):
            return separator
    return "\t"


def _split_header(sample: list[Record], header: bool | None) -> tuple[list[str], list[Record]]:
    """The column names, if any, and the rows of data."""
    with_numbers = [cells for _, cells in sample if any(map(is_number, cells))]
    if not with_numbers:
        raise InputError("found no rows of numbers")
    width = _usual(len(cells) for cells in with_numbers)
    counts = Counter(j for row in with_numbers for j, cell in enumerate(row) if is_number(cell))
    numeric = [j for j, count in counts.items() if 2 * count >= len(with_numbers)] or list(counts)

    def is_data(cells: list[str]) -> bool:
        present = [cells[j] for j in numeric if j < len(cells)]
        words = [c for c in present if not is_number(c) and c.strip().casefold() not in MISSING]
        return any(map(is_number, present)) and 2 * len(words) <= len(present)

    def is_title(cells: list[str]) -> bool:
        return len(_filled(cells)) == 1 < width - (len(cells) == width and not cells[0].strip())

    first = next((i for i, (_, cells) in enumerate(sample) if is_data(cells)), 0)
    above = [record for record in sample[:first] if not is_title(record[1])]
    line, top = sample[first]
    counted = [cell.strip() for cell in top if is_number(cell)]
    if header is None and not above and len(counted) > 1 and _counts_from_zero(counted):
        if len(counted) == len(_filled(top)) > 2:
            raise InputError(f"line {line} may be data or names; say --header or --no-header")
        # pandas names columns 0, 1, 2, ...; a word in a numeric column shows that these are names
        header = any(not is_number(top[j]) for j in numeric if j < len(top)) or None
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
    for _, cells in records(lines, separator, skip):
        text = "".join(cells)
        for cell in cells if "." in text or "," in text else ():
            fits = fitting_marks(cell)
            if len(fits) == 1:
                return fits[0]
            saw_comma |= bool(fits) and "," in cell
    # Semicolons are the habit of countries that write a thousand as 1.000.
    return None if saw_comma or separator == ";" else "."
