"""A user's own lemma: the language, the search, the counterexample and the proof."""

import importlib
import json
import math
import random

import numpy as np
import pytest

from adambounds.algorithms.adam import Adam, RMSprop
from adambounds.algorithms.sgd import SGD
from adambounds.audit.check import Status, confirm
from adambounds.audit.domains.runs import clock
from adambounds.audit.language import formula
from adambounds.audit.lemma.proof import proves
from adambounds.audit.lemma.reading import read_lemma
from adambounds.audit.numbers import BALLS, FLOATS
from adambounds.audit.verify import assert_lemma, verify
from adambounds.cli import main
from adambounds.errors import InputError

PROVED, UNREFUTED, UNDECIDED, REFUTED = Status
QUICK = {"steps": 40, "effort": 0.05}
LOG_SUM = "running(g^2/(eps + discounted(g^2, {0}))) <= log(1 + discounted(g^2, {0})/eps) + {1}"


def finding(text, assume=(), **options):
    return verify(inequality=text, assume=assume, **options)["inequality1"]


# Growth, and counterexamples that a plain loop reproduces


def test_a_missing_logarithm():
    found = finding("running(1/t) <= 5")
    assert (found.status, found.witness) == (REFUTED, {"T": 84})
    assert sum(1 / t for t in range(1, 83)) < 5 < sum(1 / t for t in range(1, 84))


@pytest.mark.parametrize(("factor", "d"), [(2, 5), (20, 401)])
def test_a_missing_root_of_the_dimension(factor, d):
    assert finding(f"total(abs(g)) <= {factor}*norm(g)").witness == {"d": d, "g": 1}
    assert finding(f"total(abs(g)) <= {factor}*norm(g)", d=d - 1, effort=0.1).status == UNREFUTED


def test_a_missing_root_of_the_horizon():
    x = finding("abs(m) <= 7*sqrt(v)").witness
    (g,) = x["g"]
    assert abs((1 - x["beta1"]) * g) > 7 * math.sqrt((1 - 1 / x["T"]) * x["v_init"] + g**2 / x["T"])


def test_a_lemma_that_fails_only_after_thousands_of_steps():
    x, b, total = finding(LOG_SUM.format("0.999", 5), d=1, effort=0.1).witness, 0, 0
    for g in x["g"]:
        b = 0.999 * b + g**2
        total += g**2 / (x["eps"] + b)
    assert total > math.log1p(b / x["eps"]) + 5
    assert len(set(x["g"])) == 1
    assert finding(LOG_SUM.format("beta2", "t*log(1/beta2)"), steps=3000, effort=0.05).status == UNREFUTED


def test_the_result_says_how_far_it_looked_and_that_the_ratio_still_rises():
    outcome = finding("running(1/t) <= 13", effort=0.01).tightest
    assert outcome.ratio == pytest.approx((math.log(1e5) + np.euler_gamma) / 13, rel=1e-5)
    assert "100,000 steps" in outcome.searched
    assert "still rising" in outcome.note
    assert finding("running(1/t) <= 5", "T <= 83", effort=0.1).status == UNREFUTED


def test_a_narrow_violation_is_found_although_one_side_is_0():
    assert finding("0 <= (x - 3.7)^2 + (y - 1.3)^2 + (w + 0.41)^2 - 0.001").status == REFUTED


def test_numbers_can_be_widened():
    claim, assume = "log(1/(1 - a)) <= 30", "0 <= a < 1"
    assert [finding(claim, assume, decades=n, effort=0.1).status for n in (12, 15)] == [UNREFUTED, REFUTED]


# Each form of hypothesis: the claim holds with it, and fails with the weaker one


@pytest.mark.parametrize(
    ("claim", "enough", "too_little"),
    [
        ("abs(m) <= G", "abs(g) <= G", "g <= G"),
        ("norm(m) <= G", "norm(g) <= G", "abs(g) <= G"),
        ("highest(a_t) <= a0", "a_t <= previous(a_t, a0)", "a_t <= previous(a_t, a0) + 1"),
        ("running(x_t) <= F0", "0 <= F_t <= previous(F_t, F0) - x_t", "F_t <= previous(F_t, F0) - x_t"),
        ("b_t <= 2", "b_t = previous(b_t)/2 + 1", "b_t = previous(b_t)/2 + 1.1"),
        ("3/2 <= running(1/t)", "t >= 2", "t >= 1"),
        ("9 <= final(t)", "", "T >= 2"),
        ("n <= n^2", "n integer", "n real"),
        ("norm(w_i) <= 1", "u_i > 0; w_i = u_i/total(u_i)", "w_i = u_i/total(u_i)"),
        ("lam*abs(m) <= alpha_bar", "", "beta2 > 0"),
        ("mean(g^2) <= h^2 + s", "variance <= s", "variance <= 2*s"),
    ],
)
def test_hypotheses(claim, enough, too_little):
    options = {"effort": 0.05} if "mean" in claim else QUICK | {"steps": 9}
    assert finding(claim, enough, **options).status == UNREFUTED
    assert finding(claim, too_little, **options).status == REFUTED


