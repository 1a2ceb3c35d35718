"""A theorem is a part: this file registers a toy one, for a toy algorithm, and nothing else has to know.

The toy takes half of SGD's step. If p = 0 and the variance is at most C, then for lr L < 2 the descent
lemma gives E S <= 4 (gap + T L C lr^2/8)/(lr T).
"""

import json
from dataclasses import dataclass

import pytest
import sympy as sp

import adambounds as ab
from adambounds.arithmetic.generated import Generated
from adambounds.bounds.questions import guarantees
from adambounds.cli import main
from adambounds.theorems.certificate import Certificate, Statement
from adambounds.theorems.checker import Certified
from adambounds.theorems.claims import MEAN_SQUARE, Claim, Family, Hypothesis, Identity
from adambounds.theorems.registry import THEOREMS
from adambounds.theorems.search import with_least_bound
from adambounds.theorems.theorem import Theorem
from adambounds.theory import symbols as x
from adambounds.theory.assumptions import Condition, margin


@dataclass(frozen=True)
class HalfStep:
    lr: ab.Exact
    name, clip, schedule, state = "HalfStep", None, None, ()

    def numbers(self):
        return {}

    def init(self, h):
        return {}

    def step(self, xp, h, state, g, theta, t):
        return g / 2, {}

    def as_dict(self):
        return {"name": self.name, "lr": str(self.lr)}


class HalfSteps(Family):
    name, description = "HalfStep", "half of SGD's step"

    def hypotheses(self, algorithm, T):
        yield Hypothesis.that("HalfStep", isinstance(algorithm, HalfStep), f"this is {algorithm.name}")

    def question(self, algorithm, setting):
        return setting, {"lr": algorithm.lr}

    def member(self, setting, choices):
        return HalfStep(choices["lr"])


def definitions():
    L, (S, needed) = x.L0 + x.Lp, sp.symbols("S S_needed")
    is_bounded = sp.Eq(x.p, 0) & sp.Eq(x.A, 0) & (x.B <= 1) & sp.Eq(x.rho2, 2)
    return {
        needed: 4 * (x.gap + x.T * L * x.C * x.lr**2 / 8) / (x.lr * x.T),
        Condition("scope", "p = 0, a bounded variance"): margin(is_bounded),
        Condition("descent", "lr L < 2"): 2 - x.lr * L,
        Condition("average", "S_needed < S"): S - needed,
    }


STATEMENT = Statement(
    identity=Identity("toy", "the toy bound", "a toy's result", HalfSteps(), "p = 0, a bounded variance"),
    route="only",
    claim=Claim(MEAN_SQUARE, "expectation"),
    formulas=Generated("toy", definitions),
    numbers=("S",),
)


def solve(setting, request, neighbour):
    lr = request.lr or ab.exact(f"{float(setting.T) ** -0.5:.1e}")
    check = with_least_bound(Certificate(STATEMENT, setting, {"lr": lr}, {"S": 1}), request.digits)
    if check is None:
        return Certified(STATEMENT.identity, STATEMENT.claim, setting, request, {}, "a condition fails")
    return Certified.of(check, request)


TOY = Theorem(identity=STATEMENT.identity, claims=(STATEMENT.claim,), solve=solve, statements=(STATEMENT,))
SETTING = ab.Setting.preset("smooth", T=10_000)
BOUND = "0.0450001"  # at lr = 0.01 the formula gives 0.045, and the condition is strict


@pytest.fixture(autouse=True)
def registered(monkeypatch, tmp_path):
    monkeypatch.setitem(THEOREMS, "toy", TOY)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("bound --theorem toy", BOUND),
        ("bound --theorem all", "For HalfStep"),
        ("horizon --theorem toy --target 0.1", "For HalfStep"),
        ("table --theorem toy --vary T=1e4,1e6 --plot table.png", BOUND),
        ("explain --theorem toy --plot explain.png", "Local exponents"),
        ("formula bound --theorem toy", "S_needed ="),
        ("compare --plot compare.png", "HalfStep"),
    ],
)
def test_every_command_serves_it(line, expected, capsys):
    assert main([*line.split(), "--preset", "smooth", "--T", "1e4"]) == 0
    assert expected in capsys.readouterr().out


def test_its_certificate_goes_through_the_one_checker(capsys, tmp_path):
    assert main(["bound", "--preset", "smooth", "--theorem", "toy", "--certificate", "toy.json"]) == 0
    assert main(["verify", "toy.json"]) == 0
    data = json.loads((tmp_path / "toy.json").read_text())
    data["certificate"]["S"] = "0.0044"
    (tmp_path / "toy.json").write_text(json.dumps(data))
    assert main(["verify", "toy.json"]) == 1


def test_the_simulator_runs_it_and_judges_it_by_its_own_theorem():
    problem = ab.Instance("x^2/2", "gaussian:1")
    runs = ab.simulate(problem, T=1000, optimiser=HalfStep(ab.exact("0.01")), runs=64)
    halved = ab.simulate(problem, T=1000, optimiser=ab.SGD(lr="0.005"), runs=64)
    assert runs.stationarity == pytest.approx(halved.stationarity, rel=1e-12)
    assert [(v.source, 0.1 < v.ratio < 1) for v in runs.verdicts if v.bound] == [("toy", True)]
    assert ab.plot(runs)


@pytest.mark.parametrize("adam", [ab.Adam(lr="0.01"), ab.Adam.algorithm_1(T=10_000, lr="0.01")], ids=repr)
def test_its_bound_is_never_lent_to_adam(adam):
    assert "toy" not in [result.theorem for result in guarantees(SETTING, adam)]
    runs = ab.simulate(ab.Instance("x^2/2", "gaussian:1"), T=10_000, optimiser=adam, runs=8)
    assert "toy" not in [verdict.source for verdict in runs.verdicts]
    given = {"betas": adam.betas, "v_init": adam.v_init, "bias_correction": adam.bias_correction}
    assert "toy" not in str(ab.check(SETTING, lr=adam.lr, **given))


def test_its_result_makes_no_adam_and_is_not_ranked_against_adams():
    result = ab.bound(SETTING, theorem="toy")
    assert (result.text("bound"), result.algorithm) == (BOUND, HalfStep(ab.exact("0.01")))
    with pytest.raises(ab.InputError, match="HalfStep"):
        ab.optax_adam(result)
    with pytest.raises(ab.InputError, match="none is best"):
        _ = ab.bound(SETTING, theorem="all").best
    assert list(ab.bound(SETTING).results) == ["paper", "sharp"]


def test_a_theorem_that_answers_for_another_algorithm_is_stopped(monkeypatch):
    monkeypatch.setattr(HalfSteps, "hypotheses", lambda *_: iter([]))
    with pytest.raises(AssertionError, match="toy answered for HalfStep"):
        guarantees(SETTING, ab.SGD(lr="0.01"))
