"""Witnesses: membership of the class, forced runs against plain ones, and the command."""

import json
import math
import random
from dataclasses import replace
from itertools import pairwise

import mpmath
import numpy as np
import pytest
from scipy.stats import binom, ks_2samp

from adambounds.algorithms.adam import Adam
from adambounds.cli import main
from adambounds.errors import InputError
from adambounds.problems.backends import ARRAYS
from adambounds.problems.noise import Query
from adambounds.setting import Setting
from adambounds.simulation.simulate import simulate
from adambounds.simulation.witness import valley
from adambounds.simulation.witness.find import lower_limit, lower_mean, witness
from adambounds.simulation.witness.forced import event_probability, forced_runs
from adambounds.simulation.witness.shapes import LAYOUTS, Recipe, build, floats
from adambounds.simulation.witness.trap import Trap
from adambounds.theorems.claims import SQUARED_MEAN, Claim

SMOOTH = Setting.preset("smooth", T=10_000)
GROWING = Setting(L0=1, Lp=2, p=1, A=1, rho1="1/2", B=2, rho2="3/2", C=1, gap=3, d=4, T=60, delta="0.2")
BOWL = Trap(((-2.0, -2.0), (0.0, 0.0), (2.0, 2.0)), copies=1, spike=10.0, chance=0.01, uphill=0.5)
LEANING = Trap(((-1.0, -0.5), (0.0, 0.5), (0.5, 1.0)), copies=1, spike=2.0, chance=0.25, uphill=0.5)
SKEWED = replace(BOWL, spike=0.0, chance=1.0, uphill=0.8, sd=0.5)  # the noise is -1/4 or 1


def on_a_grid(trap):
    """Points, phi' and phi, by plain quadrature."""
    knots, slopes = np.transpose(trap.knots)
    points = np.unique([np.linspace(a, b, 200) for a, b in pairwise(knots)])
    points = np.concatenate([[points[0] - 1e3], points, [points[-1] + 1e3]])
    h = np.interp(points, knots, slopes)
    f = np.concatenate([[0], np.cumsum(np.diff(points) * (h[1:] + h[:-1]) / 2)])
    return points, h, f - f.min()


def plain_runs(trap, x, alpha_bar, runs):
    """Unforced runs from the trap's description alone: S, max F(z_t), and whether the iterate left 0."""
    rng, (points, slopes, values), k, q = np.random.default_rng(5), on_a_grid(trap), trap.copies, trap.uphill
    theta, m, total, v = *np.zeros((3, runs)), np.full(runs, x.v_init)
    top = k * np.interp(theta, points, values)
    for _ in range(int(x.T) - 1):
        h, f, u = (
            np.interp(theta, points, slopes),
            k * np.interp(theta, points, values),
            rng.random((2, runs)),
        )
        variance = (x.A * f**x.rho1 + x.B * (k * h * h) ** (x.rho2 / 2) + x.C) / k - h * h
        g = h + np.copysign(variance**0.5, h) * np.where(
            u[0] < q, -((1 / q - 1) ** 0.5), (q / (1 - q)) ** 0.5
        )
        if trap.chance < 1:
            sign = np.where(2 * u[1] - 1 < h / (trap.chance * trap.spike), 1, -1)
            g = np.where(theta == 0, sign * trap.spike * (u[0] < trap.chance), g)
        v += (g * g - v) / x.T
        m += (1 - x.beta1) * (g - m)
        before, theta = theta, theta - alpha_bar / math.sqrt(x.T) * m / (np.sqrt(v) + x.eps)
        z = (theta - x.beta1 * before) / (1 - x.beta1)
        total, top = total + k * h * h, np.maximum(top, k * np.interp(z, points, values))
    return total / x.T, top, theta != 0


