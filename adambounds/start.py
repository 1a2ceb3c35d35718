"""The starting point, and what a problem's constants allow its gradient to be."""

import math
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.roots import secant
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.errors import refuse
from adambounds.parameters import CURVATURE, descent, proved_grad_norm

START_SLACK = 1 + 2**-46
"""Constants worked out in floats may miss an equality at the start by this factor. No bound suffers."""

_DIGITS = 16
_LIMITING = (*CURVATURE, "A", "B", "C", "rho1", "rho2")


class Start(tuple[float, ...]):
    """The coordinates of a starting point. A single one stands for them all."""

    def __str__(self) -> str:
        return str(self[0]) if len(self) == 1 else f"{len(self):,} coordinates"


def read_start(value: Any, d: Exact) -> Start:
    """From a number, or from d of them in a list or an array."""
    if not isinstance(value, Start):
        listed = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(listed, str) or not isinstance(listed, Iterable):
            listed = [listed]
        floats = [x if type(x) is float else float(exact(x, "start")) for x in listed]
        if not all(map(math.isfinite, floats)):
            raise refuse("start", value, "must be finite as a float")
        value = Start(floats[:1] if len(floats) == d and min(floats) == max(floats) else floats)
    if len(value) != 1 and len(value) != d:
        raise refuse("start", value, f"must be one number, or d = {d} of them")
    return value


def gap_limit(x: Any, g: Any, maximum: Callable[[Any, Any], Any]) -> Any:
    """The bound on g² = |grad f|² from the proof of Lemma C.1. ``x`` holds balls or symbols."""
    return 2 * (x.L0 + x.Lp * maximum(g**x.p, g)) * x.gap


def second_moment_limit(x: Any, g: Any) -> Any:
    """The right side of Assumption 3.3, which bounds g² = |grad f|² by Jensen's inequality."""
    return x.A * x.gap**x.rho1 + x.B * g**x.rho2 + x.C


def contradiction(values: Mapping[str, Exact]) -> str:
    """The limit of the paper's that ``grad_norm`` certainly breaks; empty if there is none."""
    if _is_tame(values) and _is_clearly_allowed(values):
        return ""
    with precision(128):
        x, g = _balls(values), values["grad_norm"].ball()
        limits = {
            "2 (L0 + Lp max(grad_norm^p, grad_norm)) gap": gap_limit(x, g, arb.max),
            "A gap^rho1 + B grad_norm^rho2 + C": second_moment_limit(x, g),
        }
        for formula, limit in limits.items():
            if g * g > limit * START_SLACK:
                return f"its square must be at most {formula} = {round_down(limit.mid(), 6)}"
    return ""


def _is_clearly_allowed(values: Mapping[str, Exact]) -> bool:
    """A quick test in floats, with part of each limit, that most settings pass."""
    g, rho2 = values["grad_norm"].nearest, values["rho2"].nearest
    return (
        (1e-30 < g < 1e30 or not g)
        and rho2 < 8
        and g * g < 2 * (values["L0"].nearest + values["Lp"].nearest * g) * values["gap"].nearest
        and g * g < values["B"].nearest * g**rho2 + values["C"].nearest
    )


def largest_grad_norm(values: Mapping[str, Exact]) -> Exact:
    """The largest gradient norm that ``gap`` allows, rounded up: f cannot fall by more than the gap."""
    return proved_grad_norm(values, GUESSES)


def _guess_in_floats(values: Mapping[str, Exact]) -> Exact | None:
    """Just above the root of descent = gap. A root with few digits is left to the balls to find exactly."""
    if not (_is_tame(values) and (g := _root_in_floats(values))):
        return None
    tens = math.floor(math.log10(g)) - _DIGITS + 1
    mantissa = int(g * 10.0**-tens)
    if not 3 < mantissa % 10**6 < 10**6 - 3:
        return None
    mantissa += int(2 + mantissa * 1e-15 / (2 - values["p"].nearest))
    return Exact(mantissa, 1, tens, tens, mantissa / 10**-tens if tens < 0 else 0)


def _guess_in_balls(values: Mapping[str, Exact]) -> Exact | None:
    L0, Lp, p, gap = (values[name].ball() for name in CURVATURE)

    def log_excess(log_g: arb) -> arb:
        return (descent(L0, Lp, p, log_g.exp()) / gap).log()

    if values["p"]:
        below = ((2 * L0 * gap).log() / 2).mid()
        root = (secant(log_excess, below - 1, below, arb(1e-18)) + arb(1e-22)).exp()
    else:
        root = (2 * (L0 + Lp) * gap).sqrt()
    return round_up(root, _DIGITS) if root.rel_accuracy_bits() > 60 else None


GUESSES = _guess_in_floats, _guess_in_balls


def _root_in_floats(values: Mapping[str, Exact]) -> float:
    """An estimate, or 0 if there is none."""
    L0, Lp, p, gap = values["L0"].nearest, values["Lp"].nearest, values["p"].nearest, values["gap"].nearest
    if not p:
        return math.sqrt(2 * (L0 + Lp) * gap)
    g = max(math.sqrt(2 * L0 * gap), math.exp(min(math.log(2 * Lp * gap) / (2 - p), 100)))  # below the root
    for _ in range(10):  # Newton's method on the logarithms
        L = L0 + Lp * g**p
        length = g / L if g * Lp < L else 1 / Lp
        fall = length * (g - L * length / 2)
        slope = length * (g - p * (L - L0) * length / 2) / fall
        g *= math.exp(step := min(math.log(gap / fall) / slope, 5))
        if abs(step) < 1e-8:
            return g
    return 0


def _is_tame(values: Mapping[str, Exact]) -> bool:
    """Whether the formulas for the curvature can work in floats."""
    return (
        1e-20 < values["L0"].nearest < 1e20
        and 1e-20 < values["Lp"].nearest < 1e20
        and 1e-20 < values["gap"].nearest < 1e20
        and (0 < values["p"].nearest < 1.999 or not values["p"].top)
    )


def limited_by_noise(values: Mapping[str, Exact], limit: Exact) -> Exact:
    """``limit`` on the gradient norm, lowered if Assumption 3.3 rules it out, as B < 1 or rho2 != 2 may."""
    with precision(128):
        x, high = _balls(values), limit.ball().upper()
        if not high * high > second_moment_limit(x, high):
            return limit
        low = high / 2**200
        for _ in range(70):  # below a norm that is ruled out, the allowed ones form an interval
            middle = (low * high).sqrt().mid()
            low, high = (low, middle) if middle * middle > second_moment_limit(x, middle) else (middle, high)
        return min(limit, round_up(high, _DIGITS))


def _balls(values: Mapping[str, Exact]) -> SimpleNamespace:
    return SimpleNamespace(**{name: values[name].ball() for name in _LIMITING})
