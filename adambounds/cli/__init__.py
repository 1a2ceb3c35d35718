"""The ``adambounds`` command. Each subcommand is loaded only when it is run."""

import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper

from cyclopts import App, CycloptsError, Parameter

from adambounds.document import printable
from adambounds.errors import InputError
from adambounds.version import __version__

COMMANDS = {
    "bound": "The safe stepsize and what it guarantees.",
    "horizon": "The least number of steps T that reaches a target.",
    "table": "Bounds or horizons over a grid of parameters.",
    "explain": "Where the orders of magnitude come from.",
    "formula": "A definition, as text or LaTeX.",
    "simulate": "Run Algorithm 1 and compare the runs with the bounds.",
    "lower": "Lower bounds, and instances that come close to a bound.",
    "verify": "Check the proofs' inequalities, or a saved certificate.",
    "constants": "A problem's constants, from data or from a formula.",
    "check": "Whether an optimiser's settings are covered.",
}


def _app() -> App:
    app = App(
        name="adambounds",
        help="Which Adam stepsize is provably safe, and what is guaranteed?",
        help_epilogue="Start with: adambounds bound --preset smooth\n\n"
        "Exit status: 0 answered, 1 refuted or no guarantee, 2 bad input.",
        help_format="plaintext",
        version=__version__,
        default_parameter=Parameter(negative=(), name_transform=lambda name: name.replace("_", "-")),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for position, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"adambounds.cli.{name}:command", name=name, help=summary, sort_key=position)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", write_through=False)
    try:
        status = _app()(arguments, print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print(f"adambounds: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("adambounds: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader has seen enough, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status or 0
