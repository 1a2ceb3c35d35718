from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.bounds.questions import answer
from adambounds.cli.common import FormatFlag, Parameters, Question, SettingFile, check_output, emit, remark
from adambounds.errors import refuse
from adambounds.report.formats import Format
from adambounds.setting import Setting
from adambounds.theorems.registry import chosen
from adambounds.theorems.request import read_request

CertificateFile = Annotated[
    Path | None, Parameter(help="Save the certificate here, for `adambounds verify FILE`.")
]


def command(
    file: SettingFile = None,
    /,
    *,
    parameters: Parameters = Parameters(),
    question: Question = Question(),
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
    request = read_request(**options)
    issuers = [each.name for each in chosen(theorem, request) if each.statements]
    if certificate and len(issuers) != 1:
        why = f"choose one theorem of {', '.join(issuers)}" if issuers else f"theorem = {theorem} has none"
        raise refuse("certificate", certificate, why)
    found = answer(setting, theorem, request)
    saved = found[issuers[0]].certificate if certificate else None
    if certificate and saved:
        saved.save(certificate)
    elif certificate:
        remark(f"{certificate} was not written: the {issuers[0]} theorem gives no guarantee here.")
    emit(found, format)
    return 0 if (saved if certificate else found.guaranteed) else 1
