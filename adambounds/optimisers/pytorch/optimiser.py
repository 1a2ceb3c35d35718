"""A live ``torch.optim`` optimiser, read as an algorithm and inspected for whatever would make it another."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from adambounds.errors import refuse
from adambounds.optimisers.following import FollowSchedule
from adambounds.optimisers.parameters import Objections
from adambounds.optimisers.pytorch.tensors import require_real, stored, tensor_objections, trained

_KINDS = ("Adam", "AdamW", "RMSprop", "SGD")
_IN_ANY_GROUP = ("weight_decay", "amsgrad", "decoupled_weight_decay", "maximize", "centered", "nesterov")
_HYPERPARAMETERS = ("lr", "initial_lr", "betas", "alpha", "eps", "momentum", "dampening", *_IN_ANY_GROUP)
_FIRST_MOMENTS = ("exp_avg", "momentum_buffer")


class LiveOptimiser:
    """``settings`` holds the first group's hyperparameters, and whatever any other group switches on."""

    def __init__(self, optimiser: Optimizer) -> None:
        self.kind = type(optimiser).__name__
        if self.kind not in _KINDS or type(optimiser).__module__ != f"torch.optim.{self.kind.lower()}":
            kinds = "torch.optim.Adam, AdamW, RMSprop or SGD"
            raise refuse("optimiser", self.kind, f"must be {kinds} itself: a subclass may step otherwise")
        self.optimiser = optimiser
        self.tensors: list[Tensor] = [t for group in optimiser.param_groups for t in group["params"]]
        require_real(self.tensors)
        self.trained = trained(self.tensors)
        self.arrays = stored(self.trained)
        moving = set(self.trained)
        self.groups = [group for group in optimiser.param_groups if moving.intersection(group["params"])]
        self.each_group = [_hyperparameters(group) for group in self.groups]
        switched_on = {name: max(group.get(name, 0) for group in self.each_group) for name in _IN_ANY_GROUP}
        self.settings = self.each_group[0] | switched_on
        self.states = [optimiser.state.get(tensor, {}) for tensor in self.trained]
        self.counts = {float(state.get("step", 0)) for state in self.states}
        every_v = [state.get("exp_avg_sq", state.get("square_avg", torch.zeros(1))) for state in self.states]
        self.second_moments = {float(end) for v in every_v for end in v.aminmax()}  # each tensor's extremes
        after_step = optimiser._optimizer_step_post_hooks.values()
        self.follower = next((hook for hook in after_step if type(hook) is FollowSchedule), None)

    def keywords(self) -> dict[str, Any]:
        """The arguments of ``SGD`` or ``Adam``, but for lr and the schedule. RMSprop is an Adam too."""
        x = self.settings
        if self.kind == "SGD":
            return {"momentum": x["momentum"], "weight_decay": x["weight_decay"]}
        return {
            "betas": x.get("betas") or (0, x["alpha"]),
            "eps": x["eps"],
            "weight_decay": x["weight_decay"],
            "decoupled": bool(x["decoupled_weight_decay"]) or self.kind == "AdamW",
            "amsgrad": bool(x["amsgrad"]),
            "bias_correction": self.kind != "RMSprop" and not self._is_past_correction(),
            "v_init": min(self.second_moments),
        }

    def objections(self) -> Objections:
        differ = [name for name in _HYPERPARAMETERS if len({g.get(name) for g in self.each_group}) > 1]
        stale = any(tensor.grad is not None and tensor.grad.any() for tensor in self.trained)
        return {
            "initial state": self._state_objection(),
            "one set of settings": f"the parameter groups differ in {', '.join(differ)}" if differ else "",
            "plain steps": self._step_objection(),
            **tensor_objections(self.tensors),
            "no stale gradient": "a .grad is left from before; call zero_grad() first" if stale else "",
            "minimises": "negate the loss instead of maximize=True" if self.settings["maximize"] else "",
        }

    def _state_objection(self) -> str:
        moments = [state.get(name) for state in self.states for name in _FIRST_MOMENTS]
        if any(m is not None and m.any() for m in moments) or len(self.second_moments) > 1:
            return "m must be 0 and v the same everywhere; check before the first step"
        if "betas" in self.settings and self.counts != {0} and not self._is_past_correction():
            return "the step count is not 0; check before the first step"
        return ""

    def _is_past_correction(self) -> bool:
        """Whether the step count is preset so high that both bias corrections are 1."""
        count = min(self.counts)
        return count > 0 and all(1 - beta ** (count + 1) == 1 for beta in self.settings["betas"])

    def _step_objection(self) -> str:
        optimiser, x = self.optimiser, self.settings
        shared = import_module("torch.optim.optimizer")
        after_step = list(optimiser._optimizer_step_post_hooks.values())
        if optimiser._optimizer_step_pre_hooks or after_step not in ([], [self.follower]):
            return "a step hook is registered"
        if shared._global_optimizer_pre_hooks or shared._global_optimizer_post_hooks:
            return "a step hook is registered for all optimisers"
        if replaced := replaced_methods(optimiser, ("step", "zero_grad", "_init_group")):
            return f"{replaced[0]} has been replaced"
        variants = ["centered", "momentum"] if self.kind == "RMSprop" else []
        if x.get("momentum"):  # without it, these do nothing
            variants += ["nesterov", "dampening"]
        if used := [name for name in variants if x.get(name)]:
            return f"no theorem here is about {self.kind} with {used[0]} = {x[used[0]]}"
        return ""


def _hyperparameters(group: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a parameter group, as plain numbers: PyTorch allows tensors in their place."""

    def plain(value: Any) -> Any:
        if isinstance(value, tuple | list):
            return tuple(map(plain, value))
        return value.item() if hasattr(value, "item") else value

    return {name: plain(group[name]) for name in _HYPERPARAMETERS if name in group}


def replaced_methods(owner: object, names: Sequence[str]) -> list[str]:
    """The methods that run code from outside PyTorch, under however many wrappers, or another object's."""
    home = Path(torch.__file__).parent

    def is_original(method: object) -> bool:
        code = getattr(method, "__code__", None)
        if code is None or not Path(code.co_filename).is_relative_to(home):
            return False
        wrapped = getattr(method, "__wrapped__", None)
        return getattr(method, "__self__", owner) is owner and (wrapped is None or is_original(wrapped))

    return [name for name in names if hasattr(owner, name) and not is_original(getattr(owner, name))]
