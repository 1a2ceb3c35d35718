"""The two lower bounds as numbers and as experiments, beside the upper bounds for the same class.

The events behind them are far too rare to sample. They are forced, and weighted by their exact probability.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.generated import Generated
from adambounds.arithmetic.reading import integer, positive
from adambounds.arithmetic.rounding import DOWN, UP, Side, round_up, rounded
from adambounds.bounds.questions import bound
from adambounds.document import Progress
from adambounds.errors import InputError, refuse
from adambounds.experiments.lower_results import (
    Climb,
    ConfidenceLimit,
    ExpectationLimit,
    Level,
    Stepsize,
    Upper,
)
from adambounds.parameters import read_parameter
from adambounds.problems.hard import ForcedSpike, plateau, staircase
from adambounds.problems.instance import Instance
from adambounds.problems.noise import Answer, Query, Staircase
from adambounds.setting import Setting
from adambounds.simulation import statistics
from adambounds.simulation.plan import HYPERPARAMETERS
from adambounds.simulation.runs import Runs
from adambounds.simulation.simulate import simulate
from adambounds.theorems.algorithm_1 import ALGORITHM_1
from adambounds.theorems.registry import THEOREMS
from adambounds.theory import lower, symbols

MAX_SPIKE_T = 10**8
MAX_CLIMB_T = 10**7
MAX_ROWS = 100
_POINTS = 600  # of a trajectory that is kept for a picture
_BLOCKS = 5  # of the staircase in that picture

_FORMULAS = {
    name: Generated(f"lower-{name}", partial(lower.definitions, name)) for name in ("PLATEAU", "STAIRCASE")
}


def lower_confidence(
    *,
    T: Numeral = "1e6",
    delta: Numeral | Iterable[Numeral] | None = None,
    alpha_bar: Numeral = 1,
    eps: Numeral = "1e-8",
    v_init: Numeral = 1,
    runs: Numeral = 256,
    seed: Numeral = 0,
    progress: Progress | None = None,
) -> ConfidenceLimit:
    """Proposition B.1: with beta1 = 0, stationarity reaches 1/(4 sqrt(delta T)) with probability delta/4.

    ``delta`` defaults to the decades from 1e-2 to 1e-6 that are in range. For each, ``runs`` runs on the
    plateau are given the single spike of (55). With ``runs=0``, or T above 1e8, only formulas are evaluated.

    >>> round(lower_confidence(T="1e4", runs=64).exponent, 1)
    -0.5
    """
    given = _read(T=T, eps=eps, v_init=v_init)
    given |= {"alpha_bar": _moderate("alpha_bar", positive(alpha_bar, "alpha_bar")), "beta1": exact(0)}
    if given["alpha_bar"] > 1:
        raise refuse("alpha_bar", alpha_bar, "must be at most 1 in Proposition B.1")
    decades = [x for x in (exact(f"1e-{k}") for k in range(2, 7)) if _in_range(given | {"delta": x})]
    deltas = _listed("delta", (decades or ["0.1"]) if delta is None else delta)
    for x in deltas:
        if not _in_range(given | {"delta": x}):
            condition = "must be at least 1/T and at most min(1/8, 1/(8 (v_init + eps^2))) in Proposition B.1"
            raise refuse("delta", x, condition)
    count = integer(runs, "runs", 0, 10**8) if given["T"] <= MAX_SPIKE_T else 0
    levels, paths = [], None
    for i, x in enumerate(deltas):
        case, keep = given | {"delta": x}, 6 if x == max(deltas) else 0
        spiked = _spiked(case, count, keep, seed, _part(progress, i, len(deltas))) if count else None
        levels.append(_level(case, spiked))
        if keep:
            paths = spiked
    points = {row.delta: row.measured.value for row in levels if row.measured and row.measured.value}
    exponent = None
    if len(points) > 1:
        exponent = float(np.polyfit(list(map(math.log, points)), np.log(list(points.values())), 1)[0])
    return ConfidenceLimit(given | {"runs": exact(count)}, tuple(levels), exponent, paths)


def _in_range(given: Mapping[str, Exact]) -> bool:
    """``lower.PLATEAU_RANGE``, decided exactly."""
    values = {getattr(symbols, name): value.fraction() for name, value in given.items()}
    return bool(lower.PLATEAU_RANGE.subs(values))


def _spiked(given: dict[str, Any], runs: int, keep: int, seed: Numeral, progress: Progress | None) -> Runs:
    """Runs on the plateau, each given one early spike."""
    T = int(given["T"])
    objective, spike = plateau(given["alpha_bar"], given["delta"], T)
    forced = Instance(objective, ForcedSpike(spike.height, T // 2), start=0)
    times = np.linspace(1, T, _POINTS).round().astype(int).tolist()
    return simulate(forced, runs=runs, seed=seed, keep=keep, points=times, progress=progress, **given)


def _level(given: dict[str, Exact], spiked: Runs | None) -> Level:
    delta, alpha_bar = given["delta"], given["alpha_bar"]
    level, chance, event = (_evaluate("PLATEAU", name, given) for name in ("level", "chance", "event"))
    measured = reached = None
    if spiked:
        measured = statistics.quantile(spiked.stationarity, float(chance / event))
        reached = float(event) * float(np.mean(spiked.stationarity >= float(level)))
    half = round_up(4 * _evaluate("PLATEAU", "chi", given, UP) / alpha_bar, 4)  # the class of Appendix E
    run = {name: given[name] for name in ("T", *HYPERPARAMETERS)} | {"delta": chance}
    setting = Setting.preset("plateau", L0=half, Lp=half, gap=alpha_bar * 91, source="proved", **run)
    return Level(delta, level, chance, event, measured, reached, _uppers(setting, alpha_bar))


def lower_expectation(
    *,
    T: Numeral = "1e5",
    alpha_bar: Numeral | Iterable[Numeral] = ("0.001", "0.01", "0.1", "1"),
    beta1: Numeral = "0.9",
    eps: Numeral = "1e-8",
    v_init: Numeral = 1,
    delta: Numeral = "0.05",
    progress: Progress | None = None,
) -> ExpectationLimit:
    """Proposition B.2: for p >= 1, no stepsize brings expected stationarity below a multiple of T**(-1/3).

    At each ``alpha_bar`` the class's quadratic is run, and its staircase is climbed. For T above 1e7 only
    formulas are evaluated. ``delta`` is for the upper bounds, which hold in probability only.

    >>> lower_expectation(T=1000, alpha_bar=1, beta1=0).stepsizes[0].climb.log10_bound > 30
    True
    """
    given = _read(T=T, beta1=beta1, eps=eps, v_init=v_init, delta=delta)
    setting = Setting.preset("staircase", source="proved", **given)
    prefactors, rows, quadratics = _listed("alpha_bar", alpha_bar), [], {}
    algorithm = {name: given[name] for name in ("T", *HYPERPARAMETERS)}
    for i, prefactor in enumerate(prefactors):
        quadratic = best = None
        if given["T"] <= MAX_CLIMB_T:
            run = simulate(Instance("quadratic"), alpha_bar=prefactor, runs=1, keep=1, **algorithm)
            quadratic, quadratics[prefactor] = float(run.stationarity[0]), run
            best = climb(run.algorithm, run.T, _part(progress, i, len(prefactors)))
        proved = _evaluate("STAIRCASE", "quadratic", given | {"alpha_bar": prefactor})
        rows.append(Stepsize(prefactor, proved, quadratic, best, _uppers(setting, prefactor)))
    T_0, T_1 = (_evaluate("STAIRCASE", name, given, UP, 40) for name in ("T_0", "T_1"))
    staircases = _staircases(algorithm | {"alpha_bar": max(prefactors)}) if quadratics else ()
    rate = _evaluate("STAIRCASE", "rate", given)
    return ExpectationLimit(given, rate, T_0, T_1, tuple(rows), quadratics, staircases)


class _Uphill(Staircase):
    """The oracle (59), given the event (69): it always answers -h."""

    name = "uphill"

    def noise(self, xp: Backend, numbers: Sequence[Value], variate: Value, query: Query) -> Answer:
        return -2 * query.slope, query.memory


def _staircases(options: dict[str, Any]) -> tuple[Runs, ...]:
    objective, oracle = staircase(_BLOCKS)
    return tuple(
        simulate(Instance(objective, law, start=0), runs=runs, keep=runs, points=_POINTS, **options)
        for law, runs in ((oracle, 12), (_Uphill(), 1))
    )


def climb(adam: Algorithm, T: int, progress: Progress | None = None) -> Climb | None:
    """Follow the event (69), on which the oracle always answers -h, and find the best number of blocks.

    The staircases agree up to their tops, so one path serves every n. It is followed in units of the
    present block's slope, which rescales m, v and eps by powers of 2 and leaves the update unchanged.
    """
    lr, numbers = float(adam.lr), {name: float(value) for name, value in adam.numbers().items()}
    state, xp = adam.init(numbers), SimpleNamespace(sqrt=math.sqrt)

    def rescale(doublings: int) -> None:
        state.update(m=math.ldexp(state["m"], -doublings), v=math.ldexp(state["v"], -2 * doublings))
        numbers["eps"] = math.ldexp(numbers["eps"], -doublings)

    rescale(1)
    block, x, log_chance, best = 0, 0.0, 0.0, None
    for t in range(1, T - 1):
        h = max(1.0, x)
        log_chance += math.log1p(-math.ldexp(1 / h, -block - 1))
        direction, state = adam.step(xp, numbers, state, -h, x, t)
        x -= lr * direction
        if x >= 2:
            gained, x = int(x // 2), x % 2
            block += gained
            rescale(gained)
            log10_bound = ((block + 1) * math.log(4) + log_chance - math.log(T)) / math.log(10)
            if best is None or log10_bound > best.log10_bound:
                best = Climb(block, t + 1, log_chance / math.log(10), log10_bound)
        if progress and not t % 2**16:
            progress(t, T)
    return best


def _uppers(setting: Setting, alpha_bar: Exact) -> tuple[Upper, ...]:
    names = (name for name, theorem in THEOREMS.items() if theorem.identity.family is ALGORITHM_1)
    return tuple(_upper(name, setting, alpha_bar) for name in names)


def _upper(theorem: str, setting: Setting, alpha_bar: Exact) -> Upper:
    """The bound at this stepsize or, failing that, at the theorem's own."""
    for prefactor in (alpha_bar, None):
        with suppress(InputError):
            if (result := bound(setting, theorem=theorem, alpha_bar=prefactor)).guaranteed:
                own = None if prefactor else exact(result.text("alpha_bar"))
                return Upper(theorem, result.label, result.bound_as_quoted, own, bool(result.vacuous))
    return Upper(theorem, "", None, None)


