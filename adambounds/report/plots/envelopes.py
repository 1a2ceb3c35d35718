"""Constants fitted to probe runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from adambounds.report.plots import style

if TYPE_CHECKING:
    from adambounds.experiments.fitting import Fit


def envelope(fit: Fit, ax: Axes) -> None:
    """The curvature that the probe runs met, under the envelope before and after calibration."""
    seen, (p, a, b, _) = fit.observations, fit.envelope
    for runs, colour, label in (
        (slice(-fit.calibration, None), style.SKY, "calibration runs"),
        (slice(-fit.calibration), style.BLUE, "fitting runs"),
    ):
        x, y = seen.grad_norm[runs].ravel(), seen.curvature[runs].ravel()
        ax.plot(x, y, ".", color=colour, markersize=4, label=label, rasterized=x.size > 5000)
    norms = seen.grad_norm[seen.grad_norm > 0]
    x = np.geomspace(norms.min(), norms.max(), 200) if norms.size else np.ones(1)
    y = a + b * x ** float(p) if p else np.full_like(x, a)
    label = f"fitted: {a:.3g}" + (f" + {b:.3g} |grad f|^({p})" if b and p else "")
    ax.plot(x, y, "--", color=style.RED, linewidth=1, label=label)
    ax.plot(x, y * fit.inflation, color=style.RED, label=f"calibrated: {fit.inflation:.3g} times that")
    ax.set_xscale("log", nonpositive="mask")
    ax.set_yscale("log", nonpositive="mask")
    low, high = ax.get_ylim()
    ax.set_ylim(low / 1.5, high * 1.5)  # or a constant curvature would show only its rounding errors
    title = "A fitted envelope: an estimate, not a proof"
    style.frame(
        ax, title, style.listed(fit.problem.describe()), "gradient norm |grad f|", "norm of the Hessian"
    )


def profile(fit: Fit, ax: Axes) -> None:
    """How closely the best envelope with each exponent follows the fitting runs."""
    exponents, slacks = [float(e.p) for e in fit.profile], [e.slack for e in fit.profile]
    ax.plot(exponents, slacks, "o-", color=style.BLUE, markersize=3.5)
    chosen = fit.envelope
    ax.plot(float(chosen.p), chosen.slack, "o", color=style.RED, label=f"chosen: p = {chosen.p}")
    ax.axvspan(1, max(exponents), color="0.93", zorder=0, label="gives no L0 and Lp")
    ax.set_ylim(-0.05, 1.05 * max(*slacks, 1))
    style.frame(ax, "Which exponent fits", "", "exponent p", "mean of log(envelope / curvature)")
