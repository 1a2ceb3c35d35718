"""From the constants that people have to those of Assumptions 3.2 and 3.3.

Each conversion returns keywords for ``Setting``, rounded up. docs/model-proofs.md has the proofs.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import nonnegative, positive
from adambounds.arithmetic.rounding import round_up
from adambounds.errors import refuse, unknown
from adambounds.parameters import read_parameter

Keywords = dict[str, Exact]

DIGITS = 6
BITS = 128
_NEGLIGIBLE = "1e-12"  # L0 must be positive: where 0 would do, it is this share of Lp
_SHARES = ("1/2", "1/10", "9/10", "1/100", "99/100")
_PIVOTS = tuple(Exact(1, 1, power) for power in range(-12, 13, 3))

FORMS = {
    "hessian": "|Hess f(x)| <= L0 + L1 |grad f(x)|^p",
    "segment": "the slope from x to y is at most L0 + L1 max |grad f|^p, over the segment",
    "endpoints": "the slope from x to y is at most L0 + L1 max(|grad f(x)|, |grad f(y)|)^p",
    "exponential": "the slope from x to y is at most (L0 + L1 |grad f(x)|^p) exp(L1 |x - y|)",
    "local": "the slope from x to y is at most L0 + L1 |grad f(x)|^p, if |x - y| <= radius",
    "global": "the slope from x to y is at most L0 + L1 |grad f(x)|^p",
}
"""The published forms of generalised smoothness. A slope is |grad f(x) - grad f(y)| / |x - y|."""


class Hessian(NamedTuple):
    """|Hess f| <= a + b |grad f|^p."""

    a: Exact
    b: Exact
    p: Exact

    def rescaled(self, k: Exact, s: Exact) -> Self:
        """The bound for k f(s x)."""
        return self._replace(a=self.a * k * s * s, b=self.b * k * s * s * _inverse_power(k * s, self.p))

    def triples(self) -> list[Keywords]:
        """Some of the many (L0, Lp, p) that it implies."""
        if not self.p:
            return [from_lipschitz(self.a, share=share) for share in _SHARES]
        return [from_hessian(*self, tau=tau) for tau in _PIVOTS]


def rounded_up(**constants: arb | Numeral) -> Keywords:
    return {name: round_up(value, DIGITS) for name, value in constants.items()}


def smoothness(L0: arb | Exact, Lp: arb | Exact, p: Numeral) -> Keywords:
    """A valid triple with both coefficients raised to short decimals, and L0 above 0."""
    triple = rounded_up(L0=L0, Lp=Lp)
    return {"L0": max(triple["L0"], triple["Lp"] * _NEGLIGIBLE), "Lp": triple["Lp"], "p": exact(p)}


def from_lipschitz(L: Numeral, *, share: Numeral = "1/2") -> Keywords:
    """The triple of an L-Lipschitz gradient, with Lp = share * L. Every share is valid.

    >>> from_lipschitz(3)
    {'L0': exact('1.5'), 'Lp': exact('1.5'), 'p': exact('0')}
    """
    total, part = positive(L, "L"), exact(share, "share")
    if not "1e-30" < part < 1:
        raise refuse("share", share, "must be between 1e-30 and 1")
    return smoothness(total * (1 - part.fraction()), total * part, 0)


def from_hessian(
    a: Numeral,
    b: Numeral,
    p: Numeral,
    *,
    tau: Numeral = 1,
    growth: Sequence[Numeral] | None = None,
) -> Keywords:
    """The triple implied by |Hess f| <= a + b |grad f|^p. Taking (L0, Lp) = (a, b) is wrong for p > 0.

    For 0 < p < 1 every ``tau`` > 0 gives a valid triple; a larger one lowers Lp and raises L0.
    For p > 1 nothing follows without ``growth`` = (k, c, radius), which states that
    |grad f(y)| <= k |grad f(x)| + c whenever |x - y| <= radius.

    >>> from_hessian(1, 1, 1)
    {'L0': exact('1.4427'), 'Lp': exact('1.4427'), 'p': exact('1')}
    """
    a, b, p = nonnegative(a, "a"), nonnegative(b, "b"), read_parameter("p", p)
    with precision(BITS):
        if not (p and b):
            if not (a or b):
                raise refuse("a", a, "must be above 0 when b is 0")
            return from_lipschitz(round_up(a.ball() + b.ball(), 30))
        if growth is not None:
            return _with_growth(a.ball(), b.ball(), p, growth)
        if p > 1:
            raise refuse(
                "p",
                p,
                "must be at most 1. Above it the gradient can outgrow every power of itself within any "
                "radius, so no L0 and Lp follow; if |grad f(y)| <= k |grad f(x)| + c whenever "
                "|x - y| <= radius, give growth as k, c, radius",
            )
        order, pivot = p.ball(), positive(tau, "tau").ball()
        q = order * pivot ** (order - 1)
        kappa = q / q.log1p()
        return smoothness(kappa * (a.ball() + b.ball() * (1 - order) * pivot**order), kappa * b.ball(), p)


def _with_growth(a: arb, b: arb, p: Exact, growth: Sequence[Numeral]) -> Keywords:
    if not isinstance(growth, tuple | list) or len(growth) != 3:
        raise refuse("growth", growth, "must be three numbers: k, c and radius")
    k, c, radius = nonnegative(growth[0], "k"), nonnegative(growth[1], "c"), positive(growth[2], "radius")
    scale = b * arb(2) ** (p.ball() - 1).max(arb(0))
    constant, slope = (scale * x.ball() ** p.ball() if x else arb(0) for x in (c, k))
    return smoothness(a + constant, slope.max(1 / radius.ball()), p)


def from_l0_l1(
    L0: Numeral,
    L1: Numeral,
    *,
    form: str,
    p: Numeral = 1,
    radius: Numeral | None = None,
    growth: Sequence[Numeral] | None = None,
) -> Keywords:
    """The triple implied by (L0, L1)-smoothness in one of ``FORMS``.

    ``radius`` defaults to 1/L1, and ``growth`` is that of ``from_hessian``.

    >>> from_l0_l1(1, 2, form="local", radius="0.1")
    {'L0': exact('1'), 'Lp': exact('10'), 'p': exact('1')}
    """
    if not isinstance(form, str) or form not in FORMS:
        raise unknown("form", form, FORMS)
    if radius is not None and form != "local":
        raise refuse("radius", radius, "belongs to the form 'local' only")
    if growth is not None and form in ("local", "global"):
        raise refuse("growth", growth, f"has no part in the form '{form}'")
    L0, L1 = nonnegative(L0, "L0"), positive(L1, "L1")
    if form not in ("local", "global"):  # over short segments, each of these is the Hessian bound
        return from_hessian(L0, L1, p, growth=growth)
    reach = L1 if radius is None else 1 / positive(radius, "radius")
    return smoothness(L0, max(L1, reach), read_parameter("p", p))


def from_variance(
    C: Numeral, *, A: Numeral = 0, B: Numeral = 0, rho1: Numeral = 1, rho2: Numeral = 2
) -> Keywords:
    """Assumption 3.3 from E|g - grad f|^2 <= A (f - f*)^rho1 + B |grad f|^rho2 + C.

    The second moment is the variance plus |grad f|^2, and that term must go into B.

    >>> from_variance(C=4, B="0.5")["B"]
    exact('1.5')
    """
    given = {"A": A, "B": B, "C": C, "rho1": rho1, "rho2": rho2}
    moment = {name: read_parameter(name, value) for name, value in given.items()}
    if not moment["B"]:
        return moment | {"B": exact(1), "rho2": exact(2)}
    with precision(BITS):
        B, C, rho2 = moment["B"], moment["C"], moment["rho2"]
        if rho2 == 2:
            return moment | {"B": _sum(B, exact(1))}
        # Young's inequality lifts the lower of the two powers to the higher one.
        ratio = (min(rho2, exact(2)) / max(rho2, exact(2))).ball()
        low, high = (B.ball(), arb(1)) if rho2 < 2 else (arb(1), B.ball())
        lifted = rounded_up(B=high + low * ratio, C=C.ball() + low * (1 - ratio))
        return moment | lifted | {"rho2": max(rho2, exact(2))}


def _sum(x: Exact, y: Exact) -> Exact:
    """Exact for numbers of everyday size, and otherwise rounded up."""
    if "1e-30" < x < "1e30":
        return exact(x.fraction() + y.fraction())
    return round_up(x.ball() + y.ball(), 30)


def rescaled(parameters: Mapping[str, Any], k: Exact, s: Exact) -> dict[str, Any]:
    """The parameters of F(x) = k f(s x), from any of those of f.

    Adam on F with stepsize alpha / s is the same run as Adam on f with stepsize alpha, and its squared
    gradients are (k s)^2 times as large.
    """
    x, gain = dict(parameters), k * s
    factors = {"L0": gain * s, "C": gain**2, "gap": k, "grad_norm": gain, "v_init": gain**2, "eps": gain}
    factors |= {"C_coord": gain**2, "C4": gain**4, "G_coord": gain, "G_sample": gain}
    factors |= {"G_slope": gain * s, "ridge": gain * s}
    if s != 1:  # the start of F need not be a float
        x.pop("start", None)
    if "Lp" in x:  # the larger factor keeps both the slope and the radius 1/Lp valid
        factors["Lp"] = max(gain * s * _inverse_power(gain, x["p"]), s) if x["p"] else gain * s
    if "A" in x:
        factors["A"] = gain**2 * _inverse_power(k, x["rho1"])
        factors["B"] = gain**2 * _inverse_power(gain, x["rho2"])
    return x | {name: x[name] * factor for name, factor in factors.items() if name in x}


def _inverse_power(base: Exact, exponent: Exact) -> Exact:
    """base^-exponent: exact for a small whole exponent, and otherwise rounded up."""
    if base == 1:
        return base
    if exponent.is_integer() and exponent < 10:
        return base ** -int(exponent)
    with precision(BITS):
        return round_up(base.ball() ** -exponent.ball(), 2 * DIGITS)
