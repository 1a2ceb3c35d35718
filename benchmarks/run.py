"""Time every feature beside its peers, and print the tables of docs/benchmarks.md.

python benchmarks/run.py [AREA ...]

Install the package first, and not in editable mode: only a wheel holds the generated programs.
"""

import os
import subprocess
import sys
from importlib import import_module

from timing import Comparison

AREAS = (
    "calculator",
    "sharp",
    "stock",
    "simulator",
    "data",
    "scripts",
    "witness",
    "audit",
    "plots",
    "features",
)


def duration(seconds: float) -> str:
    unit, size = next((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if seconds >= s)
    return f"{float(f'{seconds / (size or 1e-9):.3g}'):g} {unit}"


def row(found: Comparison) -> str:
    beside = ["", "", ""]
    if found.peer is not None:
        ratio = found.peer / found.ours
        goal = ""
        if found.goal is not None:
            goal = f"{found.goal:.3g}×, **missed**" if ratio < found.goal else f"{found.goal:.3g}×"
        beside = [f"{duration(found.peer)}, {found.peer_name}", f"{float(f'{ratio:.3g}'):g}×", goal]
    return "| " + " | ".join([found.name, duration(found.ours), *beside]) + " |"


def main(areas: list[str]) -> None:
    if len(areas) != 1:  # a process each, since some pin themselves to a core or load JAX
        for area in areas or AREAS:
            subprocess.run([sys.executable, __file__, area], check=True)
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    print(f"\n## {areas[0].capitalize()}\n")
    found = import_module(areas[0]).measure()
    if areas == ["features"]:
        print("| work | API | command |\n|---|---|---|")
        for name, *seconds in found:
            print(f"| {name} | {' | '.join(map(duration, seconds))} |", flush=True)
        return
    print("| work | adambounds | peer | speed-up | goal |\n|---|---|---|---|---|")
    for comparison in found:
        print(row(comparison), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
