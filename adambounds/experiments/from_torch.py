"""A problem from the module, the loss and the dataset of a PyTorch script."""

from __future__ import annotations

from collections.abc import Callable, Sized
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from adambounds.arithmetic.exact import Exact, Numeral, exact, integer, nonnegative, read_seed
from adambounds.errors import refuse
from adambounds.experiments.networks import LossFunction, NetworkFit, apply_loss, fit_network, users_code
from adambounds.optimisers.extras import library
from adambounds.optimisers.pytorch.loader import as_floats, fixed_rows
from adambounds.optimisers.pytorch.optimiser import replaced_methods
from adambounds.optimisers.pytorch.script import Script, count_hooks
from adambounds.optimisers.pytorch.tensors import require_real, stored, tensor_objections
from adambounds.problems.models.model import MAX_BATCH, Model, huber, least_squares, logistic, softmax

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Linear, Module
    from torch.utils.data import Dataset

_LOSSES = {
    "CrossEntropyLoss": "cross_entropy",
    "BCEWithLogitsLoss": "binary_cross_entropy_with_logits",
    "SoftMarginLoss": "soft_margin_loss",
    "MSELoss": "mse_loss",
    "HuberLoss": "huber_loss",
    "SmoothL1Loss": "smooth_l1_loss",
}
"""The classes of ``torch.nn`` that have proved constants, with their functions in ``torch.nn.functional``."""


@dataclass(frozen=True, eq=False, repr=False)
class ScriptModel(Model):
    """A model that knows which module and loss it stands for."""

    script: Script

    @classmethod
    def of(cls, model: Model, script: Script) -> ScriptModel:
        return cls(**{name: getattr(model, name) for name in Model.__dataclass_fields__}, script=script)

    def changed(self, **changes: Any) -> ScriptModel:
        model = super().changed(**changes)
        if self.script.is_summed and model.batch != self.batch:
            raise refuse("batch", model.batch, "changes a loss that is a sum; give it to from_torch instead")
        return self.of(model, self.script)


class NotProvable(Exception):
    """Why the script is not one of the models that have proved constants."""


