"""What a model's setting carries, the constants of single coordinates, and sparse and wide data."""

import copy
import importlib
import pickle
import tracemalloc
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine

from adambounds.arithmetic.exact import exact
from adambounds.bounds.questions import bound
from adambounds.cli import main
from adambounds.cli.constants import ModelName
from adambounds.errors import InputError
from adambounds.experiments.fitting import fit
from adambounds.problems.conversions import rescaled
from adambounds.problems.falsify import falsify
from adambounds.problems.instance import Instance
from adambounds.problems.models.losses import KINDS
from adambounds.problems.models.model import build, huber, least_squares, logistic, softmax
from adambounds.problems.models.norm import absolute_bound, block_bound
from adambounds.setting import BY_COORDINATE, load_setting

X4, Y4 = np.array([[1.0, 2], [3, -1], [0, 1], [2, 2]]), [1, 0, 1, 0]
PREPARED = {"batch": 32, "standardise": True, "intercept": True}


def curvature(setting):
    return float(setting.L0) + float(setting.Lp)


@pytest.fixture(scope="module")
def campaign():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        return importlib.import_module("model_campaign")


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("kind", ["softmax", "huber", "logistic"])
def test_an_independent_check_finds_nothing_on_awkward_data(campaign, kind, is_sparse):
    for seed in range(12):
        model, reference = campaign.awkward_model(kind, seed, is_sparse)
        assert not set(campaign.violations(model, reference, np.random.default_rng(seed))), seed


def test_the_independent_check_catches_constants_for_a_smaller_loss(campaign):
    caught = set()
    for seed in range(8):
        model, reference = campaign.awkward_model("huber", seed, is_sparse=False)
        reference.scale *= 1.5
        caught |= set(campaign.violations(model, reference, np.random.default_rng(seed)))
    assert caught >= {"L", "gap", "grad_norm", "C", "C_coord", "C4", "G_coord", "G_sample"}


def test_the_constants_of_coordinates_are_those_of_their_definition():
    X, y = load_iris(return_X_y=True)
    model = softmax(X, y, l2="1/4", start=2, **PREPARED)
    ends = np.hstack([np.where(y[:, None] == k, -model.X, model.X) for k in range(3)])
    low, high = np.minimum(ends, 0), np.maximum(ends, 0)

    def moment(centre, power):
        return np.maximum((low - centre) ** power, (high - centre) ** power).mean(axis=0)

    variances = np.min([moment(centre, 2) for centre in np.linspace(-1, 1, 1001)], axis=0)
    total = min(variances.sum(), 2 * 5)  # the five columns have a mean square of 1
    fourth = np.maximum(moment(low.mean(axis=0), 4), moment(high.mean(axis=0), 4)).sum()
    expected = {
        "C": total / 32,
        "C_coord": variances.max() / 32,
        "C4": (fourth + 3 * 31 * min(variances @ variances, variances.max() * total)) / 32**3,
        "G_coord": max(-low.mean(axis=0).min(), high.mean(axis=0).max()) + 0.5,
        "G_sample": abs(ends).max() + 0.5,
        "G_slope": 0.25,
    }
    setting = model.setting()
    assert {name: float(setting.values[name]) for name in expected} == pytest.approx(expected, rel=1e-3)
    assert (setting.p, setting.A, setting.B) == (0, 0, 1)


def test_the_noise_may_sit_in_one_coordinate():
    setting = logistic([[1, 0, 0], [1, 0, 0]], [0, 1], batch=1).setting()
    assert 1 <= setting.C_coord <= setting.C <= 1.00001


@pytest.mark.parametrize(("k", "s"), [(100, 0.125), (0.25, 4)])
def test_rescaled_constants_are_those_of_the_rescaled_model(k, s):
    model = huber(X4, Y4, batch=2, l2=0.5, start=1)
    image = huber(X4 * s, Y4, batch=2, l2=0.5 * k * s * s, start=1 / s, scale=k).setting()
    found = rescaled(model.setting().given(), exact(k), exact(s))
    for name in ("L0", "C", "gap", "grad_norm", "ridge", *BY_COORDINATE):
        assert float(found[name]) == pytest.approx(float(image.values[name]), rel=1e-4)
    assert "start" not in found


def test_a_setting_knows_its_start_and_ridge_and_a_model_can_change_them():
    model = softmax(X4, [0, 1, 2, 0], batch=2, intercept=True)
    assert (model.setting().start, model.setting().ridge) == ((0,), 0)
    changed, direct = (
        make(start=np.arange(9), l2="0.1", batch=3, replace=False)
        for make in (model.changed, lambda **options: softmax(X4, [0, 1, 2, 0], intercept=True, **options))
    )
    assert changed.setting() == direct.setting() != model.setting()
    assert all(s.start == tuple(range(9)) and s.ridge == exact("0.1") for s in changed.settings())
    assert fit(logistic(X4, Y4, batch=2, start=[1, 2], l2=1), T=20).setting().start == (1, 2)
    with pytest.raises(InputError, match="changed"):
        model.setting(start=1)
    with pytest.raises(InputError, match="unknown keyword"):
        model.changed(intercept=False)