@pytest.mark.parametrize(
    ("claim", "assume", "note"),
    [
        ("x <= x + 1", "x > 2; x < 1", "meets the hypotheses"),
        ("abs(m) <= 0", "T <= 1", "meets the hypotheses"),
        ("running(1) <= 0", "t >= 50; T <= 20", "undefined"),
        ("x/x <= 1", "x = 0", "undefined"),
        ("sqrt(x)*sqrt(x) <= x", "x < 0", "a hypothesis is missing"),
        ("log(1 + x) <= x", "", "a hypothesis is missing"),
        ("0 <= abs(m)/sqrt(1 - beta1^2/beta2)", "", "a hypothesis is missing"),
    ],
)
def test_what_says_nothing_is_not_a_pass(claim, assume, note):
    found = finding(claim, assume, **QUICK)
    assert (found.status, found.passed) == (UNDECIDED, False)
    assert note in found.tightest.note


@pytest.mark.parametrize(
    "claim",
    [
        "abs(m) <= 2*sqrt(v/(1 - beta2))",  # v underflows before m does
        "(g + 10^20) - 10^20*exp(0*g) <= g + previous(0)",
        "exp(running(abs(g))) <= 1 + exp(running(abs(g)))",
    ],
)
def test_rounding_and_overflow_refute_nothing(claim):
    assert finding(claim, "beta1^2 <= beta2/4", steps=300, effort=0.05).status == UNREFUTED


@pytest.mark.parametrize(
    ("claim", "options", "status"),
    [
        ("n^3/n >= 1", {"assume": "n integer"}, UNREFUTED),
        ("sqrt(x)² >= 0", {}, UNDECIDED),
        ("exp(log(x)) >= 0", {}, UNDECIDED),
        ("x^y/x^y <= above(x, 0)", {"assume": "y = 1/2"}, UNDECIDED),
        ("log(b, b) <= above(abs(b - 1), 0)", {"assume": "b > 0"}, UNREFUTED),
        ("0*y <= x", {"assume": "y = sqrt(x)"}, UNDECIDED),
        ("x >= 0", {"assume": "sqrt(x)^2 <= 1"}, UNREFUTED),
        ("x >= 0", {"assume": "y = sqrt(x)"}, UNREFUTED),
        ("y >= 0", {"assume": "y = sqrt(x)^2"}, UNREFUTED),
        ("at(sqrt(x)^2, x, 0) <= x", {}, REFUTED),
        ("norm(sqrt(g))^2 >= 0", {"steps": 1, "d": 1}, UNDECIDED),
        ("running(g/g) <= running(above(g^2, 0))", {"steps": 2}, UNREFUTED),
        ("g/g <= above(g^2, 0)", {"over": "step"}, UNREFUTED),
        ("expect(start/start) <= 2*above(start, 0)", {"over": "tree"}, UNREFUTED),
        ("G/G <= above(G, 0)", {"objective": "x^2"}, UNREFUTED),
        ("g^3/g >= 1", {"gradients": [1, 0, 2]}, UNDECIDED),
    ],
)
def test_a_text_is_judged_only_where_it_is_defined_as_written(claim, options, status):
    assert finding(claim, effort=0.02, **options).status == status


