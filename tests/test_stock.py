"""The stock bound: its figures, its statement against a second calculation, and what it refuses."""

import json
import math
import random
from types import SimpleNamespace

import numpy as np
import pytest
import stock_reference as reference

import adambounds as ab
from adambounds.algorithms.adam import Adam, RMSprop
from adambounds.arithmetic.balls import precision
from adambounds.bounds.questions import guarantees
from adambounds.theorems.checker import check, evaluate
from adambounds.theorems.stock.family import WEIGHTED_MEAN
from adambounds.theorems.stock.statement import METHODS
from adambounds.theorems.stock.theorem import THEOREM

SMOOTH, GENERALIZED = ab.Setting.preset("smooth"), ab.Setting.preset("generalized")
BOUNDED = SMOOTH.replace(C4=3, G_coord=1, G_sample=5, G_slope=0)


def stock(setting, **options):
    return ab.bound(setting, theorem="stock", **options)


@pytest.fixture(scope="module")
def cancer():
    X, y = pytest.importorskip("sklearn.datasets").load_breast_cancer(return_X_y=True)
    X = np.c_[(X - X.mean(0)) / X.std(0), np.ones(len(X))]
    return X, y, ab.logistic(X, y, batch=32, l2=1e-3)


@pytest.mark.parametrize(
    ("setting", "options", "limit"),
    [
        (SMOOTH, {}, 0.0157),
        (SMOOTH.replace(beta1=0), {}, 0.0268),
        (SMOOTH.replace(d=10), {}, 0.155),
        (SMOOTH, {"schedule": "cosine:10000"}, 0.0205),
        (SMOOTH, {"criterion": "probability"}, 0.0835),
        (SMOOTH.replace(eps=1e3), {"criterion": "probability", "tune": "lr"}, 0.0207),
        (GENERALIZED.replace(eps=1e3), {"tune": "lr"}, 0.049),
        (SMOOTH.replace(T="1e1000"), {}, 0.0125),
        (SMOOTH.replace(T="1e1000"), {"tune": "lr,eps"}, ab.exact("1e-499")),
    ],
)
def test_figures(setting, options, limit):
    result = stock(setting, **options)
    assert result.printed_bound <= limit and not result.vacuous and ab.recheck(result.certificate).accepted


@pytest.mark.parametrize(("T", "limit"), [("1e6", 0.114), ("2e5", 0.179), ("2e4", 0.905)])
def test_breast_cancer(cancer, T, limit):
    result = stock(cancer[2].setting(T=T))
    assert result.algorithm == Adam() and result.bound <= limit and not result.vacuous
    assert result.bound <= result.mean_square.bound * 1.001


def test_torch_in_float32_stays_under_the_bound(cancer):
    torch = pytest.importorskip("torch")
    (X, y, model), T = cancer, 1500
    rows, generator = torch.tensor(X * (2 * y - 1)[:, None]).float(), torch.Generator().manual_seed(0)
    theta = torch.zeros(X.shape[1])
    optimiser, norms = torch.optim.Adam([theta], lr=0.3, eps=100), []

    def gradient(batch):
        return 1e-3 * theta - torch.sigmoid(-batch @ theta) @ batch / len(batch)

    for indices in torch.randint(len(rows), (T, 32), generator=generator):
        norms.append(float(gradient(rows).norm()))
        theta.grad = gradient(rows[indices])
        optimiser.step()
    result = stock(model.setting(T=T).replace(eps=100), lr=0.3)
    assert result.bound < norms[0] ** 2
    assert np.mean(norms) ** 2 < result.bound


