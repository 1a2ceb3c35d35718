"""The rules that prove the constants of Assumption 3.2. docs/objective-rules.md states and proves each.

Numbers here are ``RATIONALS``: exact if they can be, and otherwise balls, which are rounded up at the end.
"""

from fractions import Fraction
from math import inf, isfinite
from typing import NamedTuple, Self

import sympy
from flint import arb, fmpq
from sympy import Expr

from adambounds.arithmetic.backends import RATIONALS, Value
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_up
from adambounds.problems.backends import fraction
from adambounds.problems.conversions import from_hessian
from adambounds.problems.formulas.curves import FAR, Curve, curve
from adambounds.problems.formulas.ranges import above
from adambounds.problems.formulas.symbolic import (
    X,
    derivative,
    gradient,
    magnitude,
    substituted,
    summands,
    value_of,
)
from adambounds.problems.formulas.tails import HalfLine
from adambounds.problems.formulas.terms import (
    Profile,
    Terms,
    Unproved,
    are_independent,
    gram,
    largest,
    largest_eigenvalue,
    largest_size,
    least_eigenvalue,
    normalised,
)

_TOLERANCE = 1e-3  # of a search whose result is a loose bound anyway
_MARGINS = (1.125, 4, 16, 64)  # how far b may lie above the least value that the tails allow
_BY_LOG_2 = fmpq(144269504089, 10**11)  # above 1/log 2
_ZERO = fmpq(0)
_TOO_FAST = "its curvature could not be bounded by a power of its gradient"
_COUPLED = "no rule bounds its curvature, by a constant or by a power of its gradient"


class Smoothness(NamedTuple):
    L0: Fraction
    Lp: Fraction
    p: Fraction

    @classmethod
    def lipschitz(cls, constant: Fraction) -> Self:
        """For a globally Lipschitz gradient, any positive split of its constant is valid."""
        half = constant / 2 or Fraction(1, 10**6)
        return cls(half, half, Fraction(0))


class Local(NamedTuple):
    """The gradient's slope from u is at most a + b |grad f(u)|**p, over any step up to 1/``reach`` long.

    Assumption 3.2 ties the radius to b. The rules keep the two apart until the end.
    """

    a: Value
    b: Value = _ZERO
    p: fmpq = _ZERO
    reach: Value = _ZERO

    def composed(self, scale: Value, most: Value, least: Value) -> Self:
        """For scale f(Ax + c), where the eigenvalues of A A' lie from ``least`` > 0 to ``most``."""
        gain = RATIONALS.pow(scale * RATIONALS.sqrt(least), self.p)
        factor, reach = scale * most, self.reach * RATIONALS.sqrt(most)
        return self._replace(a=factor * self.a, b=factor * self.b / gain, reach=reach)

    def lifted(self, p: fmpq) -> Self:
        """With a larger exponent, by Young's inequality."""
        if p == self.p:
            return self
        share = self.p / p
        return self._replace(a=self.a + (1 - share) * self.b, b=share * self.b, p=p)


# For these three a direct calculation does better than the rule for any curve. Each is a multiple of
# the function whose constants are given.
_DIRECT = {
    X**4: (4, Local(fmpq(13, 64), fmpq(4), fmpq(2, 3), fmpq(4))),
    sympy.cosh(X): (1, Local(_BY_LOG_2 * 3 / 4, _BY_LOG_2, fmpq(1), _BY_LOG_2)),
    sympy.exp(X): (1, Local(fmpq(1, 10**6), _BY_LOG_2, fmpq(1), _BY_LOG_2)),  # any a > 0 would do
}


def proved_smoothness(terms: Terms) -> Smoothness:
    """Constants for Assumption 3.2, with p = 0 if that can be proved. Raises ``Unproved``."""
    steep = [profile for profile in terms.profiles if any(bound is None for bound in profile.curvature)]
    if not steep:
        return Smoothness.lipschitz(_rounded_up(_lipschitz(terms, terms.profiles), 6))
    a, b, p, reach = _perturbed(terms, steep)
    return Smoothness(_rounded_up(a, 16), _rounded_up(RATIONALS.maximum(b, reach), 16), fraction(p))


