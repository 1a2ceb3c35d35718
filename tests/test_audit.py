"""The checkers themselves, a user's own inputs, and the command."""

import json
import math
import random
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from adambounds.audit.catalogue import select
from adambounds.audit.check import Options, Status, check, confirm
from adambounds.audit.domain import Domain
from adambounds.audit.domains.hard import CLIMB, PLATEAU_PAIRS
from adambounds.audit.domains.objectives import objectives
from adambounds.audit.domains.oracles import STEPS, TREE
from adambounds.audit.domains.runs import RUNS, SPLIT_RUNS
from adambounds.audit.given import given
from adambounds.audit.language import formula
from adambounds.audit.numbers import FLOATS
from adambounds.audit.prover import Prover
from adambounds.audit.slack import slack
from adambounds.audit.verify import verify
from adambounds.bounds.questions import bound
from adambounds.cli import main
from adambounds.errors import InputError
from adambounds.problems.hard import plateau
from adambounds.setting import Setting, preset_parameters


def outcome(hypotheses, statement):
    family = given(hypotheses)
    return check(family.read(statement)[0], family, Options(effort=0.2))


def run(capsys, *arguments):
    status = main(["verify", *map(str, arguments)])
    return status, *capsys.readouterr()


# The prover


def random_formula(rng, leaves, depth):
    if not depth:
        return rng.choice(leaves)
    a, b = (random_formula(rng, leaves, rng.randrange(depth)) for _ in range(2))
    both = a + b, a + b, a * b, a / b, sp.Max(a, b, evaluate=False), sp.Min(a, b, evaluate=False)
    return rng.choice([*both, sp.sqrt(a), sp.log(1 + a), a**2, (1 + a) ** (1 / (1 + b))])


def test_whatever_the_prover_proves_is_true(monkeypatch):
    monkeypatch.setattr(Prover, "_looks_false", lambda self, goal: False)  # the rules must be sound alone
    monkeypatch.setattr("adambounds.audit.prover.MAX_GOALS", 12)
    x, y = sp.symbols("x y", positive=True)
    grid = np.meshgrid(np.geomspace(1e-3, 1e3, 41), np.geomspace(1, 1e3, 21))
    rng, leaves, proved = random.Random(1), [x, y, y, sp.Integer(1), sp.Integer(2)], 0
    for _ in range(20):
        margin = random_formula(rng, leaves, 2) - random_formula(rng, leaves, 2)
        if Prover([y]).nonnegative(margin):
            proved += 1
            assert np.min(sp.lambdify((x, y), margin)(*grid)) > -1e-9, margin
    assert proved > 2


@pytest.mark.parametrize(
    ("hypotheses", "statement"),
    [
        ("x >= 1", "x^(1 + 10^-3) <= 10^300*x"),  # fails only far beyond the floats
        ("x >= 0", "x <= x^2 + 1/4 - 10^-40"),  # fails only on an interval of width 1e-20
        ("p >= 0; A = 0; B = 1; rho2 = 2", "1 <= eta_gen"),  # fails only at p = 0
        ("x real; y >= x", "x <= y - 0*x"),  # true, but y = x times a slack would not cover it
    ],
)
def test_what_a_search_would_miss_is_not_proved(hypotheses, statement):
    family = given(hypotheses)
    assert not family.proves(family.read(statement)[0])


# Floats propose, balls decide


def test_cancellation_in_floats_is_not_a_counterexample():
    assert (1e16 + 3.0) - 1e16 > 3
    family = given("x = 10^16; y = 3; z = x + y")
    assert confirm(family.read("z - x <= y")[0], family, {}) == (Status.UNREFUTED, 1)


def test_a_violation_below_the_resolution_of_floats_is_seen_in_balls():
    assert outcome("x = 1", "x + 10^-25 <= 1").status == Status.REFUTED


def test_nan_is_never_a_pass():
    audit = verify(inequality="log(-v) <= 1", effort=0.05, steps=9)
    assert audit["inequality1"].status == Status.UNDECIDED
    assert not audit.passed