def random_question(rng, statement):
    def size(low, high):
        return float(f"{10 ** rng.uniform(low, high):.3g}")

    method, stopped = METHODS[statement], statement.claim.criterion == "probability"
    x = {name: size(-1, 1) for name in ("L0", "Lp", "C", "gap")}
    x |= {"d": rng.choice([1, 7]), "T": rng.choice([40, 10**7]), "beta1": rng.choice([0, 0.05, 0.5, 0.9])}
    x |= {"eps": size(1, 3) if method == "large-eps" else size(-8, -1), "p": 0}
    x |= rng.choice([{}, {"B": 2, "rho2": 0.8}, {"B": 1, "rho2": 0}, {"A": 0.3, "rho1": 0}])
    if stopped:
        x |= rng.choice([{}, {"A": 1e-3, "rho1": 1}, {"p": 0 if method == "passive" else 0.5}])
    if method == "passive-square" or rng.random() < 0.6:
        x |= {"C_coord": x["C"] / 4, "C4": size(-3, 0), "G_coord": 1, "G_sample": 9, "G_slope": size(-4, -1)}
    options = {
        "lr": size(-6, -4),
        "beta2": rng.choice([0.99, 0.9999]),
        "criterion": statement.claim.criterion,
    }
    if statement.claim.statistic is WEIGHTED_MEAN:
        x["T"], options["schedule"] = 40, [rng.uniform(0, 2) for _ in range(40)]
    return ab.Setting(**x), options


@pytest.mark.parametrize("statement", METHODS, ids=lambda statement: statement.route)
def test_certificates_meet_the_statement_written_a_second_time(statement):
    rng, compared = random.Random(statement.route), 0
    for _ in range(4):
        setting, options = random_question(rng, statement)
        if not (certificate := stock(setting, route=statement.route, **options).certificate):
            continue
        assert certificate.statement == statement
        given = {**setting.values, **certificate.numbers, "lr": options["lr"], "beta2": options["beta2"]}
        x = SimpleNamespace(**{name: float(value) for name, value in given.items()})
        schedule = (1, x.T, x.T, x.T, 0, 0, 1)
        if "schedule" in options:
            schedule = reference.schedule_numbers(options["schedule"])
        calculate = reference.passive if METHODS[statement].startswith("passive") else reference.surrogate
        expected = calculate(x, schedule, statement.claim.criterion == "probability")
        with precision(128):
            found = evaluate(certificate, ("D_needed", "S_needed", "F_max"))[0]
        assert [float(value) for value in found.values()] == pytest.approx(expected, rel=1e-9)
        assert expected[0] < x.D and expected[1] < x.S < expected[1] * 1.0001
        compared += 1
    assert compared >= 2


@pytest.mark.parametrize("name", ["warmup:7", "warmup:90", "cosine", "cosine:7", "cosine:38", "cosine:90"])
def test_a_named_schedule_is_no_better_than_its_list(name):
    T, n = 40, int(name.partition(":")[2] or 1)
    decay = [(1 + math.cos(math.pi * t / T)) / 2 if "cosine" in name else 1 for t in range(T)]
    listed = [min((t + 1) / n, 1) * decay[t] for t in range(T)]
    setting = SMOOTH.replace(T=T, eps=100)
    named, exact = (stock(setting, lr=0.1, schedule=x, route="large-eps").bound for x in (name, listed))
    assert exact <= named < 3 * exact


def test_the_default_question():
    result = stock(SMOOTH)
    assert result.algorithm == Adam() and result.height is None and result.mean_square is None
    assert (result.claim.statistic.name, result.claim.criterion) == ("squared_mean", "expectation")
    assert stock(SMOOTH, schedule="cosine").claim.statistic is WEIGHTED_MEAN
    for growing in (GENERALIZED, SMOOTH.replace(A=0.01), SMOOTH.replace(B=1.001)):
        result = stock(growing, lr=5e-6)
        assert result.claim.criterion == "probability" and result.height > 2
        assert not stock(growing, lr=5e-6, criterion="expectation").guaranteed


def test_a_tuned_answer_is_the_answer_for_its_algorithm():
    tuned = stock(SMOOTH, tune="lr,beta2,eps")
    adam = tuned.algorithm
    assert tuned.bound == stock(SMOOTH.replace(eps=adam.eps), lr=adam.lr, beta2=adam.beta2).bound < 0.006
    assert "really SGD with momentum" in tuned.verdict() and "really SGD" not in stock(SMOOTH).verdict()


def test_tuning_follows_a_route_that_starts_far_behind():
    setting = ab.Setting(L0=0.0422, Lp=2.8, p=0, C=0.132, gap=0.167, T=4_950_000, d=1, beta1=0.99)
    assert stock(setting, tune="lr,beta2,eps").bound < 0.00157


