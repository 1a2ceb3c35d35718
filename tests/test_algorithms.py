"""Every optimiser, in every engine, against real torch.optim on the same noise."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest
import scipy.sparse

from adambounds.algorithms.adam import Adam, RMSprop
from adambounds.algorithms.schedules import Schedule
from adambounds.algorithms.sgd import SGD
from adambounds.arithmetic.exact import exact
from adambounds.errors import InputError
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import build
from adambounds.simulation import workers
from adambounds.simulation.batches import batches
from adambounds.simulation.engines import variates
from adambounds.simulation.simulate import simulate

T = 70
FACTORS = np.random.default_rng(0).uniform(0, 2, T).tolist()
WARMUP = 9

# Ours; torch's class and its arguments, written out again; the clip; the schedule.
CASES = {
    "Adam": (Adam(), "Adam", {}, None, None),
    "no betas": (Adam(0.02, (0, 0)), "Adam", {"lr": 0.02, "betas": (0.0, 0.0)}, None, None),
    "L2 decay, cosine": (
        Adam(0.05, (0.8, 0.9), 1e-3, weight_decay=0.3, schedule="cosine"),
        "Adam",
        {"lr": 0.05, "betas": (0.8, 0.9), "eps": 1e-3, "weight_decay": 0.3},
        None,
        "cosine",
    ),
    "AdamW, clipped, both": (
        Adam(0.05, weight_decay=0.3, decoupled=True, clip=0.7, schedule=f"cosine:{WARMUP}"),
        "AdamW",
        {"lr": 0.05, "weight_decay": 0.3},
        0.7,
        "both",
    ),
    "AMSGrad, warm-up": (
        Adam(0.05, (0.9, 0.8), amsgrad=True, schedule=f"warmup:{WARMUP}"),
        "Adam",
        {"lr": 0.05, "betas": (0.9, 0.8), "amsgrad": True},
        None,
        "warmup",
    ),
    "RMSprop, given": (RMSprop(schedule=FACTORS), "RMSprop", {}, None, "given"),
    "SGD": (SGD(0.02), "SGD", {"lr": 0.02}, None, None),
    "momentum, clipped": (SGD(0.03, 0.9, clip=1), "SGD", {"lr": 0.03, "momentum": 0.9}, 1, None),
}


def in_torch(case, f, start, backward):
    """The path, and the statistics by their definitions. ``backward(theta, step)`` sets theta.grad."""
    torch = pytest.importorskip("torch")
    _, name, arguments, clip, schedule = CASES[case]
    theta = torch.tensor(start, dtype=torch.float64, requires_grad=True)
    optimiser, kinds = getattr(torch.optim, name)([theta], **arguments), torch.optim.lr_scheduler
    schedulers = []
    if schedule in ("warmup", "both"):
        schedulers.append(kinds.LinearLR(optimiser, 1 / WARMUP, total_iters=WARMUP - 1))
    if schedule in ("cosine", "both"):
        schedulers.append(kinds.CosineAnnealingLR(optimiser, T))
    if schedule == "given":
        schedulers.append(kinds.LambdaLR(optimiser, FACTORS.__getitem__))
    path, norms, values, rates = [], [], [], []
    for step in range(T):
        path.append(theta.detach().numpy().copy())
        values.append((value := f(theta)).item())
        rates.append(optimiser.param_groups[0]["lr"])
        if step < T - 1:
            norms.append((gradient := torch.autograd.grad(value, theta)[0]).norm().item())
            theta.grad = backward(torch, theta, gradient, step)
            if clip:
                torch.nn.utils.clip_grad_norm_([theta], clip)
            optimiser.step()
            for scheduler in schedulers:
                scheduler.step()
    means = [np.dot(w[:-1], np.power(norms, k)) / sum(w) for w in ([1] * T, rates) for k in (2, 1)]
    return path, [*means, max(values), values[-1]], values


def assert_same(ours, run, expected):
    path, statistics, losses = expected
    np.testing.assert_allclose(ours.trajectories.theta[run], path, rtol=0, atol=1e-12)
    names = "stationarity", "mean_norm", "weighted_square", "weighted_norm", "max_value", "final_value"
    found = [getattr(ours, name)[run] for name in names]
    np.testing.assert_allclose(found, statistics, rtol=1e-12)
    np.testing.assert_allclose(ours.losses[run], losses, rtol=1e-12)


def quartic(x):
    return (x**4).sum() / 4 + 3


@pytest.mark.parametrize("case", CASES)
def test_formulas_and_callables_follow_torch(case):
    start = [1.0, -0.5, 2.0]
    summed = Instance("x^4/4 + 1", "gaussian:1", start=start)
    noise = variates(summed, T - 1, 3)[0, :, 2]
    expected = in_torch(case, quartic, start, lambda torch, _, h, step: h + torch.tensor(noise[step]))
    callables = Instance(quartic, "gaussian:1", start=start, gradient=lambda x: x**3)
    coupled = Instance("(x1^4 + x2^4 + x3^4)/4 + 3", "gaussian:1", start=start)
    engines = [(summed, None), (callables, None)] + (
        [(coupled, None), (summed, 70)] if "clip" in case else []
    )
    for instance, bits in engines:
        ours = simulate(instance, T=T, optimiser=CASES[case][0], runs=3, keep=3, points=T, bits=bits)
        assert_same(ours, 2, expected)


@pytest.mark.parametrize(
    ("case", "kind", "sparse", "reshuffle"),
    [
        ("AdamW, clipped, both", "softmax", False, True),
        ("RMSprop, given", "softmax", True, False),
        ("momentum, clipped", "huber", True, True),
        ("L2 decay, cosine", "huber", False, False),
    ],
)
def test_models_follow_torch(case, kind, sparse, reshuffle):
    torch = pytest.importorskip("torch")
    random, outputs = np.random.default_rng(1), 3 if kind == "softmax" else 1
    X = random.normal(size=(75, 10)) * (random.random((75, 10)) < 0.3)
    y = random.integers(3, size=75) if kind == "softmax" else 2 * random.normal(size=75)
    start, matrix = random.normal(size=11 * outputs), scipy.sparse.csr_array(X) if sparse else X
    model = build(kind, matrix, y, batch=16, l2=0.1, intercept=True, start=start)

    def f(theta, rows=slice(None)):
        z = torch.tensor(X[rows]) @ theta[:-outputs].view(outputs, 10).T + theta[-outputs:]
        loss = torch.nn.functional.cross_entropy if outputs > 1 else torch.nn.functional.huber_loss
        return loss(z.squeeze(1), torch.tensor(y[rows])) + 0.05 * theta @ theta

    rows = list(islice(batches(model, run=9, reshuffle=reshuffle), T))
    expected = in_torch(case, f, start, lambda _, x, h, step: torch.autograd.grad(f(x, rows[step]), x)[0])
    options = {"runs": 10, "keep": 10, "points": T, "reshuffle": reshuffle}
    assert_same(simulate(model, T=T, optimiser=CASES[case][0], **options), 9, expected)


def test_reshuffling_uses_each_row_once_an_epoch_in_a_uniform_order():
    model = build("least_squares", np.eye(5), np.ones(5), batch=2)
    drawn = list(islice(batches(model, reshuffle=True), 15_000))
    epochs = np.concatenate(drawn).reshape(-1, 5)
    assert [len(rows) for rows in drawn[:6]] == [2, 2, 1, 2, 2, 1]
    assert (np.sort(epochs) == np.arange(5)).all()
    counts = np.unique(epochs, axis=0, return_counts=True)[1]
    assert len(counts) == 120 and np.square(counts - counts.mean()).sum() / counts.mean() < 180


@pytest.mark.parametrize("clip", [None, 2])
def test_a_run_does_not_depend_on_its_block_or_on_the_turns(clip):
    def run(**options):
        algorithm = Adam(0.01, clip=clip, schedule="cosine:5")
        return np.array(simulate(instance, T=8300, optimiser=algorithm, **options).outcome)

    instance = Instance("x^4/4 + 1", "gaussian:1", d=11)
    everything = run(runs=72, workers=1)
    assert np.array_equal(everything[:, :3], run(runs=3, keep=1, points=[2, 5, 38]))
    assert np.array_equal(everything[:, :20], run(runs=20, workers=1))


def test_weight_decay_acts_on_theta_when_steps_are_carried():
    def travel(lr):
        runs = simulate(Instance("x^2/2", start=1000), T=11, optimiser=adamw.replace(lr=lr), runs=1)
        return runs.plan.is_carried, runs.travel[0] * 11**0.5

    adamw = Adam(weight_decay=0.5, decoupled=True)
    assert travel("1e-30") == (True, pytest.approx(10 * (1 + 0.5 * 1000)))


@dataclass(frozen=True)
class Toy:
    """Branches on a flag, and uses t, a comparison, a power and the old state."""

    flip: bool
    name, lr, clip, schedule, state = "Toy", exact("0.1"), None, None, ("total", "last")

    def numbers(self):
        return {"floor": exact(2)}

    def init(self, h):
        return {"last": 0, "total": h["floor"]}

    def step(self, xp, h, state, g, theta, t):
        total = state["total"] + g**2
        direction = xp.where(t < 5, g, xp.sign(g) + state["last"]) / total**0.5 / xp.sqrt(t)
        return state["last"] - direction if self.flip else direction, {"last": direction, "total": total}

    def as_dict(self):
        return {"name": self.name}


@pytest.mark.parametrize("flip", [False, True])
def test_a_users_algorithm_runs_in_every_engine(flip, monkeypatch):
    theta, total, last = 1.0, 2.0, 0.0
    for t in range(1, 20):
        total += theta**2
        before, last = last, (theta if t < 5 else np.sign(theta) + last) / (total * t) ** 0.5
        theta -= 0.1 * (before - last if flip else last)
    model = build("least_squares", [[1.0], [-1.0]], [0, 0], batch=1, start=1)
    callables = Instance(lambda x: x @ x / 2, gradient=lambda x: x)
    monkeypatch.setattr(workers, "TURN", 0)
    for problem, bits in (Instance("x^2/2"), None), (Instance("x^2/2"), 80), (callables, None), (model, None):
        runs = simulate(problem, T=20, optimiser=Toy(flip), runs=1, bits=bits)
        assert runs.final_value[0] == pytest.approx(theta**2 / 2, rel=1e-12)
        assert [verdict.bound for verdict in runs.verdicts] == [None] and "Toy" in str(runs)


def test_the_records_are_exact_and_named():
    assert Adam().betas == (exact("0.9"), exact("0.999")) and hash(Adam(lr=0.001)) == hash(Adam())
    huge = Adam.algorithm_1(T="1e1000000", lr="1e-700")
    assert huge.is_algorithm_1("1e1000000") and not huge.is_algorithm_1("1e999999")
    assert huge.replace(lr=1).kappa == exact("1e-1000000") and huge.replace(beta2=0.5).kappa == 0.5
    changes = {"clip": 1}, {"schedule": "cosine"}, {"weight_decay": 1}, {"amsgrad": True}, {"v_init": 0}
    assert {huge.replace(**change).name for change in changes} == {"modified Adam"}
    for algorithm, *_ in CASES.values():
        entries = {name: value for name, value in algorithm.as_dict().items() if name != "name"}
        assert type(algorithm)().replace(**entries) == algorithm


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Adam(lr=0), "lr = 0"),
        (lambda: Adam(betas=0.9), "betas = 0.9"),
        (lambda: Adam(betas=(0.9, 1)), "beta2 = 1"),
        (lambda: Adam(amsgrad=None), "amsgrad = None"),
        (lambda: Adam(clip=-1), "clip = -1"),
        (lambda: Adam().replace(learning_rate=1), "learning_rate"),
        (lambda: SGD(momentum=1), "momentum = 1"),
        (lambda: RMSprop(alpha=2), "alpha = 2"),
        (lambda: SGD(schedule="linear"), "schedule = linear"),
        (lambda: SGD(schedule="warmup:0"), "warmup = 0"),
        (lambda: SGD(schedule=[1, float("nan")]), "schedule = nan"),
        (lambda: SGD(schedule=iter([1])), "schedule"),
        (lambda: Schedule("cosine", factors=[1]), "factors"),
    ],
)
def test_refuses(make, message):
    with pytest.raises(InputError, match=message):
        make()
