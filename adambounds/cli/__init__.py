"""The ``adambounds`` command. Each subcommand is loaded only when it is run."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout

from cyclopts import App, CycloptsError, Parameter

from adambounds.cli.streams import Stream
from adambounds.cli.usage import has_value, worded
from adambounds.document import printable
from adambounds.errors import InputError
from adambounds.version import __version__

COMMANDS = {
    "bound": "The safe stepsize and what it guarantees.",
    "horizon": "The least number of steps T that reaches a target.",
    "table": "Bounds or horizons over a grid of parameters.",
    "explain": "Where the orders of magnitude come from.",
    "formula": "A definition, as text or LaTeX.",
    "simulate": "Run an optimiser and compare the runs with the bounds.",
    "compare": "Each optimiser's guarantee, and its runs on the same noise.",
    "lower": "Lower bounds, and instances that come close to a bound.",
    "verify": "Check the proofs' inequalities, or a saved certificate.",
    "constants": "A problem's constants, from data or from a formula.",
    "check": "Whether an optimiser's settings are covered.",
}
EXAMPLES = {
    "bound": ["--preset smooth", "--L0 1 --Lp 1 --p 1 --C 1 --gap 1 --d 10 --T 1e6 --lr 5e-5"],
    "horizon": ["--preset smooth --target 0.01"],
    "table": ["--preset smooth --vary T=1e4:1e8:3 --vary p=0,1/2"],
    "explain": ["--preset generalized"],
    "formula": ["", "U_delta --p 0 --full"],
    "simulate": ['"x^4/4" --noise gaussian:1 --T 1e4'],
    "compare": [
        "--preset smooth",
        '"x^4/4" --noise gaussian:1 --T 1e5',
        "data.csv --model logistic --batch 32",
    ],
    "lower": ["confidence --T 1e4", "--witness --preset smooth"],
    "verify": ["C.4 38", '--inequality "Delta <= lam_prev"', "--slack"],
    "constants": [
        "data.csv --model logistic --batch 2 --output problem.toml",
        '--objective "cosh(x)" --noise gaussian:1',
        '--objective "cosh(x)" --L0 1 --Lp 1 --p 1',
        "--form hessian --preset generalized",
    ],
    "check": ["--preset smooth --lr 1e-3 --betas 0.9,0.999"],
}
_STATUS = "Exit status: 0 answered, 1 refuted or no guarantee, 2 bad input."


def _app() -> App:
    app = App(
        name="adambounds",
        help="Which Adam stepsize is provably safe, and what is guaranteed?",
        help_epilogue=f"Start with: adambounds bound --preset smooth\n\n{_STATUS}",
        help_format="plaintext",
        version=__version__,
        default_parameter=Parameter(
            negative=(), name_transform=lambda name: name.replace("_", "-"), validator=has_value
        ),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for position, (name, summary) in enumerate(COMMANDS.items()):
        examples = "".join(f"  adambounds {name} {flags}\n" for flags in EXAMPLES[name])
        app.command(
            f"adambounds.cli.{name}:command",
            name=name,
            help=summary,
            help_epilogue=f"Try:\n{examples}\n{_STATUS}",
            sort_key=position,
        )
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    with redirect_stdout(Stream(sys.stdout)) as output, redirect_stderr(Stream(sys.stderr)) as remarks:
        status = _run(words)
        output.flush()
        if output.failure:
            status = _fail(f"the output cannot be written ({output.failure})")
        remarks.flush()
    return status


def _run(words: list[str]) -> int:
    try:
        return _app()(words, print_error=False, exit_on_error=False) or 0
    except InputError as error:
        return _fail(str(error))
    except CycloptsError as error:
        return _fail(worded(error))
    except MemoryError:
        return _fail("there is not enough memory for this input")
    except KeyboardInterrupt:
        return _fail("interrupted", 130)


def _fail(message: str, status: int = 2) -> int:
    print(f"adambounds: {printable(message)}", file=sys.stderr)
    return status
