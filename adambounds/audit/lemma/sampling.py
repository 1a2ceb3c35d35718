"""From genes to a lemma's inputs, at one size of run.

A short sequence has a gene for each entry. A long one has a shape, whose genes mean the same at any
length, so that what is best on one run can start the search on a longer one.
"""

from typing import NamedTuple

import numpy as np

from adambounds.audit.domains.runs import clock
from adambounds.audit.lemma.reading import Input, Inputs, Lemma
from adambounds.audit.numbers import FLOATS, Array
from adambounds.audit.scope import COORDINATE, STEP, Scope
from adambounds.audit.variables import sign_and_size

SHORT = 9
"""The longest sequence whose entries are all searched."""
_SHAPE_GENES, _TREND_GENES = 7, 2
_STEEPEST = 140  # the largest logarithm of a trend; its fourth power still fits a float


def _number(genes: Array, decades: float) -> Array:
    """Any real number: most are of ordinary size, and some reach 10^decades or its inverse."""
    sign, size = sign_and_size(genes, 0.05)
    x = 2 * size - 1
    return sign * 10 ** (2 * x + (decades - 2) * x**5)


def _trend(genes: Array, t: Array) -> Array:
    """A power of t, times a geometric sequence."""
    (up, power), (growing, rate) = (sign_and_size(gene, 0.5) for gene in genes)
    logarithm = up * np.ceil(4 * power) / 2 * np.log(t) + growing * 10 ** (5.5 * rate - 5) * (t - 1)
    return np.exp(np.clip(logarithm, -_STEEPEST, _STEEPEST))


def _shape(genes: Array, t: Array, decades: float) -> Array:
    """A constant with a spike, which may repeat, or lead to another constant. The signs may alternate."""
    before, spike, after = _number(genes[:3], decades)
    changes, position, period, alternates = genes[3:]
    (side, distance), n = sign_and_size(position, 0.3), len(t)
    when = np.where(side == 0, np.inf, np.round(np.where(side < 0, n**distance, n + 1 - n**distance)))
    gap = np.where(period > 0.75, np.round(2 * n ** (4 * period - 3)), 2 * n)
    values = np.where((t > when) & (changes > 0.5), after, before)
    values = np.where((t - when) % gap == 0, spike, values)
    return np.where((alternates > 0.85) & (t % 2 == 0), -values, values)


def _placed(free: Array, low: Array, high: Array) -> Array:
    """Any real number, mapped between the bounds: from 0 or the nearest bound, towards the other."""
    start = np.minimum(np.maximum(0, low), high)
    upward = np.where(low >= 0, True, np.where(high <= 0, False, free > 0))
    room, size = np.where(upward, high - start, start - low), np.abs(free)
    move = np.where(np.isinf(room), size * np.maximum(1, np.abs(start)), room * (size / (1 + size)))
    return np.clip(np.where(upward, start + move, start - move), low, high)


def limits(entry: Input, scope: Scope) -> tuple[Array, Array]:
    """The tightest bounds, moved inwards by their rounding error."""
    low, high = np.array([-np.inf]), np.array([np.inf])
    for formula, is_lower, is_strict in entry.bounds:
        value, error = scope.value(formula)
        is_exact = formula.is_Symbol or (formula.is_Integer and abs(formula) < 2**53)
        margin = 0 if entry.is_whole or (is_exact and not is_strict) else error + 1e-100
        limit = (value if is_lower else -value) + margin
        if entry.is_whole:
            limit = np.floor(limit) + 1 if is_strict else np.ceil(limit)
        lacking = tuple(axis for axis in (STEP, COORDINATE) if axis not in entry.axes and limit.ndim >= -axis)
        limit = limit.max(lacking, keepdims=True)
        low, high = (np.maximum(low, limit), high) if is_lower else (low, np.minimum(high, -limit))
    return low, high


def _copies(genes: Array, d: Array) -> Array:
    """How many of the d coordinates each group has: one at least, and otherwise on a logarithmic scale."""
    d, groups = d.reshape(1, -1), len(genes) + 1
    spare = np.maximum(d - groups, 0)
    ends = np.round((spare + 1) ** np.sort(genes, 0) - 1)
    return 1 + np.diff(ends, axis=0, prepend=0 * spare, append=spare)


class Sampler(NamedTuple):
    """For so many steps, and so many groups of equal coordinates."""

    lemma: Lemma
    steps: int
    groups: int

    def _blocks(self, name: str) -> list[int]:
        """The genes of one input, in the blocks that a mutation may move together."""
        axes, steps, groups = self.lemma.inputs[name].axes, self.steps, self.groups
        width = groups if COORDINATE in axes else 1
        if STEP not in axes:
            return [width, groups - 1] if name == "d" and groups > 1 else [width]
        return [width] * _TREND_GENES + ([steps * width] if steps <= SHORT else [width] * _SHAPE_GENES)

    @property
    def blocks(self) -> list[int]:
        return [size for name in self.lemma.inputs for size in self._blocks(name)]

    def _free(self, entry: Input, genes: Array, t: Array) -> Array:
        """An input before its bounds are applied."""
        width = self.groups if COORDINATE in entry.axes else 1
        if STEP not in entry.axes:
            return _number(genes[:width], self.lemma.decades)
        trend, rest = np.split(genes.reshape(-1, width, genes.shape[-1]), [_TREND_GENES])
        values = _number(rest, self.lemma.decades) if len(t) <= SHORT else _shape(rest, t, self.lemma.decades)
        return values * _trend(trend, t)

    def decode(self, genes: Array) -> Inputs:
        lemma, t, start = self.lemma, clock(self.steps).astype(float), 0
        inputs: Inputs = {"t": t} if STEP in lemma.axes else {}
        sizes = {STEP: self.steps, COORDINATE: self.groups}
        scope = Scope(FLOATS, inputs, lemma.domain.definitions, sizes)
        for name, entry in lemma.inputs.items():
            own, start = genes[start : (end := start + sum(self._blocks(name)))], end
            low, high = limits(entry, scope)
            is_dimension = name == "d" and COORDINATE in lemma.axes
            if is_dimension:
                low = np.maximum(low, self.groups)
            value = _placed(self._free(entry, own, t), low, high)
            value = np.round(value) if entry.is_whole else value
            inputs[name] = value.reshape((1,) * (3 - value.ndim) + value.shape)
            if is_dimension:
                inputs["copies"] = _copies(own[1:], value)[None]
                inputs["d"] = inputs["copies"].sum(COORDINATE, keepdims=True)
        return inputs