@pytest.mark.parametrize(
    "adam", [Adam(), RMSprop(), Adam(3e-4, (0.8, 0.99), 1e-6, schedule="warmup:100")], ids=repr
)
def test_each_guarantee_is_for_the_algorithm_asked_about(adam):
    found = [result for result in guarantees(SMOOTH, adam) if result.guaranteed]
    assert {result.claim.criterion for result in found} == {"expectation", "probability"}
    assert all(result.algorithm == adam for result in found)
    assert all((result.claim.statistic is WEIGHTED_MEAN) == bool(adam.schedule) for result in found)


@pytest.mark.parametrize(
    ("changes", "failed"),
    [
        ({"weight_decay": 0.01, "decoupled": True}, "no weight decay"),
        ({"weight_decay": 0.01}, "no weight decay"),
        ({"amsgrad": True}, "no AMSGrad"),
        ({"clip": 1}, "no clipping"),
        ({"v_init": 1}, "v starts at 0"),
        ({"bias_correction": False}, "bias correction, or no momentum"),
        ({"beta2": 0.9}, "beta1 < beta2"),
        ({"schedule": [1] * 98}, "a factor for each step"),
        ({"schedule": [0] * 100 + [1]}, "a factor for each step"),
    ],
)
def test_hypotheses(changes, failed):
    verdicts = THEOREM.hypotheses(Adam().replace(**changes), ab.exact(100))
    assert [verdict.hypothesis for verdict in verdicts if verdict.status != "holds"] == [failed]


@pytest.mark.parametrize(
    ("setting", "options", "reason"),
    [
        (GENERALIZED, {}, "e-6 has one"),
        (SMOOTH, {"beta2": 0}, "beta1 < beta2"),
        (SMOOTH, {"statistic": "mean_square"}, "needs C4"),
        (BOUNDED, {"statistic": "mean_square", "schedule": "cosine"}, "weighted"),
        (SMOOTH, {"route": "large-eps"}, "a larger eps"),
    ],
)
def test_reasons(setting, options, reason):
    result = stock(setting, **options)
    assert not result.guaranteed and reason in result.reason


@pytest.mark.parametrize(
    ("route", "changes", "condition"),
    [
        ("passive", {"setting": BOUNDED.replace(p=0.1)}, "smoothness"),
        ("passive", {"setting": BOUNDED.replace(A=1e-9)}, "variance"),
        ("small-eps", {"setting": BOUNDED.replace(B=1.000001)}, "variance"),
        ("passive", {"bias_correction": False}, "correction"),
        ("small-eps", {"bias_correction": False}, "correction"),
        ("passive", {"beta2": 0.93}, "momentum"),
        ("passive", {"c": 0.03}, "level"),
        ("passive", {"rho": 1e-3}, "storage"),
        ("passive", {"eta": 0.99}, "descent"),
        ("passive", {"knee": 1.01}, "weights"),
        ("passive", {"lam": 11}, "conversion"),
        ("passive", {"D": 11}, "budget"),
        ("passive", {"S": 0.015}, "average"),
        ("mean-square", {"setting": SMOOTH.replace(C4=3)}, "moments"),
        ("mean-square", {"z": 9e-4}, "conversion"),
        ("passive-stopped", {"delta1": 0.06}, "confidence"),
        ("small-eps-stopped", {"G": 1}, "height"),
    ],
)
def test_the_checker_refutes(route, changes, condition):
    assert check(stock(BOUNDED, route=route).certificate.replace(**changes)).statuses[condition] == "refuted"


@pytest.mark.parametrize(
    "schedule", ["cosine:10", [0.1 * (t % 7) for t in range(99)]], ids=["named", "listed"]
)
def test_a_saved_schedule_cannot_pass_for_a_constant_rate(schedule, tmp_path):
    result, path = stock(SMOOTH.replace(T=100), schedule=schedule), tmp_path / "stock.json"
    result.certificate.save(path)
    reloaded = ab.recheck(path)
    assert reloaded.accepted and reloaded.certificate.algorithm == result.algorithm
    data = json.loads(path.read_text())
    data["certificate"]["route"] = result.route.removesuffix("-scheduled")
    path.write_text(json.dumps(data))
    with pytest.raises(ab.InputError, match="schedule"):
        ab.recheck(path)


def test_factors_multiply_to_the_bound():
    result = stock(SMOOTH.replace(beta1=0))
    assert math.prod(map(float, result.factors().values())) == pytest.approx(float(result.bound))
