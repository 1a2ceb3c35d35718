"""Where runs go: any simulation's paths, and real runs on the paper's hard instances."""

from __future__ import annotations

from itertools import cycle, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from adambounds.report.plots import panels, style

if TYPE_CHECKING:
    from adambounds.experiments.comparison import Comparison
    from adambounds.experiments.lower_results import ConfidenceLimit, ExpectationLimit
    from adambounds.simulation.runs import Runs
    from adambounds.simulation.witness.result import Witness

MAX_PATHS = 50
_THETA = "θ at step t"


def paths(runs: Runs, ax: Axes) -> None:
    """The first coordinate of the runs that were kept."""
    _draw(ax, runs, color=style.BLUE, alpha=0.6, linewidth=0.8)
    ax.set_xscale("log")
    name = "θ" if runs.instance.d == 1 else "first coordinate"
    y = f"({name} - start) / alpha_bar" if runs.plan.is_carried else f"{name} at step t"
    style.frame(ax, "Where the runs go", style.described(runs), "step t", y)


def loss(runs: Runs, ax: Axes) -> None:
    """f along the runs that were kept."""
    values = _lines(ax, runs, runs.losses, runs.algorithm.name, color=style.BLUE, alpha=0.6, linewidth=0.8)
    ax.set_xscale("log")
    if 0 < 10 * np.nanmin(values) < np.nanmax(values):
        ax.set_yscale("log")
    style.frame(ax, "The loss", style.described(runs), "step t", "f at step t")


def losses(comparison: Comparison, ax: Axes) -> None:
    """The mean loss of the first few runs, which met the same noise."""
    measured = [(entry.name, entry.runs) for entry in comparison if entry.runs]
    problem = measured[0][1].instance
    floor = float(problem.f_star) if problem.knows_f_star else 0.0
    for (name, runs), colour in zip(measured, cycle(style.PALETTE)):
        _lines(ax, runs, runs.losses.mean(axis=0, keepdims=True) - floor, name, color=colour)
    ax.set_xscale("log")
    if problem.knows_f_star and ax.dataLim.y1 > 0:
        ax.set_yscale("log", nonpositive="mask")
    y = "f(theta_t) - f*" if problem.knows_f_star else "f(theta_t)"
    note = f"The mean of {len(runs.losses)} runs of each, on the same noise."
    style.frame(ax, "How each optimiser trains", note, "step t", y)


def plateau(limit: ConfidenceLimit, ax: Axes) -> None:
    """The paper's Figure 1, from runs at the largest delta: theta, and above it the v that slows it."""
    runs, given, delta = limit.paths, limit.inputs, max(row.delta for row in limit.levels)
    assert runs is not None
    _draw(ax, runs, "runs given one early spike", color=style.BLUE, linewidth=1.2)
    ax.axhline(0, color=style.GREY, linewidth=1, label="a run with no spike never moves")
    _shade(ax, runs)
    panel = panels.above(ax, 0)
    _lines(panel, runs, _second_moments(runs), color=style.BLUE, linewidth=1.2)
    panel.set(ylabel=style.mathtext("v at step t"), ylim=(0, None))
    note = style.listed({name: given[name] for name in ("T", "alpha_bar", "beta1")} | {"delta": delta})
    style.frame(ax, "The plateau: one spike, then a slow drift", note, "step t", _THETA)


def _second_moments(runs: Any) -> np.ndarray:
    """v at the kept times, with the slope held between them. A run first moves at its spike."""
    theta, (spike,) = runs.trajectories.theta[:, :, 0].T, runs.instance.noise
    decays = (1 - 1 / runs.T) ** np.diff(runs.trajectories.times)
    slopes = np.interp(theta[:-1], *_knots(runs).T)
    jumps = np.where(np.diff(theta != 0, axis=0), float(spike.height) ** 2 / runs.T, 0)
    v = [np.full_like(theta[0], float(runs.algorithm.v_init))]
    for decay, slope, jump in zip(decays, slopes, jumps, strict=True):
        v.append(decay * v[-1] + (1 - decay) * slope**2 + jump)
    return np.transpose(v)