def _rounded_up(value: Value, digits: int) -> Fraction:
    if not abs(arb(value)) < arb(10) ** 1000:
        raise Unproved("its constants are too large")
    if isinstance(value, fmpq) and abs(value.p) < 10 ** (digits + 3):
        return fraction(value)
    if abs(arb(value)) < arb(10) ** -1000:
        return Fraction(1, 10**1000)
    return round_up(fraction(value) if isinstance(value, fmpq) else value, digits).fraction()


def _lipschitz(terms: Terms, profiles: list[Profile]) -> Value:
    """A bound on the norm of the Hessian of ``profiles`` plus the other terms."""
    if not terms.variables:
        return _ZERO
    floor, ceiling = terms.hessian(-1, profiles), terms.hessian(1, profiles)
    if floor is None or ceiling is None:
        raise Unproved(_COUPLED)
    return RATIONALS.maximum(largest_eigenvalue(ceiling), -least_eigenvalue(floor))


def _perturbed(terms: Terms, steep: list[Profile]) -> Local:
    """For f = g + h, where g is separable in some coordinates, and h cannot cancel much of its gradient."""
    gentle = [profile for profile in terms.profiles if profile not in steep]
    if not terms.others and are_independent(terms.profiles):
        return _separable(terms.profiles)
    slopes = {profile: _largest_slope(profile) for profile in gentle}
    main = steep + [profile for profile in gentle if slopes[profile] is None]
    sizes = [slope for slope in slopes.values() if slope is not None]
    sizes += [largest_size(derivative(term, x)) for term in terms.others for x in term.free_symbols]
    if all(size is not None for size in sizes) and are_independent(main):
        L = _lipschitz(terms, [profile for profile in gentle if profile not in main])
        inner, ratio, excess = _separable(main), fmpq(1), sum(sizes, _ZERO)
    elif are_independent(steep) and len(gram(steep)) == len(terms.variables):
        L = _lipschitz(terms, gentle)
        inner, ratio, excess = _separable(steep), fmpq(2), 2 * _largest_cancellation(terms, steep, L)
    else:
        raise Unproved(_COUPLED)
    a, b, p, reach = inner  # |grad g| <= ratio |grad f| + excess, and p <= 1
    if isinstance(excess, arb):  # a power of a ball around 0 is NaN
        excess = excess.upper()
    return Local(a + L + b * RATIONALS.pow(excess, p), b * RATIONALS.pow(ratio, p), p, reach)


def _largest_slope(profile: Profile) -> Value | None:
    """A bound on the norm of the profile's gradient."""
    scale, stretch, shape = normalised(profile.shape)
    slope = -shape.minimum(lambda f: -magnitude(derivative(f)), _TOLERANCE).low
    if slope == inf:
        return None
    length = RATIONALS.sqrt(largest_eigenvalue(gram([profile])))
    return abs(value_of(scale * stretch)) * RATIONALS.number(slope) * length


def _largest_cancellation(terms: Terms, steep: list[Profile], L: Value) -> Value:
    """A c with |grad h| <= |grad g|/2 + c, where g sums ``steep`` and the rest, h, is L-smooth."""
    if any(profile.is_radial for profile in steep):
        raise Unproved(_COUPLED)
    least = least_eigenvalue(gram(steep))
    weight = sympy.Rational(_rounded_up(2 * L / least, 3))
    offsets = []
    for profile in steep:  # |y| <= offset + |shape'(y)| / weight
        shape = curve(profile.shape)
        lowest = shape.minimum(lambda f: magnitude(derivative(f)) - weight * magnitude(X), _TOLERANCE)
        if not isfinite(lowest.low):
            raise Unproved(_COUPLED)
        offsets.append(RATIONALS.number(max(-lowest.low, 0)))
    origin = dict.fromkeys(terms.variables, sympy.S.Zero)
    at_origin = [substituted(slope, origin) for slope in gradient(terms.formula, terms.variables)]
    for profile in steep:
        slope = substituted(derivative(profile.shape), {X: sympy.S.Zero})
        for x, coefficient in profile.rows[0]:
            at_origin[terms.variables.index(x)] -= slope * coefficient
    start = sum((abs(value_of(slope)) for slope in at_origin), _ZERO)
    return start + RATIONALS.sqrt(least * sum(offset * offset for offset in offsets)) / 2


