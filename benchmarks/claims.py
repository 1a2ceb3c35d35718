"""Search every claim at full effort, and see each of its inequalities fail once it is made false.

    python benchmarks/claims.py [CLAIM or THEOREM]...

The tests do this at a lower effort, and make one inequality of each claim false.
"""

import sys
from collections.abc import Iterator
from fractions import Fraction

from adambounds.audit.catalogue import select
from adambounds.audit.check import Options, Outcome, Status, check, shrunk
from adambounds.audit.claim import Claim
from adambounds.audit.domain import Domain
from adambounds.audit.findings import Finding
from adambounds.audit.given import Given
from adambounds.audit.language import Relation
from adambounds.audit.verify import examine


def inequalities(claim: Claim, finding: Finding) -> Iterator[tuple[Outcome, Relation, Domain]]:
    """Each outcome, with its inequality and the family on which that was tightest."""
    outcomes = iter(finding.outcomes)
    for part in claim.parts:
        families = {domain.about: domain for domain in reversed(part.domains())}
        for text in part.statements:
            for index, _ in enumerate(part.domains()[0].read(text)):
                domain = families[(outcome := next(outcomes)).domain]
                yield outcome, domain.read(text)[index], domain


def fails_once_shrunk(outcome: Outcome, link: Relation, domain: Domain) -> bool:
    """The search must find the violation afresh, and the prover must not prove the false statement."""
    if link.is_identity or not outcome.ratio:
        wrong = link._replace(left=link.left + 2 * link.right + 1)
    else:
        wrong = shrunk(link, Fraction(f"{0.9 * outcome.ratio:.3g}"))
    if outcome.status == Status.PROVED and isinstance(domain, Given) and domain.proves(wrong):
        return False
    return check(wrong, domain, Options(), attempt_proof=False).status == Status.REFUTED


def main(selectors: list[str]) -> int:
    failures, count = [], 0
    for claim in select(selectors):
        finding = examine(claim, Options(), claim.is_false)
        if not finding.passed:
            failures.append(f"{claim.id} is {finding.status}")
        elif not claim.is_false and claim.kind != "assembly":  # mutations.py damages those
            for outcome, link, domain in inequalities(claim, finding):
                count += 1
                if not fails_once_shrunk(outcome, link, domain):
                    failures.append(f"{claim.id}: {link.text} survives being made false")
    print(*failures, f"{count} inequalities were made false; {len(failures)} failures", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
