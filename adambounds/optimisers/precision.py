"""Whether a float format is fine enough for a run to follow the exact one that a theorem is about."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from flint import arb

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm
from adambounds.algorithms.schedules import Schedule
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact
from adambounds.optimisers.following import factor
from adambounds.start import second_moment_limit
from adambounds.theorems.result import Result

MAX_DISTORTION = 1e-3
"""The share of 1 - beta1 or 1 - beta2 that one rounding may change."""

MAX_STEP_ERROR = 0.05
"""The share of a step that rounding may change. A run then stalls only below 0.25% of its bound."""

LARGEST_TORCH_COUNT = 2**24
"""PyTorch counts steps in a float32."""


class Stored(NamedTuple):
    """One array of parameters: its library's ``finfo``, and its values in a flat float64 array."""

    info: np.finfo
    values: np.ndarray


def dtype_objection(arrays: Sequence[Stored], algorithm: Algorithm, result: Result | None) -> str:
    """Why rounding would spoil the run; empty if it would not. Steps are judged only given a ``result``."""
    for info in {array.info.dtype: array.info for array in arrays}.values():
        objection = _hyperparameter_objection(info, algorithm)
        if result and not objection:
            as_coarse = [values for other, values in arrays if float(other.eps) >= float(info.eps)]
            with np.errstate(over="ignore"):
                norm = math.hypot(*map(np.linalg.norm, as_coarse))
            objection = _step_objection(info, norm, result)
        if objection:
            return f"{info.dtype} {objection}{'; use float64' if info.bits < 64 else ''}"
    return ""


def coarse_formats(result: Result) -> list[str]:
    """Those of float32 and float64 that would spoil a run from the setting's start, or else from 0."""
    assert result.algorithm
    start = result.setting.start or (0,)
    norm = np.array([math.hypot(*start) * math.sqrt(min(float(result.setting.d), 1e300) / len(start))])
    formats = {name: [Stored(np.finfo(name), norm)] for name in ("float32", "float64")}
    return [name for name, arrays in formats.items() if dtype_objection(arrays, result.algorithm, result)]


def _hyperparameter_objection(info: np.finfo, algorithm: Algorithm) -> str:
    """Why this format would make another algorithm of it; empty if it would not."""
    for name, value in {"lr": algorithm.lr, **algorithm.numbers()}.items():
        if name in ("lr", "eps", "v_init") and value and not float(info.tiny) <= value <= float(info.max):
            return f"cannot hold {name} = {value}"
    if not isinstance(algorithm, Adam):
        return ""
    spacing = float(info.eps) / 2  # of the floats just below 1
    least = spacing / MAX_DISTORTION
    if algorithm.kappa < least:
        kappa = max(float(algorithm.kappa), 1e-300)
        error = abs(round(kappa / spacing) * spacing / kappa - 1)
        harm = f"makes 1 - beta2 {error:.1%} off" if error > MAX_DISTORTION else "rounds away the decay of v"
        return f"{harm}, and is sound only if 1/(1 - beta2) is at most {int(1 / least)}"
    if 1 - float(algorithm.beta1) < 2 * least:
        return f"cannot tell beta1 = {algorithm.beta1} from 1 well enough"
    return ""


def counter_objection(algorithm: Algorithm, T: Exact, largest_count: int) -> str:
    """A step counter stops at ``largest_count``. The bias corrections must have died away by then."""
    if not (isinstance(algorithm, Adam) and algorithm.bias_correction and largest_count < T):
        return ""
    slowest = min(float(algorithm.kappa), 1 - float(algorithm.beta1))
    if math.exp(-slowest * largest_count) <= MAX_DISTORTION:
        return ""
    return f"counts only {largest_count} steps, and the bias correction would then stay on; lower the betas"


def _step_objection(info: np.finfo, norm: float, result: Result) -> str:
    """Why rounding parameters of this norm would lose the steps that ``result`` counts on; empty if not.

    A run meets its bound by bringing the gradient norm down to the bound's root. So the step at that norm,
    which for Adam is about lr |g| / sqrt(v), must be far longer than one rounding of the parameters. They
    are taken to be as large as descending such a slope can make them.
    """
    setting, algorithm = result.setting, result.algorithm
    assert algorithm
    with precision(64):
        x = SimpleNamespace(**setting.balls())
        slope = result.ball("bound").sqrt()
        if setting.grad_norm:
            slope = slope.min(x.grad_norm)
        steepest = slope.max(x.grad_norm)
        if isinstance(algorithm, Adam):
            if not second_moment_limit(x, steepest) < MAX_DISTORTION * float(info.max):
                return "cannot hold the squared gradients"
            if not _divisor(algorithm, x, slope) ** 2 * algorithm.kappa.ball() > float(info.tiny):
                return "rounds the squared gradients to 0"
        lr = algorithm.lr.ball() * _mean_factor(algorithm.schedule, setting.values["T"])
        step, longest = (lr * g / _divisor(algorithm, x, g) for g in (slope, steepest))
        size = norm + (x.gap / slope).min(x.T * longest)
        rounding = (size + float(info.tiny)) * float(info.eps) / 2
        if rounding < MAX_STEP_ERROR * step:
            return ""
        return f"rounds away steps of about {float(step):.2g} from parameters of norm up to {float(size):.3g}"


def _divisor(algorithm: Algorithm, x: SimpleNamespace, gradient_norm: arb) -> arb:
    """About the most that the algorithm divides a coordinate by, where the gradient has this norm."""
    if not isinstance(algorithm, Adam):
        return arb(1)
    square = second_moment_limit(x, gradient_norm)
    if hasattr(x, "C_coord"):
        square = square.min(x.C_coord + gradient_norm**2)
    return (algorithm.v_init.ball() + square).sqrt() + algorithm.eps.ball()


def _mean_factor(schedule: Schedule | None, T: Exact) -> float:
    if schedule is None:
        return 1
    if schedule.factors:
        return math.fsum(schedule.factors[: int(T)]) / int(T)
    steps = min(float(T), 1e300)
    return float(factor(np, schedule, np.linspace(1, steps, 100), steps).mean())
