"""The SGD bounds, against the statement in docs/sgd.md written a second time, and against exact runs."""

import json
import math
import random
from itertools import product

import numpy as np
import pytest
from mpmath import mp, mpf

import adambounds as ab
from adambounds.arithmetic.balls import precision
from adambounds.theorems.certificate import Certificate
from adambounds.theorems.checker import accept, check, evaluate
from adambounds.theorems.sgd.statement import MEAN, STOPPED

SMOOTH = ab.Setting.preset("smooth")


def sgd(setting, **options):
    return ab.bound(setting, theorem="sgd", **options)


def psi(x, y):
    root = mp.sqrt(y)
    peak = min(root, (x.B * x.rho2 / 2) ** (1 / (2 - x.rho2))) if x.rho2 < 2 else root
    return max(0, x.B * peak**x.rho2 - peak**2)


def stopped_margins(x):
    L = x.L0 + x.Lp * x.G**x.p
    r = min(x.G / L, 1 / x.Lp) if x.p else x.G / L
    U, c = r * x.G - L * r * r / 2, 1 - x.lr * L / 2
    bound = U / (c * x.lr * x.T)
    ahead = bound + x.G**2 / x.T
    y, N0 = min(ahead, x.G**2), x.A * U**x.rho1 + x.C
    mean_psi = psi(x, y) if x.rho2 <= 2 else psi(x, x.G**2) * y / x.G**2
    a = x.lr**2 * x.T * ((x.L0 + x.Lp * y ** (x.p / 2)) * N0 + L * mean_psi) / (2 * x.delta)
    m = x.lr * mp.sqrt((N0 + psi(x, x.G**2)) * x.T * ahead / x.delta)
    reach = x.Lp * (x.lr * x.G + mp.sqrt((2 * a + m) / x.L0)) if x.p else 0
    return {"descent": c, "height": U - x.gap - a - m, "locality": 1 - reach, "average": x.S - bound, "U": U}


def mean_margins(x):
    L, n = x.L0 + x.Lp, x.T - 1
    A, B, C = x.rho1 * x.A, x.rho2 * x.B / 2, x.C + (1 - x.rho1) * x.A + (1 - x.rho2 / 2) * x.B
    w, c = 1 + L * A * x.lr**2 / 2, 1 - x.lr * L * B / 2
    W = mp.fsum(w**k for k in range(int(n)))
    return {"descent": c, "average": x.S - (w**n * x.gap + W * L * C * x.lr**2 / 2) / (x.T * x.lr * c)}


def random_parameters(rng, *, in_mean=False):
    x = {name: round(10 ** rng.uniform(-1, 1), 3) for name in ("L0", "Lp", "C", "gap")}
    x |= {"A": rng.choice([0, 0.3]), "B": rng.choice([0, 0.5, 1, 3]), "d": 3, "T": rng.choice([10, 300])}
    x |= {
        "p": rng.choice([0, 0.5, 1.5]),
        "rho1": rng.choice([0, 0.4, 1, 2]),
        "rho2": rng.choice([0, 0.7, 2, 3]),
    }
    return x | ({"p": 0, "rho1": min(x["rho1"], 1), "rho2": min(x["rho2"], 2)} if in_mean else {})


@pytest.mark.parametrize(("statement", "reference"), [(STOPPED, stopped_margins), (MEAN, mean_margins)])
def test_the_formulas_are_the_documented_statement(statement, reference):
    rng = random.Random(0)
    for _ in range(100):
        setting = ab.Setting(**random_parameters(rng, in_mean=statement is MEAN))
        numbers = {name: round(10 ** rng.uniform(-1, 0.7), 3) for name in statement.numbers}
        certificate = Certificate(statement, setting, {"lr": round(10 ** rng.uniform(-3, -1.7), 5)}, numbers)
        given = {**setting.values, **certificate.numbers, **certificate.choices}
        with mp.workdps(30), precision(128):
            expected = reference(type("Inputs", (), {name: mpf(str(value)) for name, value in given.items()}))
            found = evaluate(certificate, tuple(expected))[0]
        assert {k: float(v) for k, v in found.items()} == pytest.approx(
            {k: float(v) for k, v in expected.items()}, rel=1e-12
        )


