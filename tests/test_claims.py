"""The catalogue: each claim holds, is searched well, and can be made to fail."""

import random
import re
import runpy
from functools import cache

import numpy as np
import pytest

from adambounds.audit.catalogue import CATALOGUE
from adambounds.audit.check import Options, Status, confirm
from adambounds.audit.claims.descent import DESCENT
from adambounds.audit.domains.oracles import STEPS
from adambounds.audit.given import Given
from adambounds.audit.verify import examine, verify

# fmt: off
REACHED = {
    "eq13b": [0, 0, 0, 0, 1, 1], "lemmaC1a": [1], "lemmaC1b": [1], "eq22": [0.394],
    "eq23": [0.9998], "eq24": [1],
    "lemmaC3b": [1], "lemmaC4a": [0.679], "lemmaC4b": [0.824], "lemmaC5": [1, 0.98, 0.96, 0.94],
    "eq25": [0.83], "eq26a": [0.679], "eq26b": [0.824], "eq26c": [1], "eq26d": [1], "eq26e": [0.527],
    "eq27": [0.5], "eq27b": [1], "eq28c": [0.814], "eq28": [0.803], "eq31a": [0.675], "eq31b": [0.301],
    "eq31c": [0.25], "eq31d": [0.042, 0.036], "eq29": [0.061], "extra1": [1], "zstep_bound": [1, 0.089],
    "local_grad": [0, 6e-19], "local_noise": [0, 1], "smoothstep": [0.797], "condCS": [0.726],
    "firstprod": [0.707], "lastterm": [0.572], "rational": [1], "lagged": [0.54], "gradz": [0.593],
    "eq38": [0.79], "eq38_t1": [0.333], "eq41b": [0, 0, 3e-4, 3e-15], "displace": [0.445],
    "eq43": [0, 0, 0, 3e-9], "eq45a": [0.98], "eq46": [0.23, 0.3], "D12_var": [2e-36], "D12_jump": [4e-32],
    "lamdiff": [0.333], "D3_var": [2e-47, 0.633], "D3_jump": [5e-21], "sumP1": [0, 1e-13],
    "sumP2": [0.75, 6e-7], "sumP3": [0, 3e-14], "sumP4": [0, 3e-11], "sumP5": [0, 2e-6],
    "sumP6": [0, 0.002, 3e-25], "sumP7": [0, 4e-19], "eq48": [0, 1e-16, 6e-113], "noiseMarkov": [0.89],
    "vmax": [1], "deprec": [1], "eq17_path": [0.532], "thmB1": [0, 7e-224], "eq55": [0.685],
    "entry": [1, 0.375], "vfloor": [0.679], "travel": [0.648, 0.0625], "propB1": [0.667], "eq60": [0.288],
    "eq62_64": [6e-5], "eq65": [3e-5], "eq66": [0.003], "eq68": [4e-5], "eq69_70a": [0.693],
}
"""The ratios that an independent search reached, one for each inequality in turn; 0 where it has none."""
# fmt: on

EFFORTS = {"eq29": 0.4, "eq38": 0.4, "eq62_64": 1, "eq65": 1, "eq68": 0.4, "lagged": 0.15}
"""The others reach their ratios at 0.1. benchmarks/claims.py searches them all at full effort."""

ALSO_PROVED = {"eq53gap", "eq54", "eq59"}


def expected_status(claim):
    if claim.is_false:
        return Status.REFUTED
    has_hypotheses = all(
        isinstance(x, Given) for part in claim.parts if part.is_needed for x in part.domains()
    )
    is_exact = claim.kind in ("algebraic", "ledger") and (claim.theorem == "paper" or has_hypotheses)
    return Status.PROVED if is_exact or claim.id in ALSO_PROVED else Status.UNREFUTED


@cache
def finding(id):
    return examine(CATALOGUE[id], Options(effort=EFFORTS.get(id, 0.1)))


@pytest.fixture(scope="module")
def full_run(pytestconfig):
    return runpy.run_path(pytestconfig.rootpath / "benchmarks/claims.py")


@pytest.mark.parametrize("id", CATALOGUE)
def test_claim(id):
    found = finding(id)
    assert found.status == expected_status(CATALOGUE[id]), str(found)
    assert len(REACHED.get(id, ())) <= len(found.outcomes)
    for outcome, known in zip(found.outcomes, REACHED.get(id, ()), strict=False):
        assert outcome.ratio >= 0.9 * known, outcome


SHRINKABLE = {id for id, claim in CATALOGUE.items() if not claim.is_false and claim.kind != "assembly"}


@pytest.mark.parametrize("id", sorted(SHRINKABLE - set(REACHED)) + list(REACHED)[::12])
def test_an_inequality_of_each_claim_fails_once_shrunk_past_its_ratio(full_run, id):
    """Of the claims whose searches are held to known ratios, a few will do."""
    listed = list(full_run["inequalities"](CATALOGUE[id], finding(id)))
    assert full_run["fails_once_shrunk"](*random.Random(id).choice(listed))


