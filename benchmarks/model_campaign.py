"""Attack the proved constants of the models on awkward data, with the falsifier and an independent check.

python benchmarks/model_campaign.py [DATA SETS] [KIND ...]

The check shares no formula with the package: it has its own losses, and lists every batch.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator

import numpy as np
from scipy import sparse, special
from scipy.optimize import minimize

from adambounds.problems.falsify import falsify
from adambounds.problems.models import model as models
from adambounds.problems.models.model import Model

KINDS = ("softmax", "huber", "logistic")
SLACK = 1 + 1e-9  # for this file's own rounding


def awkward_features(random: np.random.Generator, n: int, width: int) -> np.ndarray:
    """Heavy tails, mixed units, offsets, holes, and zero, constant or repeated columns and rows."""
    X = [random.standard_t(2, (n, width)), random.random((n, width)), random.choice([-1.0, 1], (n, width))]
    X = X[random.integers(3)] * 10 ** (random.choice([0, 1, 6]) * random.uniform(-1, 1, width))
    X = (X + random.choice([0, 0, 1e3])) * random.choice([1, 1, 1e-12, 1e9])
    X *= random.random((n, width)) < (0.01 if min(n, width) > 100 else random.choice([1, 0.6, 0.2]))
    for axis in (X, X.T):
        if random.random() < 0.5:
            axis[random.integers(len(axis))] = [0, X.max(), axis[0]][random.integers(3)]
    return X


def awkward_model(kind: str, seed: int, is_sparse: bool) -> tuple[Model, Reference]:
    """One in ten is wide, and one in thirty is too large both ways for a Gram matrix if it is sparse."""
    random = np.random.default_rng([seed, KINDS.index(kind), is_sparse])
    n, width = int(random.integers(2, 8)), int(random.integers(1, 6))
    if seed % 10 == 9:
        n, width = 530 if seed % 30 == 29 else n, 520
    X, intercept, replace = awkward_features(random, n, width), random.random() < 0.5, random.random() < 0.6
    X = X.astype(random.choice(["f8", "f8", "f4"]))
    classes, threshold = int(random.integers(2, 6)), float(random.choice([1, 0.01, 30]))
    y, outputs, own = {
        "softmax": (random.integers(classes, size=n), classes, {"classes": classes}),
        "huber": (random.standard_t(1, n) * random.choice([0, 1, 1e6]), 1, {"threshold": threshold}),
        "logistic": (np.arange(n) < random.integers(1, n), 1, {}),
    }[kind]
    size = random.choice([0, 1, 30]) / max(float(abs(X).max()), 1e-12)  # softmax refuses scores of 1e18
    model = getattr(models, kind)(
        sparse.coo_array(X) if is_sparse else X,
        y,
        batch=1 if width > 100 else int(random.integers(1, min(n, 3) + 1)),
        replace=replace,
        intercept=intercept,
        start=size * random.standard_normal(outputs * (width + intercept)),
        l2=random.choice([0, 0, 1e-3, 2]),
        scale=(scale := float(random.choice([1, 1, 0.3, 32]))),
        **own,
    )
    return model, Reference(kind, X.astype(float), y, outputs, intercept, threshold, scale, model.l2)


class Reference:
    """The objective as a torch.nn.Linear would hold it: a matrix of weights, then the intercepts."""

    def __init__(self, kind, X, y, outputs, intercept, threshold, scale, l2) -> None:
        self.kind, self.X, self.y, self.outputs, self.intercept = kind, X, y, outputs, intercept
        self.threshold, self.scale, self.l2 = threshold, scale, l2

    def losses_and_slopes(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cut = self.outputs * self.X.shape[1]
        z = self.X @ theta[:cut].reshape(self.outputs, -1).T + (theta[cut:] if self.intercept else 0)
        if self.kind == "softmax":
            truth = np.eye(self.outputs)[self.y]
            return -(special.log_softmax(z, axis=1) * truth).sum(axis=1), special.softmax(z, axis=1) - truth
        if self.kind == "huber":
            residual = z - self.y[:, None]
            return special.huber(self.threshold, residual), residual.clip(-self.threshold, self.threshold)
        return -special.log_expit(np.where(self.y[:, None], z, -z)), special.expit(z) - self.y[:, None]

    def value(self, theta: np.ndarray) -> float:
        return self.scale * self.losses_and_slopes(theta)[0].mean() + self.l2 * theta @ theta / 2

    def row_terms(self, theta: np.ndarray) -> np.ndarray:
        """Each row's gradient, without the ridge."""
        slopes = self.scale * self.losses_and_slopes(theta)[1]
        weights = (slopes[:, :, None] * self.X[:, None, :]).reshape(len(slopes), -1)
        return np.hstack([weights, slopes]) if self.intercept else weights

    def gradient(self, theta: np.ndarray) -> np.ndarray:
        slopes = self.scale * self.losses_and_slopes(theta)[1] / len(self.X)
        return np.append(slopes.T @ self.X, slopes.sum(axis=0) if self.intercept else []) + self.l2 * theta

    def largest_curvature(self) -> float:
        """It is attained by Huber's loss with y = 0, and by the others with two classes, at theta = 0."""
        rows = np.column_stack([self.X, np.ones(len(self.X))]) if self.intercept else self.X
        factor = {"softmax": 1 / 2, "huber": 1, "logistic": 1 / 4}[self.kind]
        return self.scale * factor * np.linalg.norm(rows, 2) ** 2 / len(rows) + self.l2


