"""The least horizon at which the sharp bound meets a target."""

from __future__ import annotations

import math

from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_down
from adambounds.theorems.sharp.certify import Certified, Question
from adambounds.theorems.sharp.family import DECADE, Family
from adambounds.theorems.sharp.model import MAX_LOGARITHM, logarithm

_DIGITS = 4  # of T: the search for a certificate is no more accurate
_PATIENCE, _PATIENCE_AT_FIRST = 12, 60  # steps without progress, after and before the first certificate


def least_horizon(question: Question, target: Exact) -> Certified | None:
    """The certificate at the least T whose printed bound is at most ``target``.

    A fixed lr puts a floor under the bound. If that is above the target, the certificate is at the floor.
    """
    family = Family(question, "T", min(question.digits, _DIGITS))
    level = logarithm(round_down(target, min(question.digits, 9))) + 1e-12
    if family.bound(DECADE) <= level:
        return family.smallest(level)
    if not question.lr:
        return family.first(DECADE, DECADE, level)
    _scan(family, level)
    if level < family.least() < math.inf:
        family.refine(DECADE, halvings=8)
    return family.smallest(level) or (
        family.smallest(family.least() + 0.005) if family.least() < math.inf else None
    )


def _scan(family: Family, level: float) -> None:
    """At a fixed lr, alpha_bar grows with T, so long strides could miss the window of good horizons."""
    x, patience = DECADE, _PATIENCE_AT_FIRST
    while patience and x < MAX_LOGARITHM and (best := family.least()) > level:
        x += max(DECADE, x / 8)
        patience = _PATIENCE if family.bound(x) < best - 0.002 else patience - 1
