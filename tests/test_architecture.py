"""What docs/architecture.md says of the code is true."""

import ast
import re
from pathlib import Path

from adambounds.theorems.registry import THEOREMS

PACKAGE = Path(__file__).parents[1] / "adambounds"
PAGE = (PACKAGE.parent / "docs/architecture.md").read_text(encoding="utf-8")

WORDS_ONLY = {
    "caching",
    "document",
    "errors",
    "files",
    "version",
    "theorems.wording",
    "theorems.paper.breakdown",
}
"""Modules that trusted code imports, but that have no part in a guaranteed number."""
NOT_IN_A_BOUND = {
    "algorithms.adam",
    "algorithms.sgd",
    "problems.conversions",
    "theorems.theorem",
    "theory.branches",
}
"""Modules for the algorithm and the constants that go with a bound, and for types."""


def module(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts)


def trusted():
    table = PAGE.split("<!-- trusted -->")[1].split("<!-- end -->")[0]
    patterns = re.findall(r"`([\w/*]+\.py)`", table)
    assert all(any(PACKAGE.glob(pattern)) for pattern in patterns)
    return {path for pattern in patterns for path in PACKAGE.glob(pattern)}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("adambounds"):
            name = node.module.removeprefix("adambounds.")
            is_folder = (PACKAGE / name.replace(".", "/")).is_dir()
            yield from (f"{name}.{alias.name}" if is_folder else name for alias in node.names)


def test_trusted_code_imports_nothing_that_is_not_listed():
    allowed = {module(path) for path in trusted()} | WORDS_ONLY | NOT_IN_A_BOUND
    assert {name for path in trusted() for name in imported(path)} - allowed == set()


def test_the_size_of_the_trusted_code_is_as_stated():
    lines = sum(len(path.read_text(encoding="utf-8").splitlines()) for path in trusted())
    stated = int(re.search(r"about ([\d,]+) lines", PAGE)[1].replace(",", ""))
    assert abs(lines - stated) < 0.05 * stated


def test_no_behaviour_is_chosen_by_a_theorems_name():
    found = []
    for path in PACKAGE.rglob("*.py"):
        if not module(path).startswith(("theorems.", "theory.", "audit.claim", "audit.findings")):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Compare | ast.Subscript):
                    words = {x.value for x in ast.walk(node) if isinstance(x, ast.Constant)}
                    found += [(module(path), node.lineno)] if words & THEOREMS.keys() else []
    assert found == []
