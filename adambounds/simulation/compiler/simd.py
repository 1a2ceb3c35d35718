"""Ordinary Python arithmetic, traced into vector machine code by LLVM.

A function is run once on ``Lanes``, which record each operator as one instruction. Nothing is
reordered or fused, so a lane's result does not depend on the vector width or on its neighbours.
"""

from __future__ import annotations

import ctypes
import math
import os
import struct
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

FLOAT, WORD = ir.DoubleType(), ir.IntType(64)
_KEPT_KERNELS = 128

_kernels: dict[Hashable, Compiled] = {}
_compiling = threading.RLock()

if hasattr(os, "register_at_fork"):  # or a child could inherit a lock that no thread of its own will release
    for _lock in (llvm.ffi.lib._lock._lock, _compiling):  # taken in the reverse order, as a compilation does
        os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def _binary(on_floats: str, on_words: str = "", reflected: bool = False) -> Callable[[Lanes, Any], Lanes]:
    def method(self: Lanes, other: Any) -> Lanes:
        operands = self.value, self.like(other).value
        emit = getattr(self.code, on_floats if self.element == FLOAT else on_words)
        return self.new(emit(*(reversed(operands) if reflected else operands)))

    return method


def _comparison(symbol: str) -> Callable[[Lanes, Any], Lanes]:
    def method(self: Lanes, other: Any) -> Lanes:
        emit = self.code.fcmp_ordered if self.element == FLOAT else self.code.icmp_signed
        return self.new(emit(symbol, self.value, self.like(other).value))

    return method


