import re
from typing import Annotated

from cyclopts import Parameter

from adambounds.bounds.coverage import check
from adambounds.cli.common import NO_PARAMETERS, FormatFlag, Number, Parameters, SettingFile, emit
from adambounds.errors import refuse
from adambounds.setting import PROBLEM, Setting

OPTIMISER = "Optimiser (the defaults are stock Adam's, so --v-init is 0; a setting file does not change them)"


def _flag(text: str) -> Parameter:
    return Parameter(help=text, group=OPTIMISER)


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
    parameters: Parameters = NO_PARAMETERS,
    format: FormatFlag = "text",
) -> int:
    if betas and parameters.beta1:
        raise refuse("beta1", parameters.beta1, "must not be given together with --betas")
    if steps and parameters.T:
        raise refuse("T", parameters.T, "must not be given together with --steps")
    given = {k: v for k, v in parameters.given(file).items() if k not in ("beta1", "eps", "v_init")}
    found = check(
        None if given.keys().isdisjoint(PROBLEM) else Setting(**given),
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
