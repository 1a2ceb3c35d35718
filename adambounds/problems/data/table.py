"""Read a table of numbers from a CSV file as people save it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adambounds.errors import InputError, refuse, shown, suggestion
from adambounds.files import PathLike, expect_path, read_text
from adambounds.problems.data.layout import JOINT, NOT_DATA, Lines, cells, find_head, split_lines
from adambounds.problems.data.numerals import MISSING, MISSING_LABEL, is_number, read_number

MAX_CHARACTERS = 2**32
_CHUNK = 1024  # rows
_MARKS = {None: None, "point": ".", "comma": ","}
_USUAL_TARGETS = ("y", "target", "label", "class")
_ROW_LABELS = ("", "Unnamed: 0", "row.names", "rownames")
_OTHER_FORMATS = {  # by suffix, or by how a line starts
    r"\.libsvm$|[-+.\d]+(\s+\d+:[-+.\de]+)+\s*$": ("LIBSVM", "sklearn.datasets.load_svmlight_file"),
    r"\.arff$|@relation\s": ("ARFF", "scipy.io.arff.loadarff"),
    r"\.(gz|bz2|xz|zip)$": ("compressed (gzip or the like)", "pandas.read_csv"),
    r"\.np[yz]$": ("NumPy's format", "numpy.load"),
    r"\.xlsx?$": ("Excel", "pandas.read_excel"),
    r"\.parquet$": ("Parquet", "pandas.read_parquet"),
}


@dataclass(frozen=True)
class Table:
    """The rows of a file, converted on demand so that only the columns in use must be numbers."""

    path: str
    names: tuple[str, ...]
    places: tuple[int, ...]  # of the named columns among a row's cells
    rows: Lines = field(repr=False)
    separator: str
    mark: str | None
    facts: dict[str, str]  # where the names are, and all that was passed over: a result must show these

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
        hint = suggestion(shown(text), self.names) or f"there are {shown(', '.join(self.names))}"
        raise refuse(option, text, f"must name a column; {hint}")

    def text(self, column: int) -> list[str]:
        """The cells of one column, none of them missing."""
        found = [row.split(JOINT)[self.places[column]].strip().strip("'") for row in self.rows.values()]
        for line, cell in zip(self.rows, found, strict=True):
            if cell.casefold() in MISSING_LABEL:
                raise self._bad_cell(line, column)
        return found

    def numbers(self, columns: Sequence[int] | None = None) -> NDArray[np.float64]:
        """The chosen columns, by default all, as finite floats. They alone decide the decimal mark."""
        columns = range(len(self.names)) if columns is None else columns
        readings, failures = [], []
        for mark in self.mark or ".,":
            reading = self._read(columns, mark)
            if isinstance(reading, tuple):
                failures.append(reading)
                continue
            readings.append(reading)
            # Semicolons are the habit of countries that write a thousand as 1.000.
            if self.separator != ";" and not any("," in row for row in self.rows.values()):
                break
        if not readings:
            raise self._bad_cell(*max(failures))
        if (readings[0] != readings[-1]).any():
            row, place = np.argwhere(readings[0] != readings[-1])[0]
            raise self._bad_cell(list(self.rows)[row], columns[place], ambiguous=True)
        return readings[0]

    def _read(self, columns: Sequence[int], mark: str) -> NDArray[np.float64] | tuple[int, int]:
        """The numbers under one decimal mark, or the line and column of the first cell that is none."""
        lines, rows = list(self.rows), list(self.rows.values())
        places = [self.places[column] for column in columns]
        values = np.full((len(rows), len(places)), np.nan)
        for start in range(0, len(rows), _CHUNK):
            chunk, block = rows[start : start + _CHUNK], values[start : start + _CHUNK]
            plain = chunk if mark == "." else [row.replace(".", "?").replace(",", ".") for row in chunk]
            with suppress(ValueError):
                block[:] = np.loadtxt(plain, delimiter=JOINT, comments=None, usecols=places, ndmin=2)
            for i in np.flatnonzero(~np.isfinite(block).all(axis=1)):  # grouped digits, or a bad cell
                found = chunk[i].split(JOINT)
                numbers = [read_number(found[place], mark) for place in places]
                for column, number in zip(columns, numbers, strict=True):
                    if number is None or not isfinite(number):
                        return lines[start + i], column
                block[i] = numbers
        return values

    def _bad_cell(self, line: int, column: int, ambiguous: bool = False) -> InputError:
        row = cells(self.rows[line])
        cell = row[self.places[column]]
        if ambiguous:
            cause = f"{cell!r} may have decimals or thousands; say --decimal point or --decimal comma"
        elif cell.casefold() in MISSING:
            cause = f"the value is missing ({cell!r}); fill it in or delete the row"
        elif is_number(cell) and None in (read_number(cell, "."), read_number(cell, ",")):
            cause = f"{cell[:40]!r} does not use the decimal mark of the other cells"
        else:
            fix = "correct it, or leave the column out" if any(map(is_number, row)) else NOT_DATA
            cause = f"{cell[:40]!r} is not a finite number; {fix}"
        return InputError(f"{self.path}, line {line}, column {self.names[column]!r}: {cause}")


def read_table(path: PathLike, *, header: bool | None = None, decimal: str | None = None) -> Table:
    """Open a table. ``header`` and ``decimal`` ("point" or "comma") say what the file may not show."""
    if decimal not in _MARKS:
        raise refuse("decimal", decimal, "must be 'point' or 'comma'")
    expect_path("file", path)
    _refuse_other_format(path, [Path(path).suffix])
    lines = read_text(path, MAX_CHARACTERS).rstrip("\n").split("\n")
    _refuse_other_format(path, lines[:200])
    try:
        return _table(str(path), lines, header, _MARKS[decimal])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class Dataset(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    features: tuple[str, ...]
    target: str


def read_dataset(table: Table, target: str | None, drop: Iterable[str], *, labels: bool) -> Dataset:
    """The target defaults to the one column that is called y, target, label or class."""
    names = [name for text in drop for name in ([text] if text in table.names else text.split(","))]
    dropped = {table.find(name, "drop") for name in names}
    kept = [j for j in range(len(table.names)) if j not in dropped]
    usual = [j for j in kept if table.names[j].casefold() in _USUAL_TARGETS]
    if target is None and len(usual) != 1:
        raise InputError(f"{table.path}: name the target's column, as in --target {table.names[-1]!r}")
    column = usual[0] if target is None else table.find(target, "target")
    features = [j for j in kept if j != column]
    if not features:
        raise InputError(f"{table.path}: needs a column of features as well as the target")
    if labels:
        X, y = table.numbers(features), np.array(table.text(column))
    else:
        both = table.numbers([*features, column])
        X, y = both[:, :-1], both[:, -1]
    return Dataset(X, y, tuple(table.names[j] for j in features), table.names[column])


def _refuse_other_format(path: PathLike, signs: list[str]) -> None:
    for pattern, (name, call) in _OTHER_FORMATS.items():
        if any(re.match(pattern, sign, re.IGNORECASE) for sign in signs):
            raise refuse("file", path, f"is {name}, not CSV; load it in Python with {call}({str(path)!r})")


def _table(path: str, lines: list[str], header: bool | None, mark: str | None) -> Table:
    separator, rows, comments = split_lines(lines, mark)
    width, head = find_head(rows, comments, header)
    at = next((line for line, kind in head.items() if kind == "names"), None)
    names = [name.strip("'") for name in cells(rows.get(at) or comments[at])] if at else []
    rows = {line: row for line, row in rows.items() if line not in head}
    if not rows:
        raise InputError("found no rows of numbers below the names")
    advice = NOT_DATA
    if separator == "," and len(names) < width:
        advice = f"for decimal commas say --decimal comma; {NOT_DATA}"
    for line, row in rows.items():
        if row.count(JOINT) != width - 1:
            raise InputError(f"line {line}: expected {width} cells, found {len(cells(row))}; {advice}")
    for line, row in comments.items():
        if row.count(JOINT) == width - 1 and any(map(is_number, cells(row))):
            raise InputError(f"line {line} is a comment that could be data; delete the line or its #")

    if len(names) == width - 1 and lines[min(rows) - 1].startswith('"') and separator != ",":
        names.insert(0, "")  # R's write.table gives its quoted row labels no name
    padded = [*names, *[""] * width][:width]
    blank = [j for j, cell in enumerate(cells(rows[min(rows)])) if not cell and not padded[j]]
    empty = {j for j in blank if not any(cells(row)[j] for row in rows.values())}
    places = [j for j in range(width) if j not in empty]
    if names and (len(names) <= places[-1] or any(names[width:])):
        raise InputError(f"line {at} names {len(names)} columns, but the rows have {width}; {advice}")

    passed = {kind: [line for line in head if head[line] == kind] for kind in ("title", "units")}
    passed["comment"] = [line for line in comments if line != at]
    unused = (line for line in range(1, len(lines) + 1) if line not in rows)
    passed["empty"] = [line for line in unused if not lines[line - 1].strip(f' \t"{separator}')]
    listed = [f"line {_listed(found)} ({kind})" for kind, found in passed.items() if found]
    listed += [f"column {j + 1} (empty)" for j in sorted(empty)]
    if names and padded[places[0]] in _ROW_LABELS and len(places) > 1:
        listed.append(f"column {places.pop(0) + 1} (row labels)")
    facts = {"column names": f"line {at}" if at else "none", "passed over": "; ".join(listed) or "nothing"}
    labels = tuple(padded[j] or str(k) for k, j in enumerate(places, 1))
    return Table(path, labels, tuple(places), rows, separator, mark, facts)


def _listed(lines: list[int]) -> str:
    return ", ".join(map(str, lines[:50])) + (f" and {len(lines) - 50:,} more" if lines[50:] else "")
