"""Where runs go: any simulation's paths, and real runs on the paper's hard instances."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from adambounds.experiments.lower_results import BLOCKS, ConfidenceLimit, ExpectationLimit
from adambounds.problems.instance import Instance
from adambounds.problems.piecewise import PiecewiseLinear
from adambounds.report.plots import style
from adambounds.simulation.runs import Runs

if TYPE_CHECKING:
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
    assert runs.trajectories is not None
    values = runs.losses[:MAX_PATHS].T
    values = np.where(abs(values) < 1e300, values, np.nan)
    lines = ax.plot(runs.trajectories.times, values, color=style.BLUE, alpha=0.6, linewidth=0.8)
    lines[0].set_label(runs.algorithm.name)
    ax.set_xscale("log")
    if 0 < 10 * np.nanmin(values) < np.nanmax(values):
        ax.set_yscale("log")
    style.frame(ax, "The loss", style.described(runs), "step t", "f at step t")


def plateau(limit: ConfidenceLimit, ax: Axes) -> None:
    """The paper's Figure 1, from runs at the largest delta."""
    runs, given, delta = limit.paths, limit.inputs, max(row.delta for row in limit.levels)
    assert runs is not None
    _draw(ax, runs, "runs given one early spike", color=style.BLUE, linewidth=1.2)
    ax.axhline(0, color=style.GREY, linewidth=1, label="a run with no spike never moves")
    _shade(ax, runs)
    note = style.listed({name: given[name] for name in ("T", "alpha_bar", "beta1")} | {"delta": delta})
    style.frame(ax, "The plateau: one spike, then a slow drift", note, "step t", _THETA)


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
    arrival = climb.trajectories.times[climb.trajectories.theta[0, :, 0] >= 2 * BLOCKS].min(initial=climb.T)
    ax.set(xlim=(1, min(1.5 * arrival, climb.T)), ylim=(-3, 2 * BLOCKS + 1))
    _shade(ax, free)
    inputs = {name: limit.inputs[name] for name in ("T", "beta1")} | {"alpha_bar": prefactor, "n": BLOCKS}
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
    positions = (kept.drift if drift and runs.plan.is_carried else kept.theta)[:MAX_PATHS, :, 0].T
    ax.plot(kept.times, np.where(abs(positions) < 1e300, positions, np.nan), **look)[0].set_label(label)


def _shade(ax: Axes, runs: Runs) -> None:
    """Mark each stretch in view on which the derivative is constant and not 0."""
    assert isinstance(runs.instance, Instance) and isinstance(runs.instance.objective, PiecewiseLinear)
    bottom, top = ax.get_ylim()
    knots = [(float(x), float(h)) for x, h in runs.instance.objective.knots]
    for (low, h), (high, k) in pairwise([*knots, (top, knots[-1][1])]):
        low, high = max(low, bottom), min(high, top)
        if h and h == k and low < high:
            ax.axhspan(low, high, color=style.ORANGE, alpha=0.13, linewidth=0)
            place = ax.get_yaxis_transform()
            ax.text(1.01, (low + high) / 2, f"f' = {h:.3g}", transform=place, va="center", **style.SMALL)
    ax.set_ylim(bottom, top)
