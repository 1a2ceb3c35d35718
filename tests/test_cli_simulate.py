"""The simulate and lower commands."""

import json

import numpy as np
import pytest

from adambounds.algorithms.adam import Adam, RMSprop
from adambounds.algorithms.sgd import SGD
from adambounds.cli import main
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import build
from adambounds.simulation.simulate import simulate

SMALL = ["--T", "100", "--alpha-bar", "1", "--runs", "200"]


def test_the_command_gives_the_runs_of_the_function(tmp_path, capsys):
    noise = ["--noise", "gaussian:1", "--noise", "spike:5:0.01"]
    flags = ["--start", "-1,2", "--seed", "3", "--beta1", "0", "--save", str(tmp_path / "runs.csv")]
    assert main(["simulate", "-exp(-x^2)", *SMALL, *noise, *flags, "--format", "json"]) == 0
    instance = Instance("-exp(-x^2)", noise[1::2], start=[-1, 2])
    expected = simulate(instance, T=100, alpha_bar=1, runs=200, seed=3, beta1=0)
    assert json.loads(capsys.readouterr().out)["quantile"]["value"] == expected.quantile.value
    saved = np.genfromtxt(tmp_path / "runs.csv", delimiter=",", names=True)
    assert np.array_equal(saved["max_psi"], expected.max_psi)


@pytest.mark.parametrize(
    ("flags", "status"),
    [(["--claimed-bound", "1e-3"], 1), (["--claimed-bound", "9"], 0), (["--C", "0.5"], 1)],
)
def test_exit_status(flags, status, capsys):
    assert main(["simulate", "quadratic", "--noise", "gaussian:1", *SMALL, *flags]) == status
    assert ("refuted" in capsys.readouterr().out) == bool(status)


def test_a_file_supplies_constants_and_settings(tmp_path, capsys):
    instance = Instance("quartic", "gaussian:1", d=2)
    (tmp_path / "setting.toml").write_text(instance.setting(T=500, beta1=0).to_toml())
    line = [
        "simulate",
        "quartic",
        str(tmp_path / "setting.toml"),
        "--noise",
        "gaussian:1",
        "--format",
        "json",
    ]
    assert main(line) == 0
    inputs = json.loads(capsys.readouterr().out)["inputs"]
    assert (inputs["T"], inputs["d"], inputs["beta1"]) == ("500", "2", "0")


@pytest.mark.parametrize(
    "line",
    [
        ["simulate", "quartic"],
        ["simulate", "x +", *SMALL],
        ["simulate", "quartic", "--noise", "cauchy", *SMALL],
        ["simulate", "quartic", *SMALL, "--clip", "1"],
        ["simulate", "quartic", *SMALL, "--optimiser", "adam"],
        ["simulate", "quartic", "--T", "9", "--optimiser", "sgd", "--beta1", "0.5"],
        ["simulate", "quartic", "--T", "9", "--optimiser", "adam", "--momentum", "0.5"],
        ["simulate", "rows.csv", *SMALL],
        ["lower", "--beta1", "0.9"],
        ["lower", "expectation", "--runs", "9"],
    ],
)
def test_bad_input_is_one_line(line, capsys):
    assert main(line) == 2
    printed = capsys.readouterr()
    assert not printed.out and printed.err.count("\n") == 1


@pytest.mark.parametrize(
    ("flags", "algorithm"),
    [
        ("--optimizer adamw --clip 2", Adam(weight_decay=0.01, decoupled=True, clip=2)),
        ("--optimiser amsgrad --beta1 0.5 --beta2 0.6 --eps 1", Adam(betas=(0.5, 0.6), eps=1, amsgrad=True)),
        ("--optimiser rmsprop --beta2 0.9 --weight-decay 1", RMSprop(alpha=0.9, weight_decay=1)),
        ("--optimiser sgd --lr 0.1 --momentum 0.9 --schedule 1,1/2", SGD(0.1, 0.9, schedule=[1, 0.5])),
    ],
)
def test_flags_choose_the_optimiser(flags, algorithm, capsys):
    assert main(["simulate", "quadratic", "--T", "3", "--runs", "1", *flags.split(), "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["algorithm"] == algorithm.as_dict()


def test_a_data_file_gives_the_runs_of_its_model(tmp_path, capsys):
    rows = np.array([[1, 2, 0], [3, -1, 1], [0, 1, 1]])
    np.savetxt(file := tmp_path / "rows.csv", rows, "%d", ",", header="a,b,y", comments="")
    flags = "--model logistic --batch 2 --reshuffle --T 20 --runs 8 --optimiser adam --format json"
    assert main(["simulate", str(file), *flags.split(), "--save", str(file)]) == 2
    assert main(["simulate", str(file), *flags.split()]) == 0
    model = build("logistic", rows[:, :2], rows[:, 2], batch=2)
    expected = simulate(model, T=20, runs=8, optimiser="adam", reshuffle=True)
    assert json.loads(capsys.readouterr().out)["mean"]["value"] == expected.mean.value


def test_the_command_says_when_it_turns_to_mpmath(capsys):
    assert main(["simulate", "x^4/4 - x^2/2", "--T", "3", "--alpha-bar", "1e-50", "--runs", "1"]) == 0
    assert capsys.readouterr().err.startswith("note: floats cannot resolve")
