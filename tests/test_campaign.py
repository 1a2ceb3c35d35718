"""A small version of the campaign in benchmarks/campaign.py, and proof that it can fail."""

import importlib
import math
from pathlib import Path

import pytest
import sympy as sp

from adambounds.arithmetic import generated
from adambounds.setting import Setting
from adambounds.theorems.sgd.statement import MEAN, STOPPED
from adambounds.theorems.sharp.statement import STATEMENTS
from adambounds.theory import sgd, sharp
from adambounds.theory.symbols import C, T, delta, lr


@pytest.fixture(scope="module")
def attack():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        return importlib.import_module("campaign")


def test_no_route_is_violated(attack):
    pairs = list(attack.campaign(2 * len(attack.TURNS), seed=0, longest=2000, corners=()))
    assert {pair.certificate.route for pair in pairs} == set(attack.ROUTES)
    assert not attack.violations(pairs)
    assert len(attack.report(pairs)) == 1


@pytest.mark.parametrize(
    ("route", "statistic", "corner", "falsified"),
    [
        ("joint", "stationarity", None, {"bound_factor": 1 / 3}),
        ("basic", "stationarity", None, {"bound_factor": 1 / 4}),
        ("logarithmic", "stationarity", None, {"bound_factor": 1 / 16}),
        ("joint", "height", 0, {"budget_factor": 1 / 3}),
        ("basic", "height", 1, {"budget_factor": 1 / 2}),
        ("logarithmic", "height", 2, {"budget_factor": 1 / 50}),
    ],
)
def test_a_falsified_conclusion_is_caught(attack, route, statistic, corner, falsified):
    choices = attack.BASE | {"v_init": 100, "stepsize": "best"} if corner is None else attack.CORNERS[corner]
    pair = attack.attack(choices, route, statistic, seed=0)
    assert not attack.violations([pair])
    assert attack.violations([pair], **falsified)


@pytest.mark.parametrize(
    ("statement", "target", "name", "false_formula"),
    [
        (STATEMENTS["joint"], "stationarity", sharp.Omega_mean, sp.Rational(1, 4)),
        (STATEMENTS["joint"], "independent", sharp.w2, sharp.sigma2 / 2),
        (STOPPED, "stationarity", sgd.a, lr**2 * T * C / (8 * delta)),
        (MEAN, "independent", sgd.C1, C * sp.Rational(3, 4)),
    ],
    ids=["too light a weight", "no Markov", "less of SGD's curvature", "less of SGD's noise"],
)
def test_a_weakened_theorem_is_caught(attack, monkeypatch, statement, target, name, false_formula):
    """The search and the checker then certify a false bound, and the campaign must say so."""
    choices = attack.BASE | {"T": 5000, "v_init": 1000, "stepsize": "best", "d": 2, "delta": 0.2}
    if statement is MEAN:
        choices |= {"spikes": 1e12}
    assert not attack.violations([attack.attack(choices, statement.route, target, seed=0)])
    formulas, true = statement.formulas, statement.formulas.define()
    monkeypatch.setattr(formulas, "define", lambda: {**true, name: false_formula})
    monkeypatch.delitem(generated._programs, formulas.name)
    monkeypatch.setattr(generated, "FOLDER", "absent")
    assert attack.violations([attack.attack(choices, statement.route, target, seed=0)])


def test_bold_play_matches_a_closed_form(attack):
    """With a huge eps Adam is SGD. From a minimum, a jump of x has chance (lr/(eps x))^2 at each step."""
    setting = Setting.preset("smooth-no-momentum", gap=0, eps="1e6", T=10_000, delta="0.01")
    jump = 1e3 / 1e6 / math.sqrt(-math.log(0.99))
    assert attack.bold_height(setting, 1e3) == pytest.approx(jump**2 / 2, rel=0.03)
