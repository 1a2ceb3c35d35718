"""The falsifier refutes what is false, and never takes its own rounding for a witness."""

import itertools

import numpy as np
import pytest

from adambounds.cli import main
from adambounds.errors import InputError
from adambounds.problems.falsify import falsify
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import build, huber, least_squares, softmax
from adambounds.problems.piecewise import PiecewiseLinear
from adambounds.problems.probe import exact_point, probe

X = np.array([[1.0, 2], [3, -1], [0, 1], [2, 2], [-1, 0]])


def test_constants_proved_for_targets_with_a_huge_offset_pass_their_own_test(tmp_path):
    data, saved = tmp_path / "offset.csv", str(tmp_path / "setting.toml")
    data.write_text("x,y\n170,1000000000\n143,1000000001\n119,1000000000\n81,1000000004\n47,1000000003\n")
    common = ["constants", str(data), "--model", "least-squares", "--batch", "2", "--standardise"]
    assert main([*common, "-o", saved]) == 0
    assert main([*common, "--test", saved]) == 0
    assert main([*common, "--test", saved, "--C", "1e12"]) == 1


@pytest.mark.parametrize("seed", range(12))
def test_cancellation_in_a_model_refutes_nothing(seed):
    random = np.random.default_rng(seed)
    offset, kind = 10.0 ** random.integers(6, 16), ("least_squares", "huber", "poisson")[seed % 3]
    options = {"standardise": True, "intercept": seed % 2 or kind == "poisson", "replace": seed % 4 < 2}
    model = build(kind, random.random((6, 2)), offset + random.integers(5, size=6), batch=6, **options)
    assert falsify(model, model.setting(), rounds=10).witness is None


@pytest.mark.parametrize(
    "problem",
    [
        Instance("x^2/2 + 1e16", start=1.5),
        Instance("log(exp(x^2/2))", start=1.5, f_star=0),
        Instance(lambda x: x @ x / 2 + 1e9 - 1e9, gradient=lambda x: x + 1e9 - 1e9, start=1.5),
        Instance(lambda x: np.float32(x @ x / 2), gradient=lambda x: x.astype("f"), start=1.5),
    ],
)
def test_rounding_and_overflow_in_a_formula_or_callable_refute_nothing(problem):
    assert falsify(problem, L=1, gap=1.125, grad_norm=1.5, rounds=10).witness is None
    assert all(f.refutes for f in falsify(problem, L=0.9, gap=1, grad_norm=1.4, rounds=10).findings)


def test_what_only_the_float_search_sees_is_no_witness():
    same_rows = least_squares(np.full((7, 2), 0.1), np.full(7, 0.3), batch=2)  # so there is no noise
    assert falsify(same_rows, C=0, C_coord=0, C4=0, rounds=5).witness is None


@pytest.mark.parametrize("objective", ["3*(x - 0.1)^2", PiecewiseLinear([(-1, -1), ("0.1", 0), (1, 1)])])
def test_a_start_that_is_no_float_is_taken_exactly(objective):
    assert falsify(Instance(objective, start=0.1), gap=0, grad_norm=0, rounds=5).witness is None


def test_the_constants_belong_to_the_settings_start():
    model = least_squares(X, np.ones(5), batch=2, start=100)
    setting = model.changed(start=0).setting()
    assert falsify(model, setting, rounds=5).witness is None
    assert falsify(model, gap=setting.gap, rounds=5).witness.claim == "gap"


@pytest.mark.parametrize("L0", ["1e3", "1e100"])
@pytest.mark.parametrize(
    "formula", ["abs(x)", "max(x, 0)", "abs(x - 1/3) + 100*x^2", "abs(sin(x))", "abs(x)^1.5"]
)
def test_a_kink_refutes_any_constants(formula, L0):
    assert falsify(formula, L0=L0, Lp=1e6, p=1, rounds=2).witness.rigorous


def test_a_known_kink_refutes_however_large_the_constants_and_the_curvature_around_it():
    assert falsify(Instance("x^4 + abs(x - 100/3)", d=50), L="1e10000", rounds=2).witness.rigorous


