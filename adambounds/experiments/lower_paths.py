"""The runs behind the paper's Figures 1 and 4, with their trajectories."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.exact import Exact
from adambounds.problems import hard
from adambounds.problems.instance import Instance
from adambounds.problems.noise import Query, Staircase
from adambounds.simulation.runs import Runs
from adambounds.simulation.simulate import simulate

BLOCKS = 5
_POINTS = 600

Inputs = Mapping[str, Exact]


@dataclass(frozen=True)
class _Uphill(Staircase):
    """The oracle (59), given the event (69): it always answers -h."""

    name = "uphill"

    def noise(
        self, xp: Backend, numbers: Sequence[Value], variate: Value, query: Query
    ) -> tuple[Value, Value]:
        return -2 * query.slope, query.memory


def plateau_paths(given: Inputs, delta: Exact) -> Runs:
    """Each run is given one early spike."""
    objective, spike = hard.plateau(given["alpha_bar"], delta, given["T"])
    forced = Instance(objective, hard.ForcedSpike(spike.height, int(given["T"]) // 2), start=0)
    times = np.linspace(1, int(given["T"]), _POINTS).round().astype(int).tolist()
    return _run(forced, given, given["alpha_bar"], runs=6, points=times)


def quadratic_path(given: Inputs, alpha_bar: Exact) -> Runs:
    return _run(Instance("quadratic"), given, alpha_bar, runs=1)


def staircase_paths(given: Inputs, alpha_bar: Exact) -> tuple[Runs, Runs]:
    """Runs with the true oracle, and the forced climb."""
    objective, oracle = hard.staircase(BLOCKS)
    free, climb = Instance(objective, oracle, start=0), Instance(objective, _Uphill(), start=0)
    return _run(free, given, alpha_bar, runs=12), _run(climb, given, alpha_bar, runs=1)


def _run(
    instance: Instance, given: Inputs, alpha_bar: Exact, *, runs: int, points: int | Iterable[int] = _POINTS
) -> Runs:
    T, beta1, eps, v_init = (given[name] for name in ("T", "beta1", "eps", "v_init"))
    return simulate(
        instance,
        T=T,
        alpha_bar=alpha_bar,
        beta1=beta1,
        eps=eps,
        v_init=v_init,
        runs=runs,
        keep=runs,
        points=points,
    )
