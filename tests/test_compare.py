"""Each row of a comparison is about one optimiser, and only like is ranked against like."""

import json
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import adambounds as ab
from adambounds.algorithms.adam import Adam
from adambounds.arithmetic.exact import exact
from adambounds.cli import main
from adambounds.theorems.claims import SQUARED_MEAN, Claim

QUADRATIC = ab.Instance("x**2/2", "gaussian:1", start=2)
T, RUNS = 2000, 160


@pytest.fixture(scope="module")
def found():
    return ab.compare(QUADRATIC, T=T, runs=RUNS, seed=3, tune="v_init", optimisers=["adamw"])


def test_each_bound_is_for_the_optimiser_that_was_run(found):
    measured = [entry for entry in found if entry.runs]
    assert found.defaults.algorithm == Adam() and {"SGD", "AdamW"} < {e.algorithm.name for e in measured}
    for entry in measured:
        again = ab.simulate(QUADRATIC, T=T, optimiser=entry.algorithm, runs=RUNS, seed=3)
        np.testing.assert_array_equal(entry.runs.stationarity, again.stationarity)
        if entry.guaranteed:
            assert entry.result.algorithm == entry.algorithm and entry.measured.value < entry.result.bound
    assert not found.entries[-1].guaranteed and not found.refuted


def test_sgd_is_measured_as_its_closed_form_says(found):
    lr = float(found["sgd"].algorithm.lr)
    decay = (1 - lr) ** (2 * np.arange(T - 1))
    expected = (4 * decay + lr / (2 - lr) * (1 - decay)).sum() / T
    assert found["sgd"].mean_square.low < expected < found["sgd"].mean_square.high


def test_the_price_of_safety_comes_from_the_runs(found):
    ratio = found.defaults.runs.stationarity.mean() / found["sgd"].runs.stationarity.mean()
    assert f"does {ratio:.3g} times better on average, and better in 160" in " ".join(found.findings())
    sgd, defaults = found["sgd"], found.defaults
    swapped = replace(found, entries=(replace(sgd, runs=defaults.runs), replace(defaults, runs=sgd.runs)))
    assert f"does {ratio:.3g} times worse on average, and worse in 160" in " ".join(swapped.findings())


def test_bounds_on_different_statistics_are_not_ranked(found):
    sgd = found["sgd"]
    other = replace(sgd, result=replace(sgd.result, claim=Claim(SQUARED_MEAN, "expectation")))
    mixed = replace(found, entries=(found["sharp"], other, replace(found.defaults, result=None)))
    text = " ".join(mixed.findings())
    assert "has the least" not in text and "cannot be ranked" in text
    assert other.measured.value == pytest.approx(sgd.runs.mean_norm.mean() ** 2)
    titles = [panel.get_title("left") for panel in ab.plot(mixed, Figure().subplots()).child_axes]
    assert sum(title.startswith("bounds on") for title in titles) == 2


def test_a_false_bound_is_refuted(found):
    sgd = found["sgd"]
    false = replace(sgd, result=replace(sgd.result, values={**sgd.result.values, "bound": exact("1e-4")}))
    findings = replace(found, entries=(false, found.defaults)).findings()
    assert "The runs of SGD (SGD bound) REFUTE its bound." in findings


def test_the_pictures_hold_the_numbers(found):
    ax = ab.plot(found, Figure().subplots(), kind="losses")
    assert [line.get_ydata()[0] for line in ax.lines] == [2.0] * sum(bool(e.runs) for e in found)
    panel = ab.plot(found, Figure().subplots()).child_axes[0]
    assert panel.lines[0].get_xdata() == pytest.approx(np.log10(float(found["sgd"].result.bound)))
    assert any(text.get_text().endswith("vacuous") for text in panel.texts)


def test_the_command_reads_data_and_says_what_it_passed_over(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("Trial\nx,y\n1,yes\n-2,no\n0.5,no\n")
    flags = ["--model", "logistic", "--batch", "2", "--T", "100", "--runs", "2", "--tune", "none"]
    assert main(["compare", str(tmp_path / "a.csv"), *flags, "--format", "json"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert data["inputs"]["passed over"] == "line 1 (title)"
    (sgd,) = (entry for entry in data["entries"] if entry["theorem"] == "sgd")
    model = ab.logistic([[1], [-2], [0.5]], [1, 0, 0], batch=2)
    assert exact(sgd["result"]["bound"]) == ab.best_bound(model, theorem="sgd", T=100, digits=4).printed_bound


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("exp(x^2) --T 100 --runs 2", 1, "No theorem can be applied"),
        ("x^2/2 --L 0.5 --gap 10 --T 100 --runs 0 --tune none", 1, "The constants are REFUTED"),
        ("smooth", 2, "write --preset smooth"),
        ("--preset smooth --runs 5", 2, "needs an objective or data"),
        ("--preset smooth --noise gaussian:1", 2, "describe a formula"),
        ("--preset smooth --tune gap", 2, "unknown parameter to tune"),
        ("data.csv", 2, "--model and --batch"),
    ],
)
def test_what_cannot_be_guaranteed_is_said(capsys, line, status, message):
    assert main(["compare", *line.split()]) == status
    assert message in " ".join("".join(capsys.readouterr()).split())


def test_refuted_constants_leave_no_bound_in_any_form():
    found = ab.compare(ab.Instance("x^2/2", "gaussian:1", start=3), T=100, runs=0, tune="", C=1e-6)
    assert found.refuted and not found.guaranteed and not found.by_claim()
    assert all(entry["result"] is None for entry in found.as_dict()["entries"])
    assert {row[-1] for row in found.blocks()[1].rows} == {"none"}


@pytest.mark.parametrize("T", ["1e9", "1e400"])
def test_a_long_horizon_gets_its_bounds_without_runs(T):
    found = ab.compare(ab.Instance("x^2/2", "gaussian:1"), T=T, tune="")
    assert found.guaranteed and found.defaults.runs is None and "Nothing was run" in found.remarks[0]


def test_a_start_at_the_minimiser_is_compared_too():
    assert (
        ab.compare(ab.Instance("x^2/2", start=0), T=100, runs=2, tune="v_init").defaults.runs.mean.value == 0
    )
