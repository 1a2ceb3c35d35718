from adambounds.bounds.explanation import explain
from adambounds.cli.common import FormatFlag, Parameters, PlotFile, Question, SettingFile, emit, plotter


def command(
    file: SettingFile = None,
    /,
    *,
    parameters: Parameters = Parameters(),
    question: Question = Question(),
    format: FormatFlag = "text",
    plot: PlotFile = None,
) -> int:
    draw = plotter(plot)
    explanation = explain(parameters.setting(file), **vars(question))
    draw(explanation)
    emit(explanation, format)
    return 0 if explanation.answer.guaranteed else 1
