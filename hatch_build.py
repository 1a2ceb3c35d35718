"""Translates the sympy definitions while the wheel is built. See ``adambounds.arithmetic.generated``."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Translate(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        sys.path.insert(0, self.root)
        import adambounds.theorems.registry  # noqa: F401 - the theorems declare their programs
        from adambounds.arithmetic.generated import FOLDER, wheel_files

        self.scratch = TemporaryDirectory()
        for name, text in wheel_files():
            Path(self.scratch.name, name).write_text(text, "ascii")
        build_data["force_include"][self.scratch.name] = f"adambounds/{FOLDER}"
