"""The minibatch kernel, the real PyTorch and optax optimisers, and the verdicts on their settings."""

import copy
import json
import pickle
from collections import Counter
from itertools import islice

import jax
import numpy as np
import optax
import pytest
from scipy.stats import chisquare
from sklearn.datasets import load_breast_cancer

from adambounds.bounds.questions import bound
from adambounds.cli import main
from adambounds.errors import InputError
from adambounds.optimisers.check import check, check_optimiser
from adambounds.optimisers.presets import optax_adam, torch_adam
from adambounds.problems.models.losses import LOSSES
from adambounds.problems.models.model import build, logistic
from adambounds.setting import Setting
from adambounds.simulation.adam import Adam
from adambounds.simulation.batches import batches
from adambounds.simulation.minibatch import MinibatchBlock
from adambounds.simulation.simulate import simulate

torch = pytest.importorskip("torch")

SMOOTH = Setting.preset("smooth", d=3)
COVERED = {"lr": "1e-4", "betas": ("0.9", "0.999999"), "v_init": 1, "bias_correction": False}


def small_model(kind, **options):
    X = np.random.default_rng(0).standard_normal((75, 10)) / 2  # neither size fills its last vector
    y = X[:, 0] > 0 if kind in ("logistic", "exponential") else X[:, 0] ** 2
    return build(kind, X, y, **{"batch": 5, "l2": 0.01, "intercept": True, "start": 0.1} | options)


