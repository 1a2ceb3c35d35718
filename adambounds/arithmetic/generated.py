"""Programs translated from sympy when the wheel is built, so that a bound does not wait for sympy."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from adambounds.arithmetic.program import Program

FOLDER = "_generated"

_PACKAGE = Path(__file__).parents[1]
_declared: dict[str, Generated] = {}
_programs: dict[str, Program] = {}


class Generated:
    """Sympy definitions under a unique ``name``. ``define`` returns them, and imports its theory itself.

    A wheel holds the translation, named by the source of the formulas. A checkout, or an installation whose
    formulas were edited, translates in memory.
    """

    def __init__(self, name: str, define: Callable[[], Mapping[Any, Any]]) -> None:
        self.name, self.define = name, define
        _declared[name] = self

    @property
    def program(self) -> Program:
        if self.name not in _programs:
            path = _PACKAGE / FOLDER / _file_name(self.name)
            saved = path.read_text("ascii") if path.exists() else self._translation()
            _programs[self.name] = Program(**json.loads(saved))
        return _programs[self.name]

    def _translation(self) -> str:
        from adambounds.arithmetic.translate import translate

        return json.dumps(translate(self.define()))


def wheel_files() -> Iterator[tuple[str, str]]:
    """The name and the text of a file for each program that has been declared."""
    return ((_file_name(name), generated._translation()) for name, generated in _declared.items())


def _file_name(name: str) -> str:
    return f"{name}-{_source_digest()}.json"


@cache
def _source_digest() -> str:
    sources = [*_PACKAGE.glob("theory/**/*.py"), _PACKAGE / "start.py", _PACKAGE / "arithmetic/translate.py"]
    return blake2b(b"".join(path.read_bytes() for path in sorted(sources)), digest_size=8).hexdigest()
