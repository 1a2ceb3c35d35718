"""One question asked at many values of one parameter: what tuning, horizons and remedies all search."""

from __future__ import annotations

import math

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.theorems.sharp.certificate import STEPSIZES
from adambounds.theorems.sharp.certify import Certified, Question, certify
from adambounds.theorems.sharp.model import MAX_LOGARITHM, logarithm

ANY_BOUND = 1e300
"""The level that the logarithm of every certified bound is below."""

DECADE = math.log(10)


class Family:
    """``question`` with the parameter ``name`` at exp(x), to ``digits`` digits.

    A level is the logarithm of a bound.
    """

    def __init__(self, question: Question, name: str, digits: int) -> None:
        self._question, self._name, self._digits = question, name, digits
        self._answers: dict[Exact, Certified | None] = {}
        self._last: Certified | None = None
        self.seen: dict[float, float] = {}

    def value(self, x: float) -> Exact:
        """A stepsize rounded down, or anything else up. The slack lets a logarithm give its number back."""
        with precision(128):
            if self._name in STEPSIZES:
                return round_down(arb(x + 1e-8).exp(), self._digits)
            value = round_up(arb(x - 1e-8).exp(), self._digits)
        if self._name != "T":
            return value
        return max(value if value.is_integer() else Exact(math.ceil(float(value))), Exact(10))

    def _at(self, value: Exact) -> Question:
        if self._name in STEPSIZES:
            return self._question._replace(**{self._name: value})  # type: ignore[arg-type]
        return self._question._replace(setting=self._question.setting.replace(**{self._name: value}))

    def bound(self, x: float) -> float:
        """The logarithm of the certified bound, or infinity if there is none."""
        if (value := self.value(x)) not in self._answers:
            self._answers[value] = certify(self._at(value), self._last)
        found = self._answers[value]
        self._last = found or self._last
        self.seen[x] = found.log_bound if found else math.inf
        return self.seen[x]

    def least(self) -> float:
        return min(self.seen.values(), default=math.inf)

    def refine(self, width: float, halvings: int) -> None:
        """Look on both sides of the best x so far, ever more closely."""
        for _ in range(halvings):
            centre, width = min(self.seen, key=self.seen.__getitem__), width / 2
            self.bound(centre - width)
            self.bound(centre + width)

    def first(self, x: float, step: float, level: float) -> Certified | None:
        """The certificate where the bound first meets ``level``, sought from ``x`` in ever longer steps."""
        while abs(x) < MAX_LOGARITHM:
            if self.bound(x + step) <= level:
                return self._edge(x, x + step, level)
            if self.value(x + step) == self.value(x):  # the least T
                break
            x, step = x + step, step * (2 if len(self.seen) > 6 else 1)
        return None

    def smallest(self, level: float) -> Certified | None:
        """The certificate at the least x that meets ``level``, between the points seen so far."""
        inside = min((x for x, bound in self.seen.items() if bound <= level), default=None)
        if inside is None:
            return None
        return self._edge(max((x for x in self.seen if x < inside), default=inside), inside, level)

    def _edge(self, outside: float, inside: float, level: float) -> Certified | None:
        safe_side = math.copysign(1, inside - outside)
        for count in range(120):
            if abs(inside - outside) < 10.0**-self._digits / 2:
                break
            above, below = self.seen.get(outside, math.inf) - level, level - self.seen[inside]
            # Bounds are nearly powers, so interpolate; every third step bisects, to make sure of progress.
            share = (
                min(max(above / (above + below), 0.02), 0.98) if above < math.inf and count % 3 < 2 else 0.5
            )
            x = outside + share * (inside - outside)
            outside, inside = (outside, x) if self.bound(x) <= level else (x, inside)
        return self.confirmed(logarithm(self.value(inside)), safe_side, level)

    def confirmed(self, x: float, safe_side: float, level: float) -> Certified | None:
        """The nearest answer to meet ``level`` from a fresh search, as when its value is typed in."""
        for nudge in (0, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1):
            found = certify(self._at(self.value(x + safe_side * nudge)))
            if found and found.log_bound <= level:
                return found
        return None
