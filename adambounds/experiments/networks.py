"""Constants for any PyTorch module, fitted by autograd to its real minibatches along two probe runs.

The objective is the mean of the loss over random batches, plus the ridge. A batch's gradient is unbiased for
it whatever the module does, be it dropout, batch normalisation or weighting the classes.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.utils.data import default_collate

from adambounds.arithmetic.exact import Exact, Numeral
from adambounds.document import Block, Documented, Paragraph
from adambounds.errors import InputError, refuse
from adambounds.optimisers.pytorch.loader import fixed_rows
from adambounds.optimisers.pytorch.script import Script, apply_loss, private_randomness, users_code
from adambounds.optimisers.pytorch.tensors import stored
from adambounds.problems.conversions import rounded_up
from adambounds.problems.descriptions import refuse_changes
from adambounds.setting import Setting
from adambounds.version import __version__

PROBE_RATES = (1e-3, 1e-2)
_CHECKPOINTS = 8  # in each probe run
_PAIRS = 32  # of batches, for the noise at a checkpoint; four times as many at the start
_CURVATURE_BATCHES = 16
_POWER_STEPS = 20


@dataclass(frozen=True, repr=False, eq=False)
class NetworkFit(Documented):
    """The largest curvature and noise that the probe runs met. Whatever is built on them is an estimate."""

    fitted: Setting
    script: Script
    batch: int
    probe_steps: int
    reason: str
    """Why the constants could not be proved."""

    @property
    def n(self) -> int:
        return len(self.script.dataset)

    def setting(self, **parameters: Numeral | None) -> Setting:
        """The fitted constants, with the given T, delta, beta1, eps and v_init."""
        refuse_changes(parameters, "call from_torch again", d=self.fitted.d, ridge=self.fitted.ridge or 0)
        return self.fitted.replace(**parameters)

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "inputs": {"rows": str(self.n), "batch": str(self.batch), "probe steps": str(self.probe_steps)},
            "source": "fitted",
            "reason": self.reason,
            "setting": self.fitted.as_dict(),
        }

    def blocks(self) -> list[Block]:
        method = (
            f"No constants could be proved, as {self.reason}. These are the largest seen in runs of Adam for "
            f"{self.probe_steps} steps, at lr = {' and '.join(map(str, PROBE_RATES))}, with batches of "
            f"{self.batch} from {self.n} rows. Another run may meet larger ones, and at a kink, such as "
            "ReLU's, no curvature bound holds. Results built on them are estimates, not guarantees."
        )
        return [*self.fitted.blocks(), Paragraph(method)]

    def __repr__(self) -> str:
        return f"<an estimate, fitted to probe runs, as {self.reason}: d={self.fitted.d}, batch={self.batch}>"


class Replica:
    """A private copy of the module and the loss, on batches drawn with replacement."""

    def __init__(self, script: Script, batch: int, l2: float) -> None:
        self.module, self.loss = copy.deepcopy((script.module, script.loss))
        self.parameters = [tensor for tensor in self.module.parameters() if tensor.requires_grad]
        self.dataset, self.rows, self.batch, self.l2 = script.dataset, fixed_rows(script.dataset), batch, l2

    def sample(self) -> Tensor:
        """The loss of a fresh batch, with the ridge."""
        drawn = torch.randint(len(self.dataset), (self.batch,))
        if self.rows:
            inputs, targets = self.rows[0][drawn], self.rows[1][drawn]
        else:
            inputs, targets = default_collate([self.dataset[row] for row in drawn.tolist()])
        device = self.parameters[0].device
        value = apply_loss(self.loss, self.module(inputs.to(device)), targets.to(device))
        if value < 0:
            raise refuse("loss", value.item(), "must not be negative, since 0 stands for its infimum")
        if self.l2:
            value = value + self.l2 / 2 * sum(tensor.square().sum() for tensor in self.parameters)
        return value

    def gradient(self, value: Tensor, **options: bool) -> Tensor:
        parts = torch.autograd.grad(value, self.parameters, materialize_grads=True, **options)
        return torch.cat([part.reshape(-1) for part in parts])

    def observe(self, pairs: int) -> dict[str, float]:
        """The constants that a sample of batches shows here, with 0 for the infimum.

        Two batches' gradients differ by x, with E x² = 2 E xi² and E x⁴ = 2 E xi⁴ + 6 (E xi²)².
        """
        value: float = 0
        mean = variance = fourth = np.zeros(1)
        for _ in range(pairs):
            values = self.sample(), self.sample()
            g, other = (self.gradient(v).cpu().double().numpy() for v in values)
            half_square = (g - other) ** 2 / 2
            value += (values[0].item() + values[1].item()) / (2 * pairs)
            mean = mean + (g + other) / (2 * pairs)
            variance = variance + half_square / pairs
            fourth = fourth + 2 * half_square**2 / pairs
        fourth = np.maximum(fourth - 3 * variance**2, variance**2)
        sampling_error = variance.sum() / (2 * pairs)  # what the noise adds to |mean|²
        grad_norm = math.sqrt(max(mean @ mean - sampling_error, sampling_error)) if value else 0
        moments = {"C": variance.sum(), "C_coord": variance.max(), "C4": fourth.sum()}
        return {"gap": value, "grad_norm": grad_norm, **moments, "L": self.curvature()}

    def curvature(self) -> float:
        """The norm of the Hessian on a sample of batches, by the power method."""
        value = sum(self.sample() for _ in range(_CURVATURE_BATCHES)) / _CURVATURE_BATCHES
        gradient = self.gradient(value, create_graph=True)
        if not gradient.requires_grad:
            return 0
        image, norm = torch.randn_like(gradient), 0.0
        for _ in range(_POWER_STEPS):
            image = self.gradient(gradient @ (image / image.norm()), retain_graph=True)
            before, norm = norm, image.norm().item()
            if not norm > before * 1.005:
                break
        return norm

    def train(self, lr: float, steps: int) -> Iterator[None]:
        """Run Adam, and pause at each checkpoint. They are denser early, where the run moves fastest."""
        optimiser = torch.optim.Adam(self.parameters, lr=lr)
        checkpoints = {math.ceil(steps * (k / _CHECKPOINTS) ** 2) for k in range(1, _CHECKPOINTS + 1)}
        for step in range(1, steps + 1):
            optimiser.zero_grad()
            self.sample().backward(inputs=self.parameters)
            optimiser.step()
            if step in checkpoints:
                yield


def fit_network(script: Script, *, batch: int, l2: Exact, steps: int, seed: int, reason: str) -> NetworkFit:
    originals = [tensor for tensor in script.module.parameters() if tensor.requires_grad]
    with private_randomness(seed), users_code():
        replica = Replica(script, batch, float(l2))
        _require_faithful(replica, script.module, originals)
        seen = [first := replica.observe(4 * _PAIRS)]
        for lr in PROBE_RATES:
            replica = Replica(script, batch, float(l2))
            seen += [replica.observe(_PAIRS) for _ in replica.train(lr, steps)]
    worst = {name: float(np.max([each[name] for each in seen])) for name in first}
    if not (all(map(math.isfinite, worst.values())) and worst["L"]):
        raise InputError(
            "the probe runs overflowed, or met no curvature: check the data, and that the loss is smooth"
        )
    gap, grad_norm = first["gap"], first["grad_norm"]
    L = max(worst["L"], grad_norm**2 / (2 * gap or math.inf))  # as |grad f|² <= 2 L gap
    constants = rounded_up(**worst | {"L": L * 1.001, "gap": gap, "grad_norm": grad_norm})
    start = np.concatenate([array.values for array in stored(originals)])
    fitted = Setting(**constants, d=len(start), start=start, ridge=l2, source="fitted")
    return NetworkFit(fitted, script, batch, steps, reason)


def _require_faithful(replica: Replica, module: Module, originals: Sequence[Tensor]) -> None:
    """The copy must compute what the module will in the user's loop, which calls its ``train``."""
    layers = zip(module.named_modules(), replica.module.train().modules(), strict=True)
    if idle := [name or "it" for (name, layer), copied in layers if layer.training != copied.training]:
        cure = "call its train() first (to keep a layer in eval mode, override that method)"
        raise refuse("module", type(module).__name__, f"{idle[0]} is not in training mode; {cure}")
    # A closure over the user's module would see it stand still while the copy trains.
    reached = torch.autograd.grad(replica.sample(), originals, allow_unused=True)
    if any(gradient is not None for gradient in reached):
        raise InputError(
            "the loss or a hook refers to the module's own parameters; give a ridge as weight_decay= instead"
        )
