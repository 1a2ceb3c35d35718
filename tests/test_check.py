"""Verdicts on optimisers that are described by their hyperparameters, in Python and on the command line."""

import json
import pickle
from functools import partial

import numpy as np
import pytest

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.sgd import SGD
from adambounds.bounds.best import best_bound
from adambounds.bounds.questions import bound
from adambounds.cli import main
from adambounds.document import Grid
from adambounds.errors import InputError
from adambounds.experiments.fitting import fit
from adambounds.optimisers.check import check
from adambounds.problems.models.model import logistic
from adambounds.setting import Setting
from adambounds.simulation.simulate import simulate

SMOOTH = Setting.preset("smooth")
COVERED = {"lr": "1e-4", "betas": ("0.9", "0.999999"), "v_init": 1, "bias_correction": False}
ALGORITHM_1 = ["--lr", "5e-4", "--v-init", "1", "--no-bias-correction", "--betas", "0.9", "0.999999"]


def failing(coverage):
    return [verdict.hypothesis for verdict in coverage.verdicts if verdict.status == "fails"]


def prose(coverage):
    return " ".join(str(coverage).split())


@pytest.fixture
def run(capsys):
    def command(*flags):
        status = main(["check", "--format", "json", *map(str, flags)])
        out, error = capsys.readouterr()
        return status, json.loads(out) if out else error

    return command


@pytest.mark.parametrize(
    ("change", "hypothesis"),
    [
        ({"betas": (0.9, 0.999)}, "beta2 = 1 - 1/T"),
        ({"betas": (0.9, "0.99999900001")}, "beta2 = 1 - 1/T"),
        ({"v_init": 0}, "v_init > 0"),
        ({"eps": 0}, "eps > 0"),
        ({"lr": 0}, "lr > 0"),
        ({"bias_correction": True}, "no bias correction"),
        ({"weight_decay": 1e-9}, "no weight decay"),
        ({"weight_decay": 1e-9, "decoupled": True}, "no weight decay"),
        ({"amsgrad": True}, "no AMSGrad"),
        ({"clip": 1}, "no clipping"),
        ({"schedule": "cosine"}, "constant lr"),
        ({"reshuffle": True}, "fresh batches"),
        ({"lr": 1000, "v_init": "1e-30"}, "stepsize"),
        ({"steps": 5, "betas": (0.9, 0.8)}, "T >= 10"),
    ],
)
def test_each_hypothesis_fails_alone(change, hypothesis):
    found = check(Setting.preset("generalized"), **COVERED | change)
    assert failing(found) == [hypothesis] and not found.covered and found.result is None


def test_covered_settings_get_their_own_bound():
    assert check(SMOOTH, **COVERED).result.bound == bound(SMOOTH, theorem="sharp", lr="1e-4").bound
    assert "cannot be run in float32" in prose(found := check(SMOOTH, **COVERED, steps=999_999))
    assert found.covered
    assert check(SMOOTH, **COVERED | {"betas": np.array([0.9, 1 - 1 / 3e6])}, steps="3e6").covered
    assert check(**COVERED, steps="1e6").status == "undecided"  # without constants


def test_each_criterion_has_its_own_guarantee():
    found = check(SMOOTH, optimiser=SGD(lr="1e-3"))
    for result in found.results:
        criterion = result.claim.criterion
        assert result.bound == bound(SMOOTH, theorem="sgd", lr="1e-3", criterion=criterion).bound
        assert check(SMOOTH, optimiser="sgd", criterion=criterion).result.bound == result.bound
    assert [result.claim.criterion for result in found.results] == ["probability", "expectation"]
    assert all(result.algorithm.name == "SGD" for result in (found.nearest, found.best))
    assert not check(SMOOTH, **COVERED, criterion="expectation").covered


@pytest.mark.parametrize(
    "wrong",
    [
        {"bias_correction": None},
        {"amsgrad": "no"},
        {"reshuffle": "no"},
        {"lr": None},
        {"lr": -1},
        {"betas": "0.9"},
        {"betas": (0.9, 1)},
        {"betas": (0.9, 0.99), "beta1": 0.5},
        {"clip": 0},
        {"max_grad_norm": 1},
        {"momentum": 0.9},
        {"steps": 1.5},
        {"criterion": "mean"},
        {"optimiser": object()},
        {"setting": "smooth"},
    ],
)
def test_wrong_input_is_refused_by_name(wrong):
    with pytest.raises(InputError, match=list(wrong)[-1].rstrip("s")):
        check(**{"setting": SMOOTH} | wrong)


