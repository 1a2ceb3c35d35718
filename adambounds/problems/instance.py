"""An objective, a noise law and a starting point, with whatever constants are proved for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np
from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact, integer
from adambounds.arithmetic.rounding import round_up
from adambounds.errors import InputError, refuse, shown
from adambounds.problems.backends import BALLS, rational
from adambounds.problems.formulas.brackets import TOLERANCE
from adambounds.problems.formulas.objectives import Callables, Objective
from adambounds.problems.noise import Gaussian, Law, Variance
from adambounds.problems.reading import (
    MAX_DIMENSION,
    names_hard_instance,
    read_hard,
    read_noise,
    read_objective,
    read_start,
)
from adambounds.setting import Setting


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Instance:
    """A problem that ``simulate`` can run.

    ``objective`` is a formula in x (summed over the coordinates) or in x1..xd, a catalogue name, or a
    callable together with ``gradient``. ``noise`` is a law such as "gaussian:1", or a list of laws to add.
    ``start`` is one number or d of them. The defaults are no noise and a start at 1, except that the
    plateau and the staircase bring the paper's own. Give ``f_star`` where it cannot be proved.

    >>> Instance(objective="x**4/4", noise="gaussian:1", d=10).setting(T="1e6")
    Setting(L0='0.203125', Lp='4', p='2/3', A='0', B='1', C='10', rho1='1', rho2='2', gap='2.5', ...)
    """

    objective: Objective
    noise: tuple[Law, ...]
    d: int
    start: tuple[Fraction, ...]  # one number stands for every coordinate
    given_f_star: Fraction | None

    def __init__(
        self,
        objective: str | Objective | Callable[[np.ndarray], float],
        noise: str | Law | Iterable[str | Law] | None = None,
        d: Numeral | None = None,
        start: Numeral | Iterable[Numeral] | None = None,
        *,
        f_star: Numeral | None = None,
        gradient: Callable[[np.ndarray], Any] | None = None,
    ) -> None:
        if names_hard_instance(objective):
            objective, own_noise = read_hard(objective)
            noise, start = own_noise if noise is None else noise, 0 if start is None else start
        point = read_start(1 if start is None else start)
        size = (len(point) if len(point) > 1 else None) if d is None else integer(d, "d", 1, MAX_DIMENSION)
        objective = read_objective(objective, gradient, size)
        size = size or objective.width
        if len(point) not in (1, size):
            raise refuse("start", f"{len(point)} numbers", f"must be one number or d = {size} of them")
        given = None if f_star is None else rational(f_star, "f_star")
        vars(self).update(
            objective=objective, noise=read_noise(noise), d=size, start=point, given_f_star=given
        )
        self._check_start()

    def _check_start(self) -> None:
        with np.errstate(all="ignore"):
            if not (isfinite(self.start_value) and np.isfinite(self.start_slopes).all()):
                raise refuse("start", self.describe()["start"], "must give a finite objective and gradient")
        if self.given_f_star is not None:
            reached = min(self.start_value, self.objective.infimum.high * self.terms)
            if self.given_f_star > reached + TOLERANCE * max(1, abs(reached)):
                condition = f"must be at most {reached + 0.0:.12g}, a value that the objective reaches"
                raise refuse("f_star", exact(self.given_f_star), condition)

    @property
    def runner(self) -> str:
        block = "NumpyBlock" if isinstance(self.objective, Callables) else "CompiledBlock"
        return f"adambounds.simulation.engines:{block}"

    @property
    def has_heavy_tails(self) -> bool:
        """Whether rare draws, which a sample may well miss, can carry much of a mean."""
        return not all(isinstance(law, Gaussian) for law in self.noise)

    @property
    def terms(self) -> int:
        """How many copies of the objective's term are summed."""
        return self.d // self.objective.width

    @property
    def start_point(self) -> tuple[Fraction, ...]:
        return self.start * (self.d // len(self.start))

    @cached_property
    def start_floats(self) -> np.ndarray:
        return np.broadcast_to(np.array(self.start, dtype=float), self.d)

    @property
    def start_terms(self) -> np.ndarray:
        """The start as one point for each term: an array (coordinate, term)."""
        return self.start_floats.reshape(-1, self.objective.width).T

    @cached_property
    def start_slopes(self) -> np.ndarray:
        return np.array(self.objective.gradient(self.start_terms))

    @cached_property
    def start_value(self) -> float:
        return float(np.broadcast_to(self.objective.value(self.start_terms), self.terms).sum())

    @property
    def knows_f_star(self) -> bool:
        return self.given_f_star is not None or self.objective.infimum.is_tight

    @property
    def f_star(self) -> Fraction:
        """The user's value, or else a proved lower bound on inf f that is tight to 12 digits."""
        if self.given_f_star is not None:
            return self.given_f_star
        low, high = self.objective.infimum
        if not self.knows_f_star:
            seen = f" (f reaches {high * self.terms + 0.0:.12g})" if isfinite(high) else ""
            raise InputError(
                f"f_star is needed: inf f could not be proved for {shown(self.objective.text)}{seen}"
            )
        return Fraction(low) * self.terms

    def variances(self) -> Variance:
        """Of one coordinate's noise: those of independent laws add."""
        by_kind = zip(*(law.variance() for law in self.noise), strict=True)
        return Variance(*(sum(parts, Fraction(0)) for parts in by_kind))

    def variance(self, gradient: Any) -> np.ndarray:
        """The largest conditional E|g - grad f|^2 at points with these gradients, of shape (d, ...)."""
        h, (constant, quadratic, cubic) = np.asarray(gradient, dtype=float), map(float, self.variances())
        total = np.full(h.shape, constant)
        if quadratic or cubic:
            total += h * h * (quadratic + cubic * np.where(h >= 2, h - 1, 0))
        return total.sum(axis=0)

    def second_moment(self) -> dict[str, Fraction]:
        """Proved constants for Assumption 3.3."""
        constant, quadratic, cubic = self.variances()
        if cubic:  # use h**2 <= |h|**3 + 1, and that the 3-norm is at most the 2-norm
            B, C, rho2 = cubic + quadratic, constant + quadratic + 1, 3
        else:
            B, C, rho2 = 1 + quadratic, constant, 2
        return {"A": Fraction(0), "B": B, "C": self.d * C, "rho1": Fraction(1), "rho2": Fraction(rho2)}

    def initial(self) -> dict[str, Exact]:
        """``gap`` and ``grad_norm`` at the start, rounded up. For callables, only as good as floats."""
        xp, width = self.objective.rigorous, self.objective.width
        if xp is None:
            gap = float(self.objective.value(self.start_floats)) - float(self.f_star)
            norm = float(np.linalg.norm(self.objective.gradient(self.start_floats)))
            return {"gap": round_up(max(gap, 0.0), 16), "grad_norm": round_up(norm, 16)}
        point = self.start_point if width > 1 else self.start
        terms = Counter(point[i : i + width] for i in range(0, len(point), width))
        with precision(256):
            gap, squared = -xp.number(self.f_star), xp.number(0)
            for term, count in terms.items():
                theta, copies = [xp.number(x) for x in term], count * self.d // len(point)
                gap += copies * self.objective.value(theta, xp)
                squared += copies * sum(slope * slope for slope in self.objective.gradient(theta, xp))
            norm = (squared if xp is BALLS else BALLS.number(squared)).upper().max(arb(0)).sqrt()
            return {"gap": max(round_up(gap, 16), exact(0)), "grad_norm": round_up(norm, 16)}

    def setting(self, **parameters: Numeral | None) -> Setting:
        """The proved constants, with the given T, delta, beta1, eps and v_init."""
        if (smoothness := self.objective.smoothness) is None:
            raise refuse("objective", self.objective.text, "has no proved L0, Lp and p; supply or fit them")
        low = self.objective.infimum.low
        proved = self.given_f_star is None or self.given_f_star / self.terms <= low
        constants: dict[str, Any] = {
            **smoothness._asdict(),
            **self.second_moment(),
            **self.initial(),
            "d": self.d,
        }
        return Setting(**constants, source="proved" if proved else "asserted").replace(**parameters)

    def describe(self) -> dict[str, str]:
        return {
            "objective": self.objective.text,
            "noise": " + ".join(map(str, self.noise)) or "none",
            "d": str(self.d),
            "start": ", ".join(str(exact(x)) for x in self.start[:20]) + (", ..." if self.start[20:] else ""),
        }

    def __repr__(self) -> str:
        return f"Instance({', '.join(f'{name}={value!r}' for name, value in self.describe().items())})"
