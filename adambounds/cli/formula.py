import sys
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from adambounds.cli.common import THEOREM_NAMES, Name, Parameters, SettingFile, emit, terminal_width
from adambounds.document import Block, Documented, Grid, text_lines
from adambounds.errors import InputError
from adambounds.version import __version__


@dataclass(frozen=True)
class _Listing(Documented):
    sources: dict[str, Any]

    def blocks(self) -> list[Block]:
        return [Grid(("name", "definition"), list(self.sources.items()))]

    def as_dict(self) -> dict[str, Any]:
        return {"version": __version__, "formulas": self.sources}


def command(
    name: Annotated[str | None, Parameter(help="Which definition. Without one, they are listed.")] = None,
    file: SettingFile = None,
    /,
    *,
    theorem: Annotated[Name, Parameter(help=f"Whose formulas: {THEOREM_NAMES}. [default: paper]")] = None,
    route: Annotated[Name, Parameter(help="On which of its routes. [default: the first that has it]")] = None,
    full: Annotated[
        bool, Parameter(help="Also show what it rests on; in LaTeX, as lines for align.")
    ] = False,
    format: Annotated[Literal["text", "latex", "json"], Parameter(help="The form of the output.")] = "text",
    parameters: Parameters = Parameters(),
) -> int:
    from adambounds.bounds.formulas import definitions, formula

    given = parameters.given(file)
    given.pop("source", None)
    given.pop("start", None)
    if name is None:
        known = definitions(theorem, route)
        if given or full:
            raise InputError(f"--full and parameters need a formula's name: one of {', '.join(known)}")
        emit(_Listing({key: each.source for key, each in known.items()}), format)
        return 0
    names = [name]
    if theorem == "all":  # each theorem that has a formula of this name
        names = [key for key in definitions(theorem) if key.partition(".")[2] == name] or names
    found = [formula(key, given or None, theorem=theorem, route=route) for key in names]
    if format == "text":
        blocks = [block for each in found for block in each.blocks(full=full)]
        print(*text_lines(blocks, terminal_width()), sep="\n")
    elif format == "latex":
        sys.stdout.writelines(f"{each.latex(full=full)}\n" for each in found)
    else:
        emit(found[0] if len(found) == 1 else _Listing({each.name: each.as_dict() for each in found}), format)
    return 0