def test_coupled_weight_decay_is_counted_exactly_once():
    X = np.random.default_rng(0).standard_normal((30, 2))
    plain, ridged = (logistic(X, X[:, 0] > 0, batch=8, l2=l2, start=1) for l2 in (0, 0.5))

    def judged(problem, decay):
        return check(problem, optimiser="sgd", weight_decay=decay, steps=10_000)

    in_the_loss = judged(ridged, 0)
    assert "itself contains the ridge 0.5" in prose(in_the_loss)
    for problem in (plain, ridged):
        found = judged(problem, 0.5)
        assert found.result.bound == in_the_loss.result.bound != judged(plain, 0).result.bound
        assert "without the ridge" in prose(found)
    assert judged(ridged.setting(), 0.5).covered
    for problem, decay in [(ridged, 0.25), (ridged, 1), (plain.setting(), 0.5), (SMOOTH, 0.5)]:
        assert failing(judged(problem, decay)) == ["no weight decay"]


def test_stock_adam_gets_one_of_three_answers():
    found = check(SMOOTH)
    assert found.status == "covered" and found.result.bound == bound(SMOOTH, theorem="stock").bound
    assert sorted(result.claim.criterion for result in found.results) == ["expectation", "probability"]
    assert all(result.algorithm == Adam() for result in found.results)
    assert check(SMOOTH, steps=1000).status == "covered but vacuous"
    assert (
        check(SMOOTH, optimiser="rmsprop", lr="1e-3", schedule="cosine:100").result.algorithm.name
        == "RMSprop"
    )
    for change, hypothesis, known in [
        ({"optimiser": "adamw"}, "no weight decay", "minimiser a of (theta - a)^2/2"),
        ({"clip": 1}, "no clipping", "can reverse it"),
        ({"reshuffle": True}, "fresh batches", "sample with replacement"),
    ]:
        found = check(SMOOTH, **change)
        assert failing(found) == [hypothesis] and known in prose(found) and found.status == "not covered"


def test_every_vacuous_bound_is_called_vacuous():
    found = check(SMOOTH, **COVERED | {"betas": (0.9, 0.9)}, steps=10)
    row = next(line for line in str(found).splitlines() if line.startswith("bound"))
    assert found.status == "covered but vacuous" and row.count("vacuous") == 3
    assert all(column["vacuous"] for column in found.as_dict()["settings"].values())


def test_the_suggested_settings_are_accepted_when_typed_back(run):
    problem = "--preset", "generalized", "--steps", "1e5"
    status, stock = run(*problem, "--lr", "1e-3", "--betas", "0.9", "0.999", "--eps", "1e-8")
    assert status == 1 and stock["settings"]["yours"]["bound"] == "-"
    for title in ("nearest covered", "best covered"):
        x = stock["settings"][title]
        flags = ["--lr", x["lr"], "--betas", f"({x['beta1']}, {x['beta2']})", "--v-init", x["v_init"]]
        if x["bias_correction"] == "no":
            flags.append("--no-bias-correction")
        status, again = run(*problem, *flags)
        assert status == 0 and float(again["settings"]["yours"]["bound"]) <= float(x["bound"]) * 1.01


def test_the_command(run, tmp_path):
    (problem := tmp_path / "problem.toml").write_text(SMOOTH.to_toml())
    assert run(*ALGORITHM_1, problem)[0] == 0  # the file comes straight after --betas
    for flag in ("--max-grad-norm", "--clip"):
        status, found = run(problem, *ALGORITHM_1, flag, 1)
        assert (status, found["status"], found["guarantees"]) == (1, "not covered", [])
    assert run(problem, "--optimizer", "sgd")[1]["guarantees"][0]["theorem"] == "sgd"
    for name in ("config.json", "config.YAML"):
        (tmp_path / name).write_text('{"lr": 0.001}')
        status, error = run(tmp_path / name)
        assert status == 2 and "--lr, --betas" in error