@pytest.mark.parametrize(
    ("setting", "recipe"),
    [
        (SMOOTH.replace(T=60), Recipe("rebound", 2.5)),
        (GROWING, Recipe("ridge", 1.5, lean=0.5, odds=1, copies=1)),
        (GROWING.replace(rho1=0, rho2=2, beta1=0), Recipe("slide", 600, odds=-2, copies=9)),
    ],
)
def test_forced_runs_are_plain_runs_given_the_spike(setting, recipe):
    x, runs = floats(setting), 20_000
    trap = build(recipe, x, 0.7)
    stationarity, height, spiked = plain_runs(trap, x, 0.7, runs)
    forced = forced_runs(trap, x, 0.7, runs, seed=1)
    low, high = binom.interval(0.9999, runs, event_probability(trap, 60))
    assert low <= spiked.sum() <= high
    for plain, ours in ((stationarity, forced.stationarity), (height, forced.height)):
        assert ks_2samp(plain[spiked] * 1.0002, ours, alternative="greater").pvalue > 1e-4
        assert ks_2samp(plain[spiked] * 0.9998, ours, alternative="less").pvalue > 1e-4


def test_the_chance_of_a_spike_is_rounded_down():
    rng = random.Random(0)
    for _ in range(300):
        chance, T = 10 ** -rng.uniform(0.001, rng.choice((3, 15, 110))), int(10 ** rng.uniform(1, 12))
        with mpmath.workdps(200):
            truth = 1 - (1 - mpmath.mpf(repr(chance))) ** (T - 1)
            assert truth * (1 - 2e-11) < event_probability(replace(BOWL, chance=chance), T) <= truth


def test_stopping_early_only_lowers_a_run():
    x = floats(SMOOTH.replace(T=200_000))
    trap = build(Recipe("ridge", 0.3), x, 0.5)
    whole, spent, cut = (forced_runs(trap, x, 0.5, 64, 0, limit=limit) for limit in (None, 10**6, 1))
    assert (cut.stationarity <= spent.stationarity).all() and (spent.stationarity <= whole.stationarity).all()
    assert spent.work < whole.work and spent.stationarity.sum() > 0.95 * whole.stationarity.sum()
    assert cut.is_cut and not spent.is_cut


@pytest.mark.parametrize(
    ("trap", "changes", "broken"),
    [
        (BOWL, {"gap": 0}, None),
        (BOWL, {"C_coord": 1}, "C_coord"),
        (SKEWED, {"C": "1/4", "C_coord": "1/4", "C4": "13/64", "G_coord": 2, "G_sample": 3}, None),
        (SKEWED, {"C": "0.2499"}, "Assumption 3.3 elsewhere"),
        (replace(SKEWED, copies=2), {"d": 2, "C": "0.4999"}, "Assumption 3.3 elsewhere"),
        (SKEWED, {"B": "0.81"}, "Assumption 3.3 elsewhere"),
        (SKEWED, {"B": "0.82"}, None),
        (SKEWED, {"C_coord": "0.2499"}, "C_coord"),
        (SKEWED, {"C4": "0.2031"}, "C4"),
        (SKEWED, {"G_coord": "1.999"}, "G_coord"),
        (SKEWED, {"G_sample": "2.999"}, "G_sample"),
        (SKEWED, {"G_sample": "0.5"}, "G_sample"),
        (LEANING, {"gap": "1/8", "grad_norm": "1/2", "C": "3/4"}, None),  # every limit is met exactly
        (LEANING, {"gap": "0.1249999999", "L0": 1}, "gap"),
        (LEANING, {"grad_norm": "0.4999999999"}, "grad_norm"),
        (LEANING, {"C": "0.7499999999"}, "Assumption 3.3 at the start"),
        (replace(LEANING, spike=1.9999999), {}, "unbiased spike"),
        (replace(LEANING, uphill=1.0), {}, "probabilities"),
        (replace(BOWL, copies=2), {"C": 2}, "d"),
        (replace(BOWL, copies=2), {"d": 2}, "Assumption 3.3 at the start"),
        (BOWL, {"L0": "0.4999999999"}, "Assumption 3.2"),
        (BOWL, {"p": 1}, "Assumption 3.2"),  # the curvature at a stationary point is at most L0
        (BOWL, {"B": "0.76"}, None),
        (BOWL, {"B": "0.74"}, "Assumption 3.3 elsewhere"),
        (BOWL, {"B": "0.38", "rho2": 3}, "Assumption 3.3 elsewhere"),  # it fails only inside the range
        (BOWL, {"B": "0.39", "rho2": 3}, None),
        (replace(BOWL, chance=1.0), {"A": 2, "B": 0, "C": 0}, None),
        (replace(BOWL, chance=1.0), {"A": "1.99", "B": 0, "C": 0}, "Assumption 3.3 elsewhere"),
    ],
)
def test_each_condition_is_checked(trap, changes, broken):
    assert trap.unproved(SMOOTH.replace(**changes)) == ([broken] if broken else [])


