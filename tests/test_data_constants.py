"""The proved constants of the data models, against independent calculations and the falsifier."""

import itertools
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from flint import arb, fmpq, fmpq_mat
from scipy import sparse
from scipy.optimize import minimize
from sklearn.datasets import load_breast_cancer

from adambounds.bounds.best import best_bound
from adambounds.bounds.questions import bound
from adambounds.errors import InputError
from adambounds.problems.falsify import falsify
from adambounds.problems.models.design import read_design
from adambounds.problems.models.enclosure import (
    Enclosure,
    _eigenvalue_bound,
    is_semidefinite,
    largest_eigenvalue,
    least_multiple,
)
from adambounds.problems.models.losses import KINDS, LeastSquares, PhaseRetrieval
from adambounds.problems.models.losses.bounded import SQUARED_SLOPE_OVER_LOSS
from adambounds.problems.models.model import (
    build,
    exponential_loss,
    huber,
    least_squares,
    logistic,
    phase_retrieval,
    poisson,
    softmax,
)
from adambounds.problems.models.norm import absolute_bound
from adambounds.problems.models.survey import survey
from adambounds.setting import Setting

exactly = np.vectorize(Fraction, otypes=[object])


def random_model(seed, kind=None, form=np.asarray):
    """Small, often nearly degenerate, and on many scales, as that is where the bounds are tight."""
    random, kind = np.random.default_rng(seed), kind or list(KINDS)[seed % len(KINDS)]
    d = int(random.integers(1, 5))
    n = int(random.integers(d + 1, 14))
    X = random.standard_t(3, (n, d)) * 10 ** random.uniform(-1, 1, d) + random.choice([0, 2])
    z = X @ random.standard_normal(d)
    y = {
        "logistic": np.arange(n) % 2,
        "softmax": np.arange(n) % 3,
        "huber": z + random.standard_cauchy(n),
        "least_squares": z + random.choice([0, 1]) * random.standard_normal(n),
        "poisson": random.poisson(10 ** random.uniform(-1, 2), n),
        "exponential": z > np.median(z),
        "phase_retrieval": z * z * random.choice([1, 100]) + random.choice([0, 1]) * random.random(n),
    }[kind]
    intercept = kind in ("poisson", "exponential") or (kind != "phase_retrieval" and random.random() < 0.3)
    size = (d + intercept) * (min(n, 3) if kind == "softmax" else 1)
    start = random.standard_normal(size) / abs(X).max() if random.random() < 0.5 else None
    options = {"l2": random.choice([0, 0, 1e-3, 1]), "replace": random.random() < 0.5, "intercept": intercept}
    options["scale"] = random.choice([1, 1, 0.3, 32])
    return build(kind, form(X), y, batch=random.integers(1, n + 1), start=start, **options)


@pytest.mark.parametrize("seed", range(70))
def test_the_falsifier_finds_nothing_against_proved_constants(seed):
    model = random_model(seed)
    settings = list(model.settings())
    for setting in (model.setting(), settings[seed * 11 % len(settings)]):
        assert {finding.status for finding in falsify(model, setting, rounds=6).findings} == {"not refuted"}


@pytest.mark.parametrize("seed", range(14))
def test_sparse_data_give_the_constants_of_dense_data(seed):
    first, second = (random_model(seed, form=form) for form in (np.asarray, sparse.csc_matrix))
    expected = {
        name: pytest.approx(float(x), rel=1e-3, abs=1e-6)
        for name, x in first.setting(v_init=1).values.items()
    }
    assert {name: float(x) for name, x in second.setting(v_init=1).values.items()} == expected
    points = np.random.default_rng(0).standard_normal((3, first.d)) / 100
    for method in ("value", "gradient", "variance"):
        assert getattr(second, method)(points) == pytest.approx(getattr(first, method)(points))


@pytest.mark.parametrize("kind", KINDS)
def test_the_falsifier_can_refute_each_model(kind):
    model = random_model(1, kind)
    x = model.setting()
    assert falsify(model, L0=x.L0 / 1000, Lp=x.Lp / 1000, p=x.p, rounds=8).witness
    assert falsify(model, C="1e-9", rounds=8).witness


