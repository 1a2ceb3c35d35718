"""Constants from data against unproved calculations, and minibatch simulation against a jitted JAX scan."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from timing import Comparison, interleave

from adambounds.bounds.questions import bound
from adambounds.problems.models.model import Model, build
from adambounds.setting import Setting
from adambounds.simulation.simulate import simulate

jax.config.update("jax_enable_x64", True)

T, RUNS, BATCH = 1000, 64, 32
PEER_LOSSES = {  # each loss and its slope
    "logistic": (lambda z, y: jax.nn.softplus(-y * z), lambda z, y: -y / (1 + jnp.exp(y * z))),
    "least_squares": (lambda z, y: (z - y) ** 2 / 2, lambda z, y: z - y),
    "poisson": (lambda z, y: jnp.exp(z) - y * z, lambda z, y: jnp.exp(z) - y),
    "phase_retrieval": (lambda z, y: (z * z - y) ** 2 / 4, lambda z, y: (z * z - y) * z),
}


def examples() -> dict[str, Model]:
    """Four of the models in the table of docs/constants.md."""
    prepared = {"batch": BATCH, "intercept": True, "standardise": True}
    X, y = load_diabetes(return_X_y=True)
    probes = np.random.default_rng(0).standard_normal((200, 5))
    return {
        "logistic": build("logistic", *load_breast_cancer(return_X_y=True), l2=1e-3, **prepared),
        "least_squares": build("least_squares", X, (y - y.mean()) / y.std(), **prepared),
        "poisson": build("poisson", X, y / y.mean(), **prepared),
        "phase_retrieval": build("phase_retrieval", probes, probes.sum(axis=1) ** 2 / 5, batch=BATCH),
    }


def jax_scan(kind: str, model: Model, alpha: float) -> Callable[[], object]:
    """The same work: every run's batch step, full gradient at theta and full objective at z."""
    X, y, n = jnp.asarray(model.X), jnp.asarray(model.y), model.n
    loss, slope = PEER_LOSSES[kind]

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


def proved(kind: str, X: object, y: np.ndarray) -> Setting:
    return build(kind, X, y, batch=BATCH).setting(T="1e6")


def unproved_logistic(X: np.ndarray, y: np.ndarray) -> tuple[object, ...]:
    """The curvature and the moments of single coordinates, in plain numpy and with no search for a centre."""
    ends = X * np.where(y, -1.0, 1.0)[:, None]
    low, high = np.minimum(ends, 0), np.maximum(ends, 0)
    centres = ends.mean(axis=0), low.mean(axis=0), high.mean(axis=0)
    squares = (np.maximum(high - centre, centre - low) ** 2 for centre in centres)
    moments = [(square.mean(axis=0), np.vecdot(square, square, axis=0)) for square in squares]
    return np.linalg.eigvalsh(X.T @ X)[-1], moments


def tall() -> Iterator[Comparison]:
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
    jobs = {kind: partial(proved, kind, X, y) for kind, y in targets.items()}
    peers = {"X.T @ X": lambda: X.T @ X, "numpy, unproved": partial(unproved_logistic, X, z > 0)}
    seconds = interleave(jobs | peers, repeats=3)
    for kind in targets:
        peer, goal = ("numpy, unproved", 2) if kind == "logistic" else ("X.T @ X", 1 / 3)
        yield Comparison(f"constants, {kind}, 1e6 x 100", seconds[kind], seconds[peer], peer, goal)


def wide() -> Iterator[Comparison]:
    X = np.random.default_rng(0).standard_normal((50, 5000))
    jobs = {kind: partial(proved, kind, X, np.arange(50) % 3) for kind in ("softmax", "least_squares")}
    for kind, seconds in interleave(jobs).items():
        yield Comparison(f"constants, {kind}, 50 x 5,000", seconds)


def large_and_sparse(size: int = 10**6) -> Iterator[Comparison]:
    """Each is timed once, as a call takes seconds."""
    random = np.random.default_rng(0)
    laws = {
        "nonnegative": random.random,
        "Gaussian": random.standard_normal,
        "±1": partial(random.choice, [-1.0, 1.0]),
    }
    for name, law in laws.items():
        cells = random.integers(size, size=(2, 10 * size), dtype=np.int32)
        X, y = csr_array((law(10 * size), cells), shape=(size, size)), random.integers(2, size=size)
        first = time.process_time()
        setting = proved("logistic", X, y)
        second = time.process_time()
        (norm,) = svds(X, 1, return_singular_vectors=False)
        excess = (float(setting.L0) + float(setting.Lp)) / (norm**2 / size / 4)
        title = f"constants, logistic, 1e6 x 1e6, 1e7 {name} entries; L is {excess:.2f} times the truth"
        yield Comparison(title, second - first, time.process_time() - second, "scipy's svds", goal=1 / 5)


def minibatches() -> Iterator[Comparison]:
    for kind, model in examples().items():
        ours = partial(simulate, model, T=T, alpha_bar="0.1", v_init=1, runs=RUNS, workers=1)
        seconds = interleave(
            {"ours": ours, "jax": jax_scan(kind, model, 0.1 / T**0.5)}, clock=time.process_time
        )
        name = f"minibatch simulation, {kind}, {model.n} x {model.d}"
        yield Comparison(name, seconds["ours"], seconds["jax"], "jitted JAX scan", goal=3)


def measure() -> Iterator[Comparison]:
    yield from tall()
    yield from wide()
    yield from large_and_sparse()
    yield from minibatches()


if __name__ == "__main__":  # the table of docs/constants.md
    wine = build("softmax", *load_wine(return_X_y=True), batch=BATCH, intercept=True, standardise=True)
    for model in (*examples().values(), wine):
        result = bound(model.setting(T="1e5"), theorem="sharp")
        chosen = {"alpha_bar": result.text("alpha_bar"), "v_init": result.setting.v_init}
        runs = simulate(model, T="1e5", runs=RUNS, **chosen)
        paper = bound(model.setting(T="1e5", v_init=1), theorem="paper", digits=2).text("bound")
        start = float(result.setting.grad_norm) ** 2
        print(model, f"start {start:.3g}, lr {result.text('alpha')}, v_init {result.setting.v_init}")
        print(f"  paper {paper}, sharp {result.text('bound')}, largest run {runs.stationarity.max():.3g}")
        print(f"  {runs.quantile}", flush=True)
