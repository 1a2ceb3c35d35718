import csv
import io
import itertools
import json
import pickle
import tracemalloc

import numpy as np
import pytest

import adambounds as ab
from adambounds.bounds import tables
from adambounds.cli import main
from adambounds.document import Documented, Grid, Heading, Paragraph, text_lines

SETTING = ab.Setting(L0=1, Lp=1, p=0, C=1, gap=1, grad_norm=1, d=1, T="1e6")


@pytest.mark.parametrize("given", [SETTING, SETTING.replace(grad_norm=None)], ids=["given", "derived"])
@pytest.mark.parametrize(
    "vary",
    [
        {"T": [5, 10, "1e400"], "delta": ["1e-400", 1, "0.5"]},
        {"p": [0, "1/2", 2, "1.999999"], "L0": [-1, "0.1", 7]},
        {"L0": [1, 2], "rho2": [0, 1, 2, 3], "B": [0, 1, "1." + "0" * 60 + "1", 4]},
        {"gap": ["0.01", "0.25", 1], "C": [0, 1]},
        {"grad_norm": [0, 1, 5], "T": [10, "1e400"]},
        {"d": [1, "1e9"], "alpha_bar": ["1e-140", 1, 0]},
        {"lr": ["1e-140", "1e-100"], "T": [10, "1e20"]},
        {"p": [0, 1], "target": ["0.1", "1e400"]},
    ],
    ids="-".join,
)
def test_every_cell_is_what_bound_says(given, vary, monkeypatch):
    monkeypatch.setattr(tables, "MIN_SWEEP", 1)
    cells = list(ab.table(given, vary=vary, theorem="paper", digits=12))
    points = [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]
    for cell, point in zip(cells, points, strict=True):
        assert cell.inputs == {name: ab.exact(value) for name, value in point.items()}
        options = {name: point.pop(name) for name in ("alpha_bar", "lr", "target") if name in point}
        try:
            alone = ab.bound(given.replace(**point), theorem="paper", digits=12, **options)
        except ab.InputError as error:
            assert (cell.bound, cell.reason.split(":")[1]) == (None, str(error).split(":")[1])
            continue
        assert (cell.reason, cell.vacuous, cell.result.setting) == (
            alone.reason,
            alone.vacuous,
            alone.setting,
        )
        if alone.guaranteed:
            assert all(cell.text(x) == alone.text(x) for x in ("alpha_bar", "alpha", "bound", "height"))
            assert alone.enclosure()[0] <= cell.bound < alone.bound * (1 + 1e-12)
            assert alone.alpha_bar * (1 - 1e-12) < cell.alpha_bar <= alone.enclosure("alpha_bar")[1]


def test_log_ranges_hit_the_powers_of_ten():
    cells = ab.table(SETTING, vary={"T": "1e4:1e12:9", "delta": "1e-400:1e-100:4"}, theorem="paper")
    expected = itertools.product(range(4, 13), range(-400, 0, 100))
    assert [tuple(c.inputs.values()) for c in cells] == [(10**a, ab.exact(f"1e{b}")) for a, b in expected]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "at least one"),
        ({"detla": [1]}, "did you mean delta"),
        ({"T": "1:2"}, "FIRST:LAST:COUNT"),
        ({"p": "0:1:5"}, "above 0"),
        ({"p": "0,,1"}, "finite number"),
        ({"T": "10:1e9:1e4", "L0": "1:9:1e4"}, "at most 10,000,000"),
    ],
)
def test_bad_axes_are_refused_at_once(vary, message):
    with pytest.raises(ab.InputError, match=message):
        ab.table(SETTING, vary=vary)


def test_a_long_axis_streams_and_reports_progress():
    seen = []
    cells = ab.table(SETTING, vary={"T": "10:1e30:1e7"}, theorem="paper", progress=lambda *x: seen.append(x))
    tracemalloc.start()
    assert sum(1 for _ in itertools.islice(cells, 5000)) == 5000
    assert tracemalloc.get_traced_memory()[1] < 20e6
    tracemalloc.stop()
    assert seen[0] == (4096, 10**7)


