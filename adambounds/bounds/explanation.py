"""Where each bound comes from, and how it moves with the parameters that matter most."""

import math
from dataclasses import dataclass, replace
from typing import Any

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import round_up
from adambounds.bounds.answer import Answer
from adambounds.bounds.questions import answer
from adambounds.document import Block, Documented, Grid, Heading, Paragraph
from adambounds.errors import InputError
from adambounds.setting import Setting
from adambounds.theorems.registry import THEOREMS
from adambounds.theorems.request import read_request
from adambounds.theorems.result import Result

_STRETCH = exact("1.1")  # wide enough to drown a search's error


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Documented):
    """An answer, and for each theorem that gave a bound, where its size comes from."""

    answer: Answer
    sections: dict[str, list[Block]]
    exponents: dict[str, dict[str, float | None]]
    """For each theorem, d log(bound)/d log(x) for x = T, d, delta and 1 - beta1. They are estimates."""

    def blocks(self) -> list[Block]:
        blocks = self.answer.blocks()
        for theorem, section in self.sections.items():
            if section:
                blocks += [Heading(f"Where the {theorem} bound comes from"), *section]
        if not self.exponents:
            return blocks
        rows = [
            (
                name,
                *("-" if found[name] is None else f"{found[name]:.2f}" for found in self.exponents.values()),
            )
            for name in next(iter(self.exponents.values()))
        ]
        meaning = (
            "Near this setting each bound varies like x to the power below, when the same question is asked "
            "again with nothing tuned anew. These are estimates, from raising x by a tenth, or d by "
            "at least 1."
        )
        return [*blocks, Heading("Local exponents"), Paragraph(meaning), Grid(("x", *self.exponents), rows)]

    def as_dict(self) -> dict[str, Any]:
        def data(block: Block) -> Any:
            if isinstance(block, Grid):
                return [dict(zip(block.header, row, strict=True)) for row in block.rows]
            return block.text

        sections = {theorem: list(map(data, section)) for theorem, section in self.sections.items()}
        return {**self.answer.as_dict(), "explanation": sections, "exponents": self.exponents}

    def __repr__(self) -> str:
        return str(self)


def explain(setting: Setting, *, theorem: str | None = None, **options: Any) -> Explanation:
    """Each bound, factor by factor, and its local exponents. The options are those of ``bound``."""
    found = answer(setting, theorem, read_request(**options))
    sections = {result.theorem: result.explanation() if result.guaranteed else [] for result in found}
    return Explanation(
        found, sections, {result.theorem: local_exponents(result) for result in found if result.guaranteed}
    )


def local_exponents(result: Result) -> dict[str, float | None]:
    """None where the neighbouring setting has no bound with the same claim. Tuned values stay as they are."""
    setting, theorem = result.setting, THEOREMS[result.theorem]
    request = replace(result.request, digits=8, target=None, tune=())
    if result.request.tune and result.certificate:
        chosen = {name: x for name, x in result.certificate.choices.items() if name in result.request.tune}
        request = replace(request, **chosen)
    here = theorem.ask(setting, request)

    def exponent(name: str, value: Exact, ratio: Exact) -> float | None:
        try:
            there = theorem.ask(setting.replace(**{name: value}), request)
        except InputError:
            return None
        if not (here.guaranteed and there.guaranteed and there.claim == here.claim):
            return None
        with precision(128):
            return (
                round(float((there.ball("bound") / here.ball("bound")).log() / ratio.ball().log()), 3) + 0.0
            )

    T, d = _next_whole(setting.values["T"]), _next_whole(setting.d)
    with precision(128):
        rest = 1 - setting.beta1.ball()
        step = _STRETCH if rest * _STRETCH.ball() < 1 else 1 / _STRETCH
        beta1 = round_up(1 - rest * step.ball(), 30)
    return {
        "T": exponent("T", T, T / setting.values["T"]),
        "d": exponent("d", d, d / setting.d),
        "delta": exponent("delta", setting.delta * _STRETCH, _STRETCH),
        "1 - beta1": exponent("beta1", beta1, step),
    }


def _next_whole(number: Exact) -> Exact:
    larger = round_up(number * _STRETCH, 12)
    return larger if larger.is_integer() else exact(math.ceil(larger.fraction()))