@pytest.mark.parametrize(
    ("claim", "assume", "status"),
    [
        ("T >= 2", "T >= 1", REFUTED),
        ("t^2 <= t", "t real; 0 <= t <= 1", PROVED),
        ("b_t <= max(highest(x_t), 1)", "b_t = max(previous(b_t, t), x_t)", UNREFUTED),
        ("total(running(g^2)) <= d*b_t", "b_t >= previous(b_t) + g^2", UNREFUTED),
        ("total(running(g^2)) <= d*b_ti", "b_ti >= previous(b_ti) + g^2", REFUTED),
        ("x >= 0", "y = log(x); y real", UNREFUTED),
        ("y_t^2 <= running(x_t)", "y_t = sqrt(x_t)", UNDECIDED),
        ("0*previous(y_t) <= x_t", "y_t = sqrt(x_t)", UNDECIDED),
        ("sqrt(1 - cosh(x^4)) >= 1", "x > 0", UNDECIDED),  # the root's ball reaches across 0
        ("norm(m/(1 - beta1) - g) >= 1", "t = 1; beta1 = 0.1", REFUTED),  # so does this one, of a true 0
        ("x^n >= 0", "n integer", REFUTED),
        ("total(0*a_i + 1) <= d", "d >= 1e17", UNREFUTED),
        ("highest(a_t) <= c", "a_t = 1/t; a_t <= c", UNREFUTED),  # at every step, and no choice of steps
        ("Delta >= 0", "beta2 > 0", UNREFUTED),
        ("lam_prev == previous(lam, lam_prev)", "alpha = alpha_bar/sqrt(t)", UNREFUTED),
        ("theta_next == running(-lam*m)", "lam = alpha/sqrt(v + eps)", UNREFUTED),
        ("at(m, g_t, 0) == beta1*m_prev", "", UNREFUTED),
        ("lam*abs(g) <= alpha", "v = running(g^2)", UNREFUTED),
        ("tan(x)^2 + abs(x) >= x", "x < pi/2", UNREFUTED),
        ("t*(1 - t) <= 1/4", "0 <= t <= 1", PROVED),
        ("theta*(1 - theta) <= 1/5", "0 < theta < 1", REFUTED),
        ("d <= d^2", "d = b - a; b >= a", REFUTED),
        ("1/T <= 1/t", "T >= 1; 1 <= t <= T", PROVED),
        ("a_t <= 1", "a_t = 1/t", PROVED),
        ("abs(m) <= c*sqrt(v)", "c >= sqrt(T)", UNREFUTED),
        ("n*k <= n^2 + k^2", "n integer", PROVED),
        ("x^alpha >= 1", "x >= 1; abs(alpha) <= 1", REFUTED),  # a stated end replaces the usual one
        ("beta1 <= 1", "beta1 <= 2", REFUTED),
        ("lr <= alpha", "lr <= 2*alpha", REFUTED),
        ("lam <= eta/eps", "alpha = eta", UNREFUTED),
        ("v == running(g^2)/t", "beta2 = 1 - 1/t", UNREFUTED),
        ("v == v_init + running(g^2)", "v = v_prev + g^2", UNREFUTED),
        ("abs(g) <= 2", "g = h + xi; abs(h) <= 1; abs(xi) <= 1", UNREFUTED),
        ("running(1) >= 2", "t^2 >= 4", UNREFUTED),
        ("g^2 <= T*c", "v <= c", UNREFUTED),  # v is tied to g, so only a refutation is doubted
        ("g^2 <= c", "v <= c", REFUTED),
        ("lam <= (1 + r)*lam_tilde", "", UNREFUTED),
        ("running(a_t - previous(a_t, a_0)) == a_t - a_0", "", UNREFUTED),
        ("total(z_i*w_i) <= norm(z_i)*norm(w_i)", "", UNREFUTED),
        ("at(alpha, T, 4*T) == alpha/2", "", PROVED),
        ("at(m, beta1, 1/2) == discounted(g, 1/2)/2", "", UNREFUTED),
    ],
)
def test_a_verdict_is_about_the_lemma_as_it_was_meant(claim, assume, status):
    assert finding(claim, assume, steps=2, effort=0.02).status == status