def quadratic(limit: ExpectationLimit, ax: Axes) -> None:
    """The paper's Figure 4, left: the smaller the stepsize, the longer the gradient stays large."""
    prefactors = sorted(limit.quadratics)[:: len(limit.quadratics) // 6 + 1]
    for prefactor, colour in zip(prefactors, style.PALETTE, strict=False):
        label = style.listed({"alpha_bar": prefactor})
        _draw(ax, limit.quadratics[prefactor], label, color=colour, drift=False)
    ax.axhspan(0.5, 1, color=style.ORANGE, alpha=0.13, linewidth=0, label="squared gradient at least 1/4")
    ax.set_xscale("log")
    note = style.listed({name: limit.inputs[name] for name in ("T", "beta1")})
    style.frame(ax, "The quadratic: a small stepsize is slow", note, "step t", _THETA)


def staircase(limit: ExpectationLimit, ax: Axes) -> None:
    """The paper's Figure 4, right, at the largest stepsize: free runs, and the forced climb."""
    prefactor, (free, climb) = max(limit.quadratics), limit.staircases
    _draw(ax, climb, "given that the oracle always points uphill", color=style.RED, linewidth=2, drift=False)
    _draw(ax, free, "runs with the true oracle", color=style.BLUE, alpha=0.5, linewidth=0.8, drift=False)
    assert climb.trajectories is not None
    top = _knots(climb)[-1, 0]  # a block is 2 wide
    arrival = climb.trajectories.times[climb.trajectories.theta[0, :, 0] >= top].min(initial=climb.T)
    ax.set(xlim=(1, min(1.5 * arrival, climb.T)), ylim=(-3, top + 1))
    _shade(ax, free)
    inputs = {name: limit.inputs[name] for name in ("T", "beta1")} | {
        "alpha_bar": prefactor,
        "n": int(top / 2),
    }
    style.frame(ax, "The staircase: a rare run climbs", style.listed(inputs), "step t", _THETA)


def trap(witness: Witness, ax: Axes) -> None:
    """The derivative of the witness's objective, in one coordinate."""
    x, slope = np.array(witness.trap.knots, float).T
    margin = 0.15 * np.ptp(x)
    ends = [x[0] - margin, *x, x[-1] + margin]
    ax.plot(ends, np.interp(ends, x, slope), "o-", color=style.GREEN, markersize=3.5, markevery=slice(1, -1))
    ax.plot([0], np.interp([0], x, slope), "o", color="black", label="start")
    note = style.listed({"lr": witness.lr, "spike": f"{witness.trap.spike:.4g}"})
    style.frame(ax, "The instance", note, "x", "derivative of the objective")


def _draw(ax: Axes, runs: Runs, label: str | None = None, *, drift: bool = True, **look: Any) -> None:
    """With ``drift``, steps too small for a float are shown in units of alpha_bar."""
    kept = runs.trajectories
    assert kept is not None
    _lines(ax, runs, (kept.drift if drift and runs.plan.is_carried else kept.theta)[:, :, 0], label, **look)


def _lines(ax: Axes, runs: Runs, values: np.ndarray, label: str | None = None, **look: Any) -> np.ndarray:
    """Draw rows of values at the kept times, and return what was drawn."""
    assert runs.trajectories is not None
    shown = np.where(abs(values) < 1e300, values, np.nan)[:MAX_PATHS]
    ax.plot(runs.trajectories.times, shown.T, **look)[0].set_label(label)
    return shown


def _knots(runs: Any) -> np.ndarray:
    """Rows of x and f'(x), for runs on a hard instance."""
    return np.array(runs.instance.objective.knots, float)


def _shade(ax: Axes, runs: Runs) -> None:
    """Mark each stretch in view on which the derivative is constant and not 0."""
    (bottom, top), knots = ax.get_ylim(), _knots(runs)
    for (low, h), (high, k) in pairwise([*knots, (top, knots[-1][1])]):
        low, high = max(low, bottom), min(high, top)
        if h and h == k and low < high:
            ax.axhspan(low, high, color=style.ORANGE, alpha=0.13, linewidth=0)
            place = ax.get_yaxis_transform()
            ax.text(1.01, (low + high) / 2, f"f' = {h:.3g}", transform=place, va="center", **style.SMALL)
    ax.set_ylim(bottom, top)
