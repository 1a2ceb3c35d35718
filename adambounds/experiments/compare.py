"""Set optimisers side by side on one problem: what each is guaranteed, and how each really runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm
from adambounds.algorithms.named import OPTIMISERS, read_optimiser
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import integer, read_seed
from adambounds.bounds.best import best_bound
from adambounds.bounds.questions import bound
from adambounds.document import Progress, assignments
from adambounds.errors import InputError, expect_progress, refuse, unknown
from adambounds.experiments.comparison import Comparison, Entry, settings_in_use
from adambounds.parameters import PARAMETERS, read_parameter
from adambounds.problems.descriptions import Constants
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import Model
from adambounds.setting import OPTIONAL, PROBLEM, Setting
from adambounds.simulation.plan import MAX_T, Problem
from adambounds.simulation.runs import Runs
from adambounds.simulation.simulate import MAX_RUNS, simulate
from adambounds.simulation.verdicts import constants_verdict
from adambounds.theorems.registry import THEOREMS
from adambounds.theorems.request import read_request
from adambounds.theorems.result import Result

USUAL_T = 10_000
_DIGITS = 4
_CONSTANTS = {"L", *PROBLEM, *OPTIONAL}
_RUNS, _FEWEST_RUNS, _WORK = 200, 16, 2 * 10**9  # work is runs times T times d times the rows of data
_LONGEST, _MOST_WORK = 10**7, 10**11  # of one run that nobody asked for
_KEPT, _POINTS = 8, 80  # for the picture of the losses
_TOO_SMALL = exact("1e-40")  # a learning rate


def compare(
    problem: Any,
    *,
    tune: str | Iterable[str] | None = None,
    criterion: str | None = None,
    optimisers: Iterable[Algorithm | str] = (),
    runs: Numeral | None = None,
    seed: Numeral = 0,
    progress: Progress | None = None,
    **parameters: Numeral | None,
) -> Comparison:
    """Each theorem's certified optimiser, beside Adam at its defaults and any other ``optimisers``.

    ``problem`` is a Setting, a preset's name, an Instance, a model of data or a fit. The last three are also
    run, with the same noise for every optimiser, unless ``runs`` is 0, its default for a huge T.
    ``parameters`` are those of a Setting.
    Each theorem picks its constants and tunes what it can, except beta1 and what is given; or only ``tune``.

    >>> compare("smooth", tune="")["sgd"].result.bound < 0.01
    True
    """
    problem = Setting.preset(problem) if isinstance(problem, str) else problem
    if not (isinstance(problem, Setting) or callable(getattr(problem, "setting", None))):
        raise refuse("problem", problem, "must be a Setting, a preset's name, an Instance, a model or a fit")
    expect_progress(progress)
    given: dict[str, Any] = {name: value for name, value in parameters.items() if value is not None}
    for name in given:
        if name not in (*PARAMETERS, *_CONSTANTS):
            raise unknown("parameter", name, PARAMETERS)
    defaults = problem.values if isinstance(problem, Setting) else {}
    usual: dict[str, Any] = {"T": USUAL_T, "delta": PARAMETERS["delta"].default, **defaults, **given}
    numbers: dict[str, Any] = {name: read_parameter(name, usual[name]) for name in ("T", "delta")}
    given |= {"T": numbers["T"]}
    if isinstance(optimisers, str) or not isinstance(optimisers, Iterable):
        optimisers = [optimisers]
    others = list(dict.fromkeys([Adam(), *map(read_optimiser, optimisers)]))
    tuned = _tuned(tune, criterion, given)
    runnable = next((x for x in (problem, getattr(problem, "problem", None)) if isinstance(x, Problem)), None)
    count, seed = _runs(runnable, numbers["T"], runs), read_seed(seed)

    remarks = []
    if runnable and runs is None and not count:
        remarks.append("Nothing was run, since it would take long; give a number of runs to insist.")
    try:
        setting: Setting | None = _setting(problem, given)
    except InputError as error:
        if not count or given.keys() & _CONSTANTS:
            raise
        setting, remarks = None, [f"No theorem can be applied: {error}."]
    entries = []
    if setting:
        has_forms = isinstance(getattr(problem, "constants", None), Constants)
        ask = partial(best_bound, problem, **given) if has_forms else partial(best_bound, setting)
        entries = list(_certified(ask, tuned, criterion))
    entries += [_as_given(algorithm, entries, criterion) for algorithm in others]

    inputs = {name: str(value) for name, value in numbers.items()}
    if setting and (isinstance(problem, Setting) or given.keys() & _CONSTANTS):  # nothing else shows them
        inputs = {name: str(x) for name, x in setting.given().items() if name in _CONSTANTS} | inputs
    objection = None
    if runnable:
        inputs = runnable.describe() | inputs
        if setting and given.keys() & _CONSTANTS:
            objection = constants_verdict(runnable, setting)
    if objection and objection.status == "refuted":
        entries = [replace(entry, is_void=True) for entry in entries]
    if runnable and count:
        inputs |= {"runs": str(count), "seed": str(seed)}
        run = partial(simulate, runnable, runs=count, seed=seed, keep=_KEPT, points=_POINTS, **numbers)
        entries = list(_measured(entries, run, progress))
    return Comparison(inputs, setting, tuple(entries), objection, tuple(remarks))


def _tuned(tune: str | Iterable[str] | None, criterion: str | None, given: Mapping[str, object]) -> set[str]:
    tunable = dict.fromkeys(name for theorem in THEOREMS.values() for name in theorem.tunable)
    names = read_request(criterion, tune=() if tune is None else tune).tune
    for name in names:
        if name not in tunable:
            raise unknown("parameter to tune", name, tunable)
    return tunable.keys() - {"beta1", *given} if tune is None else set(names)


def _runs(problem: Problem | None, T: Exact, runs: Numeral | None) -> int:
    """By default fewer for a large problem, and none for a huge one, so that the answer comes soon."""
    count = None if runs is None else integer(runs, "runs", 0, MAX_RUNS)
    if problem is None and count:
        raise refuse("runs", runs, "needs an objective or data to run on")
    if problem is None or count == 0:
        return 0
    if count:
        integer(T, "T", 10, MAX_T)
        return count
    size = problem.d * (problem.n if isinstance(problem, Model) else 1)
    if min(_LONGEST, _MOST_WORK // size) < T:
        return 0
    return max(_FEWEST_RUNS, min(_RUNS, _WORK // (int(T) * size)))


def _setting(problem: Any, given: dict[str, Any]) -> Setting:
    if isinstance(problem, Setting):
        return problem.replace(**given)
    if isinstance(problem, Instance) and not problem.objective.smoothness and given.keys() & _CONSTANTS:
        return Setting(**{**problem.second_moment(), **problem.initial(), "d": problem.d, **given})
    return problem.setting(**given)


def _certified(ask: Callable[..., Result], tuned: set[str], criterion: str | None) -> Iterator[Entry]:
    for name, theorem in THEOREMS.items():
        tune = [each for each in theorem.tunable if each in tuned]
        result = ask(theorem=name, tune=tune, criterion=criterion, digits=_DIGITS)
        title = (result.algorithm or theorem.identity.family).name
        source = theorem.identity.title.removeprefix("the ")
        yield Entry(f"{title} ({source})", result.algorithm, result, is_certified=True)


def _as_given(algorithm: Algorithm, certified: list[Entry], criterion: str | None) -> Entry:
    """With the bound of a theorem that covers exactly this algorithm, on the constants that it picked."""
    results = []
    for picked in (entry.result for entry in certified if entry.result):
        theorem, setting = THEOREMS[picked.theorem], picked.setting
        if all(each.status == "holds" for each in theorem.hypotheses(algorithm, setting.values["T"])):
            asked, options = theorem.identity.family.question(algorithm, setting)
            results.append(bound(asked, theorem=theorem.name, criterion=criterion, digits=_DIGITS, **options))
    covering = [result for result in results if result.algorithm == algorithm]
    alike = [result for result in covering if result.claim == covering[0].claim]
    declined = next((result for result in results if not result.guaranteed), None)
    return Entry(_name(algorithm), algorithm, min(alike, key=lambda result: result.bound, default=declined))


def _name(algorithm: Algorithm) -> str:
    """With all that departs from PyTorch's defaults, since a legend or a finding shows nothing else."""
    if algorithm == Adam():
        return "Adam at its defaults"
    default = OPTIMISERS.get(algorithm.name.lower())
    usual = settings_in_use(default) if default else {}
    changed = {name: x for name, x in settings_in_use(algorithm).items() if x != usual.get(name)}
    return f"{algorithm.name} at {assignments({'lr': algorithm.lr} | changed)}"


def _is_worth_running(algorithm: Algorithm) -> bool:
    """A theorem may certify numbers that no float holds, above all from a start at the minimiser."""
    numbers = [x for x in (algorithm.lr, *algorithm.numbers().values()) if x]
    return algorithm.lr >= _TOO_SMALL and all(1e-300 < x < 1e300 for x in numbers)


def _measured(entries: list[Entry], run: Callable[..., Runs], progress: Progress | None) -> Iterator[Entry]:
    """One seed gives every optimiser the same noise."""

    def report(position: int, done: int, total: int) -> None:
        if progress:
            progress(position * total + done, len(entries) * total)

    for position, entry in enumerate(entries):
        if entry.algorithm and _is_worth_running(entry.algorithm):
            entry = replace(entry, runs=run(optimiser=entry.algorithm, progress=partial(report, position)))
        yield entry
