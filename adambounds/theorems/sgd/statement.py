"""The SGD bound's two routes, as statements for the checker."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from adambounds.arithmetic.generated import Generated
from adambounds.theorems.certificate import Statement
from adambounds.theorems.claims import MEAN_SQUARE, Claim
from adambounds.theorems.sgd.family import IDENTITY


def _definitions(route: str) -> Mapping[Any, Any]:
    from adambounds.theory import sgd

    return sgd.ROUTES[route]


STOPPED = Statement(
    identity=IDENTITY,
    route="stopped",
    claim=Claim(MEAN_SQUARE, "probability"),
    formulas=Generated("sgd-stopped", partial(_definitions, "stopped")),
    numbers=("G", "S"),
    heights=("U",),
)
MEAN = Statement(
    identity=IDENTITY,
    route="mean",
    claim=Claim(MEAN_SQUARE, "expectation"),
    formulas=Generated("sgd-mean", partial(_definitions, "mean")),
    numbers=("S",),
)