def test_curvature_must_be_allowed_from_everywhere_within_reach():
    steep = replace(BOWL, knots=((-1.0, -1.0), (0.0, 0.0), (3.0, 3.0), (4.0, 6.0)))
    assert not steep.unproved(SMOOTH.replace(L0=1, Lp=1, p=1))  # 3 <= 1 + phi'(2)
    assert steep.unproved(SMOOTH.replace(L0=1, Lp=1, p="0.99")) == ["Assumption 3.2"]


@pytest.mark.parametrize("seed", range(40))
def test_built_traps_meet_the_assumptions_point_by_point(seed):
    pick = random.Random(seed).choice
    options = {
        "L0": (0.05, 3),
        "Lp": (0.3, 2),
        "p": (0, 0.5, 1, 1.5),
        "A": (0, 2),
        "B": (0, 1, 3),
        "C": (0.1, 9),
    }
    options |= {"rho1": (0, 1, 2), "rho2": (1, 2, 3), "gap": (0, 0.01, 50), "d": (1, 7)}
    setting = SMOOTH.replace(**{name: pick(values) for name, values in options.items()})
    recipe = Recipe(pick(list(LAYOUTS)), pick((0.2, 8, 600)), lead_in=pick((0, 1)), copies=pick((0, 9)))
    trap = build(recipe, x := floats(setting), pick((0.01, 0.3)))
    assert not trap.unproved(setting)

    (points, h, f), k = on_a_grid(trap), trap.copies
    start = np.interp(0, points, f)
    assert 0.999 * x.gap <= k * start + 1e-6 <= 1.001 * x.gap + 1e-3
    for step in np.array([-1, -0.3, -0.001, 0.001, 0.3, 1]) / x.Lp:
        change = np.abs(np.interp(points + step, points, h) - h)
        assert (change <= (x.L0 + x.Lp * np.abs(h) ** x.p) * abs(step)).all()
    assert (k * h * h <= x.A * (k * f) ** x.rho1 + x.B * (k * h * h) ** (x.rho2 / 2) + x.C).all()


def test_the_limit_is_the_exact_binomial_one():
    rank = 1001 - int(lower_limit(np.arange(1.0, 1001) + 0.5, delta=0.05, event=0.1))
    assert binom.sf(rank - 1, 1000, 0.5) <= 0.0005 < binom.sf(rank - 2, 1000, 0.5)
    assert not lower_limit(np.ones(1000), delta=0.05, event=0.05)
    assert not lower_limit(np.full(1000, np.inf), delta=0.05, event=1)


def test_a_witness_holds_in_plain_runs():
    setting = Setting.preset("smooth-no-momentum", T=1000, v_init=10)
    found = witness(setting, effort=0.02)
    stationarity = plain_runs(found.trap, floats(setting), float(found.alpha_bar), 6000)[0]
    assert binom.cdf((stationarity >= float(found.level)).sum(), 6000, 0.05) > 0.001
    assert 0.8 * np.quantile(stationarity, 0.945) < found.level < found.bound


