"""The best guarantee over the settings that the user is free to choose."""

import math
from dataclasses import replace

from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import round_up
from adambounds.setting import Setting
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.scan import ANY_BOUND, DECADE, Scan, least_horizon
from adambounds.theorems.search import fits_floats, logarithm
from adambounds.theorems.sharp.certify import Found, certify

SLACK = 1.1
"""A huge v_init turns Adam into SGD, so the smallest within this factor of the best bound is taken."""

_MAX_STEPS, _MAX_ROUNDS, _FIRST_HORIZON = 30, 3, "1e6"


def tuned(setting: Setting, request: Request) -> Found | None:
    """The result with v_init tuned. Its setting holds the value chosen."""
    finely = replace(request, digits=max(request.digits, 4))  # coarse digits would hide the slope
    values, start = Scan(certify, setting, finely, "v_init", digits=2), logarithm(_natural_v_init(setting))
    _walk(values, start, DECADE)
    _walk(values, start, -DECADE)
    if values.least() == math.inf:
        return None
    values.refine(DECADE, halvings=3)
    overlooked = 0.005  # what the walk upward may have left
    found = values.smallest(values.least() + math.log(SLACK) - overlooked)
    return certify(found.setting, request) if found else None


def tuned_horizon(setting: Setting, request: Request) -> Result | None:
    """As ``least_horizon``, tuning v_init, if asked, at each horizon for as long as that shortens it."""

    def rank(found: Result) -> tuple[Exact, Exact | None]:
        return max(found.printed_bound, exact(request.target)), found.T

    best = least_horizon(certify, setting, request, fixed_lr=bool(request.lr))
    for _ in range(_MAX_ROUNDS if "v_init" in request.tune else 0):
        chosen = tuned(best.setting if best else setting.replace(T=_FIRST_HORIZON), request)
        found = chosen and least_horizon(certify, chosen.setting, request, fixed_lr=bool(request.lr))
        if found is None or (best and rank(found) >= rank(best)):
            break
        best = found
    return best


def halving(setting: Setting, request: Request, bound: Exact) -> Found | None:
    """The result with v_init tuned, if that at least halves ``bound``. It is quick where it cannot."""
    if not fits_floats(setting, bound, setting.steepest_start):
        return None  # a search on balls takes seconds, which only those who ask for tuning should wait
    if not request.stepsize:  # then nothing is much better than a huge v_init
        v_init = round_up(_natural_v_init(setting) / setting.delta * 10**4, 1)
        huge = certify(setting.replace(v_init=v_init), request)
        if huge and huge.printed_bound * 2 > bound:
            return None
    found = tuned(setting, request)
    return found if found and found.printed_bound * 2 <= bound else None


def _natural_v_init(setting: Setting) -> Exact:
    """The size that g^2 and v are compared with."""
    return max(setting.C, setting.steepest_start**2, setting.eps**2)


def _is_huge(values: Scan, x: float) -> bool:
    """Whether v_init = exp(x) is far above Q. Below that, the bound can pause before a tilt starts to pay."""
    found = values.confirmed(x, 1, ANY_BOUND)
    return not (found and found.certificate) or x > logarithm(found.certificate.Q) + DECADE


def _walk(values: Scan, x: float, step: float) -> None:
    """Go up until the bound stops improving, or down until it is no longer near the best."""
    value = values.bound(x)
    for count in range(_MAX_STEPS):
        x += step * 2 ** max(0, count - 12)
        before, value = value, values.bound(x)
        if step > 0:
            settled = before < math.inf and before - value < 0.002 and _is_huge(values, x)
        else:
            settled = value == math.inf or value > max(before, values.least() + math.log(SLACK))
        if settled:
            return
