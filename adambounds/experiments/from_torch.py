"""A problem from the module, the loss and the dataset of a PyTorch script."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from adambounds.arithmetic.exact import Numeral
from adambounds.arithmetic.reading import integer, nonnegative, read_seed
from adambounds.problems.models.model import MAX_BATCH, Model

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module
    from torch.utils.data import Dataset

    from adambounds.experiments.networks import NetworkFit


def from_torch(
    module: Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    dataset: Dataset | tuple[Tensor, Tensor],
    *,
    batch: Numeral,
    weight_decay: Numeral = 0,
    probe_steps: Numeral = 1000,
    seed: Numeral = 0,
) -> Model | NetworkFit:
    """The problem of minimising ``loss(module(inputs), targets)``, from the module's present parameters.

    A linear module with a standard loss gives a ``Model``, whose constants are proved. Anything else gives
    a ``NetworkFit``, an estimate from runs of ``probe_steps`` steps, whose ``reason`` says what prevented a
    proof. ``weight_decay`` is the optimiser's coupled decay, which adds a ridge to the objective.
    The module, the loss and the random state are left as they were.
    """
    from adambounds.optimisers.pytorch.linear import NotProvable, linear_model
    from adambounds.optimisers.pytorch.script import Script

    script = Script(module, loss, dataset)
    size, l2 = integer(batch, "batch", 1, MAX_BATCH), nonnegative(weight_decay, "weight_decay")
    steps, seed = integer(probe_steps, "probe_steps", 1, 10**6), read_seed(seed)
    try:
        return linear_model(script, size, l2)
    except NotProvable as obstacle:
        reason = str(obstacle)
    from adambounds.experiments.networks import fit_network

    return fit_network(script, batch=size, l2=l2, steps=steps, seed=seed, reason=reason)
