"""The best guarantee over the valid descriptions of one problem, in the user's own units.

Adam on F(x) = k f(s x) can be the very same run as Adam on f, but the theorems do not give the two the same
bound. So the units are searched together with the forms of the constants.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, NamedTuple

from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.rounding import round_up
from adambounds.bounds.questions import bound
from adambounds.errors import refuse
from adambounds.problems.conversions import BITS, Keywords, rescaled
from adambounds.problems.descriptions import ONE, Constants, Hessian, estimate
from adambounds.setting import PROBLEM, Setting
from adambounds.theorems.registry import theorem_named
from adambounds.theorems.request import DIGITS
from adambounds.theorems.result import Result

_SHORTLIST = 6  # descriptions that the sharp theorem is asked about, of those that the estimate ranks first
_DECADES = 100
_MAX_MOVES = 200


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Rescaled(Result):
    """A result for f, read off ``inner``, which is the theorem's result for F(x) = k f(s x)."""

    inner: Result
    k: Exact
    s: Exact

    @property
    def statement(self) -> str:
        return self.inner.statement

    def details(self) -> dict[str, Any]:
        rescaled = {"k": str(self.k), "s": str(self.s), **self.inner.as_dict()}
        return {"bound_at_printed_stepsize": self.at_printed_stepsize(), "rescaled": rescaled}

    def at_printed_stepsize(self) -> str | None:
        """As s is a power of ten, the printed stepsize is that of ``inner``."""
        inner = self.inner.at_printed_stepsize()
        return inner and str(round_up(exact(inner) / (self.k * self.s) ** 2, self.request.digits))

    def remarks(self) -> list[str]:
        return [
            f"The theorem was applied to the same run on {self.k} f({self.s} x), which has the setting "
            f"{self.inner.setting!r}. All other numbers are in the units of f."
        ]


class _Description(NamedTuple):
    constants: Keywords
    k: Exact = ONE
    s: Exact = ONE


def best_bound(
    problem: Any,
    *,
    theorem: str = "sharp",
    tune: str | Iterable[str] = (),
    digits: int = DIGITS,
    **parameters: Numeral | None,
) -> Result:
    """As ``bound``, but with the least bound that any description of ``problem`` is found to give.

    ``problem`` is a data model, a fit or a ``Setting``. ``parameters`` are T, delta, beta1, eps and v_init.

    >>> setting = Setting(L0=500, Lp=500, p=0, C=1e4, gap=1e3, d=1, T="1e6")
    >>> best_bound(setting, theorem="paper").bound < bound(setting, theorem="paper").bound / 1e200
    True
    """
    if not (isinstance(problem, Setting) or isinstance(getattr(problem, "constants", None), Constants)):
        raise refuse("problem", problem, "must be a data model, a fit or a Setting")
    plain = problem.replace(**parameters) if isinstance(problem, Setting) else problem.setting(**parameters)
    own = isinstance(problem, Setting) or not parameters.keys().isdisjoint(PROBLEM)
    constants = _constants(plain) if own else problem.constants
    choices = {name: value for name, value in plain.given().items() if name not in PROBLEM}
    tune = tune if isinstance(tune, str) else tuple(tune)

    def ask(description: _Description) -> Result:
        x, k, s = description
        given: dict[str, Any] = {**rescaled(choices, k, s), **x}
        inner = bound(Setting(**given), theorem=theorem, tune=tune, digits=digits)
        return inner if k == s == 1 else _in_own_units(inner, plain, k, s)

    record = theorem_named(theorem)
    first = bound(plain, theorem=theorem, tune=tune, digits=digits)
    others = [_descend(constants, ask)] if record.depends_on_units else map(ask, _shortlist(constants, plain))
    return min([first, *others], key=_size)


def _size(result: Result) -> Any:
    return result.bound if result.guaranteed else math.inf


