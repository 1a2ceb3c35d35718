"""What a search against supplied constants found."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple, Protocol

from adambounds.arithmetic.exact import Exact
from adambounds.document import Block, Documented, Grid, Paragraph, assignments
from adambounds.version import __version__

MARGIN = 1 + 1e-7  # a ratio must pass this to count
_SHOWN_COORDINATES = 12


class Described(Protocol):
    def describe(self) -> dict[str, str]: ...


class Finding(NamedTuple):
    """The largest ratio of left side to right side that the search reached, and where."""

    claim: str
    ratio: float
    points: tuple[tuple[float, ...], ...]  # for smoothness u and u', where the gradient at u sets the limit
    rigorous: bool = False  # whether ball arithmetic confirmed the violation
    remark: str = ""  # on the points

    @property
    def refutes(self) -> bool:
        return self.ratio > MARGIN

    @property
    def is_tested(self) -> bool:
        return self.ratio >= 0

    @property
    def status(self) -> str:
        if self.refutes:
            return f"refuted, in {'ball arithmetic' if self.rigorous else 'floating point'}"
        return "not refuted" if self.is_tested else "not tested"

    @property
    def ratio_text(self) -> str:
        if self.ratio == inf:
            return "infinite"
        digits = 8 if MARGIN < self.ratio < 1.001 else 4  # a refutation must not read as 1
        return f"{self.ratio:.{digits}g}" if self.is_tested else "-"

    def place(self, specification: str = "") -> str:
        """The points, by default with every digit."""
        named = zip(("u", "u'"), self.points, strict=False)
        listed = [f"{name} = {_point_text(point, specification)}" for name, point in named]
        return ", ".join([*listed, self.remark] if self.remark else listed)

    def as_dict(self) -> dict[str, Any]:
        ratio = str(self.ratio) if 0 <= self.ratio < inf else None
        return {**self._asdict(), "ratio": ratio, "status": self.status}


@dataclass(frozen=True, repr=False, eq=False)
class Falsification(Documented):
    """``witness`` is the finding that breaks the constants most, or None."""

    problem: Described
    constants: Mapping[str, Exact]
    seed: int
    rounds: int
    findings: tuple[Finding, ...]
    start: tuple[float, ...] | None = None
    """The start that the constants belong to, if it is not the problem's."""

    @property
    def witness(self) -> Finding | None:
        return max((f for f in self.findings if f.refutes), key=lambda f: f.ratio, default=None)

    def _tested(self) -> dict[str, str]:
        constants = {name: str(value) for name, value in self.constants.items()}
        return (constants | {"start": _point_text(self.start, "")}) if self.start else constants

    def as_dict(self) -> dict[str, Any]:
        findings = [finding.as_dict() for finding in self.findings]
        inputs = {**self.problem.describe(), **self._tested(), "seed": self.seed, "rounds": self.rounds}
        return {"version": __version__, "inputs": inputs, "refuted": bool(self.witness), "findings": findings}

    def blocks(self) -> list[Block]:
        rows = [(f.claim, f.ratio_text, f.status) for f in self.findings]
        witnesses = [f"Witness against {f.claim}: {f.place()}" for f in self.findings if f.refutes]
        ending = witnesses or ["The search found no witness. That does not prove the constants."]
        tested = Paragraph(f"Tested: {assignments(self._tested())}.")
        return [tested, Grid(("claim", "largest left/right", "status"), rows), *map(Paragraph, ending)]

    def __repr__(self) -> str:
        return f"<{self.witness or 'no witness found'}>"


def _point_text(point: tuple[float, ...], specification: str) -> str:
    texts = [format(x, specification) for x in point[:_SHOWN_COORDINATES]]
    if len(point) > _SHOWN_COORDINATES:
        texts.append("...")
    return f"({', '.join(texts)})" if len(point) > 1 else texts[0]
