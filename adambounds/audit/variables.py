"""The inputs that a search may turn. Each maps genes in [0, 1] to values; the ends are the edge cases."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from adambounds.audit.numbers import Array


class Variable(NamedTuple):
    decode: Callable[[Array], Array]
    """From genes of shape (size, candidates) to values whose last axis is the candidate."""
    size: int = 1


def scalar(decode: Callable[[Array], Array]) -> Variable:
    return Variable(lambda genes: decode(genes[0]))


def between(low: float, high: float) -> Variable:
    return scalar(lambda x: low + (high - low) * x)


def _geometric(low: float, high: float, x: Array) -> Array:
    return np.where(x < 1, low * (high / low) ** x, high)


def magnitude(low: float, high: float) -> Variable:
    return scalar(lambda x: _geometric(low, high, x))


def zero_or(low: float, high: float) -> Variable:
    return scalar(lambda x: np.where(x < 0.04, 0, _geometric(low, high, (x - 0.04) / 0.96)))


def whole(low: int, high: float) -> Variable:
    return scalar(lambda x: low - 1 + np.round(_geometric(1, high - low + 1, x)))


def one_of(*values: float) -> Variable:
    return scalar(lambda x: np.take(values, np.minimum(x * len(values), len(values) - 1).astype(int)))


def momentum(highest: float = 0.9999) -> Variable:
    return scalar(lambda x: 1 - _geometric(1, 1 - highest, x))


def sign_and_size(genes: Array, dead_zone: float) -> tuple[Array, Array]:
    """A sign, which is 0 around the middle, and a size in [0, 1]."""
    size = (np.abs(2 * genes - 1) - dead_zone) / (1 - dead_zone)
    return np.where(size < 0, 0, np.sign(genes - 0.5)), np.maximum(size, 0)


def signed(low: float, high: float, shape: tuple[int, ...] = ()) -> Variable:
    """Either sign, and 0 in the middle."""

    def decode(genes: Array) -> Array:
        sign, size = sign_and_size(genes, 0.06)
        return (sign * _geometric(low, high, size)).reshape(*shape, -1)

    return Variable(decode, prod(shape))


def gradients(steps: int, d: int) -> Variable:
    """Any sequence. The first gene makes it grow geometrically, which single entries would do slowly."""
    entries = signed(1e-6, 1e6, (steps, d))
    decades = np.linspace(0, min(steps, 40), steps).reshape(-1, 1, 1)
    return Variable(
        lambda genes: entries.decode(genes[1:]) * 10 ** (genes[0] ** 3 * decades), entries.size + 1
    )
