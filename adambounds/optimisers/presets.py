"""PyTorch's and optax's own Adam, preset to be Algorithm 1 with a result's settings.

Two changes to the initial state suffice: the second moment starts at v_init, and the step count starts so
high that both bias corrections are exactly 1.
"""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import Any, NamedTuple

from adambounds.arithmetic.exact import Exact, exact
from adambounds.errors import InputError, refuse
from adambounds.theorems.result import Answer, Result

PRESET_STEP = 1e30  # a float32 that counting no longer changes, and at which beta ** step is 0
MAX_DISTORTION = 1e-3
"""The share of 1 - beta2, or of a step of length lr, that one rounding may change."""

Storage = tuple[Any, float]
"""An array's ``finfo``, and its largest absolute value."""


class _Certified(NamedTuple):
    lr: float
    beta1: float
    beta2: float
    eps: float
    v_init: float
    T: Exact
    d: Exact

    @classmethod
    def read(cls, result: Result | Answer) -> _Certified:
        result = result.best if isinstance(result, Answer) else result
        if not isinstance(result, Result):
            raise refuse("result", result, "must be what bound, horizon or best_bound returned")
        if not result.guaranteed:
            raise InputError(f"the result certifies no stepsize: {result.reason}")
        x, lr = result.setting, result.request.lr or result.rational("alpha") or exact(result.alpha)
        T = x.values["T"]
        for name, value in {"lr": lr, "eps": x.eps, "v_init": x.v_init}.items():
            if not float(value):
                raise refuse(name, value, "is too small for any dtype to hold")
        return cls(float(lr), float(x.beta1), 1 - float(1 / T), float(x.eps), float(x.v_init), T, x.d)

    def check(self, count: int, storage: Iterable[Storage]) -> None:
        if count != self.d:
            raise refuse(
                "parameters", f"{count} numbers", f"must be d = {self.d}, as in the result's setting"
            )
        for info, largest in storage:
            if objection := dtype_objection((info, largest), self, self.T):
                raise refuse("dtype", info.dtype, objection)


def dtype_objection(storage: Storage, settings: Any, T: Exact) -> str:
    """Why rounding would make another algorithm of these lr, beta1, eps and v_init; empty if it would not."""
    info, largest = storage
    if objection := _beta2_objection(info, T):
        return objection
    for name in ("lr", "eps", "v_init"):
        value = getattr(settings, name)
        if value and not float(info.tiny) <= float(value) <= float(info.max):
            return f"cannot hold {name}"
    if 1 - float(settings.beta1) < float(info.eps) / MAX_DISTORTION:
        return f"cannot tell beta1 = {settings.beta1} from 1 well enough"
    if not largest * float(info.eps) <= MAX_DISTORTION * float(settings.lr):
        lr, cure = float(settings.lr), "; use float64" * (info.bits < 64)
        return f"rounds away steps of lr = {lr:.3g} from a parameter of size {largest:.3g}{cure}"
    return ""


def torch_storage(tensor: Any) -> Storage:
    return _library("torch").finfo(tensor.dtype), float(tensor.detach().abs().max()) if tensor.numel() else 0


def _beta2_objection(info: Any, T: Exact) -> str:
    """Why the float format with this ``finfo`` distorts beta2 = 1 - 1/T; empty if it does not."""
    spacing = float(info.eps) / 2  # of the floats just below 1
    if not exact(MAX_DISTORTION / spacing) < T:
        return ""
    horizon = min(float(T), 1e300)
    error = abs(round(1 / (horizon * spacing)) * spacing * horizon - 1)
    harm = (
        f"makes 1 - beta2 = 1/T {error:.1%} off" if error > MAX_DISTORTION else "rounds away the decay of v"
    )
    cure = "use float64" if spacing > 2**-53 else "no dtype serves so long a horizon"
    return f"{harm} at T = {T}, and is sound only up to T = {int(MAX_DISTORTION / spacing)}; {cure}"


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}: install adambounds[{name}]", name=name) from None


def trained(tensors: list[Any]) -> list[Any]:
    """All but the frozen ones. If none requires a gradient, the caller sets the gradients by hand."""
    return [tensor for tensor in tensors if tensor.requires_grad] or tensors


def torch_adam(result: Result | Answer, parameters: Iterable[Any]) -> Any:
    """A ``torch.optim.Adam`` over the tensors ``parameters``. Take T - 1 steps, each on a fresh batch."""
    torch, x = _library("torch"), _Certified.read(result)
    tensors = [parameters] if isinstance(parameters, torch.Tensor) else list(parameters)
    tensors = [item[1] if isinstance(item, tuple) else item for item in tensors]  # named_parameters()
    if not all(isinstance(tensor, torch.Tensor) and tensor.is_floating_point() for tensor in tensors):
        raise InputError("parameters must be real floating-point tensors, not groups: all share one lr")
    if len(set(tensors)) < len(tensors):
        raise InputError("parameters must not hold the same tensor twice")
    x.check(sum(t.numel() for t in trained(tensors)), map(torch_storage, tensors))
    optimiser = torch.optim.Adam(tensors, lr=x.lr, betas=(x.beta1, x.beta2), eps=x.eps)
    for tensor in tensors:
        optimiser.state[tensor] = {
            "step": torch.tensor(PRESET_STEP, dtype=torch.float32, device="cpu"),
            "exp_avg": torch.zeros_like(tensor),
            "exp_avg_sq": torch.full_like(tensor, x.v_init),
        }
    return optimiser


def optax_adam(result: Result | Answer) -> Any:
    """An optax transformation. Its ``init`` checks the dtype and the number of parameters."""
    optax, jax, x = _library("optax"), import_module("jax"), _Certified.read(result)
    adam, jnp = optax.adam(x.lr, b1=x.beta1, b2=x.beta2, eps=x.eps), jax.numpy

    def storage(array: Any) -> Storage:
        traced = isinstance(largest := jnp.abs(array).max(initial=0), jax.core.Tracer)  # no values under jit
        return jnp.finfo(array.dtype), 0 if traced else float(largest)

    def init(parameters: Any) -> Any:
        arrays = [jnp.asarray(leaf) for leaf in jax.tree.leaves(parameters)]
        if not all(jnp.issubdtype(array.dtype, jnp.floating) for array in arrays):
            raise InputError("parameters must be real floating-point arrays")
        x.check(sum(array.size for array in arrays), map(storage, arrays))
        moments, *rest = adam.init(parameters)
        # The largest int32 would leave a bias correction from T = 1e8, and a float32 would round beta2.
        nu = jax.tree.map(lambda zeros: zeros + x.v_init, moments.nu)
        return moments._replace(count=jnp.asarray(PRESET_STEP, float), nu=nu), *rest

    return optax.GradientTransformation(init, adam.update)
