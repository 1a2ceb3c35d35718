"""Whether a DataLoader draws batches as the theorems assume, and the change that would make it."""

from __future__ import annotations

from collections.abc import Sized
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from adambounds.errors import InputError, refuse
from adambounds.problems.models.design import Rows, dense
from adambounds.problems.models.model import Model
from adambounds.theorems.claims import Hypothesis

if TYPE_CHECKING:
    from torch import Tensor
    from torch.utils.data import DataLoader, Dataset

RESHUFFLING = (
    "in a pass through the data no row comes twice, so a batch's gradient is biased given the earlier ones, "
    "and no theorem here allows that"
)
_DIRECTIONS, _TOLERANCE = 4, 1e-5
_LOADER = (
    "DataLoader(dataset, {0}, sampler=RandomSampler(dataset, replacement=True, num_samples={0} * steps))"
)


def batch_size(loader: DataLoader) -> int | None:
    """None if the loader does not batch a dataset by PyTorch's own rule."""
    from torch.utils.data import BatchSampler, DataLoader, IterableDataset

    if not isinstance(loader, DataLoader):
        raise refuse("loader", type(loader).__name__, "must be a torch.utils.data.DataLoader")
    is_plain = type(loader) is DataLoader and type(loader.batch_sampler) is BatchSampler
    if not is_plain or isinstance(loader.dataset, IterableDataset):
        return None
    size, sampler = loader.batch_sampler.batch_size, loader.batch_sampler.sampler
    return min(size, len(sampler)) if isinstance(sampler, Sized) else size


def sampling_objection(loader: DataLoader) -> str:
    """Why the batches are not independent, uniform and of one size; empty if they are."""
    from torch.utils.data import RandomSampler, SequentialSampler, SubsetRandomSampler, default_collate

    size = batch_size(loader)
    if size is None:
        return f"its way of batching cannot be inspected; use {_LOADER.format('batch')}"
    if loader.collate_fn is not default_collate:
        return "a collate_fn may change the batches; apply it to the dataset instead"
    sampler, drop_last = loader.batch_sampler.sampler, loader.batch_sampler.drop_last
    if is_full_batch(loader):
        return ""
    if type(sampler) is not RandomSampler or not sampler.replacement:
        is_pass = type(sampler) in (RandomSampler, SequentialSampler, SubsetRandomSampler)
        why = RESHUFFLING if is_pass else f"a {type(sampler).__name__} may not draw uniformly and afresh"
        return f"{why}. Sample with replacement: {_LOADER.format(size)}"
    if len(sampler.data_source) != len(loader.dataset):
        return (
            f"the sampler draws from {len(sampler.data_source)} rows, not the dataset's {len(loader.dataset)}"
        )
    if len(sampler) % size and not drop_last:
        return f"each pass ends with a batch of only {len(sampler) % size} rows; set drop_last=True"
    return ""


def is_full_batch(loader: DataLoader) -> bool:
    """Whether each batch holds every row once, so that the gradient is exact."""
    from torch.utils.data import RandomSampler, SequentialSampler

    sampler = loader.batch_sampler.sampler
    is_one_pass = type(sampler) is SequentialSampler or (
        type(sampler) is RandomSampler and not sampler.replacement
    )
    return is_one_pass and batch_size(loader) == len(sampler) == len(sampler.data_source) == len(
        loader.dataset
    )


def fixed_rows(dataset: Dataset) -> tuple[Tensor, Tensor] | None:
    """The inputs and the targets, if reading them runs none of the user's code, such as a transform."""
    import torch
    from torch.utils.data import Subset, TensorDataset

    if type(dataset) is Subset:
        whole, rows = fixed_rows(dataset.dataset), torch.as_tensor(dataset.indices, dtype=torch.long)
        return whole and (whole[0][rows], whole[1][rows])
    if type(dataset) is TensorDataset and len(dataset.tensors) == 2:
        return dataset.tensors
    return None


def batches_verdict(loader: DataLoader, problem: object) -> Hypothesis:
    """Whether the loader draws the batches that the problem's constants are for."""
    name, size = "the problem's batches", batch_size(loader)
    batch, n = getattr(problem, "batch", None), getattr(problem, "n", None)
    if batch is None:
        return Hypothesis(name, "undecided", "a setting records neither data nor batch size; pass the model")
    if size is None:
        return Hypothesis(name, "fails", "the size of a batch is unknown")
    if (size, len(loader.dataset)) != (batch, n):
        drawn = f"the loader draws {size} of {len(loader.dataset)} rows"
        return Hypothesis(name, "fails", f"{drawn}, but the constants are for {batch} of {n}")
    if not isinstance(problem, Model):
        return _fitted_verdict(name, loader.dataset, getattr(problem, "dataset", None))
    if not (problem.replace or is_full_batch(loader)):
        return Hypothesis(name, "fails", "the constants are for batches without repeats; give replace=True")
    if (rows := fixed_rows(loader.dataset)) is None:
        return Hypothesis(name, "undecided", "only a TensorDataset of inputs and targets can be compared")
    objection = _data_objection(problem, *map(as_floats, rows))
    return Hypothesis.that(name, not objection, objection)


def _fitted_verdict(name: str, dataset: Dataset, fitted: Dataset) -> Hypothesis:
    rows, own = fixed_rows(dataset), fixed_rows(fitted)
    if dataset is fitted or (
        rows and own and all(map(np.array_equal, map(as_floats, rows), map(as_floats, own)))
    ):
        return Hypothesis(name, "holds", "")
    return Hypothesis(name, "undecided", "the loader's dataset is not the one that from_torch was given")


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

    The rows are projected on random directions and sorted, which is stable under rounding.
    """
    random, projections = np.random.default_rng(0), np.zeros((2, own[0].shape[0], _DIRECTIONS))
    for first, second in zip(own, other, strict=True):
        largest = dense(abs(first).max(axis=0)).reshape(-1, 1)
        directions = random.standard_normal((len(largest), _DIRECTIONS)) / np.where(largest, largest, 1)
        projections += [first @ directions, second @ directions]
    projections.sort(axis=1)
    return bool(abs(projections[0] - projections[1]).max() <= _TOLERANCE * abs(projections[0]).max())


def as_floats(tensor: Tensor) -> np.ndarray:
    """A copy in float64."""
    return np.array(tensor.detach().to_dense().cpu().double().numpy())
