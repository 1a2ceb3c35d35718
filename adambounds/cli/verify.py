import os
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.cli.common import NO_PARAMETERS, FormatFlag, Number, Parameters, emit, progress_bar
from adambounds.cli.plotting import Draw, PlotFile, plotter
from adambounds.errors import refuse
from adambounds.report.formats import Format
from adambounds.setting import PROBLEM, Setting, overridden, preset_parameters

_Words = tuple[str, ...]


def _words(help: str) -> Parameter:
    return Parameter(help=help, show_default=False, allow_leading_hyphen=False)


def command(
    *what: Annotated[
        str,
        Parameter(
            help="Claims by id, equation, lemma or kind (eq26c, 38, C.4, ledger, sharp); all by default. "
            "Or one file: a saved certificate, or with --slack a setting."
        ),
    ],
    claim: Annotated[_Words, _words("Claims by id; repeat the flag, or use commas.")] = (),
    lemma: Annotated[_Words, _words("The claims of a lemma, such as C.4.")] = (),
    equation: Annotated[_Words, _words("The claims of an equation, such as 38.")] = (),
    kind: Annotated[
        _Words, _words("Only these: algebraic, ledger, objective, pathwise, conditional, probabilistic.")
    ] = (),
    inequality: Annotated[
        _Words,
        Parameter(
            help="Attack your own, such as 'abs(lam*m) <= alpha_bar'.",
            show_default=False,
            allow_leading_hyphen=True,
        ),
    ] = (),
    over: Annotated[
        str | None,
        Parameter(help="Its family: runs, split, step, tree or objective. [default: the first that fits]"),
    ] = None,
    gradients: Annotated[
        Path | None, Parameter(help="Check the pathwise claims on this CSV or .npy file, a row a step.")
    ] = None,
    alpha_bar: Annotated[Number, Parameter(help="The prefactor of the recorded run. [default: 1]")] = None,
    objective: Annotated[
        str | None,
        Parameter(
            help="Check Lemmas C.1 to C.3 on this formula, with L0, Lp and p.", allow_leading_hyphen=True
        ),
    ] = None,
    f_star: Annotated[Number, Parameter(help="Its infimum, where that cannot be proved.")] = None,
    slack: Annotated[bool, Parameter(help="Show where the bound loses its orders of magnitude.")] = False,
    seed: Annotated[Number, Parameter(help="Of the search. [default: 0]")] = None,
    effort: Annotated[Number, Parameter(help="Scales the length of each search. [default: 1]")] = None,
    shrink: Annotated[Number, Parameter(help="Multiply each right side, to see a check fail.")] = None,
    details: Annotated[bool, Parameter(help="Show every inequality and its tightest input.")] = False,
    parameters: Parameters = NO_PARAMETERS,
    format: FormatFlag = "text",
    plot: PlotFile = None,
) -> int:
    draw = plotter(plot)
    flags: dict[str, Any] = {"claim": claim, "lemma": lemma, "equation": equation, "kind": kind}
    flags = {name: [word for text in texts for word in text.split(",")] for name, texts in flags.items()}
    flags |= {"inequality": inequality, "over": over, "gradients": gradients, "objective": objective}
    flags |= {"alpha_bar": alpha_bar, "f_star": f_star, "seed": seed, "effort": effort, "shrink": shrink}
    given = {name: value for name, value in flags.items() if value not in (None, [], ())}
    given |= {"details": True} if details else {}

    if slack or any(map(_is_file, what)):
        extras = given | ({} if slack else parameters.given()) | ({"argument": what[1]} if what[1:] else {})
        extras |= {"plot": plot} if plot and not slack else {}
        for name, value in extras.items():
            raise refuse(name, value, f"does not apply to {'--slack' if slack else 'a certificate'}")
        file = Path(what[0]) if what else None
        if file and file.suffix.lower() == ".toml" and not slack:
            raise refuse(
                "file", file, "a setting needs --slack; a certificate comes from bound --certificate"
            )
        return _slack(file, parameters, format, draw) if slack else _recheck(Path(what[0]), format)

    from adambounds.audit.verify import verify

    selectors = [word for text in what for word in text.split(",")]
    selectors += [word for name in ("claim", "lemma", "equation") for word in given.pop(name, [])]
    with progress_bar("claims") as progress:
        audit = verify(selectors, **given, **parameters.given(), progress=progress)
    draw(audit)
    emit(audit, format)
    return 0 if audit.passed else 1


def _is_file(word: str) -> bool:
    return word.lower().endswith((".json", ".toml")) or "/" in word or os.path.isfile(word)


def _recheck(file: Path, format: Format) -> int:
    from adambounds.theorems.recheck import load_certificate, recheck

    result = recheck(load_certificate(file))
    emit(result, format)
    return 0 if result.accepted else 1


def _slack(file: Path | None, parameters: Parameters, format: Format, draw: Draw) -> int:
    """Of the quadratic preset, unless a file, a preset or a problem's own constants are given."""
    from adambounds.audit.slack import slack

    given = parameters.given(file)
    if not given.keys() & set(PROBLEM):
        given = overridden(preset_parameters("quadratic"), given)
    draw(stages := slack(Setting(**given)))
    emit(stages, format)
    return 0
