"""The pictures hold the results' own numbers, whatever their size."""

import math
import re
import subprocess
import sys
from itertools import pairwise
from random import Random

import mpmath
import numpy as np
import pytest
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

import adambounds as ab
from adambounds.algorithms.sgd import SGD
from adambounds.bounds import tables
from adambounds.cli import main
from adambounds.experiments import beside_table
from adambounds.report.plots import gallery, panels, style

SMOOTH = ab.Setting.preset("smooth")
QUADRATIC = ab.Instance("x**2/2", "gaussian:1")
TABLE = ["table", "--preset", "smooth", "--vary", "T=1e4,1e6"]


def drawn(result, **options):
    ax = Figure().subplots()
    assert ab.plot(result, ax, **options) is ax
    return ax


def line(ax, words):
    (found,) = (line for line in ax.lines if words in line.get_label())
    return np.asarray(found.get_xydata()).T


def log10(value):
    return float(mpmath.log10(mpmath.mpf(str(value))))


def texts(ax):
    return " ".join(text.get_text() for text in ax.texts)


@pytest.fixture(scope="module")
def runs():
    return ab.simulate(QUADRATIC, T=10_000, runs=200, keep=3, claimed_bound="1e-3")


@pytest.fixture(scope="module")
def witness():
    return ab.witness(SMOOTH.replace(T=10_000), effort=0.002)


@pytest.mark.parametrize(
    ("name", "values", "x"),
    [
        ("T", ["1e8", "1e4", "1e400"], [4, 8, 400]),
        ("delta", ["1e-3", "0.1"], [-3, -1]),
        ("p", ["0", "1/2", "3/2"], [0, 0.5, 1.5]),
        ("d", ["1", "2", "3"], [1, 2, 3]),
    ],
)
def test_curves_are_the_bounds_and_stepsizes(name, values, x):
    table = ab.table(SMOOTH, vary={name: values})
    answers = [ab.bound(SMOOTH.replace(**{name: value})) for value in sorted(map(ab.exact, values))]
    for kind, field, tolerance in (("bound", "bound", 0.01), ("stepsize", "lr", 0.1)):
        ax = drawn(table, kind=kind)
        for theorem in ("paper", "sharp"):
            expected = [log10(getattr(answer[theorem], field)) for answer in answers]
            np.testing.assert_allclose(line(ax, theorem), [x, expected], atol=tolerance)
        assert "not peer reviewed" in ax.lines[1].get_label()


def test_a_target_draws_horizons():
    ax = drawn(ab.table(SMOOTH, vary={"target": "0.01,0.1"}, theorem="paper"))
    expected = [log10(ab.horizon(SMOOTH, target=x, theorem="paper").T) for x in ("0.01", "0.1")]
    np.testing.assert_allclose(line(ax, "paper"), [[0.01, 0.1], expected])


def test_the_longest_axis_runs_across_and_a_refused_cell_is_a_gap():
    ax = drawn(ab.table(SMOOTH, vary={"T": "1e4:1e6:3", "p": "0,2"}, theorem="paper"))
    np.testing.assert_allclose(np.diff(line(ax, "p\xa0=\xa00")), [[1, 1], [-1, -1]])
    assert np.isnan(line(ax, "p\xa0=\xa02: no guarantee")[1]).all()


def test_fitted_constants_are_called_estimates():
    ax = drawn(ab.table(SMOOTH.replace(source="fitted"), vary={"T": "1e4,1e6"}, theorem="paper"))
    assert "Estimates" in ax.get_title("left") and "not guarantees" in texts(ax)


@pytest.mark.parametrize(
    "curves",
    [
        [[-3, 0], [320, 21228]],
        [[-21228, -136], [-4, -3], [1e20, 1e20]],
        [[5, 5]],
        [[21228.01, 21228.02]],
        [[-2, -1], [1e300, 2e300]],
    ],
)
def test_every_curve_is_in_view_on_a_straight_scale_with_ticks(curves):
    ax = Figure().subplots()
    ax.plot(np.transpose(curves))
    panels.split(ax)
    shown = []
    for panel in (ax, *ax.child_axes):
        low, high = panel.get_ylim()
        (y,) = (line.get_ydata() for line in panel.lines if line.get_visible())
        assert (
            panel.get_yscale() == "linear" and low < min(y) <= max(y) < high and len(panel.get_yticks()) > 1
        )
        shown.append(list(y))
    assert sorted(shown) == sorted(curves)