@pytest.mark.parametrize("unit", [1e-12, 1e6])
def test_the_chosen_v_init_is_as_good_as_a_tuned_one_in_any_units(unit):
    X, y = load_diabetes(return_X_y=True)
    cancer, wine = load_breast_cancer(return_X_y=True), load_wine(return_X_y=True)
    for model in (
        least_squares(X / unit, y * unit**2, batch=32),
        logistic(cancer[0] * unit, cancer[1], batch=32),
        softmax(*wine, scale=unit, **PREPARED),
    ):
        setting = model.setting(T=2000)
        tuned = bound(setting, theorem="sharp", tune="v_init")
        assert bound(setting, theorem="sharp").bound <= 1.2 * tuned.bound
    assert not bound(setting, theorem="sharp").vacuous
    assert model.setting(v_init=3).v_init == 3


@pytest.mark.parametrize("intercept", [True, False])
def test_a_constant_column_is_standardised_too(intercept):
    X = np.column_stack([np.full(6, 2020), [1.5, 0.25, 2.75, 0.5, 1, 0.75], np.full(6, -0.1)])
    model = logistic(X, [1, 0, 1, 0, 0, 1], batch=2, standardise=True, intercept=intercept)
    assert curvature(model.setting()) == pytest.approx(0.25, rel=1e-4)
    assert (model.X == 1).all(axis=0).sum() == 1


def test_tensors_of_any_float_type_and_layout():
    torch = pytest.importorskip("torch")
    expected = least_squares(X4, Y4, batch=2, start=[0.5, 3]).setting()
    for dtype in (torch.bfloat16, torch.float16):
        X, y, start = (torch.tensor(x, dtype=dtype, requires_grad=True) for x in (X4, Y4, [[0.5, 3]]))
        assert least_squares(X, y, batch=2, start=start).setting() == expected
        assert least_squares(X.to_sparse(), y, batch=2, start=start).setting() == expected


def test_softmax_and_huber_are_torchs_losses_with_its_order_of_parameters():
    torch = pytest.importorskip("torch")
    labels, reals = torch.tensor([0, 3, 1, 0]), torch.tensor([[0.0], [9], [1], [-9]], dtype=torch.float64)
    for model, y, loss in (
        (softmax(X4, labels, batch=1, classes=4, intercept=True), labels, torch.nn.CrossEntropyLoss()),
        (huber(X4, reals, batch=1, threshold=2, intercept=True), reals, torch.nn.HuberLoss(delta=2)),
    ):
        module = torch.nn.Linear(2, model.outputs, dtype=torch.float64)
        value = loss(module(torch.tensor(X4)), y)
        gradient = torch.cat([g.ravel() for g in torch.autograd.grad(value, list(module.parameters()))])
        theta = torch.nn.utils.parameters_to_vector(module.parameters()).detach().numpy()
        assert model.value(theta) == pytest.approx(value.item())
        assert model.gradient(theta) == pytest.approx(gradient.numpy())


@pytest.mark.parametrize("seed", range(8))
def test_each_bound_on_the_norm_holds_and_is_tight_where_it_should_be(seed):
    random = np.random.default_rng(seed)
    X = random.standard_t(3, (40, 25)) * (random.random((40, 25)) < 0.3) * 10.0 ** random.integers(-20, 20)
    truth = np.linalg.norm(X, 2) ** 2
    assert truth <= absolute_bound(sparse.csr_array(X)) <= 1.1 * np.linalg.norm(abs(X), 2) ** 2
    assert truth <= block_bound(sparse.csr_array(X), 7) <= 4 * truth
    assert truth <= block_bound(X, 25) <= truth * (1 + 1e-6)


def test_signed_sparse_data_are_not_left_to_the_bound_on_their_absolute_values():
    random = np.random.default_rng(0)
    X = random.standard_normal((700, 600)) * (random.random((700, 600)) < 0.05)
    truth = np.linalg.norm(X, 2) ** 2 / 700
    assert truth <= curvature(huber(sparse.csr_array(X), np.ones(700), batch=1).setting()) <= 1.3 * truth


