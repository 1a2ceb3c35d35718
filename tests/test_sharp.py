"""The sharp bound as users meet it: bounds, their printed digits, remedies, tuning, horizons and tables."""

import json
import pickle
import random
import subprocess
import sys
from fractions import Fraction

import pytest
from sharp_reference import margins, mp

from adambounds.arithmetic.exact import exact
from adambounds.bounds.explanation import explain
from adambounds.bounds.questions import bound, horizon
from adambounds.bounds.tables import table
from adambounds.errors import InputError
from adambounds.setting import Setting
from adambounds.theorems.checker import check
from adambounds.theorems.sharp import certify, search
from adambounds.theorems.sharp.model import Model
from adambounds.theorems.sharp.result import SharpResult
from adambounds.theorems.sharp.statement import ROUTES

CLASSES = ("smooth-no-momentum", "smooth", "generalized")
SMOOTH, GENERALIZED = Setting.preset("smooth"), Setting.preset("generalized")


@pytest.fixture(autouse=True)
def without_advice(monkeypatch):
    """Showing a result also tunes v_init, for the advice beneath it, and that takes dozens of searches."""
    monkeypatch.setattr(SharpResult, "tuned", None)


def sharp(setting, **options):
    return bound(setting, theorem="sharp", **options)


def assert_printed_digits_pass(result):
    """The independent formulas accept the JSON, at the printed alpha_bar and at the printed lr."""
    printed = json.loads(json.dumps(result.as_dict()))["results"]["sharp"]
    route = printed["certificate"].pop("route")
    numbers = {name: Fraction(text) for name, text in printed["certificate"].items()}
    numbers |= {name: value.fraction() for name, value in result.setting.values.items()}
    assert numbers["S"] <= Fraction(printed["bound"])
    for alpha_bar in mp.mpf(printed["alpha_bar"]), mp.mpf(printed["alpha"]) * mp.sqrt(int(result.T)):
        found = margins(route, {**numbers, "alpha_bar": alpha_bar})
        assert min(found.values()) > 0
        assert found["D"] + 1 <= mp.mpf(printed["height"])


@pytest.mark.parametrize(
    ("changes", "route", "limits"),
    [
        ({}, "basic", (0.0246, 0.1443, 1.883)),
        ({}, None, (0.0150, 0.0186, 0.0845)),
        ({"v_init": "1e-8"}, None, (0.284, 0.775, 15.7)),
    ],
)
def test_reference_classes(changes, route, limits):
    for name, limit in zip(CLASSES, limits, strict=True):
        result = sharp(Setting.preset(name, **changes), route=route)
        assert 0.99 * limit < result.bound <= limit
        assert "not peer reviewed" in result.label
        assert_printed_digits_pass(result)


def random_setting(rng):
    def between(low, high):
        return f"{10 ** rng.uniform(low, high):.3g}"

    sizes = {name: between(-2, 2) for name in ("L0", "Lp", "C", "v_init")}
    choices = {
        "p": [0, 0.5, 1, 1.9],
        "A": [0, 0, 0.1],
        "B": [0, 1, 1, 8],
        "rho2": [0, 1, 1.999, 2, 3],
        "gap": [0, "1e-26", between(-2, 2), between(-2, 2), "1e7"],
        "d": [1, 30, "1e9"],
        "beta1": [0, 0.9, 0.99],
        "T": [123, 54_321, "3e7", "7e15", "1e30"],
        "delta": ["1e-4", 0.05, 0.5],
    }
    return Setting(**sizes, **{name: rng.choice(values) for name, values in choices.items()})


@pytest.mark.parametrize("seed", range(40))
def test_printed_stepsizes_are_covered_and_can_be_typed_back(seed):
    rng = random.Random(seed)
    setting, digits = random_setting(rng), rng.choice([1, 2, 6, 30])
    result = sharp(setting, digits=digits)
    assert_printed_digits_pass(result)
    assert sharp(setting, alpha_bar=result.text("alpha_bar"), digits=digits).bound <= result.bound
    by_lr = sharp(setting, lr=result.text("alpha"), digits=digits)
    assert_printed_digits_pass(by_lr)
    assert by_lr.bound <= result.bound * (1.001 + 30 * 10.0**-digits)


