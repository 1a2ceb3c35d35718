"""What a scheduler holds, and what the user's code in it reads, as far as that code shows."""

import dis
import sys
from collections.abc import Iterator, Mapping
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
    """The ``schedulers`` within one, the ``variables`` that it reads, and names that look ``changing``."""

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
        if isinstance(part, list | tuple):
            return [item for item in part if not isinstance(item, int | float)]
        if isinstance(part, partial):
            if _is_users(getattr(part.func, "__module__", None)):
                self._note(part.keywords | {f"argument {i}": x for i, x in enumerate(part.args, 1)})
            return [part.func, part.args, *part.keywords.values()]
        if isinstance(part, MethodType):
            self._note({type(part.__self__).__name__: part.__self__})
            return [part.__func__]
        if isinstance(part, FunctionType):
            return self._read(part) if _is_users(part.__module__) else []
        if isinstance(part, LRScheduler):
            self.schedulers.append(part)
        elif not callable(part) or isinstance(part, Module | type):
            return []
        classes = [kind for kind in type(part).__mro__ if _is_users(kind.__module__)]
        if classes:
            self.variables.add(classes[0].__name__)
        members = [member for kind in classes for name, member in vars(kind).items() if name != "__init__"]
        return [*getattr(part, "__dict__", {}).values(), *members]

    def _read(self, function: FunctionType) -> list[object]:
        code = function.__code__
        arguments = reversed(code.co_varnames[: code.co_argcount])
        outside = dict(zip(arguments, reversed(function.__defaults__ or ()), strict=False))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is not assigned yet
                outside[name] = cell.cell_contents
        for instruction in _instructions(code):
            name, is_local = instruction.argval, "FAST" in instruction.opname
            if isinstance(name, str) and name in _CHANGING and not is_local:
                self.changing.add(name)
            if instruction.opname == "LOAD_GLOBAL" and name in function.__globals__:
                outside[name] = function.__globals__[name]
        outside.pop("__class__", None)  # for super()
        self._note(outside)
        return list(filter(callable, outside.values()))

    def _note(self, variables: Mapping[str, object]) -> None:
        for name, value in variables.items():
            is_to_be_filled = isinstance(value, list | dict) and not value
            is_trained = isinstance(value, Tensor) and value.requires_grad
            if is_to_be_filled or is_trained or isinstance(value, Module | Optimizer):
                self.changing.add(name)
            elif isinstance(value, ModuleType | type):
                if _is_users(value.__module__ if isinstance(value, type) else value.__name__):
                    self.variables.add(name)
            elif not callable(value):
                self.variables.add(name)


def _is_users(module: str | None) -> bool:
    return (module or "").partition(".")[0] not in _LIBRARIES


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
