"""The trusted part of the sharp bound: its formulas, its verdicts and its file."""

import json
import math
import random
from functools import cache

import pytest
from sharp_reference import margins

from adambounds.arithmetic.backends import FLOATS
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import exact
from adambounds.arithmetic.program import Program
from adambounds.errors import InputError
from adambounds.setting import Setting
from adambounds.theorems.checker import check, evaluate
from adambounds.theorems.recheck import load_certificate, recheck
from adambounds.theorems.request import Request
from adambounds.theorems.sharp.certify import certify
from adambounds.theorems.sharp.statement import ROUTES, STATEMENTS
from adambounds.theory import sharp

CONDITIONS = ("confidence", "momentum", "descent", "locality", "height", "energy", "average")
OUTPUTS = (*CONDITIONS, "D", "D_theta")


def program(route):
    return STATEMENTS[route].formulas.program


@cache
def certificate(route="joint", preset="generalized"):
    return certify(Setting.preset(preset), Request(digits=9, route=route)).certificate


def random_point(rng):
    """Inputs of moderate size, at which every term matters and each side of every minimum is taken."""

    def between(low, high):
        return 10 ** rng.uniform(low, high)

    point = {name: between(-1, 1) for name in ("L0", "Lp", "A", "gap", "eps")} | {"C": between(-1, 3)}
    point |= {"T": round(between(1.3, 4)), "d": rng.choice([1, 3, 50]), "v_init": between(-1, 2)}
    point |= {
        "p": rng.choice([0, 0.5, 1.5]),
        "B": rng.choice([0, 0.5, 3]),
        "rho2": rng.choice([0, 0.7, 2, 3]),
    }
    point |= {"beta1": rng.uniform(0.1, 0.9), "delta": 0.3, "delta1": rng.uniform(0.05, 0.25)}
    point |= {"alpha_bar": between(-2, 0), "G_z": between(-1, 0.5), "Q": between(-1, 3), "S": between(-3, 2)}
    point |= {"tilt": between(-1, 1)}
    return point | {"eta": rng.uniform(0.05, 0.2), "eta_prime": rng.uniform(0.05, 0.2), "rho1": rng.random()}


@cache
def references(route):
    points = [random_point(random.Random(seed)) for seed in range(300)]
    points = [point for point in points if margins("basic", point)["descent"] > 0]
    return [
        (point, program(route).branch({k: exact(v) for k, v in point.items()}), margins(route, point))
        for point in points
    ]


def agrees(formulas, route):
    for point, branch, expected in references(route):
        try:
            values = formulas.function(OUTPUTS, branch, FLOATS)(point)
        except (ArithmeticError, ValueError):
            return False
        if not all(math.isclose(v, expected[k], rel_tol=1e-9) for k, v in zip(OUTPUTS, values, strict=True)):
            return False
    return True


def mutants(formulas):
    """The formulas with one operand x of one operation made 4x + 1, or one minimum and maximum swapped."""
    nodes, end = formulas._nodes, len(formulas._nodes)
    used = {formulas.names[name] for name in OUTPUTS}

    def mutant(index, node, *extra):
        return (index, node), Program([*nodes[:index], node, *nodes[index + 1 :], *extra], formulas.names, {})

    for index in reversed(range(end)):
        operation, *parts = nodes[index]
        if index not in used or operation in ("input", "integer", "test", "and", "or", "not"):
            continue
        used.update(parts)
        if operation in ("min", "max"):
            yield mutant(index, ["max" if operation == "min" else "min", *parts])
        for place in range(0, len(parts), 2 if operation == "select" else 1):
            node = [operation, *parts[:place], end, *parts[place + 1 :]]
            yield mutant(index, node, ["add", *[parts[place]] * 4, end + 1], ["integer", 1])


@pytest.mark.parametrize("route", ROUTES)
def test_formulas_are_the_documented_statement(route):
    assert len(references(route)) > 200
    assert agrees(program(route), route)


@pytest.mark.parametrize("route", ROUTES)
def test_every_mutated_term_is_caught(route):
    outcomes = [(label, agrees(mutant, route)) for label, mutant in mutants(program(route))]
    assert len(outcomes) > 300
    survivors = [node for (_, node), survived in outcomes if survived]
    # One mutant is the same theorem: scaling every 1 - beta1 at once cancels between b and gamma or kappa.
    nodes = [list(node) for node in program(route)._nodes]
    minus_beta1 = nodes.index(["mul", nodes.index(["integer", -1]), nodes.index(["input", "beta1", False])])
    assert survivors == [["add", len(nodes), minus_beta1]]


@pytest.mark.parametrize("route", ROUTES)
def test_without_tilt_no_margin_is_below_that_of_the_first_release(route):
    """So every certificate that was ever written is still accepted."""
    for point, _, _ in references(route)[:100]:
        old, new = (margins(route, point | {"tilt": 0}, first_release=first) for first in (True, False))
        assert all(new[name] >= old[name] for name in CONDITIONS)


