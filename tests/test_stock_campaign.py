"""A slice of benchmarks/stock_campaign.py, and proof that it can fail."""

import importlib
from pathlib import Path

import numpy as np
import pytest

from adambounds.arithmetic import generated
from adambounds.problems.backends import ARRAYS
from adambounds.problems.noise import Query
from adambounds.theorems.stock.statement import METHODS
from adambounds.theorems.stock.theorem import THEOREM
from adambounds.theory import stock


@pytest.fixture(scope="module")
def attack():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        return importlib.import_module("stock_campaign")


def test_no_route_is_violated(attack):
    reactive = attack.CORNERS[7] | {"T": 200, "duty": 0.5}
    pairs = list(attack.campaign(len(METHODS), longest=200, corners=[reactive]))
    assert [pair.certificate.statement for pair in pairs] == list(METHODS)
    assert not any(pair.is_violated() for pair in pairs)


@pytest.mark.parametrize("mode", [0, 1, 2])
def test_the_adversary_is_unbiased_and_keeps_to_its_moments(attack, mode):
    law = attack.Adversary(2, 0.8, 0.8, mode, decay=0.9, period=7, duty=0.5)
    slope, t, memory = np.meshgrid([-1.0, 0, 1], np.arange(1.0, 9), [-1.0, 1, 3])
    numbers, query = list(map(float, law.numbers)), Query(slope, t, memory)
    noise = np.array([law.noise(ARRAYS, numbers, u + 0 * t, query)[0] for u in (0.1, 0.3, 0.5, 0.7, 0.9)])
    assert np.allclose(noise.mean(axis=0), 0)
    for power, limit in ((2, law.moments().constant), (4, law.moments().fourth)):
        assert set((noise**power).mean(axis=0).round(9).flat) == {0, limit}


@pytest.mark.parametrize(
    ("route", "corner", "name", "divisor", "target"),
    [
        ("large-eps", 4, stock.curvature, 4, "budget"),
        ("small-eps", 8, stock.noise, 100, "budget"),
        ("passive", 6, stock.noise, 20, "bound"),
        ("passive-scheduled", 1, stock.M, 2, "bound"),
    ],
)
def test_a_weakened_theorem_is_caught(attack, monkeypatch, route, corner, name, divisor, target):
    """The search and the checker then certify a false bound, and the campaign must say so."""
    statement, choices = THEOREM.routes[route], attack.CORNERS[corner]
    assert not attack.attack(choices, statement, seed=0).is_violated()
    formulas, true = statement.formulas, statement.formulas.define()
    monkeypatch.setattr(formulas, "define", lambda: {**true, name: true[name] / divisor})
    monkeypatch.delitem(generated._programs, formulas.name)
    monkeypatch.setattr(generated, "FOLDER", "absent")
    assert attack.attack(choices, statement, seed=0).is_violated(targets=[target])