def test_repeated_cells_of_a_sparse_matrix_are_added_and_the_matrix_is_left_alone():
    X = sparse.csr_array(([1.0, 1, 1], [0, 0, 1], [0, 2, 3]), shape=(2, 2))
    assert logistic(X, [0, 1], batch=1).setting() == logistic([[2, 0], [0, 1]], [0, 1], batch=1).setting()
    assert X.nnz == 3


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "phase_retrieval"])
def test_wide_data_take_little_memory_and_their_constants_survive(kind):
    random = np.random.default_rng(0)
    wide, y = random.standard_normal((6, 600)), np.arange(6) % 2
    model = build(kind, wide, y, batch=2, l2=0.1)
    assert falsify(model, model.setting(), rounds=1).witness is None
    X = sparse.diags_array([1.0, -0.5], offsets=[0, 1], shape=(20_000, 20_000))
    tracemalloc.start()
    build(kind, X, np.resize(y, 20_000), batch=2, intercept=kind == "poisson").setting()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * X.nnz


def test_the_command_offers_every_loss():
    assert [name.replace("-", "_") for name in get_args(ModelName)] == list(KINDS)


def test_the_command_reads_classes_and_thresholds_and_says_what_it_passed_over(tmp_path, capsys):
    data, saved = tmp_path / "data.csv", tmp_path / "setting.toml"
    data.write_text("name,town,dose,y\na,u,1.5,2\n\n# checked\nb,v,0.25,0\nc,u,3,1\n")
    common = ["constants", str(data), "--batch", "2", "--drop", "name,town", "-o", str(saved)]
    X, y = [1.5, 0.25, 3], [2, 0, 1]
    assert main([*common, "--model", "softmax", "--start", "1,-2,3"]) == 0
    assert load_setting(saved) == softmax(X, y, batch=2, start=[1, -2, 3]).setting()
    assert "# passed over: " in saved.read_text() and "passed over: nothing" not in saved.read_text()
    assert main([*common, "--model", "huber", "--threshold", "0.5"]) == 0
    assert load_setting(saved) == huber(X, y, batch=2, threshold=0.5).setting()
    assert main([*common, "--model", "poisson", "--threshold", "0.5"]) == 2
    assert "needs --model huber" in capsys.readouterr().err


def test_a_setting_cannot_be_told_of_a_start_or_a_ridge_that_its_constants_are_not_for():
    model, instance = build("huber", np.eye(2), [0, 1], batch=1), Instance("x^2", d=2)
    fitted = fit(model, T=10, runs=1, calibration=1)
    for problem in (model, instance, fitted):
        assert problem.setting(d=2, ridge=0).d == 2
        for name in ("start", "d") if problem is instance else ("start", "d", "ridge"):
            with pytest.raises(InputError, match=f"^{name}"):
                problem.setting(**{name: 5})


@pytest.mark.parametrize("form", ["coo", "csr"])
def test_duplicate_sparse_entries_are_summed_unless_their_type_makes_the_sum_ambiguous(form):
    def with_entries(entries):
        X = sparse.csr_array((entries, [0, 0, 1], [0, 2, 3]))
        return logistic(X.tocoo() if form == "coo" else X, [0, 1], batch=1)

    assert with_entries(np.int8([60, 60, 0])).X.toarray().tolist() == [[120, 0], [0, 0]]
    for entries in (np.int8([100, 100, 3]), np.ones(3, bool)):
        with pytest.raises(InputError, match="duplicate entries"):
            with_entries(entries)


def test_softmax_does_not_merge_labels_that_differ_in_case():
    with pytest.raises(InputError, match=r"\[A, a, ...\]: these may be one class or two"):
        softmax(np.eye(4), ["a", "A", "b", "c"], batch=2)
    assert softmax(np.eye(4), ["a", "a ", "B", "c"], batch=2).outputs == 3


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.float32, sparse.csr_array])
def test_a_change_to_any_cell_of_the_users_array_is_noticed(form):
    random = np.random.default_rng(0)
    X = form(random.standard_normal((5000, 3)) * [1e-9, 1, 1e9])
    model = least_squares(X, np.ones(5000), batch=2, intercept=True)
    for row, column in zip(random.integers(5000, size=6), [0, 1, 2] * 2, strict=True):
        before = X[row, column]
        X[row, column] *= 1.000001
        with pytest.raises(InputError, match="changed in place"):
            model.setting()
        X[row, column] = before
    assert model.setting().source == "proved"


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("factor", [-1, 2, 1 + 2**-52])
def test_a_change_is_noticed_beside_a_huge_cell_and_in_pairs(form, factor):
    model = least_squares(X := form([[1e25], [1.0], [1.0]]), np.ones(3), batch=2)
    X[1, 0] = X[2, 0] = factor
    with pytest.raises(InputError, match="changed in place"):
        model.setting()


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("rows", [slice(4500), slice(None, None, -2)])
def test_a_copy_of_a_model_is_not_taken_for_a_change(order, rows):
    X = np.array(np.random.default_rng(0).standard_normal((5000, 3)), order=order)[rows]
    model = least_squares(X, np.ones(len(X)), batch=2)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.setting() == model.setting()