@pytest.mark.parametrize(
    ("statement", "holds"),
    [("-2*v <= -v", True), ("-v <= -2*v", False), ("v >= 0", True), ("g >= 0", False), ("m == g", False)],
)
def test_sides_of_either_sign(statement, holds):
    assert verify(inequality=statement, effort=0.05, steps=2).passed == holds


def test_the_same_seed_gives_the_same_finding_whatever_else_is_selected():
    alone, among = (verify(ids, seed=3, effort=0.1)["eq28"] for ids in (["eq28"], ["eq26c", "eq28"]))
    assert alone == among != verify("eq28", seed=4, effort=0.1)["eq28"]
    assert verify("eq28", seed=3, effort=0.3)["eq28"].evaluations > alone.evaluations


# The families, against independent calculations


def test_operators_along_a_run():
    g = np.random.default_rng(0).normal(size=(9, 3, 1))
    scope = RUNS[1].scope(FLOATS, {"g": g, "alpha_bar": 1, "beta1": 0.7, "v_init": 1, "eps": 1e-8})
    expected = {
        "m": "(1 - beta1)*discounted(g, beta1)",
        "m_prev": "previous(m)",
        "theta_next": "-running(lam*m)",
    }
    for name, text in expected.items():
        np.testing.assert_allclose(scope.value(formula(text)).value, scope[name], atol=1e-14)
    assert scope.value(formula("final(highest(largest(g)))")).value.item() == g.max()
    np.testing.assert_allclose(scope.value(formula("norm(g)")).value[:, 0], np.linalg.norm(g, axis=1))


@pytest.mark.parametrize(
    "family", [RUNS[0], SPLIT_RUNS[0], STEPS[1], TREE, objectives()[0]], ids=lambda a: a.about
)
def test_every_quantity_that_a_user_may_name_has_a_value(family):
    genes = np.full((sum(variable.size for variable in family.variables.values()), 1), 0.7)
    scope = family.scope(FLOATS, family.decode(genes))
    assert [name for name in family.names if not np.isfinite(scope[name]).all()] == []


def test_the_tree_is_a_probability_law_with_unbiased_noise():
    for statement in ("expect(1) == 1", "mean(g) == h", "expect(final(running(taken(xi)))) == 0"):
        assert check(TREE.read(statement)[0], TREE, Options(effort=0.1)).status == Status.UNREFUTED


def test_the_plateau_is_the_simulated_one():
    points = np.linspace(-90, 1, 500)
    inputs = {"alpha_bar": 0.5, "delta": 0.1, "T": 100, "x": points}
    scope, objective = PLATEAU_PAIRS.scope(FLOATS, inputs), plateau("0.5", "0.1", 100)[0]
    np.testing.assert_allclose(scope["h_x"], objective.gradient([points])[0], atol=1e-14)
    assert objective.value([0.0]) == pytest.approx(scope.value(formula("chi*(3*L/2 - alpha_bar/16)")).value)