AT_THE_LOCAL_LIMIT = Setting(
    L0="1e-3", Lp=40, p="1/2", A=2, C=1, rho1=2, gap=1, d="1e4", beta1="0.999", v_init=10_000, T="1e9"
)


@pytest.mark.parametrize("seed", range(25))
def test_a_stepsize_that_locality_limits_can_be_typed_back(seed):
    """There the best certificate lies on the edge of what is feasible."""
    rng, setting = random.Random(seed), AT_THE_LOCAL_LIMIT
    if seed:
        scaled = ("L0", "Lp", "A", "C", "gap", "v_init")
        changes = {name: f"{float(getattr(setting, name)) * 10 ** rng.uniform(-2, 2):.3g}" for name in scaled}
        setting = setting.replace(**changes, p=rng.choice([0.25, 0.5, 1]), beta1=rng.choice([0, 0.9, 0.999]))
    result = sharp(setting)
    for name in ("lr", "alpha_bar"):
        assert sharp(setting, **{name: result.text(name)}).bound <= result.bound * 1.001


@pytest.mark.parametrize("seed", range(8))
def test_no_route_or_nearby_stepsize_does_better(seed):
    setting = random_setting(random.Random(100 + seed))
    best = sharp(setting)
    rivals = [sharp(setting, route=route) for route in ROUTES]
    rivals += [sharp(setting, alpha_bar=best.certificate.alpha_bar * k) for k in (0.1, 0.8, 1.25, 10)]
    assert best.bound <= 1.02 * min(rival.bound for rival in rivals if rival.guaranteed)


@pytest.mark.parametrize("name", ["alpha_bar", "lr"])
@pytest.mark.parametrize("digits", [1, 3])
def test_a_stepsize_longer_than_the_digits_is_covered_as_typed_and_as_printed(name, digits):
    value = "1/17" if name == "alpha_bar" else "1/17000"
    result = sharp(GENERALIZED.replace(T="2e6"), digits=digits, **{name: value})
    assert getattr(result.certificate, name) == exact(value)
    assert_printed_digits_pass(result)


@pytest.mark.parametrize(
    "changes",
    [
        *({"T": "1e400"}, {"delta": "1e-400"}, {"v_init": "1e-400"}, {"v_init": "1e400"}, {"gap": "1e300"}),
        *({"gap": 0}, {"C": 0}, {"gap": 0, "C": 0}, {"T": 10}, {"p": "1.999", "gap": "1e7"}, {"d": "1e100"}),
        *({"B": 8, "rho2": "1." + "9" * 30}, {"beta1": "0." + "9" * 20, "T": "1e50"}, {"T": "1e100000"}),
    ],
    ids=str,
)
def test_extreme_settings_are_answered(changes):
    result = sharp(GENERALIZED.replace(**changes))
    assert check(result.certificate).accepted
    assert result.text("bound") in str(result)


def test_the_rate_holds_beyond_the_range_of_floats():
    near, far = (sharp(SMOOTH.replace(T=T)).bound for T in ("1e20", "1e400"))
    assert float(far * 10**190 / near) == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(
    ("setting", "options", "obstacle", "closer"),
    [
        (SMOOTH.replace(T=10, beta1=0.99), {}, "momentum", {"T": "50/51"}),
        (SMOOTH.replace(v_init="1e-8"), {"route": "basic"}, "descent", {"v_init": 0.98, "T": "99/101"}),
        (GENERALIZED, {"lr": "1e-3"}, "locality", {"lr": 1.02, "v_init": 0.98}),
        (GENERALIZED, {"alpha_bar": 0.05, "route": "basic"}, "height", {"alpha_bar": 1.02, "v_init": 0.98}),
        (SMOOTH.replace(T="1e9999999"), {}, "range", {}),
    ],
)
def test_a_blocked_question_names_its_obstacle_and_the_least_change(setting, options, obstacle, closer):
    result = sharp(setting, **options)
    assert (result.bound, result.certificate, result.obstacle) == (None, None, obstacle)
    assert set(result.remedies) == set(closer)
    for remedy in result.fields()["remedies"]:
        name, value = remedy["parameter"], exact(remedy["value"])
        assert f"{name} = {value}" in result.verdict()
        nearer = value * closer[name]
        for tried, works in (value, True), (int(nearer) if name == "T" else nearer, False):
            if name in options:
                assert sharp(setting, **options | {name: tried}).guaranteed == works
            else:
                assert sharp(setting.replace(**{name: tried}), **options).guaranteed == works


