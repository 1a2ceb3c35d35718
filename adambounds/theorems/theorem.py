"""The record that describes a theorem to the rest of the package."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.exact import Exact, exact
from adambounds.setting import Setting
from adambounds.theorems.certificate import Statement
from adambounds.theorems.claims import Claim, Hypothesis, Identity
from adambounds.theorems.request import HYPERPARAMETERS, Request
from adambounds.theorems.result import Result
from adambounds.theorems.scan import least_horizon, why_no_horizon

Points = Sequence[Mapping[str, Exact]]
Sweep = Callable[[Points, Points], Any]
"""A quicker way to many results: from a grid's rows and columns to an array of their balls."""


class Definition(NamedTuple):
    """An entry of ``adambounds formula``: a sympy symbol, among the definitions that lead to it."""

    symbol: Any
    chain: Callable[[], Mapping[Any, Any]]
    source: str
    written_out: tuple[Any, ...] = ()
    """Symbols that are shown by their definitions."""
    whose: str = ""
    """What follows ``source`` where the definition is shown alone."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Theorem:
    """All that the package knows of a theorem. ``registry.THEOREMS`` holds one for each."""

    identity: Identity
    claims: tuple[Claim, ...]
    """What it can bound."""
    solve: Callable[[Setting, Request, Result | None], Result]
    """The least bound. The third argument, if any, answered a similar question."""
    options: tuple[str, ...] = ("lr",)
    tunable: tuple[str, ...] = ()
    statements: tuple[Statement, ...] = ()
    """One for each route, if its results have certificates."""
    choose: Callable[[Setting, Request], Claim] | None = None
    """The claim that ``solve`` makes, if not the first that the request allows."""
    is_default: bool = False
    horizon: Callable[[Setting, Request], Result] | None = None
    """The least T for ``request.target``. Without one, ``solve`` is asked about many horizons."""
    definitions: Callable[[], Mapping[str, Definition]] | None = None
    """Without them, ``formula`` shows the definitions of the statements."""
    sweep: Callable[[Setting, Request], Sweep | None] | None = None
    """Given any one valid question of a table, a sweep if one applies."""
    depends_on_units: bool = False
    """Whether the same run on k f(s x) gets a far different bound, so that ``best_bound`` should search."""

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def routes(self) -> dict[str, Statement]:
        return {statement.route: statement for statement in self.statements}

    def hypotheses(self, algorithm: Algorithm, T: Exact) -> list[Hypothesis]:
        """Those on the algorithm. Whether the problem and the stepsize qualify, a result says."""
        return list(self.identity.family.hypotheses(algorithm, T))

    def _allowed(self, request: Request) -> Iterator[Claim]:
        for claim in self.claims:
            is_wanted = claim.criterion == request.criterion or not request.criterion_given
            if is_wanted and request.statistic in (None, claim.statistic.name):
                yield claim

    def claim(self, setting: Setting | None, request: Request) -> Claim:
        """What its answer to this question is about, whether or not it has a bound."""
        if self.choose and setting and not self.objection(request):
            return self.choose(setting, request)
        return next(self._allowed(request), Claim(self.claims[0].statistic, request.criterion))

    def ask(self, setting: Setting, request: Request, neighbour: Result | None = None) -> Result:
        """The horizon if the request has a target, and otherwise the bound."""
        if objection := self.objection(request):
            return self._declined(setting, request, objection)
        if request.tune or request.route:  # they may be meant for another theorem of the same question
            tune = tuple(name for name in self.tunable if name in request.tune)
            request = replace(
                request, tune=tune, route=request.route if request.route in self.routes else None
            )
        if request.target is None:
            return self.solve(setting, request, neighbour)
        return (self.horizon or self._searched_horizon)(setting, request)

    def objection(self, request: Request) -> str:
        """Why this theorem cannot take the request; empty if it can."""
        if (request.criterion_given or request.statistic) and not any(self._allowed(request)):
            return f"{self.identity.title} bounds only {', and '.join(map(str, self.claims))}"
        for name in request.options:
            if name in HYPERPARAMETERS and name not in self.options:
                return f"{name} cannot be set for {self.identity.family.name}"
        return ""

    def _declined(self, setting: Setting, request: Request, reason: str) -> Result:
        shown = setting.replace(T=None) if request.target else setting
        return Result(self.identity, self.claim(setting, request), shown, request, {}, reason)

    def _searched_horizon(self, setting: Setting, request: Request) -> Result:
        reasons = set()

        def solve(setting: Setting, request: Request, neighbour: Result | None) -> Result:
            result = self.solve(setting, request, neighbour)
            reasons.add(result.reason)
            return result

        fixed = "lr" not in request.tune and (request.lr is not None or "lr" in self.tunable)
        found = least_horizon(solve, setting, request, fixed_lr=fixed)
        if found and found.printed_bound <= exact(request.target):
            return found
        if all(reasons) and len(reasons) == 1:
            return self._declined(setting, request, *reasons)
        cure = "a beta2 nearer 1 and a smaller lr" if "beta2" in self.tunable else "a smaller lr"
        return self._declined(setting, request, why_no_horizon(found, stepsize_given=fixed, cure=cure))