@pytest.mark.parametrize("seed", range(40))
def test_gap_and_every_noise_bound_hold_with_an_independent_minimum(seed):
    model, random = random_model(seed), np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        best = minimize(model.value, model.start, jac=model.gradient, method="BFGS", tol=1e-12)
        points = best.x + random.standard_normal((400, model.d)) * 10 ** random.uniform(-4, 1, (400, 1))
        points = np.vstack([best.x, points[model.value(points) < 1e100]])
    x = model.setting()
    assert model.value(model.start) - best.fun <= float(x.gap) + 1e-12
    assert np.linalg.norm(model.gradient(model.start)) <= float(x.grad_norm)
    # For the nonconvex model the local minimum may lie above f*, so only 0 is known to lie below.
    gap = np.maximum(model.value(points) - (best.fun if "phase" not in model.loss.title else 0), 0) + 1e-12
    for noise in model.constants.noises:
        A, B, C, rho1 = (float(noise[name]) for name in ("A", "B", "C", "rho1"))
        squared = (model.gradient(points) ** 2).sum(axis=1)
        assert (model.variance(points) <= A * gap**rho1 + (B - 1) * squared + C + 1e-20).all()


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_value_gradient_and_variance_agree_with_differences_and_enumeration(kind, replace):
    X, y = [[1, 2], [3, -1], [-2, 0.5], [-1, -1]], [1, 1, 0, 0]
    model = build(kind, X, y, batch=2, l2=0.1, replace=replace, intercept=True, scale=3)
    theta, steps = np.cos(np.arange(model.d)) / 2, 1e-6 * np.eye(model.d)
    differences = (model.value(theta + steps) - model.value(theta - steps)) / 2e-6
    assert model.gradient(theta) == pytest.approx(differences, rel=1e-7)
    every = itertools.product(range(4), repeat=2) if replace else itertools.combinations(range(4), 2)
    gradients = np.array([model.gradient(theta, list(rows)) for rows in every])
    assert model.variance(theta) == pytest.approx(gradients.var(axis=0).sum(), rel=1e-12)


def test_the_logistic_ratio_is_proved_and_nearly_least():
    """Both slope and loss increase with t. Below -1 the ratio is under e^t, and above 3 under 1/t."""
    grid = [arb(k) / 1024 for k in range(-1024, 3073)]
    ratios = [1 / (1 + (-b).exp()) ** 2 / a.exp().log1p() for a, b in itertools.pairwise(grid)]
    assert all(ratio < arb(SQUARED_SLOPE_OVER_LOSS) for ratio in ratios)
    assert any(ratio > 0.407 for ratio in ratios)


@pytest.mark.parametrize("seed", range(4))
def test_sums_enclose_the_exact_rational_ones(seed):
    random = np.random.default_rng(seed)
    X, y = random.standard_normal((40, 3)) * [1e-9, 1, 1e9] + 1e3, random.random(40)
    start = np.array([1e-3, -1e-3, 1e-18])  # the predictions cancel
    seen = survey(read_design(X), y, PhaseRetrieval(), start, grams=2)
    rows, z = exactly(np.column_stack([X, y])), exactly(X) @ exactly(start)
    residuals = z * z - exactly(y)
    assert (exactly(seen.lengths) >= (exactly(X) ** 2).sum(axis=1)).all()
    for enclosure, truth in [
        (seen.grams[0], rows.T @ rows / 40),
        (seen.grams[1], (rows.T * exactly(seen.lengths)) @ rows / 40),
        (seen.loss, (residuals**2).sum() / 160),
        (seen.gradient, (residuals * z) @ exactly(X) / 40),
    ]:
        assert np.all(exactly(enclosure.lower) <= truth) and np.all(truth <= exactly(enclosure.upper))
        assert np.any(exactly(enclosure.middle) != truth)


def test_roundings_that_all_go_one_way_are_allowed_for():
    """Sparse products add in order, so after a 1 each of thousands of tiny terms is lost entirely."""
    tiny = np.append(1, np.full(4000, 2.0**-27))
    squares = 1 + 4000 * Fraction(2) ** -54
    column, row = (read_design(sparse.csr_array(X)) for X in (tiny[:, None], tiny[None]))
    down = survey(column, -tiny, LeastSquares(), np.zeros(1), grams=1)
    along = survey(row, np.zeros(1), LeastSquares(), tiny)
    for enclosure, truth in [
        (down.gradient[0], squares / 4001),
        (down.grams[0][0, 0], squares / 4001),
        (along.loss, squares**2 / 2),
    ]:
        assert Fraction(float(enclosure.middle)) < truth * (1 - Fraction(1e-13))
        assert truth <= Fraction(float(enclosure.upper))
    assert squares <= Fraction(along.lengths[0]) and squares <= Fraction(absolute_bound(column.matrix))