def _separable(profiles: list[Profile]) -> Local:
    """For a sum of profiles with independent rows."""
    parts = []
    for profile in profiles:
        low, high = profile.curvature
        parts.append(_growth(profile) if low is None or high is None else Local(largest([high, -low])))
    p = max(part.p for part in parts)
    a, b, _, reach = map(largest, zip(*(part.lifted(p) for part in parts), strict=True))
    matrix = gram(profiles)
    return Local(a, b, p, reach).composed(fmpq(1), largest_eigenvalue(matrix), least_eigenvalue(matrix))


def _growth(profile: Profile) -> Local:
    """For a shape whose second derivative is not bounded."""
    scale, stretch, shape = normalised(profile.shape)
    k, square = value_of(scale), value_of(stretch**2)
    if not (shape.is_defined and shape.is_smooth):
        raise Unproved(_TOO_FAST)
    if shape.formula in _DIRECT and not profile.is_radial:
        multiple, constants = _DIRECT[shape.formula]
        return constants.composed(k * multiple, square, square)
    p, least = _exponent(shape, profile.is_radial)
    best = None
    for margin in _MARGINS:
        b = round_up(least * margin, 3).fraction()

        def spare(f: Expr, b: Fraction = b) -> Expr:
            slope = magnitude(derivative(f))
            return sympy.Rational(b) * slope**p - _bending(f, profile.is_radial)

        a = max(-shape.minimum(spare, _TOLERANCE).low, 0)
        if a == inf:
            continue
        hessian = Local(RATIONALS.number(a), RATIONALS.number(b), value_of(p)).composed(k, square, square)
        found = _from_hessian(hessian)
        if best and found.a + found.b > (best.a + best.b) * 3 / 4:
            break
        best = found
    if best is None:
        raise Unproved(_TOO_FAST)
    return best


def _bending(f: Expr, is_radial: bool) -> Expr:
    """The norm of the Hessian of f(y), or of f(|y|) for a vector y."""
    along = magnitude(derivative(derivative(f)))
    if not is_radial:
        return along
    across = sympy.Add(*(term / X for term in summands(derivative(f))))
    return sympy.Max(along, magnitude(across), evaluate=False)


def _exponent(shape: Curve, is_radial: bool) -> tuple[Expr, float]:
    """A guess at the least p, and the least b, with curvature <= b |slope|**p far out on both sides."""
    try:
        ends = []
        for start, f in ((-FAR, shape.pieces[0].formula), (FAR, shape.pieces[-1].formula)):
            line = HalfLine(start)
            slope, bending = line.tail(magnitude(derivative(f))), line.tail(_bending(f, is_radial))
            if not line.range(bending).is_bounded:
                ends.append((line, slope, bending))
        p = max(sympy.S.One if slope.rate else bending.degree / slope.degree for _, slope, bending in ends)
        least = max(above(line.range(bending * slope**-p).high) for line, slope, bending in ends)
    except (ArithmeticError, TypeError, ValueError):
        raise Unproved(_TOO_FAST) from None
    if not (p.is_Rational and 0 < p <= 1 and 0 < least < 1e300):
        raise Unproved(_TOO_FAST)
    return p, least


def _from_hessian(hessian: Local) -> Local:
    """Of the constants that a bound a + b |grad f|**p on the Hessian implies, those with the least sum."""
    a, b, p = _rounded_up(hessian.a, 12), _rounded_up(hessian.b, 12), fraction(hessian.p)
    triples = [from_hessian(a, b, p, tau=Exact(1, 1, power)) for power in range(-12, 13, 2)]
    L0, Lp = min(((triple["L0"].fraction(), triple["Lp"].fraction()) for triple in triples), key=sum)
    return Local(RATIONALS.number(L0), RATIONALS.number(Lp), hessian.p, RATIONALS.number(Lp))
