"""The paper's Algorithm 1, as the family that the paper's theorems and the sharp bound share."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.exact import Exact
from adambounds.setting import Setting
from adambounds.theorems.claims import Family, Hypothesis
from adambounds.theorems.result import Result

_SHARED = ("beta1", "eps", "v_init")  # with a setting


class Algorithm1(Family):
    name = "Algorithm 1"
    description = "Adam without bias correction, v starting at v_init"
    stepsizes = ("alpha_bar", "alpha")
    labels: ClassVar = {"alpha": "lr = alpha_bar/sqrt(T)", "beta2": "beta2 = 1 - 1/T"}
    reads = _SHARED
    height_at = "z_t"
    rescales = True

    def hypotheses(self, algorithm: Algorithm, T: Exact) -> Iterator[Hypothesis]:
        if not isinstance(algorithm, Adam):
            yield Hypothesis("Adam", "fails", f"this is {algorithm.name}")
            return
        x, that = algorithm, Hypothesis.that
        yield that("T >= 10", T >= 10, f"the run has {T} steps")
        yield that("beta2 = 1 - 1/T", x.kappa * T == 1, f"this beta2 suits T = {1 / x.kappa:.6g}, not {T}")
        yield that("v_init > 0", x.v_init, "the second moment starts at 0")
        yield that("no bias correction", not x.bias_correction, "the moments are divided by 1 - beta^t")
        yield that("no weight decay", not x.weight_decay, "put the penalty in the loss and its constants")
        yield that("no AMSGrad", not x.amsgrad, "the running maximum of v makes another algorithm")
        yield that("no clipping", not x.clip, "a clipped gradient is biased")
        yield that("constant lr", not x.schedule, f"the schedule is {x.schedule}")

    def question(self, algorithm: Adam, setting: Setting) -> tuple[Setting, dict[str, Any]]:
        return setting.replace(**{name: getattr(algorithm, name) for name in _SHARED}), {"lr": algorithm.lr}

    def member(self, setting: Setting, choices: Mapping[str, Any]) -> Adam:
        shared = {name: setting.values[name] for name in ("T", *_SHARED)}
        return Adam.algorithm_1(lr=choices["lr"], **shared)

    def settings(self, result: Result) -> dict[str, str | None]:
        setting, T = result.setting, result.setting.T
        beta2 = T and (f"1 - 1/{T}" if T > 10**16 else str(self.member(setting, {"lr": 1}).beta2))
        return {"beta2": beta2 or None, **{name: str(setting.values[name]) for name in _SHARED}}


ALGORITHM_1 = Algorithm1()
