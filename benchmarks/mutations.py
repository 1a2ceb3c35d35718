"""Halve and drop each term of each of our theorems' statements, and see that the audit fails.

    python benchmarks/mutations.py [CLAIM or THEOREM]...

A mutant may pass only if it is a weaker statement, and so still true. The status is 1 if another does.
"""

import sys
from collections import Counter

from adambounds.audit.catalogue import select
from adambounds.audit.check import Options
from adambounds.audit.mutation import concerning, is_caught, is_weaker, lines, mutants, unsupported
from adambounds.audit.verify import examine


def main(selectors: list[str]) -> int:
    missed = 0
    for claim in select(selectors, ["assembly"]):
        read, counts, unchecked = lines(claim), Counter[str](), set()
        if not examine(claim, Options()).passed:
            sys.exit(f"{claim.id} fails as it stands")
        if trusted := unsupported(read):
            sys.exit(f"{claim.id} uses {', '.join(sorted(trusted))}, and has no line for them")
        for mutant in mutants(read):
            if not concerning(read, mutant):
                unchecked.add(mutant.name)
            elif is_caught(read, mutant, Options()):
                counts["caught"] += 1
            elif is_weaker(read, mutant, Options(seed=1, effort=4)):
                counts["weaker"] += 1
            else:
                counts["missed"] += 1
                print(f"  missed in {mutant.name}: {mutant.change}", flush=True)
        missed += counts["missed"]
        print(f"{claim.id}: {dict(counts)}; no line needs: {', '.join(sorted(unchecked)) or '-'}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
