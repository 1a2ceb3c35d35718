"""The tensors that an optimiser trains, and what could come between them and their gradients."""

import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from adambounds.errors import refuse
from adambounds.optimisers.parameters import Objections
from adambounds.optimisers.precision import Stored


def require_real(tensors: Sequence[Tensor]) -> None:
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise refuse("parameters", type(tensor).__name__, "must be tensors, not groups: all share one lr")
        is_dense = tensor.layout == torch.strided and not tensor.is_meta
        if torch.nn.parameter.is_lazy(tensor) or not (is_dense and tensor.is_floating_point()):
            raise refuse(
                "parameters", tensor.dtype, "must be dense, initialised, real floating-point tensors"
            )
        if not tensor.is_leaf:
            raise refuse("parameters", "the result of an operation", "must be leaf tensors")
    if not trained(tensors):
        raise refuse("parameters", "none", "must hold at least one number")


def trained(tensors: Sequence[Tensor]) -> list[Tensor]:
    """All but the frozen and the empty. If none requires a gradient, the caller sets gradients by hand."""
    filled = [tensor for tensor in tensors if tensor.numel()]
    return [tensor for tensor in filled if tensor.requires_grad] or filled


def stored(tensors: Sequence[Tensor]) -> list[Stored]:
    return [Stored(torch.finfo(tensor.dtype), as_floats(tensor).ravel()) for tensor in tensors]


def as_floats(tensor: Tensor) -> np.ndarray:
    """A copy in float64."""
    return tensor.detach().to_dense().to("cpu", torch.float64, copy=True).numpy()


def checksum(tensors: Iterable[Tensor]) -> list[int]:
    """Of each one's bytes, to tell later whether it has changed."""
    dense = (tensor for tensor in tensors if tensor.layout == torch.strided and not tensor.is_meta)
    flat = (tensor.detach().cpu().contiguous().as_strided([tensor.numel()], [1]) for tensor in dense)
    return [zlib.crc32(values.view(torch.uint8).numpy()) for values in flat]


def tensor_objections(tensors: Sequence[Tensor]) -> Objections:
    return {"separate tensors": _overlap(tensors), "plain gradients": _interference(tensors)}


def _overlap(tensors: Sequence[Tensor]) -> str:
    """Slices of one buffer are separate as long as their stretches of memory are."""
    stretches = []
    for tensor in (tensor for tensor in tensors if tensor.numel()):
        length = 1 + sum(
            (size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
        )
        if length < tensor.numel():
            return "a tensor holds one number in several places"
        first = tensor.data_ptr()
        stretches.append((str(tensor.device), first, first + length * tensor.element_size()))
    for (device, _, end), (next_device, begin, _) in pairwise(sorted(stretches)):
        if device == next_device and begin < end:
            return "a tensor is listed twice, or two share their storage"
    return ""


def _interference(tensors: Sequence[Tensor]) -> str:
    moving = set(trained(tensors))
    for tensor in tensors:
        if type(tensor) not in (Tensor, torch.nn.Parameter):
            return f"a parameter is a {type(tensor).__name__}, which may compute otherwise"
        if tensor._backward_hooks or tensor._post_accumulate_grad_hooks:
            return "a tensor has a hook, which may change its gradient"
        if tensor.numel() and tensor not in moving and tensor.grad is not None:
            return "a frozen tensor still has a .grad, so it would be stepped; set that to None"
    return ""
