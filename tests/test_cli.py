import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import adambounds as ab
from adambounds.arithmetic.generated import FOLDER, wheel_files
from adambounds.cli import COMMANDS, main
from adambounds.theorems.registry import THEOREMS

BASE = "--L0 1 --Lp 1 --C 1 --gap 1 --grad-norm 1 --d 1 --p 0 --T 1e6 --delta 0.01"


@pytest.fixture
def run(capsys):
    def run(line):
        return main(line.split()), *capsys.readouterr()

    return run


def spawn(line, folder=None):
    """The command in a new process. A copy of the package in ``folder`` is what runs."""
    command = [sys.executable, "-X", "importtime", "-m", "adambounds", *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, text=True, **pipes)


def test_json_has_the_documented_shape(run):
    status, out, _ = run(f"bound {BASE} --digits 3 --format json")
    data = json.loads(out)
    paper, sharp = data["results"]["paper"], data["results"]["sharp"]
    assert (status, data["inputs"]["delta"]) == (0, "0.01")
    assert (paper["alpha_bar"], paper["bound"], paper["vacuous"]) == ("4.23e-136", "5.86e320", True)
    assert set(paper["scales"]) == {"K", "C_q", "P", "G_q", "V_q", "R", "U_delta", "eta_gen"}
    assert {"route", "G_z", "Q", "S", "delta1", "eta", "eta_prime"} <= set(sharp["certificate"])
    assert "not peer reviewed" in sharp["label"]


def test_flags_override_the_file_which_overrides_the_preset(run, tmp_path):
    (tmp_path / "s.toml").write_text("d = 5\nC = 7")
    _, out, _ = run(f"bound {tmp_path / 's.toml'} --preset staircase --C 9 --theorem paper --format json")
    assert [json.loads(out)["inputs"][name] for name in ("B", "d", "C")] == ["4", "5", "9"]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (f"bound {BASE} --theorem paper --alpha-bar 4.23e-136", 0),
        (f"bound {BASE} --theorem paper --alpha-bar 4.24e-136", 1),
        (f"bound {BASE} --lr 1e-5", 0),
        ("bound --preset generalized --lr 100", 1),
        ("bound --preset staircase --criterion expectation", 1),
        ("horizon --preset staircase --target 0.1", 0),
        ("explain --preset generalized", 0),
        ("table --L0 1 --Lp 1 --C 1 --gap 1 --d 1 --vary T=1e4:1e6:2 --vary p=2,0", 0),
        ("formula", 0),
        ("formula V_q --B 2 --full --format latex", 0),
    ],
)
def test_exit_status(run, line, status):
    found, out, err = run(line)
    assert (found, err) == (status, "")
    assert out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bound", "no setting was given"),
        ("bound --Lp 1", "required but not given: L0"),
        ("bound --L0 1 --Lp 1 --p 0 --C 1 --gap 1 --d 1", "required but not given: T"),
        ("bound --preset smooth --L0 -1e-3", "L0 = -1e-3: must be above 0"),
        ("bound --preset smooth --lr 1 --alpha-bar 1", "either lr or alpha_bar"),
        ("bound --preset smooth --digits 0", "digits = 0"),
        ("bound --preset smooth --A-tail 9", "criterion = expectation"),
        ("bound --preset smooth --theorem paper --tune v_init", "only to the sharp"),
        ("bound --preset smoth", "did you mean smooth"),
        ("bound --detla 1", "--delta"),
        ("bound missing.toml", "missing.toml: cannot be read"),
        ("horizon --preset smooth --target 0", "target = 0"),
        ("table --preset smooth --vary T", "NAME=X,Y,Z"),
        ("table --preset smooth --vary T=10:1e9:1e6", "use csv"),
        ("formula Vq", "did you mean V_q"),
        ("bond", "bound"),
    ],
)
def test_bad_input_gets_one_line(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "csv", "json"])
@pytest.mark.parametrize(
    "command", ["bound", "explain", "horizon --theorem paper --target 1e-400", "table --vary d=1,1e400"]
)
def test_no_format_shows_inf_or_nan(run, command, format):
    status, out, _ = run(f"{command} --preset quadratic --p 1.999999 --delta 1e-400 --format {format}")
    assert status == 0
    assert not re.search(r"\b(inf|nan|infinity)\b", out, re.IGNORECASE)
    assert re.search(r"(e|\^\{)-\d{15}", out)


def test_an_extreme_horizon_shows_no_inf_or_nan(run):
    status, out, _ = run(
        "horizon --target 1e-400 --preset quadratic --p 1.999999 --delta 1e-400 --format json"
    )
    assert status == 0
    assert not re.search(r"\b(inf|nan|infinity)\b", out, re.IGNORECASE)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(run, name):
    status, out, _ = run(f"{name} --help")
    assert status == 0
    assert f"adambounds {name}" in out


def test_with_the_wheels_files_a_bound_needs_no_sympy_until_a_formula_is_edited(tmp_path):
    package = shutil.copytree(Path(ab.__file__).parent, tmp_path / "adambounds")
    (package / FOLDER).mkdir(exist_ok=True)
    for name, text in wheel_files():
        (package / FOLDER / name).write_text(text)
    line = f"bound {BASE} --theorem paper"
    out, imports = spawn(line, tmp_path).communicate()
    assert "5.85231e320" in out
    assert not re.search(r"\| +(sympy|numpy|scipy|rich)$", imports, re.MULTILINE)
    source = package / "theory/paper.py"
    source.write_text(source.read_text().replace("R**48", "R**47"))
    edited, _ = spawn(line, tmp_path).communicate()
    assert "bound" in edited
    assert edited != out


def test_a_closed_pipe_ends_a_table_quietly():
    with spawn("table --preset quadratic --theorem paper --format csv --vary T=10:1e9:1e6") as process:
        process.stdout.close()
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0


def test_bound_shows_the_tuned_line_where_tuning_halves_the_bound(run):
    line = "bound --L 10 --C 1 --gap 10 --d 100 --T 1e4 --theorem sharp --format json"
    plain, tuned = (json.loads(run(line + more)[1])["results"]["sharp"] for more in ("", " --tune v_init"))
    (advice,) = plain["advice"]
    assert f"v_init = {tuned['v_init']} " in advice
    assert advice.endswith(f"the bound is {ab.exact(tuned['bound'])}.")
    assert tuned["advice"] == []
    assert "Tuned" not in run("bound --preset smooth --v-init 10")[1]
    assert "Tuned" in run("bound --preset generalized")[1]


def test_formula_shows_a_name_for_every_theorem_that_has_it(run):
    status, out, _ = run("formula bound --theorem all --format json")
    assert (status, list(json.loads(out)["formulas"])) == (0, [f"{name}.bound" for name in THEOREMS])
    assert "stock.bound" in run("formula bound --theorem all --preset smooth")[1]


@pytest.mark.parametrize(("preset", "source"), [("plateau", "asserted"), ("smooth", "proved")])
def test_a_constant_that_a_preset_adds_to_a_proved_file_is_not_proved(run, tmp_path, preset, source):
    setting = ab.Setting(L=2, C=1, gap=5, d=1, source="proved")  # plateau would add grad_norm = 0
    (tmp_path / "s.toml").write_text(setting.to_toml())
    _, out, _ = run(f"bound {tmp_path / 's.toml'} --preset {preset} --theorem paper --format json")
    assert json.loads(out)["inputs"]["source"] == source