@pytest.mark.parametrize("seed", range(12))
def test_least_multiple_is_valid_in_exact_arithmetic_and_close(seed):
    random = np.random.default_rng(seed)
    scales = 10 ** random.uniform(-6, 6, 4)
    factors = random.standard_normal((2, 4, 4)) * 10 ** random.uniform(-3, 0, (4, 1)) * scales
    matrix, metric = ((f.T @ f + (f.T @ f).T) / 2 for f in factors)
    t = Fraction(least_multiple(Enclosure.of(matrix), Enclosure.of(metric)))

    def is_positive(multiple):
        rest = multiple * exactly(metric) - exactly(matrix)
        entries = [[fmpq(x.numerator, x.denominator) for x in row] for row in rest]
        return all(fmpq_mat([row[:k] for row in entries[:k]]).det() > 0 for k in range(1, 5))

    assert is_positive(t) and not is_positive(t * Fraction(98, 100))
    metric, t = np.eye(4), Fraction(largest_eigenvalue(Enclosure.of(matrix)))
    assert is_positive(t) and not is_positive(t * Fraction(99999, 100000))


def test_semidefiniteness_is_never_claimed_for_a_matrix_that_may_lack_it():
    assert not is_semidefinite(Enclosure.of([[1, 1], [1, 1 - 1e-16]]))
    assert is_semidefinite(Enclosure(np.eye(2), np.full((2, 2), 0.1)))
    assert not is_semidefinite(Enclosure(np.eye(2), np.full((2, 2), 0.51)))
    assert not is_semidefinite(Enclosure.of([[1, np.nan], [np.nan, 1]]))


def test_an_eigenvalue_is_bounded_for_every_matrix_in_the_enclosure():
    """The identity plus the radius has the eigenvalue 1.3."""
    assert 1.3 <= largest_eigenvalue(Enclosure(np.eye(3), np.full((3, 3), 0.1))) <= 1.31


def test_a_guess_that_is_slightly_too_low_is_raised_above_the_eigenvalue():
    random, too_low = np.random.default_rng(0), 0

    def is_above(t, matrix):
        rest = Fraction(t) * exactly(np.eye(4)) - exactly(matrix)
        entries = [[fmpq(x.numerator, x.denominator) for x in row] for row in rest]
        return all(fmpq_mat([row[:k] for row in entries[:k]]).det() > 0 for k in range(1, 5))

    for _ in range(100):
        factor = random.standard_normal((3, 4)) * 10 ** random.uniform(-4, 4, 4)
        matrix = -(factor.T @ factor + (factor.T @ factor).T)  # its largest eigenvalue is 0, but for rounding
        if np.isfinite(proved := _eigenvalue_bound(Enclosure.of(matrix), 0.0)):
            assert is_above(proved, matrix)
            too_low += not is_above(0, matrix)
    assert too_low


def test_breast_cancer_gets_a_useful_guarantee():
    X, y = load_breast_cancer(return_X_y=True)
    X = np.column_stack([(X - X.mean(axis=0)) / X.std(axis=0), np.ones(len(X))])
    setting = logistic(X, y, batch=32, l2=1e-3).setting(T="1e6")
    L = np.linalg.norm(X, 2) ** 2 / len(X) / 4 + 1e-3
    assert L <= float(setting.L0) + float(setting.Lp) <= L * (1 + 1e-5)
    assert 0.78 <= setting.C <= 0.784 and setting.source == "proved"
    assert setting.C_coord <= "1/32" and setting.C4 <= 0.0723 and setting.gap <= "0.693148"
    assert bound(setting, theorem="sharp").bound <= 0.03
    assert 10**300 < bound(setting.replace(v_init=1), theorem="paper").bound < 10**324
    built_in = logistic(*load_breast_cancer(return_X_y=True), batch=32, standardise=True, intercept=True)
    assert pytest.approx(X, abs=1e-12) == built_in.X


