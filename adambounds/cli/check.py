import re
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from adambounds.cli.common import FormatFlag, Number, Parameters, SettingFile, emit
from adambounds.errors import refuse
from adambounds.optimisers.check import check
from adambounds.setting import PROBLEM, Setting

OPTIMISER = "Optimiser (stock Adam's by default, whatever a file or preset says)"


def _flag(text: str) -> Parameter:
    return Parameter(help=text, group=OPTIMISER)


@dataclass(frozen=True, kw_only=True)
class Flags(Parameters):
    """Here the parameters of Algorithm 1 describe the user's optimiser."""

    beta1: Annotated[Number, _flag("The momentum, in place of --betas. [default: 0.9]")] = None
    eps: Annotated[Number, _flag("The offset outside the square root. [default: 1e-8]")] = None
    v_init: Annotated[Number, _flag("The second moment's starting value. [default: 0]")] = None


NO_FLAGS = Flags()


def command(
    file: SettingFile = None,
    /,
    *,
    lr: Annotated[Number, _flag("The learning rate.")] = "1e-3",
    betas: Annotated[
        list[str] | None, _flag("beta1 and beta2. [default: 0.9,0.999]"), Parameter(consume_multiple=True)
    ] = None,
    steps: Annotated[Number, _flag("The length of the run. [default: the setting's T]")] = None,
    no_bias_correction: Annotated[bool, _flag("The moments are not divided by 1 - beta^t.")] = False,
    weight_decay: Annotated[Number, _flag("Coupled or decoupled.")] = "0",
    amsgrad: Annotated[bool, _flag("The running maximum of v is used.")] = False,
    parameters: Flags = NO_FLAGS,
    format: FormatFlag = "text",
) -> int:
    if betas and parameters.beta1:
        raise refuse("beta1", parameters.beta1, "must not be given together with --betas")
    if steps and parameters.T:
        raise refuse("T", parameters.T, "must not be given together with --steps")
    given = {k: v for k, v in parameters.given(file).items() if k not in ("beta1", "eps", "v_init")}
    setting = None if given.keys().isdisjoint(PROBLEM) else Setting(**given)
    if parameters.delta and not setting:
        raise refuse("delta", parameters.delta, "needs a problem: give a TOML file, --preset or constants")
    found = check(
        setting,
        lr=lr or "",
        betas=re.findall(r"[^\s,()\[\]]+", " ".join(betas))
        if betas
        else (parameters.beta1 or "0.9", "0.999"),
        eps=parameters.eps or "1e-8",
        steps=steps or given.get("T"),
        v_init=parameters.v_init or 0,
        bias_correction=not no_bias_correction,
        weight_decay=weight_decay or 0,
        amsgrad=amsgrad,
    )
    emit(found, format)
    return 0 if found.covered else 1
