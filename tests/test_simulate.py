"""Reproducibility, workers, failures and bad input."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.sgd import SGD
from adambounds.errors import InputError
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import build
from adambounds.simulation import workers
from adambounds.simulation.rounding import errors_of_run
from adambounds.simulation.simulate import simulate

QUARTIC = Instance("quartic", "gaussian:1")


def columns(result):
    return np.array([result.stationarity, result.max_psi, result.travel])


@pytest.mark.parametrize(
    "instance",
    [
        QUARTIC,
        Instance("cosh", "student:3 + spike:9:0.1", d=11),
        Instance("(x1*x2 - 1)^2 + x3^2", "gaussian:1"),
    ],
)
def test_a_run_depends_only_on_the_seed_and_its_index(instance):
    def run(**options):
        return columns(simulate(instance, T=101, alpha_bar=2, **options))

    everything = run(runs=1100, workers=1)
    assert np.array_equal(everything, run(runs=1100, workers=3))
    assert np.array_equal(everything[:, :1], run(runs=1))
    assert np.array_equal(everything[:, :21], run(runs=21, keep=2, points=[2, 5, 38]))
    assert np.array_equal(everything[:, :24], run(runs=24))  # whole vectors, which are added up another way
    assert len(np.unique([everything[0, :21], run(runs=21, seed=1)[0]])) == 42


class Pickling(ThreadPoolExecutor):
    def submit(self, function, *arguments):
        return super().submit(
            lambda: pickle.loads(pickle.dumps(function(*pickle.loads(pickle.dumps(arguments)))))
        )


@pytest.mark.parametrize("bits", [None, 70])
def test_unfinished_blocks_survive_a_trip_to_another_process(monkeypatch, bits):
    options = {"T": 12, "alpha_bar": 1, "runs": 3, "keep": 2, "bits": bits}
    expected, seen = simulate(QUARTIC, **options), []
    monkeypatch.setattr(workers, "TURN", 0)
    with Pickling(2) as pool:
        found = simulate(QUARTIC, **options, executor=pool, progress=lambda *both: seen.append(both))
    assert np.array_equal(columns(found), columns(expected))
    assert np.array_equal(found.trajectories.theta, expected.trajectories.theta)
    assert len(seen) > 10 and seen == sorted(seen) and seen[-1] == (33, 33)


def wide_model():
    random = np.random.default_rng(0)
    return build("logistic", random.normal(size=(2000, 20)), random.integers(2, size=2000), batch=4, l2=0.1)


def test_a_models_block_travels_without_its_data_and_loses_nothing(monkeypatch):
    class Weighing(Pickling):
        def submit(self, function, plan, job, length):
            sizes.append(len(pickle.dumps(job)))
            return super().submit(function, plan, job, length)

    model, sizes, options = wide_model(), [], {"T": 12, "alpha_bar": 30, "runs": 3}
    expected = simulate(model, **options)
    monkeypatch.setattr(workers, "TURN", 0)
    with Weighing(1) as pool:
        assert np.array_equal(simulate(model, **options, executor=pool).outcome, expected.outcome)
    assert len(sizes) > 10 and max(sizes) < model.X.nbytes / 20


def test_a_dask_cluster_is_sent_the_data_once(monkeypatch):
    distributed = pytest.importorskip("distributed")
    model, options, submitted = wide_model(), {"T": 20, "optimiser": "adam", "runs": 20, "keep": 1}, []
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        submit = client.submit
        monkeypatch.setattr(client, "submit", lambda *x, **y: submitted.append(x[1]) or submit(*x, **y))
        for executor in client, client.get_executor():
            found = simulate(model, **options, executor=executor, workers=2)
            assert np.array_equal(found.outcome, simulate(model, **options).outcome)
    assert len(submitted) >= 6 and len({future.key for future in submitted}) == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_an_interrupt_abandons_an_endless_job(workers):
    def interrupt(done, total):
        assert 0 < done < total
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(QUARTIC, T="1e12", alpha_bar=1, runs=64, workers=workers, progress=interrupt)


def test_memory_does_not_grow_with_T():
    def peak(T):
        tracemalloc.start()
        simulate(Instance("quartic", "gaussian:1", d=4), T=T, alpha_bar=1, runs=16, workers=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1000)
    assert peak(10**6) < peak(1000) + 20_000


def test_the_statistic_has_T_minus_1_terms_and_divides_by_T():
    result = simulate(Instance("quadratic", start=3), T=2, alpha_bar=1, beta1=0, eps=1, runs=1, keep=1)
    assert result.stationarity[0] == 9 / 2 and result.max_psi[0] == 5.5
    assert result.trajectories.theta.ravel() == pytest.approx([3, 3 - 3 / 2**0.5 / (5**0.5 + 1)])


@pytest.mark.parametrize(
    ("instance", "alpha_bar"),
    [
        (Instance("cosh", "gaussian:1"), 1e4),  # the gradient overflows
        (Instance("quadratic", "spike:1e200:0.01"), 1),  # only v does
        (Instance("x - 2*sqrt(x)", "gaussian:1", f_star=-1), 3),  # the iterate leaves the domain
    ],
)
def test_failed_runs_are_kept_and_counted(instance, alpha_bar):
    result = simulate(instance, T=100, alpha_bar=alpha_bar, runs=200)
    assert len(result.stationarity) == 200 and result.failed > 20
    assert result.quantile.high == result.psi_quantile.high == np.inf
    assert "inf" not in str(result.blocks()[1].rows)
    assert f"{result.failed} of 200 runs overflowed" in " ".join(str(result).split())


def test_a_run_outside_the_domain_has_no_stationarity_though_its_gradient_is_finite():
    result = simulate(Instance("x - log(x)", start=2, f_star=1), T=5, optimiser=SGD(10), runs=1)
    assert result.failed == 1 and np.isnan(result.stationarity[0])


def test_any_measure_can_be_estimated():
    result = simulate(Instance("x^2 - 5", "gaussian:1"), T=50, optimiser="sgd", runs=200)
    mean = result.estimate("final_value", "expectation")
    assert mean.low < result.final_value.mean() < mean.high < 0
    with pytest.raises(InputError, match="did you mean mean_norm"):
        result.estimate("meannorm")


def test_runs_frozen_by_an_overflow_vouch_for_no_height_and_no_distance():
    result = simulate(Instance("quadratic", "gaussian:1e200"), T=10, alpha_bar=1, runs=200)
    assert np.isnan(result.max_psi).all() and result.as_dict()["median_distance"] is None


def test_an_unknown_f_star_costs_only_max_psi():
    result = simulate(Instance("sin(x) + cos(pi*x)"), T=50, alpha_bar=1, runs=2)
    assert result.stationarity[0] > 0 and "give f_star" in " ".join(str(result).split())
    with pytest.raises(InputError, match="f_star"):
        result.max_psi  # noqa: B018


def test_lr_is_alpha_bar_over_root_T():
    assert simulate(QUARTIC, T=10_000, lr="0.001", runs=1).alpha_bar == 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"T": None}, "T"),
        ({"T": 1}, "T = 1"),
        ({"T": "1e13"}, "T = 1e13"),
        ({"alpha_bar": 0}, "alpha_bar = 0"),
        ({"alpha_bar": "1e999"}, "alpha_bar"),
        ({"alpha_bar": "papr"}, "did you mean paper"),
        ({"lr": 1}, "together"),
        ({"runs": 0}, "runs = 0"),
        ({"runs": "1e12"}, "runs = 1e12"),
        ({"seed": -1}, "seed = -1"),
        ({"beta1": 1}, "beta1 = 1"),
        ({"eps": "1e-400"}, "eps"),
        ({"delta": 2}, "delta = 2"),
        ({"workers": 0}, "workers = 0"),
        ({"executor": 4}, "executor = 4"),
        ({"keep": 1, "points": [101]}, "points = 101"),
        ({"keep": 10**6, "runs": 10**6}, "keep"),
        ({"constants": {"d": 2}}, "d = 2"),
        ({"constants": {"Lq": 2}}, "Lq"),
        ({"optimiser": "adam"}, "alpha_bar = 1: must not be given beside optimiser"),
        ({"alpha_bar": None, "optimiser": "adma"}, "did you mean adam"),
        ({"alpha_bar": None, "optimiser": Adam}, "must be an Algorithm"),
        ({"alpha_bar": None, "optimiser": Adam(schedule=[1, 1])}, "each of the 99 steps"),
        ({"alpha_bar": None, "optimiser": Adam(kappa="1e-400")}, "kappa"),
        ({"reshuffle": True}, "reshuffle"),
        ({"progress": 3}, "progress = 3"),
        ({"constants": 3}, "constants = 3"),
    ],
)
def test_refuses(options, message):
    with pytest.raises(InputError, match=message):
        simulate(QUARTIC, **{"T": 100, "alpha_bar": 1} | options)


def test_a_gradient_whose_norm_overflows_is_not_clipped_to_nothing():
    instance = Instance("quadratic", "gaussian:1e200", d=2)
    assert simulate(instance, T=10, optimiser=Adam(clip=1), runs=8).failed == 8


def test_the_error_of_a_run_includes_cancellation_that_nudging_cannot_see():
    """The true value is about 1/16. In floats it is 0, here and nearby."""
    result = simulate(Instance("sqrt(1e32 + x^2) - sqrt(1e32 + x^2/2)", start=5e7), T=2, lr=1, runs=1)
    assert result.final_value[0] == 0 and errors_of_run(result.plan, 0).value > 1 / 16
