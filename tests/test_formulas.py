import math

import pytest
import sympy as sp
from mpmath import mp
from paper_reference import theorem

import adambounds as ab
from adambounds.bounds.formulas import definitions
from adambounds.theorems.paper.breakdown import Breakdown
from adambounds.theory import symbols

GENERAL = {"L0": 2, "Lp": "1/3", "p": "1.99", "A": 1, "B": 3, "C": 2, "rho2": "3/2", "gap": 5, "grad_norm": 1}
GENERAL |= {"d": 4, "T": 1000}


@pytest.mark.parametrize(
    "name", ["eta_gen", "K", "C_q", "P", "G_q", "V_q", "R", "U_delta", "alpha_bar", "bound"]
)
def test_plain_mpmath_and_sympy_agree_with_the_reference(name):
    setting, formula = ab.Setting(**GENERAL), ab.formula(name)
    plain, substituted = formula.evaluate(setting, digits=120), formula.subs(digits=60, **setting.values)
    assert mp.dps == 15
    with mp.workdps(150):
        expected = theorem(GENERAL)[name]
        assert mp.almosteq(plain, expected, mp.mpf(10) ** -105, 0)
        assert mp.almosteq(mp.mpf(substituted.evalf(60)), expected, mp.mpf(10) ** -45, 0)


def test_a_scale_takes_any_height_and_any_symbol():
    assert ab.formula("G_q").evaluate(p=0, L0=1, Lp=1, U=10) == 350
    height = sp.Symbol("h", positive=True)
    assert (ab.formula("V_q").subs(p=0, L0=1, Lp=1, A=0, B=2, rho2=2, U=height) / height**2 - 35**2).is_zero
    assert ab.formula("C_q").expanded().free_symbols == {symbols.L0, symbols.Lp, symbols.p}


@pytest.mark.parametrize("name", definitions())
def test_every_formula_prints_and_a_setting_leaves_no_case_open(name):
    assert "_init" not in ab.formula(name).latex(full=True)
    assert "Piecewise" not in str(ab.formula(name, ab.Setting(**GENERAL)).definitions())


@pytest.mark.parametrize("options", [{}, {"lr": "1e-9000"}, {"criterion": "expectation"}])
@pytest.mark.parametrize("change", [{}, {"p": "1/2", "A": 2}])
def test_the_breakdown_adds_up(change, options):
    result = ab.bound(ab.Setting.preset("quadratic", **change), theorem="paper", **options)
    parts = Breakdown(result)
    for found, name in (
        (math.prod(parts.bound_factors.values()), "bound"),
        (math.prod(parts.stepsize_factors.values()), "alpha_bar_max"),
        (sum(parts.P_summands.values()), "P"),
        (sum(parts.R_summands.values()), "R"),
    ):
        assert float(found / result.ball(name)) == pytest.approx(1, rel=1e-8)


def test_explain_names_the_branch_and_its_cost():
    text = " ".join(str(ab.explain(ab.Setting.preset("quadratic", B="1.000001"), theorem="paper")).split())
    assert "eta_gen > 0, because B = 1.000001 > 1" in text
    assert "changes the bound by 4,027.53 orders" in text


@pytest.mark.parametrize("theorem", ["sharp", "stock", "sgd"])
def test_the_formula_of_a_certified_bound_gives_that_bound(theorem):
    result = ab.bound(ab.Setting.preset("smooth"), theorem=theorem)
    found = ab.formula("bound", result.setting, theorem=theorem, route=result.route)
    cases, numbers = result.certificate.statement.cases, result.certificate.numbers
    case = cases(result.certificate)[0] if cases else result.certificate.choices
    used = {symbol.name for value in found.definitions().values() for symbol in value.free_symbols}
    value = found.evaluate(result.setting, **{k: v for k, v in {**case, **numbers}.items() if k in used})
    assert 0.999 * result.bound < value <= result.bound
    assert "not peer reviewed" in str(found)