def _constants(setting: Setting) -> Constants:
    def pick(*names: str) -> Keywords:
        return {name: setting.values[name] for name in names}

    with precision(BITS):
        lipschitz = Hessian(round_up(setting.L0.ball() + setting.Lp.ball(), 30), exact(0), exact(0))
    curvature = pick("L0", "Lp", "p") if setting.p else lipschitz
    return Constants(curvature, (pick("A", "B", "C", "rho1", "rho2"),), pick("gap", "grad_norm", "d"))


def _in_own_units(inner: Result, plain: Setting, k: Exact, s: Exact) -> Result:
    chosen = {name: inner.setting.values[name] for name in ("beta1", "v_init")}
    factors = {"alpha_bar": s, "alpha": s, "bound": (k * s) ** -2}
    values: dict[str, Any] = {}
    with precision(bits_for(inner.request.digits) + 64):
        for name, factor in factors.items() if inner.guaranteed else ():
            value = inner.rational(name)
            values[name] = inner.ball(name) * factor.ball() if value is None else value * factor
        if inner.guaranteed:
            values["height"] = (inner.ball("height") - 1) / k.ball() + 1
    setting = plain.replace(**rescaled(chosen, 1 / k, 1 / s))
    return Rescaled(
        inner.identity, inner.claim, setting, inner.request, values, inner.reason, inner=inner, k=k, s=s
    )


def _shortlist(constants: Constants, plain: Setting) -> Iterator[_Description]:
    """Units matter to the sharp theorem only through the radius 1/Lp, and only if p is not 0 or 1."""
    p = constants.triples()[0]["p"]
    decades = [0] if p in (0, 1) else [0, *_natural_decades(plain)]
    ranked: dict[float, _Description] = {}
    for k in (exact(10) ** decade for decade in decades):
        for x in constants.descriptions(k):
            if (size := estimate(x, plain.T, plain.delta) / float(k) ** 2) < math.inf:
                ranked.setdefault(float(f"{size:.2g}"), _Description(x, k))
    return (ranked[size] for size in sorted(ranked)[:_SHORTLIST])


def _natural_decades(plain: Setting) -> range:
    """Those of the k whose radius, about 1 / (Lp k^(1 - p)), is near the distance √(gap / L) of a run."""
    p, logs = float(plain.p), {name: _decades(plain.values[name]) for name in ("L0", "Lp", "gap")}
    curvature = max(logs["L0"], (logs["Lp"] + p * logs["gap"] / 2) / (1 - p / 2))
    centre = ((curvature - logs["gap"]) / 2 - logs["Lp"]) / (1 - p) if abs(1 - p) > 0.01 else 0
    middle = round(max(-_DECADES, min(centre, _DECADES)))
    return range(middle - 4, middle + 5)


def _decades(number: Exact) -> float:
    return math.log10(min(max(float(number), 1e-300), 1e300))


def _descend(constants: Constants, ask: Callable[[_Description], Result]) -> Result:
    """Pattern search over k in 1, 2, 5, 10, ... and s in powers of ten, which keep a stepsize's digits."""

    def at(point: tuple[int, int], form: int) -> Result:
        decade, third = divmod(point[0], 3)
        k, s = exact(10) ** decade * (1, 2, 5)[third], exact(10) ** point[1]
        return ask(_Description(next(islice(constants.descriptions(k, s), form, None)), k, s))

    point, forms = (0, 0), range(len(constants.triples()) * len(constants.noises))
    for stride in (8, 2, 1):
        form = min(forms, key=lambda form: _size(at(point, form)))
        best = at(point, form)
        for _ in range(_MAX_MOVES):
            moves = product((-6, -3, -1, 0, 1, 3, 6), (-1, 0, 1))
            near = {
                p: at(p, form) for p in ((point[0] + i * stride, point[1] + j * stride) for i, j in moves)
            }
            nearest = min(near, key=lambda p: _size(near[p]))
            if not _size(near[nearest]) < _size(best) / 2:
                break
            point, best = nearest, near[nearest]
    return best
