"""The best guarantee over the settings that the user is free to choose."""

from __future__ import annotations

import math
from collections.abc import Collection

from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_up
from adambounds.setting import Setting
from adambounds.theorems.scan import ANY_BOUND, DECADE, Scan, least_horizon
from adambounds.theorems.search import fits_floats, logarithm
from adambounds.theorems.sharp.certify import Found, Question, certify, scan

SLACK = 1.1
"""A huge v_init turns Adam into SGD, so the smallest within this factor of the best bound is taken."""

_MAX_STEPS, _MAX_ROUNDS, _FIRST_HORIZON = 30, 3, "1e6"


def tuned(question: Question, names: Collection[str]) -> Found | None:
    """The certificate after tuning ``names``. Its setting holds the values chosen."""
    question = tuned_momentum(question, names)
    if "v_init" not in names:
        return certify(question)
    finely = question._replace(digits=max(question.digits, 4))  # coarse digits would hide the slope
    found = _tuned_v_init(finely)
    return found and certify(question._replace(setting=found.certificate.setting))


def tuned_horizon(question: Question, target: Exact, names: Collection[str]) -> Found | None:
    """As ``least_horizon``, tuning at each horizon found for as long as that shortens it."""
    question = tuned_momentum(question, names)
    best = _horizon(question, target)
    for _ in range(_MAX_ROUNDS if "v_init" in names else 0):
        at = best.certificate.setting if best else question.setting.replace(T=_FIRST_HORIZON)
        chosen = tuned(question._replace(setting=at), names)
        found = chosen and _horizon(question._replace(setting=chosen.certificate.setting), target)
        if found is None or (best and _rank(found, target) >= _rank(best, target)):
            break
        best = found
    return best


def _horizon(question: Question, target: Exact) -> Found | None:
    horizons = scan(question, "T", question.digits)
    return least_horizon(horizons, target, question.digits, fixed_lr=bool(question.lr))


def _rank(found: Found, target: Exact) -> tuple[Exact, Exact]:
    return max(found.certificate.S, target), found.certificate.setting.values["T"]


def tuned_momentum(question: Question, names: Collection[str]) -> Question:
    """The best beta1 is 0: every cost of momentum in D is a multiple of beta1, and momentum earns nothing."""
    return question._replace(setting=question.setting.replace(beta1=0)) if "beta1" in names else question


def halving(question: Question, bound: Exact) -> Found | None:
    """The certificate with v_init tuned, if that at least halves ``bound``. It is quick where it cannot."""
    if not fits_floats(question.setting, bound, question.setting.steepest_start):
        return None  # a search on balls takes seconds, which only those who ask for tuning should wait
    if not (question.lr or question.alpha_bar):  # then nothing is much better than a huge v_init
        v_init = round_up(_natural_v_init(question.setting) / question.setting.delta * 10**4, 1)
        huge = certify(question._replace(setting=question.setting.replace(v_init=v_init)))
        if huge and huge.printed_bound * 2 > bound:
            return None
    found = tuned(question, ["v_init"])
    return found if found and found.printed_bound * 2 <= bound else None


def _natural_v_init(setting: Setting) -> Exact:
    """The size that g^2 and v are compared with."""
    return max(setting.C, setting.steepest_start**2, setting.eps**2)


def _tuned_v_init(question: Question) -> Found | None:
    values, start = scan(question, "v_init", digits=2), logarithm(_natural_v_init(question.setting))
    _walk(values, start, DECADE)
    _walk(values, start, -DECADE)
    if values.least() == math.inf:
        return None
    values.refine(DECADE, halvings=3)
    overlooked = 0.005  # what the walk upward may have left
    return values.smallest(values.least() + math.log(SLACK) - overlooked)


def _is_huge(values: Scan[Found], x: float) -> bool:
    """Whether v_init = exp(x) is far above Q. Below that, the bound can pause before a tilt starts to pay."""
    found = values.confirmed(x, 1, ANY_BOUND)
    return found is None or x > logarithm(found.certificate.Q) + DECADE


def _walk(values: Scan[Found], x: float, step: float) -> None:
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
