"""The compiled kernel against optax, numpy and mpmath."""

import os
import signal
import threading
import time
from functools import partial

import llvmlite.binding as llvm
import mpmath
import numpy as np
import pytest

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.sgd import SGD
from adambounds.problems.instance import Instance
from adambounds.problems.piecewise import PiecewiseLinear
from adambounds.simulation import workers
from adambounds.simulation.compiler import simd
from adambounds.simulation.compiler.elementary import vectors
from adambounds.simulation.compiler.simd import Compiled
from adambounds.simulation.engines import NumpyBlock, variates
from adambounds.simulation.simulate import simulate


def noise_of(instance, T, runs, seed=0):
    """The additive noise that the kernel draws, of shape (T - 1, runs, d)."""
    return variates(instance, T - 1, runs, seed)[0]


@pytest.mark.parametrize(
    ("objective", "f", "beta1"),
    [
        ("x^4/4", lambda np, x: (x**4 / 4).sum(), 0.9),
        ("cosh(x) - 1", lambda np, x: (np.cosh(x) - 1).sum(), 0),
        (
            "(x1*x2 - 1)^2 + log(1 + (x2 - x3)^2)",
            lambda np, x: (x[0] * x[1] - 1) ** 2 + np.log1p((x[1] - x[2]) ** 2),
            0.99,
        ),
    ],
)
def test_matches_optax_adam(objective, f, beta1):
    jax, optax = pytest.importorskip("jax"), pytest.importorskip("optax")
    T, alpha_bar, eps, v_init, start = 300, 0.7, 1e-3, 0.5, [1.0, -0.5, 2.0]
    instance = Instance(objective, "student:3", start=start)
    ours = simulate(
        instance, T=T, alpha_bar=alpha_bar, beta1=beta1, eps=eps, v_init=v_init, runs=3, keep=3, points=T
    )

    def run(noise):
        adam, theta = optax.adam(alpha_bar / T**0.5, b1=beta1, b2=1 - 1 / T, eps=eps), jax.numpy.array(start)
        moments, *rest = adam.init(theta)
        moments = moments._replace(count=moments.count + 10**9, nu=moments.nu + v_init)

        def step(carry, xi):
            gradient = jax.grad(f, 1)(jax.numpy, carry[0])
            change, state = adam.update(gradient + xi, carry[1])
            moved = carry[0] + change
            z = (moved - beta1 * carry[0]) / (1 - beta1)
            return (moved, state), (moved, gradient @ gradient, f(jax.numpy, z))

        path, squares, values = jax.lax.scan(step, (theta, (moments, *rest)), noise)[1]
        return path, squares.sum() / T, 1 + jax.numpy.maximum(values.max(), f(jax.numpy, theta))

    with jax.enable_x64():
        path, stationarity, max_psi = jax.jit(jax.vmap(run, 1))(noise_of(instance, T, 3))
    np.testing.assert_allclose(ours.trajectories.theta[:, 1:], path, rtol=0, atol=1e-12)
    np.testing.assert_allclose(ours.stationarity, stationarity, rtol=1e-12)
    np.testing.assert_allclose(ours.max_psi, max_psi, rtol=1e-12)


@pytest.mark.parametrize("d", [1, 10])
def test_stopping_on_the_way_changes_nothing(d):
    instance = Instance("x^4/4", ["student:3", "spike:2:0.2", "ambush:3:0.1:20"], d)
    options = {"T": 70, "runs": 1, "optimiser": Adam(0.1, schedule=np.linspace(1, 2, 69))}
    stopped = simulate(instance, keep=1, points=[2, 3, 4, 21, 54, 55], **options)
    assert np.array_equal(stopped.outcome, simulate(instance, **options).outcome)
    in_numpy = simulate(instance, bits=53, **options)
    np.testing.assert_allclose(stopped.outcome, in_numpy.outcome, rtol=1e-11)


@pytest.mark.parametrize("clip", [None, 0.5])
@pytest.mark.parametrize(
    ("objective", "d", "counts"),
    [("x^4/4", 3, (1, 3, 47, 48)), ("+".join(f"x{i}^4" for i in range(1, 17)), 16, (10,))],
    ids=["summed", "coupled"],
)
def test_each_layout_of_lanes_agrees_with_numpy(objective, d, counts, clip, monkeypatch):
    instance = Instance(objective, "gaussian:1 + spike:2:0.3 + pareto:3", start=np.linspace(-1, 1, d))
    run = partial(simulate, instance, T=20, optimiser=Adam(0.1, clip=clip))
    found = [run(runs=runs).outcome for runs in counts]
    monkeypatch.setattr(workers, "CompiledBlock", NumpyBlock)
    expected = np.array(run(runs=max(counts)).outcome)
    for runs, outcome in zip(counts, found, strict=True):
        np.testing.assert_allclose(outcome, expected[:, :runs], rtol=1e-11)