@pytest.mark.parametrize("preset", ["smooth", "generalized"])
def test_the_bound_is_within_four_times_a_witness(preset):
    found = witness(Setting.preset(preset, T="2e5"), effort=0.02)
    assert 1 < found.bound / found.level <= found.ratio <= 4
    assert not found.is_cut


def test_without_noise_or_movement_the_level_is_the_steepest_start():
    found = witness(SMOOTH.replace(C=0, T=100), alpha_bar="1e-136", effort=0.001)
    assert 0.999 * 2 * 0.99 < found.level <= 2 * 0.99


def test_a_class_of_constant_functions_has_level_zero():
    found = witness(SMOOTH.replace(B=0, C=0, T=100), effort=0.001)
    assert not found.level and found.ratio is None


def test_a_seed_fixes_the_result_and_lr_is_alpha_bar_over_root_T():
    first, same, other = (
        witness(SMOOTH, effort=0.003, **options)
        for options in ({"alpha_bar": "0.1"}, {"lr": "0.001"}, {"lr": "0.001", "seed": 1})
    )
    assert first.as_dict()["witness"] == same.as_dict()["witness"]
    assert not np.array_equal(first.sample, other.sample)
    assert f"at this stepsize, lr = {first.lr}, with v_init = 1," in first.verdict()
    assert "REFUTED" in replace(first, level=first.bound * 2).verdict()


def test_too_long_a_horizon_is_said_or_refused():
    assert "too large to simulate" in str(witness(SMOOTH.replace(T="1e12"), effort=0.001))
    with pytest.raises(InputError, match="T = 1e13: is too large to simulate"):
        witness(SMOOTH.replace(T="1e13"))


def test_the_command_prints_an_instance_that_verifies(tmp_path, capsys):
    (file := tmp_path / "class.toml").write_text(GROWING.to_toml())
    flags = ["--T", "300", "--lr", "1", "--effort", "0.0005", "--format", "json"]
    assert main(["lower", "--witness", str(file), *flags]) == 0
    data = json.loads(capsys.readouterr().out)
    assert not Trap(**data["witness"]["instance"]).unproved(GROWING)
    assert float(data["witness"]["level"]) > 0
    assert data["inputs"]["T"] == "300" and data["ratio"] is None  # no certificate covers this lr


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("--witness", "L0"),
        ("--witness --preset smooth --runs 9", "runs = 9"),
        ("--witness --preset smooth --effort 1e9", "effort = 1e9"),
        ("--witness --preset smooth --gap 1e-400", "gap = 1e-400"),
        ("--witness --preset smooth --lr 1e-400", "lr = 1e-400"),
        ("--witness --preset smooth --T 10 --beta1 0.99", "alpha_bar is needed"),
        ("--witness --preset smooth --theorem sgd", "not for SGD"),
        ("--witness --preset smooth --theorem all", "theorem"),
        ("--witness --preset smooth --theorem paper --criterion expectation", "in probability"),
        ("--witness --preset smooth --beta2 0.99", "beta2"),
        ("--witness --preset smooth --theorem stock --alpha-bar 1", "alpha_bar"),
        ("--witness --preset smooth --theorem stock --T 1e8", "T = 1e8: must be at most 1e7"),
        ("confidence --theorem stock", "--witness"),
        ("--preset smooth", "--witness"),
        ("class.toml", "--witness"),
    ],
)
def test_bad_input_is_one_line(line, named, capsys):
    assert main(["lower", *line.split()]) == 2
    printed = capsys.readouterr()
    assert not printed.out and printed.err.count("\n") == 1 and named in printed.err


def test_walls_far_beyond_the_runs_cost_no_accuracy():
    """With a huge eps the runs are those of SGD, whatever it is, but the walls are as far away as eps."""
    near, far = (
        witness(Setting.preset("smooth", T=10_000, eps=eps), effort=0.003) for eps in ("1e9", "1e24")
    )
    assert float(far.level) == pytest.approx(float(near.level), rel=0.01) and not far.refutes


