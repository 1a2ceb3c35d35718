"""An objective, a noise law and a starting point, with whatever constants are proved for them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from math import isfinite
from typing import Any, Self

import numpy as np
from flint import arb

from adambounds.arithmetic.backends import RATIONALS
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import integer
from adambounds.arithmetic.rounding import round_up
from adambounds.caching import cached_property
from adambounds.errors import InputError, refuse, shown, unknown
from adambounds.problems.backends import ARRAYS, rational, to_float
from adambounds.problems.descriptions import refuse_changes
from adambounds.problems.formulas.catalogue import CATALOGUE
from adambounds.problems.formulas.curves import TOLERANCE
from adambounds.problems.formulas.objectives import UNBOUNDED, AtPoint, Callables, Objective, read_formula
from adambounds.problems.hard import HARD, read_hard
from adambounds.problems.models.enclosure import Floats
from adambounds.problems.noise import Gaussian, Law, Moments, read_noise
from adambounds.setting import Setting
from adambounds.start import largest_grad_norm

MAX_DIMENSION = 10**6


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
        objective: str | Objective | AtPoint,
        noise: str | Law | Iterable[str | Law] | None = None,
        d: Numeral | None = None,
        start: Numeral | Iterable[Numeral] | None = None,
        *,
        f_star: Numeral | None = None,
        gradient: AtPoint | None = None,
    ) -> None:
        if isinstance(objective, str) and (hard := read_hard(objective)):
            objective, own_noise = hard
            noise, start = own_noise if noise is None else noise, 0 if start is None else start
        point = _read_start(1 if start is None else start)
        size = (len(point) if len(point) > 1 else None) if d is None else integer(d, "d", 1, MAX_DIMENSION)
        objective = _read_objective(objective, gradient, size)
        size = size or objective.width
        if len(point) not in (1, size):
            raise refuse("start", f"{len(point)} numbers", f"must be one number or d = {size} of them")
        given = None if f_star is None else rational(f_star, "f_star")
        laws = read_noise(noise)
        vars(self).update(objective=objective, noise=laws, d=size, start=point, given_f_star=given)
        with np.errstate(all="ignore"):
            value = self.start_value + to_float(self.constant)
            if not (isfinite(value) and np.isfinite(self.gradient(self.start_floats)).all()):
                raise self._start_not_finite()
        if given is not None:
            reached = min(self.start_value, objective.infimum.high * self.terms)
            if given - self.constant > reached + TOLERANCE * max(1, abs(reached)):
                most = reached + to_float(self.constant)
                raise refuse("f_star", exact(given), f"must be at most {most:.12g}, a value that f reaches")

    def _start_not_finite(self) -> InputError:
        return refuse("start", self.describe()["start"], "must give a finite objective and gradient")

    def centred(self) -> Self | None:
        """This instance with its start moved to 0, where floats are finest. None if that cannot be exact."""
        origin, *others = self._start_counts()
        if others or (objective := self.objective.shifted(origin)) is None:
            return None
        moved, f_star = object.__new__(type(self)), self.f_star if self.knows_f_star else None
        vars(moved).update(objective=objective, noise=self.noise, d=self.d, start=(Fraction(0),))
        vars(moved).update(given_f_star=f_star)
        return moved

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

    @cached_property
    def start_value(self) -> float:
        return float(self.varying_part(self.start_floats))

    def _start_counts(self) -> dict[tuple[Fraction, ...], int]:
        """The points at which terms start, and how many start at each."""
        width = self.objective.width
        if len(self.start) == 1:
            return {self.start * width: self.terms}
        return Counter(self.start[i : i + width] for i in range(0, self.d, width))

    @property
    def constant(self) -> Fraction:
        """The additive constant of f."""
        return self.objective.constant * self.terms

    def by_term(self, points: Floats) -> Floats:
        """The terms of all the points side by side, as an array (coordinate, term)."""
        return points.reshape(-1, self.objective.width).T

    def varying_part(self, points: Floats) -> Floats:
        """f less ``constant``, at a point or at each row of an array of points, in floats."""
        terms = self.by_term(points)
        values = np.broadcast_to(self.objective.value(terms), terms.shape[1])
        return values.reshape(*points.shape[:-1], self.terms).sum(axis=-1)

    def gradient(self, points: Floats) -> Floats:
        terms = self.by_term(points)
        _, *slopes = np.broadcast_arrays(terms[0], *self.objective.gradient(terms))  # a slope may be constant
        return np.transpose(slopes).reshape(points.shape)

    @property
    def knows_f_star(self) -> bool:
        return self.given_f_star is not None or self.objective.infimum.is_tight

    @property
    def f_star(self) -> Fraction:
        """The user's value, or else a proved lower bound on inf f that is tight to 12 digits."""
        return self._floor(tight=True) + self.constant

    def _floor(self, *, tight: bool) -> Fraction:
        """f* less ``constant``: the user's, or else a proved lower bound, which may have to be ``tight``."""
        if self.given_f_star is not None:
            return self.given_f_star - self.constant
        low, high = self.objective.infimum
        if isfinite(low) and (self.knows_f_star or not tight):
            return Fraction(low) * self.terms
        text, reached = self.objective.text, high * self.terms + to_float(self.constant)
        if reached < -1e90:
            raise refuse("objective", text, UNBOUNDED)
        seen = f" (f reaches {reached + 0.0:.12g})" if isfinite(reached) else ""
        raise InputError(f"f_star is needed: inf f could not be proved for {shown(text)}{seen}")

    @cached_property
    def moments(self) -> Moments:
        return reduce(Moments.plus, (law.moments() for law in self.noise), Moments(fourth=Fraction(0)))

    def variances(self, points: Floats) -> Floats:
        """The largest conditional variance of each coordinate's noise."""
        return np.broadcast_to(self.moments.variance(ARRAYS, self.gradient(points)), points.shape)

    def second_moment(self) -> dict[str, Fraction]:
        """Proved constants for Assumption 3.3."""
        constant, _, quadratic, cubic = self.moments
        if cubic:  # use h**2 <= |h|**3 + 1, and that the 3-norm is at most the 2-norm
            B, C, rho2 = cubic + quadratic, constant + quadratic + 1, 3
        else:
            B, C, rho2 = 1 + quadratic, constant, 2
        return {"A": Fraction(0), "B": B, "C": self.d * C, "rho1": Fraction(1), "rho2": Fraction(rho2)}

    def coordinate_moments(self) -> dict[str, Exact]:
        """``C_coord`` and ``C4``, rounded up, or those of the two that the noise has."""
        variance, fourth, quadratic, cubic = self.moments
        if quadratic or cubic:
            return {}
        moments = {"C_coord": variance} if fourth is None else {"C_coord": variance, "C4": self.d * fourth}
        return {name: round_up(moment, 16) for name, moment in moments.items()}

    def initial(self) -> dict[str, Exact]:
        """``gap`` and ``grad_norm`` at the start, rounded up. For callables, only as good as floats."""
        objective, floor = self.objective, self._floor(tight=False)
        if objective.rigorous is None:
            excess, norm = self.start_value - float(floor), np.linalg.norm(self.gradient(self.start_floats))
            return {"gap": round_up(max(excess, 0.0), 16), "grad_norm": round_up(float(norm), 16)}
        with precision(256):  # exact where it can be, so that a start at the minimiser has the gap 0
            gap, squared, share = arb(0), arb(0), RATIONALS.number(floor / self.terms)
            for term, copies in self._start_counts().items():
                theta = [RATIONALS.number(x) for x in term]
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
        objective, given = self.objective, self.given_f_star
        if objective.smoothness is None:
            advice = "" if objective.kinks else "; supply or fit them"
            condition = f"has no proved L0, Lp and p, as {objective.proof}"
            raise refuse("objective", objective.text, condition + advice)
        stated = {**objective.smoothness._asdict(), **self.second_moment(), **self.initial(), "d": self.d}
        constants = {name: exact(value, name) for name, value in stated.items()} | self.coordinate_moments()
        is_proved = given is None or (given - self.constant) / self.terms <= objective.infimum.low
        if is_proved:  # both are upper bounds, and near a minimiser rounding may reverse their order
            constants["grad_norm"] = min(constants["grad_norm"], largest_grad_norm(constants))
        start = self.start_floats if len(self.start) > 1 else float(self.start[0])
        setting = Setting(source="proved" if is_proved else "asserted", start=start, **constants)
        return setting.replace(**parameters)

    def describe(self) -> dict[str, str]:
        asserted = {} if self.given_f_star is None else {"f_star": str(exact(self.given_f_star))}
        return {
            "objective": self.objective.text,
            "noise": " + ".join(map(str, self.noise)) or "none",
            "d": str(self.d),
            "start": ", ".join(str(exact(x)) for x in self.start[:20]) + (", ..." if self.start[20:] else ""),
            **asserted,
        }

    def __repr__(self) -> str:
        return f"Instance({', '.join(f'{name}={value!r}' for name, value in self.describe().items())})"


