"""An objective, a noise law and a starting point, with whatever constants are proved for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from fractions import Fraction
from itertools import combinations
from math import isfinite
from typing import Any

import numpy as np
from flint import arb

from adambounds.arithmetic.backends import RATIONALS
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import integer
from adambounds.arithmetic.rounding import round_up
from adambounds.caching import cached_property
from adambounds.errors import InputError, refuse, shown
from adambounds.problems.backends import rational, to_float
from adambounds.problems.descriptions import refuse_changes
from adambounds.problems.formulas.curves import TOLERANCE
from adambounds.problems.formulas.objectives import UNBOUNDED, Objective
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
from adambounds.start import largest_grad_norm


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
        laws = read_noise(noise)
        vars(self).update(objective=objective, noise=laws, d=size, start=point, given_f_star=given)
        self._check_start()

    def _check_start(self) -> None:
        with np.errstate(all="ignore"):
            if not (isfinite(self.start_value) and np.isfinite(self.start_slopes).all()):
                raise self._start_not_finite()
        if self.given_f_star is not None:
            varying, constant = self.without_constant()
            reached = min(varying.start_value, varying.objective.infimum.high * self.terms)
            if self.given_f_star - constant > reached + TOLERANCE * max(1, abs(reached)):
                condition = f"must be at most {reached + to_float(constant):.12g}, a value that f reaches"
                raise refuse("f_star", exact(self.given_f_star), condition)

    def _start_not_finite(self) -> InputError:
        return refuse("start", self.describe()["start"], "must give a finite objective and gradient")

    def _changed(self, **changes: object) -> Instance:
        changed = object.__new__(Instance)
        vars(changed).update({field.name: getattr(self, field.name) for field in fields(self)}, **changes)
        return changed

    def without_constant(self) -> tuple[Instance, Fraction]:
        """This instance less the additive constant of f, and that constant, which may swamp f - f*."""
        objective, constant = self.objective.without_constant()
        if objective is self.objective:
            return self, constant
        given = None if self.given_f_star is None else self.given_f_star - constant * self.terms
        return self._changed(objective=objective, given_f_star=given), constant * self.terms

    def centred(self) -> Instance | None:
        """This instance with its start moved to 0, where floats are finest. None if that cannot be exact."""
        width = self.objective.width
        origin = self.start_point[:width] if width > 1 else self.start[:1]
        if width == 1 and len(set(self.start)) > 1:
            return None
        if (objective := self.objective.shifted(origin)) is None:
            return None
        f_star = self.f_star if self.knows_f_star else None
        return self._changed(objective=objective, start=(Fraction(0),), given_f_star=f_star)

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
        return self.given_f_star is not None or self.objective.without_constant()[0].infimum.is_tight

    @property
    def f_star(self) -> Fraction:
        """The user's value, or else a proved lower bound on inf f that is tight to 12 digits."""
        if not self.knows_f_star:
            raise self._f_star_needed()
        varying, constant = self.without_constant()
        return varying._floor() + constant

    def _floor(self) -> Fraction:
        """The user's f*, or else a proved lower bound on it, tight or not."""
        if self.given_f_star is not None:
            return self.given_f_star
        return Fraction(self.objective.infimum.low) * self.terms

    def _f_star_needed(self) -> InputError:
        varying, constant = self.without_constant()
        reached = varying.objective.infimum.high * self.terms + to_float(constant)
        if reached < -1e90:
            return refuse("objective", self.objective.text, UNBOUNDED)
        seen = f" (f reaches {reached + 0.0:.12g})" if isfinite(reached) else ""
        text = shown(self.objective.text)
        return InputError(f"f_star is needed: inf f could not be proved for {text}{seen}")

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

    def coordinate_moments(self) -> dict[str, Exact]:
        """``C_coord`` and ``C4``, rounded up, or those of the two that the noise has."""
        constant, quadratic, cubic = self.variances()
        if quadratic or cubic:
            return {}
        moments = {"C_coord": constant}
        fourth = [moment for law in self.noise if (moment := law.fourth_moment()) is not None]
        if len(fourth) == len(self.noise):  # the laws are independent with mean 0, so odd powers drop out
            pairs = combinations([law.variance().constant for law in self.noise], 2)
            moments["C4"] = self.d * (sum(fourth) + 6 * sum((a * b for a, b in pairs), Fraction(0)))
        return {name: round_up(moment, 16) for name, moment in moments.items()}

    def initial(self) -> dict[str, Exact]:
        """``gap`` and ``grad_norm`` at the start, rounded up. For callables, only as good as floats."""
        varying, _ = self.without_constant()
        objective, width = varying.objective, self.objective.width
        if self.given_f_star is None and not isfinite(objective.infimum.low):
            raise self._f_star_needed()
        floor = varying._floor()
        if objective.rigorous is None:
            excess = float(objective.value(self.start_floats)) - float(floor)
            norm = float(np.linalg.norm(objective.gradient(self.start_floats)))
            return {"gap": round_up(max(excess, 0.0), 16), "grad_norm": round_up(norm, 16)}
        point = self.start_point if width > 1 else self.start
        terms = Counter(point[i : i + width] for i in range(0, len(point), width))
        with precision(256):  # exact where it can be, so that a start at the minimiser has the gap 0
            gap, squared, share = arb(0), arb(0), RATIONALS.number(floor / self.terms)
            for term, count in terms.items():
                theta, copies = [RATIONALS.number(x) for x in term], count * self.d // len(point)
                try:
                    gap += copies * (objective.value(theta, RATIONALS) - share)
                    squared += copies * sum(slope * slope for slope in objective.gradient(theta, RATIONALS))
                except ZeroDivisionError:  # in floats, the start just missed a pole
                    raise self._start_not_finite() from None
            length = squared.upper().max(arb(0)).sqrt()
            return {"gap": max(round_up(gap, 16), exact(0)), "grad_norm": round_up(length, 16)}

    def setting(self, **parameters: Numeral | None) -> Setting:
        """The proved constants and the start, with the given T, delta, beta1, eps and v_init."""
        refuse_changes(parameters, "give it to the Instance", d=self.d)
        varying, _ = self.without_constant()
        objective, given = varying.objective, varying.given_f_star
        if objective.smoothness is None:
            condition = f"has no proved L0, Lp and p, as {objective.obstacle}"
            advice = "" if objective.kinks else "; supply or fit them"
            raise refuse("objective", objective.text, condition + advice)
        stated = {**objective.smoothness._asdict(), **self.second_moment(), **self.initial(), "d": self.d}
        constants = {name: exact(value, name) for name, value in stated.items()} | self.coordinate_moments()
        is_proved = given is None or given / self.terms <= objective.infimum.low
        if is_proved:  # both are upper bounds, and near a minimiser rounding may reverse their order
            constants["grad_norm"] = min(constants["grad_norm"], largest_grad_norm(constants))
        start = self.start_floats if len(self.start) > 1 else float(self.start[0])
        setting = Setting(source="proved" if is_proved else "asserted", start=start, **constants)
        return setting.replace(**parameters)

    def describe(self) -> dict[str, str]:
        return {
            "objective": self.objective.text,
            "noise": " + ".join(map(str, self.noise)) or "none",
            "d": str(self.d),
            "start": ", ".join(str(exact(x)) for x in self.start[:20]) + (", ..." if self.start[20:] else ""),
        }

    def __repr__(self) -> str:
        return f"Instance({', '.join(f'{name}={value!r}' for name, value in self.describe().items())})"
