"""PyTorch's optimisers by name, each with PyTorch's defaults."""

from adambounds.algorithms.adam import Adam, RMSprop
from adambounds.algorithms.base import Algorithm
from adambounds.algorithms.sgd import SGD
from adambounds.errors import refuse, unknown

OPTIMISERS: dict[str, Adam | SGD] = {
    "adam": Adam(),
    "adamw": Adam(weight_decay="0.01", decoupled=True),
    "amsgrad": Adam(amsgrad=True),
    "rmsprop": RMSprop(),
    "sgd": SGD(),
}


def named_optimiser(name: str) -> Adam | SGD:
    if name.lower() not in OPTIMISERS:
        raise unknown("optimiser", name, OPTIMISERS)
    return OPTIMISERS[name.lower()]


def read_optimiser(value: Algorithm | str) -> Algorithm:
    """An ``Algorithm``, or the name of one of ``OPTIMISERS``."""
    if isinstance(value, str):
        return named_optimiser(value)
    if isinstance(value, type) or not isinstance(value, Algorithm):
        raise refuse("optimiser", value, "must be an Algorithm, such as adambounds.Adam(lr=1e-3), or a name")
    return value
