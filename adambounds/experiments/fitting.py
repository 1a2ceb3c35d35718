"""Constants fitted to probe runs, by a calibrated upper envelope.

A fit describes the points that the runs visited. It cannot establish an assumption, so every result that
is built on it is an estimate.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linprog

from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import integer
from adambounds.arithmetic.rounding import round_up
from adambounds.document import Block, Documented, Grid, Paragraph, Progress, assignments
from adambounds.errors import InputError, refuse
from adambounds.parameters import read_parameter
from adambounds.problems.conversions import from_variance, rounded_up
from adambounds.problems.descriptions import Constants, Hessian, refuse_changes
from adambounds.problems.instance import Instance
from adambounds.problems.models.enclosure import Floats
from adambounds.problems.models.model import Model
from adambounds.problems.probe import Probe, directions, norms, probe
from adambounds.setting import Setting
from adambounds.simulation.simulate import simulate
from adambounds.version import __version__

EXPONENTS = tuple(map(exact, ("0", "1/6", "1/3", "1/2", "2/3", "5/6", "1", "5/4", "3/2", "7/4")))
NEAR_BEST = 0.02
"""The smallest exponent is taken whose mean log slack is this close to the least."""

_CHECKPOINTS = 30
_POWER_STEPS = 40
_TINY = 1e-300


class Observations(NamedTuple):
    """Each of shape (run, checkpoint)."""

    gap: Floats
    grad_norm: Floats
    curvature: Floats
    variance: Floats

    def runs(self, which: slice) -> "Observations":
        return Observations(*(values[which] for values in self))

    def curvature_terms(self, p: Exact) -> Floats:
        power = self.grad_norm ** float(p) if p else np.zeros_like(self.gap)  # at p = 0, a alone serves
        return np.stack([np.ones_like(self.gap), power], axis=-1)

    def variance_terms(self) -> Floats:
        return np.stack([self.gap, self.grad_norm**2, np.ones_like(self.gap)], axis=-1)


class Envelope(NamedTuple):
    """|Hess f| <= a + b |grad f|^p on the fitting runs, with this mean of log(right/left)."""

    p: Exact
    a: float
    b: float
    slack: float


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Documented):
    """``setting`` gives the constants. ``profile`` has the envelope for each exponent, before calibration."""

    problem: Model | Instance
    probes: dict[str, str]
    observations: Observations
    profile: tuple[Envelope, ...]
    envelope: Envelope
    inflation: float
    calibration: int
    constants: Constants

    def setting(self, **parameters: Numeral | None) -> Setting:
        """The fitted constants, with the given T, delta, beta1, eps and v_init."""
        problem, ridge = self.problem, {}
        if isinstance(problem, Model):
            problem.design.require_unchanged()
            ridge["ridge"] = exact(problem.l2)
        refuse_changes(parameters, "change the problem and fit again", d=problem.d, **ridge)
        facts = {**ridge, "source": "fitted", "start": problem.start_floats}
        return self.constants.setting(facts, parameters)

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "inputs": self.problem.describe() | self.probes,
            "source": "fitted",
            "profile": [{**envelope._asdict(), "p": str(envelope.p)} for envelope in self.profile],
            "inflation": self.inflation,
            "setting": self.setting().as_dict(),
        }

    def blocks(self) -> list[Block]:
        def remark(envelope: Envelope) -> str:
            if envelope == self.envelope:
                return "chosen"
            return "gives no L0 and Lp" if envelope.p > 1 else ""

        rows = [
            (str(e.p), str(round_up(e.a, 4)), str(round_up(e.b, 4)), f"{e.slack:.3f}", remark(e))
            for e in self.profile
        ]
        raised = round_up(100 * (self.inflation - 1), 2)
        probes = {name.removeprefix("probe "): value for name, value in self.probes.items()}
        return [
            Paragraph(
                f"The probes have {assignments(probes)}. Envelopes |Hess f| <= "
                f"a + b |grad f|^p at the checkpoints of all but the last {self.calibration} runs:"
            ),
            Grid(("p", "a", "b", "mean log slack", ""), rows),
            Paragraph(
                f"To cover those too, the envelopes of curvature and variance are then raised by {raised}%. "
                "A new run like the probes exceeds either at some checkpoint with probability at most "
                f"1/{self.calibration + 1}. The constants are fitted: results built on them are estimates, "
                "not guarantees."
            ),
        ]

    def __repr__(self) -> str:
        return f"<fitted to probe runs: {self.setting()!r}>"


def fit(
    problem: Model | Instance | str,
    *,
    p: Numeral | None = None,
    T: Numeral = 1000,
    alpha_bar: Numeral = 1,
    runs: Numeral = 5,
    calibration: Numeral = 19,
    seed: Numeral = 0,
    progress: Progress | None = None,
    **adam: Numeral | None,
) -> Fit:
    """Fit envelopes to ``runs`` probe runs, and raise them to cover ``calibration`` further runs.

    ``problem`` is a formula, an ``Instance`` (which may hold callables) or a data model. ``T``,
    ``alpha_bar``, beta1, eps and v_init describe the probes. Give ``p`` if the problem's structure tells it.

    >>> fit("x**4/4").setting(T="1e6")
    Setting(..., p='2/3', ..., source='fitted', start=...)
    """
    view, fitting = probe(problem), integer(runs, "runs", 1, 1000)
    total = fitting + integer(calibration, "calibration", 1, 10_000)
    if p is not None and read_parameter("p", p) > 1:
        raise refuse(
            "p", p, "must be at most 1, since a Hessian bound with a larger exponent gives no L0 and Lp"
        )
    f_star = float(view.problem.f_star - view.problem.constant)
    given: dict[str, Any] = {"T": T, "alpha_bar": alpha_bar, "runs": total, "seed": seed, **adam}
    probed = simulate(view.problem, keep=total, points=_CHECKPOINTS, progress=progress, **given)
    assert probed.trajectories is not None
    with np.errstate(all="ignore"):
        seen = _observe(view, probed.trajectories.theta, f_star)
    if not np.isfinite(seen).all():
        raise refuse("alpha_bar", alpha_bar, "made a probe run overflow; probe with a smaller one")
    first, later = seen.runs(slice(fitting)), seen.runs(slice(fitting, None))

    profile = tuple(_envelope(first, e) for e in sorted({*EXPONENTS, exact(p or 0)}))
    usable = [e for e in profile if (e.p <= 1 if p is None else e.p == exact(p))]
    chosen = next(e for e in usable if e.slack <= min(other.slack for other in usable) + NEAR_BEST)
    noise = upper_envelope(first.variance_terms(), first.variance)
    inflation = max(
        1.0,
        _excess(later.curvature_terms(chosen.p) @ (chosen.a, chosen.b), later.curvature),
        _excess(later.variance_terms() @ noise, later.variance),
    )
    if not (chosen.a or chosen.b) or inflation > 1e100:
        raise InputError("the probe runs met no curvature or noise to fit: change the start or alpha_bar")
    a, b = rounded_up(a=chosen.a * inflation, b=chosen.b * inflation).values()
    moment = from_variance(**rounded_up(**dict(zip("ABC", (noise * inflation).tolist(), strict=True))))
    start = rounded_up(gap=float(seen.gap[0, 0]), grad_norm=float(seen.grad_norm[0, 0]), d=len(view.start))
    constants = Constants(Hessian(a, b, chosen.p if b else exact(0)), (moment,), start)
    optimiser = probed.algorithm
    own = {name: getattr(optimiser, name, None) for name in ("beta1", "eps", "v_init")}
    used = {"optimiser": optimiser.name} | given | own
    probes = {f"probe {name}": str(value) for name, value in used.items() if value is not None}
    return Fit(view.problem, probes, seen, profile, chosen, inflation, total - fitting, constants)


def upper_envelope(terms: Floats, observed: Floats) -> Floats:
    """The coefficients c >= 0 with the least mean of terms·c, subject to terms·c >= observed everywhere."""
    terms, observed = terms.reshape(observed.size, -1), observed.ravel()
    if not observed.any():
        return np.zeros(terms.shape[1])
    size, scales = observed.max(), np.where(terms.any(axis=0), terms.mean(axis=0), 1)
    weights = 1 / np.maximum(observed / size, 1e-9)  # so that the solver's tolerance is a relative one
    solved = linprog(np.ones(len(scales)), -terms / scales * weights[:, None], -observed / size * weights).x
    coefficients = np.where(solved > 1e-12, solved, 0) * size / scales
    small = (observed - terms @ coefficients * (1 + 1e-6)).max()
    if small > 0:  # observations too small for the solver to see go into the constant term
        coefficients[np.flatnonzero((terms == 1).all(axis=0))[0]] += small
    return coefficients * _excess(terms @ coefficients, observed)


def _excess(predicted: Floats, observed: Floats) -> float:
    return float((observed / np.maximum(predicted, _TINY)).max())


def _envelope(seen: Observations, p: Exact) -> Envelope:
    terms = seen.curvature_terms(p)
    a, b = upper_envelope(terms, seen.curvature).tolist()
    floor = 1e-12 * seen.curvature.max() + _TINY
    return Envelope(p, a, b, float(np.log((terms @ (a, b) + floor) / (seen.curvature + floor)).mean()))


def _observe(view: Probe, theta: Floats, f_star: float) -> Observations:
    points = theta.reshape(-1, theta.shape[-1])
    gap = np.maximum(view.value(points) - f_star, 0)
    columns = gap, norms(view.gradient(points)), _curvature(view, points), view.variance(points)
    return Observations(*(column.reshape(theta.shape[:2]) for column in columns))


def _curvature(view: Probe, points: Floats) -> Floats:
    """The norm of the Hessian, by the power method on central differences of the gradient."""
    step = 1e-6 * (abs(points).max(axis=1, keepdims=True) + 1e-3)
    image = np.broadcast_to(np.random.default_rng(0).standard_normal(points.shape[1]), points.shape)
    for _ in range(_POWER_STEPS):
        before, nudge = norms(image), step * directions(image)
        image = (view.gradient(points + nudge) - view.gradient(points - nudge)) / (2 * step)
        if np.allclose(norms(image), before, rtol=1e-5, atol=0):
            break
    return norms(image)
