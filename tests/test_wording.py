"""The words around a bound name its own algorithm, statistic and stepsize, wherever it is shown."""

import pytest

import adambounds as ab
from adambounds.arithmetic.exact import exact
from adambounds.errors import InputError

SMOOTH = ab.Setting.preset("smooth")
RMSPROP = {"theorem": "stock", "bias_correction": False, "digits": 2}


def words(result):
    return " ".join(str(result).split())


def drawn(result):
    """The title, the note, the vertical label and the legend of the first picture, as plain words."""
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = ab.plot(result, figure.subplots())
    texts = [ax.get_title("left"), *(text.get_text() for text in ax.texts), ax.get_ylabel()]
    return " ".join(" ".join(texts).split())


def test_a_bound_for_rmsprop_is_never_said_to_be_for_adam():
    setting = SMOOTH.replace(beta1=0)
    result, table = ab.bound(setting, **RMSPROP), ab.table(setting, vary={"T": "1e6"}, **RMSPROP)
    for text in (words(result), words(table), words(ab.recheck(result.certificate)), drawn(table)):
        assert "For RMSprop (" in text
        assert "stock Adam" not in text
    assert "lr = 0.001 and beta2 = 0.999 unless stated" in words(table)  # RMSprop's own defaults differ
    assert table.as_dict()["cells"][0]["results"]["stock"]["algorithm"] == "RMSprop"


@pytest.mark.parametrize(("theorem", "name"), [("sgd", "beta1"), ("sgd", "eps"), ("stock", "v_init")])
def test_no_algorithm_is_shown_with_the_hyperparameter_of_another(theorem, name):
    result = ab.bound(SMOOTH, theorem=theorem, digits=2)
    assert result.text(name) is None
    assert f"{name} =" not in words(ab.recheck(result.certificate))
    with pytest.raises(InputError, match=f"{name}: is not a hyperparameter for theorem = {theorem}"):
        ab.table(SMOOTH, vary={name: "0.1,0.5"}, theorem=theorem)
    assert len(ab.table(SMOOTH, vary={name: "0.1,0.5"}, theorem="all")) == 8


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"theorem": "stock", "tune": "lr,beta2"}, "beta2 = tuned at each point, lr = tuned at each point"),
        ({"theorem": "sharp"}, "lr = chosen at each point."),
        ({"theorem": "all"}, "lr = chosen at each point for paper, sharp, sgd."),
        ({"theorem": "sgd", "lr": "0.01"}, "lr = 0.01."),
        ({"theorem": "sgd", "target": "0.1"}, "Each bound is at its own T"),
    ],
)
def test_a_caption_says_what_its_columns_leave_out(options, said):
    assert said in " ".join(ab.table(SMOOTH, vary={"d": "1"}, columns="bound", **options).caption())


def test_a_table_claims_no_one_criterion_if_its_cells_pick_their_own():
    data = ab.table(SMOOTH, vary={"p": "0,0.1"}, theorem="stock", digits=2).as_dict()
    assert [cell["results"]["stock"]["criterion"] for cell in data["cells"]] == ["expectation", "probability"]
    assert data["inputs"]["criterion"] is None


def test_a_weighted_mean_is_not_called_weaker_than_the_mean_square():
    """It is not: gradients of 1 at a tenth of the steps, which hold all the weight, give 1 against 0.1."""
    result = ab.bound(SMOOTH, theorem="stock", schedule="cosine", digits=2)
    assert "weaker" not in result.verdict()
    latex = ab.export(result, "latex")
    assert latex.count(r"\sum_{t\leq T}") == 2
    assert r"sum\_" not in latex