def test_different_statistics_never_share_a_panel():
    ax = Figure().subplots()
    for gid, y in (("one", 0), ("another", 0.5), ("one", 1)):
        ax.plot([y, y], gid=gid)
    panels.split(ax)
    (panel,) = ax.child_axes
    assert [line.get_visible() for line in ax.lines] == [
        True,
        False,
        True,
    ] and panel.get_ylabel() == "another"


def test_a_line_shows_where_a_bound_turns_vacuous():
    ax = drawn(ab.table(SMOOTH, vary={"T": "100,1e6"}))
    (threshold,) = ax.collections
    np.testing.assert_allclose(threshold.get_segments()[0][:, 1], math.log10(2), atol=1e-4)  # 2 L gap
    assert [text.get_text().rpartition(": ")[2] for text in ax.get_legend().get_texts()] == [
        "vacuous",
        "partly vacuous",
        panels.VACUOUS,
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda: ab.explain(SMOOTH, theorem="paper"),
        lambda: ab.slack(SMOOTH),
        lambda: ab.simulate(QUADRATIC, T=100, runs=4),
        lambda: ab.lower_confidence(T="1e20"),
        lambda: ab.witness(SMOOTH.replace(T=100), effort=0.001),
    ],
)
def test_a_vacuous_bound_is_called_so(make):
    words = [text.get_text() for text in drawn(make()).findobj(Text)]
    assert any(re.search(": (partly )?vacuous", text) for text in words)


def test_betas_near_1_are_spread_out():
    ax = drawn(ab.table(SMOOTH, vary={"beta1": "0,0.9,0.999"}, theorem="paper"))
    np.testing.assert_allclose(line(ax, "paper")[0], [0, 1, 3], atol=1e-12)
    assert ax.xaxis.get_major_formatter()(2) == "0.99" and ax.get_xlabel() == r"$\beta_{1}$"


def test_a_pdf_has_no_type_3_font(tmp_path):
    figure = Figure(figsize=(1, 1))
    figure.text(0, 0, r"a $\delta$")
    ab.save_plot(figure, tmp_path / "a.pdf")
    content = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in content and b"/Type3" not in content


def test_any_text_can_be_a_label():
    random, parser = Random(0), MathTextParser("path")
    parts = [*"^^*/()|'_{}$%\\-=,", " ", " ", " ", "sqrt", "x", "1e5", "f*", "alpha_bar", "gap"]
    for _ in range(150):
        label = style.mathtext("".join(random.choices(parts, k=random.randint(1, 6))))
        if is_math_text(label):
            assert parser.parse(label).width >= 0


def test_measurements_stand_beside_the_bounds(runs, witness):
    table = ab.table(SMOOTH, vary={"T": "1e4,1e6"})
    ax = drawn(table, measured=[runs, witness])
    np.testing.assert_allclose(line(ax, "simulated"), [[4], [math.log10(np.sort(runs.stationarity)[189])]])
    np.testing.assert_allclose(line(ax, "witness"), [[4], [log10(witness.level)]])
    other = ab.simulate(QUADRATIC, T=100, delta="0.2", runs=50)
    ax = drawn(ab.table(SMOOTH.replace(T=100), vary={"delta": "0.1,0.2"}, theorem="paper"), measured=[other])
    np.testing.assert_allclose(line(ax, "simulated"), [[0.2], [math.log10(other.quantile.value)]])
    assert np.isnan(line(drawn(table, measured=ab.simulate(QUADRATIC, T=100, runs=50)), "too few runs")[1])
    with pytest.raises(ab.InputError, match="SGD: must be an optimiser that the table's bounds are for"):
        drawn(table, measured=[ab.simulate(QUADRATIC, T=100, optimiser=SGD(lr=0.1), runs=2)])
    for found, change in ((runs, {"beta1": 0}), (witness, {"C": 2})):
        with pytest.raises(ab.InputError, match="as in the table"):
            drawn(ab.table(SMOOTH.replace(**change), vary={"T": "1e4,1e6"}), measured=[found])


