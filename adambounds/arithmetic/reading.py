"""Numerals that users give, read with a check of their range."""

from typing import Any

from adambounds.arithmetic.exact import Exact, exact
from adambounds.errors import refuse


def integer(value: Any, name: str, low: int, high: int) -> int:
    """Read a count, which may be written as 1e6."""
    if type(value) is int and low <= value <= high:
        return value
    number = exact(value, name)
    if not (number.is_integer() and low <= number <= high):
        raise refuse(name, value, f"must be a whole number from {low} to {exact(high)}")
    return int(number)


def read_seed(value: Any) -> int:
    """Read the seed of a simulation or a search."""
    return integer(value, "seed", 0, 2**128)


def positive(value: Any, name: str) -> Exact:
    """Read a number that must be above 0."""
    number = exact(value, name)
    if number.top <= 0:
        raise refuse(name, value, "must be above 0")
    return number


def nonnegative(value: Any, name: str) -> Exact:
    """Read a number that must be at least 0."""
    number = exact(value, name)
    if number.top < 0:
        raise refuse(name, value, "must be at least 0")
    return number
