"""The sharp bound's routes, as statements for the checker."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from adambounds.arithmetic.generated import Generated
from adambounds.arithmetic.reading import positive
from adambounds.theorems.algorithm_1 import ALGORITHM_1
from adambounds.theorems.certificate import Case, Certificate, Statement
from adambounds.theorems.claims import MEAN_SQUARE, OURS, Claim, Identity

IDENTITY = Identity("sharp", "the sharp bound", OURS, ALGORITHM_1, "3.1 to 3.3")
CLAIM = Claim(MEAN_SQUARE, "probability")
ROUTES = ("joint", "basic", "logarithmic")
NUMBERS = ("G_z", "Q", "S", "delta1", "eta", "eta_prime", "tilt")


def _definitions(route: str) -> Mapping[Any, Any]:
    from adambounds.theory import sharp

    return sharp.definitions(route)


def _both_stepsizes(certificate: Certificate) -> list[Case]:
    """A certificate is made for alpha_bar / sqrt(T) and for lr, which differ only by rounding."""
    from_lr = certificate.choices["lr"].ball() * certificate.setting.parameters["T"].ball().sqrt()
    return [{"alpha_bar": certificate.choices["alpha_bar"]}, {"alpha_bar": from_lr}]


STATEMENTS = {
    route: Statement(
        identity=IDENTITY,
        route=route,
        claim=CLAIM,
        formulas=Generated(f"sharp-{route}", partial(_definitions, route)),
        numbers=NUMBERS,
        optional=("tilt",),
        choices={"alpha_bar": positive, "lr": positive},
        cases=_both_stepsizes,
        heights=("D", "D_theta"),
    )
    for route in ROUTES
}