class Lanes:
    """A vector, or a scalar, of floats, 64-bit words or truth values."""

    def __init__(self, code: Code, value: ir.Value) -> None:
        self.code, self.value = code, value
        self.element = getattr(value.type, "element", value.type)
        self.width = getattr(value.type, "count", 1)

    def new(self, value: ir.Value) -> Lanes:
        return Lanes(self.code, value)

    def like(self, other: Any) -> Lanes:
        """A Python number as a constant of this type."""
        return other if isinstance(other, Lanes) else self.code.constant(other, self.value.type)

    __add__ = __radd__ = _binary("fadd", "add")
    __mul__ = __rmul__ = _binary("fmul", "mul")
    __sub__, __rsub__ = _binary("fsub", "sub"), _binary("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _binary("fdiv"), _binary("fdiv", reflected=True)
    __mod__ = _binary("", "urem")
    __and__, __or__, __xor__ = _binary("", "and_"), _binary("", "or_"), _binary("", "xor")
    __lshift__, __rshift__ = _binary("", "shl"), _binary("", "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))

    def __neg__(self) -> Lanes:
        return self.new(self.code.fneg(self.value))

    def __pow__(self, power: int) -> Lanes:
        if power < 0:
            return 1 / self**-power
        if power <= 1:
            return self if power else self.like(1)
        half = self ** (power // 2)
        return half * half * self if power % 2 else half * half

    def __bool__(self) -> bool:
        raise TypeError("traced code cannot branch on lanes: use xp.where")

    def is_nan(self) -> Lanes:
        return self.new(self.code.fcmp_unordered("uno", self.value, self.value))

    def any(self) -> Lanes:
        mask = self.code.bitcast(self.value, ir.IntType(self.width))
        return self.new(self.code.icmp_unsigned("!=", mask, mask.type(0)))

    def lane(self, i: int) -> Lanes:
        return self.new(self.code.extract_element(self.value, WORD(i)))

    def whole(self) -> Lanes:
        """Floats as words, rounded towards 0."""
        is_vector = isinstance(self.value.type, ir.VectorType)
        return self.new(self.code.fptosi(self.value, ir.VectorType(WORD, self.width) if is_vector else WORD))

    def reinterpreted(self) -> Lanes:
        """The same bits: floats as words, or words as floats."""
        element = WORD if self.element == FLOAT else FLOAT
        return self.new(self.code.bitcast(self.value, ir.VectorType(element, self.width)))

    def shuffled(self, other: Lanes, places: Sequence[int]) -> Lanes:
        """The lanes at these places, counted through this vector and then the other."""
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(places)), list(places))
        return self.new(self.code.shuffle_vector(self.value, other.value, mask))

    def intrinsic(self, name: str, *others: Any) -> Lanes:
        operands = [self.value, *(self.like(other).value for other in others)]
        return self.new(self.code.call_named(f"llvm.{name}.v{self.width}f64", operands))

    def each(self, name: str) -> Lanes:
        """Apply a function of the C library, one lane at a time."""
        vector = self.value
        for i in range(self.width):
            result = self.code.call_named(name, [self.lane(i).value])
            vector = self.code.insert_element(vector, result, WORD(i))
        return self.new(vector)


class Memory:
    """An array argument, read ``width`` elements at a time, from any index."""

    def __init__(self, code: Code, pointer: ir.Value, width: int) -> None:
        self.code, self.pointer, self.width = code, pointer, width

    def _address(self, index: Lanes | int) -> ir.Value:
        return self.code.gep(self.pointer, [self.code.index(index).value])

    def _vector(self, index: Lanes | int, width: int) -> ir.Value:
        kind = ir.VectorType(self.pointer.type.pointee, width)
        return self.code.bitcast(self._address(index), kind.as_pointer())

    def __getitem__(self, index: Lanes | int) -> Lanes:
        return Lanes(self.code, self.code.load(self._vector(index, self.width), align=8))

    def __setitem__(self, index: Lanes | int, lanes: Lanes) -> None:
        self.code.store(lanes.value, self._vector(index, lanes.width), align=8)

    def at(self, index: Lanes | int, width: int | None = None) -> Memory:
        return Memory(self.code, self._address(index), width or self.width)

    def scalar(self, index: Lanes | int) -> Lanes:
        return Lanes(self.code, self.code.load(self._address(index)))

    def broadcast(self, index: Lanes | int) -> Lanes:
        return self.code.broadcast(self.scalar(index).value, self.width)

    def gather(self, places: Sequence[Lanes]) -> list[Lanes]:
        """The four floats from each lane's own place on. Transposing beats a processor's own gather."""
        width, rows = len(places), [self.at(place, 2) for place in places]
        columns, firsts = [], [i - i % 2 + i % 2 * width for i in range(width)]
        for pair in (0, 2):
            even, odd = (_joined([row[pair] for row in rows[first::2]]) for first in (0, 1))
            columns += [even.shuffled(odd, firsts), even.shuffled(odd, [i + 1 for i in firsts])]
        return columns


def _joined(parts: Sequence[Lanes]) -> Lanes:
    """A power of two of vectors, end to end."""
    if len(parts) == 1:
        return parts[0]
    left, right = _joined(parts[: len(parts) // 2]), _joined(parts[len(parts) // 2 :])
    return left.shuffled(right, range(2 * left.width))


class Variable:
    """A value that a loop carries from one turn to the next, in registers where they suffice."""

    def __init__(self, first: Lanes) -> None:
        self.code = first.code
        with self.code.goto_entry_block():
            self.slot = self.code.alloca(first.value.type)
        self.set(first)

    def get(self) -> Lanes:
        return Lanes(self.code, self.code.load(self.slot))

    def set(self, lanes: Lanes) -> None:
        self.code.store(lanes.value, self.slot)


class _Splat(ir.Value):
    """A constant vector in LLVM's short form, which llvmlite would spell out lane by lane."""

    def __init__(self, kind: ir.Type, text: str) -> None:
        self.type, self.text = kind, text

    def get_reference(self) -> str:
        return self.text


class Code(ir.IRBuilder):
    """The function being traced.

    ``signature`` has a letter for each argument: f an array of floats, w one of words, i an integer.
    """

    def __init__(self, signature: str) -> None:
        kinds = {"f": FLOAT.as_pointer(), "w": WORD.as_pointer(), "i": WORD}
        declared = ir.FunctionType(ir.VoidType(), [kinds[letter] for letter in signature])
        function = ir.Function(ir.Module(), declared, "run")
        function.attributes.add("nounwind")  # llvmlite omits the next attribute if it stands alone
        function.attributes.alignstack = 64  # or spilled vectors straddle cache lines, in some threads
        for argument in function.args:
            if argument.type != WORD:
                argument.add_attribute("noalias")
        entry, body = function.append_basic_block(), function.append_basic_block()
        ir.IRBuilder(entry).branch(body)
        super().__init__(body)

    def scratch(self, size: int, width: int) -> Memory:
        """A small array of floats on the stack, which are 0 when the function begins."""
        with self.goto_entry_block():
            memory = Memory(self, self.alloca(FLOAT, size), width)
            for first in range(0, size, width):
                memory[first] = self.floats(0, width)
        return memory

    def floats(self, number: float, width: int) -> Lanes:
        return self.constant(number, ir.VectorType(FLOAT, width))

    def constant(self, number: float, kind: ir.Type) -> Lanes:
        if not isinstance(kind, ir.VectorType):
            return Lanes(self, kind(number))
        text = f"0x{struct.pack('>d', number).hex()}" if kind.element == FLOAT else number
        return Lanes(self, _Splat(kind, f"splat ({kind.element} {text})"))

    def index(self, index: Lanes | int) -> Lanes:
        return index if isinstance(index, Lanes) else self.constant(index, WORD)

    def broadcast(self, scalar: ir.Value, width: int) -> Lanes:
        scalar = scalar if scalar.type == FLOAT else self.sitofp(scalar, FLOAT)
        first = Lanes(self, self.insert_element(self.floats(0, 1).value, scalar, WORD(0)))
        return first.shuffled(first, [0] * width)

    def ramp(self, width: int) -> Lanes:
        """0, 1, 2, ..."""
        return Lanes(self, ir.Constant(ir.VectorType(FLOAT, width), [float(i) for i in range(width)]))

    def least(self, x: Lanes, y: Lanes | int) -> Lanes:
        return self.where(x < y, x, y)

    def where(self, condition: Lanes, yes: Any, no: Any) -> Lanes:
        model = next((x for x in (yes, no) if isinstance(x, Lanes)), None)
        model = self.floats(0, condition.width) if model is None else model
        return Lanes(self, self.select(condition.value, model.like(yes).value, model.like(no).value))

    def call_named(self, name: str, operands: list[ir.Value]) -> ir.Value:
        signature = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
        return self.call(self.module.globals.get(name) or ir.Function(self.module, signature, name), operands)

    @contextmanager
    def loop(self, start: Lanes | int, stop: Lanes | int, step: Lanes | int = 1) -> Iterator[Lanes]:
        """``with code.loop(a, b) as i`` traces ``for i in range(a, b)``."""
        counter = Variable(self.index(start))
        test, body, done = (self.append_basic_block() for _ in range(3))
        self.branch(test)
        self.position_at_end(test)
        current = counter.get()
        self.cbranch((current < stop).value, body, done)
        self.position_at_end(body)
        yield current
        counter.set(current + step)
        self.branch(test)
        self.position_at_end(done)


class Compiled:
    """Machine code for ``trace(code, *arguments)``. A call releases the GIL, and checks nothing."""

    def __init__(self, trace: Callable[..., None], signature: str, width: int) -> None:
        code = Code(signature)
        given = (Lanes(code, a) if a.type == WORD else Memory(code, a, width) for a in code.function.args)
        trace(code, *given)
        code.ret_void()
        with _compiling:
            self._engine = _machine_code(str(code.module))
            address = self._engine.get_function_address("run")
        c_kinds = [ctypes.c_int64 if kind == "i" else ctypes.c_void_p for kind in signature]
        self._function = ctypes.CFUNCTYPE(None, *c_kinds)(address)

    def __call__(self, *arguments: np.ndarray | int) -> None:
        self._function(*(a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments))


def compiled(key: Hashable, trace: Callable[..., None], signature: str, width: int) -> Compiled:
    """The recent kernel with this key, or else a new one. The key must settle all that ``trace`` does."""
    key = key, signature, width
    if (kernel := _kernels.get(key)) is not None:
        return kernel
    with _compiling:
        if key not in _kernels:
            if len(_kernels) >= _KEPT_KERNELS:
                del _kernels[next(iter(_kernels))]
            _kernels[key] = Compiled(trace, signature, width)
        return _kernels[key]


def _machine_code(source: str) -> llvm.ExecutionEngine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=2, jit=True
    )
    module = llvm.parse_assembly(source, llvm.create_context())
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.loop_interleaving = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine


def aligned(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw: np.ndarray = np.empty(size + 8, dtype)
    return raw[-raw.ctypes.data % 64 // 8 :][:size].reshape(shape)
