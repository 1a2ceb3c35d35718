"""The many valid descriptions of one problem, and a quick ranking of them.

The ranking is an estimate and only chooses among valid descriptions, so it cannot make a guarantee wrong.
"""

import math
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.rounding import round_up
from adambounds.errors import InputError, refuse
from adambounds.parameters import read_parameters
from adambounds.problems.conversions import BITS, Hessian, Keywords, rescaled, rounded_up
from adambounds.setting import Setting, overridden
from adambounds.start import largest_grad_norm, second_moment_limit

Parameters = Mapping[str, Numeral | None]

ONE = exact(1)
_V_INIT_MARGIN = 30
_USUAL_T = 10**6
_RISK_SHARES = (0.3, 0.9)  # of delta, for the energy of the noise
_HEIGHTS = (1.1, 1.3, 1.7, 2.5, 5)  # multiples of the initial gap that a run may be allowed to reach


class Constants(NamedTuple):
    """Every curvature bound combines with every noise bound."""

    curvature: Hessian | Keywords
    noises: tuple[Keywords, ...]
    start: Keywords  # gap, grad_norm and d
    by_coordinate: Keywords = {}  # noqa: RUF012  (never changed)

    def times(self, k: Exact) -> Self:
        """The constants of k f."""

        def scaled(constants: Keywords) -> Keywords:
            image = rescaled(constants, k, ONE)
            return image | rounded_up(**{name: x for name, x in image.items() if x != constants[name]})

        if isinstance(self.curvature, Hessian):
            a, b, p = self.curvature.rescaled(k, ONE)
            curvature: Hessian | Keywords = Hessian(**rounded_up(a=a, b=b), p=p)
        else:
            curvature = scaled(self.curvature)
        noises = tuple(map(scaled, self.noises))
        return type(self)(curvature, noises, scaled(self.start), scaled(self.by_coordinate))

    def triples(self, k: Exact = ONE, s: Exact = ONE) -> list[Keywords]:
        """Those of k f(s x). A Hessian bound is rescaled before it is converted, which can gain."""
        if isinstance(self.curvature, Hessian):
            return self.curvature.rescaled(k, s).triples()
        return [rescaled(self.curvature, k, s)]

    def descriptions(self, k: Exact = ONE, s: Exact = ONE) -> Iterator[Keywords]:
        """The constants of k f(s x), in every combination."""
        shared = rescaled(self.start | self.by_coordinate, k, s)
        noises = [rescaled(noise, k, s) for noise in self.noises]
        for triple in self.triples(k, s):
            for noise in noises:
                yield consistent(triple | noise | shared)

    def settings(self, facts: Mapping[str, Any], parameters: Parameters) -> Iterator[Setting]:
        """Every description. The ``facts``, such as the source and the start, belong to them all."""
        return (_setting(constants, facts, parameters) for constants in self.descriptions())

    def setting(self, facts: Mapping[str, Any], parameters: Parameters) -> Setting:
        """The description that suits the sharp bound best, at the horizon given or else at a usual one.

        A bounded variance is preferred, since it suits every theorem.
        """
        given, every = read_parameters(parameters), list(self.descriptions())
        bounded = [x for x in every if not x["A"] and x["B"] == 1]
        best = min(bounded or every, key=lambda x: estimate(x, given.get("T"), given["delta"]))
        return _setting(best, facts, parameters)


def refuse_changes(parameters: Mapping[str, Any], advice: str, **facts: Numeral) -> None:
    """A setting only records its start and these ``facts``: naming others would not change its constants."""
    if parameters.get("start") is not None:
        raise InputError(f"start: the constants depend on it, so {advice}")
    for name, own in facts.items():
        if (given := parameters.get(name)) is not None and float(exact(given, name)) != float(exact(own)):
            raise refuse(name, given, f"the problem has {name} = {exact(own)}; {advice}")


def _setting(constants: Keywords, facts: Mapping[str, Any], parameters: Parameters) -> Setting:
    given = {name: value for name, value in parameters.items() if value is not None}
    v_init = natural_v_init(constants, read_parameters(given)["delta"])
    return Setting(**overridden({**constants, **facts, "v_init": v_init}, given))


def natural_v_init(constants: Keywords, delta: Exact) -> Exact:
    """A v_init far above the squared gradients that a run is likely to meet; more would gain little.

    It has their units, so the sharp bound does not depend on the units of the data.
    """
    with precision(BITS):
        x = SimpleNamespace(**{name: value.ball() for name, value in constants.items()})
        x.gap *= 2
        g = constants["grad_norm"] if "grad_norm" in constants else largest_grad_norm(constants)
        moment = second_moment_limit(x, g.ball())
        return round_up(_V_INIT_MARGIN * moment / delta.ball(), 2) if moment > 0 else ONE


def consistent(constants: Keywords) -> Keywords:
    """Without grad_norm, if rounding it up has pushed it to the largest that the gap allows."""
    L0, Lp, p, gap, g = (float(constants[name]) for name in ("L0", "Lp", "p", "gap", "grad_norm"))
    if g * g < 2 * (L0 + Lp * max(math.exp(min(p * math.log(g or 1e-300), 700)), g)) * gap * (1 - 1e-9):
        return constants
    return {name: value for name, value in constants.items() if name != "grad_norm"}


def estimate(constants: Keywords, T: Exact | None, delta: Exact) -> float:
    """Roughly the sharp bound with a tuned v_init, in the limit where Adam is SGD with a step h.

    A run is confined to f - f* <= U while curvature and noise together cost at most U - gap, and its bound
    is then U / (h T). The growth of the variance with the gradient costs little, since on average the
    gradient is small.
    """
    x = SimpleNamespace(**{name: float(value) for name, value in constants.items()})
    horizon, risk = min(float(T or _USUAL_T), 1e100), max(float(delta), 1e-100)
    least = math.inf
    for height in _HEIGHTS:
        try:
            U = height * x.gap
            L, G = _reach(x.L0, x.Lp, x.p, U)
            if x.p:  # the steps must also stay within the radius 1/Lp
                L = max(L, 2 * (U - x.gap) * x.Lp**2)
            base, growth = x.A * U**x.rho1 + x.C, max(0.0, x.B * G ** (x.rho2 - 2) - 1)
            for share in _RISK_SHARES:
                curvature = L * horizon * base / (2 * share * risk), L * U * (1 + growth / (share * risk)) / 2
                noise = math.sqrt((base + growth * G * G) * U / ((1 - share) * risk))
                least = min(least, U / (horizon * _largest_step(*curvature, noise, U - x.gap)))
        except (OverflowError, ZeroDivisionError):
            continue
    return float(f"{least:.4g}")  # so that equivalent descriptions tie, and the first is taken


def _largest_step(a: float, b: float, c: float, budget: float) -> float:
    """The root of a h² + b h + c √h = budget, by Newton's method in √h from above."""
    r = 1 / max((a / budget) ** 0.25, (b / budget) ** 0.5, c / budget)
    for _ in range(3):
        r -= (((a * r * r + b) * r + c) * r - budget) / ((4 * a * r * r + 2 * b) * r + c)
    return r * r


def _reach(L0: float, Lp: float, p: float, height: float) -> tuple[float, float]:
    """The largest curvature and gradient norm where f - f* <= height."""
    G = L = 0.0
    for _ in range(12 if p else 1):
        L = L0 + Lp * G**p
        G = math.sqrt(2 * L * height) if not p or 2 * height * Lp**2 <= L else height * Lp + L / (2 * Lp)
    return L, G
