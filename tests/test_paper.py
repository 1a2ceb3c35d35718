import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Context, Decimal

import flint
import pytest
from mpmath import mp, mpf
from paper_reference import integral, number, theorem

import adambounds as ab
from adambounds.bounds.rescaled import Rescaled
from adambounds.problems.conversions import rescaled
from adambounds.theorems.registry import THEOREMS
from adambounds.theorems.request import Request

BASE = {"L0": 1, "Lp": 1, "C": 1, "gap": 1, "grad_norm": 1, "d": 1, "p": 0, "T": "1e6", "delta": "0.01"}


def paper(changes=(), **options):
    return ab.bound(ab.Setting(**BASE | dict(changes)), theorem="paper", **options)


def assert_agrees(parameters):
    result = ab.bound(ab.Setting(**parameters), theorem="paper", digits=30)
    with mp.workdps(500):
        for name, expected in theorem(parameters).items():
            low, high = result.enclosure(name)
            slack = expected * mpf(10) ** -400
            assert low - slack <= expected <= high + slack, name
            assert high - low <= expected * mpf(10) ** -30, name
            safe = -1 if name.startswith("alpha") else 1
            assert result.number(name) == (low if safe < 0 else high)
            assert -slack <= safe * (mpf(result.text(name)) - expected) <= expected * mpf(10) ** -29, name


@pytest.mark.parametrize(
    ("change", "alpha_bar", "bound"),
    [
        ({}, "4.2366219e-136", "5.8523033e320"),
        ({"v_init": "1e-8"}, "7.8508363e-607", "1.3875085e1419"),
        ({"B": "1.00000000000000000001"}, "2.7929109e-1482", "5.5491851e3005"),
        ({"p": "1e-400"}, "1.1470061e-678", "3.2901212e1398"),
        ({"p": 1.5}, "1.8717871e-10593", "1.2354651e21228"),
        ({"p": 1.99}, "5.7472949e-46127086", "1.3104378e92254213"),
    ],
)
def test_reference_values(change, alpha_bar, bound):
    result = paper(change, digits=30)
    assert mp.nstr(result.alpha_bar, 8) == alpha_bar
    assert mp.nstr(result.bound, 8).replace("+", "") == bound
    assert_agrees(BASE | change)


def random_parameters(seed):
    rng = random.Random(seed)

    def size(low, high):
        return f"{rng.uniform(1, 10):.3f}e{rng.randint(low, high)}"

    return {
        **{name: size(-4, 4) for name in ("L0", "Lp", "gap", "eps", "v_init")},
        "p": rng.choice([0, 0, "1e-30", "2/3", 1, "1.0001", "1.7", "1.999999"]),
        "A": rng.choice([0, 0, size(-3, 2)]),
        "B": rng.choice([0, "0.3", 1, 1, "1.000000001", 4, "1e-90"]),
        "C": rng.choice([0, size(-3, 3)]),
        "rho1": rng.choice([0, "1/2", 1, 3]),
        "rho2": rng.choice([0, "1/3", "1.999", "1." + "9" * 30, 2, 2, 2, "2.000001", 3]),
        "grad_norm": 0,
        "d": rng.choice([1, 7, "1e9"]),
        "beta1": rng.choice([0, "0.9", "0.999999"]),
        "T": rng.choice([10, 12345, "1e30"]),
        "delta": rng.choice(["0.999", "0.05", "1e-400"]),
    }


@pytest.mark.parametrize("block", range(4))
def test_random_settings_agree_to_30_digits(block):
    for seed in range(60 * block, 60 * block + 60):
        assert_agrees(random_parameters(seed))


@pytest.mark.parametrize("change", [{}, {"C": 0}, {"B": "1/2", "C": 3}])
def test_claim_b1_is_the_integral_of_17(change):
    result = paper(change, criterion="expectation", digits=25)
    assert result.statement == "Claim B.1"
    assert result.height is None
    with mp.workdps(25):
        assert mp.almosteq(result.bound, integral(BASE | change, result.alpha_bar, 256), 1e-20, 0)