@pytest.mark.parametrize(
    ("claim", "assume", "message"),
    [
        ("abs(m) <= 1", "g_t = 1", "apart from the run's g"),
        ("abs(g) <= g^2", "g_t integer", "apart from the run's g"),
        ("g == h", "xi = 0", "no longer follow g and h"),
        ("lam <= 0.1/eps", "lr = 0.1", "no longer follow alpha_bar"),
        ("abs(m) <= 1 - beta_1^t", "abs(g) <= 1; 0 <= beta_1 < 1", "apart from the run's beta1"),
        ("lam <= eta_t/eps", "eta_t = 1/sqrt(t)", "apart from the run's alpha"),
        ("lam <= alpha_t/eps", "alpha_t = alpha/sqrt(t)", "apart from the run's alpha"),
        ("v_t - v_prev == g^2", "v_t = running(g^2)", "apart from the run's v"),
        ("abs(m) <= 1 - 0.9^t", "abs(g) <= 1; momentum = 0.9", "no part in Algorithm 1"),
        ("running(a_k*g) <= 0", "", "would not vary: write a_t"),
        ("x_prev <= x_t", "x_t = previous(x_t) + 1", "would not vary"),
        ("running(1/k) <= 1 + log(k)", "k integer; k >= 1", "would not vary in running"),
        ("norm(x) + norm(y) <= norm(x + y)", "x > 0; y > 0", "would not vary in total"),
        ("running(x_n*g) == x_n*running(g)", "", "would not vary: write x_t"),
        ("running(x_t_i*g) == x_t_i*running(g)", "", "would not vary: write x_t"),
        ("norm(x_t)*norm(y_t) <= abs(total(x_t*y_t))", "", "write x_ti"),
        ("highest(x_i) <= x_i", "", "write x_ti"),
        ("running(b^(t - s)) <= 1/(1 - b)", "0 < b < 1; 1 <= s <= t", "s: is not the index"),
        ("total(x_i/i) <= 2*norm(x_i)", "", "i: is not the index"),
        ("Delta_t <= 2*lam_prev", "", "apart from the run's Delta"),
        ("abs(m_next) <= G", "abs(g) <= G", "apart from the run's m"),
        ("lam <= alpha/delta", "delta > 0", "apart from the run's eps"),
        ("a_1 <= running(a_t)", "a_t >= 0; a_1 >= 0", "a_1: would be apart from a_t"),
        ("running(a_t) >= 0", "a >= 0", "a: would be apart from a_t"),
        ("running(a_t) <= t*a_t", "0 <= a_t <= previous(a_t)", "start below 0"),
        ("running(b^t) == (1 - b^(t + 1))/(1 - b)", "t >= 0", "run from 1 to T - 1"),
        ("final(running(1)) == T", "t <= T", "run from 1 to T - 1"),
        ("e <= e^2", "0 < e < 5", "is a constant"),
        ("at(f, x, a) <= at(f, x, b)", "f >= 0", "not a formula in it"),
        ("at(t*a_t, t, t + 1) >= 0", "a_t > 0", "not a formula in it"),
        ("at(m, beta1, 1/t) <= 1", "", "at other steps"),
        ("theta == previous(theta_next)", "theta_next = theta - alpha*g", "theta would not follow"),
        ("e >= 2", "e real", "is a constant"),
        ("at(running(g), g, 0) == previous(running(g))", "", "at other steps"),
        ("w == beta1*m_prev", "w = at(m, g, 0)", "must not use at"),
        ("at(y, x, 0) >= 2", "y = x/x", "a part that cancels"),
    ],
)
def test_what_would_be_misread_is_refused(claim, assume, message):
    with pytest.raises(InputError, match=message):
        finding(claim, assume)


@pytest.mark.parametrize(
    ("claim", "assume", "doubt", "as_own", "as_runs"),
    [
        ("a*c <= b*d", "0 <= a <= b; c <= d", "d real", REFUTED, PROVED),
        ("t <= t^2", "0 <= t <= 1", "t real", REFUTED, PROVED),
        ("beta1^t <= beta1", "0 <= t <= T", "t real", REFUTED, UNREFUTED),
        ("t + 1 <= T", "t <= T", "T real; t real", REFUTED, PROVED),
        ("running(a_t) >= m*t", "m <= a_t", "m real", UNREFUTED, REFUTED),
        ("abs(m) <= Delta", "abs(g) <= Delta", "Delta real", UNREFUTED, REFUTED),
        ("a <= a*t", "a > 0; t < T", "t real", REFUTED, PROVED),
        ("x_i <= d*x_i", "x_i > 0; d > c > 0", "d real", REFUTED, PROVED),
        ("alpha*T >= 0", "T < 5", "T real", REFUTED, PROVED),
        ("1 + r >= 0", "", "r real", REFUTED, PROVED),
        ("Delta*x^2 >= 0", "", "Delta real", REFUTED, UNREFUTED),
        ("a^2 <= T*a^2", "T > 0", "T real", REFUTED, PROVED),
        ("t*sqrt(m) <= running(sqrt(a_t))", "m <= a_t", "m real", UNDECIDED, REFUTED),
        ("running(g^2) >= m*t", "m <= g^2", "m real", UNREFUTED, REFUTED),
        ("abs(m) <= xi", "abs(g) <= xi", "xi real", UNREFUTED, REFUTED),
        ("total(u_i*v_i) >= 0", "u_i >= 0", "v_i real", REFUTED, UNREFUTED),
    ],
)
def test_two_readings_that_disagree_give_no_verdict(claim, assume, doubt, as_own, as_runs):
    options = {"steps": 2, "effort": 0.05}
    found = finding(claim, assume, **options)
    assert (found.status, doubt in found.tightest.note) == (UNDECIDED, True)
    assert finding(claim, [assume, doubt], **options).status == as_own
    assert finding(claim, assume, over="split" if "xi" in claim else "runs", **options).status == as_runs