@pytest.mark.parametrize("kind", ["least_squares", "poisson"])
def test_the_chosen_description_is_near_the_best_of_all(kind):
    model = random_model(2, kind)
    every = [s for s in model.settings(T="1e9") if s.p or s.Lp == s.L0]
    least = min(bound(s, theorem="sharp").bound for s in every)
    assert bound(model.setting(T="1e9"), theorem="sharp").bound <= 1.25 * least


def test_best_bound_does_not_depend_on_the_units_of_the_data():
    X = np.random.default_rng(0).standard_normal((60, 3))
    small, large = (phase_retrieval(X, X.sum(axis=1) ** 2 * unit, batch=8) for unit in (1, 1e6))
    first, second = (best_bound(model, T="1e8") for model in (small, large))
    assert float(second.bound / first.bound) == pytest.approx(1e18, rel=0.2)  # gradients scale as y^1.5
    assert float(second.lr / first.lr) == pytest.approx(1e3, rel=0.5)
    assert float(second.setting.v_init / first.setting.v_init) == pytest.approx(1e18, rel=0.7)
    assert second.bound < bound(large.setting(T="1e8"), theorem="sharp").bound / 10
    assert second.setting.source == "proved" and second.as_dict()["results"]["sharp"]["rescaled"]["k"] != "1"
    k, inner = float(second.k), second.inner.setting
    scaled = phase_retrieval(X * k**0.25, large.y * k**0.5, batch=8, start=large.start)  # is k f
    assert falsify(scaled, inner).witness is None


def test_best_bound_for_the_paper_is_the_inner_result_in_the_users_units():
    setting = Setting(L0=500, Lp=500, p=0, C=1e4, gap=1e3, d=1, T="1e6", source="fitted")
    result = best_bound(setting, theorem="paper")
    k, s, inner = float(result.k), float(result.s), bound(result.inner.setting, theorem="paper")
    assert float(result.bound / inner.bound) == pytest.approx((k * s) ** -2)
    assert float(result.alpha_bar / inner.alpha_bar) == pytest.approx(s)
    assert float(inner.setting.v_init) == pytest.approx((k * s) ** 2) and result.setting == setting
    assert "estimate" in result.label and "estimate" in str(result)