@pytest.mark.parametrize("preset", ["smooth", "generalized"])
def test_the_factors_add_up_to_the_bound(preset):
    explanation = ab.explain(ab.Setting.preset(preset))
    for result, panel in zip(explanation.answer, drawn(explanation).child_axes, strict=True):
        steps, (total,) = panel.containers
        assert max(abs(bar.get_width()) for bar in steps) > np.ptp(panel.get_xlim()) / 4  # it can be seen
        assert total.get_width() == pytest.approx(log10(result.bound))
        assert steps[-1].get_x() + steps[-1].get_width() == pytest.approx(total.get_width(), abs=1e-3)


def test_the_tail_counts_the_runs(runs):
    ax = drawn(runs)
    chances, levels = 10 ** line(ax, "200 runs")
    np.testing.assert_allclose(chances, [np.mean(runs.stationarity >= x * (1 - 1e-12)) for x in levels])
    np.testing.assert_allclose(line(ax, "claimed bound: refuted"), [[math.log10(0.05)], [-3]])
    paths = [path.get_ydata() for path in drawn(runs, kind="paths").lines]
    np.testing.assert_array_equal(paths, runs.trajectories.theta[:, :, 0])


def test_the_witness_is_weighted_by_its_event(witness):
    chances, levels = 10 ** line(drawn(witness), "runs with a spike")
    assert chances[-1] == pytest.approx(witness.event)
    assert np.interp(0.05, chances, levels) == pytest.approx(float(witness.level), rel=0.3)
    knots = drawn(witness, kind="instance").lines[0].get_xydata()[1:-1]
    np.testing.assert_allclose(knots, np.array(witness.trap.knots, float))


def test_the_price_of_confidence():
    limit = ab.lower_confidence(T=10_000, delta="1e-2,1e-4", runs=16)
    ax = drawn(limit)
    np.testing.assert_allclose(10 ** line(ax, "Proposition"), [[2.5e-5, 2.5e-3], [0.25, 0.025]])
    assert (line(ax, "measured")[1] > line(ax, "Proposition")[1]).all()
    *spiked, _ = drawn(limit, kind="plateau").lines
    for times, theta in (run.get_xydata().T for run in spiked):
        first = np.flatnonzero(theta)[0]
        assert times[first] < 5020 and theta[first] == pytest.approx(-1, abs=0.1)  # one step of alpha_bar
        assert (np.diff(theta[first:]) < 0).all()


@pytest.mark.parametrize(("T", "tolerance"), [(500, 1e-9), (5000, 4e-3)])  # all steps are kept, or 600
def test_the_plateau_shows_the_v_of_a_plain_run(T, tolerance):
    limit = ab.lower_confidence(T=T, delta="0.02", v_init=3, runs=1)
    (panel,) = drawn(limit, kind="plateau").child_axes
    times, shown = panel.lines[0].get_xydata().T
    every = ab.simulate(limit.paths.instance, T=T, optimiser=limit.paths.algorithm, runs=1, keep=1, points=T)
    v, knots = [3.0], np.array(limit.paths.instance.objective.knots, float).T
    for here, there in pairwise(every.trajectories.theta[0, :, 0]):
        g = math.sqrt(T / 0.04) if there and not here else np.interp(here, *knots)
        v.append(v[-1] + (g * g - v[-1]) / T)
    np.testing.assert_allclose(shown, np.array(v)[times.astype(int) - 1], rtol=tolerance)
    assert shown.max() > 25


