"""Why there is no certificate, and the least change that gives one."""

from contextlib import suppress

from adambounds.arithmetic.balls import precision
from adambounds.setting import Setting
from adambounds.theorems.checker import evaluate
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.scan import ANY_BOUND, DECADE, Scan
from adambounds.theorems.search import OUTSIDE, in_range, logarithm
from adambounds.theorems.sharp.certify import certify, certify_largest, momentum_margin, open_models

REASONS = {
    "range": "a parameter is beyond 1e1000000 or below its inverse, where the search cannot work",
    "momentum": "condition 1 (momentum) needs beta1^2 < 1 - 1/T",
    "descent": "condition 1 (descent) fails at every stepsize: the gradients that the gap allows are too "
    "large beside sqrt(T v_init). The logarithmic route has no such condition",
    "locality": "condition 2 (locality) fails: at this stepsize one step can be longer than 1/Lp",
    "height": "condition 3 (height) fails: at this stepsize no height U was found that holds the budget D",
    "search": "the search found no certificate that the checker accepts; an exponent may be too extreme",
}


def obstacle(setting: Setting, request: Request) -> str:
    """The key in ``REASONS`` for a question that ``certify`` did not answer."""
    if not in_range(setting, request.stepsize):
        return "range"
    if not momentum_margin(setting) > 0:
        return "momentum"
    with precision(256), suppress(*OUTSIDE):
        if not open_models(setting, request, wide=True):
            return "descent"
        largest = certify_largest(setting, request) if request.stepsize else None
        name = "alpha_bar" if request.alpha_bar else "lr"
        if largest and largest.certificate and request.stepsize >= largest.certificate.choices[name]:
            return "locality" if evaluate(largest.certificate, ("reach",))[0]["reach"] > 0.99 else "height"
    return "search"


def remedies(setting: Setting, request: Request, reason: str) -> dict[str, Result]:
    """The results at the nearest stepsize, v_init and T that each, changed alone, give a certificate."""

    def nearest(name: str, step: float) -> Result | None:
        values = Scan(certify, setting, request, name, min(request.digits, 3))
        return values.first(logarithm(setting.values[name]), step, ANY_BOUND)

    found: dict[str, Result | None] = {}
    name, is_too_long = "alpha_bar" if request.alpha_bar else "lr", reason in ("locality", "height")
    stepsizes = Scan(certify, setting, request, name, request.digits)
    if is_too_long and (largest := certify_largest(setting, request)):
        found[name] = stepsizes.confirmed(logarithm(getattr(largest.certificate, name)), -1, ANY_BOUND)
    if reason == "search" and request.stepsize:  # a tiny stepsize inflates Q
        found[name] = stepsizes.first(logarithm(request.stepsize), DECADE, ANY_BOUND)
    if is_too_long or reason == "descent":
        found["v_init"] = nearest("v_init", DECADE)
    if reason not in ("range", "search"):  # at a fixed lr, a shorter run is a smaller alpha_bar
        found["T"] = nearest("T", -DECADE if request.lr and is_too_long else DECADE)
    return {name: remedy for name, remedy in found.items() if remedy}