def violations(model: Model, reference: Reference, random: np.random.Generator) -> Iterator[str]:
    """The names of the constants that the reference breaks."""
    x = {name: float(value) for name, value in model.setting().values.items()}
    start, rows = model.start, range(model.n)
    every = (
        itertools.product(rows, repeat=model.batch)
        if model.replace
        else itertools.combinations(rows, model.batch)
    )
    batches = np.array(list(every))
    best = minimize(
        reference.value, start, jac=reference.gradient, method="L-BFGS-B", options={"maxiter": 30}
    )
    lowest, unit = reference.value(best.x), 1 / (abs(reference.X).max() or 1)
    error = 1e-12 * (reference.scale * (1 + reference.value(start)))
    claims = [
        ("L", reference.largest_curvature(), x["L0"] + x["Lp"]),
        ("gap", reference.value(start) - lowest - 1e-12 * lowest, x["gap"]),
        ("grad_norm", np.linalg.norm(reference.gradient(start)), x["grad_norm"]),
        ("f", abs(model.value(start) - reference.value(start)), 1e3 * error),
    ]
    floor = max(0, reference.value(start) - x["gap"])
    count = 3 if model.n > 100 else 20
    sizes = 10 ** random.uniform(-2, 4, (count, 1)) * random.choice([unit, 1], (count, 1))
    for theta in [start, best.x, *(start + sizes * random.standard_normal((count, model.d)))]:
        terms, moved = reference.row_terms(theta), x["G_slope"] * abs(theta - start)
        sampled = terms[batches].mean(axis=1)
        noise = sampled - terms.mean(axis=0)
        noise[abs(noise) <= 1e-14 * abs(terms).max(axis=0)] = 0
        variances = (noise**2).mean(axis=0)
        claims += [
            ("C", variances.sum(), x["C"]),
            ("C_coord", variances.max(), x["C_coord"]),
            ("C4", (noise**4).mean(axis=0).sum(), x["C4"]),
            ("G_coord", (abs(reference.gradient(theta)) / (x["G_coord"] + moved)).max(), 1),
            ("G_sample", (abs(sampled + model.l2 * theta) / (x["G_sample"] + moved)).max(), 1),
        ]
        for other in model.constants.noises:
            limit = float(other["A"]) * (reference.value(theta) - floor + error) + float(other["C"])
            claims.append(("A and C", variances.sum(), limit))
    return (name for name, left, right in claims if not left <= right * SLACK)


def faults(kind: str, seed: int, is_sparse: bool, rounds: int = 8) -> set[str]:
    model, reference = awkward_model(kind, seed, is_sparse)
    found = set(violations(model, reference, np.random.default_rng(seed)))
    findings = falsify(model, model.setting(), seed=seed, rounds=1 if model.d > 100 else rounds).findings
    return found | {f"falsifier: {f.claim} {f.status}" for f in findings if f.status != "not refuted"}


if __name__ == "__main__":
    count, total = int(sys.argv[1]) if sys.argv[1:] else 300, 0
    for kind, is_sparse in itertools.product(sys.argv[2:] or KINDS, (False, True)):
        found = {seed: names for seed in range(count) if (names := faults(kind, seed, is_sparse))}
        print(
            f"{kind}, {'sparse' if is_sparse else 'dense'}: {count} data sets, faults: {found or 'none'}",
            flush=True,
        )
        total += len(found)
    sys.exit(bool(total))