def test_only_the_checker_is_trusted(monkeypatch):
    honest = search.finish

    def too_low(*given):
        draft = honest(*given)
        return draft and draft._replace(log_Q=draft.log_Q - 0.01)

    monkeypatch.setattr(certify.search, "finish", too_low)
    assert not sharp(SMOOTH).guaranteed


def test_expectation_is_declined_and_an_unknown_route_refused():
    assert "in probability" in sharp(SMOOTH, criterion="expectation").reason
    assert "in probability" in horizon(SMOOTH, target=1, theorem="sharp", criterion="expectation").reason
    with pytest.raises(InputError, match="did you mean basic"):
        sharp(SMOOTH, route="basik")


@pytest.mark.parametrize("options", [{}, {"lr": "0.1"}])
def test_tuning_takes_the_smallest_v_init_near_the_best(options):
    result = sharp(GENERALIZED, tune="v_init", **options)
    scan = {v: sharp(GENERALIZED.replace(v_init=v), **options).bound for v in (3**k for k in range(22))}
    best = min(filter(None, scan.values()))
    assert result.bound <= 1.1 * best
    assert all(not S or 1.09 * best < S for v, S in scan.items() if v < result.setting.v_init * 0.9)
    assert sharp(result.setting, **options).bound == result.bound
    assert_printed_digits_pass(result)


@pytest.mark.parametrize(("setting", "limit"), [(SMOOTH, 0.0098), (GENERALIZED, 0.0113)])
def test_a_tuned_bound_is_tilted(setting, limit):
    result = sharp(setting, tune="v_init,beta1")
    assert 0.98 * limit < result.bound <= limit
    assert not check(result.certificate.replace(tilt=0)).accepted
    assert_printed_digits_pass(result)


def test_tuning_walks_past_a_pause_in_the_gains():
    """The bound hardly moves from v_init = 1e4 to 1e5, and then falls by a quarter."""
    constants = {"L0": 0.457, "Lp": 0.0546, "p": 0, "A": 0.393, "C": 0, "rho2": 3, "gap": 2470, "d": 2}
    setting = Setting(**constants, beta1=0.99, eps=9.34, T="1e26", delta=0.0416)
    assert sharp(setting, tune="v_init").bound <= 1.1 * sharp(setting.replace(v_init="1e12")).bound


def test_a_short_step_does_not_keep_the_tilt_of_the_best_one():
    setting = SMOOTH.replace(v_init=300)
    best = sharp(setting).certificate
    assert best.tilt > 10
    assert sharp(setting, alpha_bar=best.alpha_bar / 1000).certificate.tilt < 0.01


def test_tuning_beta1_drops_momentum():
    result = sharp(SMOOTH, tune="beta1")
    assert result.setting.beta1 == 0
    assert all(result.bound < sharp(SMOOTH.replace(beta1=beta1)).bound for beta1 in (0.1, 0.5, 0.99))


@pytest.mark.parametrize(
    "options", [{}, {"lr": "1e-6"}, {"alpha_bar": "0.05"}, {"route": "basic"}, {"digits": 2}]
)
def test_the_horizon_can_be_typed_back_and_is_nearly_least(options):
    result = horizon(GENERALIZED.replace(T=None), target="0.01", theorem="sharp", **options)
    assert exact(sharp(GENERALIZED.replace(T=str(result.T)), **options).text("bound")) <= exact("0.01")
    shorter = int(result.T * (0.8 if "digits" in options else 0.995))
    assert exact(sharp(GENERALIZED.replace(T=shorter), **options).text("bound")) > "0.01"