def by_hand(noise, alpha_bar, start, T):
    """Algorithm 1 on (x - 1)^4/4 + (x - 1)^2/2, in 400 digits: stationarity and travel."""
    with mpmath.workdps(400):
        a, theta, m, v, total = mpmath.mpf(alpha_bar), mpmath.mpf(start), 0, 1, 0
        for xi in noise:
            h = (theta - 1) ** 3 + theta - 1
            total += h**2
            v = v + ((h + xi) ** 2 - v) / T
            m = (9 * m + h + xi) / 10
            theta -= a / mpmath.sqrt(T) * m / (mpmath.sqrt(v) + mpmath.mpf("1e-8"))
        return float(total / T), float(abs(theta - start) / a)


@pytest.mark.parametrize(
    ("alpha_bar", "start", "bits"),
    [("5e-136", 2, None), ("1e-11", 2, None), ("5e-136", 1, None), ("0.5", 2, 100)],
)
def test_tiny_steps_really_move_the_iterate(alpha_bar, start, bits):
    instance = Instance("(x - 1)^4/4 + (x - 1)^2/2", "gaussian:1", start=start)
    result = simulate(instance, T=50, alpha_bar=alpha_bar, runs=1, bits=bits)
    expected = by_hand(noise_of(instance, 50, 1).ravel().tolist(), alpha_bar, start, 50)
    assert min(expected) > 0 and result.plan.bits == bits
    np.testing.assert_allclose([result.stationarity[0], result.travel[0]], expected, rtol=1e-12)


def test_a_far_start_runs_in_floats_like_a_near_one():
    far = simulate(Instance("(x-1e13)^2/2", start=10**13 + 1), T="1e5", alpha_bar=1, runs=1, keep=1)
    near = simulate(Instance("x^2/2"), T="1e5", alpha_bar=1, runs=1)
    assert far.plan.bits is None and far.stationarity == pytest.approx(near.stationarity, rel=1e-12)
    assert far.trajectories.theta[0, [0, -1], 0].tolist() == [1e13 + 1, 1e13]