def test_the_limit_for_a_mean_survives_a_heavy_tail():
    """Ten values that are all 1 have chance 0.0005 under the law on {0, 1} whose mean is the limit."""
    assert lower_mean(np.ones(10)) ** 10 == pytest.approx(0.0005)
    assert not lower_mean(np.array([1, np.nan])) and not lower_mean(np.array([1, np.inf]))


def plain_valley(found, runs):
    """|grad f| at t = 1 to T, and the rates, by PyTorch's recursion and the trap's description."""
    trap, adam, T, rng = found.trap, found.algorithm, int(found.setting.T), np.random.default_rng(1)
    b1, b2, t = float(adam.beta1), float(adam.beta2), np.arange(1, T + 1)
    rates = float(adam.lr) * ((1 + np.cos(np.pi * (t - 1) / T)) / 2 if adam.schedule else np.ones(T))
    (theta, m, v), norms = np.zeros((3, runs, trap.copies)), []
    for step, rate in zip(t, rates, strict=True):
        h = np.interp(theta, *np.transpose(trap.knots))
        q = np.where(h < 0, trap.climbing or trap.uphill, trap.uphill)
        noise = np.where(rng.random(h.shape) < q, -((1 / q - 1) ** 0.5), (q / (1 - q)) ** 0.5)
        g = h + np.copysign(trap.sd, h) * noise
        m, v = b1 * m + (1 - b1) * g, b2 * v + (1 - b2) * g * g
        root = np.sqrt(v / (1 - b2**step) if adam.bias_correction else v)
        theta = theta - rate * m / (1 - b1**step) / (root + float(adam.eps))
        norms.append(np.linalg.norm(h, axis=1))
    return np.array(norms), rates


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"d": 3, "C_coord": "0.2"}, {"schedule": "cosine"}),
        ({"beta1": 0}, {"bias_correction": False, "criterion": "probability"}),
        ({"C4": 9, "G_coord": 1, "G_sample": 5, "G_slope": 0}, {"statistic": "mean_square"}),
    ],
)
def test_a_stock_witness_is_measured_in_the_claim_of_its_bound(changes, options):
    setting = SMOOTH.replace(T=500, **changes)
    found = witness(setting, theorem="stock", lr=0.03, beta2=0.99, effort=0.001, **options)
    assert found.algorithm == found.result.algorithm and not found.trap.unproved(setting)
    norms, rates = plain_valley(found, 400)
    if "statistic" in options:
        truth = (norms**2).mean()
    else:
        means = rates @ norms / rates.sum()
        truth = (np.quantile(means, 0.95) if "criterion" in options else means.mean()) ** 2
    assert 0.85 * truth < found.level < 1.03 * truth < found.bound
    assert found.result.claim.inequality(setting.delta) in " ".join(str(found).split())


@pytest.mark.parametrize("seed", range(30))
def test_valleys_lie_in_their_class_and_use_the_gap(seed):
    pick = random.Random(seed).choice
    options = {"p": (0, 1), "B": (0, 1, 3), "rho2": (1, 2, 3), "gap": (0, 0.01, 50), "d": (1, 7)}
    options |= {"C_coord": (None, 0.01), "C4": (None, 0.5), "G_coord": (None, 0.3), "G_sample": (None, 2)}
    setting = SMOOTH.replace(**{name: pick(values) for name, values in options.items()})
    recipe = Recipe("valley", slope=pick((-1, 0, 9)), odds=pick((-3, 0, 7)), copies=pick((0, 9)), wall=1)
    for each in (recipe, recipe._replace(layout="hill", hill=-2, hill_odds=pick((2, 10)))):
        trap = valley.build(each, floats(setting), Adam())
        assert not trap.unproved(setting)
        assert valley.instance(trap).start_value == pytest.approx(float(setting.gap), rel=1e-4, abs=1e-12)


