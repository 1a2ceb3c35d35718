"""The names that a lemma can take from an optimiser's run on arbitrary gradients."""

from collections.abc import Iterable
from typing import NamedTuple

import sympy as sp

from adambounds.algorithms.base import Algorithm
from adambounds.algorithms.named import read_optimiser
from adambounds.algorithms.schedules import Schedule
from adambounds.algorithms.sgd import SGD
from adambounds.audit.domain import Domain
from adambounds.audit.domains.runs import SPLIT, SUMS
from adambounds.audit.language import by_name, define, formula
from adambounds.audit.recursion import ALGORITHM_1, PAPER_NUMBERS, history
from adambounds.errors import refuse
from adambounds.problems.backends import rational
from adambounds.theory import descent

RANGES = {
    "T": "T >= 10",
    "d": "d >= 1",
    "t": "t >= 1",
    "beta1": "0 <= beta1 < 1",
    "beta2": "0 < beta2 < 1",
    "momentum": "0 <= momentum < 1",
    "weight_decay": "weight_decay >= 0",
    "eps": "eps > 0",
    "v_init": "v_init > 0",
    "alpha_bar": "alpha_bar > 0",
    "lr": "lr > 0",
    "alpha": "alpha > 0",
}
"""What is assumed of each parameter of a run, unless it is given a value."""


class Run(NamedTuple):
    about: str
    definitions: dict[str, sp.Expr]
    vectors: tuple[str, ...] = ("g",)
    """The inputs that have an entry for each step and coordinate."""
    hypotheses: tuple[str, ...] = ()

    def reached(self, names: Iterable[str]) -> set[str]:
        return Domain("", {}, self.definitions).reached(map(sp.Symbol, names))

    def behind(self, names: Iterable[str]) -> set[str]:
        """What the definitions of these names use."""
        return {x for name in names for x in self.reached([name]) - {name}}


def paper_run(is_split: bool, has_beta2: bool) -> Run:
    """Algorithm 1. If it is split, g = h + xi for any h."""
    numbers = PAPER_NUMBERS | define(kappa="1 - beta2") if has_beta2 else PAPER_NUMBERS
    definitions = by_name(descent.STEP) | (history(ALGORITHM_1, numbers) or {})
    definitions |= define(  # in terms of one another, so that they follow a user's own alpha, lam, m or v
        lam="alpha/(sqrt(v) + eps)",
        lam_prev="previous(lam, alpha/(sqrt(v_init) + eps))",
        lam_tilde=formula("alpha/(sqrt(v_prev) + eps)") / sp.sqrt(1 - numbers["kappa"]),  # (26)
        direction="lam*m/alpha",
        theta="previous(running(-lam*m))",
        theta_next="theta - lam*m",
        lr="alpha",
        Z=SUMS["Z"],
    )
    about = "Algorithm 1, with beta2 in place of 1 - 1/T" if has_beta2 else "Algorithm 1"
    return Run(about, definitions | SPLIT, ("g", "h")) if is_split else Run(about, definitions)


def _factor(schedule: Schedule | None) -> sp.Expr:
    if schedule is None:
        return sp.S.One
    if schedule.kind == "given":
        raise refuse("schedule", schedule, "must be a formula here: assume that alpha = lr*a_t instead")
    warmup = formula(f"min(t/{schedule.warmup}, 1)")
    return warmup * formula("(1 + cos(pi*(t - 1)/T))/2") if schedule.kind == "cosine" else warmup


def optimiser_run(optimiser: str | Algorithm) -> Run:
    """A name leaves the hyperparameters free, and an optimiser fixes them."""
    algorithm = read_optimiser(optimiser)
    hypotheses: tuple[str, ...] = ()
    if isinstance(optimiser, str):
        algorithm = algorithm.replace(momentum="0.9") if isinstance(algorithm, SGD) else algorithm
        about, values = algorithm.name, {name: sp.S.Zero for name, x in algorithm.numbers().items() if not x}
    else:
        about, given = repr(algorithm), {"lr": algorithm.lr, **algorithm.numbers()}
        values = {name: sp.Rational(rational(value, name)) for name, value in given.items()}
        if algorithm.clip:  # g is the gradient after clipping
            hypotheses = (f"norm(g) <= {algorithm.clip}",)
    numbers = {name: sp.Symbol(name) for name in algorithm.numbers()}
    if "kappa" in numbers:
        numbers["kappa"] = formula("1 - beta2")
    if "kappa" in values:
        values["beta2"] = 1 - values.pop("kappa")
    if (definitions := history(algorithm, numbers)) is None:
        raise refuse("optimiser", about, "must not add weight decay to g, which is arbitrary already")
    if "v" in algorithm.state:
        definitions |= define(m_hat="m/(1 - beta1^t)", v_hat="v/(1 - beta2^t)")
    alpha = formula("lr") * _factor(algorithm.schedule)
    return Run(about, {**definitions, **values, "alpha": alpha}, hypotheses=hypotheses)