def test_turning_to_mpmath_is_said():
    cancelling = Instance("x^4/4 - x^3 + 2*x^2 - 2*x", "gaussian:1")  # the objective above, multiplied out
    with pytest.warns(UserWarning, match="slower"):
        result = simulate(cancelling, T=20, alpha_bar="5e-136", runs=1)
    expected = by_hand(noise_of(cancelling, 20, 1).ravel().tolist(), "5e-136", 1, 20)
    np.testing.assert_allclose([result.stationarity[0], result.travel[0]], expected, rtol=1e-12)
    assert "-bit numbers" in result.as_dict()["arithmetic"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("lock", [simd._compiling, llvm.ffi.lib._lock], ids=["ours", "llvmlite's"])
def test_a_child_forked_during_a_compilation_can_compile(lock):
    def hold():
        with lock:
            held.set()
            time.sleep(0.05)

    held, thread = threading.Event(), threading.Thread(target=hold)
    thread.start()
    held.wait()
    if not (child := os.fork()):
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(10)
            Compiled(lambda code, x: None, "f", 8)
            status = 0
        finally:
            os._exit(status)
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


def test_a_stepsize_below_every_float_still_moves():
    results = [
        simulate(Instance("quadratic", "gaussian:1"), T=50, alpha_bar=a, runs=4)
        for a in ("1e-420657", "1e-99")
    ]
    assert np.array_equal(results[0].travel, results[1].travel) and results[0].travel.min() > 0


@pytest.mark.parametrize(
    "instance",
    [
        Instance("staircase:5", d=2),
        Instance(
            PiecewiseLinear([(-2, 0), (-1, 1), (0, 0.3), (1, 0)]),
            "ambush:9:0.05:20 + multiplicative:1",
            start=0,
        ),
    ],
)
def test_state_dependent_oracles_agree_with_high_precision(instance):
    fast, precise = (simulate(instance, T=41, alpha_bar=1, runs=4, bits=bits) for bits in (None, 80))
    np.testing.assert_allclose(fast.stationarity, precise.stationarity, rtol=1e-12)
    np.testing.assert_allclose(fast.max_psi, precise.max_psi, rtol=1e-12)


@pytest.mark.parametrize("count", [2, 3, 40])
def test_runs_that_leap_between_pieces_find_their_own(count):
    rng = np.random.default_rng(count)
    slopes = np.r_[-1, rng.normal(size=count - 2), 1]
    phi = PiecewiseLinear(
        list(zip(np.sort(rng.uniform(-1, 1, count)).tolist(), slopes.tolist(), strict=True))
    )
    instance = Instance(phi, "gaussian:3", start=0)
    result = simulate(instance, T=60, optimiser=Adam(0.7), runs=21, keep=21, points=60)
    theta = result.trajectories.theta[..., 0]
    assert theta.min() < -1 and theta.max() > 1
    gradient = np.interp(theta[:, :-1], *np.array(phi.knots, float).T)
    np.testing.assert_allclose(result.stationarity, (gradient**2).sum(axis=1) / 60, rtol=1e-12)
    np.testing.assert_allclose(result.max_value, result.losses.max(axis=1), rtol=1e-14)


def test_callables_agree_with_their_formula():
    functions = Instance(lambda x: np.sum(x**4) / 4, "pareto:3", d=3, gradient=lambda x: x**3, f_star=0)
    ours, theirs = (
        simulate(i, T=70, alpha_bar=3, runs=5) for i in (Instance("quartic", "pareto:3", d=3), functions)
    )
    np.testing.assert_allclose(ours.stationarity, theirs.stationarity, rtol=1e-12)
    np.testing.assert_allclose(ours.max_psi, theirs.max_psi, rtol=1e-12)


def test_new_numbers_need_no_new_kernel(monkeypatch):
    def run(k):
        instance = Instance(
            PiecewiseLinear([(-k, -1), *((i, i) for i in range(k + 1))]), f"ambush:{k}:0.1:{k}", start=k
        )
        return simulate(instance, T=10 * k, alpha_bar=k, eps=k, runs=8).stationarity

    first = run(1)
    monkeypatch.setattr(simd, "Compiled", None)
    assert not np.array_equal(first, run(2))


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "asinh"])
def test_elementary_functions(name):
    def trace(code, x, y, count):
        with code.loop(0, count, 8) as i:
            y[i] = getattr(vectors(code, 8), name)(x[i])

    rng = np.random.default_rng(0)
    special = [0, np.inf, -np.inf, np.nan, 1e-310, 1e13, 1, 41, 42]
    special += [709.7, 709.9, 710.4, 710.6, -710.4, -700, -800]  # around overflow and underflow
    x = np.r_[
        special, rng.normal(size=4000) * 10 ** rng.uniform(-3, 3, 4000), 10 ** rng.uniform(-300, 13, 4000)
    ]
    y = np.empty_like(x)
    Compiled(trace, "ffi", 8)(x, y, len(x))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(y, getattr(np, name)(x), rtol=1e-15, atol=1e-320)


def test_a_processor_without_wide_vectors_gives_the_same_bits(monkeypatch):
    def run():
        instance = Instance("cosh(x) + sin(x)^2", "gaussian:1 + student:3", d=3)
        return simulate(instance, T=50, alpha_bar=1, runs=5).stationarity

    native = run()
    monkeypatch.setattr(simd, "_kernels", {})
    monkeypatch.setattr(llvm, "get_host_cpu_name", lambda: "generic")
    monkeypatch.setattr(llvm, "get_host_cpu_features", llvm.FeatureMap)
    assert np.array_equal(run(), native)


def test_a_product_that_is_both_kept_and_added_to_is_not_fused():
    class Own(SGD):
        state = ("s",)

        def init(self, h):
            return {"s": 0}

        def step(self, xp, h, state, g, theta, t):
            s = 0.9 * (state["s"] + g)
            return g + s, {"s": s}

    x, s = 1.0, 0.0
    for _ in range(49):
        s = 0.9 * (s + 2 * x)
        x -= 0.01 * (2 * x + s)
    runs = simulate(Instance("x^2", start=1), T=50, optimiser=Own(lr=0.01), runs=1)
    assert runs.final_value[0] == pytest.approx(x * x, rel=1e-12)


def test_noise_of_scale_zero_is_zero_however_heavy_its_tail():
    assert not simulate(Instance("x^2", "student:0.01:0"), T=1000, alpha_bar=1, runs=100).failed


def test_a_run_with_momentum_does_not_get_the_update_of_one_without(monkeypatch):
    monkeypatch.setattr("adambounds.simulation.plan._forms", {})
    for beta1 in (0, 0.9):
        theta, m, v = 1.0, 0.0, 1.0
        for _ in range(99):
            m, v = beta1 * m + (1 - beta1) * theta, 0.99 * v + 0.01 * theta**2
            theta -= 0.01 * m / (v**0.5 + 1e-8)
        runs = simulate(Instance("x**2/2"), T=100, lr="0.01", beta1=beta1, runs=1)
        assert runs.final_value[0] == pytest.approx(theta**2 / 2, rel=1e-12)