@pytest.mark.parametrize(
    ("setting", "criterion", "low", "high"),
    [
        (SMOOTH, "probability", 0.00609, 0.0068),  # the lower ends are reached by rare spikes on x^2/2
        (ab.Setting.preset("generalized"), "probability", 0.00678, 0.0076),
        (SMOOTH, "expectation", 0.001414, 0.001416),
        (SMOOTH.replace(A=1), "expectation", 0.00165, 0.002195),
    ],
)
def test_reference_classes(setting, criterion, low, high):
    result = sgd(setting, criterion=criterion)
    assert low < result.bound <= high
    assert result.algorithm == ab.SGD(lr=result.text("lr"))
    assert (result.claim.criterion, result.alpha_bar) == (criterion, None)


def exact_mean_on_a_quadratic(lr, T):
    """E S for SGD on x^2/2 from gap 1, with noise of variance 1."""
    square, total = 2.0, 0.0
    for _ in range(T - 1):
        square, total = (1 - lr) ** 2 * square + lr**2, total + square
    return total / T


@pytest.mark.parametrize("T", [10, 1000])
def test_the_mean_is_caught_between_the_two_bounds(T):
    result = sgd(SMOOTH.replace(T=T), criterion="expectation")
    assert exact_mean_on_a_quadratic(float(result.lr), T) <= result.bound
    best = min(exact_mean_on_a_quadratic(lr, T) for lr in np.geomspace(1e-3, 1.9, 200))
    assert 0.7 * best < float(result.lower_bound) <= best


def test_no_lower_bound_is_claimed_where_the_quadratic_is_outside_the_class():
    for change in ({"B": "0.5"}, {"rho2": 1}, {"C_coord": "0.1"}, {"grad_norm": 0}):
        assert sgd(SMOOTH.replace(**change), criterion="expectation").lower_bound is None


def test_the_search_finds_the_best_stepsize_and_takes_it_back():
    rng = random.Random(1)
    for _ in range(12):
        setting = ab.Setting(**random_parameters(rng)).replace(T=rng.choice(["1e3", "1e7"]))
        best = sgd(setting, digits=4)
        assert sgd(setting, lr=best.text("lr"), digits=4).bound == best.bound
        for factor in ("0.5", "1.3"):
            other = sgd(setting, lr=best.algorithm.lr * factor)
            assert not other.guaranteed or other.bound > 0.995 * best.bound


@pytest.mark.parametrize(
    "change", [{"T": "1e400"}, {"gap": 0}, {"C": 0}, {"gap": 0, "C": 0}, {"L": "1e-300", "gap": "1e90"}]
)
@pytest.mark.parametrize("criterion", ["probability", "expectation"])
def test_extreme_settings_are_answered(change, criterion):
    assert ab.recheck(sgd(SMOOTH.replace(**change), criterion=criterion).certificate).accepted


def test_what_is_outside_the_theorem_is_declined():
    assert "needs p = 0" in sgd(ab.Setting.preset("generalized"), criterion="expectation").reason
    for lr, criterion in product([2, 3, "1e400"], ["probability", "expectation"]):
        assert "has one" in sgd(SMOOTH, lr=lr, criterion=criterion).reason
    forged = sgd(SMOOTH, criterion="expectation").certificate
    for change in ({"p": "1e-9"}, {"A": "1e-9", "rho1": 2}, {"rho2": "2.000000001"}):
        assert check(forged.replace(setting=SMOOTH.replace(**change), S=1)).statuses["scope"] == "refuted"


def test_a_horizon_is_the_least_that_reaches_the_target():
    result = ab.horizon(SMOOTH, theorem="sgd", target="0.01", digits=3)
    assert result.bound <= 0.01 < sgd(SMOOTH.replace(T=math.floor(float(result.T) * 0.98))).bound
    assert (
        "floor" in ab.horizon(SMOOTH, theorem="sgd", target="1e-6", lr="1e-3", criterion="expectation").reason
    )


def test_a_certificate_is_saved_and_rechecked(tmp_path):
    certificate = sgd(SMOOTH).certificate
    certificate.save(tmp_path / "c.json")
    assert ab.load_certificate(tmp_path / "c.json") == certificate
    assert "For SGD" in str(ab.recheck(tmp_path / "c.json"))
    data = json.loads(certificate.to_json()) | {"kind": "adambounds sharp certificate"}
    (tmp_path / "c.json").write_text(json.dumps(data))
    with pytest.raises(ab.InputError, match="unknown route stopped"):
        ab.recheck(tmp_path / "c.json")


def test_a_certificate_must_hold_at_the_printed_stepsize_too():
    certificate = sgd(SMOOTH, lr="1.99e-4").certificate
    assert accept(certificate, 3)
    assert accept(certificate, 1) is None  # printed as 1e-4, where the bound is twice as large
    assert sgd(SMOOTH, lr="1.99e-4", digits=1).bound >= sgd(SMOOTH, lr="1e-4").bound
