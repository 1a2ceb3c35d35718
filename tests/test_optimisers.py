"""Real PyTorch and optax optimisers: those that a result gives, and the verdicts on live ones."""

import copy
import dataclasses
import functools
import gc
import math
import time
from argparse import Namespace
from collections import Counter
from itertools import count, islice
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from scipy.stats import chisquare
from sklearn.datasets import load_breast_cancer, load_diabetes

from adambounds.algorithms.adam import RMSprop
from adambounds.bounds.questions import bound
from adambounds.errors import InputError
from adambounds.optimisers.check import check_optimiser
from adambounds.optimisers.following import factor
from adambounds.optimisers.presets import optax_adam, torch_adam
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import build, least_squares, logistic
from adambounds.setting import Setting
from adambounds.simulation.batches import batches
from adambounds.simulation.simulate import simulate

torch = pytest.importorskip("torch")
schedulers = torch.optim.lr_scheduler
every_optimiser = pytest.importorskip("torch.optim.optimizer")

SMOOTH = Setting.preset("smooth", d=3)


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """Each check looks through all objects for schedulers. Those of earlier tests are set aside."""
    gc.freeze()
    yield
    gc.unfreeze()


def small_model(kind, **options):
    X = np.random.default_rng(0).standard_normal((75, 10)) / 2  # neither size fills its last vector
    y = X[:, 0] > 0 if kind in ("logistic", "exponential") else X[:, 0] ** 2
    return build(kind, X, y, **{"batch": 5, "l2": 0.01, "intercept": True, "start": 0.1} | options)


def weights(size=3, dtype=torch.float64):
    return torch.zeros(size, dtype=dtype, requires_grad=True)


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
    result = bound(model.setting(T=800), theorem="sharp", tune="v_init")
    chosen = {"lr": result.text("alpha"), "v_init": result.setting.v_init}
    runs = simulate(model, T=800, runs=64, keep=1, points=[800], **chosen)
    return model, result, runs, np.array(list(islice(batches(model), 799)))


def test_pytorch_training_follows_the_simulator_which_stays_below_the_bound(training):
    model, result, runs, drawn = training
    X, y, theta = torch.tensor(model.X), torch.tensor(model.y), weights(31)
    optimiser = torch_adam(result, [theta], weight_decay=0)
    assert check_optimiser(optimiser, model.setting(T=800)).result.bound <= result.bound * 1.01
    for step, rows in enumerate(drawn):
        optimiser.zero_grad()
        loss = torch.nn.functional.soft_margin_loss(X[rows] @ theta, y[rows]) + 1e-3 / 2 * theta @ theta
        loss.backward()
        optimiser.step()
        if step == 250:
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


def failing(coverage):
    return [verdict.hypothesis for verdict in coverage.verdicts if verdict.status == "fails"]


@pytest.mark.filterwarnings("ignore:.*vacuous")
def test_what_the_optimisers_refuse():
    result = bound(SMOOTH.replace(T="1e7"), theorem="sharp")
    with pytest.raises(InputError, match=r"float32.*19\.2% off"):
        torch_adam(result, [weights(dtype=torch.float32)])
    with pytest.raises(InputError, match=r"float32.*19\.2% off"):
        optax_adam(result).init(jax.numpy.zeros(3, "float32"))
    short, shared = SMOOTH.replace(T=1000), weights(2)
    assert torch_adam(bound(short), [weights(dtype=torch.float32)]).defaults["betas"] == (0.9, 0.999)
    for given, tensors, message in [
        (result, [weights(4)], "must be d = 3"),
        (result, [{"params": [weights()]}], "not groups"),
        (result, None, "must be tensors"),
        (result, [], "at least one"),
        (result, [weights() * 2], "leaf"),
        (result, [torch.zeros(3, dtype=torch.int64)], "floating-point"),
        (result, [torch.full((3,), torch.nan, dtype=torch.float64)], "NaN"),
        (result, [weights(1)] * 3, "twice"),
        (result, [shared, shared.detach()[1:].requires_grad_()], "share"),
        (bound(short, theorem="sharp"), [weights(dtype=torch.bfloat16)], "use float64"),
        (bound(short, theorem="paper"), [weights(dtype=torch.float32)], "cannot hold lr"),
        (bound(short, theorem="paper", lr=1), [weights()], "certifies no stepsize"),
        (bound(short, theorem="sgd"), [weights()], "for SGD.*nothing about Adam"),
        (SMOOTH, [weights()], "must be what bound"),
    ]:
        with pytest.raises(InputError, match=message):
            torch_adam(given, tensors)
    with pytest.raises(InputError, match="nothing about Adam"):
        optax_adam(bound(short, theorem="sgd"))