def test_checker_decides_every_condition_of_the_theorem():
    assert all(tuple(statement.conditions) == CONDITIONS for statement in STATEMENTS.values())
    assert set(ROUTES) == set(sharp.ROUTES)


@pytest.mark.parametrize("route", ROUTES)
def test_balls_enclose_the_reference(route):
    held = certificate(route)
    numbers = {**held.setting.values, **held.numbers, "alpha_bar": held.alpha_bar}
    expected = margins(route, {name: value.fraction() for name, value in numbers.items()})
    with precision(128):
        for name, ball in evaluate(held, OUTPUTS)[0].items():
            assert ball.overlaps(exact(expected[name]).ball())
            assert ball > 0


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("name", "factor"),
    [
        *((name, "0.9999") for name in ("G_z", "Q", "S")),
        *((name, factor) for name in ("alpha_bar", "lr") for factor in ("0.9999", "1.0001")),
        *((name, factor) for name in ("delta1", "eta", "eta_prime") for factor in ("0.9", "1.1")),
    ],
)
def test_a_number_moved_to_its_unsafe_side_is_rejected(route, name, factor):
    held = certificate(route)
    assert check(held).accepted
    assert not check(held.replace(**{name: getattr(held, name) * factor})).accepted


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "change",
    [
        *({name: 1.001} for name in ("L0", "Lp", "p", "B", "C", "gap")),
        {"rho2": 2.001},
        *({"A": 0.001}, {"d": 11}, {"beta1": 0.901}, {"eps": 100}, {"delta": 0.0499}, {"T": 999_000}),
    ],
    ids=str,
)
def test_a_harder_setting_is_rejected(route, change):
    held = certificate(route)
    assert not check(held.replace(setting=held.setting.replace(**change))).accepted


@pytest.mark.parametrize(
    ("change", "condition"),
    [
        ({"delta1": "0.06"}, "confidence"),
        ({"setting": Setting.preset("generalized", beta1="0.9999999")}, "momentum"),
        ({"eta": 1}, "descent"),
        ({"alpha_bar": 1}, "locality"),
        ({"G_z": 1}, "height"),
        ({"Q": 1}, "energy"),
        ({"S": "1e-9"}, "average"),
    ],
)
@pytest.mark.parametrize("route", ROUTES)
def test_the_broken_condition_is_named(route, change, condition):
    report = recheck(certificate(route).replace(**change))
    assert report.check.statuses[condition] == "refuted"
    assert "Rejected" in str(report)
    assert report.as_dict()["bound"] is None


def test_a_tie_is_not_a_pass():
    statuses = check(certificate().replace(delta1="0.05")).statuses
    assert statuses["confidence"] == statuses["height"] == "undecided"


def test_a_saved_certificate_is_rechecked_without_a_search(tmp_path, monkeypatch):
    certificate().save(tmp_path / "c.json")
    monkeypatch.setattr("adambounds.theorems.sharp.model.Model.needs", None)
    loaded = load_certificate(tmp_path / "c.json")
    assert loaded == certificate()
    assert recheck(loaded).accepted
    assert f"at most {loaded.S}" in " ".join(str(recheck(loaded)).split())


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda data: data.update(format=2), "format = 2"),
        (lambda data: data.update(kind="other"), "not a saved certificate"),
        (lambda data: data.update(bound="1e-9"), "unknown key bound"),
        (lambda data: data.update(inputs=[1]), "inputs = .*JSON object"),
        (lambda data: data.update(source=["proved"]), "unknown source"),
        (lambda data: data["inputs"].pop("delta"), "inputs lacks delta"),
        (lambda data: data["inputs"].update(delta=None), "inputs lacks delta"),
        (lambda data: data["inputs"].update(p=2), "p = 2"),
        (lambda data: data["certificate"].update(eta="-0.1"), "eta = -0.1: must be above 0"),
        (lambda data: data["certificate"].update(tilt="-0.1"), "tilt = -0.1"),
        (lambda data: data["certificate"].update(S=math.nan), "S = nan"),
        (lambda data: data["certificate"].update(Q=True), "Q = True"),
        (lambda data: data["certificate"].update(route="jiont"), "did you mean joint"),
    ],
)
def test_a_malformed_file_gets_one_clear_error(tmp_path, edit, message):
    data = json.loads(certificate().to_json())
    edit(data)
    (tmp_path / "c.json").write_text(json.dumps(data))
    with pytest.raises(InputError, match=message):
        load_certificate(tmp_path / "c.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "not JSON"), ("[" * 50_000, "nested"), ('{"lr": 1, "lr": 2}', "lr is given twice")],
    ids=["empty", "nested", "repeated"],
)
def test_text_that_is_no_certificate(tmp_path, text, message):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_certificate(tmp_path / "c.json")
