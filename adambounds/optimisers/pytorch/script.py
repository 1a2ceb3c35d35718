"""The module, loss and data that ``from_torch`` read, kept so that a later check can tell if they changed."""

import random
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.modules import module as every_module
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset, default_collate

from adambounds.errors import InputError, refuse
from adambounds.optimisers.pytorch.loader import fixed_rows
from adambounds.optimisers.pytorch.tensors import checksum, require_real, tensor_objections

LossFunction = Callable[[Tensor, Tensor], Tensor]

_SAMPLED_ROWS = 16
_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")


class Script:
    """Its loss has no ridge, so a ridge in the constants must come from the optimiser's weight decay."""

    def __init__(self, module: Module, loss: LossFunction, dataset: object) -> None:
        if not isinstance(module, Module):
            raise refuse("module", type(module).__name__, "must be a torch.nn.Module")
        if not callable(loss) or isinstance(loss, type):
            raise refuse("loss", loss, "must be a function of outputs and targets, such as nn.MSELoss()")
        require_real(list(module.parameters()))
        if not any(tensor.requires_grad for tensor in module.parameters()):
            raise refuse("module", type(module).__name__, "must have a parameter that is not frozen")
        if objection := next(filter(None, tensor_objections(list(module.parameters())).values()), ""):
            raise refuse("module", type(module).__name__, objection)
        self.module, self.loss, self.dataset = module, loss, _read_dataset(dataset)
        self.as_read, self.checksum = self._outline(), self._data()
        self.is_repeatable = self._data() == self.checksum  # not if a transform has a generator of its own

    def objection(self, trained: Sequence[Tensor] = ()) -> str:
        if self._outline() != self.as_read:
            return "the module, its mode or the loss has changed since from_torch read it; call that again"
        if self.is_repeatable and self._data() != self.checksum:
            return "the data have been changed since from_torch read them; call from_torch again"
        if not set(trained) <= set(self.module.parameters()):
            return "the optimiser holds tensors that are not those of the module that from_torch read"
        return ""

    def _data(self) -> list[int]:
        """Checksums of all the rows or, where reading them runs the user's code, of a few."""
        if rows := fixed_rows(self.dataset):
            return checksum(rows)
        few = range(0, len(self.dataset), -(-len(self.dataset) // _SAMPLED_ROWS))
        with private_randomness(0), users_code():
            parts = [part for row in few for part in default_collate([self.dataset[row]])]
        return checksum(filter(torch.is_tensor, parts))

    def _outline(self) -> list[object]:
        parts = [part for part in (self.module, self.loss) if isinstance(part, Module)]
        return [_outline(layer) for part in parts for layer in part.modules()]


def _outline(layer: Module) -> object:
    """All but the trained values, which are compared with the start."""
    options = {name: x for name, x in vars(layer).items() if isinstance(x, int | float | str) or callable(x)}
    if type(layer) in (torch.nn.Linear, torch.nn.Flatten, torch.nn.Sequential):  # these ignore the mode
        del options["training"]
    frozen = [tensor for tensor in layer.parameters(recurse=False) if not tensor.requires_grad]
    # In training, batch normalisation changes its running statistics at each pass, and does not use them.
    is_tracking = layer.training and getattr(layer, "track_running_stats", False)
    buffers = [] if is_tracking else list(layer.buffers(recurse=False))
    return type(layer), options, count_hooks(layer), checksum(frozen + buffers)


def _read_dataset(dataset: object) -> Dataset:
    if isinstance(dataset, DataLoader):
        raise refuse("dataset", "a DataLoader", "must be its .dataset; the loader goes to check_optimiser")
    if isinstance(dataset, tuple) and len(dataset) == 2 and all(map(torch.is_tensor, dataset)):
        if not dataset[0].ndim or dataset[0].shape[:1] != dataset[1].shape[:1]:
            shapes = [tuple(part.shape) for part in dataset]
            raise refuse("dataset", shapes, "must have a target for each input")
        dataset = TensorDataset(*dataset)
    is_indexed = isinstance(dataset, Dataset | list) and isinstance(dataset, Sized)
    if not is_indexed or isinstance(dataset, IterableDataset) or not len(dataset):  # type: ignore[arg-type]
        condition = "must be a Dataset with a length above 0, whose items are (input, target), or two tensors"
        raise refuse("dataset", type(dataset).__name__, condition)
    return dataset


def count_hooks(layer: Module) -> int:
    """Its own, and those that are registered for all modules."""
    return sum(len(getattr(layer, hooks)) + len(getattr(every_module, f"_global{hooks}")) for hooks in _HOOKS)


@contextmanager
def private_randomness(seed: int) -> Iterator[None]:
    """Seed PyTorch, numpy and Python, any of which a transform may use, and put their states back."""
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


def apply_loss(loss: LossFunction, outputs: Tensor, targets: Tensor) -> Tensor:
    value = loss(outputs, targets)
    if not isinstance(value, torch.Tensor) or value.numel() != 1:
        raise refuse("loss", loss, 'must return a tensor with one number; use reduction="mean"')
    return value.reshape(())


@contextmanager
def users_code() -> Iterator[None]:
    """Switch autograd on, and report a failure of the module, the loss or the dataset as bad input."""
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    except InputError:
        raise
    except (RuntimeError, TypeError, ValueError, IndexError, KeyError, AttributeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"a copy of the module and the loss fails on a batch of the dataset: {cause}"
        ) from error
