"""Why there is no certificate, and the least change that gives one."""

from __future__ import annotations

from contextlib import suppress

from adambounds.arithmetic.balls import precision
from adambounds.theorems.checker import evaluate
from adambounds.theorems.scan import ANY_BOUND, DECADE
from adambounds.theorems.search import OUTSIDE, in_range, logarithm
from adambounds.theorems.sharp.certify import (
    Found,
    Question,
    certify_largest,
    momentum_margin,
    open_models,
    scan,
)

REASONS = {
    "range": "a parameter is beyond 1e1000000 or below its inverse, where the search cannot work",
    "momentum": "condition 1 (momentum) needs beta1^2 < 1 - 1/T",
    "descent": "condition 1 (descent) fails at every stepsize: the gradients that the gap allows are too "
    "large beside sqrt(T v_init). The logarithmic route has no such condition",
    "locality": "condition 2 (locality) fails: at this stepsize one step can be longer than 1/Lp",
    "height": "condition 3 (height) fails: at this stepsize no height U was found that holds the budget D",
    "search": "the search found no certificate that the checker accepts; an exponent may be too extreme",
}


def obstacle(question: Question) -> str:
    """The key in ``REASONS`` for a question that ``certify`` did not answer."""
    if not in_range(question.setting, question.alpha_bar, question.lr):
        return "range"
    if not momentum_margin(question.setting) > 0:
        return "momentum"
    with precision(256), suppress(*OUTSIDE):
        if not open_models(question, wide=True):
            return "descent"
        if not (question.alpha_bar or question.lr) or (largest := certify_largest(question)) is None:
            return "search"
        name = "alpha_bar" if question.alpha_bar else "lr"
        if getattr(question, name) < getattr(largest.certificate, name):
            return "search"
        return "locality" if evaluate(largest.certificate, ("reach",))[0]["reach"] > 0.99 else "height"
    return "search"


def remedies(question: Question, reason: str) -> dict[str, Found]:
    """Certificates at the nearest stepsize, v_init and T that each, changed alone, give one."""
    found: dict[str, Found | None] = {}
    name = "alpha_bar" if question.alpha_bar else "lr"
    stepsizes = scan(question, name, min(question.digits, 4))
    if reason in ("locality", "height") and (largest := certify_largest(question)):
        found[name] = stepsizes.confirmed(logarithm(getattr(largest.certificate, name)), -1, ANY_BOUND)
    if reason == "search" and (given := question.alpha_bar or question.lr):  # a tiny stepsize inflates Q
        found[name] = stepsizes.first(logarithm(given), DECADE, ANY_BOUND)
    if reason in ("descent", "locality", "height"):
        found["v_init"] = _nearest(question, "v_init", DECADE)
    if reason not in ("range", "search"):  # at a fixed lr, a shorter run is a smaller alpha_bar
        shorter = question.lr and reason in ("locality", "height")
        found["T"] = _nearest(question, "T", -DECADE if shorter else DECADE)
    return {name: remedy for name, remedy in found.items() if remedy}


def _nearest(question: Question, name: str, step: float) -> Found | None:
    values = scan(question, name, digits=min(question.digits, 3))
    return values.first(logarithm(question.setting.values[name]), step, ANY_BOUND)
