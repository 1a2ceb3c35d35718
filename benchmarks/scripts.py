"""Real PyTorch scripts: how long a verdict takes, and that a covered run stays under its bound.

``python benchmarks/scripts.py`` trains on breast cancer for 2e5 steps, which takes about a minute.
"""

import numpy as np
import torch
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from timing import Comparison, interleave
from torch import nn
from torch.utils.data import DataLoader, RandomSampler, TensorDataset

import adambounds as ab

BATCH = 32


def standardised(load) -> TensorDataset:
    X, y = load(return_X_y=True)
    X = (X - X.mean(axis=0)) / np.where(X.std(axis=0), X.std(axis=0), 1)
    return TensorDataset(torch.tensor(X, dtype=torch.float32), torch.tensor(y))


def verdict(module: nn.Module, dataset: TensorDataset) -> str:
    problem = ab.from_torch(module, nn.CrossEntropyLoss(), dataset, batch=BATCH)
    return ab.check_optimiser(torch.optim.Adam(module.parameters()), problem, steps=10**6).status


def measure() -> list[Comparison]:
    """Each call has a newly initialised module."""
    torch.set_num_threads(1)
    wine, digits = standardised(load_wine), standardised(load_digits)
    jobs = {
        "`from_torch` and a verdict: linear, wine": lambda: verdict(nn.Linear(13, 3), wine),
        "the same: linear, digits": lambda: verdict(nn.Linear(64, 10), digits),
        "the same: 64-16-10 network, digits": lambda: verdict(
            nn.Sequential(nn.Linear(64, 16), nn.ReLU(), nn.Linear(16, 10)), digits
        ),
    }
    return [Comparison(name, seconds) for name, seconds in interleave(jobs, repeats=3).items()]


def train(steps: int = 200_000) -> None:
    """torch.optim.Adam at its defaults, in float32, with a ridge of 1e-3 as its weight decay."""
    torch.manual_seed(0)
    X, y = standardised(load_breast_cancer).tensors
    dataset, module, loss = TensorDataset(X, y[:, None].float()), nn.Linear(30, 1), nn.BCEWithLogitsLoss()
    loader = DataLoader(dataset, BATCH, sampler=RandomSampler(dataset, True, BATCH * steps))
    optimiser = torch.optim.Adam(module.parameters(), weight_decay=1e-3)
    model = ab.from_torch(module, loss, dataset, batch=BATCH, weight_decay=1e-3)
    coverage = ab.check_optimiser(optimiser, model, steps=steps, loader=loader)
    assert coverage.status == "covered", coverage

    visited = np.empty((steps, model.d))
    for t, rows in enumerate(loader.batch_sampler):  # the loader's batches, without collating row by row
        inputs, targets = dataset[torch.tensor(rows)]
        visited[t] = nn.utils.parameters_to_vector(module.parameters()).detach().numpy()
        optimiser.zero_grad()
        loss(module(inputs), targets).backward()
        optimiser.step()
    gradients = np.concatenate([model.gradient(part) for part in np.array_split(visited, 100)])
    norms = np.linalg.norm(gradients, axis=1)
    measured = {"mean_norm": np.mean(norms), "stationarity": np.mean(np.square(norms))}
    for result in coverage.results:
        value = measured[result.claim.statistic.measure] ** result.claim.statistic.power
        bound = f"{result.text('bound')}{' (vacuous)' if result.vacuous else ''}"
        print(f"{result.claim}: one run gave {value:.3g}, and the bound is {bound}")
        assert value < result.bound


if __name__ == "__main__":
    train()
