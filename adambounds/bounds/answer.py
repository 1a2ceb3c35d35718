"""Several theorems' results for one question."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from adambounds.document import Block, Documented
from adambounds.errors import InputError, one_of
from adambounds.setting import Setting
from adambounds.theorems import wording
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result


@dataclass(frozen=True, repr=False, eq=False)
class Answer(Documented):
    """Several theorems' results for one question: ``answer["paper"]``, ``answer["sharp"]``.

    Other attributes, such as ``bound`` and ``label``, are those of the best result.
    """

    setting: Setting
    request: Request
    results: Mapping[str, Result]

    def __getitem__(self, theorem: str) -> Result:
        one_of("theorem", theorem, self.results)
        return self.results[theorem]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "results":
            raise AttributeError(name)
        return getattr(self.best, name)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results.values())

    @property
    def guaranteed(self) -> bool:
        return any(result.guaranteed for result in self)

    @property
    def best(self) -> Result:
        """The result with the least bound, or for a horizon the least T. Only like is ranked against like."""
        if len(wording.comparable(self)) > 1:
            example = f"answer[{next(iter(self.results))!r}]"
            raise InputError(
                f"the results differ in algorithm or claim, so none is best: take one, as in {example}"
            )
        answered = [result for result in self if result.guaranteed] or list(self)[-1:]
        return min(answered, key=lambda result: (result.T, result.bound))

    def as_dict(self) -> dict[str, Any]:
        return wording.data(self.setting, self.request, list(self))

    def blocks(self) -> list[Block]:
        return wording.blocks(self.setting, list(self))

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))
