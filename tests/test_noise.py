"""Each law against its distribution, tails included, on the variates that the kernel draws."""

import numpy as np
import pytest
from scipy import stats

from adambounds.errors import InputError
from adambounds.problems.backends import ARRAYS
from adambounds.problems.instance import Instance
from adambounds.problems.noise import Query
from adambounds.simulation.compiler.streams import next_word, seed_streams
from adambounds.simulation.draws import tables
from adambounds.simulation.engines import variates


def sample(noise, slope=0.0, steps=64, runs=2**15):
    """The noise of each step and run."""
    instance, total = Instance("quadratic", noise), np.zeros((steps, runs))
    for law, drawn in zip(instance.noise, variates(instance, steps, runs)[..., 0], strict=True):
        numbers, memory = [float(number) for number in law.numbers], np.zeros(runs)
        for step in range(steps):
            added, memory = law.noise(ARRAYS, numbers, drawn[step], Query(slope, step + 1, memory))
            total[step] += added
    return total


def assert_share(hits, probability):
    assert stats.binomtest(int(hits.sum()), hits.size, probability).pvalue > 1e-4


def signed_pareto(q):
    return np.where(q < 0.5, -1, 1) * stats.pareto(2.5, scale=2).isf(2 * np.minimum(q, 1 - q))


@pytest.mark.parametrize(
    ("noise", "inverse"),
    [
        ("gaussian:2", stats.norm(0, 2).ppf),
        ("student:3", stats.t(3).ppf),
        ("student:1.5:4", stats.t(1.5, scale=4).ppf),
        ("student:1e9", stats.norm.ppf),
        ("pareto:2.5:2", signed_pareto),
        ("multiplicative:0.5", stats.norm(0, 1.5).ppf),
        ("gaussian:3 + gaussian:4", stats.norm(0, 5).ppf),
    ],
)
def test_continuous_laws(noise, inverse):
    draws = sample(noise, slope=3.0)
    tail = 10.0 ** np.arange(-5, -1)
    levels = np.r_[tail, np.linspace(0.03, 0.97, 40), 1 - tail[::-1]]
    counts = np.histogram(draws, np.r_[-np.inf, inverse(levels), np.inf])[0]
    assert stats.chisquare(counts, np.diff(np.r_[0, levels, 1]) * draws.size).pvalue > 1e-4
    large = abs(draws) > inverse(np.array(0.9))
    for first, second in (
        (large[::2], large[1::2]),
        (large[:, ::2], large[:, 1::2]),
        (large[:32], large[32:]),
    ):
        assert_share(first & second, 0.04)  # independent between steps and between runs
    assert_share(draws[::2] * draws[1::2] > 0, 0.5)


TABLED = [
    ("gaussian:2", stats.norm(0, 2)),
    ("student:2.1:3", stats.t(2.1, scale=3)),
    ("student:5", stats.t(5)),
    ("student:1e300", stats.norm()),
    ("pareto:2.01", stats.pareto(2.01)),
    ("pareto:1e6:7", stats.pareto(1e6, scale=7)),
]


def tabled(noise, within):
    """The table's variates at these places in each piece, by octave, sign and piece; and their tail."""
    octaves, pieces = np.arange(-51, 0)[:, None, None, None], np.arange(64)[:, None]
    cubics = tables(Instance("quadratic", noise).noise).reshape(64, 2, 64, 4, 1)[12:63]
    share = (pieces + within) / 64
    u = 2.0**octaves * (1 + (np.arange(2)[:, None, None] + share) / 2)
    return sum(cubics[..., k, :] * u**k for k in range(4)), 2.0**octaves * (1 + share)