def test_a_vacuous_result_is_taken_with_a_warning():
    result = bound(SMOOTH.replace(T=100), theorem="sharp")
    with pytest.warns(UserWarning, match="vacuous"):
        torch_adam(result, [weights()])
    with pytest.warns(UserWarning, match="vacuous"):
        optax_adam(result)


def test_a_ridge_is_never_left_out_silently(training):
    result = training[1]
    with pytest.warns(UserWarning, match="weight_decay=0.001"):
        assert torch_adam(result, [weights(31)]).defaults["weight_decay"] == 0
    with pytest.raises(InputError, match="weight_decay"):
        torch_adam(result, [weights(31)], weight_decay=0.1)
    optimiser = torch_adam(result, [weights(31)], weight_decay=1e-3)
    assert optimiser.defaults["weight_decay"] == 1e-3 and check_optimiser(optimiser, result.setting).covered


@pytest.mark.parametrize(
    ("shapes", "is_in_order"),
    [([(3, 4), 3], True), ([15], True), ([(4, 3), 3], False), ([3, (3, 4)], False), ([(3, 5)], False)],
)
def test_the_same_numbers_in_other_shapes_are_another_start(shapes, is_in_order):
    model = build("softmax", np.eye(3, 4), [0, 1, 2], batch=2, intercept=True, start=np.arange(15))
    for problem, expected in [(model, [] if is_in_order else ["start"]), (model.changed(start=1), [])]:
        tensors = [weights(shape) for shape in shapes]
        torch.nn.utils.vector_to_parameters(torch.tensor(problem.start), tensors)
        assert failing(check_optimiser(torch.optim.SGD(tensors), problem, steps=1000)) == expected


