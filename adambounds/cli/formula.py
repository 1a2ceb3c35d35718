import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from adambounds.cli.common import NO_PARAMETERS, Parameters, SettingFile, emit, show
from adambounds.document import Grid


def command(
    name: Annotated[str | None, Parameter(help="Which definition. Without one, they are listed.")] = None,
    file: SettingFile = None,
    /,
    *,
    full: Annotated[bool, Parameter(help="Also show the definitions that it rests on.")] = False,
    format: Annotated[Literal["text", "latex", "json"], Parameter(help="The form of the output.")] = "text",
    parameters: Parameters = NO_PARAMETERS,
) -> int:
    from adambounds.bounds.formulas import FORMULAS, formula

    given = parameters.given(file)
    given.pop("source", None)
    if name is None:
        show([Grid(("name", "definition"), [(key, source) for key, (*_, source) in FORMULAS.items()])])
        return 0
    found = formula(name, given or None)
    if format == "text":
        show(found.blocks(full=full))
    elif format == "latex":
        sys.stdout.write(found.latex(full=full) + "\n")
    else:
        emit(found, format)
    return 0