def from_torch(
    module: Module,
    loss: LossFunction,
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
    torch = library("torch")
    if not isinstance(module, torch.nn.Module):
        raise refuse("module", type(module).__name__, "must be a torch.nn.Module")
    if not callable(loss) or isinstance(loss, type):
        raise refuse("loss", loss, "must be a function of outputs and targets, such as nn.MSELoss()")
    require_real(list(module.parameters()))
    if not any(tensor.requires_grad for tensor in module.parameters()):
        raise refuse("module", type(module).__name__, "must have a parameter that is not frozen")
    if objection := next(filter(None, tensor_objections(list(module.parameters())).values()), ""):
        raise refuse("module", type(module).__name__, objection)
    dataset = _read_dataset(dataset)
    size, l2 = integer(batch, "batch", 1, MAX_BATCH), nonnegative(weight_decay, "weight_decay")
    steps, seed = integer(probe_steps, "probe_steps", 1, 10**6), read_seed(seed)
    try:
        return ScriptModel.of(_linear_model(module, loss, dataset, size, l2), Script(module, loss))
    except NotProvable as obstacle:
        reason = str(obstacle)
    return fit_network(module, loss, dataset, batch=size, l2=l2, steps=steps, seed=seed, reason=reason)


def _read_dataset(dataset: object) -> Dataset:
    import torch
    from torch.utils.data import DataLoader, IterableDataset, TensorDataset

    if isinstance(dataset, DataLoader):
        raise refuse("dataset", "a DataLoader", "must be its .dataset; the loader goes to check_optimiser")
    if isinstance(dataset, tuple) and len(dataset) == 2 and all(map(torch.is_tensor, dataset)):
        if not dataset[0].ndim or dataset[0].shape[:1] != dataset[1].shape[:1]:
            raise refuse(
                "dataset", [tuple(part.shape) for part in dataset], "must have a target for each input"
            )
        dataset = TensorDataset(*dataset)
    is_indexed = isinstance(dataset, torch.utils.data.Dataset | list) and isinstance(dataset, Sized)
    if not is_indexed or isinstance(dataset, IterableDataset) or not len(dataset):  # type: ignore[arg-type]
        condition = "must be a Dataset with a length above 0, whose items are (input, target), or two tensors"
        raise refuse("dataset", type(dataset).__name__, condition)
    return dataset


def _linear_model(module: Module, function: LossFunction, dataset: Dataset, batch: int, l2: Exact) -> Model:
    layer, loss, rows = _linear_layer(module), _standard_loss(function), fixed_rows(dataset)
    if rows is None:
        raise NotProvable("the dataset is not a TensorDataset or a Subset of one, and may transform its rows")
    inputs, targets = rows
    with users_code():
        outputs = module(inputs[:2].to(layer.weight.device))
        if outputs.ndim != 2:
            raise NotProvable("an input is not one row of features")
        if type(loss).__name__ != "CrossEntropyLoss" and outputs.shape != targets[:2].shape:
            shape = (len(targets), layer.out_features)
            condition = (
                f"must have the outputs' shape {shape}, or the loss may pair each output with every target"
            )
            raise refuse("targets", f"of shape {tuple(targets.shape)}", condition)
        apply_loss(loss, outputs, targets[:2].to(outputs.device))
    make, scale = _kind(loss, layer.out_features, targets)
    X, y = map(as_floats, rows)
    parameters = [layer.weight] if layer.bias is None else [layer.weight, layer.bias]
    return make(
        X.reshape(len(X), -1),
        y.ravel(),
        batch=batch,
        l2=l2,
        start=np.concatenate([array.values for array in stored(parameters)]),
        intercept=layer.bias is not None,
        scale=scale * batch if loss.reduction == "sum" else scale,
    )


def _linear_layer(module: Module) -> Linear:
    """The module's one layer, if at most a Flatten comes before it."""
    from torch import nn

    layers = list(module) if type(module) is nn.Sequential else [module]
    if [type(layer) for layer in layers] not in ([nn.Linear], [nn.Flatten, nn.Linear]):
        raise NotProvable("the module is not nn.Linear itself")
    for part in module.modules():
        _require_plain(part)
    layer, parameters = layers[-1], list(module.parameters())
    if list(map(id, parameters)) != [
        id(tensor) for tensor in (layer.weight, layer.bias) if tensor is not None
    ]:
        raise NotProvable("the module's parameters are not just the layer's weight and bias")
    if not all(tensor.requires_grad for tensor in parameters):
        raise NotProvable("a parameter is frozen")
    return layer


def _standard_loss(loss: LossFunction) -> Module:
    """The loss as an instance of one of ``_LOSSES``, without options that change its formula."""
    from torch import nn

    for name, function in _LOSSES.items():
        if loss is getattr(nn.functional, function):
            return _standard_loss(getattr(nn, name)())
    if type(loss) not in [getattr(nn, name) for name in _LOSSES]:
        raise NotProvable(f"the loss is none of {', '.join(_LOSSES)}")
    _require_plain(loss)
    if getattr(loss, "reduction", None) not in ("mean", "sum"):
        raise refuse("reduction", getattr(loss, "reduction", None), 'must be "mean" or "sum"')
    if any(getattr(loss, name, None) is not None for name in ("weight", "pos_weight")):
        raise NotProvable("the loss has weights")
    if getattr(loss, "label_smoothing", 0):
        raise NotProvable("the loss smooths the labels")
    return loss


def _require_plain(part: Module) -> None:
    if count_hooks(part):
        raise NotProvable(f"{type(part).__name__} has a hook")
    if "forward" in vars(part) or replaced_methods(part, ("forward", "__call__")):
        raise NotProvable(f"the forward method of {type(part).__name__} has been replaced")


def _kind(loss: Module, outputs: int, targets: Tensor) -> tuple[Callable[..., Model], Exact]:
    """The model, and the factor that turns its loss into PyTorch's."""
    name, one = type(loss).__name__, exact(1)
    if name == "CrossEntropyLoss":
        if targets.is_floating_point():
            raise NotProvable("the targets are probabilities, not classes")
        if (targets == loss.ignore_index).any():
            raise NotProvable("the loss ignores some rows")
        return partial(softmax, classes=outputs), one
    if outputs != 1:
        raise NotProvable(f"{name} is applied to more than one output")
    if name == "MSELoss":
        return least_squares, exact(2)
    if name == "HuberLoss":
        return partial(huber, threshold=loss.delta), one
    if name == "SmoothL1Loss":
        if not loss.beta:
            raise NotProvable("the loss has a kink")
        return partial(huber, threshold=loss.beta), one / loss.beta
    labels = [0, 1] if name == "BCEWithLogitsLoss" else [-1, 1]
    if targets.unique().tolist() != labels:
        raise NotProvable(f"the targets are not the two labels {labels[0]} and {labels[1]}")
    return logistic, one
