"""A small version of the campaign in benchmarks/campaign.py, and proof that it can fail."""

import importlib
import math
from pathlib import Path

import pytest

from adambounds.setting import Setting
from adambounds.theorems.request import ROUTES


@pytest.fixture(scope="module")
def attack():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        return importlib.import_module("campaign")


def test_no_route_is_violated(attack):
    pairs = list(attack.campaign(60, seed=0, longest=5000))
    assert {pair.found.certificate.route for pair in pairs} == set(ROUTES)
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


def test_bold_play_matches_a_closed_form(attack):
    """With a huge eps Adam is SGD. From a minimum, a jump of x has chance (lr/(eps x))^2 at each step."""
    setting = Setting.preset("smooth-no-momentum", gap=0, eps="1e6", T=10_000, delta="0.01")
    jump = 1e3 / 1e6 / math.sqrt(-math.log(0.99))
    assert attack.bold_height(setting, 1e3) == pytest.approx(jump**2 / 2, rel=0.03)