@pytest.mark.parametrize(
    ("optimiser", "name"), [("sgd", "beta1"), ("rmsprop", "beta1"), ("adam", "alpha_bar")]
)
def test_a_parameter_that_the_optimiser_lacks_is_not_ignored(optimiser, name):
    with pytest.raises(InputError, match=f"{name}: has no part in"):
        finding("abs(m) <= 10", "abs(g) <= 1", optimiser=optimiser, **{name: 0.9})


def test_a_verdict_says_what_it_took_for_granted():
    note = finding("sqrt(10^15 - t) >= 0", effort=0.02).tightest.note
    assert note == "wherever both sides are defined, and t is whole"
    assert "starts at 0" in finding("a_t <= previous(a_t)", "a_t = 1/t").tightest.note


def test_a_counterexample_on_a_built_in_family_is_round_and_in_range():
    x = finding("mean(lam*g) <= lam_tilde*h", effort=0.05).witness
    inputs = np.hstack([value for name, value in x.items() if name not in ("T", "u")])
    assert all(float(f"{value:.4g}") == value for value in inputs)
    assert 0 <= x["beta1"] < 1 and 0 < x["w"] < 1 and x["eps"] > 0


@pytest.mark.parametrize("claim", ["g^2/g <= 1", "g^2/abs(g) <= 1", "g^2/g <= final(t)"])
def test_a_recorded_violation_is_not_placed_at_an_undefined_step(claim):
    found = finding(claim, gradients=[0, 1, 5, 9])
    assert (found.status, found.witness) == (REFUTED, {"t": 3})


@pytest.mark.parametrize("claim", ["above(sqrt(x), 0) >= 2", "log(x)^(x + 1) >= 2"])
def test_balls_do_not_lose_a_nan(claim):
    lemma = read_lemma(claim, [])
    assert confirm(lemma.links[0], lemma.domain, {"x": -1}).status == UNDECIDED


def test_a_counterexample_is_whole_where_that_is_declared():
    assert finding("n <= n^2", "n = x/2; n integer", effort=0.02).passed
    lemma, inputs = read_lemma("running(n_t) <= 0", ["n_t integer"]), {"t": clock(1), "T": 10, "n_t": 0.5}
    assert confirm(lemma.links[0], lemma.at(inputs), inputs).status == UNDECIDED


def test_balls_check_the_hypotheses_too():
    lemma = read_lemma("x <= 0.1", ["x <= 0.1"])  # the float 0.1 is above a tenth
    assert confirm(lemma.links[0], lemma.domain, {"x": 0.1}).status == UNDECIDED


# Optimisers


@pytest.mark.parametrize(
    "algorithm",
    [
        Adam(lr=0.1, betas=(0.8, 0.9), amsgrad=True, schedule="cosine:5"),
        Adam(lr=0.1, weight_decay=0.5, decoupled=True, schedule="warmup:7"),
        RMSprop(),
        SGD(lr=0.1, momentum=0.9),
    ],
    ids=lambda algorithm: algorithm.name,
)
def test_a_run_without_a_loop_is_the_optimisers_own(algorithm):
    g = np.random.default_rng(0).standard_t(2, size=21)
    numbers = {name: float(x) for name, x in algorithm.numbers().items()}
    theta, state, path, schedule = 0.0, algorithm.init(numbers), [], algorithm.schedule
    for t, sample in enumerate(g, 1):
        direction, state = algorithm.step(np, numbers, state, sample, theta, t)
        factor = min(t / schedule.warmup, 1) if schedule else 1
        factor *= (1 + math.cos(math.pi * (t - 1) / 22)) / 2 if schedule and schedule.kind == "cosine" else 1
        path.append(theta := theta - float(algorithm.lr) * factor * direction)
    lemma, inputs = (
        read_lemma("theta_next <= 0", [], algorithm),
        {"g": g.reshape(-1, 1, 1), "t": clock(21), "T": 22},
    )
    for kind in (FLOATS, BALLS):
        found = lemma.at(inputs).scope(kind, inputs)["theta_next"]
        np.testing.assert_allclose(found.ravel().astype(float), path, rtol=1e-10)