def weights(size=3, dtype=torch.float64):
    return torch.zeros(size, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("kind", LOSSES)
def test_the_kernel_matches_a_plain_loop(kind):
    model, T = small_model(kind, replace=kind != "poisson"), 60
    runs = simulate(model, T=T, alpha_bar=8, v_init=0.1, runs=10, seed=3, keep=10, points=[T])
    theta, m, v, total, top = model.start, 0, 0.1, 0, model.value(model.start)
    for rows in islice(batches(model, seed=3, run=9), T - 1):
        g, before = model.gradient(theta, rows), theta
        total += model.gradient(theta) @ model.gradient(theta)
        m, v = 0.9 * m + 0.1 * g, (1 - 1 / T) * v + g * g / T
        theta = theta - 8 / T**0.5 * m / (np.sqrt(v) + 1e-8)
        top = max(top, model.value((theta - 0.9 * before) / 0.1))
    assert runs.trajectories.theta[9, 0] == pytest.approx(theta, rel=1e-9)
    assert (runs.stationarity[9], runs.max_value[9]) == pytest.approx((total / T, top), rel=1e-9)


def test_a_run_depends_only_on_its_seed_and_index():
    model, adam = small_model("logistic", replace=False), Adam.read(100, 1)
    whole, part = MinibatchBlock(model, adam, 1, range(8)), MinibatchBlock(model, adam, 1, range(5, 7))
    whole.advance(99)
    for steps in (1, 40, 58):
        part = pickle.loads(pickle.dumps(part))
        part.advance(steps)
    for name in ("position", "squared_gradients", "max_value"):
        assert (getattr(whole, name)[5:7] == getattr(part, name)).all()
    assert len(set(whole.squared_gradients)) == 8


def test_the_papers_stepsize_moves_and_overflow_is_counted():
    assert (simulate(small_model("logistic"), T=20, alpha_bar="paper", runs=2).travel > 0).all()
    assert simulate(small_model("poisson"), T=20, alpha_bar=1e6, runs=3).failed == 3


@pytest.mark.parametrize(("replace", "outcomes"), [(True, 25), (False, 20)])
def test_batches_are_uniform_and_independent(replace, outcomes):
    model = logistic(np.arange(5), [0, 1, 0, 1, 0], batch=2, replace=replace)
    drawn = list(map(tuple, islice(batches(model), 16_000)))
    successive = Counter(zip(drawn[::2], drawn[1::2], strict=True))
    assert len(successive) == outcomes**2 and chisquare(list(successive.values())).pvalue > 1e-3


@pytest.fixture(scope="module")
def training():
    model = logistic(
        *load_breast_cancer(return_X_y=True), batch=32, l2=1e-3, standardise=True, intercept=True
    )
    result = bound(model.setting(T=2000), theorem="sharp", tune="v_init")
    chosen = {"lr": result.text("alpha"), "v_init": result.setting.v_init}
    runs = simulate(model, T=2000, runs=64, keep=1, points=[2000], **chosen)
    return model, result, runs, np.array(list(islice(batches(model), 1999)))


def test_pytorch_training_follows_the_simulator_which_stays_below_the_bound(training):
    model, result, runs, drawn = training
    X, y, theta = torch.tensor(model.X), torch.tensor(model.y), weights(31)
    optimiser = torch_adam(result, [theta])
    assert check_optimiser(optimiser, model.setting(T=2000)).result.bound <= result.bound * 1.01
    for step, rows in enumerate(drawn):
        optimiser.zero_grad()
        loss = torch.nn.functional.soft_margin_loss(X[rows] @ theta, y[rows]) + 1e-3 / 2 * theta @ theta
        loss.backward()
        optimiser.step()
        if step == 1000:
            optimiser.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    assert theta.tolist() == pytest.approx(runs.trajectories.theta[0, 0], abs=1e-12)
    assert runs.quantile.value <= runs.stationarity.max() < result.bound and not runs.refuted


def test_optax_training_follows_the_simulator(training):
    model, result, runs, drawn = training
    with jax.enable_x64():
        X, y, adam = jax.numpy.asarray(model.X), jax.numpy.asarray(model.y), optax_adam(result)

        def step(carry, rows):
            theta, state = carry
            g = jax.grad(lambda t: jax.nn.softplus(-y[rows] * (X[rows] @ t)).mean() + 1e-3 / 2 * t @ t)(theta)
            updates, state = adam.update(g, state)
            return (optax.apply_updates(theta, updates), state), None

        start = jax.numpy.zeros(31)
        (theta, _), _ = jax.lax.scan(step, (start, adam.init(start)), drawn)
    assert theta.tolist() == pytest.approx(runs.trajectories.theta[0, 0], abs=1e-12)


def test_optax_has_no_bias_correction_at_a_long_horizon():
    result = bound(SMOOTH.replace(T="1e11", beta1=0), theorem="sharp")
    with jax.enable_x64():
        adam, ones = optax_adam(result), jax.numpy.ones(3)
        assert adam.update(ones, adam.init(ones))[0].tolist() == pytest.approx(
            [-float(result.lr)] * 3, rel=1e-7
        )


def test_what_the_optimisers_refuse():
    result = bound(SMOOTH.replace(T="1e7"), theorem="sharp")
    with pytest.raises(InputError, match=r"float32.*19\.2% off"):
        torch_adam(result, [weights(dtype=torch.float32)])
    with pytest.raises(InputError, match=r"float32.*19\.2% off"):
        optax_adam(result).init(jax.numpy.zeros(3, "float32"))
    short = SMOOTH.replace(T=1000)
    assert torch_adam(bound(short), [weights(dtype=torch.float32)]).defaults["betas"] == (0.9, 0.999)
    for given, tensors, message in [
        (result, [weights(4)], "must be d = 3"),
        (result, [{"params": [weights()]}], "not groups"),
        (bound(short, theorem="sharp"), [weights(dtype=torch.bfloat16)], "use float64"),
        (bound(short, theorem="paper"), [weights(dtype=torch.float32)], "cannot hold lr"),
        (bound(short, theorem="paper", lr=1), [weights()], "certifies no stepsize"),
    ]:
        with pytest.raises(InputError, match=message):
            torch_adam(given, tensors)


def failing(coverage):
    return [verdict.hypothesis for verdict in coverage.verdicts if verdict.status == "fails"]


@pytest.mark.parametrize(
    ("change", "hypothesis"),
    [
        ({"betas": (0.9, 0.999)}, "beta2 = 1 - 1/T"),
        ({"betas": (0.9, "0.99999900001")}, "beta2 = 1 - 1/T"),
        ({"v_init": 0}, "v_init > 0"),
        ({"eps": 0}, "eps > 0"),
        ({"bias_correction": True}, "no bias correction"),
        ({"weight_decay": 1e-9}, "no weight decay"),
        ({"amsgrad": True}, "no AMSGrad"),
        ({"lr": 1000, "v_init": "1e-30"}, "stepsize"),
        ({"steps": 5, "betas": (0.9, 0.8)}, "T >= 10"),
    ],
)
def test_each_hypothesis_fails_alone(change, hypothesis):
    found = check(Setting.preset("generalized"), **COVERED | change)
    assert failing(found) == [hypothesis] and not found.covered and found.result is None


def test_covered_settings_get_their_own_bound():
    assert check(SMOOTH, **COVERED).result.bound == bound(SMOOTH, theorem="sharp", lr="1e-4").bound
    assert check(SMOOTH, **COVERED, steps=999_999).covered
    assert check(SMOOTH, **COVERED | {"betas": (0.9, 1 - 1 / 3e6)}, steps="3e6").covered
    assert not check(**COVERED, steps="1e6").covered  # without constants the stepsize is undecided


def test_the_nearest_settings_are_accepted_when_typed_back(capsys):
    def run(*flags):
        status = main(["check", "--preset", "generalized", "--steps", "1e5", "--format", "json", *flags])
        return status, json.loads(capsys.readouterr().out)

    status, stock = run("--lr", "1e-3", "--betas", "0.9", "0.999", "--eps", "1e-8")
    assert status == 1 and stock["settings"]["yours"]["bound"] == "-"
    for title in ("nearest covered", "best covered"):
        x = stock["settings"][title]
        flags = "--lr", x["lr"], "--betas", f"({x['beta1']}, {x['beta2']})", "--v-init", x["v_init"]
        status, again = run(*flags, "--no-bias-correction")
        assert status == 0 and float(again["settings"]["yours"]["bound"]) <= float(x["bound"]) * 1.01


def test_live_optimisers():
    stock = torch.optim.AdamW([weights()], amsgrad=True)
    expected = ["beta2 = 1 - 1/T", "v_init > 0", "no bias correction", "no weight decay", "no AMSGrad"]
    assert failing(check_optimiser(stock, SMOOTH)) == expected and not stock.state

    def add_group(optimiser):
        optimiser.add_param_group({"params": [weights()], "lr": 1})

    def take_step(optimiser):
        optimiser.param_groups[0]["params"][0].grad = torch.ones(3, dtype=torch.float64)
        optimiser.step()

    for spoil, hypothesis in [
        (add_group, "one set of settings"),
        (add_group, "dimension"),
        (take_step, "initial state"),
        (lambda optimiser: torch.optim.lr_scheduler.StepLR(optimiser, 1), "constant lr"),
        (lambda optimiser: optimiser.register_step_pre_hook(lambda *_: None), "plain steps"),
        (lambda optimiser: optimiser.param_groups[0]["params"][0].data.fill_(1e12), "dtype"),
        (lambda optimiser: optimiser.param_groups[0].update(maximize=True), "minimises"),
    ]:
        optimiser = torch_adam(bound(SMOOTH, theorem="sharp"), [weights()])
        assert check_optimiser(optimiser, SMOOTH).covered
        spoil(optimiser)
        assert hypothesis in failing(check_optimiser(optimiser, SMOOTH))
    assert "dtype" in failing(check_optimiser(torch.optim.Adam([weights(dtype=torch.float32)]), steps=1e7))
    with pytest.raises(InputError, match="SGD"):
        check_optimiser(torch.optim.SGD([weights()]), steps=100)


def test_steps_that_rounding_would_lose_are_refused():
    result = bound(SMOOTH.replace(T=10_000), theorem="sharp")
    assert torch_adam(result, [torch.ones(3)]).defaults["lr"] == float(result.lr)
    with pytest.raises(InputError, match="rounds away steps"):
        torch_adam(result, [torch.full((3,), 1e5)])
    with pytest.raises(InputError, match="rounds away steps"):
        optax_adam(result).init(np.full(3, 1e5, np.float32))
    with pytest.raises(InputError, match="twice"):
        torch_adam(bound(SMOOTH.replace(d=2), theorem="sharp"), [weights(1)] * 2)