def test_the_parameters_must_stand_at_the_start_that_the_constants_are_for():
    model = least_squares(*load_diabetes(return_X_y=True), batch=32, standardise=True)
    result = bound(model.setting(T=16_000), theorem="sharp", tune="v_init")
    theta = torch.randn(10, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    with pytest.raises(InputError, match=r"proved for a start.*start="):
        torch_adam(result, [theta])
    with jax.enable_x64(), pytest.raises(InputError, match="start="):
        optax_adam(result).init(theta.numpy())
    optimiser = torch_adam(result, [moved := weights(10)])
    moved.data[9] = 1e-9
    assert failing(check_optimiser(optimiser, result.setting)) == ["start"]

    result = bound(model.changed(start=theta).setting(T=16_000), theorem="sharp", tune="v_init")
    assert check_optimiser(torch_adam(result, [theta[:4], theta[4:]]), result.setting).covered
    with pytest.raises(InputError, match="parameter 0 is"):
        torch_adam(result, [theta[4:], theta[:4]])


def test_precision_is_judged_by_a_real_step():
    """Near the minimiser a step is a thousandth of the lr, which is below float32's spacing at 100."""
    start = 100 + 2**-10
    setting = Instance("(x-100)^2/2", start=start).setting(T=16_000, v_init=1)
    result = bound(setting, theorem="sharp")
    assert float(result.lr) > 1000 * np.spacing(np.float32(100)) / 2
    with pytest.raises(InputError, match=r"float32 rounds away steps"):
        torch_adam(result, [torch.tensor([start])])
    optimiser = torch_adam(result, [theta := torch.tensor([start], dtype=torch.float64)])
    assert check_optimiser(optimiser, setting).covered
    theta.data = theta.data.float()
    assert failing(check_optimiser(optimiser, setting)) == ["dtype"]


@pytest.mark.parametrize(
    ("scale", "message"), [(1e19, "cannot hold the squared gradients"), (1e-18, "squared gradients to 0")]
)
def test_squared_gradients_must_fit_the_dtype(scale, message):
    setting = Setting(L=scale, C=scale**2, gap=scale, d=3, T=10_000, v_init=scale**2, eps=scale / 1e8)
    with pytest.raises(InputError, match=message):
        torch_adam(bound(setting, theorem="sharp"), [weights(dtype=torch.float32)])


def test_optax_checks_under_jit_too():
    adam = optax_adam(bound(SMOOTH.replace(T=10_000), theorem="sharp"))
    init, ones = jax.jit(adam.init), np.ones(3, np.float32)
    assert init(ones)[0].nu.tolist() == [1, 1, 1]
    with pytest.raises(InputError, match="rounds away steps"):
        adam.init(1e6 * ones)
    with pytest.raises((RuntimeError, ValueError), match=r"InputError.*rounds away steps"):
        jax.block_until_ready(init(1e6 * ones))
    doubled = optax.tree_utils.tree_map_params(adam, lambda x: 2 * x, adam.init({"w": ones}))
    assert doubled[0].nu["w"].tolist() == [2, 2, 2]
    with jax.enable_x64():
        adam = optax_adam(bound(SMOOTH.replace(start=0.1), theorem="sharp"))
        assert jax.jit(adam.init)(np.full(3, 0.1))[0].nu.dtype == np.float64


def first(optimiser):
    return optimiser.param_groups[0]["params"][0]


def take_step(optimiser):
    first(optimiser).grad = torch.ones(3, dtype=torch.float64)
    optimiser.step()


def add_group(optimiser, **settings):
    optimiser.add_param_group({"params": [weights()], **settings})


def add_frozen(optimiser):
    frozen = torch.zeros(2, dtype=torch.float64)
    frozen.grad = torch.ones(2, dtype=torch.float64)
    optimiser.add_param_group({"params": [frozen]})


def wrap_step(optimiser):
    step = optimiser.step
    optimiser.step = functools.wraps(step)(lambda: (step(), step()))


def ignore(*arguments):
    return None


@pytest.mark.parametrize(
    ("spoil", "hypothesis"),
    [
        (lambda o: add_group(o, lr=1), "one set of settings"),
        (add_group, "dimension"),
        (lambda o: add_group(o, weight_decay=0.1), "no weight decay"),
        (lambda o: add_group(o, amsgrad=True), "no AMSGrad"),
        (lambda o: add_group(o, maximize=True), "minimises"),
        (take_step, "initial state"),
        (lambda o: o.state[first(o)]["step"].fill_(5), "initial state"),
        (lambda o: o.state[first(o)]["exp_avg_sq"][0].fill_(5), "initial state"),
        (lambda o: schedulers.StepLR(o, 1), "constant lr"),
        (lambda o: schedulers.LambdaLR(o, lambda k: k / 100), "constant lr"),
        (lambda o: o.param_groups[0].update(lr=0.0), "lr > 0"),
        (lambda o: o.register_step_pre_hook(ignore), "plain steps"),
        (lambda o: o.register_step_post_hook(ignore), "plain steps"),
        (lambda o: every_optimiser.register_optimizer_step_pre_hook(ignore), "plain steps"),
        (lambda o: every_optimiser.register_optimizer_step_post_hook(ignore), "plain steps"),
        (wrap_step, "plain steps"),
        (lambda o: (wrap_step(o), setattr(o, "step", torch.optim.Adam([first(o)]).step)), "plain steps"),
        (lambda o: setattr(o, "zero_grad", ignore), "plain steps"),
        (lambda o: first(o).register_hook(lambda g: g.clamp(-1, 1)), "plain gradients"),
        (lambda o: first(o).register_post_accumulate_grad_hook(ignore), "plain gradients"),
        (add_frozen, "plain gradients"),
        (lambda o: setattr(first(o), "grad", torch.ones(3, dtype=torch.float64)), "no stale gradient"),
        (lambda o: o.add_param_group({"params": [torch.nn.Parameter(first(o).data)]}), "separate tensors"),
        (lambda o: setattr(first(o), "data", weights(1).data.expand(3)), "separate tensors"),
        (lambda o: first(o).data.fill_(1e12), "dtype"),
    ],
)
def test_what_spoils_a_live_optimiser(spoil, hypothesis, certified):
    optimiser = torch_adam(certified, [weights()])
    handle = spoil(optimiser)
    try:
        found = check_optimiser(optimiser, SMOOTH)
    finally:
        if isinstance(handle, torch.utils.hooks.RemovableHandle):
            handle.remove()
    assert hypothesis in failing(found) and found.result is None and not found.results


@pytest.fixture(scope="module")
def certified():
    result = bound(SMOOTH, theorem="sharp")
    assert check_optimiser(torch_adam(result, [weights()]), SMOOTH).covered
    return result


def test_a_step_replaced_on_the_class(certified, monkeypatch):
    optimiser, step = torch_adam(certified, [weights()]), torch.optim.Adam.step
    monkeypatch.setattr(torch.optim.Adam, "step", functools.wraps(step)(lambda self: None))
    assert failing(check_optimiser(optimiser, SMOOTH)) == ["plain steps"]


def test_the_verdict_states_what_it_cannot_see(certified):
    found = check_optimiser(torch_adam(certified, [weights(), torch.ones(5)]), SMOOTH)
    for text in (" ".join(str(found).split()), repr(found), str(found.as_dict())):
        assert all(
            words in text for words in ("fresh", "not clip", "edits the lr", "f - f* <= 1 at the start")
        )


def test_live_sgd_and_other_optimisers():
    found = check_optimiser(torch.optim.SGD([weights()], lr=1e-3), SMOOTH)
    assert found.result.bound == bound(SMOOTH, theorem="sgd", lr=1e-3).bound
    for settings, hypothesis in [
        ({"momentum": 0.9}, "no momentum"),
        ({"weight_decay": 1}, "no weight decay"),
    ]:
        assert failing(check_optimiser(torch.optim.SGD([weights()], **settings), SMOOTH)) == [hypothesis]
    assert failing(check_optimiser(torch.optim.SGD([weights(dtype=torch.float16)]), SMOOTH)) == ["dtype"]
    assert failing(check_optimiser(torch.optim.SGD([weights()]), SMOOTH, clip=1)) == ["no clipping"]

    class Adam(torch.optim.Adam):
        pass

    for other in (Adam([weights()]), torch.optim.Adagrad([weights()]), None):
        with pytest.raises(InputError, match="itself"):
            check_optimiser(other, steps=100)


def test_stock_adam_in_float32_is_covered_and_stays_under_its_bound(training):
    model, T, theta = training[0], 11_000, weights(31, torch.float32)
    optimiser = torch.optim.Adam([theta], weight_decay=1e-3)
    found = check_optimiser(optimiser, model, steps=T, criterion="expectation")
    assert found.status == "covered"
    loss, visited = model.changed(l2=0), np.empty((T, 31))
    for t, rows in enumerate(islice(batches(model), T)):
        visited[t] = theta.detach()
        theta.grad = torch.tensor(loss.gradient(visited[t], rows), dtype=torch.float32)
        optimiser.step()
    runs = simulate(model, T=T, optimiser=found.algorithm, runs=1)
    mean_norm = np.linalg.norm(model.gradient(visited[:-1]), axis=1).sum() / T
    assert mean_norm == pytest.approx(runs.mean_norm[0], rel=1e-3) and mean_norm**2 < found.result.bound


@pytest.mark.filterwarnings("ignore:.*vacuous")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, lambda t: 1),
        ({"schedule": "cosine:4"}, lambda t: min(t / 4, 1) * (1 + np.cos(np.pi * (t - 1) / 12)) / 2),
        ({"schedule": [t / 12 for t in range(12)]}, lambda t: (t - 1) / 12),
    ],
)
def test_a_stock_result_gives_plain_adam_with_its_schedule(options, expected):
    setting, gradient = SMOOTH.replace(T=12), np.ones(3, np.float32)
    result = bound(setting, theorem="stock", **options)
    optimiser, adam = torch_adam(result, [theta := weights(dtype=torch.float32)]), optax_adam(result)
    assert not optimiser.state and check_optimiser(optimiser, setting, steps=11).covered
    state = adam.init(0 * gradient)
    for t in range(1, 12):  # under a constant gradient, each of Adam's steps is its learning rate
        before, theta.grad = theta[0].item(), torch.tensor(gradient)
        optimiser.step()
        updates, state = adam.update(gradient, state)
        steps = [before - theta[0].item(), -float(updates[0])]
        assert steps == pytest.approx([1e-3 * expected(t)] * 2, rel=1e-4)
        saved, optimiser = optimiser.state_dict(), torch_adam(result, [theta])
        optimiser.load_state_dict(saved)