def test_the_quadratic_and_the_staircase():
    limit = ab.lower_expectation(T=400, alpha_bar="0.01,1", beta1=0)
    assert line(drawn(limit), "staircase")[1, -1] == limit.stepsizes[1].climb.log10_bound
    slow, fast = (run.get_ydata() for run in drawn(limit, kind="quadratic").lines[:2])
    assert slow.min() > 0.5 > fast[-1]

    x, v, expected = 0.0, 1.0, []
    for _ in range(60):
        expected.append(x)
        h = np.interp(x, range(11), [2, 2, 4, 4, 8, 8, 16, 16, 32, 32, 64])
        v += (h * h - v) / 400
        x += h / 20 / (math.sqrt(v) + 1e-8)
    np.testing.assert_allclose(line(drawn(limit, kind="staircase"), "uphill")[1, :60], expected)


def test_the_envelope_lies_above_every_point():
    fit = ab.fit("x**4/4", T=200)
    ax = drawn(fit)
    for points, envelope in (("fitting runs", "fitted:"), ("calibration runs", "calibrated:")):
        x, y = line(ax, points)
        assert (y <= 1.001 * np.interp(x, *line(ax, envelope))).all()
    assert line(ax, "fitting runs").shape == (2, fit.observations.gap[:5].size)
    assert line(drawn(fit, kind="profile"), "chosen")[0] == pytest.approx([2 / 3])


def test_a_users_text_is_not_mathtext(tmp_path):
    objective = ab.PiecewiseLinear([(-1, -1), (1, 1)], r"$\nonsense{$")
    found = ab.simulate(ab.Instance(objective), T=100, alpha_bar=1, runs=2)
    ax = drawn(ab.table(SMOOTH, vary={"T": "100"}, theorem="paper"), measured=[found])
    for subject in (found, ax):
        ab.save_plot(subject, tmp_path / "text.svg")
        assert r"\nonsense{" in (tmp_path / "text.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")])
def test_one_picture_always_gives_the_same_file(tmp_path, name, start):
    figure, path = Figure(figsize=(1, 1)), tmp_path / name
    figure.subplots().axis("off")
    ab.save_plot(figure, path)
    first = path.read_bytes()
    ab.save_plot(figure.axes[0], path)
    assert first.startswith(start) and first == path.read_bytes() and b"Date" not in first


