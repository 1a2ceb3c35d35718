"""The optimisers that the SGD bound is about."""

from collections.abc import Iterator, Mapping
from typing import Any

from adambounds.algorithms.base import Algorithm
from adambounds.algorithms.sgd import SGD
from adambounds.arithmetic.exact import Exact
from adambounds.setting import Setting
from adambounds.theorems.claims import OURS, Family, Hypothesis, Identity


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