def test_a_repr_can_be_typed_back_in():
    found = ab.horizon(SMOOTH, theorem="sharp", target="0.1", tune="v_init", digits=2)
    numbers = repr(found).partition(": ")[2].partition(", on ")[0]
    shown = dict(pair.split(" = ") for pair in numbers.split(", "))
    again = ab.bound(
        SMOOTH.replace(T=shown["T"], v_init=shown["v_init"]), theorem="sharp", alpha_bar=shown["alpha_bar"]
    )
    assert again.printed_bound <= exact(shown["bound"])
    assert found.as_dict()["inputs"]["tune"] == ["v_init"]
    assert "on the square of the mean gradient norm, in expectation" in repr(
        ab.bound(SMOOTH, theorem="stock")
    )
    assert "(8e319 at the stepsize as rounded)" in repr(ab.bound(SMOOTH, theorem="paper", digits=1))


def test_csv_calls_a_vacuous_bound_vacuous():
    assert "vacuous,yes,no" in ab.export(ab.bound(SMOOTH, digits=2), "csv").splitlines()
    assert "vacuous" not in ab.export(ab.bound(SMOOTH, theorem="sgd"), "csv")


def test_a_comparison_shows_all_that_its_bounds_need():
    others = [ab.Adam(betas=(0, "0.99")), ab.Adam(schedule="cosine"), "rmsprop"]
    comparison = ab.compare(SMOOTH, beta1=0, tune="", optimisers=others)
    assert [entry.name for entry in comparison][-3:] == [
        "Adam at lr = 0.001, beta1 = 0, beta2 = 0.99",
        "Adam at lr = 0.001, schedule = cosine",
        "RMSprop at lr = 0.01",
    ]
    rows = {row[0]: row for row in comparison.blocks()[1].rows}
    assert rows["Adam (stock bound)"][2].startswith("beta1=0, ")
    assert "L0 = 0.5, Lp = 0.5, p = 0, A = 0, B = 1, C = 1," in words(comparison)
    _, lr, _, _, printed = rows["Algorithm 1 (paper's bound)"]
    again = ab.bound(SMOOTH.replace(beta1=0), theorem="paper", lr=lr)
    assert again.printed_bound <= exact(printed.removesuffix(", vacuous"))


def test_runs_name_their_optimiser_in_full_and_do_not_blame_a_theorem_for_false_constants():
    bowl = ab.Instance("x^2/2", "gaussian:1")
    runs = ab.simulate(bowl, T=100, runs=8, optimiser=ab.Adam(betas=(0, "0.99")))
    assert "optimiser = Adam, lr = 0.001, beta1 = 0, beta2 = 0.99" in words(runs)
    assert not runs.caveat
    false = ab.simulate(bowl, T=100, runs=8, optimiser="sgd", constants={"C": "0.001"})
    assert "The constants are REFUTED" in words(false)
    assert "The constants are REFUTED" in drawn(false)


def test_a_witness_to_the_paper_is_at_a_stepsize_that_can_be_typed():
    setting = SMOOTH.replace(T=100)
    found = ab.witness(setting, theorem="paper", effort="1e-4")
    assert str(found.alpha_bar) == "5.075e-136"
    assert ab.bound(setting, theorem="paper", lr=found.lr).printed_bound <= found.bound
    assert "At 99.95% confidence, no theorem" in found.verdict()


def test_a_picture_of_horizons_calls_them_sufficient_and_cuts_no_hyperparameter():
    awkward = dict.fromkeys(("C", "C_coord", "C4", "G_coord", "G_sample", "G_slope"), "1.234567890123456789")
    table = ab.table(
        SMOOTH.replace(**awkward), vary={"d": "1"}, theorem="stock", target=1, schedule="cosine", digits=1
    )
    text = drawn(table)
    assert text.startswith("Steps that suffice")
    assert "weighted by the learning rate, in expectation" in text
    assert "cosine" in text


@pytest.mark.parametrize("stepsize", ["lr", "alpha_bar"])
def test_no_horizon_is_given_for_a_stepsize_that_the_paper_does_not_admit(stepsize):
    result = ab.horizon(SMOOTH, theorem="paper", target="0.001", **{stepsize: "0.001"})
    assert (result.guaranteed, result.T, result.fields()["T"]) == (False, None, None)
    assert "the stepsize is too large" in words(result)
