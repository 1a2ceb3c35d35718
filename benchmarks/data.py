"""Constants from data against forming XᵀX, and minibatch simulation against a jitted JAX scan."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes
from timing import Comparison, interleave

from adambounds.bounds.questions import bound
from adambounds.problems.models.model import Model, build
from adambounds.simulation.simulate import simulate

jax.config.update("jax_enable_x64", True)

T, RUNS, BATCH = 1000, 64, 32
PEER_LOSSES = {  # each loss and its slope
    "logistic": (lambda z, y: jax.nn.softplus(-y * z), lambda z, y: -y / (1 + jnp.exp(y * z))),
    "least_squares": (lambda z, y: (z - y) ** 2 / 2, lambda z, y: z - y),
    "poisson": (lambda z, y: jnp.exp(z) - y * z, lambda z, y: jnp.exp(z) - y),
    "phase_retrieval": (lambda z, y: (z * z - y) ** 2 / 4, lambda z, y: (z * z - y) * z),
}


def examples() -> list[Model]:
    """The four models of docs/constants.md."""
    prepared = {"batch": BATCH, "intercept": True, "standardise": True}
    X, y = load_diabetes(return_X_y=True)
    probes = np.random.default_rng(0).standard_normal((200, 5))
    return [
        build("logistic", *load_breast_cancer(return_X_y=True), l2=1e-3, **prepared),
        build("least_squares", X, (y - y.mean()) / y.std(), **prepared),
        build("poisson", X, y / y.mean(), **prepared),
        build("phase_retrieval", probes, probes.sum(axis=1) ** 2 / 5, batch=BATCH),
    ]


def jax_scan(model: Model, alpha: float) -> Callable[[], object]:
    """The same work: every run's batch step, full gradient at theta and full objective at z."""
    X, y, n = jnp.asarray(model.X), jnp.asarray(model.y), model.design.n
    loss, slope = PEER_LOSSES[model.kind]

    def step(state, rows):
        theta, m, v, squared, top = state
        slopes = slope(theta @ X.T, y)
        full = slopes @ X / n + model.l2 * theta
        g = jnp.einsum("rb,rbd->rd", jnp.take_along_axis(slopes, rows, 1), X[rows]) / BATCH + model.l2 * theta
        v, m = (1 - 1 / T) * v + g * g / T, 0.9 * m + 0.1 * g
        move = alpha * m / (jnp.sqrt(v) + 1e-8)
        z = theta - 10 * move
        value = loss(z @ X.T, y).mean(axis=1) + model.l2 / 2 * (z * z).sum(axis=1)
        return (theta - move, m, v, squared + (full * full).sum(axis=1), jnp.maximum(top, value)), None

    @jax.jit
    def scan(rows):
        theta, zeros = jnp.tile(model.start, (RUNS, 1)), jnp.zeros(RUNS)
        return jax.lax.scan(step, (theta, 0 * theta, 0 * theta + 1, zeros, zeros - jnp.inf), rows)[0]

    random = np.random.default_rng(0)  # quicker here than JAX's own generator
    return lambda: jax.block_until_ready(scan(random.integers(n, size=(T - 1, RUNS, BATCH), dtype=np.int32)))


def constants() -> Iterator[Comparison]:
    random = np.random.default_rng(0)
    X = random.standard_normal((10**6, 100))
    X[:, -1] = 1
    z = X @ random.standard_normal(100) / 10
    targets = {
        "logistic": z > 0,
        "least_squares": z + random.standard_normal(len(z)),
        "poisson": random.poisson(np.exp(z)),
        "phase_retrieval": z * z,
    }
    jobs = {
        kind: lambda kind=kind: build(kind, X, targets[kind], batch=BATCH).setting(T="1e6")
        for kind in targets
    }
    seconds = interleave(jobs | {"gram": lambda: X.T @ X}, clock=time.process_time)
    for kind in targets:
        yield Comparison(
            f"constants, {kind}, 1e6 x 100", seconds[kind], seconds["gram"], "X.T @ X", goal=1 / 3
        )


def minibatches() -> Iterator[Comparison]:
    for model in examples():
        ours = partial(simulate, model, T=T, alpha_bar="0.1", runs=RUNS, workers=1)
        seconds = interleave({"ours": ours, "jax": jax_scan(model, 0.1 / T**0.5)}, clock=time.process_time)
        name = f"minibatch simulation, {model.kind}, {model.design.n} x {model.d}"
        yield Comparison(name, seconds["ours"], seconds["jax"], "jitted JAX scan", goal=3)


def measure() -> Iterator[Comparison]:
    yield from constants()
    yield from minibatches()


if __name__ == "__main__":  # the table of docs/constants.md; it takes a few minutes
    for model in examples():
        result = bound(model.setting(T="1e6"), theorem="sharp", tune="v_init")
        chosen = {"alpha_bar": result.text("alpha_bar"), "v_init": result.setting.v_init}
        runs = simulate(model, T="1e6", runs=RUNS, **chosen)
        paper = bound(model.setting(T="1e6"), theorem="paper", digits=2).text("bound")
        print(
            model, f"start {float(result.setting.grad_norm) ** 2:.3g}", f"lr {result.text('alpha')}", chosen
        )
        print(f"  paper {paper}, sharp {result.text('bound')}, largest run {runs.stationarity.max():.3g}")
        print(f"  {runs.quantile}", flush=True)
