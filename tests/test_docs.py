"""Every example in the README and the manual runs, and prints what the page shows."""

import doctest
import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest

import adambounds as ab
from adambounds.cli import main
from adambounds.theorems.registry import THEOREMS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(\w+)(?: title=\"(.+?)\")?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def run_console(block, capsys):
    """A command that is shown without its output must succeed."""
    commands = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", " "), re.MULTILINE)
    for line, expected in commands:
        program, *arguments = shlex.split(line, comments=True)
        assert program == "adambounds", line
        status = main(arguments)
        out, err = capsys.readouterr()
        printed = err if status == 2 else out
        if expected:
            assert doctest.OutputChecker().check_output(expected, printed, FLAGS), f"$ {line}\n{printed}"
        else:
            assert status == 0, f"$ {line}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, capsys, monkeypatch, tmp_path):
    """A block titled with a file name is saved as that file first."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    names, report = {}, []
    sections = read(page).split("\n## ")
    runnable = [section for section in sections if find_spec("torch") or "import torch" not in section]
    for language, title, block in BLOCK.findall("\n".join(runnable)):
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
    if runnable != sections:
        pytest.skip("the sections that need PyTorch were left out")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]+\.\w+|[\w./-]+/)?(?:#([\w-]+))?\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = read(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()}" not in readme] == []


def test_every_public_name_is_in_the_manual():
    code = " ".join(re.findall(r"`+([^`]+)`+", "\n".join(map(read, ROOT.glob("docs/*.md")))))
    assert set(ab.__all__) - set(re.findall(r"\w+", code)) == set()


def theorem_table():
    lines = ["| `--theorem` | covers | assumes | bounds | standing |", "|---|---|---|---|---|"]
    for name, theorem in THEOREMS.items():
        criteria = {}
        for claim in theorem.claims:
            criteria.setdefault(claim.statistic.words, []).append(claim.criterion)
        bounds = "<br>".join(f"{words}, in {' or '.join(senses)}" for words, senses in criteria.items())
        identity = theorem.identity
        covers = f"{identity.family.name}: {identity.family.description}"
        lines.append(f"| `{name}` | {covers} | {identity.assumptions} | {bounds} | {identity.origin} |")
    return "\n".join(lines)


def test_the_table_of_theorems_is_the_registry():
    table = theorem_table()
    assert f"\n\n{table}\n\n" in read(ROOT / "docs/guarantees.md"), f"the table should be:\n\n{table}"