def test_every_lemma_and_numbered_equation_is_covered():
    places = {place.strip() for claim in CATALOGUE.values() for place in claim.source.split(",")}
    lemmas = {f"Lemma {name}" for name in ("C.1", "C.2", "C.3", "C.4", "C.5", "D.1", "D.2")}
    assert places >= lemmas | {f"({number})" for number in range(10, 73)}
    assert sum(c.theorem == "paper" and not c.id.startswith("extra") for c in CATALOGUE.values()) == 131


def test_every_step_of_the_sharp_proof_is_covered(pytestconfig):
    proof = (pytestconfig.rootpath / "docs/sharp-proof.md").read_text(encoding="utf-8")
    steps = set(re.findall(r"^\*\*(\w\.\d+)", proof, re.MULTILINE))
    assert {f"sharp.{step}" for step in steps} - set(CATALOGUE) <= {"sharp.1.3"}


# beta1, T, alpha_bar, v_init, eps, curvature, theta, (history, past), u, w; then the two ratios
# fmt: off
MUTANTS = {
    ("P1 + ", ""): (0.9999, 1e6, 1e4, 1e10, 1e-8, 100, 0, (1, 1e4), 100, 1e-8, 30.9, 0.00335),
    (" + P2", ""): (0, 10, 100, 1e4, 1, 1e-4, 0.01, (0, 0), -1, 1e-8, 32.0, 0.330),
    (" + P4", ""): (0, 10, 100, 1e4, 1e-8, 100, 1, (0, 0), 0, 0.5, 20.06, 0.00215),
    (" + P5", ""): (0, 10, 1, 1e4, 1e-8, 1e-4, 0.01, (0, 0), 1000, 1e-8, 1540, 0.0883),
    (" + P6", ""): (0.999, 1000, 1e-6, 1, 1e-8, 1, 100, (900, 1), 0, 0.5, 544.4, 0.00182),
    (" + P7", ""): (0.9, 10, 0.1, 1e8, 1e-8, 1e-4, 1, (1, -0.01), 0, 0.5, 78.03, 0.441),
    ("- D1", "+ D1"): (0, 10, 100, 1e8, 1, 1, 1, (0, 0), -1, 1e-8, 2.16e5, -86.35),
    ("- D2", "+ D2"): (0, 10, 0.1, 1, 1, 1, 100, (0, 0), -100, 0.01, 105.3, -0.102),
    ("- D3", "+ D3"): (0.99, 10, 0.001, 1e4, 1e-8, 1, 1, (1, 1), -1e4, 1e-8, 1.877, -1.17),
    ("E/8", "E"): (0, 10, 0.1, 1e4, 1e-8, 1, 0.01, (0, 0), 1e4, 1e-8, 14.42, 0.305),
}
# fmt: on


def at_witness(text, beta1, T, alpha_bar, v_init, eps, curvature, theta, history, u, w):
    inputs = {"beta1": beta1, "T": T, "alpha_bar": alpha_bar, "v_init": v_init, "eps": eps, "u": u, "w": w}
    inputs |= {"curvature": curvature, "slope": curvature * theta, "history": history[0], "past": history[1]}
    return confirm(STEPS[0].read(text)[0], STEPS[0], inputs)


@pytest.mark.parametrize("change", MUTANTS, ids=" to ".join)
def test_mutant_of_the_descent_inequality_is_rejected_at_its_witness(change):
    *witness, mutated, original = MUTANTS[change]
    assert at_witness(DESCENT.replace(*change), *witness) == (
        Status.REFUTED,
        pytest.approx(mutated, rel=5e-3),
    )
    assert at_witness(DESCENT, *witness) == (Status.UNREFUTED, pytest.approx(original, rel=5e-3))


@pytest.mark.parametrize("change", MUTANTS, ids=" to ".join)
def test_the_search_finds_the_mutant_unaided(change):
    assert verify(inequality=DESCENT.replace(*change))["inequality1"].status == Status.REFUTED


def test_P3_has_its_printed_value():
    """No input is known at which (38) needs P3, so no mutant pins it."""
    printed = "beta1^2/(1 - beta1)^2*X*total((lam_prev - lam)^2*m_prev^2)"
    assert verify(inequality=f"P3 == {printed}", effort=0.1).passed
    assert not verify(inequality=f"P3 == 1.001*{printed}", effort=0.1).passed


def test_a_reported_witness_reproduces_in_a_plain_loop():
    found = finding("eq31a")
    x = found.witness
    v, energy, squares, best = x["v_init"], 0, 0, 0
    for g in np.reshape(x["g"], (x["T"] - 1, -1)):
        v = (1 - 1 / x["T"]) * v + g**2 / x["T"]
        energy += sum((x["alpha_bar"] / x["T"] ** 0.5 / (v**0.5 + x["eps"]) * g) ** 2)
        squares += g**2
        if energy:
            best = max(
                best, energy / (4 * x["alpha_bar"] ** 2 * sum(np.log1p(squares / x["T"] / x["v_init"])))
            )
    assert best == pytest.approx(found.ratio, rel=1e-9)