@pytest.mark.parametrize(("noise", "law"), TABLED)
def test_the_tables_are_accurate_to_the_last_tail(noise, law):
    variates, tail = tabled(noise, np.array([0, 0.37, 1]))
    size = law.isf(tail if noise.startswith("pareto") else tail / 2)
    np.testing.assert_allclose(variates, size * [[[1]], [[-1]]], rtol=1e-9, atol=2e-10)
    np.testing.assert_allclose(variates[:, 0], -variates[:, 1], rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("noise", [noise for noise, _ in TABLED])
def test_the_tables_keep_within_the_proved_moments(noise):
    nodes, weights = np.polynomial.legendre.leggauss(7)  # exact for the fourth power of a cubic
    variates, _ = tabled(noise, (1 + nodes) / 2)
    chances = 2.0 ** np.arange(-51, 0)[:, None, None, None] / 128 * weights / 2
    (law,) = Instance("quadratic", noise).noise
    for power, proved in ((2, law.moments().constant), (4, law.moments().fourth)):
        if proved is not None:
            assert 0.15 * proved < (chances * variates**power).sum() < proved  # far tails hold the rest


def test_the_kernel_inverts_its_own_stream():
    state = seed_streams(3, range(4096), 1)[:, 0]
    u = ((state[0] + state[3] >> 12) + 0.5) * 2.0**-52
    mantissa, exponent = np.frexp(u)
    is_upper, share = np.divmod(4 * mantissa - 2, 1)
    expected = (1 - 2 * is_upper) * stats.t(3).isf(np.ldexp(1 + share, exponent - 2))
    drawn = variates(Instance("quadratic", "student:3"), 1, 4096, seed=3)
    np.testing.assert_allclose(drawn.ravel(), expected, rtol=1e-9, atol=2e-10)


def test_spikes():
    draws = sample("spike:7:1e-4")
    assert set(np.unique(draws)) == {-7, 0, 7}
    assert_share(draws == 7, 5e-5)
    assert_share(draws == -7, 5e-5)


def test_the_staircase_oracle_is_59():
    answers = 5 + sample("staircase", slope=5.0, steps=4)
    assert set(np.unique(answers)) == {-5, 45}
    assert_share(answers == 45, 1 / 5)
    assert not sample("staircase", slope=1.9, steps=2).any()
    assert Instance("quadratic", "staircase").variances(np.array([5.0])) == 4 * 5**3 - 3 * 5**2 - 5**2


def test_an_ambush_strikes_once_and_stays_unbiased():
    draws = sample("ambush:9:0.1:5:2", steps=8)
    assert set(np.unique(draws[:5])) == {-2, -1, 2, 9} and set(np.unique(draws[5:])) == {-2, 2}
    assert (draws == 9).sum(axis=0).max() == 1
    assert_share((draws == 9).any(axis=0), 1 - 0.9**5)
    assert abs(draws.mean(axis=1)).max() < 0.07


@pytest.mark.parametrize(
    ("noise", "variance"),
    [
        ("student:2.1:3", stats.t(2.1, scale=3).var()),
        ("pareto:3:2", stats.pareto(3, scale=2).moment(2)),
        ("spike:10:0.02 + gaussian:2", 6),
    ],
)
def test_second_moments(noise, variance):
    assert float(Instance("quadratic", noise, d=3).setting().C) == pytest.approx(3 * variance)


def ambush_moment(power):
    return max(0.1 * 9**power + 0.9 * 1**power, 2**power)


@pytest.mark.parametrize(
    ("noise", "second", "fourth"),
    [
        ("none", 0, 0),
        ("gaussian:3 + gaussian:4", 25, stats.norm(0, 5).moment(4)),
        ("student:5:2", stats.t(5, scale=2).var(), stats.t(5, scale=2).moment(4)),
        ("pareto:6:2", stats.pareto(6, scale=2).moment(2), stats.pareto(6, scale=2).moment(4)),
        (
            "spike:10:0.02 + gaussian:2",
            6,
            0.98 * stats.norm(0, 2).moment(4) + 0.02 * stats.norm(10, 2).moment(4),
        ),
        ("ambush:9:0.1:5:2", ambush_moment(2), ambush_moment(4)),
        ("student:4 + gaussian:1", 3, None),
        ("pareto:4", 2, None),
        ("gaussian:1 + multiplicative:0.1", None, None),
        ("staircase", None, None),
    ],
)
def test_moments_of_single_coordinates(noise, second, fourth):
    setting = Instance("quadratic", noise, d=3).setting()
    for found, expected in ((setting.C_coord, second), (setting.C4, fourth and 3 * fourth)):
        assert found is None if expected is None else float(found) == pytest.approx(expected, rel=1e-9)


def test_the_second_moment_of_mixed_oracles_is_an_upper_bound():
    instance = Instance("quadratic", "staircase + multiplicative:2 + gaussian:1", d=2)
    h, c = np.random.default_rng(0).normal(size=(2, 999)) * np.geomspace(0.01, 100, 999), instance.setting()
    norm = np.linalg.norm(h, axis=0)
    assert np.all(
        norm**2 + instance.variances(h.T).sum(axis=1) <= float(c.B) * norm ** float(c.rho2) + float(c.C)
    )


@pytest.mark.parametrize("noise", ["student:2", "pareto:1.5"])
def test_infinite_variance_has_no_setting(noise):
    with pytest.raises(InputError, match="infinite variance"):
        Instance("quadratic", noise).setting()


def test_xoshiro_gives_its_authors_sequence():
    state = [np.uint64([k]) for k in (1, 2, 3, 4)]
    words = [int(next_word(state, 1, scrambled=True)[0]) for _ in range(4)]
    assert words == [41943041, 58720359, 3588806011781223, 3591011842654386]


def test_no_two_streams_start_alike():
    states = np.array([seed_streams(seed, range(500), 20) for seed in (0, 1, 2**70)])
    assert len(np.unique(states)) == states.size
