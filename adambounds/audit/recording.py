"""A user's recorded gradients, as a family with one member."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from adambounds.arithmetic.exact import Numeral
from adambounds.arithmetic.reading import integer, positive
from adambounds.audit.check import Decision, Options, Outcome, Status, confirm, ratios
from adambounds.audit.domain import Domain
from adambounds.audit.domains.runs import QUANTITIES, clock
from adambounds.audit.language import Relation, formula
from adambounds.audit.numbers import FLOATS, Array
from adambounds.audit.scope import COORDINATE, STEP, Scope
from adambounds.caching import cached_property
from adambounds.errors import refuse
from adambounds.parameters import read_parameters
from adambounds.problems.backends import rational
from adambounds.problems.data.table import read_table

MAX_STEPS, MAX_ENTRIES = 10**5, 10**6
_COUNTERS = ("t", "step", "iter", "iteration")


@dataclass(frozen=True, eq=False)
class Recording(Domain):
    @cached_property
    def floats(self) -> Scope:
        """The run in floats, which every inequality shares."""
        return self.scope(FLOATS, {})

    def check(self, relation: Relation, options: Options) -> Outcome:
        """Floats scan every step. Balls take over up to the first that is violated or out of range."""
        steps = self.sizes[STEP]
        with np.errstate(all="ignore"):
            scope = self.scope(FLOATS, {name: self.floats[name] for name in ("theta", "m_prev", "v_prev")})
            found = ratios(relation, scope)
            finite = np.isfinite(sum(sum(scope.value(side)) for side in relation.sides))
        by_step = np.broadcast_to(np.where(finite, found, np.inf), (steps, self.sizes[COORDINATE], 1))
        by_step = np.fmax.reduce(by_step[..., 0], 1, initial=-np.inf)
        step = int(by_step.argmax()) + 1
        known = np.isfinite(by_step[step - 1]) and not relation.is_identity
        decision = Decision(Status.UNREFUTED, float(by_step[step - 1]) if known else None)
        if by_step[step - 1] > 1:
            step, decision = self._first_violation(relation, int((by_step > 1).argmax()) + 1)
        return Outcome(relation.text, self.about, decision.status, decision.ratio, {"t": step}, steps)

    def _first_violation(self, relation: Relation, suspect: int) -> tuple[int, Decision]:
        """The first step that balls refute, from the first that floats doubt; or that step, if none."""
        steps = range(suspect, self.sizes[STEP] + 1)

        @cache
        def up_to(last: int) -> Decision:
            counted = Relation("", formula("t"), sp.Integer(last), False)
            length = steps[-1] if "final" in relation.text else last
            fixed = {**self.fixed, "g": self.fixed["g"][:length], "t": clock(length)}
            prefix = replace(self, fixed=fixed, sizes={**self.sizes, STEP: length}, steps=(counted,))
            return confirm(relation, prefix, {})

        def is_refuted(last: int) -> bool:
            return up_to(last).status == Status.REFUTED

        if not is_refuted(suspect) and is_refuted(steps[-1]):
            suspect = steps[bisect_left(steps, True, key=is_refuted)]
        return suspect, up_to(suspect if is_refuted(suspect) else steps[-1])


def _load(path: Path, header: bool | None, decimal: str | None) -> tuple[Any, str]:
    """The numbers, and what was passed over to get them."""
    if path.suffix.lower() != ".npy":
        table = read_table(path, header=header, decimal=decimal)
        counters = [name for name in table.names if name.lower() in _COUNTERS]
        facts = table.facts | ({"counters left out": ", ".join(counters)} if counters else {})
        numbers = table.numbers([i for i, name in enumerate(table.names) if name not in counters])
        return numbers, "".join(f"; {name}: {fact}" for name, fact in facts.items())
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False), ""
    except (OSError, ValueError, EOFError):
        raise refuse("gradients", path, "must be a readable .npy file of numbers") from None


def _table(given: Any, label: object) -> Array:
    try:
        table = np.asarray(given)
    except ValueError:
        raise refuse("gradients", label, "must have equally long rows") from None
    if table.dtype.kind not in "fiu" or table.ndim not in (1, 2) or not table.size:
        raise refuse("gradients", label, "must be real numbers, a row a step and a column a coordinate")
    if len(table) > MAX_STEPS or table.size > MAX_ENTRIES:
        raise refuse("gradients", label, f"must have at most {MAX_STEPS:,} rows and {MAX_ENTRIES:,} entries")
    if not np.isfinite(table).all():
        raise refuse("gradients", label, "must be finite")
    return table.astype(float).reshape(len(table), -1, 1)


def recording(
    gradients: Any,
    alpha_bar: Numeral = 1,
    header: bool | None = None,
    decimal: str | None = None,
    **parameters: Numeral,
) -> Recording:
    """From an array, or a CSV or .npy file. T defaults to one more than the steps, and at least 10."""
    is_file = isinstance(gradients, str | PathLike)
    given, facts = _load(Path(gradients), header, decimal) if is_file else (gradients, "")
    table, values = _table(given, gradients if is_file else "an array"), read_parameters(parameters)
    steps, d, _ = table.shape
    least = max(10, steps + 1)
    T = integer(values.get("T", least), "T", least, 10**12)
    values["alpha_bar"] = positive(alpha_bar, "alpha_bar")
    names = ("alpha_bar", "beta1", "eps", "v_init")
    listed = ", ".join(f"{name} = {values[name]}" for name in names)
    fixed = {name: rational(values[name], name) for name in names}
    return Recording(
        f"{steps} recorded gradients, T = {T}, d = {d}, {listed}{facts}",
        {},
        QUANTITIES,
        {**fixed, "T": T, "d": d, "start": 0, "t": clock(steps), "g": table},
        {STEP: steps, COORDINATE: d},
    )
