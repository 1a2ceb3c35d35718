"""What users ask of the theorems: a bound, a horizon, and what covers an algorithm."""

from typing import Any, Literal, overload

from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.exact import Numeral
from adambounds.bounds.answer import Answer
from adambounds.errors import refuse
from adambounds.parameters import require
from adambounds.setting import Setting
from adambounds.theorems.registry import THEOREMS, asks_several, chosen, theorem_named
from adambounds.theorems.request import DIGITS, Request, plain_request, read_request
from adambounds.theorems.result import Result
from adambounds.theorems.theorem import Theorem


def _expect_setting(setting: object) -> None:
    if not isinstance(setting, Setting):
        ways = "make one by Setting(...), Setting.preset(name), load_setting(path) or model.setting(T=...)"
        raise refuse("setting", setting, f"must be a Setting, not a {type(setting).__name__}: {ways}")


def ask(theorem: Theorem, setting: Setting, request: Request, neighbour: Result | None = None) -> Result:
    """One theorem's horizon if the request has a target, and otherwise its bound."""
    _expect_setting(setting)
    if setting.T is None and request.target is None:
        require(("T",), setting.values)
    return theorem.ask(setting, request, neighbour)


def answer(setting: Setting, theorem: str | None, request: Request) -> Answer:
    return Answer(
        setting, request, {each.name: ask(each, setting, request) for each in chosen(theorem, request)}
    )


@overload
def bound(setting: Setting, *, theorem: Literal["all"] | None = None, **options: Any) -> Answer: ...
@overload
def bound(setting: Setting, *, theorem: str, **options: Any) -> Result: ...
def bound(
    setting: Setting, *, theorem: str | None = None, digits: Numeral = DIGITS, **options: Any
) -> Result | Answer:
    """The stepsize and what it guarantees, by ``theorem``; by default, by the two about Algorithm 1.

    Give ``lr`` or ``alpha_bar`` to ask about your own stepsize, and ``criterion="expectation"`` for a bound
    on the mean. The other options are the command's flags. Stepsizes are rounded down and bounds up, and
    ``digits`` digits of each are certified.

    >>> bound(Setting.preset("quadratic"), theorem="paper", digits=4).text("alpha_bar")
    '4.942e-136'
    """
    if type(digits) is int and not options:
        request = plain_request(digits)
    else:
        _expect_setting(setting)  # before T, given with a model, is refused as an option
        request = read_request(digits=digits, **options)
    if asks_several(theorem):
        return answer(setting, theorem, request)
    return ask(chosen(theorem, request)[0] if options else theorem_named(theorem), setting, request)


@overload
def horizon(
    setting: Setting, *, target: Numeral, theorem: Literal["all"] | None = None, **options: Any
) -> Answer: ...
@overload
def horizon(setting: Setting, *, target: Numeral, theorem: str, **options: Any) -> Result: ...
def horizon(
    setting: Setting, *, target: Numeral, theorem: str | None = None, **options: Any
) -> Result | Answer:
    """The least ``T``, rounded up, whose bound is at most ``target``. The options are those of ``bound``.

    >>> horizon(Setting.preset("quadratic"), target="0.01", theorem="paper", digits=3).T
    exact('1.47e332')
    """
    if target is None:
        raise refuse("target", target, "must be a number above 0")
    return bound(setting, theorem=theorem, target=target, **options)


def guarantees(
    setting: Setting, algorithm: Algorithm, *, criterion: str | None = None, digits: int = DIGITS
) -> list[Result]:
    """For each theorem whose hypotheses ``algorithm`` meets, a result for each of its claims.

    A result that has a bound has it for exactly this algorithm. One that has none says why.
    """
    _expect_setting(setting)
    require(("T",), setting.values)
    read_request(criterion)
    results: dict[tuple[str, object], Result] = {}
    for theorem in THEOREMS.values():
        if any(each.status != "holds" for each in theorem.hypotheses(algorithm, setting.values["T"])):
            continue
        asked, options = theorem.identity.family.question(algorithm, setting)
        for claim in theorem.claims:
            if criterion in (None, claim.criterion):
                request = read_request(claim.criterion, digits, statistic=claim.statistic.name, **options)
                result = theorem.ask(asked, request)
                if result.guaranteed and result.algorithm != algorithm:
                    raise AssertionError(
                        f"{theorem.name} answered for {result.algorithm}, not for {algorithm}"
                    )
                results[theorem.name, result.claim] = result
    return list(results.values())
