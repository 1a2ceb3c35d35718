"""The number in a cell, with a decimal point or a decimal comma, and perhaps with grouped digits."""

from __future__ import annotations

import re

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-", "."})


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


def is_number(cell: str) -> bool:
    return any(numeral.fullmatch(cell.strip()) for numeral in _NUMERAL.values())


def fitting_marks(cell: str) -> list[str]:
    """The decimal marks under which a cell is a number."""
    return [mark for mark, numeral in _NUMERAL.items() if numeral.fullmatch(cell.strip())]
