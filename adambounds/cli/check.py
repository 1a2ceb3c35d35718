import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.algorithms.named import OPTIMISERS
from adambounds.cli.common import FormatFlag, Number, Parameters, SettingFile, emit
from adambounds.errors import refuse
from adambounds.optimisers.check import check
from adambounds.setting import OPTIONAL, PROBLEM, Setting
from adambounds.theorems.claims import Criterion

OPTIMISER = "Optimiser (PyTorch's defaults, whatever a file or preset says)"
_SHARED = ("beta1", "eps", "v_init")  # with a setting


def _flag(text: str, *aliases: str, **options: Any) -> Parameter:
    return Parameter(help=text, group=OPTIMISER, alias=aliases, **options)


@dataclass(frozen=True, kw_only=True)
class Flags(Parameters):
    """Here the parameters of Algorithm 1 describe the user's optimiser."""

    beta1: Annotated[Number, _flag("The momentum, in place of --betas. [default: 0.9]")] = None
    eps: Annotated[Number, _flag("The offset outside the square root. [default: 1e-8]")] = None
    v_init: Annotated[Number, _flag("The second moment's starting value. [default: 0]")] = None


def command(
    file: SettingFile = None,
    /,
    *,
    optimiser: Annotated[
        str, _flag(f"One of: {', '.join(OPTIMISERS)}.", "--optimizer", metavar="NAME")
    ] = "adam",
    lr: Annotated[Number, _flag("The learning rate. [default: 1e-3; for rmsprop, 1e-2]")] = None,
    betas: Annotated[
        list[str] | None, _flag("beta1 and beta2. [default for adam: 0.9,0.999]", consume_multiple=True)
    ] = None,
    beta2: Annotated[Number, _flag("In place of --betas; RMSprop's alpha.")] = None,
    momentum: Annotated[Number, _flag("SGD's. [default: 0]")] = None,
    steps: Annotated[Number, _flag("The length of the run. [default: the setting's T]")] = None,
    schedule: Annotated[
        str | None, _flag("warmup:STEPS or cosine[:STEPS]. [default: constant]", metavar="NAME")
    ] = None,
    no_bias_correction: Annotated[bool, _flag("The moments are not divided by 1 - beta^t.")] = False,
    weight_decay: Annotated[Number, _flag("Added to the gradient; for adamw, decoupled.")] = None,
    amsgrad: Annotated[bool, _flag("The running maximum of v is used.")] = False,
    max_grad_norm: Annotated[
        Number, _flag("The gradient's norm is clipped at this.", "--clip", "--clip-grad-norm")
    ] = None,
    reshuffle: Annotated[bool, _flag("Batches come from passes through the data.")] = False,
    criterion: Annotated[
        Criterion | None, Parameter(help="Only this sense of a bound. [default: both]")
    ] = None,
    parameters: Flags = Flags(),
    format: FormatFlag = "text",
) -> int:
    if betas and len(betas) > 1 and not file and _is_file(betas[-1]):  # --betas takes every word after it
        betas, file = betas[:-1], Path(betas[-1])
    if file and file.suffix.lower() in (".json", ".yaml", ".yml"):
        flags = "--lr, --betas, --eps, --weight-decay, --schedule, --max-grad-norm and --steps"
        raise refuse("file", file, f"must be a TOML setting; describe the optimiser with the flags {flags}")
    if steps and parameters.T:
        raise refuse("T", parameters.T, "must not be given together with --steps")
    given = {name: value for name, value in parameters.given(file).items() if name not in _SHARED}
    setting = None if given.keys().isdisjoint((*PROBLEM, *OPTIONAL)) else Setting(**given)
    if parameters.delta and not setting:
        raise refuse("delta", parameters.delta, "needs a problem: give a TOML file, --preset or constants")
    hyperparameters: dict[str, Any] = {
        **{name: getattr(parameters, name) for name in _SHARED},
        "lr": lr,
        "betas": betas and re.findall(r"[^\s,()\[\]]+", " ".join(betas)),
        "beta2": beta2,
        "momentum": momentum,
        "schedule": schedule,
        "bias_correction": False if no_bias_correction else None,
        "weight_decay": weight_decay,
        "amsgrad": amsgrad or None,
        "clip": max_grad_norm,
    }
    found = check(
        setting,
        optimiser=optimiser,
        steps=steps or given.get("T"),
        criterion=criterion,
        reshuffle=reshuffle,
        **{name: value for name, value in hyperparameters.items() if value is not None},
    )
    emit(found, format)
    return 0 if found.covered else 1


def _is_file(word: str) -> bool:
    path = Path(word)
    return path.suffix[1:].isalpha() or path.is_file()
