"""A script with one linear layer and a standard loss, as the model whose constants are proved."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from types import FunctionType
from typing import Any, Self

import numpy as np
from torch import Tensor, nn
from torch.nn import Linear, Module, functional

from adambounds.arithmetic.exact import Exact, exact
from adambounds.errors import refuse
from adambounds.optimisers.pytorch.loader import fixed_rows
from adambounds.optimisers.pytorch.optimiser import replaced_methods
from adambounds.optimisers.pytorch.script import LossFunction, Script, apply_loss, count_hooks, users_code
from adambounds.optimisers.pytorch.tensors import as_floats
from adambounds.problems.models.model import Model, huber, least_squares, logistic, softmax

_LOSSES: dict[object, type[Module]] = {
    functional.cross_entropy: nn.CrossEntropyLoss,
    functional.binary_cross_entropy_with_logits: nn.BCEWithLogitsLoss,
    functional.soft_margin_loss: nn.SoftMarginLoss,
    functional.mse_loss: nn.MSELoss,
    functional.huber_loss: nn.HuberLoss,
    functional.smooth_l1_loss: nn.SmoothL1Loss,
}
"""Those that have proved constants, as functions and as classes."""


@dataclass(frozen=True, eq=False, repr=False)
class ScriptModel(Model):
    """A model that knows which module and loss it stands for."""

    script: Script

    def changed(self, **changes: Any) -> Self:
        model = super().changed(**changes)
        if getattr(self.script.loss, "reduction", None) == "sum" and model.batch != self.batch:
            raise refuse("batch", model.batch, "changes a loss that is a sum; give it to from_torch instead")
        return model


class NotProvable(Exception):
    """Why the script is not one of the models that have proved constants."""


def linear_model(script: Script, batch: int, l2: Exact) -> ScriptModel:
    layer, loss, rows = _linear_layer(script.module), _standard_loss(script.loss), fixed_rows(script.dataset)
    if rows is None:
        raise NotProvable("the dataset is not a TensorDataset or a Subset of one, and may transform its rows")
    inputs, targets = rows
    with users_code():
        outputs = script.module(inputs[:2].to(layer.weight.device))
        if outputs.ndim != 2:
            raise NotProvable("an input is not one row of features")
        if type(loss).__name__ != "CrossEntropyLoss" and outputs.shape != targets[:2].shape:
            shape = len(targets), layer.out_features
            harm = "the loss may pair each output with every target"
            condition = f"must have the outputs' shape {shape}, or {harm}"
            raise refuse("targets", f"of shape {tuple(targets.shape)}", condition)
        apply_loss(loss, outputs, targets[:2].to(outputs.device))
    make, scale = _kind(loss, layer.out_features, targets)
    X, y = map(as_floats, rows)
    model = make(
        X.reshape(len(X), -1),
        y.ravel(),
        batch=batch,
        l2=l2,
        start=np.concatenate([as_floats(tensor).ravel() for tensor in layer.parameters()]),
        intercept=layer.bias is not None,
        scale=scale * batch if loss.reduction == "sum" else scale,
    )
    return ScriptModel(**{field.name: getattr(model, field.name) for field in fields(model)}, script=script)


def _linear_layer(module: Module) -> Linear:
    """The module's one layer, if at most a Flatten comes before it."""
    layers = list(module) if type(module) is nn.Sequential else [module]
    if [type(layer) for layer in layers] not in ([nn.Linear], [nn.Flatten, nn.Linear]):
        raise NotProvable("the module is not nn.Linear itself")
    for part in module.modules():
        _require_plain(part)
    layer, parameters = layers[-1], list(module.parameters())
    own = [layer.weight] if layer.bias is None else [layer.weight, layer.bias]
    if list(map(id, parameters)) != list(map(id, own)):
        raise NotProvable("the module's parameters are not just the layer's weight and bias")
    if not all(tensor.requires_grad for tensor in parameters):
        raise NotProvable("a parameter is frozen")
    return layer


def _standard_loss(loss: LossFunction) -> Module:
    """The loss as an instance of one of ``_LOSSES``, without options that change its formula."""
    if isinstance(loss, FunctionType) and loss in _LOSSES:
        loss = _LOSSES[loss]()
    if type(loss) not in _LOSSES.values():
        raise NotProvable(f"the loss is none of {', '.join(kind.__name__ for kind in _LOSSES.values())}")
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