def test_a_step_counter_must_outlast_the_bias_correction():
    long = SMOOTH.replace(T="1e9")
    assert check_optimiser(torch.optim.Adam([weights()]), long).covered
    slow = torch.optim.Adam([weights()], betas=(0.9, 1 - 1e-8))
    assert failing(check_optimiser(slow, long)) == ["dtype"]
    with pytest.raises(InputError, match="counts only"):
        torch_adam(bound(long, theorem="stock", beta2="0.99999999"), [weights()])


def test_live_rmsprop_and_adamw():
    found = check_optimiser(torch.optim.RMSprop([weights()], lr=1e-3), SMOOTH, criterion="expectation")
    assert found.result.algorithm == RMSprop(lr=1e-3)
    for optimiser, hypothesis in [
        (torch.optim.RMSprop([weights()], centered=True), "plain steps"),
        (torch.optim.RMSprop([weights()], momentum=0.9), "plain steps"),
        (torch.optim.AdamW([weights()]), "no weight decay"),
        (torch.optim.Adam([weights()], weight_decay=0.01, decoupled_weight_decay=True), "no weight decay"),
    ]:
        found = check_optimiser(optimiser, SMOOTH.replace(ridge=0.01), criterion="expectation")
        assert failing(found) == [hypothesis]


def warm_cosine(optimiser):
    return [schedulers.LinearLR(optimiser, 1 / 5, total_iters=4), schedulers.CosineAnnealingLR(optimiser, 30)]


