"""One certified sharp bound, and a table of them, against Nelder-Mead over a plain fixed-point loop."""

from collections.abc import Iterator

from sharp_peer import nelder_mead
from sharp_study import as_floats
from timing import Comparison, interleave

from adambounds.bounds.questions import bound
from adambounds.bounds.tables import table
from adambounds.setting import Setting

PEER = "scipy Nelder-Mead, basic route only, uncertified"
SETTINGS = {
    **{name: Setting.preset(name) for name in ("smooth-no-momentum", "smooth", "generalized")},
    "p = 1/2, B = 2, d = 1e6, T = 1e14": Setting(L0=3, Lp=0.2, p=0.5, B=2, C=10, gap=5, d=1e6, T=1e14),
}


def _one(name: str, setting: Setting) -> Iterator[Comparison]:
    floats = as_floats(setting)
    if not bound(setting, theorem="sharp", route="basic").bound < 1.02 * nelder_mead(floats) < 1e300:
        raise RuntimeError(f"the two searches do not give the same answer on {name}")
    seconds = interleave(
        {
            "basic route": lambda: bound(setting, theorem="sharp", route="basic"),
            "best route": lambda: bound(setting, theorem="sharp"),
            PEER: lambda: nelder_mead(floats),
        }
    )
    for job in ("basic route", "best route"):
        yield Comparison(f"sharp bound, {job}: {name}", seconds[job], seconds[PEER], PEER, goal=5)


def measure() -> Iterator[Comparison]:
    for name, setting in SETTINGS.items():
        yield from _one(name, setting)
    cells = table(SETTINGS["generalized"], vary={"T": "1e6:1e12:25"}, theorem="sharp")
    points = [as_floats(cell.result.setting) for cell in cells]
    seconds = interleave({"ours": lambda: list(cells), PEER: lambda: [nelder_mead(x) for x in points]})
    yield Comparison("sharp table, best route: 25 horizons", seconds["ours"], seconds[PEER], PEER, goal=5)