@pytest.mark.parametrize(
    ("change", "A_tail"),
    [({"p": "1/2"}, None), ({"T": 10}, "2.6"), ({"A": 2, "T": 10}, 3), ({"p": "0.9", "B": 3, "T": 50}, None)],
)
def test_theorem_b2_is_the_integral_plus_the_tail(change, A_tail):
    result = paper(change, criterion="expectation", A_tail=A_tail, digits=25)
    assert result.statement == "Theorem B.2"
    with mp.workdps(30):
        p, T = (number((BASE | change)[name]) for name in ("p", "T"))
        exponent = number(A_tail) if A_tail else 1 + 2 / (1 - p)
        alpha_bar = theorem(BASE | change, T**-exponent)["alpha_bar"]
        tail = T**-exponent * ((1 + 2 * T) * (2 ** (1 - p) + 2 * (1 - p))) ** (2 / (1 - p))
        assert mp.almosteq(result.alpha_bar, alpha_bar, 1e-22, 0)
        assert mp.almosteq(result.terms[3], tail, 1e-22, 0)
        assert mp.almosteq(result.bound, integral(BASE | change, alpha_bar, exponent * mp.log(T)), 1e-20, 0)


def test_the_small_terms_of_an_expectation_are_right_too():
    """The middle term hides the others unless T is huge."""
    change = {"T": "1e400", "C": 2}
    with mp.workdps(25):
        result = paper(change, criterion="expectation", digits=25)
        assert mp.almosteq(result.bound, integral(BASE | change, result.alpha_bar, 256), 1e-20, 0)


def test_expectation_needs_p_below_one_and_a_large_tail_exponent():
    assert "p < 1" in paper({"p": 1}, criterion="expectation").reason
    with pytest.raises(ab.InputError, match=r"A_tail = 3.5: must exceed .* = 3.5"):
        paper({"p": "1/3"}, criterion="expectation", A_tail="3.5")


@pytest.mark.parametrize("digits", [1, 3, 6, 30, 200])
@pytest.mark.parametrize("change", [{}, {"p": "1.99"}, {"T": "1e92254222", "B": 2}])
def test_printed_stepsizes_are_accepted_and_covered(change, digits):
    result = paper(change, digits=digits)
    for own in ({"alpha_bar": result.text("alpha_bar")}, {"lr": result.text("alpha")}):
        again = paper(change, digits=digits, **own)
        assert ab.exact(again.text("bound")) <= ab.exact(result.at_printed_stepsize())
    assert paper(change, alpha_bar=result.alpha_bar).guaranteed
    assert paper(change, lr=result.alpha).guaranteed


def test_a_stepsize_just_too_large_gets_no_bound():
    assert paper(digits=3).text("alpha_bar") == "4.23e-136"
    refused = paper(alpha_bar="4.24e-136")
    assert (refused.bound, refused.height, refused.vacuous) == (None, None, None)
    assert "too large by 135.37 orders" in paper(lr="1e-3").reason


def test_the_end_of_the_interval_is_decided_exactly():
    change = {"beta1": 0, "eps": "0.1", "L0": "0.9"}  # P = 12
    assert paper(change, alpha_bar="2^-100*12^-48").guaranteed
    assert not paper(change, alpha_bar=f"2^-100*12^-48*1.{'0' * 200}1").guaranteed


def test_exact_values_print_exactly():
    result = paper({"L0": "0.1", "Lp": "0.1", "gap": 5}, lr="1e-200", digits=20)
    assert [result.text(name) for name in ("K", "alpha", "alpha_bar")] == ["1.4", "1e-200", "1e-197"]


@pytest.mark.parametrize("digits", [1, 4, 40])
@pytest.mark.parametrize(
    ("change", "options"),
    [
        ({}, {}),
        ({"p": "1.99"}, {}),
        ({"p": "1.999999"}, {}),
        ({"p": "1/2"}, {"criterion": "expectation"}),
        ({}, {"alpha_bar": "1e-200"}),
        ({}, {"lr": "1e-400"}),
    ],
)
def test_the_horizon_is_the_least_that_reaches_the_target(change, options, digits):
    found = ab.horizon(ab.Setting(**BASE | change), target="0.01", theorem="paper", digits=digits, **options)
    assert ab.exact(paper(change | {"T": str(found.T)}, digits=digits, **options).text("bound")) <= "0.01"
    mantissa, exponent = str(found.T).split("e")
    before = f"{Context(prec=digits).next_minus(Decimal(mantissa))}e{exponent}"
    assert ab.exact(paper(change | {"T": before}, digits=60, **options).text("bound")) > "0.01"


def test_small_horizons_are_exact_integers():
    setting = ab.Setting(**BASE)
    assert ab.horizon(setting, target="1e400", theorem="paper").T == 10
    assert ab.horizon(setting, target="1e324", theorem="paper").T == 586
    assert not ab.horizon(setting, target="0.01", theorem="paper", lr="1e-140").guaranteed


def test_vacuity():
    assert "vacuous: 320.77 orders" in " ".join(str(paper()).split())
    assert paper({"T": "1e400"}).vacuous is False
    assert paper({"T": "1e400", "grad_norm": 0}).vacuous is True


