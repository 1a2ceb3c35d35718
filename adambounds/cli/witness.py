"""What ``adambounds lower --witness`` does."""

from pathlib import Path

from adambounds.cli.common import Parameters, emit, progress_bar
from adambounds.cli.plotting import Draw
from adambounds.errors import refuse
from adambounds.report.formats import Format
from adambounds.simulation.witness.find import witness


def respond(
    file: str | None, parameters: Parameters, options: dict[str, str], format: Format, draw: Draw
) -> int:
    if "runs" in options:
        raise refuse("runs", options["runs"], "does not apply to a witness, where --effort sets the runs")
    setting = parameters.setting(None if file is None else Path(file))
    with progress_bar("witness, percent") as progress:
        found = witness(setting, **options, progress=progress)
    draw(found)
    emit(found, format)
    return int(found.refutes)
