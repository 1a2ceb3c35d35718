"""What an audit found, claim by claim."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from adambounds.audit.check import Options, Outcome, Status
from adambounds.audit.claim import own_theorem
from adambounds.audit.typeset import breakable
from adambounds.document import Block, Documented, Grid, Heading, Math, Paragraph
from adambounds.errors import unknown
from adambounds.version import __version__

DETAILED = 6
"""An audit of at most this many claims shows every inequality."""


def _ratio_text(ratio: float | None) -> str:
    if ratio is not None and 1 < ratio < 1.001:  # a violation must not read as 1
        return f"1 + {ratio - 1:.1e}"
    return "-" if ratio is None else f"{ratio:.4g}"


def _ratio_data(ratio: float | None) -> float | str | None:
    return ratio if ratio is None or math.isfinite(ratio) else str(ratio)


def _input_text(value: Any) -> str:
    """In full, so that it can be fed back in. Repeats are counted, and only a long list is cut."""
    if not isinstance(value, list):
        return repr(value + 0).removesuffix(".0")
    runs = [(_input_text(entry), len(list(same))) for entry, same in groupby(value)]
    entries = [
        ", ".join([text] * count) if count < 4 else f"{text} ({count:,} times)" for text, count in runs
    ]
    if len(entries) > 9:
        entries = [*entries[:4], f"... ({len(value):,} in all)", entries[-1]]
    return f"[{', '.join(entries)}]"


def _outcome_grid(outcome: Outcome) -> Grid:
    inputs = ", ".join(f"{name} = {_input_text(value)}" for name, value in outcome.witness.items())
    is_telling = outcome.ratio is not None or outcome.status in (Status.REFUTED, Status.UNDECIDED)
    rows = {
        "inequality": Math(outcome.statement, breakable(outcome.latex)),
        "on": outcome.domain,
        "searched": outcome.searched,
        "status": outcome.status,
        "left/right": "" if outcome.ratio is None else _ratio_text(outcome.ratio),
        "at": inputs if is_telling else "",
        "note": outcome.note,
    }
    return Grid(("", ""), [row for row in rows.items() if row[1]])


def _outcome_data(outcome: Outcome) -> dict[str, Any]:
    return {
        "statement": outcome.statement,
        "domain": outcome.domain,
        "status": outcome.status.value,
        "ratio": _ratio_data(outcome.ratio),
        "witness": dict(outcome.witness),
        "evaluations": outcome.evaluations,
        "searched": outcome.searched or None,
        "note": outcome.note or None,
        "latex": outcome.latex,
    }


@dataclass(frozen=True)
class Finding(Documented):
    """One claim's status, with the outcome of each of its inequalities."""

    id: str
    source: str
    kind: str
    summary: str
    status: Status
    outcomes: tuple[Outcome, ...]
    rests_on: str = ""
    erratum: int | None = None
    is_excused: bool = False
    """Its refutation is a known erratum, and does not fail the audit."""

    @property
    def tightest(self) -> Outcome:
        """A refuted inequality if there is one, and otherwise the one with the largest ratio."""
        return max(self.outcomes, key=lambda o: (o.status == Status.REFUTED, o.rank[1]))

    @property
    def ratio(self) -> float | None:
        return self.tightest.ratio

    @property
    def witness(self) -> dict[str, Any]:
        return dict(self.tightest.witness)

    @property
    def latex(self) -> str:
        """Its inequalities for math mode, as a paper would print them."""
        return r", \qquad ".join(outcome.latex for outcome in self.outcomes)

    @property
    def slack(self) -> float | None:
        """The orders of magnitude between the sides of its loosest inequality, where those came closest."""
        ratios = [outcome.ratio for outcome in self.outcomes if outcome.ratio and 0 < outcome.ratio <= 1]
        return abs(math.log10(min(ratios))) if ratios else None

    @property
    def evaluations(self) -> int:
        return sum(outcome.evaluations for outcome in self.outcomes)

    @property
    def passed(self) -> bool:
        is_known = self.is_excused and self.status == Status.REFUTED
        return is_known or self.status in (Status.PROVED, Status.UNREFUTED)

    def row(self) -> tuple[str, ...]:
        slack = "-" if self.slack is None else f"{self.slack:.1f}"
        return self.id, self.source, self.status, _ratio_text(self.ratio), slack, f"{self.evaluations:,}"

    def blocks(self) -> list[Block]:
        notes = [f"{self.source}; {self.kind}: {self.summary}."]
        if self.rests_on:
            notes.append(f"It also rests on {self.rests_on}.")
        if self.erratum:
            notes.append(f"See erratum {self.erratum} in docs/errata.md.")
        heading = Heading(f"{self.id}: {self.status}")
        return [heading, Paragraph(" ".join(notes)), *map(_outcome_grid, self.outcomes)]

    def as_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "source": self.source,
            "kind": self.kind,
            "summary": self.summary,
            "status": self.status.value,
            "ratio": _ratio_data(self.ratio),
            "witness": self.witness,
            "slack": self.slack,
            "evaluations": self.evaluations,
            "rests_on": self.rests_on or None,
            "erratum": self.erratum,
            "checks": [_outcome_data(outcome) for outcome in self.outcomes],
        }

    def __repr__(self) -> str:
        return f"<{self.id}: {self.status}, ratio {_ratio_text(self.ratio)}>"