def test_the_formats_show_the_same_numbers():
    cells = ab.table(SETTING.replace(delta="0.01"), vary={"p": [0, 2]}, theorem="paper", digits=3)
    first, second = csv.DictReader(io.StringIO(ab.export(cells, "csv")))
    assert (first["paper alpha_bar"], first["paper bound"], first["note"]) == (
        "4.23e-136",
        "5.86e320",
        "vacuous",
    )
    assert (second["paper bound"], second["note"][:5]) == ("", "p = 2")
    assert json.loads(ab.export(cells, "json")) == cells.as_dict()
    assert cells.as_dict()["cells"][0]["results"]["paper"]["bound"] == "5.86e320"
    assert "| 0 | 4.23e-136 | 4.23e-139 | 5.86e320 | vacuous |" in ab.export(cells, "markdown")
    assert r"$0$ & $4.23{\times}10^{-136}$ &" in ab.export(cells, "latex")


class Hostile(Documented):
    def blocks(self):
        return [
            Heading("<b>"),
            Paragraph("\x1b[2J"),
            Grid(["a|b", "50%"], [["=cmd()", r"\input{x}_$"], ["-1e5", "1"]]),
        ]

    def as_dict(self):
        return {}


def test_a_narrow_terminal_splits_a_table_and_breaks_no_number():
    cells = ab.table(SETTING, vary={"T": ["1e4", "1e6"], "d": [1, 2]})
    narrow = list(text_lines(cells.blocks(), 40))
    assert max(map(len, narrow)) <= 40
    for cell in cells:
        assert any({*map(str, cell.inputs.values()), cell.text("bound")} <= set(x.split()) for x in narrow)


def test_text_stays_text():
    assert "\x1b" not in "".join(ab.export(Hostile(), x) for x in ("text", "markdown", "latex", "csv"))
    assert ab.export(Hostile(), "csv").splitlines()[1:] == [r"'=cmd(),\input{x}_$", "-1e5,1"]
    assert r"\textbackslash{}input\{x\}\_\$" in ab.export(Hostile(), "latex")
    assert r"| a\|b | 50% |" in ab.export(Hostile(), "markdown")
    assert "&lt;b&gt;" in Hostile()._repr_html_()


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "json"])
def test_a_table_on_fitted_constants_calls_itself_an_estimate(format):
    cells = ab.table(SETTING.replace(source="fitted"), vary={"T": [10]}, theorem="paper")
    assert "Estimates, not guarantees" in ab.export(cells, format)


def test_chosen_columns_keep_the_word_vacuous():
    cells = ab.table(
        ab.Setting.preset("smooth"), vary={"p": "0:1:3:linear"}, columns="lr,height,v_init", digits=2
    )
    header, *rows = ab.export(cells, "csv").splitlines()
    assert header == "p,paper lr,paper height,paper v_init,sharp lr,sharp height,sharp v_init,note"
    assert [row.split(",")[0] for row in rows] == ["0", "0.5", "1"]
    assert all(row.endswith("paper: vacuous") for row in rows)
    with pytest.raises(ab.InputError, match="unknown column bond"):
        ab.table(ab.Setting.preset("smooth"), vary={"p": [0]}, columns="bond")


def test_unrelated_settings_get_their_own_rows_and_their_own_constants():
    settings = {"a": ab.Setting.preset("smooth"), "b": ab.Setting.preset("generalized", source="fitted")}
    cells = ab.table(settings, vary={"T": ["1e4", "1e6"]}, theorem="sgd")
    for cell in cells:
        setting = settings[cell.inputs["setting"]].replace(T=cell.inputs["T"])
        assert cell.bound == ab.bound(setting, theorem="sgd").bound
    assert len(cells) == 4
    assert cells.caption()[2].startswith("b: Estimates, not guarantees, from fitted constants: L0 = 1,")
    assert [cell.inputs for cell in ab.table(list(settings.values()), theorem="sgd")] == [
        {"setting": "1"},
        {"setting": "2"},
    ]


def test_a_frame_holds_floats_on_their_safe_side_beside_the_digits():
    frame = ab.table(ab.Setting.preset("smooth"), vary={"p": [0, 1, 2]}, theorem="all", digits=30).to_frame()
    paper = frame[frame.theorem == "paper"]
    assert list(paper.p) == [0, 1, 2]
    assert (list(paper.bound[:2]), paper.lr.iloc[1]) == ([float("inf")] * 2, 0)
    assert paper.reason.iloc[2].startswith("p = 2")
    for row in frame[frame.bound < 1].itertuples():
        assert row.bound >= ab.exact(row.bound_text).fraction()
        assert row.lr <= ab.exact(row.lr_text).fraction()
    assert "For SGD" in frame.attrs["caption"]


