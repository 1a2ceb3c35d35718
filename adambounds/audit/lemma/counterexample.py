"""Making a counterexample as simple as it can be: few steps, few coordinates, and round numbers."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import sympy as sp

from adambounds.audit.check import Status, claimed, confirm, ratios, scores
from adambounds.audit.domains.runs import clock
from adambounds.audit.language import Relation
from adambounds.audit.lemma.reading import SLACK, Inputs, Lemma
from adambounds.audit.lemma.run import RANGES
from adambounds.audit.numbers import FLOATS, Array
from adambounds.audit.scope import COORDINATE, STEP

CLEAR = 1 + 1e-9
"""A ratio above this is beyond the rounding of a long sum, which floats do not estimate."""

_WORK = 6e6  # entries evaluated in one simplification; each trial counts for at least _OVERHEAD
_OVERHEAD, _CHEAP_BALLS, _LISTED = 3000, 500, 24
_ROUND = (1, 0, 2, -1, 0.5, 10, 0.1, 0.9, -2, 3, 4, 5, 100, 0.01, 0.99, -10, 1000, 0.001, 0.999)
_PROFILES: tuple[Callable[[Array], Array], ...] = (
    lambda t: 1 + 0 * t,
    lambda t: 1.0 * (t == 1),
    lambda t: 1.0 * (t == t.max()),
    lambda t: (-1) ** (t - 1),
    lambda t: t,
    lambda t: 1 / t,
    lambda t: 1 / np.sqrt(t),
    *(lambda t, rate=rate: rate ** (t - 1) for rate in (2, 0.5, 10, 0.1, 1.1, 0.9, 1.01)),
)


def _rounder(x: float) -> list[float]:
    """Numbers that are simpler than x, the simplest first."""
    sign, size = math.copysign(1, x), abs(x)
    if not 0 < size < math.inf:
        return []
    exponent = round(math.log10(size))
    powers = [sign * 10.0 ** round(exponent * share) for share in (0.25, 0.5, 0.75, 1, 1.2)]
    near_one = [1 - 10.0**-k for k in range(4, 13)] if 0.999 < x < 1 else []
    rounded = [
        float(f"{x * nudge:.{digits}g}")
        for digits in range(1, 9)
        for nudge in (1, 1 + 0.5**digits, 1 - 0.5**digits)
    ]
    listed = list(dict.fromkeys([*_ROUND, *powers, *near_one, *rounded]))
    return listed[: listed.index(x)] if x in listed else listed


def _by_step(lemma: Lemma, link: Relation, inputs: Inputs) -> Array:
    """The ratios, with the axes (step, group)."""
    domain = lemma.at(inputs)
    scope = domain.scope(FLOATS, inputs)
    found = np.where(claimed(domain, scope), ratios(link, scope), np.nan)
    return np.nan_to_num(found * np.ones((1, 1, 1)), nan=-np.inf)[..., 0]


def has_value(root: sp.Expr) -> Relation:
    """That the root, or logarithm, is not of a negative number."""
    return Relation("", sp.S.Zero, root.args[0], False)


def _refutes(lemma: Lemma, link: Relation, inputs: Inputs) -> bool:
    """In balls. An input does not count if, at any step, it takes a root of a negative number."""

    def is_broken(relation: Relation) -> bool:
        return confirm(relation, lemma.at(inputs), inputs).status == Status.REFUTED

    if "copies" in inputs and sum(map(int, inputs["copies"].flat)) != int(inputs["d"].item()):
        return False  # beyond 2^53, floats do not add the groups up exactly
    roots = [root for root in lemma.roots if not root.is_Pow or root.exp.is_number]  # (-1)^n may be fine
    return is_broken(link) and not any(is_broken(has_value(root)) for root in roots)


class _Simplifier:
    """Holds a counterexample, and takes any change after which it still is one."""

    def __init__(self, lemma: Lemma, link: Relation, inputs: Inputs) -> None:
        self.lemma, self.link, self.inputs, self.work = lemma, link, inputs, _WORK

    def adopt(self, trials: Iterable[Inputs]) -> bool:
        """The first of the changes that leaves a counterexample."""
        for changes in trials:
            inputs = self.inputs | changes
            if "copies" in inputs:
                inputs["d"] = inputs["copies"].sum(COORDINATE, keepdims=True)
            domain = self.lemma.at(inputs)
            entries = math.prod(domain.sizes.values())
            self.work -= max(entries, _OVERHEAD)
            if self.work < 0:
                break
            if scores(self.link, domain, domain.scope(FLOATS, inputs)).max() > CLEAR and (
                entries > _CHEAP_BALLS or _refutes(self.lemma, self.link, inputs)
            ):
                self.inputs = inputs
                return True
        return False

    def _steps(self, kept: slice) -> Iterator[Inputs]:
        steps = len(self.inputs["t"][kept])
        cut = {name: self.inputs[name][kept] for name in self.lemma.along(STEP)} | {"t": clock(steps) * 1.0}
        yield cut | {"T": np.full((1, 1, 1), steps + 1.0)}
        yield cut

    def shorten(self) -> None:
        if STEP not in self.lemma.axes:
            return
        steps = len(self.inputs["t"])
        first = int((_by_step(self.lemma, self.link, self.inputs).max(1) > CLEAR).argmax()) + 1
        lengths = sorted({first, *(n for n in (1, 2, 3, 5, 9, 20, 100, 1000, steps // 2) if n)})
        ends = [end for n in lengths if n < steps for end in (slice(n), slice(-n, None))]
        self.adopt(trial for end in ends for trial in self._steps(end))

    def narrow(self) -> None:
        def groups(kept: list[int]) -> Inputs:
            return {name: self.inputs[name][:, kept] for name in (*self.lemma.along(COORDINATE), "copies")}

        while COORDINATE in self.lemma.axes and (count := self.inputs["copies"].size) > 1:
            alone = (groups([j]) | {"copies": self.inputs["d"]} for j in range(count))
            fewer = (groups([i for i in range(count) if i != j]) for j in range(count))
            if not (self.adopt(alone) or self.adopt(fewer)):
                break

    def _with_entries(self, name: str, where: Array, values: Iterable[float]) -> Iterator[Inputs]:
        return ({name: np.where(where, float(value), self.inputs[name])} for value in values)

    def _least(self, name: str, where: Array) -> None:
        """Lower a whole number, by bisection of its logarithm."""
        low, high = 0, int(self.inputs[name][where][0])
        if high <= 0:
            self.adopt(self._with_entries(name, where, range(0, max(high, -10), -1)))
        while high - low > max(1, high // 1000):
            middle = max(low + 1, math.isqrt(low * high) if high > 4 * low else (low + high) // 2)
            is_enough = self.adopt(self._with_entries(name, where, [middle]))
            low, high = (low, middle) if is_enough else (middle, high)

    def reshape(self, name: str) -> None:
        """Try a constant, a spike, and other plain sequences."""
        values, t = self.inputs[name], self.inputs["t"]
        peak = np.take_along_axis(values, np.abs(values).argmax(0)[None], 0)
        for profile in _PROFILES:
            shape = profile(t)
            scales = np.ones_like(peak), peak / np.abs(shape).max(), values[:1], values[-1:] / shape[-1]
            if self.adopt({name: scale * shape} for scale in scales if np.isfinite(scale * shape).all()):
                return
        signs, size = np.sign(values), np.abs(peak)
        self.adopt({name: x} for x in (signs, size * signs, np.abs(values) / size.max(), values / size.max()))

    def round(self, name: str) -> None:
        values = self.inputs[name]
        if name == "copies" or self.lemma.inputs[name].is_whole:
            for index in range(values.size if values.size <= _LISTED else 0):
                self._least(name, np.arange(values.size).reshape(values.shape) == index)
        elif len(distinct := np.unique(values)) <= _LISTED:
            for x in distinct.tolist():
                self.adopt(self._with_entries(name, values == x, _rounder(x)))
        elif (start := values.flat[0]) != 0:
            self.adopt({name: values / start * x} for x in _rounder(start))

    def temper(self) -> None:
        """Draw all numbers towards 1 at once, since one alone often cannot move."""
        names = [name for name, entry in self.lemma.inputs.items() if not entry.is_whole]
        for _ in range(4):
            values = {name: self.inputs[name] for name in names}
            if not self.adopt([{name: np.sign(x) * np.sqrt(np.abs(x)) for name, x in values.items()}]):
                break
        self.adopt([{name: np.sign(self.inputs[name]) for name in names if name not in RANGES}])
        counts = [name for name in self.lemma.inputs if name not in names and name != "d"]
        for _ in range(40 if len(counts) > 1 else 0):  # halving keeps t below T
            halves = {name: (self.inputs[name] + 2 * (name == "T")) // 2 for name in counts}
            if not self.adopt([halves]):
                break


def simplest(lemma: Lemma, link: Relation, inputs: Inputs) -> Inputs | None:
    """A simple counterexample that ball arithmetic confirms, from one that floats propose; or None."""
    search = _Simplifier(lemma, link, inputs)
    search.shorten()
    shortened = search.inputs
    is_cheap = math.prod(lemma.at(shortened).sizes.values()) <= _CHEAP_BALLS
    if is_cheap and not _refutes(lemma, link, shortened):
        return None
    for _ in range(3):
        search.temper()
        search.narrow()
        for name in lemma.along(STEP):
            search.reshape(name)
        for name in reversed(list(search.inputs)):
            if name == "copies" or (name in lemma.inputs and not (name == "d" and "copies" in inputs)):
                search.round(name)
        search.shorten()
    return next((found for found in (search.inputs, shortened) if _refutes(lemma, link, found)), None)


def violation(lemma: Lemma, link: Relation, inputs: Inputs) -> tuple[float | None, str]:
    """The ratio at a confirmed counterexample, and a sentence that gives the two sides."""
    found, scope = _by_step(lemma, link, inputs), lemma.at(inputs).scope(FLOATS, inputs)
    if not found.max() > CLEAR:
        return confirm(link, lemma.at(inputs), inputs).ratio, "only ball arithmetic can see this violation"
    index = np.unravel_index(found.argmax(), found.shape)
    sides = (scope.value(side).value * np.ones((*found.shape, 1)) for side in (link.left, link.right))
    left, right = (side[index].item() for side in sides)
    digits = next((n for n in range(4, 17) if f"{left:.{n}g}" != f"{right:.{n}g}"), 17)
    step = f"at t = {index[0] + 1}, " if len(found) > 1 else ""
    ratio = None if link.is_identity else left / right if right > 0 else math.inf
    sign = "==" if link.is_identity else "<="
    start = "; previous(x) starts at 0" if not index[0] and re.search(r"previous\(\w+\)", link.text) else ""
    return ratio, f"{step}it would need {left + 0:.{digits}g} {sign} {right + 0:.{digits}g}{start}"


def witness(lemma: Lemma, inputs: Inputs) -> dict[str, Any]:
    """The inputs as numbers and lists: a sequence by step, and a vector by group of coordinates."""
    if not inputs:
        return {}
    scope = lemma.at(inputs).scope(FLOATS, inputs)
    shown = [name for name in (*lemma.inputs, *lemma.domain.shown) if not name.startswith(SLACK)]
    values = {name: scope[name] + 0 for name in shown}
    if (copies := inputs.get("copies", np.ones(1)).ravel()).size > 1:
        if copies.sum() <= _LISTED:
            spread = [name for name, x in values.items() if x.shape[COORDINATE] > 1]
            values |= {name: values[name].repeat(copies.astype(int), COORDINATE) for name in spread}
        else:
            values["copies"] = copies
    sequences = {*lemma.domain.shown, *lemma.along(STEP)}
    listed = {name: [np.squeeze(row).tolist() for row in values[name]] for name in sequences & values.keys()}
    return {name: np.squeeze(x).tolist() for name, x in values.items()} | listed