@dataclass(frozen=True, repr=False)
class Audit(Documented):
    """The findings, in the order of the proofs. Index it by a claim's id, or iterate."""

    findings: tuple[Finding, ...]
    options: Options
    details: bool = False

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, id: str) -> Finding:
        by_id = {finding.id: finding for finding in self}
        if id not in by_id:
            raise unknown("claim", id, by_id)
        return by_id[id]

    @property
    def passed(self) -> bool:
        """Nothing is undecided, and nothing is refuted but known errata."""
        return all(finding.passed for finding in self)

    def tally(self) -> str:
        counts = Counter(finding.status for finding in self)
        listed = ", ".join(
            f"{counts[status]} with {status}" if status == Status.UNREFUTED else f"{counts[status]} {status}"
            for status in Status
            if counts[status]
        )
        excused = [f.id for f in self if f.is_excused and f.status == Status.REFUTED]
        return listed + (f" (known erratum: {', '.join(excused)})" if excused else "")

    def blocks(self) -> list[Block]:
        options, detailed = self.options, self.details or len(self) <= DETAILED
        columns = "claim", "source", "status", "ratio", "slack", "evaluations"
        blocks: list[Block] = [Grid(columns, [finding.row() for finding in self])]
        for finding in self:
            if detailed or finding.status in (Status.REFUTED, Status.UNDECIDED):
                blocks += finding.blocks()
        notes = [f"{self.tally()}. Seed {options.seed}, effort {options.effort:g}."]
        if options.shrink != 1:
            notes.append(f"Every right side was multiplied by {float(options.shrink):g}.")
        if any(f.id.startswith("assumption") and f.status == Status.REFUTED for f in self):
            notes.append("An assumption fails for these inputs, so no refutation counts against a lemma.")
        if any(finding.status == Status.UNREFUTED for finding in self):
            notes.append("A search that finds no counterexample is not a proof.")
        if ours := dict.fromkeys(filter(None, (own_theorem(finding.id) for finding in self))):
            notes.append(f"This project's own theorems ({', '.join(ours)}) are not peer reviewed.")
        if len(self) > DETAILED:
            notes.append(
                "Ratio: the largest left/right reached. Slack: the orders of magnitude left unused by the "
                "claim's loosest inequality. --slack shows where one setting's bound loses its orders."
            )
        return [*blocks, Paragraph(" ".join(notes))]

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "seed": self.options.seed,
            "effort": self.options.effort,
            "shrink": float(self.options.shrink),
            "passed": self.passed,
            "claims": [finding.as_dict() for finding in self],
        }

    def __repr__(self) -> str:
        return f"<Audit: {self.tally()}>"