def test_a_cell_can_be_pickled():
    for cell in ab.table(
        ab.Setting.preset("smooth"), vary={"T": ["1e6"]}, theorem="all", progress=lambda *_: None
    ):
        copy = pickle.loads(pickle.dumps(cell))
        assert (copy.text("bound"), copy.result.algorithm) == (cell.text("bound"), cell.result.algorithm)


def test_a_caption_gives_the_criterion_and_the_settings_that_were_used():
    cells = ab.table(ab.Setting.preset("smooth"), vary={"T": ["1e6"]}, theorem="stock")
    assert "beta1 = 0.9" in cells.caption()[1]
    assert "v_init" not in cells.caption()[1]
    assert cells.as_dict()["inputs"]["criterion"] == "expectation"
    assert next(iter(cells)).result.as_dict()["inputs"]["criterion"] == "expectation"


@pytest.mark.parametrize("wrong", [np.zeros(3), object(), 1.5, b"x"], ids=lambda wrong: type(wrong).__name__)
@pytest.mark.parametrize(
    "name", ["theorem", "criterion", "route", "statistic", "vary", "columns", "progress", "tune"]
)
def test_an_option_of_the_wrong_type_is_an_input_error(name, wrong):
    with pytest.raises(ab.InputError):
        ab.table(ab.Setting.preset("smooth"), **{"vary": {"T": [10]}, name: wrong})


def test_the_command_takes_presets_and_files_as_rows(tmp_path, capsys):
    (tmp_path / "mine.toml").write_text("L = 4\nC = 1\ngap = 1\nd = 1")
    line = [
        "table",
        "--row",
        "smooth",
        "--row",
        str(tmp_path / "mine.toml"),
        "--T",
        "1e4",
        "--theorem",
        "sgd",
    ]
    assert main([*line, "--format", "csv", "--columns", "L0,T"]) == 0
    assert [row.split(",")[1:3] for row in capsys.readouterr().out.splitlines()[1:]] == [
        ["0.5", "10000"],
        ["2", "10000"],
    ]


def test_a_cell_is_vacuous_by_the_gradient_that_its_own_constants_allow():
    setting = ab.Setting.preset("smooth", B=0, T="1e330")
    target = ab.horizon(setting, theorem="paper", target="0.5").T
    cells = ab.table(setting.replace(T=target), vary={"C": ["1e-30", 1]}, theorem="paper")
    assert [cell.vacuous for cell in cells] == [True, False]


def test_a_caption_gives_no_value_for_what_is_solved_for():
    smooth = ab.Setting.preset("smooth")
    tuned = ab.table(smooth, vary={"d": [1]}, theorem="sharp", tune="v_init", columns="lr,bound")
    assert "v_init = tuned at each point" in tuned.caption()[1]
    shared = ab.table(smooth, vary={"d": [1]}, tune="beta1")
    assert "beta1 = 0.9 (tuned at each point for sharp)" in shared.caption()[1]
    assert "T =" not in ab.table([smooth, smooth], target="0.1").caption()[1]


@pytest.mark.parametrize(
    ("preset", "options"),
    [
        ("smooth", {"theorem": "stock", "schedule": "cosine"}),
        ("generalized", {"theorem": "stock"}),
        ("smooth", {"theorem": "sgd", "route": "mean"}),
    ],
)
def test_a_caption_states_the_claim_of_the_cells(preset, options):
    cells = ab.table(ab.Setting.preset(preset), vary={"T": ["1e6"]}, **options)
    (cell,) = cells
    assert cell.claim.inequality("delta") in cells.caption()[0]
    assert cells.as_dict()["inputs"]["criterion"] == cell.claim.criterion


@pytest.mark.parametrize("several", [False, True])
def test_a_proof_and_a_start_last_only_while_the_constants_do(several):
    proved = ab.Instance("x**2/2", "gaussian:1").setting(T="1e6")
    for varied, source, start in ("T", "proved", proved.start), ("gap", "asserted", None):
        cells = ab.table([proved] if several else proved, vary={varied: [1000]}, theorem="paper")
        (cell,) = cells
        assert cells.as_dict()["inputs"]["source"] == cell.result.setting.source == source
        assert f"With {source} constants" in cells.caption()[1]
        assert cell.result.setting.start == start
