"""The optimisers that the stock bound is about, and the statistic of a run that has a schedule."""

from collections.abc import Iterator, Mapping
from typing import Any

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm
from adambounds.algorithms.schedules import Schedule, read_schedule
from adambounds.arithmetic.exact import Exact, complement
from adambounds.errors import refuse
from adambounds.setting import Setting
from adambounds.theorems.claims import OURS, Family, Hypothesis, Identity, Statistic
from adambounds.theorems.result import Result

WEIGHTED_MEAN = Statistic(
    "squared_weighted_mean",
    "the square of the mean gradient norm, weighted by the learning rate",
    "sum_{t<=T} lr_t |grad f(theta_t)| / sum_{t<=T} lr_t",
    "weighted_norm",
    2,
)


class StockAdam(Family):
    name = "stock Adam"
    description = "PyTorch's, at its defaults unless stated; RMSprop if there is no bias correction"
    reads = ("beta1", "eps")

    def hypotheses(self, algorithm: Algorithm, T: Exact) -> Iterator[Hypothesis]:
        if not isinstance(algorithm, Adam):
            yield Hypothesis("Adam or RMSprop", "fails", f"this is {algorithm.name}")
            return
        x, that = algorithm, Hypothesis.that
        yield that("T >= 10", T >= 10, f"the run has {T} steps")
        yield that("v starts at 0", not x.v_init, f"it starts at {x.v_init}")
        yield that(
            "bias correction, or no momentum",
            x.bias_correction or not x.beta1,
            "the momentum is not divided by 1 - beta1^t",
        )
        yield that("beta1 < beta2", x.kappa < complement(x.beta1, "beta1"), "m remembers for longer than v")
        decay = "put the penalty in the loss and its constants"
        if x.decoupled:
            decay = "AdamW pulls the weights towards 0, so no bound in these constants can hold for it"
        yield that("no weight decay", not x.weight_decay, decay)
        yield that("no AMSGrad", not x.amsgrad, "the proof needs v to forget, and its maximum does not")
        yield that("no clipping", not x.clip, "a clipped gradient is biased")
        if x.schedule and x.schedule.factors:
            yield that(
                "a factor for each step",
                len(x.schedule.factors) + 1 >= T and any(x.schedule.factors[: int(T)]),
                f"the {len(x.schedule.factors)} factors end before the run, or are all 0 during it",
            )

    def question(self, algorithm: Adam, setting: Setting) -> tuple[Setting, dict[str, Any]]:
        options = {name: getattr(algorithm, name) for name in ("lr", "beta2", "schedule", "bias_correction")}
        return setting.replace(beta1=algorithm.beta1, eps=algorithm.eps), options

    def member(self, setting: Setting, choices: Mapping[str, Any]) -> Adam:
        return Adam().replace(beta1=setting.beta1, eps=setting.eps, **choices)

    def settings(self, result: Result) -> dict[str, str | None]:
        if not isinstance(adam := result.algorithm, Adam):
            return {}
        shown = {name: str(getattr(adam, name)) for name in ("beta1", "beta2", "eps")}
        return {**shown, "schedule": str(adam.schedule or "constant")}

    def named(self, options: Mapping[str, Any]) -> tuple[str, str]:
        if options.get("bias_correction") is False:  # the defaults are still Adam's
            usual = f"lr = {Adam().lr} and beta2 = {Adam().beta2} unless stated"
            return "RMSprop", f"Adam with neither momentum nor bias correction; {usual}"
        return self.name, "PyTorch's, v starting at 0, at its defaults unless stated"


IDENTITY = Identity(
    "stock", "the stock bound", OURS, StockAdam(), "3.1 to 3.3; in expectation p = 0 and a bounded variance"
)


def read_saved_schedule(value: Any, name: str) -> Schedule:
    """A saved file's factors arrive as text."""
    try:
        schedule = read_schedule([float(factor) for factor in value] if isinstance(value, list) else value)
    except (TypeError, ValueError):
        schedule = None
    if schedule is None:
        raise refuse(name, value, "must be warmup:STEPS, cosine, cosine:STEPS or a list of factors")
    return schedule
