"""Whether a DataLoader draws batches as the theorems assume, and the change that would make it."""

from collections.abc import Sized
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import data
from torch.utils.data import DataLoader, Dataset, RandomSampler, SequentialSampler

from adambounds.errors import InputError, refuse
from adambounds.optimisers.coverage import RESHUFFLING
from adambounds.optimisers.parameters import Doubt
from adambounds.optimisers.pytorch.tensors import as_floats, checksum
from adambounds.problems.models.design import Rows, dense
from adambounds.problems.models.model import Model

_DIRECTIONS, _TOLERANCE = 4, 1e-5
_LOADER = (
    "DataLoader(dataset, {0}, sampler=RandomSampler(dataset, replacement=True, num_samples={0} * steps))"
)


def batch_size(loader: DataLoader) -> int | None:
    """None if the loader does not batch a dataset by PyTorch's own rule."""
    if not isinstance(loader, DataLoader):
        raise refuse("loader", type(loader).__name__, "must be a torch.utils.data.DataLoader")
    is_plain = type(loader) is DataLoader and type(loader.batch_sampler) is data.BatchSampler
    if not is_plain or isinstance(loader.dataset, data.IterableDataset):
        return None
    size, sampler = loader.batch_sampler.batch_size, loader.batch_sampler.sampler
    is_cut_short = isinstance(sampler, Sized) and not loader.batch_sampler.drop_last
    return min(size, len(sampler)) if is_cut_short else size


def sampling_objection(loader: DataLoader) -> str:
    """Why the batches are not independent, uniform and of one size; empty if they are."""
    size = batch_size(loader)
    if size is None:
        return f"its way of batching cannot be inspected; use {_LOADER.format('batch')}"
    if loader.collate_fn is not data.default_collate:
        return "a collate_fn may change the batches; apply it to the dataset instead"
    sampler, drop_last = loader.batch_sampler.sampler, loader.batch_sampler.drop_last
    if _is_full_batch(loader):
        return ""
    if type(sampler) is not RandomSampler or not sampler.replacement:
        is_pass = type(sampler) in (RandomSampler, SequentialSampler, data.SubsetRandomSampler)
        why = RESHUFFLING if is_pass else f"a {type(sampler).__name__} may not draw uniformly and afresh"
        return f"{why}. Sample with replacement: {_LOADER.format(size)}"
    if len(sampler.data_source) != (n := len(loader.dataset)):
        return f"the sampler draws from {len(sampler.data_source)} rows, not the dataset's {n}"
    if len(sampler) % size and not drop_last:
        return f"each pass ends with a batch of only {len(sampler) % size} rows; set drop_last=True"
    return ""


def _is_full_batch(loader: DataLoader) -> bool:
    """Whether each batch holds every row once, so that the gradient is exact."""
    sampler, n = loader.batch_sampler.sampler, len(loader.dataset)
    if type(sampler) not in (SequentialSampler, RandomSampler) or getattr(sampler, "replacement", False):
        return False
    return batch_size(loader) == len(sampler) == len(sampler.data_source) == n


def fixed_rows(dataset: Dataset) -> tuple[Tensor, Tensor] | None:
    """The inputs and the targets, if reading them runs none of the user's code, such as a transform."""
    if type(dataset) is data.Subset:
        whole, rows = fixed_rows(dataset.dataset), torch.as_tensor(dataset.indices, dtype=torch.long)
        return whole and (whole[0][rows], whole[1][rows])
    if type(dataset) is data.TensorDataset and len(dataset.tensors) == 2:
        return dataset.tensors
    return None


def batches_objection(loader: DataLoader, problem: Any) -> str:
    """Why the loader does not draw the batches that the problem's constants are for; empty if it does."""
    size, rows = batch_size(loader), fixed_rows(loader.dataset)
    if not hasattr(problem, "batch"):
        return Doubt("a setting records neither data nor batch size; pass the model")
    if size is None:
        return "the size of a batch is unknown"
    if (size, len(loader.dataset)) != (problem.batch, problem.n):
        drawn = f"the loader draws {size} of {len(loader.dataset)} rows"
        return f"{drawn}, but the constants are for {problem.batch} of {problem.n}"
    if not isinstance(problem, Model):
        if loader.dataset is problem.script.dataset or (rows and checksum(rows) == problem.script.checksum):
            return ""
        return Doubt("the loader's dataset is not the one that from_torch was given")
    if not (problem.replace or _is_full_batch(loader)):
        return "the constants are for batches without repeats; give replace=True"
    if rows is None:
        return Doubt("only a TensorDataset of inputs and targets can be compared")
    return _data_objection(problem, *map(as_floats, rows))


def _data_objection(model: Model, inputs: np.ndarray, targets: np.ndarray) -> str:
    inputs = inputs.reshape(model.n, -1)
    X = model.X[:, : inputs.shape[1]]  # the inputs may bring the intercept's column of ones
    if inputs.shape[1] not in (model.design.features, model.design.width) or not _same_rows([X], [inputs]):
        return "the loader's inputs are not the model's X"
    with suppress(InputError):
        if _same_rows([X, model.y[:, None]], [inputs, model.loss.targets(targets, model.n).values[:, None]]):
            return ""
    return "the loader's targets are not the model's y"


def _same_rows(own: list[Rows], other: list[Rows]) -> bool:
    """Whether two tables, in blocks of columns, have the same rows to float32's accuracy, in any order.

    The rows are projected on random directions and sorted, which is stable under rounding. A column far
    from 0 is measured against its spread, or its offset would hide a change.
    """
    random, projections = np.random.default_rng(0), np.zeros((2, own[0].shape[0], _DIRECTIONS))
    for first, second in zip(own, other, strict=True):
        low, high = (dense(end).reshape(-1, 1) for end in (first.min(axis=0), first.max(axis=0)))
        unit = np.minimum(np.maximum(-low, high), np.where(high > low, 100 * (high - low), np.inf))
        directions = random.standard_normal((len(unit), _DIRECTIONS)) / np.where(unit, unit, 1)
        projections += [first @ directions, second @ directions]
    projections.sort(axis=1)
    spread = np.ptp(projections[0], axis=0).max()
    return bool(abs(projections[0] - projections[1]).max() <= _TOLERANCE * max(spread, 1))