def test_a_kink_of_a_callable_refutes_and_a_jump_in_curvature_does_not():
    relu = Instance(lambda x: np.maximum(x, 0.3).sum(), gradient=lambda x: x > 0.3, d=2)
    assert "kink" in falsify(relu, L="1e13", rounds=2).witness.remark
    assert falsify("max(0, 1 - x)^2", L=2, rounds=5).witness is None


@pytest.mark.parametrize("name", ["C_coord", "C4", "G_coord", "G_sample"])
def test_the_constants_of_coordinates_are_attacked(name):
    for model in (huber(X, np.zeros(5), batch=2), softmax(X, [0, 1, 2, 0, 1], batch=1)):
        proved = model.setting().values[name]
        assert falsify(model, **{name: proved}, rounds=10).witness is None
        assert falsify(model, **{name: proved / 8}, rounds=10).witness.rigorous
    assert falsify(Instance("x^2", "gaussian:1", d=4), **{name: 0.9}, rounds=2).witness.claim == name


def test_a_ridge_needs_its_slope():
    model = huber(X, np.zeros(5), batch=2, l2=0.5)
    setting = model.setting()
    refuted = [f.claim for f in falsify(model, setting.replace(G_slope=0.4), rounds=5).findings if f.refutes]
    assert refuted == ["G_coord", "G_sample"]


def test_a_large_model_is_searched_for_fewer_rounds_unless_more_are_asked_for(capsys):
    large = huber(np.ones((10_000, 100)), np.zeros(10_000), batch=1)
    assert [falsify(problem, grad_norm=9).rounds for problem in ("x^2", large)] == [40, 9]
    command = ["constants", "--objective", "x^2", "--rounds", "7"]
    assert main([*command, "--gap", "1", "--format", "json"]) == 0
    assert '"rounds": 7' in capsys.readouterr().out and main(command) == 2


def test_a_spike_that_never_comes_refutes_nothing():
    assert falsify(Instance("x^2", "ambush:100:0.1:0"), C=1, rounds=2).witness is None
    assert falsify(Instance("x^2", "ambush:100:0.1:1"), C=1, rounds=2).witness.rigorous


def test_constants_for_another_ridge_are_not_refuted_but_refused():
    model = huber(X, np.zeros(5), batch=2)
    with pytest.raises(InputError, match="ridge"):
        falsify(model.changed(l2=100), model.setting())


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("batch", [1, 2, 4])
def test_the_moments_of_the_noise_agree_with_a_list_of_all_batches(batch, replace):
    model, theta = softmax(X, [0, 1, 2, 0, 1], batch=batch, replace=replace, l2=1), np.cos(np.arange(6))
    every = itertools.product(range(5), repeat=batch) if replace else itertools.combinations(range(5), batch)
    noise = np.array([model.gradient(theta, list(rows)) for rows in every]) - model.gradient(theta)
    view = probe(model)
    found = view.noise_moments(theta[None])[0], view.read_noise_moments(exact_point(theta))
    for power, in_floats, balls in zip((2, 4), *found, strict=True):
        expected = pytest.approx((noise**power).mean(axis=0))
        assert in_floats == expected
        assert [float(x.lower()) for x in balls] == expected and [float(x.upper()) for x in balls] == expected


def test_data_that_was_changed_in_place_refutes_nothing():
    rows = X.copy()
    model = least_squares(rows, np.ones(5), batch=2)
    rows *= 10
    with pytest.raises(InputError, match="changed in place"):
        falsify(model, L=100)


def test_a_variance_beyond_floats_is_not_tested():
    assert falsify(Instance("x^2", "gaussian:1e200"), C=1, rounds=1).findings[0].status == "not tested"


def test_the_report_says_what_was_tested_and_by_how_much_it_fails():
    problem = Instance("x^2/2", "gaussian:1", f_star=-1)
    noise = falsify(problem, C="0.99999", G_slope=1, rounds=3)
    assert noise.witness.ratio_text == "1.00001" and "taken from both sides" in noise.witness.place()
    assert "C = 0.99999" in str(noise) and "G_slope" not in str(noise)
    inputs = falsify(problem, gap=1, start=3, rounds=3).as_dict()["inputs"]
    assert (inputs["start"], inputs["f_star"]) == ("3.0", "-1") and "B" not in inputs