def test_a_failed_drawing_leaves_the_old_file(tmp_path):
    figure, path = Figure(), tmp_path / "old.png"
    path.write_text("old")
    figure.text(0, 0, r"$\nonsense$")
    with pytest.raises(ValueError, match="nonsense"):
        ab.save_plot(figure, path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_refusals(runs):
    for subject, options, message in [
        (SMOOTH, {}, "result = Setting: has no picture"),
        (runs, {"kind": "path"}, "did you mean paths"),
        (runs, {"colour": 1}, "option = colour"),
        (runs, {"ax": 1}, "must be matplotlib axes"),
        (ab.simulate(QUADRATIC, T=10, alpha_bar=1, runs=1), {"kind": "paths"}, "keep=1"),
    ]:
        with pytest.raises(ab.InputError, match=message):
            ab.plot(subject, **options)


def test_the_command_works_out_each_cell_once_and_prints_the_same(tmp_path, monkeypatch, capsys):
    asked, ask = [], tables.ask
    monkeypatch.setattr(tables, "ask", lambda *question: asked.append(question) or ask(*question))
    assert main(TABLE) == 0
    plain = len(asked), capsys.readouterr().out
    asked.clear()
    assert main([*TABLE, "--plot", str(tmp_path / "table.svg")]) == 0
    assert (len(asked), capsys.readouterr().out) == plain
    assert "vacuous" in (tmp_path / "table.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--plot", "table.txt"], "must end in .png, .svg or .pdf"),
        (["--plot", "absent/table.png"], "cannot be written"),
        (["--plot", "folder.png"], "must be a regular file"),
        (["--plot", "table.png", "--vary", "d=1:1e9:20000"], "at most 20,000"),
        (["--plot", "table.png", "--vary", "d=1:1e9:9", "--vary", "C=1:10:9"], "18 curves"),
        (["--plot", "table.png", "--vary", "A=0,1,1e400"], "vary = A"),
        (["--witness"], "give --plot FILE"),
        (["--plot", "table.png", "--noise", "gaussian:1"], "give --simulate"),
    ],
)
def test_the_command_refuses_before_any_work(flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder.png").mkdir()
    monkeypatch.setattr(tables.Table, "points", lambda table: pytest.fail("the work began"))
    assert main(TABLE + flags) == 2
    assert message in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["folder.png"]


def test_the_command_adds_experiments_where_they_are_quick(monkeypatch, witness, capsys, tmp_path):
    saved, searched = [], []
    monkeypatch.setattr(gallery, "save_plot", lambda table, path, measured: saved.extend(measured))
    monkeypatch.setattr(beside_table, "witness", lambda *a, **options: searched.append(options) or witness)
    flags = [*TABLE[:-1], "T=1e4,1e9", "--plot", str(tmp_path / "a.png"), "--witness", "--simulate", "x^2/2"]
    assert main([*flags, "--noise", "gaussian:1"]) == 0
    found, simulated = saved
    certified = ab.exact(ab.bound(SMOOTH.replace(T=10_000), theorem="sharp").text("lr"))
    assert found is witness and simulated.T == 10_000
    assert simulated.algorithm.lr == searched[0]["lr"] == certified
    assert main([*flags, "--noise", "gaussian:2"]) == 2
    assert "outside the table's class" in capsys.readouterr().err and len(searched) == 1


COMMANDS = {
    "explain --preset smooth": "Where the bound comes from",
    "simulate x^2/2 --noise gaussian:1 --T 100 --runs 20": "Where the runs go",
    "lower confidence --T 1e20": "The price of confidence",
    "lower --witness --preset smooth --T 1e4 --effort 0.001": "The witness against the bound",
    "verify eq26e --effort 0.1": "How tight each claim is",
    "verify --slack": "Where the proof loses its orders",
    "constants --objective x**4/4 --fit": "A fitted envelope",
}


@pytest.mark.parametrize(("command", "title"), COMMANDS.items())
def test_each_command_draws_its_result(command, title, tmp_path, monkeypatch):
    titles = []
    monkeypatch.setattr(
        Figure, "savefig", lambda f, *a, **k: titles.extend(x.get_title("left") for x in f.axes)
    )
    assert main([*command.split(), "--plot", str(tmp_path / "a.gif")]) == 2
    assert main([*command.split(), "--plot", str(tmp_path / "a.png")]) == 0
    assert title in " ".join(titles) and (tmp_path / "a.png").exists()


def test_only_a_picture_needs_matplotlib(tmp_path):
    script = f"""
import sys
sys.modules["matplotlib"] = None
from adambounds.cli import main
sys.exit(10 * main({TABLE} + ["--theorem", "paper"]) + main({TABLE} + ["--plot", "a.png"]))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith("plot = a.png: pictures need matplotlib: install adambounds[plot]\n")


def test_each_claim_is_marked_at_its_ratio():
    audit = ab.verify("lemmaC4b", inequality=["lam <= lam_prev", "v == v"], effort=0.1)
    ax = drawn(audit)
    assert [label.get_text() for label in ax.get_yticklabels()] == [finding.id for finding in audit]
    np.testing.assert_allclose(line(ax, "refuted"), [[math.log10(audit["inequality1"].ratio)], [1]])
    assert line(ax, "no counterexample")[0, 0] == pytest.approx(math.log10(audit["lemmaC4b"].ratio))
    assert "no ratio" in texts(ax)


def test_the_stages_run_from_the_papers_bound_to_the_sharp_one():
    bars = sorted(drawn(ab.slack(SMOOTH)).patches, key=lambda bar: bar.get_y())
    expected = [log10(result.bound) for result in ab.bound(SMOOTH)]
    assert [bars[0].get_width(), bars[-1].get_width()] == pytest.approx(expected)
