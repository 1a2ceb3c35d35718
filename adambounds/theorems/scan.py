"""One question asked at many values of one parameter: what tuning, horizons and remedies all search."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import UP, round_down, round_up, rounded_text
from adambounds.setting import Setting
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.search import MAX_LOGARITHM, logarithm
from adambounds.theorems.values import STEPSIZES

ANY_BOUND = 1e300
"""The level that the logarithm of every certified bound is below."""

DECADE = math.log(10)

_MAX_DIGITS = 4  # the search for a certificate is no more accurate
_PATIENCE, _PATIENCE_AT_FIRST = 12, 60  # steps without progress, after and before the first certificate

Solve = Callable[[Setting, Request, Result | None], Result | None]
"""From a question, and the answer to a similar one if there is any, to its answer."""


class Scan:
    """One question with the parameter ``name`` at exp(x), to at most ``digits`` digits.

    A level is the logarithm of a bound.
    """

    def __init__(self, solve: Solve, setting: Setting, request: Request, name: str, digits: int) -> None:
        self._solve, self._setting, self._request = solve, setting, request
        self._name, self._digits = name, min(digits, _MAX_DIGITS)
        self._answers: dict[Exact, Result | None] = {}
        self._last: Result | None = None
        self.seen: dict[float, float] = {}

    def _answer(self, value: Exact, neighbour: Result | None) -> Result | None:
        change: dict[str, Any] = {self._name: value}
        if self._name in STEPSIZES:
            result = self._solve(self._setting, replace(self._request, **change), neighbour)
        else:
            result = self._solve(self._setting.replace(**change), self._request, neighbour)
        return result if result and result.guaranteed else None

    def value(self, x: float) -> Exact:
        """A stepsize rounded down, or anything else up. The slack lets a logarithm give its number back."""
        with precision(128):
            if self._name in STEPSIZES:
                return round_down(arb(x + 1e-8).exp(), self._digits)
            value = round_up(arb(x - 1e-8).exp(), self._digits)
        if self._name != "T":
            return value
        return max(value if value.is_integer() else Exact(math.ceil(float(value))), Exact(10))

    def bound(self, x: float) -> float:
        """The logarithm of the certified bound, or infinity if there is none."""
        if (value := self.value(x)) not in self._answers:
            self._answers[value] = self._answer(value, self._last)
        found = self._answers[value]
        self._last = found or self._last
        self.seen[x] = logarithm(found.printed_bound) if found else math.inf
        return self.seen[x]

    def least(self) -> float:
        return min(self.seen.values(), default=math.inf)

    def refine(self, width: float, halvings: int) -> None:
        """Look on both sides of the best x so far, ever more closely."""
        for _ in range(halvings):
            centre, width = min(self.seen, key=self.seen.__getitem__), width / 2
            self.bound(centre - width)
            self.bound(centre + width)

    def first(self, x: float, step: float, level: float) -> Result | None:
        """The certificate where the bound first meets ``level``, sought from ``x`` in ever longer steps."""
        while abs(x) < MAX_LOGARITHM:
            if self.bound(x + step) <= level:
                return self._edge(x, x + step, level)
            if self.value(x + step) == self.value(x):  # the least T
                break
            x, step = x + step, step * (2 if len(self.seen) > 6 else 1)
        return None

    def smallest(self, level: float) -> Result | None:
        """The certificate at the least x that meets ``level``, between the points seen so far."""
        inside = min((x for x, bound in self.seen.items() if bound <= level), default=None)
        if inside is None:
            return None
        return self._edge(max((x for x in self.seen if x < inside), default=inside), inside, level)

    def _edge(self, outside: float, inside: float, level: float) -> Result | None:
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

    def confirmed(self, x: float, safe_side: float, level: float) -> Result | None:
        """The nearest answer to meet ``level`` from a fresh search, as when its value is typed in."""
        for nudge in (0, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1):
            found = self._answer(self.value(x + safe_side * nudge), None)
            if found and logarithm(found.printed_bound) <= level:
                return found
        return None


def least_horizon(solve: Solve, setting: Setting, request: Request, *, fixed_lr: bool) -> Result | None:
    """The answer at the least T whose bound, as printed, is at most the request's target.

    A fixed lr puts a floor under the bound. If that is above the target, the answer is at the floor.
    """
    horizons = Scan(solve, setting, request, "T", request.digits)
    level = logarithm(round_down(exact(request.target), min(request.digits, 9))) + 1e-12
    if horizons.bound(DECADE) <= level:
        return horizons.smallest(level)
    if not fixed_lr:
        return horizons.first(DECADE, DECADE, level)
    x, patience = DECADE, _PATIENCE_AT_FIRST
    while patience and x < MAX_LOGARITHM and (best := horizons.least()) > level:
        x += max(DECADE, x / 8)  # longer strides could miss the window of good horizons
        patience = _PATIENCE if horizons.bound(x) < best - 0.002 else patience - 1
    if horizons.least() == math.inf:
        return None
    if horizons.least() > level:
        horizons.refine(DECADE, halvings=8)
    return horizons.smallest(level) or horizons.smallest(horizons.least() + 0.005)


def why_no_horizon(floor: Result | None, *, stepsize_given: bool, cure: str = "a smaller lr") -> str:
    """``floor`` has the least bound that was found."""
    if floor:
        lowest = rounded_text(floor.printed_bound, 4, UP)
        return f"a fixed lr puts a floor under the bound, of about {lowest} at T = {floor.T}; try {cure}"
    if stepsize_given:
        return "the search found no horizon that gives this bound at this stepsize; try a smaller one"
    return "the search found no horizon up to 1e1000000 that gives this bound"