@pytest.mark.parametrize(
    ("attach", "every", "kind"),
    [
        (lambda o: schedulers.CosineAnnealingLR(o, 30), 1, "cosine"),
        (lambda o: schedulers.ChainedScheduler(warm_cosine(o)), 1, "cosine"),
        (lambda o: schedulers.LinearLR(o, 1 / 5, total_iters=4), 1, "warmup"),
        (lambda o: schedulers.CosineAnnealingLR(o, 30), 3, "given"),
        (lambda o: schedulers.CosineAnnealingLR(o, 10), 1, "given"),
        (lambda o: schedulers.CosineAnnealingLR(o, 30, eta_min=1e-4), 1, "given"),
        (lambda o: schedulers.SequentialLR(o, warm_cosine(o), [4]), 1, "given"),
        (lambda o: schedulers.LambdaLR(o, lambda k: min(k / 5, 2)), 1, "given"),
        (lambda o: schedulers.OneCycleLR(o, 0.01, total_steps=30, cycle_momentum=False), 1, "given"),
    ],
)
def test_a_scheduler_is_read_as_the_rates_that_it_then_sets(attach, every, kind):
    scheduler = attach(optimiser := torch.optim.Adam([weights()]))
    options = {"scheduler": scheduler, "scheduler_every": every, "criterion": "expectation"}
    adam = check_optimiser(optimiser, SMOOTH, steps=30, **options).result.algorithm
    assert adam.schedule.kind == kind
    for t in range(1, 31):
        assert optimiser.param_groups[0]["lr"] == pytest.approx(
            float(adam.lr) * factor(np, adam.schedule, t, 30)
        )
        optimiser.step()
        if t % every == 0 and t < 30:
            scheduler.step()


