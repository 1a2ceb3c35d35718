"""The module and the loss that ``from_torch`` read, kept so that a later check can tell if they changed."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")


class Script:
    """Its loss has no ridge, so a ridge in the constants must come from the optimiser's weight decay."""

    def __init__(self, module: Module, loss: object) -> None:
        from torch.nn import Module

        self.parts = [part for part in (module, loss) if isinstance(part, Module)]
        self.is_summed = getattr(loss, "reduction", None) == "sum"
        self.as_read = self._outline()

    def objection(self, trained: Sequence[Tensor]) -> str:
        if self._outline() != self.as_read:
            return "the module or the loss has been changed since from_torch read it; call from_torch again"
        if not set(trained) <= set(self.parts[0].parameters()):
            return "the optimiser holds tensors that are not those of the module that from_torch read"
        return ""

    def _outline(self) -> list[object]:
        """All but the trained values, which are compared with the start, and the mode, which a loop sets."""
        layers = [layer for part in self.parts for layer in part.modules()]
        return [
            (
                type(layer),
                {name: x for name, x in vars(layer).items() if _is_option(x) and name != "training"},
                ("forward" in vars(layer), count_hooks(layer)),
                [name for name, _ in layer.named_buffers(recurse=False)],
                [
                    x.requires_grad or x.detach().double().sum().item()
                    for x in layer.parameters(recurse=False)
                ],
            )
            for layer in layers
        ]


def script_of(problem: object) -> Script | None:
    """That of what ``from_torch`` returned, or of a fit to it."""
    return getattr(getattr(problem, "problem", problem), "script", None)


def count_hooks(layer: Module) -> int:
    """Its own, and those that are registered for all modules."""
    from torch.nn.modules import module as shared

    return sum(len(getattr(layer, hooks)) + len(getattr(shared, f"_global{hooks}")) for hooks in _HOOKS)


@contextmanager
def private_randomness(seed: int) -> Iterator[None]:
    """Seed PyTorch, numpy and Python, any of which a transform may use, and put their states back."""
    import torch

    states = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng():
            torch.manual_seed(seed % 2**63)
            np.random.seed(seed % 2**32)
            random.seed(seed)
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _is_option(value: object) -> bool:
    return isinstance(value, int | float | str)
