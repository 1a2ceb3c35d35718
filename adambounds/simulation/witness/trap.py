"""A hard instance, and the exact check that it lies in a class. See docs/witness-proofs.md."""

from dataclasses import asdict, dataclass
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, TypeVar

from flint import arb

from adambounds.arithmetic.backends import BALLS
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import exact
from adambounds.caching import cached_property
from adambounds.problems.backends import FRACTIONS
from adambounds.problems.piecewise import PiecewiseLinear
from adambounds.setting import BY_COORDINATE, Setting

_ball = BALLS.number
_MAX_INTERVALS = 2000
Real = TypeVar("Real", float, Fraction)


def kurtosis(probability: Real) -> Real:
    """Of a variable with two values, one of which has this probability."""
    return 1 / (probability * (1 - probability)) - 3


@dataclass(frozen=True)
class Trap:
    """f(theta) = phi(theta_1) + ... + phi(theta_k) for k = ``copies``, started at 0.

    phi' runs straight between the ``knots`` and is constant outside them; the least value of phi is 0.
    At theta = 0 the oracle answers 0, except that with probability ``chance`` it answers ``spike`` or its
    negative in all k coordinates, at the odds that make it unbiased. Elsewhere it adds noise along the
    gradient, of the largest variance that the class allows: towards a step uphill with probability
    ``uphill``, and otherwise downhill. If ``chance`` is 1 there is no spike, and 0 is like any other point.
    If there is an ``sd``, each coordinate instead draws its own noise, with that standard deviation.
    There ``climbing``, if given, takes the place of ``uphill`` wherever phi' < 0.
    Each float stands for the decimal that it prints as.
    """

    knots: tuple[tuple[float, float], ...]
    copies: int
    spike: float
    chance: float
    uphill: float
    sd: float | None = None
    climbing: float | None = None

    @cached_property
    def phi(self) -> PiecewiseLinear:
        return PiecewiseLinear(self.knots)

    @property
    def start_slope(self) -> float:
        return dict(self.knots)[0.0]

    def as_dict(self) -> dict[str, Any]:
        numbers = {name: value for name, value in asdict(self).items() if value is not None}
        return numbers | {"knots": [list(knot) for knot in self.knots]}

    def unproved(self, setting: Setting) -> list[str]:
        """The conditions of the class that fail or stay undecided: an empty list proves membership.

        Assumption 3.1 holds by the form of phi, and the noise away from 0 has mean 0 by its definition.
        """
        k, phi = self.copies, self.phi
        spike, chance = (exact(x).fraction() for x in (self.spike, self.chance))
        pushes = [exact(x).fraction() for x in (self.uphill, self.climbing) if x is not None]
        (slope,), height = phi.gradient([Fraction(0)], FRACTIONS), k * phi.value([Fraction(0)], FRACTIONS)
        variance = exact(self.sd or 0).fraction() ** 2
        with precision(128):
            x = SimpleNamespace(**setting.balls())
            squared = k * slope * slope
            allowed = x.A * _power(height, x.rho1) + x.B * _power(squared, x.rho2 / 2) + x.C
            conditions = {
                "d": 1 <= k <= setting.d,
                "gap": height <= setting.gap.fraction(),
                "grad_norm": squared <= setting.grad_norm.fraction() ** 2,
                "probabilities": all(0 < push < 1 for push in pushes) and 0 < chance <= 1,
                "unbiased spike": chance == 1 or abs(slope) <= chance * spike,
                "Assumption 3.2": _is_smooth(phi, setting),
                "Assumption 3.3 at the start": chance == 1 or _ball(k * chance * spike * spike) <= allowed,
                "Assumption 3.3 elsewhere": _leaves_variance(phi, k, x, setting.C.fraction() - k * variance),
            }
        for name, limit in setting.values.items():
            if name in BY_COORDINATE:
                conditions[name] = conditions["probabilities"] and all(
                    self._meets(name, limit.fraction(), push) for push in pushes
                )
        return [name for name, holds in conditions.items() if not holds]

    def _meets(self, name: str, limit: Fraction, uphill: Fraction) -> bool:
        """A constant of ``BY_COORDINATE``. Only noise with an ``sd`` is tried, and G_slope is not used."""
        if self.sd is None or self.chance < 1:
            return False
        variance = exact(self.sd).fraction() ** 2
        room, odds = limit - max(abs(h) for _, h in self.phi.knots), uphill / (1 - uphill)
        return {
            "C_coord": variance <= limit,
            "C4": self.copies * variance**2 * kurtosis(uphill) <= limit,
            "G_coord": room >= 0,
            "G_sample": room >= 0 and variance * max(odds, 1 / odds) <= room**2,
            "G_slope": True,
        }[name]


def _power(base: Fraction, exponent: arb) -> arb:
    """With 0^0 = 1, as in the paper."""
    return _ball(base) ** exponent if base else arb(int(exponent.is_zero()))


def _is_smooth(phi: PiecewiseLinear, setting: Setting) -> bool:
    """Whether each piece's curvature is allowed at every point within 1/Lp of it."""
    L0, Lp = setting.L0.fraction(), setting.Lp.fraction()
    for piece, curvature in enumerate(phi.curvatures):
        if abs(curvature) <= (L0 if setting.p else L0 + Lp):
            continue
        if not _ball((abs(curvature) - L0) / Lp) <= _power(phi.least_slope(piece, 1 / Lp), setting.p.ball()):
            return False
    return True


def _leaves_variance(phi: PiecewiseLinear, copies: int, x: SimpleNamespace, spare: Fraction) -> bool:
    """Whether y = |grad f|^2 is nowhere above the right side of Assumption 3.3, with ``spare`` for C.

    With K the largest curvature, f - f* >= y/(2K). So it is enough that a sum of powers of y is at
    least 1. Each is monotone, so on an interval it is least at one end.
    """
    top = copies * max(h * h for _, h in phi.knots)
    if spare < 0 or not top:
        return spare >= 0
    K = _ball(max(map(abs, phi.curvatures)))
    terms = (x.B, x.rho2 / 2 - 1), (x.A / (2 * K) ** x.rho1, x.rho1 - 1), (_ball(spare), arb(-1))

    def holds(low: Fraction, high: Fraction) -> bool:
        """The term of B comes first, as it often cancels the 1 exactly."""
        return sum((c * _power(high if e <= 0 else low, e) for c, e in terms), arb(-1)) >= 0

    intervals = [(Fraction(0), top)]
    for _ in range(_MAX_INTERVALS):
        low, high = intervals.pop()
        if not holds(low, high):
            if not holds(high, high):
                return False
            intervals += [(low, (low + high) / 2), ((low + high) / 2, high)]
        if not intervals:
            return True
    return False
