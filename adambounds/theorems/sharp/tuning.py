"""The best guarantee over the settings that the user is free to choose."""

from __future__ import annotations

import math
from collections.abc import Collection

from adambounds.arithmetic.exact import Exact
from adambounds.theorems.scan import ANY_BOUND, DECADE, Scan, least_horizon
from adambounds.theorems.search import logarithm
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


def _tuned_v_init(question: Question) -> Found | None:
    setting = question.setting
    values = scan(question, "v_init", digits=2)
    natural = setting.C, setting.steepest_start**2, setting.eps**2  # what g^2 and v are compared with
    start = max(logarithm(size) for size in natural if size)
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
