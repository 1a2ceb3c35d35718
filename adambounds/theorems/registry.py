"""Every theorem, by name. This is the only list of them."""

from collections.abc import Callable, Collection

from adambounds.errors import one_of, refuse, unknown
from adambounds.theorems.paper import theorem as paper
from adambounds.theorems.request import Request
from adambounds.theorems.sgd import theorem as sgd
from adambounds.theorems.sharp import theorem as sharp
from adambounds.theorems.stock import theorem as stock
from adambounds.theorems.theorem import Theorem

THEOREMS: dict[str, Theorem] = {module.THEOREM.name: module.THEOREM for module in (paper, sharp, stock, sgd)}


def asks_several(name: object) -> bool:
    return name is None or (isinstance(name, str) and name == "all")


def theorem_named(name: object) -> Theorem:
    one_of("theorem", name, THEOREMS)
    return THEOREMS[str(name)]


def chosen(name: str | None, request: Request) -> tuple[Theorem, ...]:
    """The theorem of this name, "all" of them, or by default those about Algorithm 1.

    An option that none of them takes is refused.
    """
    if asks_several(name):
        theorems = tuple(theorem for theorem in THEOREMS.values() if name or theorem.is_default)
    else:
        theorems = (theorem_named(name),)

    def require(
        option: str, value: object, word: object, taken: Callable[[Theorem], Collection[str]]
    ) -> None:
        takers = [theorem.name for theorem in THEOREMS.values() if word in taken(theorem)]
        if not takers:
            known = dict.fromkeys(word for theorem in THEOREMS.values() for word in taken(theorem))
            raise unknown("parameter to tune" if option == "tune" else option, word, known)
        if not any(theorem.name in takers for theorem in theorems):
            asked = " and ".join(theorem.name for theorem in theorems)
            raise refuse(
                option, value, f"applies only to the {' or '.join(takers)} theorem, not to theorem = {asked}"
            )

    for option, value in request.options.items():
        require(option, value, option, lambda theorem: theorem.options)
    for word in request.tune:
        require("tune", word, word, lambda theorem: theorem.tunable)
    if request.route is not None:
        require("route", request.route, request.route, lambda theorem: theorem.routes)
    if (statistic := request.statistic) is not None:
        require(
            "statistic",
            statistic,
            statistic,
            lambda theorem: [claim.statistic.name for claim in theorem.claims],
        )
    return theorems
