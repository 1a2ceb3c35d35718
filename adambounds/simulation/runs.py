"""The result of a simulation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import DOWN, UP, rounded_text
from adambounds.document import Block, Documented, Grid, Paragraph, assignments
from adambounds.errors import InputError
from adambounds.setting import Setting
from adambounds.simulation import statistics
from adambounds.simulation.adam import Adam
from adambounds.simulation.blocks import Problem
from adambounds.simulation.statistics import Estimate
from adambounds.simulation.verdicts import Verdict, constants_verdict, judge, theorem_verdicts
from adambounds.version import __version__


class Trajectories(NamedTuple):
    """``theta`` and ``drift`` have the shape (run, time, coordinate)."""

    times: np.ndarray
    theta: np.ndarray
    drift: np.ndarray  # (theta_t - theta_1) / alpha_bar, which shows steps too small to change a float


@dataclass(frozen=True, eq=False, repr=False)
class Runs(Documented):
    """Each array has a value for each run. Statistics and verdicts are worked out when first asked for."""

    instance: Problem
    adam: Adam
    delta: Exact
    seed: int
    claimed_bound: Exact | None
    constants: Setting | None
    trajectories: Trajectories | None
    stationarity: np.ndarray  # (1/T) sum over t < T of |grad f(theta_t)|**2
    max_value: np.ndarray  # the largest f(z_t) for t <= T
    travel: np.ndarray  # |theta_T - theta_1| / alpha_bar

    @property
    def T(self) -> int:
        return self.adam.T

    @property
    def alpha_bar(self) -> Exact:
        return self.adam.exact["alpha_bar"]

    @cached_property
    def max_psi(self) -> np.ndarray:
        """The largest f(z_t) - f* + 1. Raises InputError, asking for f_star, if f* is unknown."""
        psi = self.max_value - float(self.instance.f_star)
        psi += 1
        psi[self._has_failed & np.isfinite(psi)] = np.nan  # an overflow freezes a run short of its height
        psi.flags.writeable = False
        return psi

    @cached_property
    def _has_failed(self) -> np.ndarray:
        return ~(np.isfinite(self.stationarity) & np.isfinite(self.max_value))

    @property
    def failed(self) -> int:
        """How many runs overflowed or met a NaN. They stay in the arrays and in the statistics."""
        return int(np.count_nonzero(self._has_failed))

    @cached_property
    def mean(self) -> Estimate:
        """Of stationarity."""
        return statistics.mean(self.stationarity, self.instance.has_heavy_tails)

    @cached_property
    def quantile(self) -> Estimate:
        """The (1 - delta)-quantile of stationarity."""
        return statistics.quantile(self.stationarity, float(self.delta))

    @cached_property
    def psi_quantile(self) -> Estimate:
        return statistics.quantile(self.max_psi, float(self.delta), floor=1.0)

    @cached_property
    def setting(self) -> Setting:
        """The constants that the theorems are given. Raises InputError if there are none."""
        parameters = {name: self.adam.exact[name] for name in ("beta1", "eps", "v_init")}
        return self.constants or self.instance.setting(T=self.T, delta=self.delta, **parameters)

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        """On the claimed bound, the claimed constants, and each theorem."""
        verdicts = []
        if self.claimed_bound is not None:
            verdicts.append(judge("claimed bound", "", "stationarity", self.claimed_bound, self.quantile))
        if self.constants is not None:
            verdicts.append(constants_verdict(self.instance, self.constants))
        try:
            setting = self.setting
        except InputError as error:
            return (
                *verdicts,
                Verdict("theorems", "", "stationarity", "uninformative", "none applies", detail=str(error)),
            )
        psi = {"max Psi": self.psi_quantile} if self.instance.knows_f_star else {}
        return (*verdicts, *theorem_verdicts(setting, self.alpha_bar, {"stationarity": self.quantile, **psi}))

    @property
    def refuted(self) -> bool:
        return any(verdict.status == "refuted" for verdict in self.verdicts)

    def _inputs(self) -> dict[str, str]:
        numbers = {"T": exact(self.T), **self.adam.exact, "delta": self.delta}
        numbers |= {"runs": exact(len(self.stationarity)), "seed": exact(self.seed)}
        return self.instance.describe() | {name: str(value) for name, value in numbers.items()}

    def _estimates(self) -> dict[str, Estimate]:
        psi = {"max_psi_quantile": self.psi_quantile} if self.instance.knows_f_star else {}
        return {"mean": self.mean, "quantile": self.quantile, **psi}

    def _arithmetic(self) -> str:
        if self.adam.bits:
            return f"{self.adam.bits}-bit numbers"
        return "float64" + ", with the distance from the start carried apart" * self.adam.is_carried

    def _distance(self) -> str | None:
        """The median |theta_T - theta_1| of the runs that did not fail."""
        finite = np.sort(self.travel[np.isfinite(self.travel) & ~self._has_failed])
        if not len(finite):
            return None
        return rounded_text(self.alpha_bar * float(finite[len(finite) // 2]), 3, DOWN)

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "inputs": self._inputs(),
            "arithmetic": self._arithmetic(),
            "failed": self.failed,
            "median_distance": self._distance(),
            **{name: estimate.as_dict() for name, estimate in self._estimates().items()},
            "verdicts": [verdict.as_dict() for verdict in self.verdicts],
        }

    def blocks(self) -> list[Block]:
        share = f"{(1 - self.delta.fraction()) * 100.0:.12g}% quantile"
        names = "stationarity, mean", f"stationarity, {share}", f"max Psi, {share}"
        estimates = [
            (name, f"{e.value:.4g}" if np.isfinite(e.value) else "-", interval_text(e))
            for name, e in zip(names, self._estimates().values(), strict=False)
        ]
        verdicts = [
            (
                v.source,
                v.statistic,
                "-" if v.bound is None else rounded_text(v.bound, 4, UP),
                "-" if v.ratio is None else rounded_text(v.ratio, 2, UP),
                f"{v.status}: {v.reason}",
            )
            for v in self.verdicts
        ]
        return [
            Paragraph(assignments(self._inputs())),
            Grid(("measured", "estimate", "99.9% interval"), estimates),
            Grid(("claim", "about", "bound", "ratio", "verdict"), verdicts),
            *map(Paragraph, self._notes()),
        ]

    def _notes(self) -> list[str]:
        notes = [f"{self.failed} of {len(self.stationarity)} runs overflowed or met a NaN."]
        if distance := self._distance():
            notes.append(f"The median run moved a distance {distance}, in {self._arithmetic()}.")
        if not self.instance.knows_f_star:
            notes.append("For max Psi, give f_star: it could not be proved.")
        remarks = {v.source: v.detail or v.label for v in self.verdicts if v.detail or v.label}
        return [" ".join(notes), *(f"{source}: {remark.rstrip('.')}." for source, remark in remarks.items())]

    def __repr__(self) -> str:
        return f"Runs({', '.join(f'{name}={value!r}' for name, value in self._inputs().items())})"


def interval_text(estimate: Estimate) -> str:
    """Rounded outwards."""
    if not np.isfinite(estimate.low):
        return "beyond the range of floats"
    low = rounded_text(estimate.low, 4, DOWN)
    if np.isfinite(estimate.high):
        return f"{low} to {rounded_text(estimate.high, 4, UP)}"
    caveat = estimate.caveat or "too many runs failed for an upper limit"
    return f"at least {low}; {caveat}" if estimate.low else caveat
