"""What docs/architecture.md says of the code is true."""

import ast
import re
from pathlib import Path

import pytest

import adambounds as ab
from adambounds.parameters import Parameters
from adambounds.theorems.checker import check
from adambounds.theorems.paper.evaluation import Evaluated
from adambounds.theorems.registry import THEOREMS
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result

PACKAGE = Path(__file__).parents[1] / "adambounds"
PAGE = (PACKAGE.parent / "docs/architecture.md").read_text(encoding="utf-8")

UNTRUSTED = {
    "words": {"errors", "theorems.claims", "theorems.result", "theory.branches"},
    "records of the question": {"setting", "theorems.certificate", "theorems.request", "theorems.theorem"},
    "readers, whose values are checked again": {
        "algorithms.base",
        "algorithms.schedules",
        "arithmetic.reading",
    },
    "guesses and refusals": {"start"},
    "families": {"theorems.algorithm_1", "theorems.sgd.family", "theorems.stock.family"},
    "constants": {"problems.conversions"},
}
"""What trusted code may import besides itself, and why a fault there cannot make a bound false."""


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
    allowed = {module(path) for path in trusted()}.union(*UNTRUSTED.values())
    assert {name for path in trusted() for name in imported(path)} - allowed == set()


def test_the_size_of_the_trusted_code_is_as_stated():
    lines = sum(len(path.read_text(encoding="utf-8").splitlines()) for path in trusted())
    stated = int(re.search(r"about ([\d,]+) lines", PAGE)[1].replace(",", ""))
    assert abs(lines - stated) < 0.02 * stated


def subclasses(kind):
    return {kind}.union(*map(subclasses, kind.__subclasses__()))


def test_only_trusted_code_gives_a_result_its_numbers():
    import adambounds.bounds.best  # noqa: F401 - it has a kind of result

    modules = {f"adambounds.{module(path)}" for path in trusted()}
    for kind in subclasses(Result) - {Result}:
        if kind.__module__ not in modules:
            assert not {"of", "ball", "number", "text", "rational", "at_printed_stepsize"} & vars(kind).keys()


@pytest.mark.parametrize(
    ("theorem", "field", "name", "value"),
    [
        ("sgd", "choices", "lr", "-0.001"),
        ("sharp", "numbers", "eta", "-0.1"),
        ("sharp", "numbers", "Q", 0),
        ("stock", "choices", "beta2", 1),
    ],
)
def test_the_checker_does_not_rely_on_a_certificates_own_checks(theorem, field, name, value):
    certificate = ab.bound(ab.Setting.preset("smooth"), theorem=theorem).certificate
    getattr(certificate, field)[name] = ab.exact(value)
    with pytest.raises(ab.InputError, match="must be above 0"):
        check(certificate)


def test_a_certificate_cannot_overrule_its_setting():
    certificate = ab.bound(ab.Setting.preset("smooth"), theorem="sgd").certificate
    certificate = certificate.replace(setting=certificate.setting.replace(C=100))
    certificate.numbers["C"] = certificate.choices["C"] = ab.exact(1)
    assert not check(certificate).accepted


@pytest.mark.parametrize(("p", "root"), [(0, "2"), (1, "3")])
def test_a_guess_at_grad_norm_is_used_only_if_it_is_large_enough(p, root):
    """At p = 1 a step of length 3/4 from a gradient of 3 descends by 9/8."""
    given = {"L0": 1, "Lp": 1, "p": p, "C": 1, "d": 1, "gap": "9/8" if p else 1}
    guesses = [ab.exact(root) * factor for factor in (-2, "0.999999", "1.000001", 2)]
    assert Parameters(given, [lambda _, guess=guess: guess for guess in guesses])["grad_norm"] == guesses[2]


def test_no_behaviour_is_chosen_by_a_theorems_name():
    found = []
    for path in PACKAGE.rglob("*.py"):
        if not module(path).startswith(("theorems.", "theory.", "audit.claim", "audit.findings")):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Compare | ast.Subscript):
                    words = {x.value for x in ast.walk(node) if isinstance(x, ast.Constant)}
                    found += [(module(path), node.lineno)] if words & THEOREMS.keys() else []
    assert found == []


@pytest.mark.parametrize("lr", [1000, -1])
def test_the_papers_bound_does_not_rely_on_a_requests_own_checks(lr):
    request = Request(lr=ab.exact(lr))
    vars(request)["options"] = {}
    assert not Evaluated.of(ab.Setting.preset("quadratic", T="1e400"), request).guaranteed


def test_checked_parameters_cannot_be_changed():
    with pytest.raises(TypeError):
        ab.Setting.preset("smooth").parameters["gap"] = ab.exact(0)


@pytest.mark.parametrize("theorem", THEOREMS)
def test_a_result_cannot_be_given_another_algorithm(theorem):
    with pytest.raises(AttributeError):
        ab.bound(ab.Setting.preset("smooth"), theorem=theorem).algorithm = ab.Adam()
