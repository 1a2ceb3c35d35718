"""The best guarantee over the valid descriptions of one problem, in the user's own units.

Adam on F(x) = k f(s x) can be the very same run as Adam on f, but the theorems do not give the two the same
bound. So the units are searched together with the forms of the constants.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, NamedTuple

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import round_up
from adambounds.bounds.questions import ask
from adambounds.bounds.rescaled import Rescaled
from adambounds.errors import refuse
from adambounds.parameters import PARAMETERS
from adambounds.problems.conversions import BITS, Keywords
from adambounds.problems.descriptions import ONE, Constants, Hessian, estimate
from adambounds.setting import OPTIONAL, PROBLEM, Setting
from adambounds.theorems.registry import chosen, theorem_named
from adambounds.theorems.request import read_request
from adambounds.theorems.result import Result

_SHORTLIST = 6  # descriptions that a theorem is asked about, of those that the estimate ranks first
_DECADES = 100
_MAX_MOVES = 200


class _Description(NamedTuple):
    constants: Keywords
    k: Exact = ONE
    s: Exact = ONE


@dataclass(frozen=True, repr=False, eq=False)
class _InOwnUnits(Rescaled):
    """Says how the theorem was applied."""

    @property
    def statement(self) -> str:
        return self.inner.statement

    def details(self) -> dict[str, Any]:
        rescaled = {"k": str(self.k), "s": str(self.s), **self.inner.as_dict()}
        return {"bound_at_printed_stepsize": self.at_printed_stepsize(), "rescaled": rescaled}

    def remarks(self) -> list[str]:
        return [
            f"The theorem was applied to the same run on {self.k} f({self.s} x), which has the setting "
            f"{self.inner.setting!r}. All other numbers are in the units of f."
        ]


def best_bound(problem: Any, *, theorem: str = "sharp", **options: Any) -> Result:
    """As ``bound``, but with the least bound that any description of ``problem`` is found to give.

    ``problem`` is a data model, a fit or a ``Setting``. Besides the options of ``bound`` it takes the
    parameters of a setting, such as T, delta, beta1, eps and v_init.

    >>> from adambounds import bound
    >>> setting = Setting(L0=500, Lp=500, p=0, C=1e4, gap=1e3, d=1, T="1e6")
    >>> best_bound(setting, theorem="paper").bound < bound(setting, theorem="paper").bound / 1e100
    True
    """
    if not (isinstance(problem, Setting) or isinstance(getattr(problem, "constants", None), Constants)):
        raise refuse("problem", problem, "must be a data model, a fit or a Setting")
    names = (*PARAMETERS, "L", "start", "source")
    parameters = {name: options.pop(name) for name in names if name in options}
    record, request = theorem_named(theorem), read_request(**options)
    chosen(theorem, request)
    if request.target:
        raise refuse("target", request.target, "is not taken here: call horizon on a result's setting")
    own = problem.replace(**parameters) if isinstance(problem, Setting) else problem.setting(**parameters)
    is_typed = isinstance(problem, Setting) or parameters.keys() & {*PROBLEM, *OPTIONAL, "L"}
    constants = _constants(own) if is_typed else problem.constants
    choices: dict[str, Any] = {name: value for name, value in own.given().items() if name not in PROBLEM}

    def answer(description: _Description) -> Result:
        x, k, s = description
        if k == s == 1:
            return ask(record, Setting(**{**choices, **x}), request)
        return _InOwnUnits.of(record, own, request, x, k, s)

    rescales = record.identity.family.rescales
    if rescales and record.depends_on_units:
        found = [ask(record, own, request), _descend(constants, answer)]
    else:
        found = [ask(record, own, request), *map(answer, _shortlist(constants, own, rescales))]
    claim = next((result.claim for result in found if result.guaranteed), found[0].claim)
    return min((result for result in found if result.claim == claim), key=_size)


def _size(result: Result) -> Any:
    return result.bound if result.guaranteed else math.inf


def _constants(setting: Setting) -> Constants:
    def pick(*names: str) -> Keywords:
        return {name: setting.values[name] for name in names}

    with precision(BITS):
        lipschitz = Hessian(round_up(setting.L0.ball() + setting.Lp.ball(), 30), exact(0), exact(0))
    curvature = pick("L0", "Lp", "p") if setting.p else lipschitz
    return Constants(curvature, (pick("A", "B", "C", "rho1", "rho2"),), pick("gap", "grad_norm", "d"))


def _shortlist(constants: Constants, own: Setting, rescales: bool) -> Iterator[_Description]:
    """Those that the estimate ranks first, and the first with each bound on the noise.

    Units matter here only through the radius 1/Lp, and only if p is not 0 or 1.
    """
    p = constants.triples()[0]["p"]
    decades = [0, *_natural_decades(own)] if rescales and p not in (0, 1) else [0]
    ranked: dict[tuple[float, int], _Description] = {}
    for k in (exact(10) ** decade for decade in decades):
        for index, x in enumerate(constants.descriptions(k)):
            size = estimate(x, own.T, own.delta) / float(k) ** 2
            ranked.setdefault((float(f"{size:.2g}"), index % len(constants.noises)), _Description(x, k))
    noises_seen = set()
    for place, (size, noise) in enumerate(sorted(ranked)):
        if (place < _SHORTLIST and size < math.inf) or noise not in noises_seen:
            noises_seen.add(noise)
            yield ranked[size, noise]


def _natural_decades(own: Setting) -> range:
    """Those of the k whose radius, about 1 / (Lp k^(1 - p)), is near the distance √(gap / L) of a run."""
    p, logs = float(own.p), {name: _decades(own.values[name]) for name in ("L0", "Lp", "gap")}
    curvature = max(logs["L0"], (logs["Lp"] + p * logs["gap"] / 2) / (1 - p / 2))
    centre = ((curvature - logs["gap"]) / 2 - logs["Lp"]) / (1 - p) if abs(1 - p) > 0.01 else 0
    middle = round(max(-_DECADES, min(centre, _DECADES)))
    return range(middle - 4, middle + 5)


def _decades(number: Exact) -> float:
    return math.log10(min(max(float(number), 1e-300), 1e300))


def _descend(constants: Constants, answer: Callable[[_Description], Result]) -> Result:
    """Pattern search over k in 1, 2, 5, 10, ... and s in powers of ten, which keep a stepsize's digits."""

    def at(point: tuple[int, int], form: int) -> Result:
        decade, third = divmod(point[0], 3)
        k, s = exact(10) ** decade * (1, 2, 5)[third], exact(10) ** point[1]
        return answer(_Description(next(islice(constants.descriptions(k, s), form, None)), k, s))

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