def test_large_data_are_not_copied():
    X = np.random.default_rng(0).random((200_000, 30), dtype=np.float32)
    tracemalloc.start()
    least_squares(X, X[:, 0], batch=32, intercept=True, standardise=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


X4 = np.array([[1.0, 2], [3, -1], [0, 1], [2, 2]])


@pytest.mark.parametrize(
    "labels",
    [
        [1, 0, 1, 0],
        [1, -1, 1, -1],
        [2, 1, 2, 1],
        [True, False, True, False],
        ["Yes", "no", " yes", "NO"],
        ["1.0", "0", "1", "0.0"],
        ["10", "9", "10", "9"],
        ["some", "none", "some", "None"],
        ["neg_not", "neg", "neg_not", "neg"],
        pd.Series(["spam", "ham", "spam", "ham"], dtype="category"),
        pd.DataFrame({"y": [1, 0, 1, 0]}, dtype="Int64"),
    ],
)
def test_labels(labels):
    assert logistic(X4, labels, batch=1).y.tolist() == [1, -1, 1, -1]


def test_frames_of_mixed_types_and_degenerate_designs():
    frame = pd.DataFrame({"a": [1, 3, 0, 2], "b": X4[:, 1], "c": [True] * 4, "d": pd.array([0] * 4, "Int64")})
    plain = np.column_stack([X4, np.ones(4), np.zeros(4)])
    assert (
        least_squares(frame, X4[:, 0], batch=2).setting() == least_squares(plain, X4[:, 0], batch=2).setting()
    )
    for X, y in [
        (plain, [0] * 4),
        (0 * X4, [1] * 4),
        (X4 * 1e-200, X4[:, 0]),
        (X4 * 1e29, X4[:, 0]),
        ([2], [1]),
    ]:
        model = least_squares(X, y, batch=1)
        assert falsify(model, model.setting(), rounds=4).witness is None
    assert logistic(X4, [0, 1, 0, 1], batch=4, replace=False).setting().C == 0


@pytest.mark.parametrize(
    ("model", "X", "y", "options", "message"),
    [
        (logistic, X4, [0, 1, 2, 0], {}, r"y = \[0, 1, 2\]: must have exactly two"),
        (logistic, X4, [1, 1, 1, 1], {}, "exactly two"),
        (logistic, X4, ["a", None, "a", None], {}, r"y\[1\] is missing"),
        (logistic, X4, [0, np.nan, 0, np.nan], {}, r"y\[1\] is missing"),
        (logistic, X4, [0, 1], {}, r"y.shape = \(2,\)"),
        (logistic, pd.DataFrame({"a": [1, None]}), [0, 1], {}, r"X\[1, 'a'\] is missing"),
        (
            logistic,
            pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [1.0, 2]}),
            [0, 1],
            {},
            "is missing",
        ),
        (logistic, pd.DataFrame({"a": [1, 2], "town": ["x", "y"]}), [0, 1], {}, r"X\[0, 'town'\] = x"),
        (logistic, pd.DataFrame({"a": [1, 2]}), pd.Series([0, 1], [1, 0]), {}, "different indexes"),
        (logistic, [[1, 2], [3]], [0, 1], {}, "same number of values"),
        (logistic, X4 * 1j, [0, 1, 0, 1], {}, "real number"),
        (logistic, X4 + np.inf, [0, 1, 0, 1], {"standardise": True}, "at most 1e"),
        (logistic, X4, [0, 1, 0, 1], {"batch": 5, "replace": False}, "batch = 5"),
        (logistic, X4, [0, 1, 0, 1], {"l2": -1}, "l2 = -1"),
        (logistic, X4, [0, 1, 0, 1], {"start": [1, 2, 3]}, "d = 2"),
        (poisson, X4, [0, -1, 0, 1], {}, r"y\[1\] = -1.0: must be at least 0"),
        (poisson, [[1], [-1]], [0, 1], {}, "add an intercept"),
        (poisson, X4, [0, 1, 0, 1], {"start": 1000}, "overflows"),
        (exponential_loss, [[1], [1]], [0, 1], {}, "separable"),
        (phase_retrieval, [[1, 2], [2, 4], [3, 6]], [1, 1, 1], {}, "linearly independent"),
        (phase_retrieval, [[1], [np.nan]], [1, 1], {}, "is missing"),
        (phase_retrieval, np.ones((2, 600)), [1, 1], {}, "linearly independent"),
        (logistic, X4, [0, 1, 0, 1], {"start": 1j}, "start = 1j"),
        (logistic, X4, [0, 1, 0, 1], {"scale": 0}, "scale = 0"),
        (logistic, sparse.csr_array(X4), [0, 1, 0, 1], {"standardise": True}, "standardise = True: centring"),
        (logistic, sparse.csr_array([[0, 1], [0, np.nan]]), [0, 1], {}, r"X\[1, 1\] is missing"),
        (logistic, sparse.csr_array([[0, 1], [1e31, 0]]), [0, 1], {}, r"X\[1, 0\] = 1e\+31"),
        (logistic, sparse.csr_array(X4 * 1j), [0, 1, 0, 1], {}, "real number"),
        (logistic, np.ones((0, 2)), [], {}, "at least 1 row"),
        (logistic, None, [0, 1], {}, "X.shape"),
        (softmax, X4, [0.5, 1, 2, 3], {}, "words or whole numbers"),
        (softmax, X4, [1, 1, 1, 1], {}, "from 2 to 1000 classes"),
        (softmax, X4, [0, 1, 2, 3], {"classes": 3}, r"y\[3\] = 3.0: must be a whole number below"),
        (huber, X4, [0, 1, 2, 3], {"threshold": -1}, "threshold = -1"),
    ],
)
def test_bad_input(model, X, y, options, message):
    with pytest.raises(InputError, match=message):
        model(X, y, **{"batch": 2} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"standardize": True}, "mean standardise"), ({"intercept": "no"}, "True or False")],
)
def test_options_are_never_misread(options, message):
    with pytest.raises(InputError, match=message):
        logistic([[1], [2]], [0, 1], batch=1, **options)