def test_optimisers_by_name_and_by_value():
    assert finding("abs(direction) <= 1", optimiser="adam", **QUICK).status == REFUTED
    assert (
        finding("abs(direction) <= 1", optimiser=Adam(betas=(0, 0)), steps=9, effort=0.05).status == UNREFUTED
    )
    clipped = {"optimiser": SGD(momentum=0.9, clip=1), "steps": 40, "d": 1, "effort": 0.2}
    assert [finding(f"norm(m) <= {n}", **clipped).status for n in (10, 9)] == [UNREFUTED, REFUTED]
    with pytest.raises(InputError, match="must not add weight decay"):
        finding("m <= 1", optimiser=Adam(weight_decay=1))


def test_a_running_maximum_follows_a_users_own_v():
    own = "v = beta2*previous(v) + g^2"
    assert finding("v_max == highest(v)", own, optimiser="amsgrad", steps=2, effort=0.02).passed


def test_discounting_by_a_factor_that_varies():
    x, c = np.random.default_rng(1).normal(size=(2, 13, 1, 1))
    y, expected = 0, []
    for entry, factor in zip(x.ravel(), c.ravel(), strict=True):
        expected.append(y := factor * y + entry)
    inputs = {"x_t": x, "c_t": c, "t": clock(13)}
    scope = read_lemma("discounted(x_t, c_t) <= 0", []).at(inputs).scope(FLOATS, inputs)
    np.testing.assert_allclose(scope.value(formula("discounted(x_t, c_t)")).value.ravel(), expected)


# Proofs


@pytest.mark.parametrize(
    ("claim", "assume"),
    [
        ("log(1 + x) <= x", "x > -1"),
        ("1 + x <= exp(x)", ""),
        ("a*(1 - a) <= 1/4", "0 <= a <= 1"),
        ("2*y*z <= y^2/c + c*z^2", "c > 0"),
        ("(1 - beta1)*r == beta1", ""),
    ],
)
def test_claims_about_numbers_are_proved(claim, assume):
    assert finding(claim, assume, effort=0.05).status == PROVED


@pytest.mark.parametrize(
    ("claim", "assume"),
    [
        ("x <= x^2 + 1/4 - 10^-40", "x >= 0"),
        ("x <= 10^300", "x >= 1"),
        ("1 <= above(x, 0)", "x >= 0"),  # these fail at one point only
        ("1 <= above(x^2, 0)", ""),
        ("x^y <= 0", "y >= 0; x = 0"),
        ("x^y <= x*y + 1/2", "0 <= x <= 0; 0 <= y <= 1"),
        ("sqrt(-x)^2 + 1 <= -x", "x >= 0"),
        ("exp(x) <= 1/(1 - x)", ""),
        ("sqrt(x^2) <= x", ""),
        ("x*max(0, -x)^abs(y^2 - 2) <= (abs(y^2 - 2) + max(0, -x))^2", "x > 0; y > 0"),  # 0^0 = 1
    ],
)
def test_the_prover_alone_proves_nothing_false(claim, assume):
    lemma = read_lemma(claim, [assume])
    assert not proves(lemma, lemma.links[0])


def test_random_verdicts_against_mpmath(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "benchmarks")
    differential, rng = importlib.import_module("lemma_differential"), random.Random(0)
    verdicts = {x for _ in range(10) for x in differential.judge(differential.random_case(rng), samples=100)}
    assert {PROVED, REFUTED} <= verdicts
    assert not [verdict for verdict in verdicts if verdict.startswith("wrong")]


# What the user sees


def test_assert_lemma():
    assert assert_lemma("a^2 <= a", assume="0 <= a <= 1", effort=0.05).passed
    with pytest.raises(AssertionError, match=r"(?s)refuted: a\^2 <= a.*a = 2\n.*it would need 4 <= 2"):
        assert_lemma("a^2 <= a", assume="a >= 0")
    with pytest.raises(AssertionError, match="undecided"):
        assert_lemma("a <= 1", assume="1 < a < 1", effort=0.05)


