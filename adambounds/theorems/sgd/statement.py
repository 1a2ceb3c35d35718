"""The SGD bound for the checker: its algorithms and its two routes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from adambounds.algorithms.base import Algorithm
from adambounds.algorithms.sgd import SGD
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.generated import Generated
from adambounds.setting import Setting
from adambounds.theorems.certificate import Statement
from adambounds.theorems.claims import MEAN_SQUARE, OURS, Claim, Family, Hypothesis, Identity


class PlainSGD(Family):
    name = "SGD"
    description = "no momentum, a constant lr"

    def hypotheses(self, algorithm: Algorithm, T: Exact) -> Iterator[Hypothesis]:
        if not isinstance(algorithm, SGD):
            yield Hypothesis("SGD", "fails", f"this is {algorithm.name}")
            return
        yield Hypothesis.that("T >= 10", T >= 10, f"the run has {T} steps")
        yield Hypothesis.that("no momentum", not algorithm.momentum, f"momentum is {algorithm.momentum}")
        yield Hypothesis.that("no clipping", not algorithm.clip, "a clipped gradient is biased")
        yield Hypothesis.that("constant lr", not algorithm.schedule, f"the schedule is {algorithm.schedule}")

    def question(self, algorithm: SGD, setting: Setting) -> tuple[Setting, dict[str, Any]]:
        return setting, {"lr": algorithm.lr}

    def member(self, setting: Setting, choices: Mapping[str, Any]) -> SGD:
        return SGD(lr=choices["lr"])


IDENTITY = Identity(
    "sgd", "the SGD bound", OURS, PlainSGD(), "3.1 to 3.3; in expectation p = 0, rho1 <= 1, rho2 <= 2"
)


def _definitions(route: str) -> Mapping[Any, Any]:
    from adambounds.theory import sgd

    return sgd.ROUTES[route]


STOPPED = Statement(
    identity=IDENTITY,
    route="stopped",
    claim=Claim(MEAN_SQUARE, "probability"),
    formulas=Generated("sgd-stopped", partial(_definitions, "stopped")),
    numbers=("G", "S"),
    conditions={
        "descent": "c > 0",
        "height": "gap + a + m < U",
        "locality": "p = 0, or a step is shorter than 1/Lp",
        "average": "S_needed < S",
    },
    heights=("U",),
)
MEAN = Statement(
    identity=IDENTITY,
    route="mean",
    claim=Claim(MEAN_SQUARE, "expectation"),
    formulas=Generated("sgd-mean", partial(_definitions, "mean")),
    numbers=("S",),
    conditions={"scope": "p = 0, rho1 <= 1 and rho2 <= 2", "descent": "c > 0", "average": "S_needed < S"},
)
