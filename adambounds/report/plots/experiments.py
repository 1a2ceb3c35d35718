"""Witnesses and simulations at some points of a table, to draw beside its bounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adambounds.arithmetic.exact import Exact
from adambounds.bounds.tables import Table
from adambounds.document import Progress
from adambounds.errors import InputError, refuse
from adambounds.problems.instance import Instance
from adambounds.setting import Setting
from adambounds.simulation.simulate import simulate
from adambounds.simulation.statistics import runs_needed
from adambounds.simulation.verdicts import constants_verdict
from adambounds.simulation.witness.find import witness
from adambounds.theorems.result import Result

MAX_WORK = 10**7  # T times d
MAX_POINTS = 8
RUNS = 256
_STEPS_PER_EFFORT = 5e6  # so that a witness's runs are followed to their end


def experiments(
    table: Table, *, witnesses: bool, instance: Callable[[Exact], Instance] | None, progress: Progress
) -> Iterator[Any]:
    """Each runs at the sharp theorem's stepsize. ``instance`` is given the dimension."""
    results = _chosen(table)
    members = [_member(instance(r.setting.d), r) if instance else None for r in results]
    for done, (result, member) in enumerate(zip(results, members, strict=True)):
        progress(done, len(results))
        setting, asked = result.setting, result.request
        stepsize: dict[str, Any] = (
            {"lr": asked.lr} if asked.lr else {"alpha_bar": result.rational("alpha_bar")}
        )
        if witnesses:
            yield witness(
                setting, effort=max(0.2, float(setting.values["T"]) / _STEPS_PER_EFFORT), **stepsize
            )
        if member:
            yield simulate(member, constants=setting, runs=_runs(setting), **stepsize)


def _chosen(table: Table) -> list[Result]:
    """Evenly spread, among the points that have a sharp bound and are quick to simulate."""
    if table.request.target:
        raise refuse("target", table.request.target, "gives horizons, which have no witness or simulation")
    sharp = (cell.result for cells in table.points() for cell in cells if cell.theorem == "sharp")
    usable = [r for r in sharp if r and r.guaranteed and r.setting.d * r.setting.values["T"] <= MAX_WORK]
    if not usable:
        raise InputError("a witness or a simulation needs a point with a sharp bound and T d at most 1e7")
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
