"""Witnesses and simulations at some points of a table, to draw beside its bounds."""

from collections.abc import Callable, Iterator

import numpy as np

from adambounds.arithmetic.exact import Exact
from adambounds.bounds.tables import Table
from adambounds.document import Progress
from adambounds.errors import InputError, refuse
from adambounds.problems.instance import Instance
from adambounds.setting import Setting
from adambounds.simulation.runs import Runs
from adambounds.simulation.simulate import simulate
from adambounds.simulation.statistics import runs_needed
from adambounds.simulation.verdicts import constants_verdict
from adambounds.simulation.witness.find import witness
from adambounds.simulation.witness.result import Witness
from adambounds.theorems.algorithm_1 import ALGORITHM_1
from adambounds.theorems.claims import MEAN_SQUARE, Claim
from adambounds.theorems.result import Result
from adambounds.theorems.wording import comparable

MAX_WORK = 10**7  # T times d
MAX_POINTS = 8
RUNS = 256
_MEASURED = Claim(MEAN_SQUARE, "probability")
_STEPS_PER_EFFORT = 5e6  # so that a witness's runs are followed to their end


def measurements(
    table: Table, *, witnesses: bool, instance: Callable[[Exact], Instance] | None, progress: Progress
) -> Iterator[Runs | Witness]:
    """Each runs the optimiser of the point's least bound. ``instance`` is given the dimension."""
    results = _chosen(table, witnesses)
    members = [_member(instance(r.setting.d), r) if instance else None for r in results]
    for done, (result, member) in enumerate(zip(results, members, strict=True)):
        progress(done, len(results))
        setting, algorithm = result.setting, result.algorithm
        assert algorithm is not None
        if witnesses:
            effort = max(0.2, float(setting.values["T"]) / _STEPS_PER_EFFORT)
            yield witness(setting, lr=algorithm.lr, effort=effort)
        if member:
            yield simulate(member, optimiser=algorithm, constants=setting, runs=_runs(setting))


def _chosen(table: Table, witnesses: bool) -> list[Result]:
    """Evenly spread, among the points that have a bound and are quick to simulate."""
    if table.request.target:
        raise refuse("target", table.request.target, "gives horizons, which have no witness or simulation")
    usable = []
    for cells in table.points():
        results = [cell.result for cell in cells if cell.bound and cell.claim == _MEASURED]
        bounds = [r for r in results if r and (r.identity.family is ALGORITHM_1 or not witnesses)]
        if bounds and bounds[0].setting.d * bounds[0].setting.values["T"] <= MAX_WORK:
            usable.append(min(comparable(bounds)[0], key=lambda result: result.printed_bound))
    if not usable:
        needs = "a witness needs a bound for Algorithm 1" if witnesses else "a simulation needs a bound"
        raise InputError(f"{needs} on {_MEASURED}, at a point with T d at most 1e7")
    return [usable[i] for i in np.unique(np.linspace(0, len(usable) - 1, MAX_POINTS).round().astype(int))]


def _runs(setting: Setting) -> int:
    """More for a small delta, if they cost no more than the usual number would at the largest size."""
    needed = runs_needed(max(float(setting.delta), 1e-5))
    affordable = int(RUNS * MAX_WORK / (setting.d * setting.values["T"]))
    return needed if RUNS < needed <= affordable else RUNS


def _member(instance: Instance, result: Result) -> Instance:
    verdict = constants_verdict(instance, result.setting)
    if verdict.status == "refuted":
        raise InputError(f"the objective to simulate is outside the table's class: {verdict.detail}")
    return instance
