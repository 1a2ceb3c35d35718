from adambounds.bounds.questions import explain
from adambounds.cli.common import (
    NO_PARAMETERS,
    PLAIN_QUESTION,
    FormatFlag,
    Parameters,
    Question,
    SettingFile,
    emit,
)


def command(
    file: SettingFile = None,
    /,
    *,
    parameters: Parameters = NO_PARAMETERS,
    question: Question = PLAIN_QUESTION,
    format: FormatFlag = "text",
) -> int:
    explanation = explain(parameters.setting(file), **vars(question))
    emit(explanation, format)
    return 0 if explanation.answer.guaranteed else 1
