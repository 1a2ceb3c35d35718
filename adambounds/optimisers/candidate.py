"""An optimiser that is put up for checking: one algorithm, the length of its run, and its weight decay."""

from typing import Any, NamedTuple, Self

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm
from adambounds.algorithms.sgd import SGD
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.reading import nonnegative
from adambounds.errors import refuse
from adambounds.optimisers.precision import MAX_DISTORTION
from adambounds.theorems.claims import Hypothesis
from adambounds.theorems.registry import THEOREMS
from adambounds.theorems.theorem import Theorem


class Candidate(NamedTuple):
    """Coupled weight ``decay`` is part of the objective, so it is held beside the algorithm and not in it."""

    algorithm: Algorithm
    steps: int
    T: int
    decay: Exact
    zeros: tuple[str, ...] = ()
    """Hyperparameters that were given as 0, which no algorithm allows. It has its defaults for them."""

    @classmethod
    def of(cls, algorithm: Algorithm, steps: int, **changes: Any) -> Self:
        """``algorithm`` with other hyperparameters. Here lr and eps may be 0, and SGD may have a decay."""
        if not isinstance(algorithm, Adam | SGD):
            if changes:
                raise refuse(*min(changes.items()), f"must be set in {algorithm.name} itself")
            return cls(algorithm, steps, steps, exact(0))
        for name in ("beta1", "beta2", "kappa"):
            if name in changes and "betas" in changes:
                raise refuse(name, changes[name], "must not be given together with betas")
        positives = [name for name in ("lr", "eps") if name in changes and hasattr(algorithm, name)]
        zeros = tuple(name for name in positives if not nonnegative(changes[name], name))
        changes = {name: value for name, value in changes.items() if name not in zeros}
        if isinstance(algorithm, SGD):
            decay = nonnegative(changes.pop("weight_decay", 0), "weight_decay")
            return cls(algorithm.replace(**changes), steps, steps, decay, zeros)
        adam, decay = algorithm.replace(**changes), exact(0)
        if not (adam.decoupled and adam.weight_decay):
            adam, decay = adam.replace(weight_decay=0, decoupled=False), adam.weight_decay
        if adam.v_init and not adam.schedule:
            # Algorithm 1 takes T - 1 steps, and one more changes nothing bounded, so both readings count.
            for T in (steps, steps + 1):
                if _suits(adam.kappa, T):
                    return cls(adam.replace(kappa=1 / exact(T)), steps, T, decay, zeros)
        return cls(adam, steps, steps, decay, zeros)

    def closest_theorems(self) -> dict[Theorem, list[Hypothesis]]:
        """The theorems about optimisers of its class, those with the fewest unmet hypotheses first."""
        found = [
            (theorem, theorem.hypotheses(self.algorithm, exact(self.T))) for theorem in THEOREMS.values()
        ]
        found.sort(key=lambda pair: sum(each.status != "holds" for each in pair[1]))
        return {theorem: own for theorem, own in found if any(each.status == "holds" for each in own)}


def _suits(kappa: Exact, T: int) -> bool:
    """Whether beta2 is 1 - 1/T, exactly or as the nearest float64, where that is near enough."""
    if kappa * T == 1:
        return True
    return T * 2**-53 <= MAX_DISTORTION and kappa == exact(1 - exact(1 - 1 / T).fraction())