@pytest.mark.parametrize(
    ("attach", "reason"),
    [
        (schedulers.ReduceLROnPlateau, "reacts to the run"),
        (lambda o: schedulers.OneCycleLR(o, 0.01, total_steps=30), "cycle_momentum=False"),
        (lambda o: schedulers.OneCycleLR(o, 0.01, total_steps=10, cycle_momentum=False), "fails after"),
        (lambda o: schedulers.LambdaLR(o, [lambda k: 1, lambda k: 0.9**k]), "different rates"),
        (lambda o: schedulers.LambdaLR(o, lambda k: 1 - k / 10), "at least 0"),
    ],
)
def test_schedulers_that_are_not_covered(attach, reason):
    optimiser = torch.optim.Adam([{"params": [weights(1)]}, {"params": [weights(2)]}])
    found = check_optimiser(optimiser, SMOOTH, steps=30, scheduler=attach(optimiser), criterion="expectation")
    assert failing(found) == ["known schedule"] and reason in str(found.verdicts)


def test_a_scheduler_must_give_the_same_rates_twice():
    calls = [0]

    def by_its_own_count(_):
        calls[0] += 1
        return 1 / calls[0]

    scheduler = schedulers.LambdaLR(optimiser := torch.optim.Adam([weights()]), by_its_own_count)
    assert failing(scheduled(optimiser, scheduler)) == ["known schedule"]


def scheduled(optimiser, scheduler):
    return check_optimiser(optimiser, SMOOTH, steps=30, scheduler=scheduler, criterion="expectation")


@pytest.mark.parametrize("kind", [schedulers.ReduceLROnPlateau, schedulers.LinearLR])
@pytest.mark.parametrize("given", [lambda o: None, lambda o: schedulers.CosineAnnealingLR(o, 30)])
def test_every_attached_scheduler_must_be_the_one_that_is_passed(kind, given):
    scheduler, other = given(optimiser := torch.optim.Adam([weights()])), kind(optimiser)
    assert failing(scheduled(optimiser, scheduler)) == ["known schedule"]
    other.state_dict()  # it then holds the optimiser by way of a dictionary
    assert failing(scheduled(optimiser, scheduler)) == ["known schedule"]
    del other
    assert scheduled(optimiser, scheduler).covered == bool(scheduler or kind is schedulers.ReduceLROnPlateau)


EPOCH, LOSSES, OPTIONS, ARGS = 0, [], {"warmup": 5, "global_step": 0}, Namespace(steps=30, device=None)


def by_the_clock(end, k):
    return 1 / (k + 1) if time.monotonic() < end else 1


class Trainer:
    epoch = 0

    def factor(self, _):
        return 2**self.epoch


@dataclasses.dataclass
class Config:
    warmup: int = 5

    def ramp(self, k):
        return min(1, (k + 1) / self.warmup)


@dataclasses.dataclass
class Adaptive(Config):
    @property
    def damping(self):
        return 1 / (1 + sum(LOSSES))


