from typing import Annotated

from cyclopts import Parameter

from adambounds.cli.bound import CertificateFile, respond
from adambounds.cli.common import FormatFlag, Number, Parameters, Question, SettingFile, check_output, remark


def command(
    file: SettingFile = None,
    /,
    *,
    target: Annotated[Number, Parameter(help="The bound to reach.")],
    parameters: Parameters = Parameters(),
    question: Question = Question(),
    certificate: CertificateFile = None,
    format: FormatFlag = "text",
) -> int:
    check_output("certificate", certificate, setting=file)
    status = respond(parameters.setting(file).replace(T=None), question, certificate, format, target)
    if parameters.T:
        remark(f"--T {parameters.T} was not used, since horizon solves for T.")
    return status
