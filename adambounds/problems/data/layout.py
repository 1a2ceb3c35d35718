"""The rows of a CSV file and the names of its columns. No line that could be a row is passed over."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, compress, islice
from statistics import mode

from adambounds.errors import InputError
from adambounds.problems.data.numerals import MISSING, is_number

JOINT = "\x1f"  # A row is held as one string, with this between its cells. `strip` takes it for a space.
Lines = dict[int, str]  # by line number
NOT_DATA = "if the line is not data, delete it or start it with #"
_SAMPLE = 100  # rows
_NUMBER_LIKE = re.compile(r"\W*(\d|(inf|infinity|true|false)$)", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"\s*#(N/A|[A-Z/0]+[!?])")
_UNIT = r"([kMGdcmµμunp]?([gmslLNJWVAKB]|mol|Hz|Pa)|°[CF]|[%$€£hd]|min|(day|year|yr|lb)s?|USD|EUR)\^?[23²³]?"
_UNITS = re.compile(rf"\[\D+\d?\]|\(\D+\d?\)|(?!N/A){_UNIT}(/{_UNIT})*")


def cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.split(JOINT)]


def split_lines(lines: list[str], mark: str | None) -> tuple[str, Lines, Lines]:
    """The separator, the rows, and the comments without their #. Empty lines are in neither."""
    plain = [line for line in lines if line and not line.lstrip().startswith("#")]
    comment_start = "#" if len(plain) > 1 else "# "  # or else every row starts with an id such as #7
    separator = _separator((plain if len(plain) > 1 else lines)[:_SAMPLE], mark)
    rows, comments = {}, {}
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if line.lstrip().startswith(comment_start) and not _SPREADSHEET_ERROR.match(line):
            unquoted = re.sub(r'"([^"]*)"', lambda cell: cell[1].replace(separator, "_"), line)
            comments[number] = _joined(unquoted.lstrip().lstrip("#"), separator)
            continue
        row = _quoted(number, line, numbered, separator) if '"' in line else _joined(line, separator)
        if row.strip():
            rows[number] = row
    return separator, rows, comments


def _joined(line: str, separator: str) -> str:
    return JOINT.join(line.split()) if separator == " " else line.replace(separator, JOINT)


def _quoted(number: int, line: str, rest: Iterator[tuple[int, str]], separator: str) -> str:
    """The row that starts on this line. A quoted cell may go on into the ``rest``."""
    lines = chain([line], (text for _, text in rest))
    ended = ((" ".join(text.split()) if separator == " " else text) + "\n" for text in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        found = next(reader)
    except csv.Error as error:
        raise InputError(f"line {number}: a quote is not closed where its cell ends ({error})") from None
    if reader.line_num > 1:
        long_cells = (cell.replace("\n", separator).split(separator) for cell in found if "\n" in cell)
        if any(len(pieces) > len(found) and any(map(is_number, pieces)) for pieces in long_cells):
            raise InputError(f"line {number}: a quote runs over lines that could be rows of data; remove it")
    return JOINT.join(found).replace("\n", " ")


def _separator(sample: list[str], mark: str | None) -> str:
    """The first that splits most lines with digits into several cells, with a number among them."""
    sample = [line for line in sample if re.search(r"\d", line)]
    commas_are_decimal = mark == "," and '"' not in "".join(sample[-1:])
    for separator in "\t;| " if commas_are_decimal else "\t;|, ":
        rows = [re.split(f"[{separator}]", line.strip(" ").replace('"', "")) for line in sample]
        if 2 * sum(len(row) > 1 and any(map(is_number, row)) for row in rows) >= len(rows):
            return separator
    return "\t"


def find_head(rows: Lines, comments: Lines, header: bool | None) -> tuple[int, dict[int, str]]:
    """The cells in a row of data, and what the lines above the data are: "title", "names" or "units"."""
    sample = {number: cells(row) for number, row in islice(rows.items(), _SAMPLE)}
    data = {number: row for number, row in sample.items() if any(map(is_number, row))}
    if not data:
        raise InputError("found no rows of numbers")
    width = mode(map(len, data.values()))
    data = {number: row for number, row in data.items() if len(row) == width}
    columns = list(zip(*data.values(), strict=True))
    numeric = [any(map(is_number, column)) for column in columns]

    def words(row: list[str]) -> set[str]:
        """The cells that stand where numbers belong, and are not even damaged or missing numbers."""
        return {
            c for c in compress(row, numeric) if c.casefold() not in MISSING and not _NUMBER_LIKE.match(c)
        }

    top = first = min(data)
    above = {
        n: (len(row) in (width - 1, width), sum(map(bool, row))) for n, row in sample.items() if n < first
    }
    if any(fits or filled > 1 or re.search(r"\d", rows[n]) for n, (fits, filled) in above.items()):
        top = max(above, key=above.__getitem__)  # the fullest line, as these are not all plain titles
    titles = {n: "title" for n in above if n < top and not all(map(is_number, filter(None, sample[n])))}
    row = sample[top]
    if header is not False and not words(row):  # numpy's savetxt writes the names as a comment
        for n in reversed([n for n in comments if n < top]):
            if len(names := cells(comments[n])) == width and words(names) and not any(map(is_number, names)):
                return width, titles | {n: "names"} if top == first else {n: "names"}
    if header is None:
        header = _are_names(top, row, words(row), columns)
    if not header:
        return width, titles if top == first else {}
    units = {n: "units" for n in above if n == top + 1 and _are_units(sample[n], numeric)}
    return width, titles | {top: "names"} | units


def _are_names(line: int, row: list[str], words: set[str], columns: list[tuple[str, ...]]) -> bool:
    numbers = [cell for cell in row if is_number(cell)]
    counts = len(numbers) > 1 and any(numbers == [str(j + k) for j in range(len(numbers))] for k in (0, 1))
    if counts and numbers[0] == "0" and (not row[0] or words in ({"y"}, {"target"}, {"label"})):
        return True  # as pandas writes an array
    recurs = any(c and (c in column or row.count(c) > 1) for c, column in zip(row, columns, strict=False))
    if (counts and len(row) > 2) or (words and numbers) or (len(words) == 1 and recurs):
        raise InputError(f"line {line} may be data or names; say --header or --no-header")
    return bool(words) or len(row) != len(columns)


def _are_units(row: list[str], numeric: list[bool]) -> bool:
    """Only known units and text in brackets count: any other word could be a damaged number."""
    found = set(compress(row, numeric)) - {"", "-"}
    return bool(found) and all(map(_UNITS.fullmatch, found)) and not any(map(is_number, row))