def test_the_noise_on_a_hill_is_held_to_the_class_too():
    setting = SMOOTH.replace(C4=1, G_sample=4)
    assert not SKEWED.unproved(setting)
    assert replace(SKEWED, climbing=0.99).unproved(setting) == ["C4", "G_sample"]
    assert replace(SKEWED, climbing=1.0).unproved(SMOOTH) == ["probabilities"]


def test_a_hill_is_harder_than_a_valley():
    """The best valley here reaches 0.0023."""
    setting = SMOOTH.replace(T=100_000, gap="0.1")
    found = witness(setting, theorem="stock", beta2=0.995, effort=0.06)
    assert found.level > 0.0024 and "Where phi' < 0" in " ".join(str(found).split())
    assert not Trap(**found.as_dict()["witness"]["instance"]).unproved(setting)


def test_the_noise_on_a_hill_is_as_described():
    law, slope = valley.instance(replace(SKEWED, climbing=0.9)).noise[0], np.array([[-1.0], [1.0]])
    uniform = np.arange(0.05, 1, 0.1)
    noise, _ = law.noise(ARRAYS, list(map(float, law.numbers)), uniform, Query(slope, 1, 0))
    assert np.allclose(noise, [[1 / 6] * 9 + [-1.5], [-0.25] * 8 + [1] * 2])


def test_the_defaults_climb_a_slope_that_algorithm_1_descends():
    slope = valley.instance(Trap(((-2.0, -0.005), (-1.0, 0.005)), 1, 0.0, 1.0, uphill=0.999, sd=1.0))
    stock, paper = (
        simulate(slope, T=10**6, optimiser=adam, runs=8).final_value
        for adam in (Adam(), Adam.algorithm_1(T=10**6, lr=0.001))
    )
    assert stock.min() > 3 * slope.start_value > 3 * paper.mean()


def test_the_command_gives_a_stock_witness_even_where_there_is_no_bound(capsys):
    line = "lower --witness --theorem stock --preset generalized --T 200 --lr 0.5 --effort 1e-4 --format json"
    assert main(line.split()) == 0
    data = json.loads(capsys.readouterr().out)
    assert data["results"]["stock"]["bound"] is None and data["algorithm"]["lr"] == "0.5"
    assert float(data["witness"]["level"]) > 0
    assert not Trap(**data["witness"]["instance"]).unproved(Setting.preset("generalized"))


def test_a_witness_for_algorithm_1_does_not_claim_the_constants_by_coordinate():
    found = witness(SMOOTH.replace(T=100, C4=1), effort=0.001)
    assert found.setting == SMOOTH.replace(T=100) and not found.trap.unproved(found.setting)


@pytest.mark.parametrize(("changes", "lr"), [({}, "1e-90"), ({"eps": "1e90"}, 1), ({"gap": "1e90"}, 1)])
def test_a_valley_without_movement_has_the_level_of_the_steepest_start(changes, lr):
    setting = SMOOTH.replace(T=100, **changes)
    level = witness(setting, theorem="stock", lr=lr, effort=1e-4).level
    assert 0.9 < level / (2 * setting.gap) < 1


def test_rounding_beside_a_far_wall_does_not_count():
    trap = Trap(((-1e30, -1e30), (3e29, 3e29)), 1, 0.0, 1.0, uphill=0.5, sd=1.0)
    assert not valley.measured(trap, Adam(), 100, Claim(SQUARED_MEAN, "expectation"), 8, 0).any()


@pytest.mark.parametrize("factors", [[1] * 5, [0] * 100 + [1]])
def test_a_stock_witness_refuses_a_schedule_that_cannot_be_run(factors):
    with pytest.raises(InputError, match=r"schedule = .*must have a factor"):
        witness(SMOOTH.replace(T=100), theorem="stock", schedule=factors)
