"""The result of a simulation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm, in_use
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import DOWN, UP, rounded_text
from adambounds.caching import cached_property
from adambounds.document import Block, Documented, Grid, Paragraph, assignments
from adambounds.errors import InputError, one_of
from adambounds.problems.models.model import Model
from adambounds.setting import Setting
from adambounds.simulation import statistics
from adambounds.simulation.plan import HYPERPARAMETERS, Plan, Problem
from adambounds.simulation.statistics import Estimate
from adambounds.simulation.verdicts import Verdict, bound_verdict, constants_verdict, theorem_verdicts
from adambounds.simulation.workers import Outcome
from adambounds.theorems.claims import Criterion
from adambounds.version import __version__

_FLOORS = dict.fromkeys(("stationarity", "mean_norm", "weighted_square", "weighted_norm", "travel"), 0.0)
_FLOORS |= {"max_psi": 1.0, "max_value": -np.inf, "final_value": -np.inf}


class Trajectories(NamedTuple):
    """``theta`` and ``drift`` have the shape (run, time, coordinate)."""

    times: np.ndarray
    theta: np.ndarray
    drift: np.ndarray  # (theta_t - theta_1) / alpha_bar, which shows steps too small to change a float

    @classmethod
    def of(cls, instance: Problem, plan: Plan, times: np.ndarray, positions: np.ndarray) -> Trajectories:
        start = plan.problem.start_floats
        origin, first = plan.frame(start)
        with np.errstate(all="ignore"):
            theta = (instance.start_floats - start + origin) + plan.floats["run.unit"] * positions
            return cls(times, theta, plan.in_prefactors(positions - first))


@dataclass(frozen=True, eq=False, repr=False)
class Runs(Documented):
    """Each array has a value for each run. Statistics and verdicts are worked out when first asked for.

    ``plan`` is what was run. The values of f in ``outcome`` leave out the instance's additive constant.
    """

    instance: Problem
    plan: Plan
    delta: Exact
    claimed_bound: Exact | None
    constants: Setting | None
    trajectories: Trajectories | None
    outcome: Outcome

    @property
    def algorithm(self) -> Algorithm:
        return self.plan.algorithm

    @property
    def T(self) -> int:
        return self.plan.T

    @property
    def seed(self) -> int:
        return self.plan.seed

    @property
    def alpha_bar(self) -> Exact:
        """lr * sqrt(T)."""
        return self.plan.alpha_bar

    @property
    def stationarity(self) -> np.ndarray:
        """(1/T) sum over t < T of |grad f(theta_t)|**2."""
        return self.outcome.stationarity

    @property
    def mean_norm(self) -> np.ndarray:
        """(1/T) sum over t < T of |grad f(theta_t)|."""
        return self.outcome.mean_norm

    @property
    def weighted_square(self) -> np.ndarray:
        """As ``stationarity``, with each step weighted by its lr over the mean lr of t = 1 to T."""
        return self.outcome.weighted_square / self.plan.mean_factor

    @property
    def weighted_norm(self) -> np.ndarray:
        """As ``mean_norm``, with the same weights."""
        return self.outcome.weighted_norm / self.plan.mean_factor

    @property
    def final_value(self) -> np.ndarray:
        """f(theta_T)."""
        return self.outcome.final_value + float(self.instance.constant)

    @property
    def max_value(self) -> np.ndarray:
        """The largest f(theta_t) for t <= T; for Algorithm 1, the largest f(z_t)."""
        return self.outcome.max_value + float(self.instance.constant)

    @property
    def max_psi(self) -> np.ndarray:
        """``max_value`` - f* + 1. Raises InputError, asking for f_star, if f* is unknown."""
        return self.outcome.max_value - float(self.plan.problem.f_star - self.instance.constant) + 1

    @property
    def travel(self) -> np.ndarray:
        """|theta_T - theta_1| / alpha_bar."""
        return self.plan.in_prefactors(self.outcome.distance)

    @cached_property
    def losses(self) -> np.ndarray:
        """f(theta_t) along the ``trajectories``, of shape (run, time)."""
        if self.trajectories is None:
            raise InputError("losses need runs simulated with keep=1 or more")
        with np.errstate(all="ignore"):
            values = [self.instance.varying_part(points) for points in self.trajectories.theta.swapaxes(0, 1)]
        return np.transpose(values) + float(self.instance.constant)

    @property
    def failed(self) -> int:
        """How many runs overflowed or met a NaN. They stay in the arrays and in the statistics."""
        return int(np.count_nonzero(~np.isfinite(self.stationarity)))

    def estimate(self, measure: str, criterion: Criterion = "probability") -> Estimate:
        """The (1 - delta)-quantile of an attribute, such as "mean_norm", or in "expectation" its mean."""
        one_of("measure", measure, _FLOORS)
        one_of("criterion", criterion, get_args(Criterion))
        sample, floor = getattr(self, measure), _FLOORS[measure]
        if criterion == "expectation":
            return statistics.mean(sample, self.instance.has_heavy_tails, floor)
        return statistics.quantile(sample, float(self.delta), floor)

    @cached_property
    def mean(self) -> Estimate:
        return self.estimate("stationarity", "expectation")

    @cached_property
    def quantile(self) -> Estimate:
        return self.estimate("stationarity")

    @cached_property
    def psi_quantile(self) -> Estimate:
        return self.estimate("max_psi")

    @cached_property
    def setting(self) -> Setting:
        """The constants that the theorems are given. Raises InputError if there are none."""
        return self.constants or self.instance.setting(T=self.T, delta=self.delta, **self.hyperparameters)

    @property
    def hyperparameters(self) -> dict[str, Exact]:
        """Algorithm 1's beta1, eps and v_init, which a setting holds too. Empty for other optimisers."""
        return {name: self.plan.numbers[name] for name in HYPERPARAMETERS if self.plan.is_algorithm_1}

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        """On the claimed bound, the claimed constants, and each theorem about this optimiser."""
        verdicts = []
        if bound := self.claimed_bound:
            verdicts.append(bound_verdict(self, "claimed bound", "", bound, "stationarity", "probability"))
        if self.constants is not None:
            verdicts.append(constants_verdict(self.instance, self.constants))
        return *verdicts, *theorem_verdicts(self)

    @property
    def refuted(self) -> bool:
        return any(verdict.status == "refuted" for verdict in self.verdicts)

    @property
    def caveat(self) -> str:
        """What must be said beside the theorems' verdicts, if anything."""
        if any(v.statistic == "assumptions" and v.status == "refuted" for v in self.verdicts):
            return "The constants are REFUTED: no bound from them is a guarantee, or a test of its theorem."
        return ""

    def _inputs(self) -> dict[str, str]:
        problem = self.instance.describe()
        if self.plan.reshuffle:
            problem["batch"] = f"{problem['batch'].partition(',')[0]}, from a new shuffle in each epoch"
        numbers = {"T": exact(self.T), **self.optimiser_settings(), "delta": self.delta}
        numbers |= {"runs": exact(len(self.stationarity)), "seed": exact(self.seed)}
        return problem | {name: str(value) for name, value in numbers.items()}

    def optimiser_settings(self) -> dict[str, object]:
        """Its name and its settings, but for those that are off, as they are by default."""
        shown: dict[str, object] = {"optimiser": self.algorithm.name}
        if self.hyperparameters:
            return shown | {"alpha_bar": self.alpha_bar, **self.hyperparameters}
        for name, value in in_use(self.algorithm).items():
            if name == "kappa" and isinstance(self.algorithm, Adam):
                shown["beta2"] = self.algorithm.beta2
            else:
                shown[name] = value
        return shown

    def _estimates(self) -> dict[str, tuple[str, Estimate]]:
        """By JSON key, with a title."""
        share = f"{(1 - self.delta.fraction()) * 100.0:.12g}% quantile"
        median = statistics.quantile(self.final_value, 0.5, -np.inf)
        estimates = {
            "mean": ("stationarity, mean", self.mean),
            "quantile": (f"stationarity, {share}", self.quantile),
            "mean_norm": ("mean norm, mean", self.estimate("mean_norm", "expectation")),
            "final_value_median": ("final value, median", median),
        }
        if self.plan.problem.knows_f_star:
            estimates["max_psi_quantile"] = f"max Psi, {share}", self.psi_quantile
        return estimates

    def _arithmetic(self) -> str:
        if self.plan.bits:
            return f"{self.plan.bits}-bit numbers"
        return (
            "float64, with the distance from the start carried apart" if self.plan.is_carried else "float64"
        )

    def _distance(self) -> str | None:
        """The median |theta_T - theta_1| of the runs that did not fail."""
        finite = np.sort(self.travel[np.isfinite(self.travel) & np.isfinite(self.stationarity)])
        if not len(finite):
            return None
        return rounded_text(self.alpha_bar * float(finite[len(finite) // 2]), 3, DOWN)

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "inputs": self._inputs(),
            "algorithm": self.algorithm.as_dict(),
            "arithmetic": self._arithmetic(),
            "failed": self.failed,
            "median_distance": self._distance(),
            **{name: estimate.as_dict() for name, (_, estimate) in self._estimates().items()},
            "verdicts": [verdict.as_dict() for verdict in self.verdicts],
        }

    def blocks(self) -> list[Block]:
        estimates = [
            (name, f"{e.value:.4g}" if np.isfinite(e.value) else "-", interval_text(e))
            for name, e in self._estimates().values()
        ]
        return [
            Paragraph(assignments(self._inputs())),
            Grid(("measured", "estimate", "99.9% interval"), estimates),
            Grid(("claim", "about", "bound", "ratio", "verdict"), list(map(_cells, self.verdicts))),
            *map(Paragraph, self._notes()),
        ]

    def _notes(self) -> list[str]:
        notes = [f"{self.failed} of {len(self.stationarity)} runs overflowed or met a NaN."]
        if distance := self._distance():
            notes.append(f"The median run moved a distance {distance}, in {self._arithmetic()}.")
        if not self.plan.problem.knows_f_star:
            notes.append("For max Psi, give f_star: it could not be proved.")
        elif isinstance(self.instance, Model):
            notes.append("max Psi uses an estimate of f*, from a local search.")
        if any(verdict.vacuous for verdict in self.verdicts):
            notes.append("A vacuous bound is no smaller than the squared gradient norm at the start.")
        remarks = dict.fromkeys((v.source, v.detail or v.label) for v in self.verdicts if v.detail or v.label)
        if self.caveat:
            notes.append(self.caveat)
        return [" ".join(notes), *(f"{source}: {remark.rstrip('.')}." for source, remark in remarks)]

    def __repr__(self) -> str:
        return f"Runs({', '.join(f'{name}={value!r}' for name, value in self._inputs().items())})"


def _cells(verdict: Verdict) -> tuple[str, ...]:
    bound = "-" if verdict.bound is None else rounded_text(verdict.bound, 4, UP)
    if verdict.vacuous:
        bound += ", vacuous"
    ratio = "-" if verdict.ratio is None else rounded_text(verdict.ratio, 2, UP)
    return verdict.source, verdict.statistic, bound, ratio, f"{verdict.status}: {verdict.reason}"


def interval_text(estimate: Estimate) -> str:
    """Rounded outwards."""
    if not np.isfinite(estimate.low):
        return "no interval: too few runs" if estimate.caveat else "no interval: too many runs failed"
    low = rounded_text(estimate.low, 4, DOWN)
    if np.isfinite(estimate.high):
        return f"{low} to {rounded_text(estimate.high, 4, UP)}"
    caveat = estimate.caveat or "too many runs failed for an upper limit"
    return f"at least {low}; {caveat}" if estimate.low else caveat
