"""PyTorch's and optax's own Adam, set to be the algorithm that a result is about.

Stock Adam needs only its hyperparameters. Without bias correction, as in Algorithm 1, two changes to the
initial state suffice: the second moment starts at v_init, and the step count starts so high that both
corrections are exactly 1.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from adambounds.algorithms.adam import Adam
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.bounds.answer import Answer
from adambounds.errors import InputError, refuse
from adambounds.optimisers import library
from adambounds.optimisers.following import FollowSchedule, factor
from adambounds.optimisers.parameters import start_objections
from adambounds.optimisers.precision import LARGEST_TORCH_COUNT, Stored, counter_objection, dtype_objection
from adambounds.theorems.result import Result

if TYPE_CHECKING:
    import optax
    import torch

PRESET_STEP = 1e30  # a float32 that counting no longer changes, and at which beta ** step is 0
_LARGEST_OPTAX_COUNT = 2**31 - 1


def torch_adam(
    result: Result | Answer, parameters: Iterable[torch.Tensor], *, weight_decay: Numeral | None = None
) -> torch.optim.Adam:
    """A ``torch.optim.Adam`` over the tensors ``parameters``. Take T - 1 steps, each on a fresh batch.

    If the result has a schedule, the optimiser follows it by itself. If the constants include a ridge, give
    it as ``weight_decay``, or give 0 to say that the loss contains it.
    """
    from adambounds.optimisers.pytorch.tensors import require_real, stored, tensor_objections, trained

    torch = library("torch")
    result, adam = _certified(result, LARGEST_TORCH_COUNT)
    if not isinstance(parameters, Iterable):
        raise refuse("parameters", type(parameters).__name__, "must be tensors, such as module.parameters()")
    tensors = [parameters] if isinstance(parameters, torch.Tensor) else list(parameters)
    tensors = [item[-1] if isinstance(item, tuple) else item for item in tensors]  # named_parameters()
    require_real(tensors)
    _require_suitable(stored(trained(tensors)), result, *tensor_objections(tensors).values())
    optimiser = torch.optim.Adam(
        tensors,
        lr=float(adam.lr),
        betas=(float(adam.beta1), 1 - float(adam.kappa)),
        eps=float(adam.eps),
        weight_decay=_read_decay(weight_decay, result.setting.ridge or exact(0)),
    )
    if adam.v_init or not adam.bias_correction:
        for tensor in tensors:
            optimiser.state[tensor] = {
                "step": torch.tensor(_first_count(adam), dtype=torch.float32, device="cpu"),
                "exp_avg": torch.zeros_like(tensor),
                "exp_avg_sq": torch.full_like(tensor, float(adam.v_init)),
            }
    if adam.schedule:
        FollowSchedule(float(adam.lr), adam.schedule, int(result.setting.values["T"])).attach(optimiser)
    return optimiser


def _read_decay(given: Numeral | None, ridge: Exact) -> float:
    if given is None and ridge:
        message = f"the constants include a ridge: give weight_decay={ridge}, or 0 if the loss contains it"
        warnings.warn(message, stacklevel=3)
    decay = 0.0 if given is None else float(exact(given, "weight_decay"))
    if decay not in (0, float(ridge)):
        raise refuse("weight_decay", given, f"must be 0, or the ridge that the constants include ({ridge})")
    return decay


def optax_adam(result: Result | Answer) -> optax.GradientTransformation:
    """An optax transformation. Its ``init`` checks the parameters, under ``jit`` when it runs.

    If the constants include a ridge, the loss must contain it.
    """
    optax, jax = library("optax"), import_module("jax")
    result, adam = _certified(result, _LARGEST_OPTAX_COUNT)
    jnp, T = jax.numpy, result.setting.values["T"]
    if adam.schedule and T > _LARGEST_OPTAX_COUNT:
        raise refuse("T", T, f"optax can follow a schedule for only {_LARGEST_OPTAX_COUNT} steps")
    lr, schedule = float(adam.lr), adam.schedule
    rate = (lambda count: lr * factor(jnp, schedule, count + 1, int(T))) if schedule else lr
    plain = optax.adam(rate, b1=float(adam.beta1), b2=1 - float(adam.kappa), eps=float(adam.eps))

    def init(parameters: Any) -> Any:
        zero = _checked_zero(jax.tree.leaves(parameters), result)
        moments, *rest = plain.init(parameters)
        if adam.v_init or not adam.bias_correction:
            # The largest int32 would leave a bias correction from T = 1e8, and a float32 would round beta2.
            nu = jax.tree.map(lambda zeros: zeros + float(adam.v_init), moments.nu)
            moments = moments._replace(count=jnp.asarray(_first_count(adam), float), nu=nu)
        return moments._replace(count=moments.count + zero), *rest

    return optax.GradientTransformation(init, plain.update)


def _checked_zero(leaves: Sequence[Any], result: Result) -> Any:
    """0, once the parameters have passed. Under jit the state depends on it, so the check is not dropped."""
    import jax

    if not leaves:  # the placeholder with which optax.tree_utils finds the shape of a state
        return 0
    arrays = [jax.lax.stop_gradient(jax.numpy.asarray(leaf)) for leaf in leaves]
    if not all(jax.numpy.issubdtype(array.dtype, jax.numpy.floating) for array in arrays):
        raise InputError("parameters must be real floating-point arrays")
    dtypes = [array.dtype for array in arrays]

    def check(*octets: Any) -> np.int8:
        values = [np.asarray(part).view(dtype) for part, dtype in zip(octets, dtypes, strict=True)]
        _require_suitable([Stored(jax.numpy.finfo(x.dtype), x.astype(float)) for x in values], result)
        return np.int8(0)

    # As bytes, since a callback outside the caller's enable_x64 would receive float64 as float32.
    octets = [array.ravel().view(np.uint8) for array in arrays]
    if not any(isinstance(part, jax.core.Tracer) for part in octets):
        return check(*octets)
    return jax.pure_callback(check, jax.ShapeDtypeStruct((), np.int8), *octets, vmap_method="sequential")


def _certified(given: Result | Answer, largest_count: int) -> tuple[Result, Adam]:
    result = given.best if isinstance(given, Answer) else given
    if not isinstance(result, Result):
        raise refuse("result", result, "must be what bound, horizon or best_bound returned")
    if not result.guaranteed:
        raise InputError(f"the result certifies no stepsize: {result.reason}")
    adam = result.algorithm
    if type(adam) is not Adam or adam.clip or adam.amsgrad or adam.weight_decay:
        raise refuse("result", result.label, f"is a guarantee for {adam!r}, and says nothing about Adam")
    for name in ("lr", "eps", "v_init"):
        if (value := getattr(adam, name)) and not 0 < float(value) < np.inf:
            raise refuse(name, value, "is beyond the range of every dtype")
    if objection := counter_objection(adam, result.setting.values["T"], largest_count):
        raise InputError(f"the library {objection}")
    if result.vacuous:
        message = f"the bound {result.text('bound')} is vacuous: the start already meets it"
        warnings.warn(message, stacklevel=3)
    return result, adam


def _first_count(adam: Adam) -> float:
    return 0 if adam.bias_correction else PRESET_STEP


def _require_suitable(arrays: Sequence[Stored], result: Result, *objections: str) -> None:
    """Refuse parameters for one of the given ``objections``, for their start or for their dtype."""
    assert result.algorithm
    objections += tuple(start_objections(arrays, result.setting).values())
    if objection := next(filter(None, objections), "") or dtype_objection(arrays, result.algorithm, result):
        raise InputError(f"parameters: {objection}")