def test_the_command(capsys):
    words = [
        "verify",
        "--inequality",
        "running(a_t^2) <= 100*c",
        "--assume",
        "0 <= a_t <= c",
        "--assume",
        "c <= 1",
    ]
    assert main([*words, "--effort", "0.2"]) == 1
    text = capsys.readouterr().out
    assert "[1 (101 times)]" in text
    assert len(text.splitlines()) < 20
    assert main([*words, "--T", "101", "--effort", "0.1", "--format", "json"]) == 0
    assert "100 steps" in json.loads(capsys.readouterr().out)["claims"][0]["checks"][0]["searched"]


@pytest.mark.parametrize(
    ("claim", "latex"),
    [
        ("total(abs(g)) <= 2*norm(g)", r"\sum_{j=1}^{d} \left|g_{j}\right| \le 2 \left\|g\right\|"),
        ("discounted(g^2, beta2) <= v_prev", r"\sum_{s=1}^{t} \beta_{2}^{t-s} g_{s}^{2} \le v_{t-1}"),
        ("running(s*g) <= previous(a_t, 5) - s", r"\sum_{k=1}^{t} s g_{k} \le a_{t-1} - s, \quad a_{0} = 5"),
        ("final(highest(a_t)) <= alpha_bar", r"\max_{s \le T-1} a_{s} \le \bar{\alpha}"),
        (
            "previous(g + 1) <= 0",
            r"\left[g_{t-1} + 1 \mbox{ if } t > 1 \mbox{, else } 0\right] \le 0",
        ),
        ("1 + y - x >= -x*(b - a)/2*3", r"1 + y - x \ge -\frac{x \left(b - a\right)}{2} \cdot 3"),
        (
            "running(a_t)*c <= x/x - (y - 2e-3)",
            r"\left(\sum_{s=1}^{t} a_{s}\right) c \le \frac{x}{x} - \left(y - 2 \cdot 10^{-3}\right)",
        ),
        (
            "total(g^2) == (-a)^2 + norm(c)",
            r"\left\|g\right\|^2 = \left(-a\right)^{2} + \sqrt{d} \left|c\right|",
        ),
        (
            "at(x^2, x, 1) <= derivative(log(x, 2), x)",
            r"\left[x^{2}\right]_{x = 1} \le \frac{\partial}{\partial x} \log_{2}\left(x\right)",
        ),
        ("discounted(g, c_t) <= 0", r"\sum_{s=1}^{t} \left(\prod_{k=s+1}^{t} c_{k}\right) g_{s} \le 0"),
        ("total(x^2) <= i_i", r"\sum_{a=1}^{d} x^{2} \le i_{j}"),
    ],
)
def test_latex(claim, latex):
    assert finding(claim, "c, s, x real", effort=0.02).latex == latex


def test_a_long_sum_is_typeset_without_recursion():
    terms = " + ".join(["g"] * 400)
    assert finding(f"total({terms}) <= 0").latex.count("g_{j}") == 400


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"assume": "a + b == 1"}, "must define a new name"),
        ({"assume": "a = b; b = a"}, "through itself"),
        ({"assume": "a_t = previous(a_t)^2"}, "must be linear"),
        ({"assume": "a = max(1, 2), b = 2"}, "by semicolons"),
        ({"assume": "a"}, "assume = a: must join"),
        ({"assume": "a <= __import__('os')"}, "assume = "),
        ({"assume": "mean(g) <= 1", "over": "runs"}, "must not use mean"),
        ({"assume": "m_hat <= 1"}, "another optimiser"),
        ({"assume": 1.5}, "must be text"),
        ({"assume": "final(t) >= 0; T >= 1e6"}, "since final is used"),
        ({"assume": "a >= 0", "gradients": [1]}, "does not apply to recorded"),
        (
            {
                "assume": [f"a{i} = sqrt(1 + sqrt(1 + sqrt(1 + sqrt(a{i + 1}))))" for i in range(49)]
                + ["a <= a0"]
            },
            "deep",
        ),
        ({"optimiser": "adan"}, "unknown optimiser"),
        ({"optimiser": "sgd", "over": "step"}, "does not apply"),
        ({"steps": "1e7"}, "steps = "),
        ({"T": "10; a = 2"}, "T = "),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        verify(inequality="a <= 1", **options)
