"""What a new user gets wrong, and where the output goes."""

import errno
import io
import json
import os
import re
import shlex
import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from adambounds.cli import COMMANDS, EXAMPLES, _app, common, main
from adambounds.errors import suggestion
from adambounds.setting import Setting
from adambounds.theorems.sharp.statement import ROUTES

NO_GUARANTEE = "bound --preset smooth --theorem paper --lr 1 --format json"
SETTING = Setting.preset("smooth", T=100, source="proved").to_toml()


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    Path("s.toml").write_text(SETTING)
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bound smooth", "write --preset smooth"),
        ("bound s.toml --l0 1", "unknown flag --l0: did you mean --L0?"),
        ("bound s.toml --plot a.png", "unknown flag --plot: see adambounds bound --help"),
        ("bound s.toml --T --d", "for --T. The value is missing"),
        ("bound s.toml --tune v_init beta1", "unexpected beta1: a flag takes one value"),
        ("table --preset smooth --vary T=10,20 p=0,1", "repeat the flag"),
        ("horizon s.toml", "--target needs a value"),
        ("check s.toml --eps ''", "for --eps. The value is missing"),
        ("check --steps 100 --delta 0.1", "delta = 0.1: needs a problem"),
        ("simulate quadratic --T 100 --seed=", "for --seed. The value is missing"),
        ("formula --p 0", "need a formula's name"),
        ("lower confidence --witness", "cannot go with --witness"),
        ("bound s.toml --betas 0.9,0.99", "use --beta1 and --beta2"),
        ("verify 'x <= 1'", "as --inequality"),
        ("verify --inequality 'x <= 1' --beta2 no", "beta2 = no"),
        ("verify s.toml", "a setting needs --slack"),
        ("constants --objective x^2 --seed 1", "seed = 1: needs --fit"),
        ("constants --objective x^2 --probe-alpha-bar 2", "probe_alpha_bar = 2: needs --fit"),
        ("constants --variance --preset smooth --growth 1,2,3", "growth = 1,2,3: needs --form"),
        ("constants --form local --preset smooth --Lp 0", "Lp = 0"),
        ("bound s.toml --certificate ./s.toml", "must not be the setting file"),
        ("horizon s.toml --target 1 --certificate s.toml", "must not be the setting file"),
        ("simulate quadratic s.toml --save s.toml", "must not be the setting file"),
        ("constants --variance --test s.toml -o s.toml", "must not be the setting file"),
        ("simulate quadratic --T 1e12 --save no/runs.csv", "save = no/runs.csv: cannot be written"),
        ("bound s.toml --certificate .", "certificate = .: must be a regular file"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert Path("s.toml").read_text() == SETTING


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_examples_that_parse(run, name):
    status, out, _ = run(f"help {name}")
    assert status == 0
    for flags in EXAMPLES[name]:
        assert f"adambounds {name} {flags}".strip() in out
        _app().parse_args([name, *shlex.split(flags)], exit_on_error=False)


def test_help_is_true(run):
    def line(command, flag):
        (found,) = [text for text in run(f"{command} --help")[1].splitlines() if f" {flag} " in text]
        return found

    assert all(route in line("bound", "--route") for route in ROUTES)
    assert "[default: 0]" in line("check", "--v-init")
    assert "[default: 1]" in line("bound", "--v-init")


def test_the_help_of_lower_groups_its_flags_by_mode(run):
    panels = {text.split(" (")[0].strip("─ "): text for text in run("lower --help")[1].split("╭")}
    for flag in re.findall(r"│ (--[\w-]+)", panels["With --witness"]):
        assert "does not apply to the confidence bound" in run(f"lower confidence {flag} 1")[2]
    assert "--effort" in panels["With --witness"] and "--runs" in panels["A proposition"]


def test_what_is_not_done_is_said(run):
    status, _, err = run("bound --preset generalized --lr 100 --certificate c.json")
    assert (status, Path("c.json").exists()) == (1, False)
    assert "c.json was not written" in err
    assert "--T 100 was not used" in run("horizon s.toml --target 1 --T 100")[2]


@pytest.mark.parametrize("line", ["bound s.toml", "table s.toml --vary d=1,2"])
def test_csv_keeps_its_labels_on_stderr(run, line):
    _, out, err = run(f"{line} --format csv")
    assert "not peer reviewed" in err
    assert "peer" not in out


def test_the_list_of_formulas_obeys_format(run):
    assert "U_delta" in json.loads(run("formula --format json")[1])["formulas"]


def test_converted_constants_are_no_longer_proved(run):
    assert 'source = "asserted"' in run("constants --form local --test s.toml --p 1")[1]


@pytest.mark.parametrize("format", ["text", "csv"])
def test_the_bar_is_gone_before_a_terminal_gets_rows(run, monkeypatch, format):
    events = []

    class Bar:
        task_ids = (0,)

        def __init__(self, **options):
            self.add_task = self.update = lambda *arguments, **options: None

        def __enter__(self):
            events.append("shown")
            return self

        def __exit__(self, *error):
            events.append("gone")

    def write(text):
        assert events[-1:] != ["shown"]

    monkeypatch.setattr("rich.progress.Progress", Bar)
    monkeypatch.setattr(common, "time", SimpleNamespace(monotonic=count(step=2).__next__))
    monkeypatch.setattr(sys.stdout, "write", write)
    for stream in sys.stdout, sys.stderr:
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert run(f"table s.toml --theorem sharp --vary d=1,2,3 --format {format}")[0] == 0
    assert events == (["shown", "gone"] if format == "text" else [])


@pytest.mark.parametrize(
    ("typed", "known"),
    [
        ("lr", "Lp"),
        ("beta2", "beta1"),
        ("betas", "beta1"),
        ("--max-grad-norm", "--grad-norm"),
        ("--clip-norm", "--grad-norm"),
        ("--epochs", "--eps"),
        ("L1", "L0"),
        ("G_coord", "C_coord"),
        ("alpha", "alpha_bar"),
        ("D", "d"),
        ("Delta", "delta"),
        ("median", "mean"),
        ("nadam", "adam"),
    ],
)
def test_a_suggestion_is_never_another_quantity(typed, known):
    assert suggestion(typed, [known]) == ""


@pytest.mark.parametrize("line", ["bound --max-grad-norm 1", "constants --model softmax2", "bound lr.toml"])
def test_the_command_line_suggests_no_other_quantity(run, line):
    Path("lr.toml").write_text("lr = 1")
    status, _, err = run(line)
    assert status == 2 and "did you mean" not in err.lower()


def spawn(stdout, unbuffered="", before=None):
    done = subprocess.run(
        [sys.executable, "-B", "-m", "adambounds", *NO_GUARANTEE.split()],
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        preexec_fn=before,
    )
    return done.returncode, done.stderr


def test_a_closed_pipe_keeps_the_verdict():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert spawn(pipe, unbuffered="1") == (1, "")


class Failing(io.StringIO):
    def __init__(self, code):
        super().__init__()
        self.code = code

    def write(self, text):
        raise OSError(self.code, os.strerror(self.code))


@pytest.mark.parametrize(
    ("stdout", "status"),
    [(Failing(errno.EPIPE), 1), (Failing(errno.EINVAL), 1), (None, 1), (Failing(errno.ENOSPC), 2)],
)
def test_only_a_reader_that_left_keeps_the_verdict(run, monkeypatch, stdout, status):
    monkeypatch.setattr(sys, "stdout", stdout)
    found, _, err = run("bound --preset smooth --theorem paper --lr 1 --format csv")
    assert (found, "cannot be written" in err) == (status, status == 2)


def test_output_cut_short_is_an_error(run, tmp_path):
    resource = pytest.importorskip("resource")
    size = len(run(NO_GUARANTEE)[1]) - 1  # so that no later write shows the loss
    with open(tmp_path / "out.json", "w") as file:
        status, err = spawn(file, "1", lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
    assert (status, err.count("\n")) == (2, 1)
    assert "cannot be written" in err
