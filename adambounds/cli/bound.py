from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.bounds.questions import answer
from adambounds.cli.common import (
    NO_PARAMETERS,
    PLAIN_QUESTION,
    FormatFlag,
    Parameters,
    Question,
    SettingFile,
    check_output,
    emit,
    remark,
)
from adambounds.errors import refuse
from adambounds.report.formats import Format
from adambounds.setting import Setting
from adambounds.theorems.request import read_request
from adambounds.theorems.result import Answer

CertificateFile = Annotated[
    Path | None, Parameter(help="Save the sharp theorem's certificate here, for `adambounds verify FILE`.")
]


def command(
    file: SettingFile = None,
    /,
    *,
    parameters: Parameters = NO_PARAMETERS,
    question: Question = PLAIN_QUESTION,
    certificate: CertificateFile = None,
    format: FormatFlag = "text",
) -> int:
    check_output("certificate", certificate, setting=file)
    return respond(parameters.setting(file), question, certificate, format)


def respond(
    setting: Setting, question: Question, certificate: Path | None, format: Format, target: str | None = None
) -> int:
    options: dict[str, Any] = dict(vars(question), target=target)
    theorem = options.pop("theorem")
    if certificate and theorem == "paper":
        raise refuse("certificate", certificate, "only the sharp theorem has one, not theorem = paper")
    found: Answer = answer(setting, theorem, read_request(**options))
    saved = getattr(found["sharp"], "certificate", None) if certificate else None
    if saved:
        saved.save(certificate)
    elif certificate:
        remark(f"{certificate} was not written: the sharp theorem gives no guarantee here.")
    emit(found, format)
    return 0 if (saved if certificate else found.guaranteed) else 1