def _read_start(start: Any) -> tuple[Fraction, ...]:
    if isinstance(start, str):
        start = start.split(",")
    elif hasattr(start, "tolist"):
        start = start.tolist()
    point = list(start) if isinstance(start, Iterable) else [start]
    if not 1 <= len(point) <= MAX_DIMENSION:
        raise refuse("start", f"{len(point)} numbers", f"must be 1 to {MAX_DIMENSION} numbers")
    return tuple(rational(x, "start") for x in point)


def _read_objective(objective: Any, gradient: Any, d: int | None) -> Objective:
    if callable(objective):
        if not callable(gradient):
            raise refuse("gradient", gradient, "must be a callable too, when the objective is one")
        return Callables(objective, gradient, d or 1)
    if gradient is not None:
        raise refuse("gradient", gradient, "is only for an objective that is a callable")
    if isinstance(objective, str):
        name = objective.strip().lower()
        if name.isalpha() and len(name) > 2 and name not in CATALOGUE:
            raise unknown("objective", objective, [*CATALOGUE, *HARD.values()])
        return read_formula(CATALOGUE.get(name, objective), d)
    if not isinstance(objective, Objective):
        raise refuse("objective", objective, "must be a formula as text, a catalogue name or a callable")
    if not objective.is_summed and d not in (None, objective.width):
        raise refuse("d", d, f"must be {objective.width}, the number of the objective's variables")
    return objective