def test_residence_counts_on_the_climb():
    """The bounds on them are too slack to notice a miscount."""
    theta, m, v, counts = 0.0, 0.0, 1.0, [0] * 16
    for _ in range(64):
        j = int(theta // 2)
        counts[j] += 1
        g = -(2 ** (j + 1)) * max(1, theta - 2 * j)
        m, v = 0.5 * m + 0.5 * g, 0.99 * v + 0.01 * g * g
        theta -= 0.1 * m / (math.sqrt(v) + 1e-8)
    scope = CLIMB.scope(FLOATS, {"T": 100, "alpha_bar": 1, "beta1": 0.5, "v_init": 1, "eps": 1e-8})
    assert scope["residence"][:, -1].ravel().tolist() == counts


# The errata that are not claims of their own


def test_the_start_is_not_small_without_the_stepsize_condition():
    found = outcome(
        "L0 = 1e4; Lp = 1; C = 0; beta1 = 0; v_init = 1; eps = 1; T = 10; alpha_bar = 1; gap = 5000;"
        " grad_norm = 1e4; v_prev = v_init; h = grad_norm; Psi = gap + 1",
        "L <= 2*P",
    )
    assert (found.status, found.ratio) == (Status.REFUTED, pytest.approx(1.5816e7 / 50016, rel=1e-4))


def test_72_fails_just_below_its_horizon_and_a_shorter_one_would_serve():
    assert outcome("M = 9*2^16; T = M^6 - 1", "M*T^(-1/6) <= 1").status == Status.REFUTED
    climb = "4*M*(sqrt(T) + 1) + log(T) <= T*log(4)/(4*M)"
    assert outcome("M >= 2^16; T >= 134*M^4", climb).status == Status.PROVED
    assert outcome("M >= 2^16; T >= 133*M^4", climb).status == Status.REFUTED


# A user's own inputs


@pytest.mark.parametrize(
    ("selector", "ids"),
    [
        ("22", ["eq22"]),
        ("(29)", ["eq29"]),
        ("EQ27", ["eq27"]),
        ("eq31", ["eq31a", "eq31b", "eq31c", "eq31d"]),
        ("c.3", ["eq24", "lemmaC3b"]),
        ("Lemma C.5", ["lemmaC5"]),
        ("2.2", ["sharp.2.2"]),
    ],
)
def test_selection(selector, ids):
    assert [claim.id for claim in select([selector])] == ids


def test_recorded_gradients(tmp_path):
    g = np.random.default_rng(0).standard_t(3, size=(200, 4))
    v, ratios = np.full(4, 0.01), []
    for row in g:
        v = (1 - 1 / 500) * v + row**2 / 500
        ratios.append(max(abs(row) / (v**0.5 + 1e-8)) / 500**0.5)
    np.save(tmp_path / "g.npy", g)
    np.savetxt(tmp_path / "g.csv", np.c_[range(200), g], delimiter=";", header="Step;a;b;c;d", comments="")
    for source in (g, tmp_path / "g.npy", tmp_path / "g.csv"):
        found = verify("eq26c", gradients=source, T=500, v_init="0.01", alpha_bar=3)["eq26c"]
        assert (found.ratio, found.witness) == (pytest.approx(max(ratios)), {"t": np.argmax(ratios) + 1})
    audit = verify(gradients=g)
    assert audit.passed
    assert {"lemmaC4a", "eq28", "eq29"} <= {found.id for found in audit}


def test_a_recorded_violation_names_its_first_step():
    found = verify(inequality="lam_prev <= 2*lam", gradients=[0, 1, 50, 0, 1e9])["inequality1"]
    assert (found.status, found.witness) == (Status.REFUTED, {"t": 3})


def test_recorded_gradients_beyond_the_range_of_floats_are_still_decided():
    assert verify("eq26c", gradients=[1, 1e200, 1], shrink="0.99")["eq26c"].status == Status.REFUTED


def test_own_objective_and_constants():
    assert verify(objective="x^4/4", L0=1, Lp=4, p="2/3", d=2, effort=0.2).passed
    assert "eq24" not in {found.id for found in verify(objective="cosh(x)", effort=0.1)}  # there p = 1
    wrong = verify(objective="x1^2*x2^2 + x1^2", L0=1, Lp=1, p=0, f_star=0, effort=0.2)
    assert wrong["assumption3.2"].status == wrong["eq22"].status == Status.REFUTED


def test_slack_adds_up_from_the_paper_to_the_sharp_bound():
    setting = Setting(**preset_parameters("generalized"))
    stages, answer = slack(setting).stages, bound(setting)
    first, last = (float(answer[name].ball("bound").log_base(10)) for name in ("paper", "sharp"))
    assert (stages[0].bound, stages[-1].bound) == pytest.approx((first, last), abs=1e-3)
    assert all(stage.regained > 0 for stage in stages[1:])


def test_slack_of_one_sum_by_hand():
    setting = Setting(**preset_parameters("quadratic"))
    ell, P = 1 + math.log(320), 155.5
    U, alpha_bar = 2**20 * P**8 * ell**4, 2**-100 * P**-48
    direct = 6 * P * (ell + math.log(1 + (math.sqrt(4 * U) + 1) ** 2 + P))
    printed = 2**10 * P**3 * ell
    expected = math.log10(printed / direct), math.log10(U / 32 / printed) - 2 * math.log10(alpha_bar)
    assert slack(setting).sums[1][1:] == pytest.approx(expected)


# The command


def test_json_and_exit_status(capsys):
    status, out, _ = run(
        capsys, "Section 3.1", "young", "--equation", 22, "--effort", 0.2, "--format", "json"
    )
    claims = {claim["id"]: claim for claim in json.loads(out)["claims"]}
    statuses = {id: claim["status"] for id, claim in claims.items()}
    assert statuses == {"eq22": "no counterexample found", "stepcomp": "refuted", "young": "proved"}
    assert claims["stepcomp"]["witness"]["g"] == 1e12
    assert status == 0  # a known erratum
    assert run(capsys, "stepcomp")[0] == run(capsys, "eq26c", "--shrink", "0.99")[0] == 1


def test_latex_escapes_statements(capsys):
    status, out, _ = run(capsys, "eq26b", "--format", "latex", "--effort", "0.1")
    assert status == 0
    assert r"\bar{\alpha}" in out


def test_a_certificate_is_rechecked_without_the_catalogue(tmp_path, capsys):
    path = tmp_path / "certificate.json"
    bound(Setting(**preset_parameters("smooth")), theorem="sharp").certificate.save(path)
    code = (
        "import sys; from adambounds.cli import main; status = main(sys.argv[1:]);"
        "sys.exit(status + 10 * any(name.startswith('adambounds.audit') for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code, "verify", path], capture_output=True).returncode == 0
    saved = json.loads(path.read_text())
    next(part for part in (saved, *saved.values()) if isinstance(part, dict) and "S" in part)["S"] = "1e-9"
    path.write_text(json.dumps(saved))
    assert run(capsys, path)[0] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eq26z"], "unknown claim eq26z: did you mean"),
        (["."], "unknown claim .: verify, with no claim named"),
        (["--kind", "pathwize"], "did you mean pathwise"),
        (["eq22", "--kind", "ledger"], "kind = ledger"),
        (["--effort", "0"], "effort = 0"),
        (["--seed", "-1"], "seed = -1"),
        (["--L0", "1"], "applies only with objective"),
        (["--objective", "x^2", "--L0", "1"], "Lp"),
        (["--over", "step"], "applies only with an inequality"),
        (["--inequality", "lam < 1"], "<=, >= or =="),
        (["--inequality", "lamm <= 1"], "did you mean lam"),
        (["--inequality", "mean(g) <= 1", "--over", "runs"], "must not use mean"),
        (["--inequality", "derivative(total(g), g) <= 1"], "must not involve"),
        (["--inequality", "__import__('os').getpid() <= 1"], "inequality = "),
        (["--gradients", "missing.csv"], "missing.csv"),
        (["missing.json"], "missing.json"),
        (["--slack", "--seed", "1"], "does not apply to --slack"),
    ],
)
def test_bad_input(capsys, arguments, message):
    status, out, err = run(capsys, *arguments)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("gradients", [[], [[1, 2], [3]], [1, math.nan], ["a"], np.zeros((2, 2, 2))])
def test_bad_gradients(gradients):
    with pytest.raises(InputError, match="gradients = "):
        verify(gradients=gradients)


def test_slack_needs_a_setting():
    with pytest.raises(InputError, match="must be a Setting"):
        slack("smooth")


def test_recorded_gradients_that_begin_with_missing_rows_are_refused(tmp_path, capsys):
    (tmp_path / "g.csv").write_text("a,b\nnan,nan\nnan,nan\n1,2\n3,4\n")
    status, _, err = run(capsys, "eq26c", "--gradients", tmp_path / "g.csv")
    assert (status, "line 2" in err) == (2, True)


def test_a_branch_that_balls_do_not_settle_for_one_entry_refutes_nothing():
    x = sp.Symbol("x")
    jump = sp.Piecewise((0, sp.Eq(x, sp.Rational(1, 10))), (x, True))
    family = Domain("", {}, {"y": jump}, {"x": [Fraction(1, 10), Fraction(-1)]})
    assert confirm(family.read("y <= 0")[0], family, {}).status == Status.UNDECIDED
