"""Every example in the README and the manual runs, and prints what the page shows."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from adambounds.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(\w+)(?: title=\"(.+?)\")?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_console(block, capsys):
    for line, expected in re.findall(
        r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", " "), re.MULTILINE
    ):
        program, *arguments = shlex.split(line, comments=True)
        assert program == "adambounds", line
        status = main(arguments)
        out, err = capsys.readouterr()
        printed = err if status == 2 else out
        assert doctest.OutputChecker().check_output(expected, printed, FLAGS) or (status, expected) == (
            0,
            "",
        ), f"$ {line}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, capsys, monkeypatch, tmp_path):
    """A block titled with a file name is saved as that file first."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    names, report = {}, []
    for language, title, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if "import torch" in block:
            pytest.importorskip("torch")
        if title:
            Path(title).write_text(block, encoding="utf-8")
        elif language == "console":
            run_console(block, capsys)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            doctest.DocTestRunner(verbose=False, optionflags=FLAGS).run(
                test, out=report.append, clear_globs=False
            )
            names = test.globs
        assert language != "python", "write Python examples as pycon, so that they run"
    assert not report, "".join(report)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:)([\w./-]+\.\w+|[\w./-]+/)(?:#[^)]*)?\)", page.read_text(encoding="utf-8")
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []
