"""Conversions, the falsifier and fitting."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from adambounds.arithmetic.exact import exact
from adambounds.bounds.questions import bound
from adambounds.cli import main
from adambounds.errors import InputError
from adambounds.experiments.fitting import fit, upper_envelope
from adambounds.problems.conversions import from_hessian, from_l0_l1, from_lipschitz, from_variance, rescaled
from adambounds.problems.falsify import falsify
from adambounds.problems.instance import Instance


def floats(constants, names):
    return [float(constants[name]) for name in names.split()]


@pytest.mark.parametrize("seed", range(20))
def test_a_converted_hessian_bound_covers_the_fastest_growth(seed):
    random = np.random.default_rng(seed)
    a, b, tau, g = 10 ** random.uniform(-2, 2, 4)
    p = 1 if seed % 4 == 0 else random.uniform(0.05, 1)
    L0, Lp = floats(from_hessian(a, b, p, tau=tau), "L0 Lp")
    path = solve_ivp(lambda _, D: a + b * (g + D) ** p, (0, 1 / Lp), [0], rtol=1e-10, atol=1e-14)
    ratio = (path.y[0, 1:] / path.t[1:]).max() / (L0 + Lp * g**p)
    assert ratio <= 1 + 1e-9 and (p < 1 or ratio > 0.9999)


def test_a_hessian_exponent_above_one_needs_growth():
    with pytest.raises(InputError, match="outgrow"):
        from_hessian(4, 2, "4/3")
    triple = from_hessian(4, 2, "4/3", growth=(2, 2, "1/4"))
    assert floats(triple, "L0 Lp") == pytest.approx([4 + 2 ** (8 / 3), 2 ** (8 / 3)], rel=1e-5)
    assert from_hessian(4, 2, "4/3", growth=(0, 0, "1/4"))["Lp"] == 4


def test_forms():
    assert falsify("cosh(x)", **from_l0_l1(1, 1, form="endpoints")).witness is None
    assert from_l0_l1(2, 3, form="global") == {"L0": 2, "Lp": 3, "p": 1}
    assert from_hessian(0, 1, 1)["L0"] > 0 and from_hessian(1, 2, 0) == from_lipschitz(3)
    with pytest.raises(InputError, match="did you mean hessian"):
        from_l0_l1(1, 1, form="hesian")


@pytest.mark.parametrize("rho2", [0, 0.5, 2, 3])
@pytest.mark.parametrize("B", [0, 1e-40, 2.5])
def test_a_variance_bound_gains_the_squared_gradient(B, rho2):
    g = np.append(0, np.geomspace(1e-3, 1e3, 601))
    new_B, C, power = floats(from_variance(0.5, B=B, rho2=rho2), "B C rho2")
    ratios = (g * g + B * g**rho2 + 0.5) / (new_B * g**power + C)
    assert 0.9999 < ratios.max() <= 1 + 1e-15
    assert from_variance(0, B=B)["B"] > 1 or not B


@pytest.mark.parametrize(("k", "s"), [("100", "1/10"), ("1/100", "3")])
def test_rescaled_constants_hold_for_the_rescaled_function(k, s):
    given = Instance("x^4/4", "multiplicative:1").setting().given()
    image = Instance(f"({k}) * (({s}) * x)^4/4", "multiplicative:1", start=1 / exact(s))
    found = falsify(image, rescaled(given, exact(k), exact(s)))
    assert found.witness is None and [f.ratio for f in found.findings[1:]] == pytest.approx(
        [1, 1, 1], rel=1e-3
    )


def test_the_witness_against_the_naive_constants_of_cosh():
    witness = falsify("cosh(x)", L0=1, Lp=1, p=1).witness
    (u,), (v,) = witness.points
    assert witness.rigorous and round(witness.ratio, 2) == 1.72 and abs(u - v) <= 1
    assert abs(math.sinh(v) - math.sinh(u)) / (1 + abs(math.sinh(u))) / abs(v - u) == pytest.approx(
        witness.ratio
    )


def test_a_violation_in_one_direction_of_many_is_found_through_callables():
    weights = np.append(np.ones(19), 2.02)
    instance = Instance(lambda x: weights @ x**2 / 2, gradient=lambda x: weights * x, d=20)
    assert falsify(instance, L0=1, Lp=1, p=0, rounds=20).witness.ratio == pytest.approx(1.01, rel=1e-4)
    assert falsify(instance, L0=1.02, Lp=1, p=0, rounds=20).witness is None


@pytest.mark.parametrize("name", ["quadratic", "quartic", "cosh", "exponential", "bounded"])
def test_proved_constants_of_formulas_survive_and_lowered_ones_do_not(name):
    instance = Instance(name, ["gaussian:1", "multiplicative:1"], d=3)
    x = instance.setting()
    assert falsify(instance, x).witness is None
    lowered = {"L0": x.L0 / 2, "Lp": x.Lp / 2, "p": x.p, "B": 2, "C": 2, "gap": x.gap / 2}
    assert all(finding.refutes for finding in falsify(instance, lowered, grad_norm=x.grad_norm / 2).findings)


def test_noise_without_a_variance_and_missing_constants():
    assert falsify(Instance("x^2", "student:2"), C=1e9).witness.ratio == math.inf
    for constants, message in [({}, "no constants"), ({"L0": 1}, "Lp"), ({"C": 1, "d": 2}, "must be 1")]:
        with pytest.raises(InputError, match=message):
            falsify("x^2", **constants)


def test_the_envelope_is_feasible_and_least():
    x = np.geomspace(1e-12, 1e3, 50)
    terms = np.column_stack([np.ones(50), x])
    assert upper_envelope(terms, 2 + 3 * x) == pytest.approx([2, 3])
    observed = np.random.default_rng(0).random(50) * x
    assert 1 - 1e-12 <= (terms @ upper_envelope(terms, observed) / observed).min() <= 1 + 1e-6


def test_a_fit_recovers_known_constants_and_stays_labelled():
    fitted = fit(Instance("x^4/4", ["gaussian:0.1", "multiplicative:0.5"], start=2), T=300)
    assert fitted.envelope.p == exact("2/3") and fitted.envelope.b == pytest.approx(3, rel=1e-4)
    setting = fitted.setting(T="1e6")
    assert floats(setting.values, "A B C gap") == pytest.approx([0, 1.25, 0.01, 4], rel=1e-3)
    result = bound(setting.replace(delta="0.1", gap=5), theorem="sharp")
    assert "an estimate, not a guarantee" in result.label and "fitted" in str(fitted)


def test_calibration_covers_every_calibration_run():
    fitted = fit(Instance("x^2/2 + sin(3*x)/5", "gaussian:3", d=2, start=0.5), T=100, alpha_bar=0.2, runs=1)
    (a, b, p), seen = map(float, fitted.constants.curvature), fitted.observations
    assert fitted.inflation > 1.001
    assert (seen.curvature / (a + b * seen.grad_norm**p)).max() == pytest.approx(1 - 1e-5, abs=1e-5)


def test_a_gradient_whose_square_overflows_still_refutes_grad_norm():
    assert falsify(Instance("exp(x)", start=500), grad_norm=1).witness.ratio == pytest.approx(math.exp(500))


def test_growth_is_refused_where_it_would_be_ignored():
    with pytest.raises(InputError, match="growth"):
        from_l0_l1(1, 1, form="local", growth=(1, 1, 1))


def test_a_witness_against_a_gap_of_0_is_put_in_words():
    found = falsify("cosh(x)", gap=0)
    assert found.as_dict()["findings"][0]["ratio"] is None and found.as_dict()["refuted"]
    assert "infinite" in str(found) and "below its starting value" in " ".join(str(found).split())


def test_a_fit_names_its_probes_and_rounds_its_envelopes_up():
    found = fit("x**4/4", T=50, beta1=0, calibration=3)
    words = " ".join(str(found).split())
    assert all(part in words for part in ("optimiser = Algorithm 1", "T = 50", "beta1 = 0,", "v_init = 1."))
    for (_, a, b, *_), envelope in zip(found.blocks()[1].rows, found.profile, strict=True):
        assert float(a) >= envelope.a and float(b) >= envelope.b


def test_a_converted_file_records_how_the_constants_were_read(capsys):
    assert main(["constants", "--preset", "smooth", "--form", "hessian", "--Lp", "2", "--variance"]) == 0
    curvature, noise, *_ = capsys.readouterr().out.splitlines()
    assert curvature.endswith("with L0 = 0.5, L1 = 2, p = 0") and noise.endswith("variance, with C = 1")
