"""What a scheduler holds, and what the user's code in it reads, as far as that code shows."""

import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType

from torch import Tensor
from torch.nn import Module
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

_LIBRARIES = {"torch", "numpy", "scipy", *sys.stdlib_module_names}
_CHANGING = {
    *("grad", "params", "parameters", "current_epoch", "global_step"),
    *("time", "datetime", "monotonic", "perf_counter"),
    *("random", "rand", "randn", "randint", "uniform", "normal", "choice"),
}
"""Names by which code reads the run, the clock or a random number."""


class Reach:
    """The ``schedulers`` within one, its outside ``variables``, and the names that look ``changing``."""

    def __init__(self, scheduler: object) -> None:
        self.schedulers: list[LRScheduler] = []
        self.variables: set[str] = set()
        self.changing: set[str] = set()
        waiting, seen = [scheduler], {}
        while waiting:
            if id(part := waiting.pop()) not in seen:
                seen[id(part)] = part
                waiting += self._visit(part)

    def _visit(self, part: object) -> list[object]:
        """Note what it reads, and return whatever may hold more code."""
        if isinstance(part, LRScheduler):
            self.schedulers.append(part)
        if isinstance(part, list | tuple):
            return [item for item in part if not isinstance(item, int | float)]
        if isinstance(part, partial):
            return [part.func, part.args, *part.keywords.values()]
        if isinstance(part, MethodType):
            return [part.__func__]
        if isinstance(part, FunctionType):
            return self._read(part) if _is_users(part) else []
        if isinstance(part, LRScheduler) or (callable(part) and not isinstance(part, Module | type)):
            inherited = [vars(kind) for kind in type(part).__mro__ if _is_users(kind)]
            spaces = [getattr(part, "__dict__", {}), *inherited]
            return [value for space in spaces for name, value in space.items() if name != "__init__"]
        return []

    def _read(self, function: FunctionType) -> list[object]:
        outside = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is not assigned yet
                outside[name] = cell.cell_contents
        for instruction in _instructions(function.__code__):
            name, is_local = instruction.argval, "FAST" in instruction.opname
            if isinstance(name, str) and name in _CHANGING and not is_local:
                self.changing.add(name)
            if instruction.opname == "LOAD_GLOBAL" and name in function.__globals__:
                outside[name] = function.__globals__[name]
        for name, value in outside.items():
            is_to_be_filled = isinstance(value, list | dict) and not value
            is_trained = isinstance(value, Tensor) and value.requires_grad
            if is_to_be_filled or is_trained or isinstance(value, Module | Optimizer):
                self.changing.add(name)
            elif not (callable(value) or isinstance(value, ModuleType)):
                self.variables.add(name)
        return list(filter(callable, outside.values()))


def _is_users(code: FunctionType | type) -> bool:
    return (code.__module__ or "").partition(".")[0] not in _LIBRARIES


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