def test_a_model_takes_a_delta():
    model = logistic([[1], [-2], [0.5]], [1, 0, 0], batch=2)
    found = check(model, optimiser="sgd", steps=1000, criterion="probability", delta=0.01).result
    expected = bound(model.setting(T=1000, delta=0.01), theorem="sgd", lr=1e-3)
    assert found.printed_bound == expected.printed_bound and found.setting.source == "proved"


def test_a_barely_useful_bound_is_not_called_the_best():
    setting = Setting.preset("smooth", d=60)
    own = bound(setting, theorem="stock", tune="lr")
    assert 1 < own.bound < 2  # the squared gradient norm starts at 2 or less
    assert check(setting, lr=0.1).best.bound < 0.1


def test_a_model_whose_array_was_changed_is_not_covered():
    X = np.random.default_rng(0).standard_normal((9, 30)).T[:, ::2]
    model = logistic(X, X[:, 0] > 0, batch=8)
    assert check(pickle.loads(pickle.dumps(model)), optimiser="sgd", steps=1000).covered
    fitted = fit(model, T=10, runs=1, calibration=1)
    X[13, 2] *= -1
    for problem in (model, fitted):
        with pytest.raises(InputError, match="changed in place"):
            check(problem, optimiser="sgd", steps=1000)
    with pytest.raises(InputError, match="changed in place"):
        model.changed(l2=1)
    for question in (model.setting, model.settings, partial(best_bound, model)):
        with pytest.raises(InputError, match="changed in place"):
            question(T=1000)
    (verdict,) = simulate(model, T=100, lr="0.001", runs=8).verdicts
    assert verdict.status == "uninformative" and "changed in place" in verdict.detail


def test_bounds_on_different_things_never_share_a_row():
    found = check(SMOOTH.replace(T=1000), optimiser=Adam(betas=(0, 0.99), schedule="cosine"), delta="0.04")
    _, guarantees, settings = (block for block in found.blocks() if isinstance(block, Grid))
    assert [row[0] for row in guarantees.rows] == ["expectation", "probability at least 1 - 0.04"]
    assert all("with asserted constants" in row[-1] for row in guarantees.rows)
    weighted, plain = (row for row in settings.rows if row[0].startswith("bound"))
    assert weighted[0].endswith("weighted by the learning rate, in expectation") and weighted[3] == "-"
    assert plain[0] == "bound for the mean squared gradient norm, in probability at least 1 - 0.04"
    assert plain[1:] == ("-", "-", found.best.text("bound")) and "cannot be compared" in prose(found)


def test_json_and_repr_name_the_optimisers_own_settings():
    found = check(SMOOTH, betas=(0.5, 0.99), eps="1e-6", criterion="probability", delta="0.04")
    data = found.as_dict()
    for inputs in (data["inputs"], *(each["inputs"] for each in data["guarantees"])):
        assert [inputs[name] for name in ("beta1", "eps", "v_init")] == ["0.5", "1e-6", "0"]
    assert data["settings"]["yours"]["claim"].endswith("1 - 0.04")
    assert data["settings"]["best covered"]["label"] == found.best.label
    assert all(part in repr(found) for part in ("beta1='0.5'", "T = 1e6", "1 - 0.04"))


def test_a_suggestion_is_true_for_the_very_numbers_in_its_column():
    problem = Setting.preset("smooth", T=1000)
    options = COVERED | {"betas": ("0.999", "0.999"), "criterion": "expectation"}
    found = check(problem, **options)
    column = found.as_dict()["settings"]["nearest covered"]
    assert check(problem, **options | {"lr": column["lr"]}).result.printed_bound <= column["bound"]
    assert "cannot be run in float32 or float64" in prose(found)
    assert "optimiser, in expectation." in prose(found)

    short = check(problem, optimiser="sgd", steps=5, lr="0.00123456789").as_dict()["settings"]
    assert [column["T"] for column in short.values()] == ["5", "10", "10"]
    assert short["nearest covered"]["lr"] == "0.00123456789"


def test_steps_that_float32_would_round_away_are_pointed_out():
    for start, is_lost in [(0, False), (1e4, True)]:
        assert ("run in float32" in prose(check(SMOOTH.replace(start=start), optimiser="sgd"))) == is_lost
