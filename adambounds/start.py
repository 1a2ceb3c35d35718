"""The starting point, and what a problem's constants allow its gradient to be."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

from flint import arb

from adambounds.arithmetic.balls import precision, rising_precisions, secant
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.errors import refuse

START_SLACK = 1 + 2**-46
"""Constants worked out in floats may miss an equality at the start by this factor. No bound suffers."""

_DIGITS = 16
_CURVATURE = ("L0", "Lp", "p", "gap")
_NOISE = ("A", "B", "C", "rho1", "rho2", "gap")
_CONSTANTS = (*_CURVATURE, *_NOISE[:-1])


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
    rough, size = _floats(values), min(float(values["grad_norm"]), 1e31)
    if rough and size**2 < min(gap_limit(rough, size, max), second_moment_limit(rough, size), 1e60):
        return ""
    with precision(128):
        x, g = _balls(values, _CONSTANTS), values["grad_norm"].ball()
        limits = {
            "2 (L0 + Lp max(grad_norm^p, grad_norm)) gap": gap_limit(x, g, arb.max),
            "A gap^rho1 + B grad_norm^rho2 + C": second_moment_limit(x, g),
        }
        for formula, limit in limits.items():
            if g * g > limit * START_SLACK:
                return f"its square must be at most {formula} = {round_down(limit.mid(), 6)}"
    return ""


def largest_grad_norm(values: Mapping[str, Exact]) -> Exact:
    """The largest gradient norm that ``gap`` allows, rounded up.

    From a gradient of norm g, the best step that Assumption 3.2 covers lowers f by phi(g), which increases
    with g (step 1.2 of the sharp proof). As f cannot fall by more than the gap, this is the root of
    phi(g) = gap.
    """
    if not values["gap"]:
        return values["gap"]
    if candidate := _root_in_floats(values):
        with precision(64):
            if _phi(_balls(values, _CURVATURE), candidate.ball(), arb.min) >= values["gap"].ball():
                return candidate
    for bits in rising_precisions(20):
        with precision(bits):
            x = _balls(values, _CURVATURE)
            if values["p"]:
                below = ((2 * x.L0 * x.gap).log() / 2).mid()
                log_root = secant(partial(_log_excess, x), below - 1, below, arb(1e-18))
                root = (log_root + arb(1e-22)).exp()
            else:
                root = (2 * (x.L0 + x.Lp) * x.gap).sqrt()
            if root.rel_accuracy_bits() > 60:
                limit = round_up(root, _DIGITS)
                if not values["p"] or _phi(x, limit.ball(), arb.min) >= x.gap:
                    return limit
    raise AssertionError  # rising_precisions refuses before it ends


def _phi(x: Any, g: Any, minimum: Callable[[Any, Any], Any]) -> Any:
    L = x.L0 + x.Lp * g**x.p
    length = g / L if x.p == 0 else minimum(g / L, 1 / x.Lp)  # if p = 0, a step of any length is covered
    return length * (g - L * length / 2)


def _log_excess(x: Any, log_g: arb) -> arb:
    return (_phi(x, log_g.exp(), arb.min) / x.gap).log()


def _root_in_floats(values: Mapping[str, Exact]) -> Exact | None:
    """A quick guess just above the root. One with few digits is left to the balls, which find it exactly."""
    if not (x := _floats(values)):
        return None
    g = math.sqrt(2 * (x.L0 if x.p else x.L0 + x.Lp) * x.gap)
    for _ in range(30 if x.p else 0):  # Newton's method on the logarithms
        growth, phi = x.Lp * g**x.p, _phi(x, g, min)
        length = min(g / (x.L0 + growth), 1 / x.Lp)
        slope = length * (g - x.p * growth * length / 2) / phi
        g *= math.exp(step := min(math.log(x.gap / phi) / slope, 5))
        if abs(step) < 1e-9:
            break
    return None if len(repr(g)) < 12 else exact(g * (1 + 1e-15 / (2 - x.p)))


def _floats(values: Mapping[str, Exact]) -> Any:
    """The constants as floats, if no formula here can then overflow."""
    x = SimpleNamespace(**{name: float(values[name]) for name in _CONSTANTS})
    sizes = x.L0, x.Lp, x.gap
    is_tame = min(sizes) > 1e-20 and max(sizes) < 1e20 and max(x.rho1, x.rho2) < 8 and x.p < 1.999
    return x if is_tame and bool(x.p) == bool(values["p"]) else None


def limited_by_noise(values: Mapping[str, Exact], limit: Exact) -> Exact:
    """``limit`` on the gradient norm, lowered if Assumption 3.3 rules it out, as B < 1 or rho2 != 2 may."""
    with precision(128):
        x, high = _balls(values, _NOISE), limit.ball().upper()
        if not high * high > second_moment_limit(x, high):
            return limit
        low = high / 2**200
        for _ in range(70):  # below a norm that is ruled out, the allowed ones form an interval
            middle = (low * high).sqrt().mid()
            low, high = (low, middle) if middle * middle > second_moment_limit(x, middle) else (middle, high)
        return min(limit, round_up(high, _DIGITS))


def _balls(values: Mapping[str, Exact], names: tuple[str, ...]) -> SimpleNamespace:
    return SimpleNamespace(**{name: values[name].ball() for name in names})
