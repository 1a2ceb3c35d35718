"""The number in a cell, with a decimal point or a decimal comma, and perhaps with grouped digits."""

import re

MISSING_LABEL = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>", "?", "."})
MISSING = MISSING_LABEL | {"none", "-"}  # these two can name a class
_TRUTH = {"true": 1.0, "false": 0.0}


def _numeral(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group}'’ \xa0\u202f]\d{{3}})+|\d+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_NUMERAL = {".": _numeral(".", ","), ",": _numeral(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("−", "-", ",'’ \xa0\u202f"),
    ",": str.maketrans("−,", "-.", ".'’ \xa0\u202f"),
}


def read_number(cell: str, mark: str = ".") -> float | None:
    """The value of a cell under one decimal mark, or None if it is not a number. True is 1, False 0."""
    cell = cell.strip()
    if _NUMERAL[mark].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[mark]))
    return _TRUTH.get(cell.casefold())


def is_number(cell: str) -> bool:
    return any(read_number(cell, mark) is not None for mark in ".,")