def counting():
    calls = 0

    def slowly(k):
        nonlocal calls
        calls += 1
        return 1 / (k + 1 + calls // 1000)

    return slowly


def with_attribute(k):
    return 1 / (k + 1 + sum(with_attribute.seen))


with_attribute.seen, CONFIG, ADAPTIVE, STOP = [], Config(), Adaptive(), Path("stop")


class ByGradient(schedulers.LRScheduler):
    def get_lr(self):
        return [0.1 if any(p.grad for p in g["params"]) else 1e-3 for g in self.optimizer.param_groups]


@pytest.mark.parametrize(
    ("attach", "name"),
    [
        (lambda o: schedulers.LambdaLR(o, lambda _: 2**EPOCH), "EPOCH"),
        (lambda o: schedulers.LambdaLR(o, lambda _: 2**Trainer.epoch), "Trainer"),
        (lambda o: schedulers.LambdaLR(o, Trainer().factor), "Trainer.factor"),
        (lambda o: schedulers.LambdaLR(o, lambda k, seen=LOSSES: 1 / (k + 1) + sum(seen)), "seen"),
        (lambda o: schedulers.LambdaLR(o, lambda k: 1 / (k + 1) + sum(LOSSES)), "LOSSES"),
        (lambda o: schedulers.LambdaLR(o, lambda k: 1 / (k + 1) + first(o).norm().item()), "o, params"),
        (lambda o: schedulers.LambdaLR(o, functools.partial(by_the_clock, np.inf)), "time"),
        (lambda o: schedulers.LambdaLR(o, lambda k: 9 if np.random.rand() < 1e-9 else 1), "random"),
        (lambda o: schedulers.LambdaLR(o, lambda k: torch.rand(1).item()), "torch"),
        (lambda o: schedulers.LambdaLR(o, lambda k, own=Trainer: 2**own.epoch / (k + 1)), "own"),
        (lambda o: schedulers.LambdaLR(o, lambda k: 1 / next(count(k + 1))), "count, next"),
        (lambda o: schedulers.LambdaLR(o, lambda k: 1 / (k + 1) + OPTIONS["global_step"]), "global_step"),
        (lambda o: schedulers.LambdaLR(o, lambda k: ADAPTIVE.damping / (k + 1)), "LOSSES"),
        (lambda o: schedulers.LambdaLR(o, lambda k: 0 if STOP.exists() else 1 / (k + 1)), "exists"),
        (
            lambda o: schedulers.LambdaLR(o, lambda k: np.loadtxt("rate") if k > 99 else 1 / (k + 1)),
            "loadtxt",
        ),
        (lambda o: schedulers.LambdaLR(o, lambda k, f=np.frompyfunc(abs, 1, 1): f(k + 1)), "f"),  # noqa: B008
        (lambda o: schedulers.LambdaLR(o, with_attribute), "seen"),
        (lambda o: schedulers.LambdaLR(o, counting()), "calls"),
        (
            lambda o: schedulers.CyclicLR(o, 0.1, 1, scale_fn=Trainer().factor, cycle_momentum=False),
            "Trainer.factor",
        ),
    ],
)
def test_a_scheduler_that_reads_the_run_is_undecided(attach, name):
    found = scheduled(optimiser := torch.optim.Adam([weights()]), attach(optimiser))
    assert found.status == "undecided" and f"reads {name}, which" in str(found.verdicts)
    assert ("stepsize", "undecided") in [verdict[:2] for verdict in found.verdicts]
    assert found._columns()["yours"].words["schedule"] == "unknown" and repr(found).startswith("<undecided")


def test_the_variables_of_a_scheduler_are_named_among_the_assumptions():
    optimiser = torch.optim.Adam([weights()])
    found = scheduled(optimiser, schedulers.LambdaLR(optimiser, lambda k: np.tanh(k / OPTIONS["warmup"])))
    assert found.covered and "the loop does not change OPTIONS" in repr(found)
    with pytest.raises(InputError, match="needs a scheduler"):
        check_optimiser(optimiser, SMOOTH, scheduler_every=5)


@pytest.mark.parametrize(
    "formula",
    [
        lambda k: min(1.0, (k + 1) / OPTIONS["warmup"]) * (1 + math.cos(math.pi * k / ARGS.steps)) / 2,
        lambda k, milestones=(5, 9): 0.1 ** sum(k >= each for each in milestones),
        functools.partial(lambda k, *, power: float(k + 1) ** power, power=-0.5),
        lambda k: CONFIG.ramp(k) * 0.5 ** divmod(k, 9)[0],
        lambda k, line=np.interp: line(k, [0, 30], [1, 0]),
    ],
)
def test_an_ordinary_formula_is_covered(formula):
    optimiser = torch.optim.Adam([weights()])
    assert scheduled(optimiser, schedulers.LambdaLR(optimiser, formula)).covered


def test_only_pytorchs_own_schedulers_are_played():
    optimiser = torch.optim.Adam([weights()])
    found = scheduled(optimiser, schedulers.ChainedScheduler([ByGradient(optimiser)]))
    assert found.status == "undecided" and "ByGradient is not PyTorch's own" in str(found.verdicts)
    scheduler = schedulers.CosineAnnealingLR(optimiser := torch.optim.Adam([weights()]), 30)
    scheduler.step = ignore
    assert scheduled(optimiser, scheduler).status == "undecided"


def test_dampening_does_nothing_without_momentum():
    assert check_optimiser(torch.optim.SGD([weights()], dampening=0.5), SMOOTH).covered


@pytest.mark.parametrize(
    ("attach", "lr"), [(schedulers.StepLR, 1e-3), (schedulers.CosineAnnealingLR, torch.tensor(1e-3))]
)
def test_a_scheduler_too_long_to_play_is_undecided(attach, lr):
    """In a float32 tensor, each step of this cosine would at first be rounded away."""
    scheduler = attach(optimiser := torch.optim.Adam([weights()], lr=lr), 10**9)
    found = check_optimiser(optimiser, SMOOTH, steps=10**9, scheduler=scheduler, criterion="expectation")
    assert found.status == "undecided" and found.result is None


def random_case(seed):
    """A model whose start may be far from 0 and close to its optimum, and parameters, maybe elsewhere."""
    random = np.random.default_rng(seed)
    X, far = random.standard_normal((40, 2)), 10.0 ** random.choice([-1, 0, 0, 2, 5])
    optimum = far * random.standard_normal(2)
    kind = random.choice(["least_squares", "huber", "logistic"])
    y = X @ optimum + 0.1 * random.standard_normal(40) * random.integers(2)
    dtype = [torch.float64, torch.float32, torch.float32, torch.bfloat16][random.integers(4)]
    offset = 10.0 ** random.choice([-3, 0, 0]) * random.standard_normal(2)
    theta = torch.tensor(offset - optimum / far if kind == "logistic" else offset + optimum, dtype=dtype)
    start = theta.double().numpy() if random.random() < 0.8 else None
    return build(str(kind), X, y > 0 if kind == "logistic" else y, batch=16, start=start), theta


def test_whenever_it_is_covered_pytorch_follows_the_certified_run():
    T, outcomes = 100, Counter()
    for seed in range(33):
        model, theta = random_case(seed)
        result = bound(model.setting(T=T), theorem=["sharp", "sgd", "sharp", "sgd", "stock"][seed % 5])
        if not result.guaranteed:
            continue
        x, optimiser = result.algorithm, torch.optim.SGD([theta], lr=float(result.lr))
        if x.state:  # built by hand, so that only check_optimiser stands guard
            optimiser = torch.optim.Adam([theta], float(x.lr), tuple(map(float, x.betas)), float(x.eps))
        if x.state and x.v_init:
            moments = {"exp_avg": 0 * theta, "exp_avg_sq": torch.full_like(theta, float(x.v_init))}
            optimiser.state[theta] = {"step": torch.tensor(1e30), **moments}
        found = check_optimiser(optimiser, result.setting, criterion=result.claim.criterion)
        outcomes.update(failing(found) or [theta.dtype])
        if not found.covered:
            continue
        exact_theta, state, numbers = model.start, None, {k: float(v) for k, v in x.numbers().items()}
        norms = []
        for t, rows in enumerate(islice(batches(model, seed=seed), T - 1), 1):
            real = theta.double().numpy()
            norms.append(np.linalg.norm(model.gradient([real, exact_theta]), axis=1))
            theta.grad = torch.tensor(model.gradient(real, rows), dtype=theta.dtype)
            optimiser.step()
            g = model.gradient(exact_theta, rows)
            direction, state = x.step(np, numbers, state or x.init(numbers), g, exact_theta, t)
            exact_theta = exact_theta - float(x.lr) * direction
        real, certified = np.square(norms).sum(axis=0) / T
        assert abs(real - certified) <= 0.01 * found.result.bound and real <= found.result.bound, seed
    assert min(outcomes[key] for key in (torch.float32, torch.float64, "start", "dtype")) >= 3, outcomes


def test_a_tuned_stock_result_runs_in_float32():
    result = bound(Setting.preset("smooth"), theorem="stock", tune="lr,eps")
    optimiser = torch_adam(result, [torch.zeros(1, requires_grad=True)])
    assert (type(optimiser), optimiser.state) == (torch.optim.Adam, {})
    assert optimiser.param_groups[0]["eps"] == float(result.algorithm.eps)
