"""The simulate and lower commands."""

import json

import numpy as np
import pytest

from adambounds.cli import main
from adambounds.problems.instance import Instance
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
        ["lower", "--beta1", "0.9"],
        ["lower", "expectation", "--runs", "9"],
    ],
)
def test_bad_input_is_one_line(line, capsys):
    assert main(line) == 2
    printed = capsys.readouterr()
    assert not printed.out and printed.err.count("\n") == 1