def test_horizons_at_the_ends_of_the_range():
    assert horizon(SMOOTH, target="1e9", theorem="sharp").T == 10
    assert "1e402" < horizon(SMOOTH, target="1e-200", theorem="sharp").T < "2e402"
    assert "floor" in horizon(SMOOTH, target="1e-3", lr="1e-3", theorem="sharp").reason
    assert "no horizon" in horizon(GENERALIZED, target=1, alpha_bar=10, theorem="sharp").reason


def test_tuning_shortens_the_horizon():
    plain, tuned = (
        horizon(GENERALIZED, target=0.01, theorem="sharp", tune=names) for names in ((), "v_init")
    )
    assert tuned.T * 3 < plain.T
    assert_printed_digits_pass(tuned)


def test_table_cells_start_from_their_neighbours(monkeypatch):
    calls, needs = [], Model.needs
    monkeypatch.setattr(Model, "needs", lambda *given: calls.append(1) or needs(*given))
    cells = list(table(GENERALIZED, vary={"T": "1e6:1e8:9"}, theorem="sharp"))
    in_table = len(calls)
    for cell in cells:
        assert float(cell.result.bound / sharp(cell.result.setting).bound) == pytest.approx(1, abs=2e-3)
    assert in_table < 0.9 * (len(calls) - in_table)


@pytest.mark.parametrize("route", ROUTES)
def test_the_explanation_adds_up(route):
    explained = explain(GENERALIZED, theorem="sharp", route=route).as_dict()
    _, factors, parts, *_ = explained["explanation"]["sharp"]
    product = mp.fprod(mp.mpf(row["value"]) for row in factors)
    assert float(product) == pytest.approx(float(explained["results"]["sharp"]["bound"]), rel=2e-3)
    assert sum(float(row["value"]) for row in parts) == pytest.approx(float(factors[0]["value"]), rel=2e-3)


def leading_terms(setting, **options):
    """The rows of the explanation's last table, each over the certified bound."""
    explained = explain(setting, theorem="sharp", **options).as_dict()
    bound = float(explained["results"]["sharp"]["bound"])
    return {row["as T grows"]: float(row["value"]) / bound for row in explained["explanation"]["sharp"][-1]}


@pytest.mark.parametrize(
    "changes",
    [{}, {"v_init": 1000}, {"eps": 3, "d": 7, "rho2": 0}, {"p": 1, "A": 0.1, "B": 2, "v_init": 30}],
    ids=str,
)
def test_the_bound_tends_to_its_leading_term(changes):
    near, far = (leading_terms(SMOOTH.replace(T=T, **changes)) for T in ("1e6", "1e24"))
    assert near["leading term"] < 0.98 < 0.999 < far["leading term"] < 1.001
    assert ("at the best alpha_bar" in far) == ("p" not in changes)
    assert far.get("at the best alpha_bar", 1) == pytest.approx(1, abs=1e-3)


def test_the_leading_term_at_a_given_stepsize_and_in_the_limit_of_sgd():
    assert leading_terms(SMOOTH.replace(T="1e24"), alpha_bar=3)["leading term"] == pytest.approx(1, abs=1e-3)
    limit = sharp(SMOOTH.replace(T="1e24", v_init="1e9")).bound
    assert float(limit) == pytest.approx((2 * (mp.e - 1) / 0.05 / 1e24) ** 0.5, rel=1e-3)


def test_results_pickle():
    result = sharp(SMOOTH)
    assert pickle.loads(pickle.dumps(result)).as_dict() == result.as_dict()


def test_an_answer_imports_no_heavy_library():
    script = (
        "import sys; from adambounds.cli import main;"
        "main(['bound', '--preset', 'smooth', '--theorem', 'sharp']);"
        "sys.exit(any(name in sys.modules for name in ('scipy', 'numpy')))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