def test_absurd_exponents_are_refused():
    for change in ({"A": 1, "rho1": "1e100000"}, {"p": "1." + "9" * 300}):
        with pytest.raises(ab.InputError, match="too extreme"):
            str(paper(change))


def test_threads_agree_and_leave_the_precisions_alone():
    before = flint.ctx.prec, mp.prec
    digits = [5, 60, 300, 17] * 25
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda n: paper({"p": "1.5"}, digits=n).text("bound"), digits))
    assert texts == [paper({"p": "1.5"}, digits=n).text("bound") for n in digits[:4]] * 25
    assert (flint.ctx.prec, mp.prec) == before


def test_results_pickle_and_carry_their_inputs():
    result = pickle.loads(pickle.dumps(paper(digits=30)))
    assert result.text("bound") == paper(digits=30).text("bound")
    assert (result.setting.delta, result.version, result.beta2) == (0.01, ab.__version__, "0.999999")
    assert "<td>5.8523" in result._repr_html_()


def test_fitted_constants_give_an_estimate():
    assert paper({"source": "fitted"}).label.startswith("an estimate, not a guarantee")


@pytest.mark.parametrize(("k", "s"), [(1000, 1), ("1e-3", 10)])
def test_a_rescaled_result_is_read_in_the_units_of_f(k, s):
    k, s, own = ab.exact(k), ab.exact(s), ab.Setting.preset("smooth")
    result = Rescaled.of(THEOREMS["sharp"], own, Request(), rescaled(own.values, k, s), k, s)
    inner = ab.bound(ab.Setting(**rescaled(own.values, k, s)), theorem="sharp")
    assert float(result.height) == pytest.approx(1 + (float(inner.height) - 1) / float(k))
    assert result.height > 2  # the start itself may have f - f* + 1 = 2
    assert result.algorithm == ab.Adam.algorithm_1(T="1e6", lr=inner.algorithm.lr * s)
    assert float(result.bound) == pytest.approx(float(ab.bound(own, theorem="sharp").bound), rel=2e-3)


def test_the_best_description_is_asked_about_the_users_own_stepsize():
    setting = ab.Setting(L0=500, Lp=500, p=0, C=1e4, gap=1e3, d=1, T="1e6")
    assert ab.best_bound(setting, theorem="paper", lr="1e-1000").algorithm.lr == ab.exact("1e-1000")


def test_a_rescaled_result_also_covers_its_printed_stepsize():
    setting = ab.Setting(L0=500, Lp=500, p=0, C=1e4, gap=1e3, d=1, T="1e6")
    result = ab.best_bound(setting, theorem="paper", digits=4)
    again = ab.bound(result.inner.setting, theorem="paper", lr=ab.exact(result.text("alpha")) / result.s)
    true = ab.exact(again.bound) / (result.k * result.s) ** 2
    assert ab.exact(result.text("bound")) < true <= ab.exact(result.at_printed_stepsize())
    assert "as rounded here" in result.verdict()


def test_an_answer_speaks_for_its_best_result_and_refuses_unknown_names():
    setting = ab.Setting(**BASE)
    answer = pickle.loads(pickle.dumps(ab.bound(setting)))
    assert (answer.bound, answer.text("lr"), answer.text("T")) == (
        answer["sharp"].bound,
        answer.best.text("alpha"),
        "1e6",
    )
    for mistake, message in (
        (lambda: answer["Sharp"], "did you mean sharp"),
        (lambda: answer.text("bond"), "did you mean bound"),
        (lambda: ab.bound(setting, T=100), r"setting.replace\(T="),
        (lambda: ab.bound(setting, tune=True), "tune = True"),
        (lambda: ab.table(setting, vary={"T": [10]}, route="basik"), "did you mean basic"),
        (lambda: ab.table("smooth", vary={"T": [10]}), "must be a Setting"),
        (lambda: ab.explain("smooth"), "must be a Setting"),
        (lambda: ab.bound("smooth", T=100), "Setting.preset"),
        (lambda: paper(lr=1).enclosure(), "too large"),
    ):
        with pytest.raises(ab.InputError, match=message):
            mistake()


@pytest.mark.parametrize("digits", [2, 3])
@pytest.mark.parametrize("T", ["3e9", "7e7"])
def test_the_sharp_lr_typed_back_gives_no_larger_bound(T, digits):
    setting = ab.Setting.preset("quadratic", p=1.5, T=T)
    first = ab.bound(setting, theorem="sharp", digits=digits)
    assert ab.bound(setting, theorem="sharp", digits=digits, lr=first.text("lr")).bound <= first.bound