def _evaluate(
    proposition: str, name: str, given: Mapping[str, Exact], side: Side = DOWN, digits: int = 16
) -> Exact:
    """One of the proposition's formulas, rounded to one side: from its exact value, if that is rational."""
    program = _FORMULAS[proposition].program
    with precision(8192):
        balls = {key: value.ball() for key, value in given.items()}
        return rounded(program.rational(name, given) or program.function((name,), ())(balls)[0], digits, side)


def _read(**given: Numeral) -> dict[str, Any]:
    return {name: _moderate(name, read_parameter(name, value)) for name, value in given.items()}


def _listed(name: str, values: Any) -> list[Exact]:
    if isinstance(values, str):
        values = values.split(",")
    listed = list(values) if isinstance(values, Iterable) else [values]
    if not 1 <= len(listed) <= MAX_ROWS:
        raise refuse(name, f"{len(listed)} values", f"must be 1 to {MAX_ROWS} values")
    return [_moderate(name, positive(value, name)) for value in listed]


def _moderate(name: str, value: Exact) -> Exact:
    highest = {"T": "1e1500", "alpha_bar": "1e6"}.get(name, "1e290")
    if value and not "1e-290" <= value <= highest:
        raise refuse(name, value, f"must be between 1e-290 and {highest} for the lower bounds")
    return value


def _part(progress: Progress | None, index: int, parts: int) -> Progress | None:
    return None if progress is None else lambda done, total: progress(index * total + done, parts * total)
